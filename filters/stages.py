"""The protocol of the per-rig stages that follow classification. The daemon and `replay` run the same stages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from rigstate.core.arrays import Floats, Integers, require_dense
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.core.metric_families import MetricFamily
from rigstate.core.records import Records
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.events import Events, EventType, concatenate_events, drop_superseded
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.state_tables import StateSchema


class ClassifiedBatch(NamedTuple):
    """Frames of any mix of rigs, in increasing time for each rig. Arrays are C-contiguous and writable."""

    rig_indices: Integers  # (frames,) int64 rows of the state table
    timestamps: Floats  # (frames,) epoch seconds
    values: Floats  # (frames, ALL_CHANNELS) as received; NaN where missing
    predictions: Predictions


class Stage(Protocol):
    """A computation over classified frames, with all of its per-rig state in one table.

    Results must not depend on how frames are split into batches, nor on anything outside the table: a restart
    restores the table and nothing else.
    """

    schema: StateSchema
    event_types: tuple[EventType, ...]

    def initialize(self, rig_count: int) -> Records:
        """Return the state table of `rig_count` new rigs."""
        return self.schema.initialize(rig_count)

    def update(self, states: Records, batch: ClassifiedBatch) -> Events:
        """Update `states` in place with `batch`, and return the events that it completes."""

    def finish(self, states: Records) -> Events:
        """Return the events still open in `states`, as at the end of a log. May modify `states`."""
        return {}

    def collect_metrics(self, states: Records) -> Iterable[MetricFamily]:
        """Return the stage's metrics, with a value for each row of `states`. Must not modify `states`."""
        return ()


class StageResults(NamedTuple):
    """What stages computed from one whole log."""

    events: Events  # of every type that the stages declare, without superseded ones
    states: dict[str, Records]  # each stage's table of one rig after the last frame, by schema name


def run_stages(stages: Sequence[Stage], log: SensorLog, predictions: Predictions) -> StageResults:
    """Run `stages` over the whole of `log`, whose frames were classified as `predictions`."""
    states = {stage.schema.name: stage.initialize(1) for stage in stages}
    chunks = [{kind: np.empty(0, kind.dtype) for stage in stages for kind in stage.event_types}]
    for rows in iterate_slices(log.time, log.values, *predictions):
        chunk = log.rows(rows)
        timestamps, values = require_dense(chunk.time), require_dense(chunk.select(ALL_CHANNELS))
        batch = ClassifiedBatch(np.zeros(len(chunk), np.int64), timestamps, values, predictions.select_rows(rows))
        chunks += [stage.update(states[stage.schema.name], batch) for stage in stages]
    chunks += [stage.finish(states[stage.schema.name].copy()) for stage in stages]
    events = {kind: drop_superseded(kind, records) for kind, records in concatenate_events(chunks).items()}
    return StageResults(events, states)
