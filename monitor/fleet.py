"""The daemon's computation, with no sockets or files: orders each rig's frames, and classifies the live ones."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.events import EventRow, Events
from rigstate.filters.pipeline import Pipeline
from rigstate.filters.predictions import PROBABILITY_DECIMALS, Predictions
from rigstate.filters.state_tables import StateSchema, StateTables, StoredTable
from rigstate.monitor import frame_ordering, wire
from rigstate.monitor.counters import get_counters, make_counter_schemas, update_counters
from rigstate.monitor.frame_ordering import Ordering, convert_to_rig_time, order_frames
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.rig_table import RigTable
from rigstate.monitor.snapshots import RigSnapshots
from rigstate.monitor.wire import FrameBatch, Reject

EVICTION_TIMEOUT_S = 30 * 86400.0
MIN_ESTABLISHED_FRAMES = 10  # a stale rig with fewer is evicted when the fleet is full

_CLOCK_MESSAGES = {
    frame_ordering.CLOCK_SET_BACK: "the clock was set back",
    frame_ordering.CLOCK_SET_FORWARD: "the clock was set forward",
    frame_ordering.ROLLED_BACK: "after a stray timestamp, the clock went back",
    frame_ordering.AFTER_STRAY: "after a stray timestamp, the clock went back",
}

log = logging.getLogger(__name__)


class FleetUpdate(NamedTuple):
    """The results of a batch."""

    frames: FrameBatch  # the live frames
    rig_indices: Integers
    predictions: Predictions
    events: list[EventRow]
    received: FrameBatch  # the live and the late frames, in order of arrival
    is_late: Booleans  # (received,)


class FleetView(NamedTuple):
    """The state of every rig, for reading. The tables are views, whose values change as frames arrive."""

    rigs: list[str]
    pipeline: Pipeline
    tables: StateTables  # each (rigs,)


class Fleet:
    """Runs `pipeline` for each rig, with room for `max_rigs`, and reports each duplicate frame to `reject`.

    One thread updates it; `open_view` may be called from any.
    """

    def __init__(self, pipeline: Pipeline, max_rigs: int, reject: Reject) -> None:
        self.pipeline = pipeline
        self.rigs = RigTable(_list_schemas(pipeline), max_rigs)
        self.max_rigs, self._reject = max_rigs, reject
        self._snapshots = RigSnapshots(self.rigs)
        self._visible_count = 0  # rigs whose first frame has been processed

    def __len__(self) -> int:
        return len(self.rigs)

    def update(self, frames: FrameBatch, received_at: float | Floats, was_late: Booleans | None = None) -> FleetUpdate:
        """Process `frames`, which arrived at the wall time `received_at`.

        For frames from the journal, `was_late` is the `is_late` of their first update.
        """
        rig_indices, arrival_times = self._assign_rows(frames.topics), np.full(len(frames.topics), received_at)
        tracks_rig, tables = self.pipeline.classifier.model.tracks_rig, self.rigs.tables
        ordering = order_frames(tables["clocks"], rig_indices, frames, arrival_times, tracks_rig, was_late)
        received, is_late = frames, np.zeros(len(rig_indices), bool)
        if ordering.status.any():
            if was_late is None:
                self._report_statuses(frames, ordering)
            is_live, is_received = ordering.status < frame_ordering.LATE, ordering.status < frame_ordering.REPEATED
            received, is_late = frames.select_rows(is_received), ~is_live[is_received]
            frames, rig_indices, arrival_times = (
                frames.select_rows(is_live),
                rig_indices[is_live],
                arrival_times[is_live],
            )
            ordering = Ordering._make(column[is_live] for column in ordering)
        chunks: list[Predictions] = []
        events: list[EventRow] = []
        for rows in self._split_batch(rig_indices, ordering.status):
            timestamps, values = ordering.timestamps[rows], frames.values[rows]
            predictions, new_events = self.pipeline.update(tables, rig_indices[rows], timestamps, values)
            counters, now = get_counters(tables), arrival_times[rows].max(initial=0.0)
            update_counters(counters, rig_indices[rows], ordering.steps_s[rows], values, predictions, now, tracks_rig)
            chunks.append(predictions)
            events += self._format_events(new_events)
        if len(chunks) > 1:
            predictions = Predictions._make(map(np.concatenate, zip(*chunks, strict=True)))
        self._visible_count = len(self)
        rounded = predictions._replace(probabilities=predictions.probabilities.round(PROBABILITY_DECIMALS))
        return FleetUpdate(frames, rig_indices, rounded, events, received, is_late)

    def restore(self, topics: list[bytes], stored_tables: Mapping[str, StoredTable]) -> None:
        """Restore the rigs with these frame `topics` from `stored_tables`, which have a row for each."""
        self.rigs.restore(np.array([self.rigs.add_rig(topic) for topic in topics]), stored_tables)
        self._snapshots.clear()
        self._visible_count = len(self)

    def change_pipeline(self, pipeline: Pipeline) -> None:
        """Switch to `pipeline`, keeping all state that does not depend on the previous model."""
        with self.rigs.lock:
            self.pipeline = pipeline
            self.rigs.change_schemas(_list_schemas(pipeline))
        self._snapshots.clear()

    def evict_rigs(self, now: float, stale_after: float) -> int:
        """Evict rigs silent for `EVICTION_TIMEOUT_S` at wall time `now`, and return the number evicted.

        If the fleet is full, those that sent few frames and are silent for `stale_after` seconds go too.
        """
        silence_s = now - self.rigs.tables["latest"]["received_at"][: len(self)]
        is_evicted = silence_s > EVICTION_TIMEOUT_S
        if len(self) >= self.max_rigs:
            frame_counts = self.rigs.tables["clocks"]["frames"][: len(self)]
            is_evicted |= (silence_s > stale_after) & (frame_counts < MIN_ESTABLISHED_FRAMES)
        with self.rigs.try_lock() as is_locked:
            if not is_locked:  # a reader has the rows, and the next call will do
                return 0
            self.rigs.remove_rigs(is_evicted)
            self._visible_count = len(self)
        return int(is_evicted.sum())

    def has_rig(self, name: str) -> bool:
        """Return whether a rig called `name` has sent frames."""
        return name in self.rigs.names

    @contextmanager
    def open_view(self) -> Iterator[FleetView]:
        """Yield a view of the rigs for another thread, valid until the block ends. Frames are processed meanwhile."""
        with self.rigs.lock:
            yield self.get_view()

    def get_view(self) -> FleetView:
        """Return a view of the rigs, for the thread that updates the fleet."""
        rows = slice(self._visible_count)
        return FleetView(
            self.rigs.names[rows], self.pipeline, {name: table[rows] for name, table in self.rigs.tables.items()}
        )

    def _assign_rows(self, topics: list[bytes]) -> Integers:
        try:
            return np.fromiter(map(self.rigs.row_by_topic.__getitem__, topics), np.int64, len(topics))
        except KeyError:
            return np.fromiter(map(self.rigs.add_rig, topics), np.int64, len(topics))

    def _report_statuses(self, frames: FrameBatch, ordering: Ordering) -> None:
        for index in np.flatnonzero(ordering.status).tolist():
            status, topic = ordering.status[index], frames.topics[index]
            if status in (frame_ordering.REPEATED, frame_ordering.LATE_DUPLICATE):
                self._reject("repeated", topic, "the rig has sent it before")
            elif status in _CLOCK_MESSAGES:
                before, after = map(_format_time, (ordering.previous_times[index], frames.time[index]))
                message = f"rig {wire.parse_rig_name(topic)}: {_CLOCK_MESSAGES[status]} from {before} to {after}"
                if status == frame_ordering.CLOCK_SET_BACK:
                    log.warning("%s", message)
                else:  # these can alternate with every frame
                    warn_rate_limited(log, f"{status} {topic!r}", message)

    def _split_batch(self, rig_indices: Integers, statuses: Integers) -> Iterator[slice]:
        """Yield chunks of the batch, and take or restore snapshots between them."""
        start = 0
        for index in np.flatnonzero(
            (statuses == frame_ordering.AFTER_JUMP) | (statuses == frame_ordering.ROLLED_BACK)
        ).tolist():
            row = int(rig_indices[index])
            if row in rig_indices[start:index]:
                yield slice(start, index)
                start = index
            if statuses[index] == frame_ordering.AFTER_JUMP:
                self._snapshots.save(row)
            else:
                self._snapshots.roll_back(row)
        yield slice(start, len(rig_indices))
        self._snapshots.evict_oldest()

    def _format_events(self, events: Events) -> Iterator[EventRow]:
        for event_type, records in events.items():
            for name in event_type.timestamps:
                records[name] = convert_to_rig_time(self.rigs.tables["clocks"], records["rig"], records[name])
            for row in event_type.to_rows(records):
                yield event_type, row | {"rig": self.rigs.names[row["rig"]]}


def _format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"


def warm_up(pipeline: Pipeline) -> None:
    """Compile or load every kernel that a fleet with `pipeline` runs."""
    pipeline.warm_up()
    values = np.ones((1, len(pipeline.input_columns)))
    frames = FrameBatch([wire.make_frame_topic("any")], np.ones(1), np.ones(1), values, [b""], wire.make_origins(1))
    Fleet(pipeline, 1, lambda *_: None).update(frames, 1.0)


def _list_schemas(pipeline: Pipeline) -> list[StateSchema]:
    counters = make_counter_schemas(pipeline.classifier.model.classes, pipeline.input_columns)
    return [frame_ordering.CLOCK_SCHEMA, *counters, *pipeline.schemas]
