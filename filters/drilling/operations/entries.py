"""Joins decided segments into the entries of the time log, and counts the seconds of each operation.

An entry too short for a report is absorbed by the next one, which may then join the one before. So an entry is
confirmed only once the entry after it is sure to stand.
"""

import numpy as np

from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.operations.casing import is_casing_run
from rigstate.filters.drilling.operations.time_log import OPERATIONS, Operation, is_idle

MIN_ENTRY_S = 25 * 60.0
MAX_HOLE_RESET_M = 100.0  # drilling that continues across a larger one is in another hole

_ENTRY = make_record_dtype(
    "start",
    "start_bit_depth_m",
    "start_hole_depth_m",
    "drilled_m",
    operation=np.int8,
    exists=np.bool_,
)
ENTRIES = make_record_dtype(
    "counted_until",
    seconds=(np.float64, (len(OPERATIONS),)),  # by operation, up to `counted_until`
    previous=_ENTRY,  # exists only while `current` may be absorbed
    current=_ENTRY,
)


@kernel
def append_segment(entries: Record, casing: Record, segment: Record, operation: int, rows: Records, count: int) -> int:
    """Add `segment`, which has `operation`. Writes confirmed entries to `rows` from `count`; returns the new count."""
    previous, current = entries.previous, entries.current
    if operation == Operation.TRIPPING_IN and is_casing_run(casing, segment.start):
        operation = Operation.RUNNING_CASING.value
        if current.operation == Operation.TRIPPING_IN and entries.counted_until == current.start:
            current.operation = operation

    if not current.exists:
        entries.counted_until = segment.start
        _start_entry(current, segment, operation)
    if previous.exists and (operation == Operation.UNKNOWN or _is_continued(previous, segment, operation)):
        _merge_into_previous(entries)
    if not _is_continued(current, segment, operation):
        if _is_final(current, segment.start) or operation == Operation.UNKNOWN:
            count = _confirm_previous(entries, rows, count)
            _count_seconds(entries, segment.start)
            _copy_entry(current, previous)
            _start_entry(current, segment, operation)
        else:
            current.operation = operation
    current.drilled_m += segment.drilled_m

    end = segment.start + segment.duration_s
    if _is_final(current, end):
        count = _confirm_previous(entries, rows, count)
        if not (operation == Operation.TRIPPING_IN and casing.is_undetermined):
            _count_seconds(entries, end)
    return count


@kernel
def close_entries(entries: Record, end: Record, rows: Records, count: int) -> int:
    """Write the remaining entries, up to the start of the segment `end`. `rows` and `count` are as above."""
    _merge_into_previous(entries)
    count = _confirm_previous(entries, rows, count)
    if entries.current.exists:
        _count_seconds(entries, end.start)
        _write_row(entries.current, end, rows[count])
        entries.current.exists = False
        count += 1
    return count


@leaf_kernel
def _is_final(entry: Record, end: float) -> bool:
    """Whether `entry` stands on its own if it lasts until `end`. Progress and gaps do, however short."""
    return not is_idle(entry.operation) or end - entry.start >= MIN_ENTRY_S


@leaf_kernel
def _is_continued(entry: Record, segment: Record, operation: int) -> bool:
    reset_m = segment.start_hole_depth_m - entry.start_hole_depth_m - entry.drilled_m
    return operation == entry.operation and not (operation == Operation.DRILLING and abs(reset_m) > MAX_HOLE_RESET_M)


@leaf_kernel
def _merge_into_previous(entries: Record) -> None:
    """Give the current entry to the previous one, if that is still open and no gap."""
    previous, current = entries.previous, entries.current
    if previous.exists and previous.operation != Operation.UNKNOWN:
        previous.drilled_m += current.drilled_m
        _copy_entry(previous, current)
        previous.exists = False


@leaf_kernel
def _start_entry(entry: Record, segment: Record, operation: int) -> None:
    _copy_start(segment, entry)
    entry.drilled_m, entry.operation, entry.exists = 0.0, operation, True


@leaf_kernel
def _copy_entry(source: Record, target: Record) -> None:
    _copy_start(source, target)
    target.drilled_m, target.operation, target.exists = source.drilled_m, source.operation, source.exists


@leaf_kernel
def _copy_start(source: Record, target: Record) -> None:
    target.start = source.start
    target.start_bit_depth_m, target.start_hole_depth_m = source.start_bit_depth_m, source.start_hole_depth_m


@leaf_kernel
def _count_seconds(entries: Record, until: float) -> None:
    entries.seconds[entries.current.operation] += until - entries.counted_until
    entries.counted_until = until


@leaf_kernel
def _confirm_previous(entries: Record, rows: Records, count: int) -> int:
    if not entries.previous.exists:
        return count
    _write_row(entries.previous, entries.current, rows[count])
    entries.previous.exists = False
    return count + 1


@leaf_kernel
def _write_row(entry: Record, successor: Record, row: Record) -> None:
    _copy_start(entry, row)
    row.operation, row.drilled_m = entry.operation, entry.drilled_m
    row.end, row.duration_s = successor.start, successor.start - entry.start
    row.end_bit_depth_m, row.end_hole_depth_m = successor.start_bit_depth_m, successor.start_hole_depth_m
