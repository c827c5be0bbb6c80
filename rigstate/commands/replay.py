"""`rigstate replay`: what rigs were doing in their recorded logs, and where the time went."""

import math
import re
import sys
from collections.abc import Sequence
from datetime import UTC, date, time, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option

from rigstate.commands.options import (
    LiveOption,
    Logs,
    Method,
    MethodOption,
    ModelOption,
    ParticlesOption,
    SchedulerOption,
    Units,
    add_read_options,
)
from rigstate.core.errors import RigstateError
from rigstate.core.timestamps import parse_timestamp

if TYPE_CHECKING:
    from rigstate.replay.readers import ReadOptions

_COUPLES_PARAMETERS = ("paths", "model_path", "out", "encoding")
_GENERIC_OUTPUTS = ("out", "spells", "tours", "report")
_UNITS = "metric|field"


def _make_output(name: str, description: str) -> Any:
    return Option(name, metavar="FILE", help=description, rich_help_panel="Writing (tables are .csv or .parquet)")


def _make_option(name: str, metavar: str, description: str) -> Any:
    return Option(name, metavar=metavar, help=description, rich_help_panel="Choosing and showing")


@add_read_options
def replay(
    context: Context,
    paths: Logs,
    out: Annotated[Path | None, _make_output("--out", "A row for each frame.")] = None,
    spells: Annotated[Path | None, _make_output("--spells", "A row for each interval of one activity.")] = None,
    time_log: Annotated[Path | None, _make_output("--time-log", "A row for each operation, as a crew logs it.")] = None,
    connections: Annotated[Path | None, _make_output("--connections", "A row for each drilling connection.")] = None,
    stands: Annotated[Path | None, _make_output("--stands", "A row for each tripped stand.")] = None,
    tours: Annotated[Path | None, _make_output("--tours", "A row for each tour, with its totals.")] = None,
    sections: Annotated[Path | None, _make_output("--sections", "A row for each hole section of each well.")] = None,
    warnings: Annotated[Path | None, _make_output("--warnings", "A row for each warning of hole trouble.")] = None,
    weights: Annotated[Path | None, _make_output("--weights", "A row for each stand's torque and drag.")] = None,
    report: Annotated[Path | None, _make_output("--report", "One self-contained HTML page.")] = None,
    morning_report: Annotated[Path | None, _make_output("--morning-report", "One day on two HTML pages.")] = None,
    live: LiveOption = False,
    labels: Annotated[
        Path | None, Option("--labels", metavar="FILE", help="Corrected intervals, which replace the predictions.")
    ] = None,
    warn: Annotated[
        list[str] | None,
        Option("--warn", metavar="[KIND=]VALUE", help="A sensitivity of warnings, or off. May be repeated."),
    ] = None,
    model_path: ModelOption = None,
    method: MethodOption = Method.collapse,
    particles: ParticlesOption = 200,
    start: Annotated[str | None, _make_option("--from", "TIME", "Keep from then, such as 2026-03-01T06:00.")] = None,
    end: Annotated[str | None, _make_option("--to", "TIME", "Keep until just before then.")] = None,
    day: Annotated[
        str | None, _make_option("--day", "YYYY-MM-DD", "Of the morning report; else the last complete day.")
    ] = None,
    rigs: Annotated[list[str] | None, _make_option("--rig", "NAME", "Keep this rig. May be repeated.")] = None,
    show: Annotated[
        Units | None, _make_option("--show", _UNITS, "Units of summary and reports; else the log's.")
    ] = None,
    table_units: Annotated[Units, _make_option("--table-units", _UNITS, "Units of the tables.")] = Units.metric,
    tour_start: Annotated[str, _make_option("--tour-start", "HH:MM", "When a day's first tour starts.")] = "00:00",
    target_connection: Annotated[
        float | None, _make_option("--target-connection", "SECONDS", "Weight to weight; else each rig's median.")
    ] = None,
    scheduler: SchedulerOption = None,
    *,
    read_options: ReadOptions,
) -> None:
    """Classify recorded logs, say where the time went, and list warnings of hole trouble."""
    from rigstate.api.model_files import load_model, read_model_kind
    from rigstate.filters.drilling.tours import Calendar
    from rigstate.filters.drilling.warnings import parse_warning_settings
    from rigstate.replay.analysis import TimeWindow
    from rigstate.replay.job import ReplaySettings
    from rigstate.replay.outputs import OutputOptions
    from rigstate.workflows.replay import replay_logs

    requested = {"out": out, "spells": spells, "time_log": time_log, "connections": connections, "stands": stands}
    requested |= {"tours": tours, "sections": sections, "warnings": warnings, "weights": weights}
    requested |= {"report": report, "morning_report": morning_report}
    output_paths = {name: path for name, path in requested.items() if path}
    _check_outputs(output_paths, [*paths, *filter(None, [model_path, labels])])
    if model_path and read_model_kind(model_path) == "couples":
        _replay_couples(context, paths, model_path, out, read_options.encoding)
        return

    model = load_model(model_path)
    if not model.tracks_rig and (output_paths.keys() - _GENERIC_OUTPUTS or target_connection or warn):
        raise RigstateError(
            f"{model_path}: a model of your own columns finds no connections, stands, operations or warnings"
        )
    if target_connection is not None and not 0 < target_connection < math.inf:
        raise RigstateError("--target-connection must be a number of seconds above 0")
    if day and not morning_report:
        raise RigstateError("--day selects the day of --morning-report; --from and --to limit the other outputs")
    calendar = Calendar(read_options.get_zone() or UTC, _parse_tour_start(tour_start))
    window = TimeWindow(
        _parse_time("--from", start, calendar.zone, -math.inf), _parse_time("--to", end, calendar.zone, math.inf)
    )
    if window.start >= window.end:
        raise RigstateError("--from must be before --to")
    settings = ReplaySettings(
        model,
        read_options,
        live,
        method.value,
        particles,
        tuple(rigs or ()),
        window,
        calendar,
        parse_warning_settings(warn or ()),
        day=_parse_day(day) if day else None,
        with_day=bool(morning_report),
        with_frames=bool(out),
        with_tracks=bool(report),
    )
    outputs = OutputOptions(output_paths, show.value if show else None, table_units.value, target_connection)
    failures = replay_logs(paths, settings, outputs, scheduler, labels)
    for failure in failures:
        print(f"rigstate: {failure}", file=sys.stderr)
    if failures:
        raise Exit(2)


