"""Averages fits and forecasts over draws of the couples' parameters."""

from collections.abc import Iterable, Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.results import Band, Forecast, QuantileBand
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.steps import RatingSteps, build_steps
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.filters.kalman.simd import LANES


def mask_later_ratings(couples: Sequence[Couple], row_counts: Sequence[int]) -> list[Couple]:
    """Return `couples` with the ratings after their first `row_counts` rows set to missing."""
    pairs = zip(couples, row_counts, strict=True)
    return [couple.truncate_rows(count).append_times(couple.time[count:]) for couple, count in pairs]


@np.errstate(all="ignore")
def average_forecasts(
    model: CoupleModel, couples: Sequence[Couple], row_counts: Sequence[int], draws: Iterable[tuple[Floats, Floats]]
) -> list[Forecast]:
    """Return the forecast of `model` for each of `couples`, given its first `row_counts` rows.

    Each of `draws` is a pair of values (couples, size, LANES): a draw from the posterior, for the parameters' bands,
    and the same draw with its drift extrapolated by the conditional mean, for the ratings.
    """
    structure, setup = model.structure, model.structure.setup
    steps = build_steps(mask_later_ratings(couples, row_counts), setup)
    is_positive = structure.is_positive[: structure.system_parameter_count]
    ratings, parameters = Mixture(), Mixture()
    for values, extrapolated in draws:
        dynamics = structure.build_dynamics(structure.to_natural(extrapolated))
        smoothed = structure.smooth_ratings(steps, dynamics)
        noise = steps.repeat(dynamics.noise)
        log_weight = _bound_future_log_likelihood(setup, steps, smoothed.mean, noise) if setup.paper else None
        ratings.add(*to_bounded_ratings(setup, smoothed.mean, smoothed.variance + noise), log_weight)
        paths, natural_paths = (structure.split_values(each)[0] for each in (values, structure.to_natural(values)))
        parameters.add(np.where(is_positive[:, None, None], paths, natural_paths), 0.0)

    band, drift = ratings.to_band(), parameters.to_band()
    quantiles = [
        structure.to_table_units(np.where(is_positive, np.exp(paths.mT), paths.mT))
        for paths in (drift.mean, drift.lower, drift.upper)
    ]
    forecasts = []
    for index, (mean, deviation) in enumerate(zip(steps.split(band.mean), steps.split(band.deviation), strict=True)):
        couple, knot_count = couples[index], int(np.ceil(steps.knot_positions[steps.starts[index + 1] - 1])) + 1
        knot_time = couple.time[0] + np.arange(knot_count) * setup.knot_spacing * setup.time_step
        parameter_band = QuantileBand(*(paths[index, :knot_count] for paths in quantiles))
        deviation[row_counts[index] :] *= model.widening
        forecasts.append(Forecast(couple, row_counts[index], Band(mean, deviation), knot_time, parameter_band))
    return forecasts


def to_bounded_ratings(setup: Setup, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Convert standardized `mean` and `variance` (steps, series, lanes) to ratings near the range in `setup`.

    A rating scale is bounded. Without clipping, one unstable draw would dominate the mean over all draws.
    """
    centre, scale, minimum, maximum = np.array([setup.centre, setup.scale, setup.minimum, setup.maximum])[..., None]
    margin = 0.0 if setup.paper else (maximum - minimum) / 4
    ratings = centre + scale * np.nan_to_num(mean, posinf=1e9, neginf=-1e9)
    bounded_variance = np.fmin(scale**2 * np.abs(variance), (maximum - minimum) ** 2)
    return np.clip(ratings, minimum - margin, maximum + margin), bounded_variance


def _bound_future_log_likelihood(setup: Setup, steps: RatingSteps, mean: Floats, noise: Floats) -> Floats:
    """Return each draw's maximum log-likelihood of future ratings within the scale's range, (steps, 1, lanes).

    The paper's model allows unstable couples, and this weight discounts the draws that leave the range.
    """
    minimum, maximum = (np.subtract([setup.minimum, setup.maximum], setup.centre) / setup.scale)[..., None]
    errors = np.where(np.isnan(steps.ratings)[..., None], (mean - mean.clip(minimum, maximum)) ** 2 / noise, 0.0)
    by_couple = np.add.reduceat(errors.sum(axis=1, keepdims=True), steps.starts[:-1])
    return steps.repeat(-0.5 * np.fmin(by_couple, np.finfo(float).max))


class Mixture:
    """The running moments of a weighted mixture of Gaussians."""

    def __init__(self) -> None:
        self._total_weight = self._sum = self._sum_of_squares = np.zeros(1)
        self._max_log_weight = np.full(1, -np.finfo(float).max)

    def add(self, mean: Floats, variance: Floats | float, log_weight: Floats | None = None) -> None:
        """Add one component for each lane, the last axis of `mean`, `variance` and `log_weight`."""
        log_weight = np.zeros(LANES) if log_weight is None else np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)
        max_log_weight = np.maximum(self._max_log_weight, log_weight.max(axis=-1))
        rescaling, weight = (
            np.exp(self._max_log_weight - max_log_weight),
            np.exp(log_weight - max_log_weight[..., None]),
        )
        self._max_log_weight = max_log_weight
        self._total_weight = rescaling * self._total_weight + weight.sum(axis=-1)
        self._sum = rescaling * self._sum + np.vecdot(weight, mean)
        self._sum_of_squares = rescaling * self._sum_of_squares + np.vecdot(weight, mean**2 + variance)

    def to_band(self) -> Band:
        """Return the mixture's mean and standard deviation."""
        mean = self._sum / self._total_weight
        return Band(mean, np.sqrt(np.maximum(self._sum_of_squares / self._total_weight - mean**2, 0.0)))


@np.errstate(all="ignore")
def compute_impulse_response(structure: CoupleStructure, values: Floats, step_count: int) -> QuantileBand:
    """Return the median and 90% band (`step_count`, series) of the ratings, over draws of `values` (parameters, draws).

    The first member starts one standard deviation above equilibrium. There are no shocks, and no drift.
    """
    from scipy.linalg import expm

    setup = structure.setup
    dynamics = structure.build_dynamics(structure.to_natural(np.repeat(values.T[..., None], LANES, axis=-1)))
    transitions = expm(dynamics.matrices[:, 0, ..., 0])
    states = [np.linalg.pinv(structure.loadings)[:, 0] * np.ones((len(transitions), 1))]
    for _ in range(step_count - 1):
        states.append(np.matvec(transitions, states[-1]))
    levels = dynamics.levels[..., 0] + np.multiply.outer(np.arange(step_count), dynamics.trends[..., 0])
    ratings, _ = to_bounded_ratings(setup, (np.array(states) @ structure.loadings.T + levels).mT, np.zeros(1))
    return QuantileBand(*np.quantile(ratings, [0.5, 0.05, 0.95], axis=-1))
