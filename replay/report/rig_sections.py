"""The sections of the full report for one rig."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_count, format_duration
from rigstate.core.records import Records
from rigstate.core.web import page
from rigstate.filters.drilling.activities import TRIPPING_IN
from rigstate.filters.drilling.kpis import statistics
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import describe_extended_circulating, format_quantiles, sum_lost_seconds
from rigstate.replay.quality_notes import QualityNote, list_quality_notes
from rigstate.replay.report import event_tables, plots
from rigstate.replay.report.elements import render_rig, render_time_link
from rigstate.replay.report.headlines import render_headlines
from rigstate.replay.report.time_tables import list_breakdowns, tabulate_periods, tabulate_total
from rigstate.replay.report.track_chart import render_tracks
from rigstate.replay.summary import list_inactive_lines

ADVISORY = "Warnings are advisory, and come from what could be known at the time."

_TRACKS_HINT = Markup(
    '<p class="screen-only">Drag or use the buttons to zoom. Any time in a table below, and any bar or point, '
    "leads here.</p>"
)


def render_rig_sections(analysis: Analysis, display: DisplayOptions, anchor: str, *links: Markup) -> Markup:
    """Return all sections of `analysis`, as `display` asks. Their anchors start with `anchor`.

    `links` come first in the row of links at the top.
    """
    notes = list_quality_notes(analysis, display)
    sections = {"Tracks": [_TRACKS_HINT, render_tracks(analysis, display)]}
    if analysis.has_kpis:
        sections["Warnings"] = [*_render_warnings(analysis, display)]
        sections["Time log"] = [event_tables.tabulate_time_log(analysis.events.time_log, display, display.format_time)]
    sections["Where the time went"] = [*_render_time(analysis, display)]
    if analysis.has_kpis:
        sections["Connections"] = [*_render_connections(analysis, display)]
        sections["Trips"] = [*_render_trips(analysis, display)]
        if drag_plots := [*plots.plot_torque_and_drag(analysis.events.weights, display)]:
            key = page.render_paragraph("Each point is a stand's mean off bottom. Lines that fan out show rising drag.")
            sections["Torque and drag"] = [key, page.render_side_by_side(drag_plots)]
        depth_plot = plots.plot_days_against_depth([analysis], display)
        sections["Wells and sections"] = [event_tables.tabulate_sections(analysis, display), depth_plot]
    sections["Data quality"] = [_render_notes(notes, display)]

    anchors = {heading: f"{anchor}-{heading.lower().replace(' ', '-')}" for heading in sections}
    labels = {"Data quality": f"Data quality ({format_count(len(notes), 'note')})"}
    links += tuple(page.render_link(labels.get(heading, heading), anchors[heading]) for heading in sections)
    blocks = (page.render_section(heading, *blocks, anchor=anchors[heading]) for heading, blocks in sections.items())
    return render_rig(
        [Markup("<nav>{}</nav>").format(page.join_blocks(links)), render_headlines([analysis], display), *blocks]
    )


def describe_absence(noun: str, reason: str) -> str:
    """Say that no `noun` was found, or that they are left out if there is a `reason`."""
    return f"{noun.capitalize()}s are left out: {reason}." if reason else f"No {noun} was found."


def _render_warnings(analysis: Analysis, display: DisplayOptions) -> Iterator[Markup]:
    warnings, notices = analysis.events.warnings, analysis.events.tight_spots
    opening = ADVISORY if len(warnings) else "No warning was raised."
    yield page.render_paragraph(" ".join([opening, *list_inactive_lines(analysis)]))
    if len(warnings):
        yield event_tables.tabulate_warnings(warnings, display, display.format_time)
    if len(notices):
        label = f"{format_count(len(notices), 'notice')} of a tight spot ahead"
        yield page.render_details(label, event_tables.tabulate_tight_spots(notices, display))


def _render_time(analysis: Analysis, display: DisplayOptions) -> Iterator[Markup]:
    breakdowns = list_breakdowns(analysis)
    yield Markup('<div class="totals">{}</div>').format(page.render_side_by_side(map(tabulate_total, breakdowns)))
    if len(analysis.tours.start) > 2:
        yield plots.plot_tours(analysis, display, *breakdowns[0][1:])
    for breakdown in breakdowns[:2]:
        yield from tabulate_periods(analysis, display, breakdown)


def _render_connections(analysis: Analysis, display: DisplayOptions) -> Iterator[Markup]:
    connections = analysis.events.connections
    if not len(connections):
        yield page.render_paragraph(describe_absence("drilling connection", analysis.unsupported.connections))
        return
    lost = format_duration(sum_lost_seconds([analysis], display)[0])
    text = f"From last on bottom to drilling again. Against {display.format_target()}, they lost {lost}."
    if circulating := describe_extended_circulating(connections):
        text += f" Long circulating took {circulating}."
    yield page.render_paragraph(text)
    yield plots.plot_connections(connections, display)
    groups = {label: connections[field] / 60 for field, (label, _) in plots.CONNECTION_PHASES.items()}
    minutes = connections["weight_to_weight_s"] / 60
    yield _tabulate_quantiles("Minutes", groups | _split_by_tour("Weight to weight", minutes, connections, display))
    yield page.render_details(
        "Each connection", event_tables.tabulate_connections(analysis, display, display.format_time)
    )


def _render_trips(analysis: Analysis, display: DisplayOptions) -> Iterator[Markup]:
    stands = analysis.events.stands
    if len(stands):
        lost = format_duration(sum_lost_seconds([analysis], display)[1])
        remark = "" if analysis.unsupported.stand_phases else f" Against the median in slips, they lost {lost}."
        yield page.render_paragraph(f"A stand runs from slips set to slips set, and casing is left out.{remark}")
        yield plots.plot_stands(stands, display)
        is_in = stands["activity"] == TRIPPING_IN
        groups = {"Stands in": stands[is_in], "Stands out": stands[~is_in]}
        yield page.render_side_by_side(
            _tabulate_stands(name, group, display) for name, group in groups.items() if len(group)
        )
    else:
        yield page.render_paragraph(describe_absence("stand", analysis.unsupported.stands))
    yield event_tables.tabulate_trips(analysis, display)
    if len(stands):
        yield page.render_details("Tripping in each tour", event_tables.tabulate_tripping_by_tour(analysis, display))


def _tabulate_stands(heading: str, stands: Records, display: DisplayOptions) -> Markup:
    gross_speeds = display.convert(statistics.compute_gross_speed(stands))
    groups = {
        **_split_by_tour(f"Gross speed ({display.speed_unit})", gross_speeds, stands, display),
        f"Running speed ({display.speed_unit})": display.convert(statistics.compute_running_speed(stands)),
        "Moving (s)": stands["moving_s"],
        **_split_by_tour("In slips (s)", stands["in_slips_s"], stands, display),
    }
    return _tabulate_quantiles(heading, groups)


def _split_by_tour(name: str, values: Floats, records: Records, display: DisplayOptions) -> dict[str, Floats]:
    """Return all `values`, and then each tour's if both tours have some of `records`."""
    tours = np.array([display.calendar.get_day_and_tour(start)[1] for start in records["start"]])
    by_tour = {f"{name}, {tour}": values[tours == tour] for tour in np.unique(tours)}
    return {name: values, **(by_tour if len(by_tour) > 1 else {})}


def _tabulate_quantiles(heading: str, groups: dict[str, Floats]) -> Markup:
    rows = (
        [name, f"{len(values):,}", *format_quantiles(values)]
        for name, values in groups.items()
        if np.isfinite(values).any()
    )
    return page.render_table([heading, "Count", "P10", "Median", "P90"], rows, scrolls=False, text_columns={0})


def _render_notes(notes: list[QualityNote], display: DisplayOptions) -> Markup:
    def render_note(note: QualityNote) -> Markup:
        links = page.join_blocks(
            render_time_link(display.format_time(period.start), *period) for period in note.periods
        )
        return Markup('{}<div class="periods">{}</div>').format(note.text, links)

    return page.render_bullets(map(render_note, notes)) if notes else page.render_paragraph("No faults were found.")
