"""Labels frames from a table of intervals, such as `replay --spells` writes and a user corrects in a spreadsheet."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import format_duration
from rigstate.core.labels import is_missing_label
from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions, Table, read_table
from rigstate.replay.readers.roles import find_column

MINUTE_S = 60.0
ROUNDING_S = 0.001  # intervals are written to the millisecond at best

_ZONE_STEP_S, _MAX_ZONE_OFFSET_S = 1800, 14 * 3600


class _LabelRows(NamedTuple):
    row: Integers  # in the file
    start: Floats
    end: Floats  # exclusive
    label: Integers
    rig: np.ndarray  # of names; empty where the row names none

    def select(self, mask: Booleans | Integers) -> _LabelRows:
        return _LabelRows._make(column[mask] for column in self)

    def find_frames(self, log: SensorLog) -> tuple[Integers, Integers]:
        """Each interval's first frame, and the one after its last."""
        return np.searchsorted(log.time, self.start - ROUNDING_S), np.searchsorted(log.time, self.end - ROUNDING_S)

    def match_rig(self, log: SensorLog) -> Booleans:
        return (self.rig == log.rig) | (self.rig == "")

    def find_covering(self, log: SensorLog) -> Booleans:
        first, stop = self.find_frames(log)
        return self.match_rig(log) & (stop > first)


def apply_labels(logs: Sequence[SensorLog], path: str | Path, options: ReadOptions) -> list[SensorLog]:
    """Return `logs` with the labels in the table at `path`, read with `options`. Other frames are unlabelled.

    A rig's labels must be activities; in logs of a user's own columns they may be any names.
    """
    table = read_table(path, ("start", "end", "activity"), encoding=options.encoding)
    names = table.get_texts("activity")
    is_rig = set(CHANNELS) <= set(logs[0].columns)
    classes = ACTIVITIES if is_rig else tuple(sorted(filterfalse(is_missing_label, set(names))))
    intervals = _LabelRows(
        table.rows,
        *_parse_times(table, logs, options),
        _encode_labels(table, names, classes),
        _match_rig_names(table, logs),
    )
    _check_zone(table.location, intervals, logs)
    intervals = intervals.select(intervals.label != UNKNOWN)
    if not len(intervals.row):
        raise RigstateError(f"{table.location}: no row has an activity")
    _check_times(table.location, intervals)
    _check_one_rig_each(table.location, intervals, logs)
    notes = _describe_unused(table.location, intervals, logs)
    return [
        _label_log(
            replace(log, classes=classes, notes=log.notes + notes),
            intervals.select(intervals.match_rig(log)),
            table.location,
        )
        for log in logs
    ]


def recode_labels(log: SensorLog, classes: tuple[str, ...]) -> SensorLog:
    """Return `log` with labels that index a model's `classes`, which are matched to its own by name."""
    assert log.labels is not None
    codes = np.full(len(log.classes) + 1, UNKNOWN, np.int16)
    for code in np.unique(log.labels[log.labels != UNKNOWN]):
        index = find_column(classes, name := log.classes[code])
        if index is None:
            raise RigstateError(f"{log.rig}: the label {name!r} is not one of the model's: {', '.join(classes)}")
        codes[code] = index
    return replace(log, labels=codes[log.labels], classes=classes)


def _encode_labels(table: Table, names: list[str], classes: tuple[str, ...]) -> Integers:
    codes = {name: find_column(classes, name) if not is_missing_label(name) else UNKNOWN for name in set(names)}
    for row, name in zip(table.rows, names, strict=True):
        if codes[name] is None:
            raise RigstateError(f"{table.location}, row {row}: {name[:40]!r} is not one of {', '.join(classes)}")
    return np.array([codes[name] for name in names])


def _match_rig_names(table: Table, logs: Sequence[SensorLog]) -> np.ndarray:
    """Return each row's rig, in the spelling of `logs`."""
    names = table.get_rig_names("rig") if "rig" in table else [""] * len(table)
    known = [log.rig for log in logs]
    spellings = {name: known[index] for name in set(names) if (index := find_column(known, name)) is not None}
    return np.array([spellings.get(name, name) for name in names], object)


def _parse_times(table: Table, logs: Sequence[SensorLog], options: ReadOptions) -> tuple[Floats, Floats]:
    """Where the file leaves the order of day and month open, the logs may settle it."""
    try:
        start, end = table.parse_times("start", "end", options=options)
    except RigstateError:
        candidates = []
        for order in "dmy", "mdy":
            with suppress(RigstateError):
                start, end = table.parse_times("start", "end", options=replace(options, date_order=order))
                if any(((start <= log.time[-1]) & (end > log.time[0])).any() for log in logs):
                    candidates.append((start, end))
        if len(candidates) != 1:
            raise
        [(start, end)] = candidates
    return start, end


