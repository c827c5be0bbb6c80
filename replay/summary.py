"""The text that `replay` prints: one rig in a few paragraphs, or a fleet with a row for each rig."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.formatting import align_columns, format_count, format_duration, format_number, make_printable
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import STATES, TRIPPING_IN, TRIPPING_OUT, append_unknown
from rigstate.filters.drilling.kpis import statistics
from rigstate.filters.drilling.kpis.statistics import HOUR_S
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.filters.drilling.warnings import WARNINGS
from rigstate.replay.analysis import Analysis
from rigstate.replay.display import DisplayOptions
from rigstate.replay.figures import (
    collect_records,
    compare_sections,
    describe_extended_circulating,
    format_drilling,
    format_quantiles,
    list_time_names,
    sum_lost_seconds,
)
from rigstate.replay.quality_notes import list_quality_notes

MAX_LISTED_ROWS = 10  # of warnings, and of sections

_QUANTILE_NAMES = ("P10", "median", "P90")


def format_summary(analyses: Sequence[Analysis], display: DisplayOptions) -> str:
    """Summarize `analyses`, one for each rig, with the units and times of `display`."""
    paragraphs = _format_rig(analyses[0], display) if len(analyses) == 1 else _format_fleet(analyses, display)
    return "\n\n".join(filter(None, ("\n".join(map(make_printable, lines)) for lines in paragraphs)))


def format_warning_counts(warnings: Records) -> str:
    """Format how many of `warnings` there are of each kind, the most frequent first."""
    counts = Counter(WARNINGS.categories["kind"][code] for code in warnings["kind"])
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common())


def list_inactive_lines(analysis: Analysis) -> list[str]:
    """Return a sentence for each reason why detectors of `analysis` are inactive."""
    kinds_by_reason = defaultdict(list)
    for kind, reason in analysis.inactive_detectors.items():
        kinds_by_reason[reason].append(kind)
    return [f"Inactive detectors: {', '.join(kinds)} ({reason})." for reason, kinds in kinds_by_reason.items()]


def _format_rig(analysis: Analysis, display: DisplayOptions) -> Iterator[Iterable[str]]:
    yield [f"{analysis.rig}: {format_count(analysis.frame_count, 'frame')}, {display.format_period(analysis.span)}"]
    yield _format_hours(list_time_names(analysis), analysis.seconds)
    if analysis.has_kpis:
        yield ["Operations", *_format_hours(OPERATIONS, analysis.tour_operation_seconds.sum(axis=0))]
        yield ["Machine states", *_format_hours(append_unknown(STATES), analysis.tours.state_seconds.sum(axis=0))]
        yield _format_kpis(analysis, display)
        yield _format_sections(analysis, display)
        yield _format_warnings(analysis, display)
    yield (f"Note: {note.text}" for note in list_quality_notes(analysis, display))


def _format_hours(names: Sequence[str], seconds: Floats) -> Iterator[str]:
    rows = zip(names, seconds, strict=True)
    return _format_table([[name, f"{s / HOUR_S:,.1f} h", f"{s / seconds.sum():.1%}"] for name, s in rows if s])


def _format_kpis(analysis: Analysis, display: DisplayOptions) -> Iterator[str]:
    events = analysis.events
    if analysis.tours.totals["drilled_m"].any():
        drilling = format_drilling([analysis], display)
        gross = "" if drilling.gross_rop == "-" else f", {drilling.gross_rop} with connections"
        yield f"Drilled {drilling.drilled} {display.length_unit}, sliding share {drilling.slide_fraction}"
        yield f"  penetration       {drilling.on_bottom_rop} {display.speed_unit} on bottom{gross}"
    if len(connections := events.connections):
        yield format_count(len(connections), "connection")
        yield from _format_distribution("weight to weight", connections["weight_to_weight_s"] / 60, "min")
        yield from _format_distribution("slip to slip", connections["slip_to_slip_s"] / 60, "min")
        lost = format_duration(sum_lost_seconds([analysis], display)[0])
        yield f"  lost time         {lost} beyond {display.format_target()}, weight to weight"
        if circulating := describe_extended_circulating(connections):
            yield f"  long circulating  {circulating}"
    for activity, direction in ((TRIPPING_IN, "in"), (TRIPPING_OUT, "out")):
        if len(stands := events.stands[events.stands["activity"] == activity]):
            yield from _format_tripping(stands, direction, display)


def _format_tripping(stands: Records, direction: str, display: DisplayOptions) -> Iterator[str]:
    rate = format_number(statistics.compute_stands_per_hour(stands))
    yield f"{format_count(len(stands), 'stand')} tripping {direction}, {rate} an hour"
    for name, compute in (("gross", statistics.compute_gross_speed), ("running", statistics.compute_running_speed)):
        yield from _format_distribution(f"{name} speed", display.convert(compute(stands)), display.speed_unit)
    if np.isfinite(lost_s := statistics.compute_lost_seconds_in_slips(stands).sum()):
        yield f"  lost time         {format_duration(float(lost_s))} beyond the median, in slips"


def _format_distribution(name: str, values: Floats, unit: str) -> Iterator[str]:
    if np.isfinite(values).any():
        p10, median, p90 = format_quantiles(values)
        yield f"  {name:<18}median {median} {unit} (P10 {p10}, P90 {p90})"


def _format_sections(analysis: Analysis, display: DisplayOptions) -> Iterator[str]:
    sections = compare_sections(analysis)
    if (count := len(sections["well"])) < 2:
        return
    yield format_count(count, "hole section") + _format_truncation(count, "of the latest", "--sections")
    rows = [["well", "section", "start", "days", f"from {display.length_unit}", "to", f"ROP {display.speed_unit}"]]
    for index in range(count)[-MAX_LISTED_ROWS:]:
        row = {name: column[index] for name, column in sections.items()}
        depths = (display.format_length(row[f"{edge}_hole_depth_m"], 0) for edge in ("start", "end"))
        times = display.format_time(row["start"]), format_number(row["duration_s"] / 24 / HOUR_S, 1)
        rop = display.format_length(row["on_bottom_m_per_h"])
        rows.append([str(row["well"]), str(row["section"]), *times, *depths, rop])
    yield from _format_table(rows)


def _format_warnings(analysis: Analysis, display: DisplayOptions) -> Iterator[str]:
    if count := len(warnings := analysis.events.warnings):
        counts = format_warning_counts(warnings)
        truncation = _format_truncation(count, "that include the worst of each kind", "--warnings")
        yield f"{format_count(count, 'warning')}: {counts}{truncation}"
        rows = WARNINGS.to_rows(_select_warnings(warnings), display.unit_system)
        cells = [[display.format_time(row["start"].timestamp()), row["severity"], row["message"]] for row in rows]
        yield from _format_table(cells, "<<<")
    else:
        yield "No warnings."
    yield from list_inactive_lines(analysis)


def _select_warnings(warnings: Records) -> Records:
    """Take the most severe of each kind first, so that a frequent kind cannot hide a rare one such as stuck pipe."""
    by_severity = np.argsort(-warnings["severity"], kind="stable")
    is_repeat = np.ones(len(warnings), bool)
    is_repeat[np.unique(warnings["kind"][by_severity], return_index=True)[1]] = False
    return warnings[np.sort(by_severity[np.argsort(is_repeat, kind="stable")[:MAX_LISTED_ROWS]])]


def _format_truncation(row_count: int, selection: str, option: str) -> str:
    return f". Here are {MAX_LISTED_ROWS} {selection}; {option} writes all" if row_count > MAX_LISTED_ROWS else ""


def _format_fleet(analyses: Sequence[Analysis], display: DisplayOptions) -> Iterator[Iterable[str]]:
    groups = [*((analysis.rig, [analysis]) for analysis in analyses), ("all rigs", analyses)]
    if analyses[0].has_kpis:
        yield [
            f"Drilled in {display.length_unit}, and ROP on bottom in {display.speed_unit}",
            f"Connections in minutes from weight to weight, and stands in {display.speed_unit}, gross",
        ]
        header = ["rig", "hours", "drilled", "ROP", "connections", *_QUANTILE_NAMES, "stands", *_QUANTILE_NAMES]
        yield _format_table([header, *([name, *_format_comparison(group, display)] for name, group in groups)])
        operation_seconds = np.sum([analysis.tour_operation_seconds.sum(axis=0) for analysis in analyses], axis=0)
        state_seconds = np.sum([analysis.tours.state_seconds.sum(axis=0) for analysis in analyses], axis=0)
        yield ["Operations, all rigs", *_format_hours(OPERATIONS, operation_seconds)]
        yield ["Machine states, all rigs", *_format_hours(append_unknown(STATES), state_seconds)]
        yield _format_fleet_warnings(analyses)
    else:
        hours = [(name, np.sum([each.seconds for each in group], axis=0) / HOUR_S) for name, group in groups]
        rows = ([name, *map(format_number, row)] for name, row in hours)
        yield _format_table([["hours", *list_time_names(analyses[0])], *rows])
    yield (f"Note: {each.rig}: {note.text}" for each in analyses for note in list_quality_notes(each, display))


def _format_fleet_warnings(analyses: Sequence[Analysis]) -> Iterator[str]:
    yield format_count(len(collect_records(analyses, "warnings")), "warning")
    rows = [[each.rig, format_warning_counts(each.events.warnings)] for each in analyses if len(each.events.warnings)]
    yield from _format_table(rows, "<<")
    rigs_by_line = defaultdict(list)
    for analysis in analyses:
        for line in list_inactive_lines(analysis):
            rigs_by_line[line].append(analysis.rig)
    for line, rigs in rigs_by_line.items():
        yield f"{'All rigs' if len(rigs) == len(analyses) else ', '.join(rigs)}: {line}"


def _format_comparison(analyses: Sequence[Analysis], display: DisplayOptions) -> Iterator[str]:
    yield format_number(sum(float(analysis.tours.seconds.sum()) for analysis in analyses) / HOUR_S, 1)
    yield from format_drilling(analyses, display)[:2]
    minutes = collect_records(analyses, "connections")["weight_to_weight_s"] / 60
    for values in (minutes, display.convert(statistics.compute_gross_speed(collect_records(analyses, "stands")))):
        yield from (f"{len(values):,}", *format_quantiles(values))


def _format_table(rows: list[list[str]], alignments: str = "<") -> Iterator[str]:
    return (f"  {line}" for line in align_columns(rows, alignments))
