"""Baseline forecasts. Each uses a couple's first rows, and predicts every row: the fit, then the forecast."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.couples.forecast import mask_later_ratings
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.filters.kalman.simd import LANES
from rigstate.learners.couples.likelihood import Likelihood
from rigstate.learners.couples.prior_options import compute_reference_scales

_START_COUNT = 32
_ITERATION_COUNT = 150


def _predict_average(time: Floats, observed_time: Floats, observed: Floats) -> Floats:
    return np.full(len(time), observed.mean())


def _predict_line(time: Floats, observed_time: Floats, observed: Floats) -> Floats:
    return observed.mean() + _fit_slope(observed_time, observed) * (time - observed_time.mean())


def _predict_last_value(time: Floats, observed_time: Floats, observed: Floats) -> Floats:
    return observed[_find_previous_indices(time, observed_time)]


def _predict_autoregression(time: Floats, observed_time: Floats, observed: Floats) -> Floats:
    previous = _find_previous_indices(time, observed_time)
    coefficient = np.clip(_fit_slope(observed[:-1], observed[1:]), 0.0, 1.0) if len(observed) > 2 else 0.0
    decay = coefficient ** np.maximum(time - observed_time[previous], 0.0)
    return observed.mean() + decay * (observed[previous] - observed.mean())


def _find_previous_indices(time: Floats, observed_time: Floats) -> Integers:
    return np.maximum(np.searchsorted(observed_time, time) - 1, 0)


def _fit_slope(x: Floats, y: Floats) -> float:
    return float((x - x.mean()) @ y / (len(x) * x.var())) if np.ptp(x) else 0.0


_SERIES_BASELINES = {
    "average": _predict_average,
    "line": _predict_line,
    "last_value": _predict_last_value,
    "ar1": _predict_autoregression,
}


def forecast_baselines(
    structure: CoupleStructure, couples: Sequence[Couple], row_counts: Sequence[int]
) -> dict[str, list[Floats]]:
    """Return each baseline's (rows, series) for each of `couples`, from its first `row_counts` rows.

    The grand mean is that of the training couples of `structure`.
    """
    setup, masked = structure.setup, mask_later_ratings(couples, row_counts)
    return {
        **{
            name: [_predict_each_series(predict, couple, setup) for couple in masked]
            for name, predict in _SERIES_BASELINES.items()
        },
        "grand_mean": [np.broadcast_to(setup.centre, couple.values.shape) for couple in masked],
        "mle_oscillator": _predict_maximum_likelihood(structure, masked),
    }


def _predict_each_series(predict: Callable[[Floats, Floats, Floats], Floats], couple: Couple, setup: Setup) -> Floats:
    time = (couple.time - couple.time[0]) / setup.time_step
    pairs = zip(couple.values.T, np.isfinite(couple.values.T), strict=True)
    return np.column_stack([predict(time, time[is_rated], series[is_rated]) for series, is_rated in pairs])


@np.errstate(all="ignore")
def _predict_maximum_likelihood(structure: CoupleStructure, couples: Sequence[Couple]) -> list[Floats]:
    """Fit the paper's system to each couple alone, with no prior, by resilient gradient ascent from several starts."""
    setup = msgspec.structs.replace(structure.setup, paper=True, drift=False, indistinguishable=False, terms=())
    structure = CoupleStructure(structure.system, setup)
    likelihood, rng = Likelihood(structure, couples), np.random.default_rng(0)
    initial, scale = compute_reference_scales(structure)
    starts = likelihood.create_couple_prior(Population(initial[:, None, None], scale[:, None] / 2, np.empty((0, 1))))
    shape = (len(couples), len(initial), LANES)
    best = likelihood.evaluate(starts, np.zeros(shape))
    for _ in range(_START_COUNT // LANES):
        candidate = likelihood.evaluate(starts, rng.standard_normal(shape))
        best = candidate.select(candidate.log_likelihood > best.log_likelihood, best)

    state, step_size = best, np.full(shape, 0.02)
    for _ in range(_ITERATION_COUNT):
        previous, state = state, likelihood.evaluate(starts, state.deviations + step_size * np.sign(state.gradient))
        step_size = np.minimum(step_size * np.where(state.gradient * previous.gradient > 0, 1.2, 0.5), 0.5)
        best = state.select(state.log_likelihood > best.log_likelihood, best)

    optimum = np.take_along_axis(best.deviations, best.log_likelihood.argmax(axis=1)[:, None, None], axis=-1)
    dynamics = structure.build_dynamics(starts.to_values(np.tile(optimum, LANES)))
    smoothed = structure.smooth_ratings(likelihood.steps, dynamics)
    return likelihood.steps.split(setup.centre + setup.scale * smoothed.mean[..., 0])
