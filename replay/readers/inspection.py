"""Describes how a log was read, so that a user can check it before trusting the activities."""

from collections.abc import Iterator, Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.formatting import align_columns, format_count, format_duration, format_number, make_printable
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.units import SYSTEMS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers.columns import ColumnSource
from rigstate.replay.readers.diagnostics import format_time
from rigstate.replay.readers.logs import ReadResult

MAX_LISTED_GAPS = 5


def format_inspection(result: ReadResult) -> str:
    """Format the times, channels and notes of each log in `result`."""
    return "\n\n".join("\n".join(_describe_log(log, result.sources)) for log in result.logs)


def _describe_log(log: SensorLog, sources: Sequence[ColumnSource]) -> Iterator[str]:
    steps = np.diff(log.time)
    period = float(np.median(steps)) if len(steps) else 0.0
    gaps = np.flatnonzero(steps > max(5 * period, 60))
    yield f"Rig     {make_printable(log.rig)}"
    start, end = map(format_time, log.time[[0, -1]])
    yield f"Time    {start} to {end} UTC, from {_format_headings(sources, 'time')}"
    yield f"Span    {format_duration(log.time[-1] - log.time[0])}, {format_count(len(log), 'row')}"
    yield f"Period  {f'{period:.3g} s' if period < 1000 else format_duration(period)}" if period else "Period  -"
    yield f"Gaps    {f'{len(gaps):,}, {format_duration(float(steps[gaps].sum()))} in all' if len(gaps) else 'none'}"
    for gap in np.sort(gaps[np.argsort(-steps[gaps], kind="stable")[:MAX_LISTED_GAPS]]):
        yield f"        {format_duration(steps[gap])} from {format_time(log.time[gap])}"
    yield ""
    header = ("Channel", "Column", "Unit", "Lowest", "Median", "Highest", "In", "Missing")
    channels = (
        _format_channel_row(name, column, sources)
        for name, column in zip(log.columns, log.values.T, strict=True)
        if name in CHANNELS or any(source.target == name for source in sources)
    )
    yield from align_columns([header, *channels], "<<<>>><")
    if log.notes:
        yield ""
        yield from map(make_printable, log.notes)


def _format_channel_row(channel: str, values: Floats, sources: Sequence[ColumnSource]) -> tuple[str, ...]:
    present = values[~np.isnan(values)]
    extent = np.percentile(present, (0, 50, 100)) if len(present) else (np.nan,) * 3
    units = " / ".join(dict.fromkeys(source.unit for source in sources if source.target == channel)) or "-"
    missing = f"{1 - len(present) / len(values):.1%}"
    return (
        channel,
        _format_headings(sources, channel),
        units,
        *map(format_number, extent),
        SYSTEMS["metric"][channel],
        missing,
    )


def _format_headings(sources: Sequence[ColumnSource], target: str) -> str:
    headings = dict.fromkeys(source.heading or "(no heading)" for source in sources if source.target == target)
    return make_printable(" + ".join(headings)) or "-"
