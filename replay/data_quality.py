"""Finds faults in a log's data, each with its channel and its time. `quality_notes` puts them into sentences."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import product

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.core.records import Records, make_record_dtype
from rigstate.filters.drilling.activities import DRILLING, UNKNOWN
from rigstate.filters.drilling.channels import BIT_DEPTH, CHANNELS, FLOW, HOLE_DEPTH, PRESSURE
from rigstate.filters.drilling.footage import MAX_BURST_ROP_M_PER_S
from rigstate.filters.drilling.intervals import MAX_STEP_S, find_intervals
from rigstate.filters.drilling.kpis.totals import MAX_BIT_SPEED_M_PER_S
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog


class FaultKind(IntEnum):
    """The codes of the `kind` field of `FAULT_DTYPE`, and what `value` then holds, in the channel's unit."""

    MISSING = 0  # absent or frozen while the activity was known; no value
    SPIKE = 1  # the reading
    DEPTH_JUMP = 2  # the signed change
    LOW_PRESSURE = 3  # the median pressure while drilling
    REQUIRED = 4  # absent or frozen while the activity was unknown; no value


FAULT_DTYPE = make_record_dtype("start", "end", "value", kind=np.int8, channel=np.int8)

MAX_SPIKE_S = 120.0  # a jump that is reversed within this is a spike
MIN_BACKWARD_CORRECTION_M = 1.0

# By channel: a change between two frames that no rig makes. A depth may also move at up to `_MAX_SPEEDS`, in m/s.
_MAX_CHANGES = np.array([30.0, 10.0, 60.0, 4000.0, 4000.0, 300.0, 120.0, 50_000.0, 8000.0])
_MAX_SPEEDS = np.array([MAX_BIT_SPEED_M_PER_S, MAX_BURST_ROP_M_PER_S, 0, 0, 0, 0, 0, 0, 0])

# Drilling at over 1,000 L/min takes 2.7 to 9 kPa for each L/min in the Volve logs.
_MIN_DRILLING_FLOW_LPM, _MIN_KPA_PER_LPM, _MAX_SUSPECT_PRESSURE_KPA = 1000.0, 1.0, 3000.0
_PRESSURE_SAMPLE_STRIDE, _MIN_PRESSURE_SAMPLES = 8, 10


def find_faults(log: SensorLog, predictions: Predictions, is_rig: bool) -> Records:
    """Return the faults of `log`, classified as `predictions`, as `FAULT_DTYPE`. There are none unless `is_rig`."""
    if not is_rig:
        return np.empty(0, FAULT_DTYPE)
    rows = [*_classify_jumps(log), *_find_low_pressure(log, predictions)]
    return np.concatenate([*_find_missing(log.time, predictions), np.array(rows, FAULT_DTYPE)])


def _find_missing(timestamps: Floats, predictions: Predictions) -> Iterator[Records]:
    unknown_bit = np.int16(1 << 14)
    flags = predictions.missing_channels | (predictions.activity == UNKNOWN) * unknown_bit
    start, end, masks = find_intervals(timestamps, flags)
    kinds = np.where(masks & unknown_bit, FaultKind.REQUIRED, FaultKind.MISSING)
    for kind, channel in product((FaultKind.MISSING, FaultKind.REQUIRED), range(len(CHANNELS))):
        is_missing = (masks >> channel & 1).astype(bool) & (kinds == kind)
        continues = is_missing[1:] & is_missing[:-1] & (start[1:] == end[:-1])
        starts = start[is_missing & ~np.append(False, continues)]
        faults = np.zeros(len(starts), FAULT_DTYPE)
        faults["start"], faults["end"] = starts, end[is_missing & ~np.append(continues, False)]
        faults["kind"], faults["channel"] = kind, channel
        yield faults


def _select_channels(log: SensorLog, rows: slice) -> Floats:
    chunk = log.rows(rows)
    return chunk.values[:, : len(CHANNELS)] if log.columns[: len(CHANNELS)] == CHANNELS else chunk.select(CHANNELS)


def _iterate_jumps(log: SensorLog) -> Iterator[tuple[int, float, float, float, float]]:
    """Yield the channel, the two timestamps and the two values of each implausible change, in order of time."""
    for rows in iterate_slices(log.time, log.values):
        overlapping = slice(rows.start, rows.stop + 1)
        timestamps, values = log.time[overlapping], _select_channels(log, overlapping)
        changes = np.diff(values, axis=0)
        is_backward = changes[:, HOLE_DEPTH] < -MIN_BACKWARD_CORRECTION_M
        is_candidate: Booleans = np.abs(changes, out=changes) > _MAX_CHANGES
        is_candidate[:, HOLE_DEPTH] |= is_backward
        for index in np.flatnonzero(is_candidate).tolist():
            frame, channel = divmod(index, len(CHANNELS))
            start, end = timestamps[frame : frame + 2].tolist()
            is_too_fast = changes[frame, channel] > _MAX_CHANGES[channel] + _MAX_SPEEDS[channel] * (end - start)
            if end - start <= MAX_STEP_S and (is_too_fast or (channel == HOLE_DEPTH and is_backward[frame])):
                yield channel, start, end, float(values[frame, channel]), float(values[frame + 1, channel])


def _classify_jumps(log: SensorLog) -> list[tuple[float, ...]]:
    """A jump and its reversal are one spike. Any other jump is a fault only in a depth."""
    faults: list[tuple[float, ...]] = []
    pending: dict[int, tuple[int, float, float, float]] = {}  # by channel, its last jump: index, end, before, after
    for channel, start, end, before, after in _iterate_jumps(log):
        if channel in pending:
            index, spike_start, baseline, peak = pending.pop(channel)
            if start - spike_start <= MAX_SPIKE_S and abs(after - baseline) < abs(peak - baseline) / 2:
                faults[index] = (spike_start, end, peak, FaultKind.SPIKE, channel)
                continue
        pending[channel] = len(faults), end, before, after
        faults.append((start, end, after - before, FaultKind.DEPTH_JUMP, channel))
    return [fault for fault in faults if fault[3] == FaultKind.SPIKE or fault[4] in (BIT_DEPTH, HOLE_DEPTH)]


def _find_low_pressure(log: SensorLog, predictions: Predictions) -> Iterator[tuple[float, ...]]:
    samples = []
    for rows in iterate_slices(log.time, log.values, predictions.activity):
        sampled = slice(rows.start + -rows.start % _PRESSURE_SAMPLE_STRIDE, rows.stop, _PRESSURE_SAMPLE_STRIDE)
        pressure, flow = _select_channels(log, sampled)[:, [PRESSURE, FLOW]].T
        mask = (predictions.activity[sampled] == DRILLING) & (flow > _MIN_DRILLING_FLOW_LPM) & (pressure > 0)
        samples.append((log.time[sampled][mask], pressure[mask], flow[mask]))
    timestamps, pressure, flow = map(np.concatenate, zip(*samples, strict=True))
    is_low = (pressure < _MAX_SUSPECT_PRESSURE_KPA) & (pressure < _MIN_KPA_PER_LPM * flow)
    if len(is_low) >= _MIN_PRESSURE_SAMPLES and is_low.mean() > 0.5:
        yield *timestamps[is_low][[0, -1]], np.median(pressure[is_low]), FaultKind.LOW_PRESSURE, PRESSURE
