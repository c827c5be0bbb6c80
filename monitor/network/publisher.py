"""Sends frames, and keeps each until the daemon has acknowledged it. See `delivery.protocol`.

A subscriber that does not announce that protocol gets untagged frames, which count as delivered once they are queued.
"""

import logging
import math
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple, Self

import zmq

from rigstate.core.errors import RigstateError
from rigstate.monitor.delivery import protocol
from rigstate.monitor.delivery.protocol import FrameTag, StreamStatus
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.network.connections import Connection, identify_connection
from rigstate.monitor.network.keys import SocketOptions
from rigstate.monitor.network.sockets import SUBSCRIBE, UNSUBSCRIBE, Endpoint, Link, reconnect_client

MAX_UNACKNOWLEDGED_FRAMES = 100_000  # more than the daemon processes in a round trip by satellite
TIMEOUT_INTERVALS = 3  # acknowledgement intervals without a report, after which the connection is taken for dead

_TICK_S = 0.2
_BLOCKED_POLL_S = 0.002  # an XPUB socket cannot be polled for room in its queue
_WARNING_DELAY_S = 2.0
_LINGER_S = 2.0
_BUNDLE_FRAMES, _MAX_BUNDLE_BYTES = 64, 32 << 10
_BURST_FRAMES = 256  # between reads of the socket
_NO_WAIT_MORE, _READABLE = int(zmq.DONTWAIT | zmq.SNDMORE), int(zmq.POLLIN)

log = logging.getLogger(__name__)


class StreamIdentity(NamedTuple):
    """How a publisher introduces its frames to the daemon."""

    source: str = "a feed"  # for messages. A new stream with the same name replaces the old one as a rig's source
    is_recorded: bool = True
    id: str = ""  # random unless given


def make_stream_id() -> str:
    """Return a new random stream id."""
    return secrets.token_urlsafe(9)


