"""The figures that the summary, the tables and the reports share, for one rig or for several together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_count, format_duration, format_number
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import DRILLING, append_unknown
from rigstate.filters.drilling.intervals import sum_seconds_by_activity
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S, divide_or_nan
from rigstate.filters.drilling.operations import find_sections
from rigstate.replay.analysis import Analysis, TimeWindow
from rigstate.replay.display import DisplayOptions


class DrillingText(NamedTuple):
    """Formatted figures of drilling, without their units."""

    drilled: str
    on_bottom_rop: str
    gross_rop: str  # with connections
    slide_fraction: str


def list_time_names(analysis: Analysis) -> tuple[str, ...]:
    """Return the name of each of `analysis.seconds`."""
    return (*append_unknown(analysis.classes), "no data")


def collect_records(analyses: Sequence[Analysis], name: str) -> Records:
    """Concatenate the field `name` of the events of `analyses`."""
    return np.concatenate([getattr(analysis.events, name) for analysis in analyses])


def format_quantiles(values: Floats) -> list[str]:
    """Format the P10, the median and the P90 of the finite `values`."""
    return [format_number(value) for value in statistics.compute_quantiles(values[np.isfinite(values)])]


def format_drilling(analyses: Sequence[Analysis], display: DisplayOptions) -> DrillingText:
    """Format the footage and the rates of all of `analyses` together, in the units of `display`."""
    totals = np.concatenate([analysis.tours.totals for analysis in analyses])
    gross_rop = statistics.compute_gross_rop(totals, collect_records(analyses, "connections"))
    has_connections = not any(analysis.unsupported.connections for analysis in analyses)
    slide_fraction = statistics.compute_slide_fraction(totals)
    return DrillingText(
        display.format_length(totals["drilled_m"].sum()),
        display.format_length(statistics.compute_on_bottom_rop(totals)),
        display.format_length(gross_rop if has_connections else math.nan),
        "unknown" if math.isnan(slide_fraction) else f"{slide_fraction:.0%}",
    )


def compute_connection_losses(analysis: Analysis, display: DisplayOptions) -> Floats:
    """Return the invisible lost time of each connection of `analysis`, against the target of `display`."""
    net_seconds = statistics.compute_net_connection_seconds(analysis.events.connections)
    return statistics.compute_lost_seconds(net_seconds, display.target_connection_s)


def describe_extended_circulating(connections: Records) -> str:
    """Say how much circulating during `connections` is not counted as lost time. Empty if there is none."""
    seconds = statistics.compute_extended_circulating_seconds(connections)
    count = format_count(int(np.count_nonzero(seconds)), "connection")
    return f"{format_duration(float(seconds.sum()))} in {count}, not counted as lost" if seconds.any() else ""


def sum_lost_seconds(analyses: Sequence[Analysis], display: DisplayOptions) -> tuple[float, float]:
    """Return the invisible lost time of `analyses` in connections, and in trips. A median is each rig's own."""
    return (
        sum(float(compute_connection_losses(analysis, display).sum()) for analysis in analyses),
        sum(float(np.nansum(statistics.compute_lost_seconds_in_slips(each.events.stands))) for each in analyses),
    )


def compare_sections(analysis: Analysis) -> dict[str, np.ndarray]:
    """Return the columns of a table with a row for each hole section of `analysis`, named for their metric units."""
    sections = find_sections(analysis.events.time_log)
    periods = np.column_stack([sections["start"], sections["end"]])
    on_bottom_s = sum_seconds_by_activity(analysis.intervals, len(analysis.classes), periods)[:, DRILLING]
    windows = [TimeWindow(*period) for period in periods]
    connections = [window.select(analysis.events.connections)["weight_to_weight_s"] for window in windows]
    speeds = [statistics.compute_gross_speed(window.select(analysis.events.stands)) for window in windows]
    return {
        **{name: sections[name] for name in sections.dtype.names or () if name != "rig"},
        "duration_s": sections["end"] - sections["start"],
        "on_bottom_m_per_h": np.array([*map(divide_or_nan, sections["drilled_m"] * HOUR_S, on_bottom_s, strict=True)]),
        "connections": np.array([*map(len, connections)], np.int64),
        "median_weight_to_weight_s": np.array([statistics.compute_quantiles(each).median for each in connections]),
        "median_gross_speed_m_per_h": np.array([statistics.compute_quantiles(each).median for each in speeds]),
        "warnings": np.array([len(window.select(analysis.events.warnings)) for window in windows], np.int64),
    }
