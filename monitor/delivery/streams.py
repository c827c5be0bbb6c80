"""The daemon's side of acknowledged delivery: each stream's position, and when to report it.

Nothing here is stored. After a restart each sender names its position again, and `frame_ordering` drops the frames that
the journal already has. ZeroMQ sends an acknowledgement to every sender on the socket, so they are batched, and become
rarer as streams become more.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache

from rigstate.monitor.delivery.protocol import MIN_ACK_INTERVAL_S, Acknowledgement, FrameTag, StreamStatus
from rigstate.monitor.network.connections import Connection
from rigstate.monitor.network.sockets import Link

ACK_EVERY_FRAMES = 64  # a stream with this many unacknowledged frames does not wait for the interval

_STREAMS_PER_SECOND = 20  # in periodic acknowledgements, which bounds what each sender receives
_EXPIRY_S, _ENDED_EXPIRY_S = 3600.0, 60.0
_MAX_SOURCE_LENGTH = 200


@lru_cache(1 << 16)
def hash_name(name: str) -> float:
    """Return a 48-bit hash of `name`, which a float holds exactly; 0 for an empty name."""
    return float(int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:6])) if name else 0.0


@dataclass(slots=True, eq=False)
class SenderStream:
    """One sender's sequence of frames."""

    id: str
    source: str
    is_recorded: bool
    connection: Connection  # the last that it used
    next_offset: int
    status: StreamStatus  # its offset is the durable one
    received_at: float = 0.0  # wall time of its last frame
    batch_offset: int = 0  # `next_offset` before the current batch
    acknowledged_offset: int = 0
    requested_offset: int | None = None  # an acknowledgement is due when this one is durable
    has_ended: bool = False
    key: float = field(init=False)

    def __post_init__(self) -> None:
        self.key = hash_name(self.id)
        self.batch_offset = self.acknowledged_offset = self.next_offset

    @property
    def is_urgent(self) -> bool:
        """Whether the sender is waiting for an acknowledgement."""
        return self.requested_offset is not None or self.next_offset - self.acknowledged_offset >= ACK_EVERY_FRAMES


class StreamTable:
    """Tracks up to `max_streams` streams."""

    def __init__(self, max_streams: int) -> None:
        self._max_streams = max_streams
        self._streams: dict[str, SenderStream] = {}
        self._in_batch: set[SenderStream] = set()
        self._unreported: set[SenderStream] = set()
        self._urgent: set[SenderStream] = set()
        self._unsynced: deque[tuple[int, SenderStream, int]] = (
            deque()
        )  # a journal serial, and the offset that it completes
        self._last_periodic = 0.0

    @property
    def is_sync_urgent(self) -> bool:
        """Whether a sender is waiting for the journal to be synced."""
        return bool(self._urgent)

    def find_stream(
        self, tag: FrameTag, connection: Connection, now: float, frame_count: int = 1
    ) -> SenderStream | None:
        """Return the stream of `frame_count` frames with `tag`, if its next frame is among them.

        They arrived on `connection` at wall time `now`. The caller then advances `next_offset`.
        """
        stream = self._streams.get(tag.stream)
        if stream is None:
            if tag.source is None or tag.offset < 0 or len(self._streams) >= self._max_streams:
                return None
            source, status = tag.source[:_MAX_SOURCE_LENGTH], StreamStatus(tag.offset)
            stream = SenderStream(tag.stream, source, tag.recorded, connection, tag.offset, status)
            self._streams[tag.stream] = stream
        if connection is not stream.connection and connection.client != stream.connection.client:
            return None
        if tag.offset > stream.next_offset:
            if tag.source is None:  # frames before it were lost, and the sender will resend them
                return None
            stream.next_offset = tag.offset
        stream.connection, stream.received_at, stream.has_ended = connection, now, tag.end
        self._in_batch.add(stream)
        if tag.ack:
            stream.requested_offset = tag.offset + frame_count
        return stream if stream.next_offset < tag.offset + frame_count else None

    def end_batch(self, serial: int) -> None:
        """Record that the frames accepted so far are durable once the journal's batch `serial` is."""
        for stream in self._in_batch:
            stream.batch_offset = stream.next_offset
            self._unsynced.append((serial, stream, stream.next_offset))
        self._unreported |= self._in_batch
        self._urgent.update(stream for stream in self._in_batch if stream.is_urgent or stream.status.rejection)
        self._in_batch.clear()

    def take_acknowledgements(
        self, durable_serial: int, now: float, is_final: bool = False
    ) -> Iterator[tuple[Link, Acknowledgement]]:
        """Yield what is due on each link at wall time `now`, or everything if `is_final`.

        The journal is synced up to the batch `durable_serial`.
        """
        due = set()
        while self._unsynced and self._unsynced[0][0] <= durable_serial:
            _, stream, offset = self._unsynced.popleft()
            stream.status.offset = offset
            if stream in self._urgent:
                due.add(stream)
        interval_s = max(MIN_ACK_INTERVAL_S, len(self._streams) / _STREAMS_PER_SECOND)
        if is_final or abs(now - self._last_periodic) >= interval_s:
            due, self._last_periodic = due | self._unreported, now
            self._evict_streams(now)
        by_link: dict[Link, dict[str, StreamStatus]] = defaultdict(dict)
        for stream in due:
            by_link[stream.connection.link][stream.id] = self._report(stream)
        for link, statuses in by_link.items():
            yield link, Acknowledgement(interval_s, statuses)

    def _report(self, stream: SenderStream) -> StreamStatus:
        status = copy(stream.status)
        stream.acknowledged_offset, stream.status.rejection = status.offset, ""
        if status.rejection or status.offset >= (stream.requested_offset or 0):
            stream.requested_offset = None
        if not stream.is_urgent:
            self._urgent.discard(stream)
        if status.offset == stream.next_offset:
            self._unreported.discard(stream)
        return status

    def _evict_streams(self, now: float) -> None:
        """Harmless to a sender that is still there, which names its position again."""
        self._streams = {
            stream.id: stream
            for stream in self._streams.values()
            if stream in self._unreported
            or now - stream.received_at < (_ENDED_EXPIRY_S if stream.has_ended else _EXPIRY_S)
        }
