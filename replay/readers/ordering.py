"""Sorts one rig's rows into strictly increasing time, and notes each row that is moved, merged or dropped."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.mapped_arrays import get_column, iterate_slices, set_column
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.times.zones import convert_to_utc

HOUR = 3600.0
RESOLUTIONS = {60: "minute", 1: "second"}  # what times may have been truncated to
MAX_ROWS_PER_SECOND = 20
MAX_REPEATED_HOURS = 100
MIN_TIMESTAMP, MAX_TIMESTAMP = -2.1e9, 7.3e9  # about 1903 and 2200, in seconds since 1970; a spreadsheet's zero is 1900


def sort_frames(log: SensorLog, zoned: Booleans, zone: ZoneInfo | None, notes: ReadNotes) -> SensorLog:
    """Sort `log`, which is in file order, by rearranging its values in place, and add to `notes`.

    Times that are not `zoned` are wall-clock times in `zone`.
    """
    if not (is_valid := (log.time > MIN_TIMESTAMP) & (log.time < MAX_TIMESTAMP)).all():
        if is_valid.mean() < 0.5:
            raise RigstateError("most times are out of range; name the column of times with --map time=COLUMN[:UNIT]")
        notes.add_count(np.count_nonzero(~is_valid), "row(s) with no readable time dropped")
        log, zoned = take_rows_in_place(log, np.flatnonzero(is_valid)), zoned[is_valid]
    if np.count_nonzero(log.time[1:] < log.time[:-1]) > np.count_nonzero(log.time[1:] > log.time[:-1]):
        log, zoned = take_rows_in_place(log, np.arange(len(log))[::-1]), zoned[::-1]
        notes.add_note("The rows ran backwards in time, and were reversed")
    if not zoned.all():
        if zone is None:
            notes.add_note("Times state no zone, and are read as UTC; --timezone gives another")
        log = replace(log, time=convert_to_utc(log.time, zoned, zone) if zone else _unfold_repeated_hours(log, notes))
    if np.all(log.time[1:] > log.time[:-1]):
        return log
    log = _spread_truncated_times(log, notes)
    return log if np.all(log.time[1:] > log.time[:-1]) else _merge_duplicate_times(log, notes)


def take_rows_in_place(log: SensorLog, rows: Integers) -> SensorLog:
    """Return `log.rows(rows)`, reusing the memory of `log.values` one column at a time."""
    values = log.values[: len(rows)]
    for index in range(values.shape[1]):
        set_column(values, index, get_column(log.values, index)[rows])
    return _replace_rows(log, rows, values)


def _replace_rows(log: SensorLog, rows: Integers, values: Floats) -> SensorLog:
    """Return the times and labels of `rows`, with `values`, which are already selected."""
    return replace(log, time=log.time[rows], values=values, labels=None if log.labels is None else log.labels[rows])


def _unfold_repeated_hours(log: SensorLog, notes: ReadNotes) -> Floats:
    """Add an hour wherever the clock goes back an hour and new readings follow, to keep file order."""
    time = log.time
    back = np.flatnonzero(time[1:] < time[:-1])
    lengths = time[back] - time[back + 1]
    for step in back[(lengths <= HOUR) & (lengths > HOUR - 120)][:MAX_REPEATED_HOURS]:
        if _is_new_hour(log, step + 1):
            time = np.concatenate([time[: step + 1], time[step + 1 :] + HOUR])
            notes.add_times(
                time[step + 1 : step + 2] - HOUR,
                "repeated hour(s) kept in file order, by adding an hour to the times that follow",
            )
    return time


def _is_new_hour(log: SensorLog, start: int) -> bool:
    """Return whether the rows from `start` repeat the preceding hour with different values."""
    within = np.flatnonzero((log.time >= log.time[start]) & (log.time <= log.time[start - 1]))
    before, after = within[within < start], within[within >= start]
    if log.time[after].max() < log.time[before].min():
        return False
    samples = [_take_sorted_rows(log.values, rows) for rows in (before, after)]
    shared = np.isfinite(samples[0]).any(axis=0) & np.isfinite(samples[1]).any(axis=0)
    hashes = map(
        _hash_rows, (log.time[before], log.time[after]), (sample[:, shared] for sample in samples), strict=False
    )
    fewer, more = sorted(hashes, key=len)
    return bool(shared.any() and np.isin(fewer, more).mean() < 0.99)


def _take_sorted_rows(values: Floats, rows: Integers) -> Floats:
    """Return `values[rows]` a slice at a time: in a shuffled file, even a few rows touch most pages."""
    return np.concatenate(
        [values[rows[slice(*rows.searchsorted([chunk.start, chunk.stop]))]] for chunk in iterate_slices(values)]
    )


def _hash_rows(time: Floats, values: Floats) -> Integers:
    """Return a hash of each row's time and values."""
    hashes = time.view(np.int64).copy()
    for column in values.T:
        hashes = (hashes ^ hashes >> 29) * 0x5851F42D4C957F2D + np.nan_to_num(column, nan=-1e300).view(np.int64)
    return hashes


