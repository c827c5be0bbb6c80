"""Tables with a row for each event of a rig. A row's time leads to the tracks."""

from collections.abc import Callable
from itertools import batched

import numpy as np
from markupsafe import Markup

from rigstate.core.formatting import format_duration, format_number
from rigstate.core.records import Records
from rigstate.core.web import page
from rigstate.filters.drilling.activities import TRIPPING_IN
from rigstate.filters.drilling.display_styles import format_label
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S, divide_or_nan
from rigstate.filters.drilling.kpis.steps import MAX_STAND_LENGTH_M
from rigstate.filters.drilling.operations import OPERATIONS, SECTION_ORIGINS
from rigstate.filters.drilling.warnings import SEVERITIES, TIGHT_SPOTS, WARNINGS
from rigstate.replay.analysis import Analysis, TimeWindow
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import compare_sections, compute_connection_losses
from rigstate.replay.report.elements import render_operation, render_time_link
from rigstate.replay.report.plots import CONNECTION_PHASES

type TimeFormat = Callable[[float], str]

_MIN_FOOTAGE_M = 0.05  # less would be shown as 0.0


def tabulate_time_log(time_log: Records, display: DisplayOptions, format_time: TimeFormat) -> Markup:
    """Tabulate the entries of `time_log` in the units of `display`, with times by `format_time`."""
    unit = display.length_unit
    header = ["From", "To", "Hours", "Operation", f"Bit from ({unit})", f"Bit to ({unit})", f"Drilled ({unit})"]
    rows = (
        [
            render_time_link(format_time(entry["start"]), entry["start"], entry["end"]),
            display.format_time_of_day(entry["end"]),
            format_number(entry["duration_s"] / HOUR_S, 2),
            render_operation(OPERATIONS[entry["operation"]]),
            *(display.format_length(entry[f"{edge}_bit_depth_m"], 0) for edge in ("start", "end")),
            display.format_length(entry["drilled_m"], 1) if entry["drilled_m"] >= _MIN_FOOTAGE_M else "",
        ]
        for entry in time_log
    )
    hours, drilled = time_log["duration_s"].sum() / HOUR_S, display.format_length(time_log["drilled_m"].sum(), 1)
    return page.render_table(
        header, rows, footer=["Total", "", format_number(hours, 2), "", "", "", drilled], text_columns={3}
    )


