"""Simulated substitutes for the paper's couples: dials from -2 to 2, with 5 to 99 ratings a person and 48 on average.

Each kind has its own autocorrelation, and about the variance that the paper reports. All are (ratings, 2).
"""

import numpy as np
from scipy.signal import lfilter

SAMPLES_PER_RATING = 5  # positions of the dial that are averaged into a rating


def draw_length(rng):
    return int(5 + 95 * rng.beta(1.6, 1.9))


def draw_shocks(rng, length, correlation, degrees_of_freedom=None):
    """Return unit shocks with `correlation` between partners: normal, or Student's with `degrees_of_freedom`."""
    normal = np.sqrt(correlation) * rng.normal(size=(length, 1)) + np.sqrt(1 - correlation) * rng.normal(
        size=(length, 2)
    )
    return (
        normal / np.sqrt(rng.chisquare(degrees_of_freedom, (length, 2)) / (degrees_of_freedom - 2))
        if degrees_of_freedom
        else normal
    )


def draw_autoregression(rng, length, time_constant, correlation, degrees_of_freedom=None):
    """Return a stationary AR(1) of variance 1, with `time_constant` in steps."""
    coefficient = np.exp(-1 / time_constant)
    return lfilter(
        [np.sqrt(1 - coefficient**2)],
        [1, -coefficient],
        draw_shocks(rng, length + 600, correlation, degrees_of_freedom),
        axis=0,
    )[600:]


def convert_to_dial(rng, signal, level_spread=0.4):
    """Apply a random level and gain for each person, and clip to the dial's range."""
    level, gain = 0.4 + level_spread * draw_shocks(rng, 1, 0.5), np.exp(0.35 * draw_shocks(rng, 1, 0.4))
    return np.clip(level + gain * signal, -2, 2)


def draw_random_walk(rng, length):
    return convert_to_dial(
        rng, 0.11 * draw_shocks(rng, length, 0.4).cumsum(axis=0) + 0.43 * draw_autoregression(rng, length, 1.3, 0.2)
    )


def draw_slow_and_noisy(rng, length):
    return convert_to_dial(
        rng, 0.65 * draw_autoregression(rng, length, 15, 0.4) + 0.28 * draw_shocks(rng, length, 0), 0.3
    )


def draw_shared_mood(rng, length):
    return convert_to_dial(
        rng, 0.65 * draw_autoregression(rng, length, 35, 0.9) + 0.42 * draw_autoregression(rng, length, 1.5, 0.1), 0.25
    )


def draw_slow_swing(rng, length):
    phase = 2 * np.pi * np.arange(length) / rng.lognormal(np.log(90), 0.4)
    oscillation = np.column_stack([np.sin(phase), np.cos(phase)]) @ draw_shocks(rng, 2, 0.6)
    return convert_to_dial(rng, 0.55 * oscillation + 0.42 * draw_autoregression(rng, length, 1, 0.2), 0.2)


def draw_held_still(rng, length):
    sample_count = SAMPLES_PER_RATING * length
    signal = convert_to_dial(
        rng,
        0.6 * draw_autoregression(rng, sample_count, 150, 0.5)
        + 0.48 * draw_autoregression(rng, sample_count, 5, 0.3, degrees_of_freedom=5),
    )
    is_updated = rng.random((sample_count, 2)) < rng.lognormal(np.log(0.08), 0.8, 2)
    last_update = np.maximum.accumulate(is_updated * np.arange(sample_count)[:, None])
    return np.take_along_axis(signal, last_update, axis=0).reshape(length, SAMPLES_PER_RATING, 2).mean(axis=1)


def draw_jumps_from_neutral(rng, length):
    sample_count = SAMPLES_PER_RATING * length
    signal = 0.75 * draw_autoregression(rng, sample_count, 50, 0.4, degrees_of_freedom=3) + 0.3 * draw_autoregression(
        rng, sample_count, 4, 0.1, degrees_of_freedom=3
    )
    dial = convert_to_dial(rng, signal, 0.6) * -np.expm1(-np.arange(sample_count) / 10)[:, None]
    return dial.reshape(length, SAMPLES_PER_RATING, 2).mean(axis=1)


def draw_trends(rng, length):
    trend = np.linspace(0, 1, length)[:, None] * (0.55 + 0.6 * draw_shocks(rng, 1, 0.5))
    return convert_to_dial(rng, trend - 0.3 + 0.52 * draw_autoregression(rng, length, 2, 0.3))


def draw_happy_ending(rng, length):
    trend = 0.55 / (1 + np.exp(np.linspace(12, -3, length)))[:, None]
    return convert_to_dial(
        rng,
        trend
        - 0.2
        + 0.35 * draw_autoregression(rng, length, 20, 0.4)
        + 0.47 * draw_autoregression(rng, length, 1.5, 0.3),
    )


SIMULATED = (
    draw_random_walk,
    draw_slow_and_noisy,
    draw_shared_mood,
    draw_slow_swing,
    draw_held_still,
    draw_jumps_from_neutral,
    draw_trends,
    draw_happy_ending,
)


def draw_real_opening(rng, length, real):
    return real[:length]


def draw_real_excerpt(rng, length, real):
    return real[rng.integers(max(0, len(real) - length) + 1) :][:length]


def draw_real_slowed(rng, length, real):
    rows = np.arange(len(real))
    slowed = np.column_stack([np.interp(np.arange(0, rows[-1], 1 / 3), rows, series) for series in real.T])
    return draw_real_excerpt(rng, length, rng.normal(slowed, 0.12))


FROM_REAL = (draw_real_opening, draw_real_excerpt, draw_real_slowed)
