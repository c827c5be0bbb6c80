"""The data of a rig's tracks over a period, reduced to a bounded size. This runs in the console's worker process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.drilling.confirmed_activities import CONFIRMED_ACTIVITIES
from rigstate.filters.drilling.intervals import MAX_STEP_S, find_intervals
from rigstate.filters.drilling.operations import TIME_LOG
from rigstate.filters.drilling.warnings import WARNINGS
from rigstate.monitor.storage.event_store import read_events
from rigstate.monitor.storage.rig_frames import read_rig_frames

MAX_HISTORY_S = 35 * 86400.0

_BUCKET_COUNT = 1500  # about one for each pixel; a bucket gives two points


class HistoryRequest(NamedTuple):
    """Which rig and period to read, and the model's columns and classes."""

    rig: str
    start: float
    end: float
    columns: Sequence[str]
    classes: Sequence[str]
    unit_system: str  # of the warnings' messages; values are in the channels' own units


def encode_history(data_directory: Path, request: HistoryRequest) -> bytes:
    """Return JSON of the channels, activities, operations and warnings in `data_directory` for `request`.

    Activities are the confirmed ones where there are any, and otherwise the live ones.
    """
    period = request.rig, request.start, request.end
    log = read_rig_frames(data_directory, *period, request.columns, request.classes)
    assert log.labels is not None
    for interval in read_events(data_directory, CONFIRMED_ACTIVITIES, *period):
        log.labels[slice(*np.searchsorted(log.time, (interval["start"], interval["end"])))] = interval["activity"]

    times, values, labels, max_step_s = log.time, log.values, log.labels, MAX_STEP_S
    if len(log) > 2 * _BUCKET_COUNT:
        bucket_s = (request.end - request.start) / _BUCKET_COUNT
        times, values, labels = _reduce_to_extremes(times, values, labels, bucket_s)
        max_step_s = max(max_step_s, 2 * bucket_s)
    start, end, code = find_intervals(times, labels, max_step_s) if len(times) else (times, times, labels)
    document: dict[str, Any] = {
        "times": times.tolist(),
        "values": dict(zip(request.columns, values.round(4).T.tolist(), strict=True)),
        "max_step_s": max_step_s,
        "activities": {
            "start": start.tolist(),
            "end": end.tolist(),
            "code": (code % (len(request.classes) + 1)).tolist(),
        },
        "time_log": TIME_LOG.to_rows(read_events(data_directory, TIME_LOG, *period)),
        "warnings": WARNINGS.to_rows(read_events(data_directory, WARNINGS, *period), request.unit_system),
    }
    return msgspec.json.encode(document)


def _reduce_to_extremes(
    times: Floats, values: Floats, labels: Integers, bucket_s: float
) -> tuple[Floats, Floats, Integers]:
    """Keeps each channel's minimum and maximum in each bucket, at its first and last time, so that no spike is lost."""
    first = np.unique(times // bucket_s, return_index=True)[1]
    last = np.append(first[1:], len(times)) - 1
    low, high = np.fmin.reduceat(values, first), np.fmax.reduceat(values, first)
    is_falling = values[last] < values[first]
    pairs = np.stack([np.where(is_falling, high, low), np.where(is_falling, low, high)], axis=1)
    rows = np.column_stack([first, last]).ravel()
    is_distinct = np.diff(rows, prepend=-1) > 0
    return times[rows[is_distinct]], pairs.reshape(len(rows), -1)[is_distinct], labels[rows[is_distinct]]