def tabulate_connections(
    analysis: Analysis, display: DisplayOptions, format_time: TimeFormat, table_count: int = 1
) -> Markup:
    """Tabulate the connections of `analysis` in the units of `display`, with times by `format_time`.

    The rows are divided among `table_count` tables, side by side.
    """
    phases = {field: label for field, (label, _) in CONNECTION_PHASES.items()}
    phases["weight_to_weight_s"] = "Weight to weight"
    header = ["Slips set", f"Depth ({display.length_unit})", *(f"{label} (min)" for label in phases.values())]
    losses = compute_connection_losses(analysis, display)
    rows = (
        [
            render_time_link(format_time(connection["slips_set"]), connection["start"], connection["end"]),
            display.format_length(connection["hole_depth_m"], 0),
            *(format_number(seconds / 60, 1) for seconds in (*(connection[field] for field in phases), lost_s)),
        ]
        for connection, lost_s in zip(analysis.events.connections, losses, strict=True)
    )
    chunks = batched(rows, max(-(-len(losses) // table_count), 1), strict=False)
    return page.render_side_by_side(page.render_table([*header, "Over target (min)"], chunk) for chunk in chunks)


def tabulate_trips(analysis: Analysis, display: DisplayOptions) -> Markup:
    """Tabulate the trips of `analysis` as `display` asks. Empty if there is none."""
    length, speed, stands = display.length_unit, display.speed_unit, analysis.events.stands
    header = ["Start", "Direction", f"From ({length})", f"To ({length})", "Hours", f"Gross ({speed})"]
    header += [f"Running ({speed})", "Stands", "Stands an hour", "Median in slips (s)"]
    midpoints, rows = (stands["start"] + stands["end"]) / 2, []
    for trip in analysis.events.trips[analysis.events.trips["travel_m"] > MAX_STAND_LENGTH_M]:
        hours = (trip["end"] - trip["start"]) / HOUR_S
        trip_stands = stands[TimeWindow(trip["start"], trip["end"]).find_rows(midpoints)]
        rows.append(
            [
                render_time_link(display.format_time(trip["start"]), trip["start"], trip["end"]),
                "In" if trip["activity"] == TRIPPING_IN else "Out",
                *(display.format_length(trip[field], 0) for field in ("from_depth_m", "to_depth_m")),
                format_number(hours, 1),
                display.format_length(trip["travel_m"] / hours, 0),
                display.format_length(divide_or_nan(trip["travel_m"] * HOUR_S, trip["moving_s"]), 0),
                len(trip_stands),
                format_number(statistics.compute_stands_per_hour(trip_stands)),
                format_number(statistics.compute_quantiles(trip_stands["in_slips_s"]).median, 0),
            ]
        )
    return page.render_table(header, rows) if rows else Markup()


def tabulate_tripping_by_tour(analysis: Analysis, display: DisplayOptions) -> Markup:
    """Tabulate the stands of `analysis` for each tour and direction, as `display` asks."""
    length, speed = display.length_unit, display.speed_unit
    header = ["Tour", "Direction", "Stands", f"Pipe ({length})", "Stands an hour", f"Median gross ({speed})"]
    header += [f"Median running ({speed})", "Median in slips (s)"]
    rows = []
    for start, end in zip(analysis.tours.start, analysis.tours.end, strict=True):
        tour_stands = TimeWindow(start, end).select(analysis.events.stands)
        for activity in np.unique(tour_stands["activity"]):
            stands = tour_stands[tour_stands["activity"] == activity]
            speeds = statistics.compute_gross_speed(stands), statistics.compute_running_speed(stands)
            rows.append(
                [
                    render_time_link(display.format_tour(start), stands["start"][0], stands["end"][-1]),
                    "In" if activity == TRIPPING_IN else "Out",
                    len(stands),
                    display.format_length(stands["length_m"].sum(), 0),
                    format_number(statistics.compute_stands_per_hour(stands)),
                    *(display.format_length(statistics.compute_quantiles(each).median, 0) for each in speeds),
                    format_number(statistics.compute_quantiles(stands["in_slips_s"]).median, 0),
                ]
            )
    return page.render_table(header, rows)


def tabulate_warnings(warnings: Records, display: DisplayOptions, format_time: TimeFormat) -> Markup:
    """Tabulate `warnings` in the units of `display`, with times by `format_time`."""
    rows = (
        [
            render_time_link(format_time(warning["start"]), warning["start"], warning["end"]),
            "open" if np.isnan(warning["end"]) else format_duration(warning["end"] - warning["start"]),
            Markup('<span class="severity {0}">{0}</span>').format(SEVERITIES[warning["severity"]]),
            row["message"],
        ]
        for warning, row in zip(warnings, WARNINGS.to_rows(warnings, display.unit_system), strict=True)
    )
    return page.render_table(["Raised", "Duration", "Severity", "Warning"], rows, text_columns={3})


def tabulate_tight_spots(notices: Records, display: DisplayOptions) -> Markup:
    """Tabulate `notices` of tight spots as `display` asks."""
    rows = (
        [render_time_link(display.format_time(time), time, time), row["message"]]
        for time, row in zip(notices["time"], TIGHT_SPOTS.to_rows(notices, display.unit_system), strict=True)
    )
    return page.render_table(["Time", "Notice"], rows, text_columns={1})


def tabulate_sections(analysis: Analysis, display: DisplayOptions) -> Markup:
    """Tabulate the wells and hole sections of `analysis` as `display` asks."""
    length, speed, columns = display.length_unit, display.speed_unit, compare_sections(analysis)
    header = ["Start", "Well", "Section", "Began with", "Days", f"From ({length})", f"To ({length})"]
    header += [f"Drilled ({length})", f"On bottom ({speed})", "Median connection (min)", f"Median tripping ({speed})"]
    sections = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    rows = (
        [
            render_time_link(display.format_time(section["start"]), section["start"], section["end"]),
            section["well"],
            section["section"],
            format_label(SECTION_ORIGINS[section["origin"]]),
            format_number(section["duration_s"] / 24 / HOUR_S, 1),
            *(display.format_length(section[f"{name}_m"], 0) for name in ("start_hole_depth", "end_hole_depth")),
            display.format_length(section["drilled_m"], 0),
            display.format_length(section["on_bottom_m_per_h"]),
            format_number(section["median_weight_to_weight_s"] / 60),
            display.format_length(section["median_gross_speed_m_per_h"], 0),
        ]
        for section in sections
    )
    return page.render_table(header, rows)
