"""Couple models from Python: read ratings, fit, forecast, evaluate and compare. See docs/couples.md."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np

from rigstate.api.model_files import read_model_file, write_model_file
from rigstate.api.read_logs import deduplicate_paths
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import make_printable
from rigstate.core.output_files import check_output_path
from rigstate.filters.couples.model import CoupleModel, from_dict, to_dict
from rigstate.filters.couples.moderators import check_moderators
from rigstate.filters.couples.oscillator import oscillator
from rigstate.filters.couples.ratings import Couple, RatingColumns, Ratings
from rigstate.filters.couples.results import Forecast, ModelComparison
from rigstate.filters.couples.setup import Variant
from rigstate.filters.couples.streaming import filter_couples
from rigstate.filters.couples.system import Parameter, System
from rigstate.learners.couples.comparison import compare_scores
from rigstate.learners.couples.evaluation import FOLD_COUNT, FOLD_EFFORT, Evaluation, cross_validate
from rigstate.learners.couples.fitting import Effort, Fit, fit_population
from rigstate.learners.couples.forecasting import forecast_future
from rigstate.learners.couples.prior_options import Prior, create_prior
from rigstate.replay.couples.exports import write_streaming_estimates
from rigstate.replay.couples.posterior_files import write_posterior
from rigstate.replay.couples.reading import read_ratings
from rigstate.replay.tables import SUFFIXES

__all__ = [
    "Couple",
    "CoupleModel",
    "Effort",
    "Evaluation",
    "Fit",
    "Forecast",
    "Parameter",
    "Prior",
    "Ratings",
    "System",
    "compare",
    "evaluate",
    "fit",
    "forecast",
    "load",
    "oscillator",
    "read",
    "replay_couples",
    "save",
    "save_draws",
]


def read(
    path: str | Path,
    *,
    couple: str,
    time: str,
    value: str | Sequence[str],
    partner: str | None = None,
    moderators: str | Sequence[str] = (),
    encoding: str | None = None,
) -> Ratings:
    """Read the table at `path`, in `encoding` or the detected one. `couple`, `time` and `moderators` name columns.

    With a `partner` column, each `value` column is one measure. With none, the table is wide, and each is one member.
    """
    columns = RatingColumns(couple, time, _to_tuple(value), partner, _to_tuple(moderators))
    return read_ratings(Path(path), columns, encoding)


def fit(
    ratings: Ratings,
    *,
    drift: bool = False,
    paper: bool = False,
    indistinguishable: bool = False,
    moderate: str | Sequence[str] = (),
    prior: Prior | None = None,
    system: System | None = None,
    effort: Effort = Effort(retry=True),  # noqa: B008
    seed: int = 0,
    executor: Executor | None = None,
) -> Fit:
    """Sample the posterior of the population given `ratings`.

    Args:
        drift: let the parameters of `system` vary over time.
        paper: use the model as published.
        indistinguishable: give all members one prior.
        moderate: the parameters that moderators act on, each `PARAMETER` or `MODERATOR=PARAMETER`; by default all.
        prior: options of the default model's prior.
        system: the linear system; by default, coupled oscillators.
        effort: the number of chains and draws.
        seed: of the random draws.
        executor: runs each group of four chains.
    """
    variant = _create_variant(ratings, drift, paper, indistinguishable, moderate)
    return fit_population(ratings, variant, effort, system, seed, executor, partial(create_prior, options=prior))


def evaluate(
    ratings: Ratings,
    *,
    drift: bool = False,
    paper: bool = False,
    indistinguishable: bool = False,
    moderate: str | Sequence[str] = (),
    prior: Prior | None = None,
    system: System | None = None,
    folds: int = FOLD_COUNT,
    seed: int = 0,
    executor: Executor | None = None,
) -> Evaluation:
    """Forecast the last 20% of each couple in `ratings` from the other `folds`, which `executor` runs.

    `drift`, `paper`, `indistinguishable`, `moderate`, `prior`, `system` and `seed` are as for `fit`.
    """
    variant = _create_variant(ratings, drift, paper, indistinguishable, moderate)
    factory = partial(create_prior, options=prior)
    learner = partial(
        fit_population, variant=variant, effort=FOLD_EFFORT, system=system, seed=seed, prior_factory=factory
    )
    return cross_validate(ratings, learner, folds, seed, executor)


def compare(evaluations: Mapping[str, Evaluation]) -> list[ModelComparison]:
    """Rank the named `evaluations` by held-out log score, best first, with differences that are paired by couple."""
    return compare_scores({name: evaluation.couple_scores for name, evaluation in evaluations.items()})


def forecast(model: CoupleModel, ratings: Ratings, steps: int | None = None, seed: int = 0) -> list[Forecast]:
    """Fit each couple in `ratings` under `model`, and forecast `steps` time steps, sampling from `seed`.

    By default, `steps` is a fifth of the longest training couple.
    """
    model.check_ratings(ratings)
    return forecast_future(model, ratings.couples, model.structure.setup.horizon if steps is None else steps, seed)


def save(model: CoupleModel, path: str | Path) -> None:
    """Write `model` to `path` as JSON."""
    write_model_file(Path(path), "couples", to_dict(model))


def load(path: str | Path, system: System | None = None) -> CoupleModel:
    """Read the model at `path`. One that was fitted with a custom `system` needs it again."""
    return read_model_file(Path(path), "couples", partial(from_dict, system=system))


def save_draws(fitted: Fit, path: str | Path) -> None:
    """Write the draws of `fitted` to `path` as NetCDF, which `arviz.from_netcdf` opens."""
    write_posterior(Path(path), fitted.draws)


def replay_couples(paths: list[Path], model_path: Path, out: Path | None, encoding: str | None = None) -> str:
    """Filter the tables at `paths`, in `encoding`, with the model at `model_path`. Write `out`; return a summary."""
    model = load(model_path)
    if model.columns is None:
        raise RigstateError(f"{model_path}: the model was not fitted from a table, so it has no column names")
    if out:
        check_output_path(out, SUFFIXES, [*paths, model_path])
    setup = model.structure.setup
    couples: list[Couple] = []
    notes: list[str] = []
    for path in deduplicate_paths(paths):
        ratings = read_ratings(path, model.columns, encoding)
        model.check_ratings(ratings)
        couples += [couple.append_horizon(setup.horizon, setup.time_step) for couple in ratings.couples]
        notes += ratings.notes
    estimates = filter_couples(model, couples)
    if out:
        write_streaming_estimates(out, setup, couples, estimates)
    values = np.concatenate([couple.values for couple in couples])
    errors = (values - estimates.forecast.mean)[np.isfinite(values)]
    summary = (
        f"{len(couples)} couples, {len(errors):,} ratings; one step ahead, RMSE is {np.mean(errors**2) ** 0.5:.3f}"
    )
    return "\n".join([*map(make_printable, notes), summary, *([f"States and forecasts are in {out}"] if out else [])])


def _create_variant(
    ratings: Ratings, drift: bool, paper: bool, indistinguishable: bool, moderate: str | Sequence[str]
) -> Variant:
    variant = Variant(drift, paper, indistinguishable, _to_tuple(moderate))
    check_moderators(ratings, indistinguishable, variant.moderate)
    return variant


def _to_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
