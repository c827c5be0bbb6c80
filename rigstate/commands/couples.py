"""`rigstate couples`: fit, evaluate and compare models of how partners' ratings move together."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from typer import Argument, Option, Typer

from rigstate.commands.options import EncodingOption, JsonOption, SchedulerOption
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import align_columns, make_printable

if TYPE_CHECKING:
    from rigstate.couples import Prior

couples = Typer(help="Fit and evaluate models of how partners' feelings move together.", no_args_is_help=True)


def _create_prior_option(description: str) -> Any:
    return Option(metavar="[PARAMETER=]X", help=description, rich_help_panel="Prior (options may be repeated)")


RatingsArgument = Annotated[Path, Argument(help="Ratings, as CSV, Excel or Parquet.")]
CoupleOption = Annotated[str, Option(metavar="COL", help="The column that identifies the couple.")]
TimeOption = Annotated[str, Option(metavar="COL", help="The column of times.")]
ValueOption = Annotated[list[str], Option(metavar="COL", help="Ratings: one per measure, or if wide one per partner.")]
PartnerOption = Annotated[str | None, Option(metavar="COL", help="The column of partners. Omit if wide.")]
ModeratorOption = Annotated[
    list[str] | None, Option(metavar="COL[:mean|:diff]", help="What may explain how couples differ. May be repeated.")
]
ModerateOption = Annotated[
    list[str] | None,
    Option(metavar="[MODERATOR=]PARAMETER", help="Moderate only this parameter, such as damping. May be repeated."),
]
DriftOption = Annotated[bool, Option("--drift", help="Let the parameters drift through a conversation.")]
PaperOption = Annotated[bool, Option("--paper", help="The model as published: no levels, trends or shocks; noise 0.5.")]
IndistinguishableOption = Annotated[bool, Option("--indistinguishable", help="Give both partners one prior.")]
PriorSpreadOption = Annotated[list[str] | None, _create_prior_option("Median of a spread between couples (0.3).")]
PriorSpreadWidthOption = Annotated[
    list[str] | None, _create_prior_option("Standard deviation of its logarithm (1; less with --drift).")
]
PriorEffectOption = Annotated[list[str] | None, _create_prior_option("Standard deviation of a moderator's effect (1).")]
ReportOption = Annotated[Path | None, Option(metavar="F.html", help="Write a report with each couple's forecast.")]
SeedOption = Annotated[int, Option(min=0, help="Of the random draws.")]


@couples.command()
def fit(
    file: RatingsArgument,
    couple: CoupleOption,
    time: TimeOption,
    value: ValueOption,
    partner: PartnerOption = None,
    moderator: ModeratorOption = None,
    moderate: ModerateOption = None,
    drift: DriftOption = False,
    paper: PaperOption = False,
    indistinguishable: IndistinguishableOption = False,
    prior_spread: PriorSpreadOption = None,
    prior_spread_width: PriorSpreadWidthOption = None,
    prior_effect: PriorEffectOption = None,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Save the model, for `rigstate replay`.")] = None,
    posterior: Annotated[Path | None, Option(metavar="F.nc", help="Save the draws, for ArviZ.")] = None,
    per_couple: Annotated[Path | None, Option(metavar="F.csv", help="Save each couple's parameters.")] = None,
    report: ReportOption = None,
    chains: Annotated[int, Option(min=1, max=64, help="Rounded up to a multiple of four.")] = 4,
    draws: Annotated[
        int | None, Option(min=10, max=100_000, help="Of each chain. By default, batches of 500 until convergence.")
    ] = None,
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    scheduler: SchedulerOption = None,
    json: JsonOption = False,
) -> None:
    """Estimate how couples behave, and what their moderators change."""
    from rigstate import couples as api
    from rigstate.core.parallel import open_executor
    from rigstate.replay.couples.exports import write_couple_records
    from rigstate.replay.couples.report import write_fit_report
    from rigstate.replay.couples.summary import ESTIMATES_LEGEND, describe_variant, format_estimates

    _check_outputs(file, out, posterior, per_couple, report)
    prior = _parse_prior(prior_spread, prior_spread_width, prior_effect)
    ratings = api.read(
        file, couple=couple, time=time, value=value, partner=partner, moderators=moderator or (), encoding=encoding
    )
    with open_executor(scheduler) as executor:
        fitted = api.fit(
            ratings,
            drift=drift,
            paper=paper,
            indistinguishable=indistinguishable,
            moderate=moderate or (),
            prior=prior,
            effort=api.Effort(chains, max(100, draws // 2), draws) if draws else api.Effort(chains, retry=True),
            seed=seed,
            executor=executor,
        )
    structure, convergence, couple_count = fitted.model.structure, fitted.verdict, len(ratings.couples)
    if out:
        api.save(fitted.model, out)
    if posterior:
        api.save_draws(fitted, posterior)
    if per_couple:
        write_couple_records(per_couple, fitted.couple_estimates)
    if report:
        forecasts = api.forecast(fitted.model, ratings)
        write_fit_report(report, structure, fitted.population, fitted.estimates, forecasts, fitted.notes)

    _print_warnings([*fitted.notes, *([str(convergence)] if json and not convergence.converged else [])])
    if json:
        details = {"couples": couple_count, "estimates": fitted.estimates, "notes": fitted.notes}
        _print_json(msgspec.structs.asdict(convergence) | details)
    else:
        heading = f"{describe_variant(structure.setup)}; {couple_count} couples"
        table = _format_table(format_estimates(fitted.estimates), "<<")
        print(heading, table, ESTIMATES_LEGEND, make_printable(str(convergence)), sep="\n\n")


@couples.command()
def evaluate(
    file: RatingsArgument,
    couple: CoupleOption,
    time: TimeOption,
    value: ValueOption,
    partner: PartnerOption = None,
    moderator: ModeratorOption = None,
    moderate: ModerateOption = None,
    drift: DriftOption = False,
    paper: PaperOption = False,
    indistinguishable: IndistinguishableOption = False,
    prior_spread: PriorSpreadOption = None,
    prior_spread_width: PriorSpreadWidthOption = None,
    prior_effect: PriorEffectOption = None,
    folds: Annotated[int, Option(min=2, help="The number of cross-validation folds.")] = 9,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Also save a model fitted to all couples.")] = None,
    per_couple: Annotated[Path | None, Option(metavar="F.csv", help="Save each couple's scores.")] = None,
    report: ReportOption = None,
    seed: SeedOption = 0,
    encoding: EncodingOption = None,
    scheduler: SchedulerOption = None,
    json: JsonOption = False,
) -> None:
    """Forecast the last 20% of held-out couples, beside simple baselines."""
    from rigstate import couples as api
    from rigstate.core.parallel import open_executor
    from rigstate.replay.couples.exports import write_couple_records
    from rigstate.replay.couples.report import write_evaluation_report
    from rigstate.replay.couples.summary import describe_forecast_quality, describe_variant, format_scores

    _check_outputs(file, out, None, per_couple, report)
    options: dict[str, Any] = {"drift": drift, "paper": paper, "indistinguishable": indistinguishable, "seed": seed}
    options |= {"moderate": moderate or (), "prior": _parse_prior(prior_spread, prior_spread_width, prior_effect)}
    ratings = api.read(
        file, couple=couple, time=time, value=value, partner=partner, moderators=moderator or (), encoding=encoding
    )
    with open_executor(scheduler) as executor:
        result = api.evaluate(ratings, **options, folds=folds, executor=executor)
    scores = format_scores(result.score, result.baselines)
    quality = describe_forecast_quality(result.coverage, result.log_score, result.log_score_standard_error)
    if out:
        api.save(api.fit(ratings, **options).model, out)
    if per_couple:
        write_couple_records(per_couple, result.couple_scores)
    if report:
        write_evaluation_report(report, result.structure, scores, result.forecasts, [*quality, *result.notes])

    _print_warnings(result.notes)
    if json:
        details = {
            "log_score": result.log_score,
            "log_score_standard_error": result.log_score_standard_error,
            "coverage": result.coverage,
            "baselines": {name: score.predict_rmse for name, score in result.baselines.items()},
            "baseline_scores": result.baselines,
            "couples": len(result.forecasts),
            "couple_scores": result.couple_scores,
            "folds": result.folds,
            "notes": result.notes,
        }
        _print_json(msgspec.structs.asdict(result.score) | details)
    else:
        heading = f"{describe_variant(result.structure.setup)}; {len(result.forecasts)} couples in {result.folds} folds"
        print(heading, _format_table(scores), "\n".join(quality), sep="\n\n")


@couples.command()
def compare(
    files: Annotated[list[Path], Argument(metavar="SCORES...", help="Tables from `couples evaluate --per-couple`.")],
    json: JsonOption = False,
) -> None:
    """Rank models by their held-out log scores on the same couples."""
    from rigstate.learners.couples.comparison import compare_scores
    from rigstate.replay.couples.exports import read_couple_scores
    from rigstate.replay.couples.summary import COMPARISON_LEGEND, format_comparisons

    comparisons = compare_scores({str(path): read_couple_scores(path) for path in files})
    if json:
        _print_json({"models": comparisons})
    else:
        print(_format_table(format_comparisons(comparisons)), COMPARISON_LEGEND, sep="\n\n")


def _parse_prior(*options: list[str] | None) -> Prior | None:
    """Parse the `[PARAMETER=]X` arguments of each field of `Prior`. Return None if there are none."""
    from rigstate.couples import Prior

    def parse_argument(argument: str) -> tuple[str, float]:
        name, _, number = argument.rpartition("=")
        try:
            return name, float(number)
        except ValueError:
            raise RigstateError(f"a --prior option takes a number or PARAMETER=number, got {argument!r}") from None

    return Prior(*(dict(map(parse_argument, arguments or ())) for arguments in options)) if any(options) else None


def _check_outputs(
    file: Path, out: Path | None, posterior: Path | None, per_couple: Path | None, report: Path | None
) -> None:
    from rigstate.api.model_files import check_model_output
    from rigstate.core.output_files import check_distinct_outputs, check_output_path
    from rigstate.replay.couples.posterior_files import check_netcdf_packages
    from rigstate.replay.tables import SUFFIXES

    if out:
        check_model_output(out, [file])
    for path, suffixes in ((posterior, (".nc",)), (per_couple, SUFFIXES), (report, (".html",))):
        if path:
            check_output_path(path, suffixes, [file])
    check_distinct_outputs({"out": out, "posterior": posterior, "per-couple": per_couple, "report": report})
    if posterior:
        check_netcdf_packages()


def _format_table(rows: list[list[str]], alignments: str = "<") -> str:
    return "\n".join(map(make_printable, align_columns(rows, alignments)))


def _print_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(f"rigstate: {make_printable(warning)}", file=sys.stderr)


def _print_json(document: dict[str, Any]) -> None:
    print(msgspec.json.format(msgspec.json.encode(document)).decode())
