"""Sends frames: a recorded log at a chosen speed, or a live source through its spool."""

import heapq
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future

from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.clients.spool import Spool
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.network.publisher import MAX_UNACKNOWLEDGED_FRAMES, Publisher
from rigstate.monitor.wire import encode_frame, make_frame_topic

STOP_TIMEOUT_S = 3.0  # for the last acknowledgement

_CHUNK_ROWS = 1024
_LIVE_POLL_S = 0.01
_MAX_QUEUED_FRAMES = 10_000  # read, and not yet in the spool
_SOURCE_IDLE_S = 0.3  # longer than the pause that ends a WITS frame

log = logging.getLogger(__name__)


def feed_logs(publisher: Publisher, logs: list[SensorLog], speed: float) -> None:
    """Send `logs` through `publisher` in order of time, at `speed` times real time, and wait until all are delivered.

    A gap counts as at most `MAX_STEP_S`.
    """
    messages = heapq.merge(*map(_encode_log, logs))
    publisher.wait_for_subscriber()
    due_at, previous_time = time.monotonic(), math.inf
    for timestamp, topic, body in messages:
        if speed < math.inf:
            due_at += min(max(timestamp - previous_time, 0.0), MAX_STEP_S) / speed
            previous_time = timestamp
            publisher.poll_for(due_at - time.monotonic())
        publisher.send(topic, body)
    publisher.flush()


def _encode_log(sensor_log: SensorLog) -> Iterator[tuple[float, bytes, bytes]]:
    topic = make_frame_topic(sensor_log.rig)
    for first in range(0, len(sensor_log), _CHUNK_ROWS):
        chunk = sensor_log.rows(slice(first, first + _CHUNK_ROWS))
        for seq, (timestamp, values) in enumerate(zip(chunk.time.tolist(), chunk.values.tolist(), strict=True), first):
            yield timestamp, topic, encode_frame(dict(zip(chunk.columns, values, strict=True), time=timestamp), seq)


class LiveFeeder:
    """Moves the frames of `rig` from a source into `spool`, and from there through `publisher`.

    When `max_held` frames wait in the spool, a source that `can_wait` is paused; otherwise the oldest are dropped.
    """

    def __init__(self, publisher: Publisher, spool: Spool, rig: str, max_held: int, can_wait: bool) -> None:
        self.dropped_count = 0
        self._publisher, self._spool, self._topic = publisher, spool, make_frame_topic(rig)
        self._max_held, self._can_wait = max_held, can_wait
        self._queue: queue.Queue[dict[str, float]] = queue.Queue(_MAX_QUEUED_FRAMES)
        self._next_seq = 0  # to give the publisher
        self._deleted_until = 0

    def run(self, frames: Iterable[dict[str, float]], is_stopping: Callable[[], bool]) -> None:
        """Send `frames` until `is_stopping` returns true, or they end. What is unacknowledged stays in the spool."""
        reading: Future[None] = Future()
        threading.Thread(target=self._read_source, args=(frames, reading), daemon=True).start()
        try:
            while not (is_stopping() or reading.done()):
                self._store_frames()
                self._send_frames()
                self._drop_excess_frames()
                self._publisher.poll(_LIVE_POLL_S)
            time.sleep(_SOURCE_IDLE_S)
        finally:
            self._store_frames()
        self._send_frames()
        self._publisher.flush(STOP_TIMEOUT_S)
        self._delete_acknowledged()
        if reading.done():
            reading.result()

    def _read_source(self, frames: Iterable[dict[str, float]], reading: Future[None]) -> None:
        try:
            for frame in frames:
                self._queue.put(frame)
        except Exception as error:
            reading.set_exception(error)
        else:
            reading.set_result(None)

    def _store_frames(self) -> None:
        count = self._queue.qsize()
        if count and self._can_wait:
            count = min(count, self._max_held - self._spool.count_from(self._next_seq))
        self._spool.append([self._queue.get_nowait() for _ in range(count)])

    def _send_frames(self) -> None:
        self._delete_acknowledged()
        publisher = self._publisher
        if publisher.is_connected and self._next_seq < self._spool.next_seq:
            for seq, body in self._spool.read(self._next_seq, MAX_UNACKNOWLEDGED_FRAMES - publisher.pending_count):
                if not publisher.pending_count:
                    publisher.skip_to(seq)
                elif seq != self._next_seq:  # frames were dropped, and a stream can skip only at its oldest frame
                    return
                publisher.add(self._topic, body)
                self._next_seq = seq + 1

    def _delete_acknowledged(self) -> None:
        if self._publisher.status.offset > self._deleted_until:
            self._deleted_until = self._publisher.status.offset
            self._spool.delete(0, self._deleted_until)

    def _drop_excess_frames(self) -> None:
        if not self._can_wait and self._spool.count_from(self._next_seq) > self._max_held:
            self.dropped_count += self._spool.delete(self._next_seq, self._spool.next_seq - self._max_held)
            message = f"the spool is at its limit of {self._max_held:,} frames (--hold); the oldest are dropped"
            warn_rate_limited(log, "hold", message, logging.ERROR)