def _spread_truncated_times(log: SensorLog, notes: ReadNotes) -> SensorLog:
    """Spread each run of equal times separately, so that a repeated minute gets repeated timestamps."""
    is_start = np.append(True, log.time[1:] != log.time[:-1])
    if is_start.mean() > 0.9:
        return log
    starts = np.flatnonzero(is_start)
    sizes, steps = np.diff(starts, append=len(log)), np.diff(log.time[starts])
    resolution = _find_time_resolution(log, starts, sizes)
    if resolution is None:
        return log
    starts_run, ends_run = (
        np.append(True, steps < 0),
        np.append(steps < 0, True),
    )  # an export may start or end mid-minute
    median_size = int(np.median(sizes)) if len(sizes) > 2 else sizes.max()
    slots = np.where(starts_run | ends_run, np.maximum(sizes, median_size), sizes)
    skipped = np.where(starts_run & ~ends_run, slots - sizes, 0)
    within = np.arange(len(log)) - np.repeat(starts - skipped, sizes)
    notes.add_count(sizes[sizes > 1].sum(), f"row(s) with times cut to the {RESOLUTIONS[resolution]} spread evenly")
    return replace(log, time=log.time + np.round(resolution * within / np.repeat(slots, sizes), 3))


def _find_time_resolution(log: SensorLog, starts: Integers, sizes: Integers) -> int | None:
    """Return the resolution that times were truncated to, if consecutive ticks hold differing rows."""
    times = log.time[starts]
    resolution = next((resolution for resolution in RESOLUTIONS if np.all(times % resolution == 0)), None)
    if resolution is None or sizes.max() > MAX_ROWS_PER_SECOND * resolution:
        return None
    if len(times) > 2 and np.median(np.abs(np.diff(times))) > resolution:
        return None
    repeats = np.flatnonzero(log.time[1:] == log.time[:-1]) + 1
    return resolution if np.mean(_find_conflicts(log.values, repeats - 1, repeats)) > 0.01 else None


def _find_conflicts(values: Floats, rows: Integers, others: Integers) -> Booleans:
    """Return a mask of the pairs of `rows` and `others` that differ in any column."""
    differ = np.zeros(len(rows), bool)
    for index in range(values.shape[1]):
        column = get_column(values, index)
        differ |= np.abs(column[rows] - column[others]) > 1e-6 * np.abs(column[rows])
    return differ


def _merge_duplicate_times(log: SensorLog, notes: ReadNotes) -> SensorLog:
    """Keep the first row of each timestamp, and fill its missing values from the later rows."""
    first_rows, duplicate_rows, groups = _group_by_time(log.time)
    result = _replace_rows(log, first_rows, log.values[: len(first_rows)])
    merged, conflicting = np.zeros((2, len(duplicate_rows)), bool)
    large_conflicts = np.zeros(len(duplicate_rows), bool)  # in the depths, or whatever two columns come first
    for index in range(log.values.shape[1]):
        duplicate_values, target = map(get_column(log.values, index).__getitem__, (duplicate_rows, first_rows))
        fills = np.flatnonzero(np.isnan(target[groups]) & ~np.isnan(duplicate_values))
        fills = fills[np.diff(groups[fills], prepend=-1) > 0]
        target[groups[fills]], merged[fills] = duplicate_values[fills], True
        set_column(result.values, index, target)
        target = target[groups]
        conflicting |= np.abs(target - duplicate_values) > 1e-6 * np.abs(duplicate_values)
        if index < 2:
            large_conflicts |= np.abs(duplicate_values - target) > 0.02 * np.abs(target) + 1
    if log.labels is not None and result.labels is not None:
        fills = np.flatnonzero((result.labels[groups] < 0) & (log.labels[duplicate_rows] >= 0))
        result.labels[groups[fills]] = log.labels[duplicate_rows[fills]]
    _check_one_rig(int(conflicting.sum()), int((conflicting & large_conflicts).sum()), len(result))
    notes.add_times(result.time[:-1][first_rows[1:] < first_rows[:-1]], "run(s) of rows moved into time order")
    notes.add_count(np.count_nonzero(merged & ~conflicting), "row(s) merged with another of the same time")
    notes.add_count(np.count_nonzero(~merged & ~conflicting), "repeated row(s) dropped")
    notes.add_times(
        result.time[groups[conflicting]], "row(s) dropped for contradicting an earlier row of the same time"
    )
    return result


def _group_by_time(time: Floats) -> tuple[Integers, Integers, Integers]:
    """Return the first row of each timestamp, in time order; the other rows; and the group of each of those."""
    order = np.argsort(time, kind="stable")
    ordered = time[order]
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    del ordered
    return np.delete(order, repeats), order[repeats], repeats - np.arange(len(repeats)) - 1


def _check_one_rig(conflict_count: int, large_conflicts: int, timestamp_count: int) -> None:
    """Reject a log with too many conflicting rows, of which `large_conflicts` differ widely in depth."""
    if large_conflicts > max(10, timestamp_count / 2) or conflict_count > max(10, 2 * timestamp_count):
        raise RigstateError(
            f"{conflict_count:,} rows share a time with another and differ from it. If they are of several rigs, give "
            "each log by itself or --map rig=COLUMN; if a spreadsheet rounded the times, export them again"
        )
