"""The stage that turns confirmed predictions into intervals of one activity."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.metric_families import MetricFamily, make_category_metric, make_labelled_metric, make_metric
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN, append_unknown
from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.events import Events, EventType
from rigstate.filters.stages import ClassifiedBatch, Stage
from rigstate.filters.state_tables import StateSchema

_NAMES = append_unknown(ACTIVITIES)

CONFIRMED_ACTIVITIES = EventType(
    "confirmed_activities",
    np.dtype([("rig", "i8"), ("start", "f8"), ("end", "f8"), ("activity", "i8")]),
    categories={"activity": _NAMES},
    topic="confirmed",
)
"""An interval is emitted again, with a later `end`, each time that more of it is confirmed."""

_STATE = make_record_dtype(
    "has_started", "start", "end", "activity", "emitted_end", "unknown_s", seconds=(np.float64, (len(ACTIVITIES),))
)


class ConfirmedActivityStage(Stage):
    """Emits `CONFIRMED_ACTIVITIES`, and totals the confirmed time in each activity."""

    schema = StateSchema("confirmed_activities", _STATE)
    event_types = (CONFIRMED_ACTIVITIES,)

    def update(self, states: Records, batch: ClassifiedBatch) -> Events:
        """Extend or close each rig's interval in `states` with `batch`."""
        intervals = np.empty(2 * len(batch.timestamps), CONFIRMED_ACTIVITIES.dtype)
        count = _update(states, batch.rig_indices, batch.timestamps, batch.predictions.activity, intervals)
        return {CONFIRMED_ACTIVITIES: intervals[:count]}

    def collect_metrics(self, states: Records) -> Iterator[MetricFamily]:
        """Yield the last confirmed activity of `states`, its time, and the totals."""
        started = states["has_started"] > 0
        seconds = np.column_stack([states["seconds"], states["unknown_s"]])
        activity = np.where(started, states["activity"], UNKNOWN)
        yield make_category_metric("activity", _NAMES, "confirmed_activity", "1 for the last confirmed one.", activity)
        yield make_labelled_metric(
            "activity", _NAMES, "confirmed_activity_seconds_total", "Confirmed frame time in each activity.", seconds
        )
        confirmed_time = np.where(started, states["end"], np.nan)
        yield make_metric("confirmed_timestamp_seconds", "Frame time up to which all is confirmed.", confirmed_time)


@kernel
def _update(states: Records, rig_indices: Integers, timestamps: Floats, activity: Integers, intervals: Records) -> int:
    count = 0
    for frame in range(len(timestamps)):
        state, time = states[rig_indices[frame]], timestamps[frame]
        step_s = time - state.end if state.has_started else 0.0
        is_gap = step_s > MAX_STEP_S
        if is_gap or state.activity == UNKNOWN:
            state.unknown_s += step_s
        else:
            state.seconds[int(state.activity)] += step_s
        state.end = state.end if is_gap else time
        if is_gap or activity[frame] != state.activity or not state.has_started:
            count += _emit_interval(state, rig_indices[frame], intervals[count])
            state.has_started, state.start, state.end, state.activity = True, time, time, activity[frame]
    for rig_index in rig_indices:
        count += _emit_interval(states[rig_index], rig_index, intervals[count])
    return count


@leaf_kernel
def _emit_interval(state: Record, rig_index: int, interval: Record) -> bool:
    """Writes `interval` and returns True, unless it has not grown since it was last emitted."""
    if not state.has_started or state.end <= max(state.start, state.emitted_end):
        return False
    interval.rig, interval.start, interval.end, interval.activity = rig_index, state.start, state.end, state.activity
    state.emitted_end = state.end
    return True
