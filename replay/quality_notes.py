"""Says what was wrong with a log's data, when, and what that means for the figures."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.formatting import format_count, format_duration
from rigstate.core.records import Records
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.drilling.channels import CHANNELS, HOLE_DEPTH
from rigstate.filters.drilling.display_styles import get_channel_label
from rigstate.replay.analysis import Analysis, TimeWindow
from rigstate.replay.data_quality import FaultKind
from rigstate.replay.display import DisplayOptions

MIN_MISSING_FRACTION = 0.01  # a channel that is missing for less of the time gets no note,
MIN_MISSING_S = 600.0  # unless one dropout lasts this long
MAX_LISTED_PERIODS = 12

_CONSEQUENCES = {
    "bit_depth_m": "bit depth is estimated from the block's travel, and so are tripping speed and stand lengths",
    "hole_depth_m": "hole depth is taken as the deepest that the bit has been, and footage follows from that",
    "block_position_m": "pipe movement is judged from bit depth alone",
    "hookload_kn": "the slips cannot be seen, and overpull and stuck pipe cannot be detected",
    "weight_on_bit_kn": "drilling is judged from depth and pumps",
    "rotary_speed_rpm": "rotary and slide drilling are told apart by torque, if there is any",
    "torque_knm": "stalls cannot be detected",
    "standpipe_pressure_kpa": "pack-offs and washouts cannot be detected",
    "flow_in_lpm": "pumping is judged from pressure, and pack-offs and washouts cannot be detected",
}
_UNSUPPORTED_FIGURES = {
    "connections": "connections, and the rate of penetration with them",
    "connection_phases": "slip-to-slip time and the other phases of a connection",
    "stands": "stands and their gross speed",
    "stand_phases": "the running speed of stands and their time in slips",
    "sliding": "the split between rotary and slide drilling",
}


class QualityNote(NamedTuple):
    """A sentence, and the most significant of the periods that it is about, in order of time."""

    text: str
    periods: tuple[TimeWindow, ...] = ()


def list_quality_notes(analysis: Analysis, display: DisplayOptions) -> list[QualityNote]:
    """Return the notes on the data of `analysis`, with the units and times of `display`."""
    faults = analysis.events.faults
    notes = [*map(QualityNote, analysis.notes), *_describe_unsupported(analysis), *_describe_gaps(analysis, display)]
    for kind, channel in np.unique(faults[["kind", "channel"]]).tolist():
        group = faults[(faults["kind"] == kind) & (faults["channel"] == channel)]
        if kind == FaultKind.MISSING:
            notes += _describe_missing(group, CHANNELS[channel], analysis, display)
        elif kind != FaultKind.REQUIRED:
            describe = {
                FaultKind.SPIKE: _describe_spikes,
                FaultKind.DEPTH_JUMP: _describe_depth_jumps,
                FaultKind.LOW_PRESSURE: _describe_low_pressure,
            }[kind]
            notes += describe(group, CHANNELS[channel], display)
    return notes


def _describe_unsupported(analysis: Analysis) -> Iterator[QualityNote]:
    figures_by_reason = defaultdict(list)
    for name, reason in analysis.unsupported._asdict().items():
        figures_by_reason[reason].append(_UNSUPPORTED_FIGURES[name])
    for reason, figures in figures_by_reason.items():
        if reason:
            yield QualityNote(f"Left out, because {reason}: {'; '.join(figures)}.")


def _describe_gaps(analysis: Analysis, display: DisplayOptions) -> Iterator[QualityNote]:
    start, end, activity = analysis.intervals
    if (is_gap := start[1:] > end[:-1]).any():
        gaps = end[:-1][is_gap], start[1:][is_gap]
        yield _make_note(f"No data for {_format_periods(*gaps, 'gap', display)}.", *gaps)
    if (is_unknown := activity == UNKNOWN).any():
        periods = start[is_unknown], end[is_unknown]
        cause = _describe_required_channels(analysis.events.faults)
        yield _make_note(
            f"The activity is unknown for {_format_periods(*periods, 'period', display)}{cause}.", *periods
        )


def _describe_required_channels(faults: Records) -> str:
    """Name the channels that were missing for a good part of the unknown time."""
    required = faults[faults["kind"] == FaultKind.REQUIRED]
    seconds = np.bincount(required["channel"], required["end"] - required["start"])
    labels = [
        get_channel_label(CHANNELS[index]).lower() for index in np.flatnonzero(4 * seconds > seconds.max(initial=0))
    ]
    if len(labels) >= len(CHANNELS) - 1:
        return ", when the sensors gave no readings"
    return f", with no {', '.join(labels)}" if labels else ""


def _describe_missing(
    faults: Records, channel: str, analysis: Analysis, display: DisplayOptions
) -> Iterator[QualityNote]:
    start, end, label = faults["start"], faults["end"], get_channel_label(channel)
    fraction = (end - start).sum() / analysis.tours.seconds.sum()
    if fraction >= 1 - MIN_MISSING_FRACTION:
        if not any(channel in note for note in analysis.notes):  # else the reader has said so
            yield QualityNote(f"{label} has no reading throughout: {_CONSEQUENCES[channel]}.")
    elif fraction >= MIN_MISSING_FRACTION or (end - start).max() >= MIN_MISSING_S:
        periods = _format_periods(start, end, "period", display)
        yield _make_note(f"{label} is missing or frozen for {periods}: there, {_CONSEQUENCES[channel]}.", start, end)


def _describe_spikes(faults: Records, channel: str, display: DisplayOptions) -> Iterator[QualityNote]:
    first = faults[0]
    text = (
        f"{get_channel_label(channel)} spikes {_format_occurrences(len(faults), 'first')}"
        f"to {display.format_value(first['value'], channel)} at {display.format_time(first['start'])}: "
        "check the sensor."
    )
    yield _make_note(text, faults["start"], faults["end"])


def _describe_depth_jumps(faults: Records, channel: str, display: DisplayOptions) -> Iterator[QualityNote]:
    figure = "footage" if channel == CHANNELS[HOLE_DEPTH] else "tripping speed"
    for verb, jumps in (("is set back", faults[faults["value"] < 0]), ("jumps ahead", faults[faults["value"] > 0])):
        if len(jumps):
            largest = jumps[np.abs(jumps["value"]).argmax()]
            text = (
                f"{get_channel_label(channel)} {verb} {_format_occurrences(len(jumps), 'at most')}"
                f"by {display.format_value(abs(largest['value']), channel)} at {display.format_time(largest['end'])}: "
                f"a correction or a reset, so check {figure} there."
            )
            yield _make_note(text, jumps["start"], jumps["end"], np.abs(jumps["value"]))


def _describe_low_pressure(faults: Records, channel: str, display: DisplayOptions) -> Iterator[QualityNote]:
    text = (
        f"Standpipe pressure reads only {display.format_value(faults['value'][0], channel)} while drilling at full "
        f"flow, from {display.format_time(faults['start'][0])}. That is about ten times too low: check its unit and "
        "the sensor's scale, since warnings and tracks show it as recorded."
    )
    yield _make_note(text, faults["start"], faults["end"])


def _format_occurrences(count: int, qualifier: str) -> str:
    return f"{count:,} times, {qualifier} " if count > 1 else ""


def _format_periods(start: Floats, end: Floats, noun: str, display: DisplayOptions) -> str:
    durations = end - start
    count = f", in {format_count(len(start), noun)}, the longest" if len(start) > 1 else ""
    return f"{format_duration(durations.sum())}{count} from {display.format_time(start[durations.argmax()])}"


def _make_note(text: str, start: Floats, end: Floats, sizes: Floats | None = None) -> QualityNote:
    largest = np.sort(np.argsort(start - end if sizes is None else -sizes, kind="stable")[:MAX_LISTED_PERIODS])
    return QualityNote(text, tuple(map(TimeWindow, start[largest].tolist(), end[largest].tolist(), strict=True)))