class Publisher:
    """An XPUB socket on `endpoint` with the `security` options, which sends the stream `identity`.

    Leaving the `with` block does not wait for acknowledgements; `flush` does.
    """

    def __init__(self, endpoint: Endpoint, security: SocketOptions, identity: StreamIdentity | None = None) -> None:
        self._identity = identity or StreamIdentity()
        self._stream_id = self._identity.id or make_stream_id()
        self._context = zmq.Context()
        options: SocketOptions = {zmq.XPUB_NODROP: 1, zmq.XPUB_VERBOSE: 1, zmq.IMMEDIATE: 1}
        self._link = Link(self._context, zmq.XPUB, endpoint, options | security)
        self.status = StreamStatus(0)  # its offset is that of the first of `_pending`
        self._pending: list[tuple[bytes, bytes]] = []
        self._sent_count = 0  # of `_pending`, on the current connection
        self._end_offset = -1
        self._subscriptions: set[bytes] = set()
        self._daemons: list[Connection] = []  # subscribers that acknowledge
        self._is_acknowledged = False  # whether there has ever been one
        self._has_plain_subscriber = False  # if so, it needs one frame in each message
        self._can_bundle = False
        self._is_resuming = True
        self._timeout_s = TIMEOUT_INTERVALS * protocol.MIN_ACK_INTERVAL_S
        self._waiting_since = self._disconnected_since = self._next_check = time.monotonic()
        self._has_warned = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        must_drain = not (self._is_acknowledged or exception_type or self._pending)  # the queue has the only copy
        self._link.close(-1 if must_drain else _LINGER_S)
        self._context.term()

    @property
    def is_connected(self) -> bool:
        """Whether there is a subscriber to send to."""
        return bool(self._daemons if self._is_acknowledged else self._subscriptions)

    @property
    def pending_count(self) -> int:
        """The number of frames that were added and are not yet acknowledged."""
        return len(self._pending)

    def skip_to(self, offset: int) -> None:
        """Give the next frame that is added the stream offset `offset`. No frame may be pending."""
        self.status.offset = offset

    def add(self, topic: bytes, body: bytes) -> None:
        """Buffer a frame, which the next `poll` sends. The caller keeps to `MAX_UNACKNOWLEDGED_FRAMES`."""
        if not self._pending:
            self._waiting_since = time.monotonic()
        self._pending.append((topic, body))

    def send(self, topic: bytes, body: bytes) -> None:
        """Buffer a frame, and send in bursts. Blocks while too many frames are unacknowledged."""
        self.add(topic, body)
        if len(self._pending) % _BURST_FRAMES == 0:
            self.poll(0)
            self._poll_until(lambda: len(self._pending) <= MAX_UNACKNOWLEDGED_FRAMES - _BURST_FRAMES)

    def wait_for_subscriber(self) -> None:
        """Block until there is a subscriber."""
        self._poll_until(lambda: self.is_connected)

    def poll_for(self, seconds: float) -> None:
        """Send and receive for `seconds`."""
        if seconds > 0:
            self._poll_until(lambda: False, seconds)

    def flush(self, timeout_s: float = math.inf) -> None:
        """End the stream, and block until no frame is pending, or for `timeout_s`."""
        if self._pending:
            self._end_offset = self.status.offset + len(self._pending)
            self._sent_count = min(self._sent_count, len(self._pending) - 1)  # again if need be, with the request
            self._poll_until(lambda: not self._pending, timeout_s)

    def poll(self, timeout_s: float) -> None:
        """Send what the socket takes, and handle what arrives within `timeout_s`.

        Raises `RigstateError` if the daemon rejects the stream or the key.
        """
        if self._read_messages():  # the caller's condition may hold now
            timeout_s = 0.0
        if not self._send_pending():
            timeout_s = min(timeout_s, _BLOCKED_POLL_S)
        if timeout_s > 0:
            self._link.socket.poll(math.ceil(timeout_s * 1000))
        self._read_messages()
        if (now := time.monotonic()) >= self._next_check:
            self._next_check = now + _TICK_S
            self._check_connection(now)

    def _poll_until(self, condition: Callable[[], bool], timeout_s: float = math.inf) -> None:
        deadline = time.monotonic() + timeout_s
        while not condition() and (remaining_s := deadline - time.monotonic()) > 0:
            self.poll(min(remaining_s, _TICK_S))

    def _send_pending(self) -> bool:
        """Returns False if the socket's queue is full."""
        if not self.is_connected:
            return True
        try:
            (self._send_tagged if self._is_acknowledged else self._send_untagged)()
        except zmq.Again:
            return False
        return True

    def _send_tagged(self) -> None:
        while (first := self._sent_count) < len(self._pending):
            frames = self._pending[first : first + (_BUNDLE_FRAMES if self._can_bundle else 1)]
            if sum(len(topic) + len(body) for topic, body in frames) > _MAX_BUNDLE_BYTES:
                frames = frames[: max(_MAX_BUNDLE_BYTES // max(len(topic) + len(body) for topic, body in frames), 1)]
            tag = FrameTag(self._stream_id, self.status.offset + first)
            if not first:
                tag.source, tag.recorded, tag.ack = self._identity.source, self._identity.is_recorded, self._is_resuming
            if tag.offset + len(frames) == self._end_offset:
                tag.ack = tag.end = True
            topic, body = frames[0]
            is_bundle = len(frames) > 1
            self._link.socket.send(protocol.BUNDLE_TOPIC if is_bundle else topic, _NO_WAIT_MORE)
            self._link.socket.send(protocol.encode_bundle(frames, tag) if is_bundle else protocol.add_tag(body, tag))
            self._sent_count, self._is_resuming = first + len(frames), False

    def _send_untagged(self) -> None:
        """If the subscriber left as a frame was sent, that frame stays pending."""
        delivered_count = 0
        try:
            for topic, body in self._pending:
                self._link.socket.send(topic, _NO_WAIT_MORE)
                self._link.socket.send(body)
                self._read_messages()
                if self._is_acknowledged or not self._subscriptions:
                    return
                delivered_count += 1
        finally:
            self._remove_delivered(delivered_count)

    def _read_messages(self) -> bool:
        """Returns whether there were any."""
        socket, message = self._link.socket, None
        while socket.get(zmq.EVENTS) & _READABLE:  # type: ignore[operator]
            message = socket.recv(copy=False)
            content = message.bytes
            if content.startswith(SUBSCRIBE):
                self._add_subscriber(message)
            elif content.startswith(UNSUBSCRIBE):
                self._subscriptions.discard(content[1:])
                self._daemons = self._daemons if self._subscriptions else []
            elif self._is_acknowledged and (acknowledgement := protocol.decode_acknowledgement(content)):
                self._timeout_s = TIMEOUT_INTERVALS * acknowledgement.interval_s
                if status := acknowledgement.streams.get(self._stream_id):
                    self._apply_status(status)
        return message is not None

    def _add_subscriber(self, subscription: zmq.Frame) -> None:
        self._subscriptions.add(subscription.bytes[1:])
        if _is_from_daemon(subscription):
            self._daemons.append(identify_connection(self._link, subscription))
            self._is_acknowledged = self._is_resuming = True
            self._sent_count, self._waiting_since, self._can_bundle = 0, time.monotonic(), False
            return
        self._has_plain_subscriber, self._can_bundle = True, False
        if not self._is_acknowledged:
            message = "the subscriber does not acknowledge frames, so a broken link can lose some"
            warn_rate_limited(log, "unacknowledged", message, logging.INFO)

    def _apply_status(self, status: StreamStatus) -> None:
        self._waiting_since = time.monotonic()
        self._can_bundle = not self._has_plain_subscriber  # not sooner: a slow link needs small messages to progress
        self._remove_delivered(min(max(status.offset - self.status.offset, 0), len(self._pending)))
        if status.invalid > self.status.invalid:
            warn_rate_limited(log, "invalid", f"the daemon rejects frames as {status.last_error}")
            self.status.invalid, self.status.last_error = status.invalid, status.last_error
        self.status.late = max(self.status.late, status.late)
        if status.rejection:
            raise RigstateError(status.rejection)

    def _remove_delivered(self, frame_count: int) -> None:
        del self._pending[:frame_count]
        self.status.offset += frame_count
        self._sent_count = max(self._sent_count - frame_count, 0)

    def _check_connection(self, now: float) -> None:
        address = self._link.endpoint.address
        if reconnect_client(self._link):
            self._subscriptions.clear()
            self._daemons.clear()
        if self._daemons and self._pending and now - self._waiting_since > self._timeout_s:
            warn_rate_limited(
                log, "timeout", f"no acknowledgement from {address} for {self._timeout_s:g} s; reconnecting"
            )
            while self._daemons:
                self._daemons.pop().disconnect()
        if self.is_connected:
            if self._has_warned:
                log.info("a daemon is taking frames")
            self._disconnected_since, self._has_warned = now, False
        elif not self._has_warned and now - self._disconnected_since > _WARNING_DELAY_S:
            log.warning("waiting for a daemon on %s; frames are held until then", address)
            self._has_warned = True


def _is_from_daemon(subscription: zmq.Frame) -> bool:
    try:
        return bool(subscription.get(protocol.HANDSHAKE_PROPERTY) == protocol.VERSION)
    except zmq.ZMQError:
        return False
