"""The stage that turns predictions into completed connections, tripped stands and running totals."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rigstate.core.arrays import Booleans, Integers
from rigstate.core.jit import kernel
from rigstate.core.metric_families import MetricFamily, make_metric
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.channels import BLOCK_POSITION
from rigstate.filters.drilling.footage import FOOTAGE, update_footage
from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.drilling.kpis.connections import (
    CONNECTION_RECORD,
    CONNECTION_STATE,
    CONNECTIONS,
    correct_connection_depth,
    update_connection,
)
from rigstate.filters.drilling.kpis.counters import COUNTERS, collect_event_metrics, count_events
from rigstate.filters.drilling.kpis.stands import STAND_RECORD, STAND_STATE, STANDS, update_stand
from rigstate.filters.drilling.kpis.steps import LAST_FRAME, RUNS, Step, update_runs
from rigstate.filters.drilling.kpis.totals import TOTALS_RECORD, update_totals
from rigstate.filters.events import Events
from rigstate.filters.stages import ClassifiedBatch, Stage
from rigstate.filters.state_tables import StateSchema, rename_fields

_STATE = make_record_dtype(
    totals=TOTALS_RECORD,
    last=LAST_FRAME,
    runs=RUNS,
    footage=FOOTAGE,
    connection=CONNECTION_STATE,
    last_connection=CONNECTION_RECORD,
    stand=STAND_STATE,
    counters=COUNTERS,
)
_VERSION_1_NAMES = {
    "last.seen": "last.exists",
    "last.deepest_m": "footage.counted_depth_m",
    "run": "runs",
    "connection.open": "connection.is_open",
    "stand.open": "stand.is_open",
}


class KpiStage(Stage):
    """Emits `CONNECTIONS` and `STANDS`, and keeps each rig's `totals` of `TOTALS_RECORD`.

    A connection is emitted again, superseding the first record, if the tally is corrected just after it.
    """

    schema = StateSchema("kpis", _STATE, (rename_fields(_VERSION_1_NAMES),))
    event_types = (CONNECTIONS, STANDS)

    def update(self, states: Records, batch: ClassifiedBatch) -> Events:
        """Update `states` with `batch`, and return the connections and stands that it completes."""
        frame_count, predictions = len(batch.timestamps), batch.predictions
        connections, stands = np.empty(frame_count, CONNECTION_RECORD), np.empty(frame_count, STAND_RECORD)
        is_new = np.empty(frame_count, np.bool_)
        frames = (
            batch.timestamps,
            predictions.activity,
            predictions.state,
            predictions.missing_channels,
            predictions.bit_depth_m,
            predictions.hole_depth_m,
            predictions.bit_depth_m + batch.values[:, BLOCK_POSITION],
        )
        connection_count, stand_count = _update(states, batch.rig_indices, frames, connections, is_new, stands)
        connections, stands = connections[:connection_count].copy(), stands[:stand_count].copy()
        count_events(states["counters"], connections[is_new[:connection_count]], stands)
        return {CONNECTIONS: connections, STANDS: stands}

    def collect_metrics(self, states: Records) -> Iterator[MetricFamily]:
        """Yield the hole drilled, and the counts and durations of connections and stands, in `states`."""
        yield make_metric("drilled_meters_total", "New hole made.", states["totals"]["drilled_m"])
        yield from collect_event_metrics(states["counters"])


@kernel
def _update(
    states: Records,
    rig_indices: Integers,
    frames: tuple[Any, ...],
    connections: Records,
    is_new: Booleans,
    stands: Records,
) -> tuple[int, int]:
    """Returns the numbers of `connections` and `stands` written. `is_new` is false for a corrected connection."""
    timestamps, activities, machine_states, missing_channels, bit_depth_m, hole_depth_m, string_length_m = frames
    connection_count = stand_count = 0
    for frame in range(len(timestamps)):
        rig: Record = states[rig_indices[frame]]
        last, time, activity, state = rig.last, timestamps[frame], activities[frame], machine_states[frame]
        step_s = time - last.time if last.exists else math.inf
        drilled_m = update_footage(rig.footage, step_s, hole_depth_m[frame], activity, state, missing_channels[frame])
        step = Step(step_s, time, bit_depth_m[frame], hole_depth_m[frame], string_length_m[frame], activity, state)
        if step_s <= MAX_STEP_S:
            update_totals(rig.totals, last, step, drilled_m)
            update_runs(rig.runs, last, step)
            is_complete = update_connection(rig.connection, last, rig.runs, step, rig.last_connection)
            if correct_connection_depth(rig.last_connection, last, step) or is_complete:
                connections[connection_count] = rig.last_connection
                connections[connection_count]["rig"], is_new[connection_count] = rig_indices[frame], is_complete
                connection_count += 1
            if update_stand(rig.stand, last, rig.runs, step, stands[stand_count]):
                stands[stand_count]["rig"] = rig_indices[frame]
                stand_count += 1
        else:
            rig.runs.drilling_s = rig.runs.drilled_m = rig.runs.slips_s = 0.0
            rig.connection.is_open = rig.stand.is_open = 0.0
        last.exists, last.time, last.activity, last.state = 1.0, time, activity, state
        last.bit_depth_m, last.hole_depth_m = step.bit_depth_m, step.hole_depth_m
        last.string_length_m = step.string_length_m
    return connection_count, stand_count
