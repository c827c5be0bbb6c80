"""The morning report: one day of a rig, on two printed pages."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path

import numpy as np
from markupsafe import Markup

from rigstate.core.errors import RigstateError
from rigstate.core.formatting import format_count, format_number
from rigstate.core.web import page
from rigstate.filters.drilling.activities import DRILLING
from rigstate.filters.drilling.kpis.statistics import HOUR_S, divide_or_nan
from rigstate.filters.drilling.operations import OPERATIONS, find_sections
from rigstate.filters.drilling.warnings import WarningSettings
from rigstate.filters.model import Model
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.analysis import Analysis
from rigstate.replay.analyzer import analyze_log
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import format_drilling, format_quantiles
from rigstate.replay.job import ReplaySettings, classify_and_detect, find_day_window
from rigstate.replay.merge import merge_by_rig
from rigstate.replay.quality_notes import list_quality_notes
from rigstate.replay.report import event_tables
from rigstate.replay.report.elements import render_document, render_operation, render_rig
from rigstate.replay.report.headlines import Headline, format_warning_headline
from rigstate.replay.report.rig_sections import ADVISORY, describe_absence
from rigstate.replay.report.track_chart import render_tracks
from rigstate.replay.summary import list_inactive_lines

_TRACK_COLUMNS = ("bit_depth_m", "hole_depth_m", "hookload_kn", "standpipe_pressure_kpa")
_PANEL_HEIGHT_PX = 54
_MAX_SINGLE_TABLE_CONNECTIONS = 30


def render_morning_report(
    log: SensorLog, model: Model, day: date | None, warning_settings: WarningSettings, display: DisplayOptions
) -> str:
    """Return the HTML of the morning report of `log` for `day`, or for its last complete day if that is None.

    `model` classifies with hindsight, `warning_settings` tunes the detectors, and `display` gives units and calendar.
    """
    if not model.tracks_rig:
        raise RigstateError("a morning report needs a rig model, and this model reads other columns")
    if not len(log) or not (window := find_day_window(log.time, day, display.calendar)):
        raise RigstateError(f"{log.rig} has no frame on {day or 'any day'}")
    predictions, detections = classify_and_detect(log, ReplaySettings(model, warning_settings=warning_settings))
    analysis = analyze_log(model, log, predictions, window, display.calendar, True, detections)
    return _render_days([analysis], display, "classified with hindsight")


def write_morning_report(path: Path, day_analyses: Sequence[Analysis], display: DisplayOptions, remark: str) -> None:
    """Write two pages to `path` for each rig of `day_analyses`, on the latest of its days, as `display` asks.

    `remark` follows the dates under each title.
    """
    days = [_get_day(analysis, display) for analysis in day_analyses]
    latest_days = dict(sorted(zip((analysis.rig for analysis in day_analyses), days, strict=True)))
    latest = (analysis for analysis, day in zip(day_analyses, days, strict=True) if day == latest_days[analysis.rig])
    page.write_html(path, _render_days(merge_by_rig(latest, display.calendar), display, remark))


def _get_day(analysis: Analysis, display: DisplayOptions) -> date:
    return display.calendar.get_day_and_tour(analysis.span.start)[0]


def _render_days(analyses: Sequence[Analysis], display: DisplayOptions, remark: str) -> str:
    subject = analyses[0].rig if len(analyses) == 1 else format_count(len(analyses), "rig")
    body = page.join_blocks(render_rig(_iterate_sheets(analysis, display, remark)) for analysis in analyses)
    return render_document(f"Morning report, {subject}, {_get_day(analyses[0], display)}", body, "morning")


def _iterate_sheets(analysis: Analysis, display: DisplayOptions, remark: str) -> Iterator[Markup]:
    def format_time(timestamp: float) -> str:
        is_earlier = timestamp < analysis.span.start - 1  # a warning that began on the day before
        return display.format_time(timestamp) if is_earlier else display.format_time_of_day(timestamp)

    def render_sheet(subtitle: str, sections: Iterable[Markup]) -> Markup:
        return Markup('<div class="sheet"><div>{}</div></div>').format(page.render_body(title, subtitle, sections))

    events, title = analysis.events, f"{analysis.rig} · Morning report, {_get_day(analysis, display)}"
    tracks = render_tracks(analysis, display, _TRACK_COLUMNS, panelHeight=_PANEL_HEIGHT_PX)
    totals = page.render_side_by_side([_tabulate_drilling(analysis, display), _tabulate_operations(analysis)])
    yield render_sheet(
        " · ".join(filter(None, [display.format_period(analysis.span), remark])),
        [
            page.render_tiles(_iterate_headlines(analysis, display)),
            tracks,
            page.render_section("Time log", event_tables.tabulate_time_log(events.time_log, display, format_time)),
            page.render_section("Totals", totals),
        ],
    )
    table_count = 1 if len(events.connections) <= _MAX_SINGLE_TABLE_CONNECTIONS else 2
    tables = {
        "Warnings": (events.warnings, event_tables.tabulate_warnings(events.warnings, display, format_time)),
        "Connections": (
            events.connections,
            event_tables.tabulate_connections(analysis, display, format_time, table_count),
        ),
        "Trips by tour": (events.stands, event_tables.tabulate_tripping_by_tour(analysis, display)),
    }
    absences = {
        "Warnings": "No warning was raised.",
        "Connections": describe_absence("drilling connection", analysis.unsupported.connections),
        "Trips by tour": describe_absence("stand", analysis.unsupported.stands),
    }
    sections = [
        page.render_section(heading, table if len(records) else page.render_paragraph(absences[heading]))
        for heading, (records, table) in tables.items()
    ]
    notes = [*(note.text for note in list_quality_notes(analysis, display)), *list_inactive_lines(analysis), ADVISORY]
    yield render_sheet("Page 2 of 2", [*sections, page.render_section("Notes", page.render_bullets(notes))])


def _iterate_headlines(analysis: Analysis, display: DisplayOptions) -> Iterator[Headline]:
    sections, unit = find_sections(analysis.events.time_log), display.length_unit
    drilled = sections[sections["drilled_m"] > 0]
    time_log = analysis.events.time_log
    start_m = drilled["start_hole_depth_m"][0] if len(drilled) else time_log["start_hole_depth_m"][0]
    end_m = drilled["end_hole_depth_m"][-1] if len(drilled) else time_log["end_hole_depth_m"][-1]
    for label, hole_depth_m, bit_depth_m in (
        ("Start depth", start_m, time_log["start_bit_depth_m"][0]),
        ("End depth", end_m, time_log["end_bit_depth_m"][-1]),
    ):
        bit = f"bit at {display.format_length(bit_depth_m, 0)} {unit}"
        yield label, f"{display.format_length(hole_depth_m, 0)} {unit}", bit
    drilling = format_drilling([analysis], display)
    rop = "" if drilling.on_bottom_rop == "-" else f"ROP {drilling.on_bottom_rop} {display.speed_unit}"
    yield "Drilled", f"{drilling.drilled} {unit}", rop
    minutes = analysis.events.connections["weight_to_weight_s"] / 60
    count = "-" if analysis.unsupported.connections else str(len(minutes))
    yield "Connections", count, f"median {format_quantiles(minutes)[1]} min" if len(minutes) else ""
    yield format_warning_headline([analysis])


def _tabulate_drilling(analysis: Analysis, display: DisplayOptions) -> Markup:
    def format_row(name: str, metres: float, seconds: float) -> list[str]:
        rop = display.format_length(divide_or_nan(metres * HOUR_S, seconds))
        return [name, display.format_length(metres, 1), format_number(seconds / HOUR_S, 1), rop]

    tours = analysis.tours
    totals = tours.totals
    rows = [
        format_row(name, totals[metres].sum(), totals[seconds].sum())
        for name, metres, seconds in (("Rotary", "rotary_m", "rotating_s"), ("Slide", "slide_m", "sliding_s"))
        if totals["rotating_s"].any() or totals["sliding_s"].any()
    ]
    on_bottom_s = tours.seconds[:, DRILLING]
    for start, metres, seconds in zip(tours.start, totals["drilled_m"], on_bottom_s, strict=True):
        rows.append(format_row(f"Tour {display.calendar.get_day_and_tour(start)[1]}", metres, seconds))
    header = ["Drilling", f"Drilled ({display.length_unit})", "On bottom (h)", f"ROP ({display.speed_unit})"]
    return page.render_table(
        header, rows, footer=format_row("Whole day", totals["drilled_m"].sum(), float(on_bottom_s.sum()))
    )


def _tabulate_operations(analysis: Analysis) -> Markup:
    hours = analysis.tour_operation_seconds.sum(axis=0) / HOUR_S
    rows = (
        [render_operation(OPERATIONS[code]), format_number(hours[code], 2), f"{hours[code] / hours.sum():.0%}"]
        for code in np.flatnonzero(hours)
    )
    return page.render_table(["Operation", "Hours", "Share"], rows)
