"""Filters new couples as their ratings arrive, using only past ratings.

This is importance sampling from the population: each draw of a couple's parameters is filtered exactly, and weighted
by the likelihood of the ratings so far.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.filters.couples.drift import compute_correlation, multiply_paths
from rigstate.filters.couples.forecast import Mixture, to_bounded_ratings
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.population import CouplePrior, join_values
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.results import Band
from rigstate.filters.couples.steps import build_steps
from rigstate.filters.kalman.forward import unpack_gaussian
from rigstate.filters.kalman.simd import LANES

DRAW_COUNT = 1024


class StreamingEstimates(NamedTuple):
    """Each is (rows, series) or (rows, states), over the concatenated rows of all couples."""

    forecast: Band  # of a row's ratings, given the previous rows
    signal: Band  # the ratings without noise, given that row too
    states: Band  # likewise; standardized, relative to the level, and per time step


@np.errstate(all="ignore")
def filter_couples(model: CoupleModel, couples: Sequence[Couple]) -> StreamingEstimates:
    """Return the causal estimates of `model` at each row of `couples`."""
    structure, setup, population = model.structure, model.structure.setup, model.broadcast_population()
    steps, loadings = build_steps(couples, setup), structure.loadings
    knot_count, path_count = int(steps.knot_counts.max()), structure.system_parameter_count
    prior = CouplePrior(structure, population, structure.build_design(couples), None)
    indices = structure.get_parameter_indices(knot_count)
    # With a triangular factor, the start of a path does not depend on the number of knots.
    length_scale = population.length_scale[structure.groups[:path_count]] if setup.drift else np.ones((1, 1))
    factors = np.linalg.cholesky(compute_correlation(length_scale / setup.knot_spacing, knot_count))
    # Linear maps from the rows of a bank to the mean and the variance of each series, and then of each state.
    series_count, state_count = loadings.shape
    means, covariances = unpack_gaussian(np.eye(state_count * (state_count + 3) // 2), state_count)
    outputs = np.vstack([loadings, np.eye(state_count)])
    to_mean, to_variance = outputs @ means.T, np.einsum("vi,rij,vj->vr", outputs, covariances, outputs)

    forecast, signal, states = Mixture(), Mixture(), Mixture()
    for seed in range(DRAW_COUNT // LANES):
        # Every couple uses the same draws, so that its estimates do not depend on the other couples in the file.
        by_knot = np.random.default_rng(seed).standard_normal((knot_count, len(structure.parameters), LANES))
        deviations = by_knot.swapaxes(0, 1)[None]
        standardized = join_values(multiply_paths(factors, deviations[:, :path_count]), deviations[:, path_count:, 0])
        values = prior.mean[:, indices] + prior.spread[indices] * standardized
        dynamics = structure.build_dynamics(structure.to_natural(values))
        predicted, conditioned, log_likelihood = structure.filter_ratings(steps, dynamics)
        levels, noise = dynamics.expand_levels(steps), steps.repeat(dynamics.noise)
        by_couple = np.split(log_likelihood, steps.starts[1:-1])
        log_weight = np.concatenate([increments.cumsum(axis=0) for increments in by_couple])[:, None]
        previous_log_weight = np.roll(log_weight, 1, axis=0)
        previous_log_weight[steps.starts[:-1]] = 0.0

        mean, variance = to_mean[:series_count] @ predicted, to_variance[:series_count] @ predicted
        forecast.add(*to_bounded_ratings(setup, mean + levels, variance + noise), previous_log_weight)
        mean, variance = np.nan_to_num(to_mean @ conditioned), np.nan_to_num(to_variance @ conditioned)
        signal.add(*to_bounded_ratings(setup, mean[:, :series_count] + levels, variance[:, :series_count]), log_weight)
        states.add(mean[:, series_count:], variance[:, series_count:], log_weight)
    bands = (mixture.to_band() for mixture in (forecast, signal, states))
    return StreamingEstimates(*(Band(band.mean[steps.rows], band.deviation[steps.rows]) for band in bands))
