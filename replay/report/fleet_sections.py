"""The sections of the full report for a fleet: the rigs compared, and then each in full."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_count, format_number
from rigstate.core.web import page
from rigstate.filters.drilling.activities import TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import collect_records, format_drilling, format_quantiles, sum_lost_seconds
from rigstate.replay.quality_notes import list_quality_notes
from rigstate.replay.report import plots
from rigstate.replay.report.elements import render_bar, render_swatch
from rigstate.replay.report.headlines import render_headlines
from rigstate.replay.report.rig_sections import render_rig_sections
from rigstate.replay.report.time_tables import list_breakdowns

MAX_DETAILED_RIGS = 200

_COMPARISON_ANCHOR = "fleet"
_WHISKER = Markup(
    '<div class="whisker" style="color:{}">'
    '<i style="margin-left:{:.1%};width:{:.1%}"></i><b style="left:{:.1%}"></b></div>'
)


def iterate_fleet_sections(analyses: Sequence[Analysis], display: DisplayOptions) -> Iterator[Markup]:
    """Yield the sections that compare `analyses`, one for each rig, and then each rig's own, as `display` asks."""
    names = [
        page.render_link(analysis.rig, f"rig-{index}") if index < MAX_DETAILED_RIGS else analysis.rig
        for index, analysis in enumerate(analyses)
    ]
    note_counts = [len(list_quality_notes(analysis, display)) for analysis in analyses]
    yield render_headlines(analyses, display)
    yield page.render_section(
        "Where the time went", *_render_time(analyses, names, note_counts), anchor=_COMPARISON_ANCHOR
    )
    if analyses[0].has_kpis:
        yield page.render_section("Drilling and invisible lost time", _tabulate_drilling(analyses, names, display))
        yield from _iterate_comparisons(analyses, names, display)
        if depth_plot := plots.plot_days_against_depth(analyses[:MAX_DETAILED_RIGS], display):
            yield page.render_section("Days against depth", depth_plot)
    back_link, blocks = page.render_link("↑ Back to the fleet", _COMPARISON_ANCHOR), []
    for index, analysis in enumerate(analyses[:MAX_DETAILED_RIGS]):
        sections = render_rig_sections(analysis, display, f"rig-{index}", back_link)
        label = f"{analysis.rig} · {display.format_period(analysis.span)}"
        blocks.append(
            page.render_details(label, sections, Markup("<nav>{}</nav>").format(back_link), anchor=f"rig-{index}")
        )
    if len(analyses) > MAX_DETAILED_RIGS:
        text = f"These are the first {format_count(MAX_DETAILED_RIGS, 'rig')}. Choose others with --rig."
        blocks.append(page.render_paragraph(text))
    yield Markup('<h2 class="screen-only">Each rig</h2>') + page.join_blocks(blocks)


def _render_time(analyses: Sequence[Analysis], names: Sequence[str], note_counts: Sequence[int]) -> Iterator[Markup]:
    breakdowns = [list_breakdowns(analysis)[0] for analysis in analyses]
    _, _, labels, colors = breakdowns[0]
    seconds = np.array([breakdown.seconds.sum(axis=0) for breakdown in breakdowns])
    entries = zip(labels, colors, seconds.any(axis=0), strict=True)
    swatches = (Markup("<span>{}</span>").format(render_swatch(label, color)) for label, color, used in entries if used)
    yield Markup('<div class="periods">{}</div>').format(page.join_blocks(swatches))
    rows = (
        [name, format_number(row.sum() / HOUR_S, 1), render_bar(row / row.sum(), colors, labels), note_count]
        for name, row, note_count in zip(names, seconds, note_counts, strict=True)
    )
    yield page.render_table(["Rig", "Hours", "Share of the time", "Notes on the data"], rows, text_columns={2})


def _tabulate_drilling(analyses: Sequence[Analysis], names: Sequence[str], display: DisplayOptions) -> Markup:
    def format_row(name: str, group: Sequence[Analysis]) -> list[object]:
        lost_hours = (format_number(seconds / HOUR_S, 1) for seconds in sum_lost_seconds(group, display))
        return [name, *format_drilling(group, display), *lost_hours, len(collect_records(group, "warnings"))]

    length, speed = display.length_unit, display.speed_unit
    header = ["Rig", f"Drilled ({length})", f"On bottom ({speed})", f"With connections ({speed})", "Sliding"]
    header += ["Lost in connections (h)", "Lost in trips (h)", "Warnings"]
    rows = (format_row(name, [analysis]) for name, analysis in zip(names, analyses, strict=True))
    return page.render_table(header, rows, footer=format_row("All rigs", analyses))


def _iterate_comparisons(
    analyses: Sequence[Analysis], names: Sequence[str], display: DisplayOptions
) -> Iterator[Markup]:
    key = page.render_paragraph("Each dot is a rig's median, and its line reaches from P10 to P90.")
    connection_tables = (
        _tabulate_spread(names, [each.events.connections[field] / 60 for each in analyses], f"{title} (min)", color)
        for field, title, color in (
            ("weight_to_weight_s", "Weight to weight", plots.BLUE),
            ("slip_to_slip_s", "Slip to slip", plots.ORANGE),
        )
    )
    yield page.render_section("Connections", key, page.render_side_by_side(connection_tables))
    trip_tables = []
    for activity, direction, color in ((TRIPPING_IN, "in", plots.GREEN), (TRIPPING_OUT, "out", plots.VERMILION)):
        stands = [each.events.stands[each.events.stands["activity"] == activity] for each in analyses]
        speeds = [display.convert(statistics.compute_gross_speed(each)) for each in stands]
        trip_tables.append(
            _tabulate_spread(names, speeds, f"Tripping {direction}, gross ({display.speed_unit})", color)
        )
    yield page.render_section("Tripping speed", key, page.render_side_by_side(trip_tables))


def _tabulate_spread(names: Sequence[str], samples: Sequence[Floats], title: str, color: str) -> Markup:
    finite_samples = (values[np.isfinite(values)] for values in samples)
    groups = [(name, values) for name, values in zip(names, finite_samples, strict=True) if len(values)]
    if not groups:
        return page.render_paragraph(f"{title}: none was found.")
    scale = max(statistics.compute_quantiles(values).p90 for _, values in groups) or 1.0

    def format_row(name: str, values: Floats) -> list[object]:
        p10, median, p90 = statistics.compute_quantiles(values / scale)
        return [name, len(values), *format_quantiles(values), _WHISKER.format(color, p10, p90 - p10, median)]

    footer = format_row("All rigs", np.concatenate([values for _, values in groups]))
    rows = (format_row(*group) for group in groups)
    return page.render_table([title, "Count", "P10", "Median", "P90", ""], rows, footer=footer, text_columns={5})
