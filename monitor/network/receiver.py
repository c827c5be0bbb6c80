"""The daemon's inputs: a socket for each endpoint, read in batches, and rebuilt when its connection is dead."""

import logging
import time
from collections.abc import Iterator
from itertools import compress
from operator import not_
from typing import NamedTuple

import zmq

from rigstate.monitor.delivery.protocol import HANDSHAKE_PROPERTY, VERSION, extract_tag
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.network.connections import Connection, ConnectionTable
from rigstate.monitor.network.keys import SocketOptions
from rigstate.monitor.network.sockets import (
    MAX_MESSAGE_BYTES,
    SUBSCRIBE,
    UNSUBSCRIBE,
    Context,
    Endpoint,
    Link,
    LinkFailure,
    Socket,
)
from rigstate.monitor.wire import FRAME_TOPIC, MAX_FRAME_BYTES

BATCH_SIZE = 512  # messages
MAX_BATCH_BYTES = 256 << 10
MAX_QUEUED_FRAMES = 100_000  # for each sender; beyond this TCP applies backpressure

_LINGER_S = 1.0  # for the last acknowledgements
_NO_WAIT = int(zmq.DONTWAIT)  # a plain integer is faster than pyzmq's enum

# libzmq aborts the process if a CURVE server that connects is closed during any handshake but its first
# (zap_client.cpp). So such a socket never retries by itself, and is rebuilt instead.
_NO_RETRY: SocketOptions = {zmq.RECONNECT_IVL: 7 * 86_400_000}

log = logging.getLogger(__name__)


class MessageBatch(NamedTuple):
    """Two-part messages from one socket, in order of arrival."""

    topics: list[bytes]
    bodies: list[bytes]
    connections: list[Connection]


class FrameReceiver:
    """Receives on `endpoints`, and rebuilds a link that connects after `relink_after` seconds of silence.

    The sockets are XSUB, which unlike SUB can send upstream, and can unsubscribe and still read what is in flight.
    """

    def __init__(
        self,
        context: Context,
        endpoints: list[Endpoint],
        security: SocketOptions,
        relink_after: float,
        connections: ConnectionTable,
        metrics: DaemonMetrics,
    ) -> None:
        options: SocketOptions = {
            zmq.RCVHWM: MAX_QUEUED_FRAMES,
            zmq.METADATA: f"{HANDSHAKE_PROPERTY}:{VERSION}".encode(),
        }
        options |= security | _NO_RETRY if security else {}
        self.links = [Link(context, zmq.XSUB, endpoint, options) for endpoint in endpoints]
        self._has_keys, self._relink_after = bool(security), relink_after
        self._connections, self._metrics = connections, metrics
        self._poller = zmq.Poller()
        self._link_by_socket: dict[Socket, Link] = {}
        self._received_at: dict[Link, float] = {}

    def subscribe(self) -> None:
        """Ask the senders for their frames."""
        for link in self.links:
            self._subscribe_link(link)
            if not link.endpoint.binds:
                self._metrics.link_rebuilds.labels(link.endpoint.address)

    def unsubscribe(self) -> None:
        """Ask the senders to buffer their frames for the next daemon."""
        for link in self.links:
            link.socket.send(UNSUBSCRIBE + FRAME_TOPIC)

    def receive_batches(self, timeout_s: float) -> Iterator[MessageBatch]:
        """Yield a batch from each socket on which messages are queued, or arrive within `timeout_s`."""
        for socket, _ in self._poller.poll(round(timeout_s * 1000)):
            link = self._link_by_socket[socket]
            self._received_at[link] = time.monotonic()
            first_parts, bodies = self._read_messages(socket)
            topics = [part.bytes[:MAX_FRAME_BYTES] for part in first_parts]
            batch = MessageBatch(topics, bodies, self._connections.identify_senders(link, first_parts))
            yield self._reject_removed_keys(batch) if self._has_keys else batch

    def rebuild_dead_links(self) -> None:
        """Rebuild each link that connects and has failed or fallen silent. Call periodically."""
        for link in self.links:
            if link.endpoint.binds or link.socket.poll(0):
                continue
            if reason := self._find_fault(link):
                address = link.endpoint.address
                warn_rate_limited(log, address, f"rebuilding the link to {address}: {reason}")
                self._metrics.link_rebuilds.labels(address).inc()
            if reason or (self._has_keys and link.is_retrying):
                self._poller.unregister(link.socket)
                del self._link_by_socket[link.socket]
                link.rebuild()
                self._subscribe_link(link)

    def close(self) -> None:
        """Close the sockets."""
        for link in self.links:
            link.close(_LINGER_S)

    def _subscribe_link(self, link: Link) -> None:
        link.socket.send(SUBSCRIBE + FRAME_TOPIC)
        self._poller.register(link.socket, zmq.POLLIN)
        self._link_by_socket[link.socket], self._received_at[link] = link, time.monotonic()

    def _find_fault(self, link: Link) -> str | None:
        failure = link.poll_failure()
        if failure is LinkFailure.PROTOCOL:
            self._metrics.reject("oversized", link.endpoint.address.encode(), f"over {MAX_MESSAGE_BYTES >> 20} MB")
            return "it sent an oversized message"
        if failure and not (failure is LinkFailure.KEY_REJECTED and link.is_retrying):
            return "the handshake failed; check the keys at both ends"
        is_silent = time.monotonic() - self._received_at[link] > self._relink_after
        return f"it has been silent for {self._relink_after:g} s" if is_silent else None

    def _read_messages(self, socket: Socket) -> tuple[list[zmq.Frame], list[bytes]]:
        """An oversized body is replaced by its tag, padded to one byte over the limit."""
        first_parts, bodies = [], []
        receive, max_length, byte_count = socket.recv, MAX_FRAME_BYTES + 1, 0
        try:
            for _ in range(BATCH_SIZE):
                first = last = receive(_NO_WAIT, False)
                part_count = 1
                while last.more:
                    last = receive(0, False)
                    part_count += 1
                if part_count == 2:
                    first_parts.append(first)
                    body = last.bytes
                    bodies.append(body if len(body) < max_length else extract_tag(body).ljust(max_length))
                    if (byte_count := byte_count + len(body)) > MAX_BATCH_BYTES:
                        break
                else:
                    self._metrics.reject("malformed", first.bytes, f"a message has 2 parts, and this has {part_count}")
        except zmq.Again:
            pass
        return first_parts, bodies

    def _reject_removed_keys(self, batch: MessageBatch) -> MessageBatch:
        is_allowed = [bool(connection.client) for connection in batch.connections]
        for topic in compress(batch.topics, map(not_, is_allowed)):
            self._metrics.reject("not_owner", topic, "the sender's key has been removed")
        return MessageBatch._make(list(compress(column, is_allowed)) for column in batch)