def _check_times(where: str, intervals: _LabelRows) -> None:
    faults = {
        "has no start": np.isnan(intervals.start),
        "has no end": np.isnan(intervals.end),
        "ends before it starts": intervals.end < intervals.start,
    }
    for fault, found in faults.items():
        if found.any():
            raise RigstateError(f"{where}, row {intervals.row[found][0]}: the interval {fault}")


def _check_zone(where: str, intervals: _LabelRows, logs: Sequence[SensorLog]) -> None:
    """Intervals that last as long as a log, but some zone's offset away from it, would label every frame wrongly."""
    for log in logs:
        selected = intervals.select(intervals.match_rig(log) & (intervals.end >= intervals.start))
        shifts_s = np.array(
            [selected.start.min(initial=np.inf) - log.time[0], selected.end.max(initial=0.0) - log.time[-1]]
        )
        offset = np.round(shifts_s[0] / _ZONE_STEP_S) * _ZONE_STEP_S
        overlaps = abs(offset) < log.time[-1] - log.time[0]
        if overlaps and 0 < abs(offset) <= _MAX_ZONE_OFFSET_S and np.abs(shifts_s - offset).max() <= 2 * MINUTE_S:
            raise RigstateError(
                f"{where}: the intervals start and end {format_duration(abs(offset))} "
                f"{'after' if offset > 0 else 'before'} {log.rig} does; "
                "give the same --timezone as when they were written"
            )


def _check_one_rig_each(where: str, intervals: _LabelRows, logs: Sequence[SensorLog]) -> None:
    owners = np.full(len(intervals.row), None)
    for log in logs:
        is_covering = intervals.find_covering(log)
        for index in np.flatnonzero(is_covering & owners.astype(bool) & (owners != log.rig)):
            raise RigstateError(
                f"{where}, row {intervals.row[index]}: the interval may be of {owners[index]} or of {log.rig}; "
                "say which in a column called rig"
            )
        owners[is_covering] = log.rig


def _describe_unused(where: str, intervals: _LabelRows, logs: Sequence[SensorLog]) -> tuple[str, ...]:
    """Return a note on intervals that cover no frame, as when one file serves several logs. Raise if none does."""
    used = np.logical_or.reduce([intervals.find_covering(log) for log in logs])
    if not used.any():
        labelled = _format_extent(list(intervals.rig), float(intervals.start.min()), float(intervals.end.max()))
        logged = _format_extent(
            [log.rig for log in logs], min(log.time[0] for log in logs), max(log.time[-1] for log in logs)
        )
        raise RigstateError(
            f"{where}: no interval covers a frame. The intervals are {labelled}; the logs are {logged}. "
            "Check the rigs' names, the dates and --timezone"
        )
    rows = intervals.row[~used & (intervals.end > intervals.start)]
    return (
        (f"{where}: {len(rows)} interval(s) cover no frame of these logs, first row {rows[0]}.",) if len(rows) else ()
    )


def _format_extent(rigs: list[str], start: float, end: float) -> str:
    named = ", ".join(sorted(set(rigs) - {""})[:5])
    return f"{f'of {named} ' if named else ''}from {_format_timestamp(start)} to {_format_timestamp(end)}"


def _format_timestamp(timestamp: float) -> str:
    return f"{np.datetime64(int(np.clip(timestamp, -1e15, 1e15)), 's')}Z"


def _label_log(log: SensorLog, intervals: _LabelRows, where: str) -> SensorLog:
    intervals = intervals.select(intervals.end > intervals.start)  # one under a minute long may be cut to nothing
    intervals = intervals.select(np.argsort(intervals.start, kind="stable"))
    for index in np.flatnonzero(intervals.start[1:] < intervals.end[:-1] - ROUNDING_S):
        raise RigstateError(
            f"{where}, row {intervals.row[index + 1]}: the interval overlaps row {intervals.row[index]}, "
            f"as it starts {format_duration(intervals.end[index] - intervals.start[index + 1])} before that one ends"
        )
    if _has_minute_precision(intervals, log):
        # The change came at some time in the minute that is shown. Guessing would teach a model to change early.
        changes = np.append(False, (intervals.start[1:] == intervals.end[:-1]) & (np.diff(intervals.label) != 0))
        intervals = intervals._replace(start=intervals.start + MINUTE_S * changes)
        if changes.any():
            note = f"{where}: times are in whole minutes, so the minute of each change is left unlabelled."
            log = replace(log, notes=(*log.notes, note))
    labels = np.full(len(log), UNKNOWN, np.int16)
    for first, stop, label in zip(*intervals.find_frames(log), intervals.label, strict=True):
        labels[first:stop] = label
    return replace(log, labels=labels)


def _has_minute_precision(intervals: _LabelRows, log: SensorLog) -> bool:
    return bool((log.time % MINUTE_S).any() and not (np.append(intervals.start, intervals.end) % MINUTE_S).any())
