"""Writes the tables and the reports that a replay was asked for."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rigstate.replay.display import DisplayOptions
from rigstate.replay.exports import TABLES, write_export, write_frames
from rigstate.replay.frame_table import FramePredictions
from rigstate.replay.job import ReplayResult, ReplaySettings
from rigstate.replay.summary import format_summary

REPORTS = ("report", "morning_report")


class OutputOptions(NamedTuple):
    """What to write, and in which units."""

    paths: Mapping[str, Path]  # by "out", a key of `TABLES`, or one of `REPORTS`
    unit_system: str | None = None  # of the summary and the reports; None for the one that the logs were read in
    table_unit_system: str = "metric"
    target_connection_s: float | None = None


def write_outputs(
    result: ReplayResult,
    settings: ReplaySettings,
    options: OutputOptions,
    frames: Iterable[FramePredictions] | None = None,
    failures: Sequence[str] = (),
) -> str:
    """Write the files that `options` names from `result`, which `settings` gave, and return the summary.

    `frames` replace those of `result`. The report lists `failures`.
    """
    analyses, paths = result.analyses, options.paths
    is_field = all(analysis.unit_system == "field" for analysis in analyses)
    unit_system = options.unit_system or ("field" if is_field else "metric")
    display = DisplayOptions(unit_system, settings.calendar, options.target_connection_s)
    if "out" in paths:
        write_frames(paths["out"], analyses, result.frames if frames is None else frames)
    for name in filter(paths.__contains__, TABLES):
        write_export(paths[name], name, analyses, display._replace(unit_system=options.table_unit_system))
    remark = "classified live, from the past alone" if settings.live else "classified with hindsight"
    remark += ", and corrected by labels" if settings.uses_labels else ""
    if "report" in paths:
        from rigstate.replay.report.full import write_report

        write_report(paths["report"], analyses, display, remark, failures)
    if "morning_report" in paths and result.day_analyses:
        from rigstate.replay.report.morning import write_morning_report

        write_morning_report(paths["morning_report"], result.day_analyses, display, remark)
    return format_summary(analyses, display)
