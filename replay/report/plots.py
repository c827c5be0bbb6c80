"""The report's plots, in the form that plot.js documents. A tab in a tooltip precedes a value."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_number
from rigstate.core.records import Records
from rigstate.core.web.page import COLORS
from rigstate.filters.drilling.activities import TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.display_styles import ACTIVITY_COLORS, UNKNOWN_COLOR
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S
from rigstate.filters.drilling.operations import find_sections
from rigstate.replay.analysis import Analysis, TimeWindow
from rigstate.replay.display import DisplayOptions
from rigstate.replay.report.elements import render_chart

type Series = dict[str, Any]

BLUE, ORANGE, GREEN, PURPLE, SKY_BLUE, VERMILION, *_ = COLORS
CONNECTION_PHASES = {
    "weight_to_slip_s": ("Weight to slip", SKY_BLUE),
    "slip_to_slip_s": ("Slip to slip", ORANGE),
    "slip_to_weight_s": ("Slip to weight", BLUE),
}
_WEIGHT_SERIES = {
    "pick_up_kn": ("Pick-up", VERMILION, "up"),
    "rotating_kn": ("Rotating", BLUE, "circle"),
    "slack_off_kn": ("Slack-off", GREEN, "down"),
}
_MIN_BAR_COUNT = 12  # the axis has room for this many, so that one or two bars are not drawn very wide
_MAX_BAR_RATIO = 2.5  # to the P90; a few long waits would flatten all other bars
_DAY_S = 24 * HOUR_S


def plot_tours(
    analysis: Analysis, display: DisplayOptions, seconds: Floats, labels: Sequence[str], colors: Sequence[str]
) -> Markup:
    """Plot a bar for each tour of `analysis`, split into the columns of `seconds`, with their `labels` and `colors`."""
    start, end, hours = analysis.tours.start, analysis.tours.end, seconds / HOUR_S
    tooltips = [
        "\n".join([title, *(f"{label}\t{value:.1f} h" for label, value in zip(labels, row, strict=True) if value)])
        for title, row in zip(map(display.format_tour, start), hours, strict=True)
    ]
    series = _stack_bars((start + end) / 2, 0.86 * (end - start), hours.T, labels, colors)
    series[0] |= {"tooltips": tooltips, "ranges": np.column_stack([start, end])}
    x_axis = {"title": "time", "range": [start[0], end[-1]], "zone": str(display.calendar.zone)}
    return _render_plot(series, x_axis, {"title": "Hours in each tour", "range": [0, hours.sum(axis=1).max()]}, 220)


def plot_connections(connections: Records, display: DisplayOptions) -> Markup:
    """Plot a bar for each of `connections`, split into its phases, against the target of `display`."""
    minutes, count = connections["weight_to_weight_s"] / 60, len(connections)
    labels, colors = zip(*CONNECTION_PHASES.values(), ("Weight to weight", UNKNOWN_COLOR), strict=True)
    phases = np.array([connections[field] / 60 for field in CONNECTION_PHASES])
    phases = np.vstack([np.nan_to_num(phases), np.where(np.isnan(phases[0]), minutes, 0.0)])  # whole if not timed
    series = _stack_bars(np.arange(1.0, count + 1), np.full(count, 0.8), phases, labels, colors)
    series[0]["ranges"] = np.column_stack([connections["start"], connections["end"]])
    series[0]["tooltips"] = [
        f"{display.format_time(row['slips_set'])}, {display.format_value(row['hole_depth_m'], 'hole_depth_m')}"
        + "".join(f"\n{label}\t{format_number(row[field] / 60)} min" for field, (label, _) in CONNECTION_PHASES.items())
        + f"\nWeight to weight\t{format_number(row['weight_to_weight_s'] / 60)} min"
        for row in connections
    ]
    x_range = [0.4, max(count, _MIN_BAR_COUNT) + 0.6]
    target = (
        statistics.get_target_seconds(
            statistics.compute_net_connection_seconds(connections), display.target_connection_s
        )
        / 60
    )
    name = f"Target, {format_number(target)} min"
    series.append({"name": name, "color": UNKNOWN_COLOR, "shape": "dashed", "x": x_range, "y": [target, target]})
    limit = _MAX_BAR_RATIO * max(statistics.compute_quantiles(minutes).p90, target)
    title = f"Minutes (the longest is {minutes.max():.0f})" if minutes.max() > limit else "Minutes"
    y_axis = {"title": title, "range": [0, min(1.05 * max(minutes.max(), target), limit)]}
    return _render_plot(series, {"title": "Connection", "range": x_range, "minStep": 1}, y_axis)


def plot_stands(stands: Records, display: DisplayOptions) -> Markup:
    """Plot the gross speed of each of `stands` against its depth, in the units of `display`."""
    series = []
    for activity, name, shape in ((TRIPPING_IN, "Tripping in", "down"), (TRIPPING_OUT, "Tripping out", "up")):
        selected = stands[stands["activity"] == activity]
        speeds = display.convert(statistics.compute_gross_speed(selected))
        tooltips = [
            f"{display.format_time(row['start'])}\nGross speed\t{format_number(speed)} {display.speed_unit}"
            f"\nIn slips\t{format_number(row['in_slips_s'], 0)} s\nMoving\t{format_number(row['moving_s'], 0)} s"
            for row, speed in zip(selected, speeds, strict=True)
        ]
        points = {"x": display.convert(selected["to_depth_m"]).round(1), "y": speeds.round(1), "tooltips": tooltips}
        ranges = np.column_stack([selected["start"], selected["end"]])
        series.append({"name": name, "color": ACTIVITY_COLORS[activity], "shape": shape, "ranges": ranges, **points})
    y_axis = _fit_axis(f"Gross speed of each stand ({display.speed_unit})", series, "y", from_zero=True)
    return _render_plot(series, _fit_axis(f"Bit depth ({display.length_unit})", series, "x"), y_axis)


def plot_torque_and_drag(weights: Records, display: DisplayOptions) -> Iterator[Markup]:
    """Plot the hookloads of `weights` against depth, and then their torque, in the units of `display`."""
    torque_series = {"off_bottom_torque_knm": ("Off-bottom torque", PURPLE, "circle")}
    for title, channel, styles in (
        ("Hookload", "hookload_kn", _WEIGHT_SERIES),
        ("Torque", "torque_knm", torque_series),
    ):
        series = []
        for field, (name, color, shape) in styles.items():
            rows = weights[np.isfinite(weights[field]) & np.isfinite(weights["bit_depth_m"])]
            tooltips = [
                f"{display.format_time(row['time'])}, {display.format_value(row['bit_depth_m'], 'bit_depth_m')}"
                f"\n{name}\t{display.format_value(row[field], channel)}"
                for row in rows
            ]
            x, y = display.convert(rows[field], channel).round(2), display.convert(rows["bit_depth_m"]).round(1)
            points = {"x": x, "y": y, "tooltips": tooltips, "ranges": np.column_stack([rows["time"]] * 2)}
            series.append({"name": name, "color": color, "shape": shape, **points})
        if any(len(each["x"]) for each in series):
            depths = [{"y": display.convert(weights["bit_depth_m"])}]
            y_axis = _fit_axis(f"Bit depth ({display.length_unit})", depths, "y") | {"inverted": True}
            yield _render_plot(series, _fit_axis(f"{title} ({display.get_unit(channel)})", series, "x"), y_axis, 380)


def plot_days_against_depth(analyses: Sequence[Analysis], display: DisplayOptions) -> Markup:
    """Plot the hole depth of each well of `analyses` against the days since its start. Empty if none was drilled."""
    series: list[Series] = []
    for analysis in analyses:
        sections = find_sections(analysis.events.time_log)
        for well in np.unique(sections["well"][sections["drilled_m"] > 0]):
            timestamps, depths_m = _trace_well(sections[sections["well"] == well], analysis.events.time_log)
            name = f"{analysis.rig}, well {well}" if sections["well"].max() > 1 else analysis.rig
            days, depths = (timestamps - timestamps[0]) / _DAY_S, display.convert(depths_m)
            rows = zip(days, depths, strict=True)
            tooltips = [f"{name}\nDay {day:.1f}\t{depth:,.0f} {display.length_unit}" for day, depth in rows]
            style = {"name": name, "color": COLORS[len(series) % len(COLORS)], "shape": "line"}
            series.append(style | {"x": days.round(4), "y": depths.round(1), "tooltips": tooltips})
    y_axis = _fit_axis(f"Hole depth ({display.length_unit})", series, "y") | {"inverted": True}
    return _render_plot(series, _fit_axis("Days", series, "x", from_zero=True), y_axis) if series else Markup()


def _trace_well(sections: Records, time_log: Records) -> tuple[Floats, Floats]:
    """A recorder's hole depth may be stale between runs, so depth follows the hole that was drilled."""
    timestamps, depths_m = [sections["start"][0]], [sections[sections["drilled_m"] > 0]["start_hole_depth_m"][0]]
    for section in sections[sections["drilled_m"] > 0]:
        entries = TimeWindow(section["start"], section["end"]).select(time_log)
        end_depths_m = section["start_hole_depth_m"] + np.cumsum(entries["drilled_m"])
        timestamps += entries["end"].tolist()
        depths_m += end_depths_m.tolist()
    return np.array([*timestamps, sections["end"][-1]]), np.array([*depths_m, depths_m[-1]])


def _stack_bars(x: Floats, widths: Floats, rows: Floats, labels: Sequence[str], colors: Sequence[str]) -> list[Series]:
    bases = np.cumsum(rows, axis=0) - rows
    return [
        {"name": label, "color": color, "shape": "bar", "x": x, "width": widths, "y": y.round(3), "base": base.round(3)}
        for label, color, y, base in zip(labels, colors, rows, bases, strict=True)
        if y.any()
    ]


def _fit_axis(title: str, series: Sequence[Series], key: str, from_zero: bool = False) -> dict[str, Any]:
    values = np.concatenate([[], *(each[key] for each in series)])
    values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = 0.0 if from_zero else values.min(), values.max()
    padding = 0.04 * (high - low) or 1.0
    return {"title": title, "range": [low if from_zero else low - padding, high + padding]}


def _render_plot(series: list[Series], x_axis: dict[str, Any], y_axis: dict[str, Any], height: int = 280) -> Markup:
    series = [each for each in series if len(each["x"])]
    return render_chart("plot", {"series": series, "x": x_axis, "y": y_axis, "height": height})
