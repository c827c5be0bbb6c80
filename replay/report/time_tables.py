"""Tables of where a rig's time went: in total, and for each day and tour."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_number
from rigstate.core.web import page
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.drilling.display_styles import OPERATION_COLORS, format_label
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.report.elements import list_time_colors, list_time_labels, render_bar

_STATE_COLOR = "#7d8b99"


class TimeBreakdown(NamedTuple):
    """One way to divide a rig's time."""

    name: str
    seconds: Floats  # (tours, labels)
    labels: Sequence[str]
    colors: Sequence[str]


def list_breakdowns(analysis: Analysis) -> list[TimeBreakdown]:
    """Divide the time of `analysis` by operation, activity and machine state; only by class for a generic model."""
    activities = TimeBreakdown(
        "Activity", analysis.tour_seconds, list_time_labels(analysis), list_time_colors(analysis)
    )
    if not analysis.has_kpis:
        return [activities]
    operation_labels, state_labels = ([*map(format_label, names)] for names in (OPERATIONS, append_unknown(STATES)))
    operation_colors = [OPERATION_COLORS[name] for name in OPERATIONS]
    return [
        TimeBreakdown("Operation", analysis.tour_operation_seconds, operation_labels, operation_colors),
        activities,
        TimeBreakdown("Machine state", analysis.tours.state_seconds, state_labels, [_STATE_COLOR] * len(state_labels)),
    ]


def tabulate_total(breakdown: TimeBreakdown) -> Markup:
    """Tabulate the total hours of each label of `breakdown`."""
    totals = breakdown.seconds.sum(axis=0)
    rows = (
        [
            label,
            format_number(s / HOUR_S, 1),
            f"{s / totals.sum():.0%}",
            render_bar([s / totals.sum()], [color], [label]),
        ]
        for label, color, s in zip(breakdown.labels, breakdown.colors, totals, strict=True)
        if s
    )
    return page.render_table([breakdown.name, "Hours", "Share", ""], rows, scrolls=False)


def tabulate_periods(analysis: Analysis, display: DisplayOptions, breakdown: TimeBreakdown) -> Iterator[Markup]:
    """Yield folded tables of `breakdown` for each day and for each tour of `analysis`, as `display` asks."""
    days, tours = defaultdict(list), {}
    for index, start in enumerate(analysis.tours.start):
        days[str(display.calendar.get_day_and_tour(start)[0])].append(index)
        tours[display.format_tour(start)] = [index]
    for heading, periods in {"Day": days, "Tour": tours}.items() if len(days) > 1 else [("Tour", tours)]:
        label = f"Hours by {heading.lower()} and {breakdown.name.lower()}"
        yield page.render_details(label, _tabulate_hours(analysis, display, breakdown, heading, periods))


def _tabulate_hours(
    analysis: Analysis, display: DisplayOptions, breakdown: TimeBreakdown, heading: str, periods: dict[str, list[int]]
) -> Markup:
    """`periods` gives the indices of the tours in each row."""
    is_used = breakdown.seconds.any(axis=0)
    header = [heading, *(label for label, used in zip(breakdown.labels, is_used, strict=True) if used)]
    if analysis.has_kpis:
        header += [f"Drilled ({display.length_unit})", f"On bottom ({display.speed_unit})"]

    def format_row(name: str, indices: list[int] | slice) -> list[str]:
        totals = analysis.tours.totals[indices]
        hours = breakdown.seconds[indices][:, is_used].sum(axis=0) / HOUR_S
        progress = [totals["drilled_m"].sum(), statistics.compute_on_bottom_rop(totals)] if analysis.has_kpis else []
        return [name, *(format_number(value, 1) for value in (*hours, *map(display.convert, progress)))]

    footer = format_row("Total", slice(None)) if len(periods) > 1 else ()
    return page.render_table(header, (format_row(*period) for period in periods.items()), footer=footer)