def _check_outputs(outputs: dict[str, Path], inputs: Sequence[Path]) -> None:
    from rigstate.core.output_files import check_distinct_outputs, check_output_path
    from rigstate.replay.outputs import REPORTS
    from rigstate.replay.readers import has_sensor_columns
    from rigstate.replay.tables import SUFFIXES

    for name, path in outputs.items():
        check_output_path(path, (".html", ".htm") if name in REPORTS else SUFFIXES, inputs)
        if path.is_file() and has_sensor_columns(path):
            option = name.replace("_", "-")
            raise RigstateError(f"{path}: --{option} takes a file to write, and would overwrite this log")
    check_distinct_outputs({name.replace("_", "-"): path for name, path in outputs.items()})


def _replay_couples(
    context: Context, paths: list[Path], model_path: Path, out: Path | None, encoding: str | None
) -> None:
    from rigstate.couples import replay_couples

    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name not in _COUPLES_PARAMETERS and source and source.name == "COMMANDLINE":
            raise RigstateError(f"{option.opts[0]} does not apply to a couples model; only --out and --encoding do")
    print(replay_couples(paths, model_path, out, encoding))


def _parse_tour_start(text: str) -> time:
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text.strip())):
        raise RigstateError(f"--tour-start: {text!r} is not a time of day; write it like 06:00")
    return time(int(match[1]), int(match[2]))


def _parse_time(option: str, text: str | None, zone: tzinfo, default: float) -> float:
    """`text` is epoch seconds, or ISO 8601 in `zone` unless it states its own."""
    if text is None:
        return default
    try:
        if re.fullmatch(r"\d{9,10}(\.\d*)?", text):
            return float(text)
        return parse_timestamp(text.replace("/", "-"), zone)
    except ValueError, OverflowError:
        raise RigstateError(f"{option}: {text!r} is not a time; write it year first, like 2026-03-01T06:00") from None


def _parse_day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip().replace("/", "-"))
    except ValueError:
        day = date.max
    if not date.min < day < date.max:
        raise RigstateError(f"--day: {text!r} is not a date; write it year first, like 2026-03-01")
    return day
