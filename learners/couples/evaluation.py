"""The paper's protocol: learn from the other folds' couples, fit a couple's first 80%, and forecast the rest."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.ratings import Couple, Ratings
from rigstate.filters.couples.results import CoupleScore, Forecast, ForecastScore
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.learners.couples.baselines import forecast_baselines
from rigstate.learners.couples.comparison import compute_mean_and_error
from rigstate.learners.couples.fitting import MIN_COUPLES, Effort, Fit, exclude_duplicated_partners, map_jobs
from rigstate.learners.couples.forecasting import compute_scaled_errors, forecast_later_rows

FOLD_COUNT = 9
FOLD_EFFORT = Effort(warm_up=60, draws=25)  # a fold needs the population's median, not its tails


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The results of cross-validation."""

    structure: CoupleStructure  # of the first fold
    score: ForecastScore
    baselines: dict[str, ForecastScore]
    coverage: float  # the fraction of held-out ratings within their 90% bands
    forecasts: list[Forecast]
    folds: int
    notes: tuple[str, ...]
    couple_scores: list[CoupleScore]
    log_score: float  # the mean of the couples'
    log_score_standard_error: float


class _FoldResult(NamedTuple):
    structure: CoupleStructure
    forecasts: list[Forecast]
    baselines: dict[str, list[Floats]]


def cross_validate(
    ratings: Ratings,
    learner: Callable[[Ratings], Fit],
    fold_count: int = FOLD_COUNT,
    seed: int = 0,
    executor: Executor | None = None,
) -> Evaluation:
    """Evaluate `learner` on `ratings`, in `fold_count` folds that `seed` assigns and `executor` runs."""
    is_testable = np.array([_is_testable(couple) for couple in ratings.couples])
    if fold_count < 2 or len(ratings.couples) <= MIN_COUPLES + 1 or is_testable.sum() < 2:
        raise RigstateError("evaluation needs at least 2 folds, and 4 couples with both early and late ratings")
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(is_testable))
    folds = np.array_split(shuffled, min(fold_count, len(shuffled)))
    results = list(map_jobs(partial(_evaluate_fold, ratings, learner, seed), folds, executor))

    def restore_order[Item](by_fold: Sequence[list[Item]]) -> list[Item]:
        items = [item for fold in by_fold for item in fold]
        return [items[index] for index in np.argsort(shuffled)]

    forecasts = restore_order([result.forecasts for result in results])
    baselines = {name: restore_order([result.baselines[name] for result in results]) for name in results[0].baselines}
    couple_scores = list(map(_score_couple, forecasts, baselines["average"], strict=True))
    untested = [couple.name for couple, testable in zip(ratings.couples, is_testable, strict=True) if not testable]
    return Evaluation(
        results[0].structure,
        _score_predictions(forecasts, [forecast.ratings.mean for forecast in forecasts]),
        {name: _score_predictions(forecasts, predictions) for name, predictions in baselines.items()},
        float(np.mean(compute_scaled_errors(forecasts) <= 1)),
        forecasts,
        len(folds),
        (
            *exclude_duplicated_partners(ratings).notes,
            *(f"couple {name} is not tested: it has too few ratings" for name in untested),
        ),
        couple_scores,
        *compute_mean_and_error([score.log_score for score in couple_scores]),
    )


def _evaluate_fold(ratings: Ratings, learner: Callable[[Ratings], Fit], seed: int, indices: Integers) -> _FoldResult:
    training = tuple(couple for index, couple in enumerate(ratings.couples) if index not in indices)
    model = learner(replace(ratings, couples=training)).model
    couples = [_truncate_to_shortest_series(ratings.couples[index]) for index in indices]
    row_counts = [couple.fit_row_count for couple in couples]
    forecasts = forecast_later_rows(model, couples, row_counts, seed)
    return _FoldResult(model.structure, forecasts, forecast_baselines(model.structure, couples, row_counts))


def _truncate_to_shortest_series(couple: Couple) -> Couple:
    return couple.truncate_rows(len(couple.time) - int(np.isfinite(couple.values[::-1]).argmax(axis=0).max()))


def _is_testable(couple: Couple) -> bool:
    truncated = _truncate_to_shortest_series(couple)
    return all(rows.any(axis=0).all() for rows in np.split(np.isfinite(truncated.values), [truncated.fit_row_count]))


def _compute_rmse(forecast: Forecast, prediction: Floats) -> tuple[float, float]:
    """Return the root mean square errors of the held-out and the fitted rows, averaged over the series."""
    fitted, held_out = np.split((prediction - forecast.couple.values) ** 2, [forecast.seen])
    return float(np.sqrt(np.nanmean(held_out, axis=0)).mean()), float(np.sqrt(np.nanmean(fitted, axis=0)).mean())


def _score_predictions(forecasts: Sequence[Forecast], predictions: Sequence[Floats]) -> ForecastScore:
    by_couple = map(_compute_rmse, forecasts, predictions, strict=True)
    (predict, predict_error), (fit, fit_error) = map(compute_mean_and_error, zip(*by_couple, strict=True))
    return ForecastScore(predict, fit, predict_error, fit_error)


def _score_couple(forecast: Forecast, average: Floats) -> CoupleScore:
    band, values = forecast.ratings, forecast.couple.values
    log_density = -0.5 * ((values - band.mean) / band.deviation) ** 2 - np.log(np.sqrt(2 * np.pi) * band.deviation)
    held_out = log_density[forecast.seen :][np.isfinite(values[forecast.seen :])]
    errors = *_compute_rmse(forecast, band.mean), _compute_rmse(forecast, average)[0]
    return CoupleScore(forecast.couple.name, len(held_out), float(held_out.mean()), *errors)
