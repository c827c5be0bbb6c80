"""Turns received messages into frames for the fleet: checks their order and source, and decodes them."""

import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from rigstate.monitor import wire
from rigstate.monitor.delivery.protocol import BUNDLE_TOPIC, NO_TAG, FrameTag, decode_bundle, read_tags
from rigstate.monitor.delivery.sources import Rejection, Source, SourceTable
from rigstate.monitor.delivery.streams import SenderStream, StreamTable, hash_name
from rigstate.monitor.fleet import Fleet, FleetUpdate
from rigstate.monitor.logging_config import warn_rate_limited
from rigstate.monitor.network.connections import Connection
from rigstate.monitor.network.receiver import MessageBatch
from rigstate.monitor.wire import FrameBatch, Reject

_MIN_WALL_TIME = 1_767_225_600.0  # 2026-01-01, before this program existed
_CLOCK_TOLERANCE_S = 3600.0

log = logging.getLogger(__name__)


class Intake:
    """Admits messages to the recovered `fleet` by `sources` and `streams`. Rejected frames go to `reject`."""

    def __init__(self, fleet: Fleet, sources: SourceTable, streams: StreamTable, reject: Reject) -> None:
        self._fleet, self._sources, self._streams, self._reject = fleet, sources, streams, reject
        last_received_at = fleet.rigs.tables["latest"]["received_at"][: len(fleet)].max(initial=_MIN_WALL_TIME)
        self._min_wall_time = last_received_at - _CLOCK_TOLERANCE_S
        self.change_columns()

    def change_columns(self) -> None:
        """Decode the columns that the fleet's current pipeline reads."""
        self._decoder = wire.FrameDecoder(self._fleet.pipeline.input_columns, self._reject_invalid)
        self._silent_decoder = wire.FrameDecoder(self._fleet.pipeline.input_columns, lambda *_: None)

    def admit_messages(self, messages: MessageBatch, now: float, can_store: bool) -> FrameBatch:
        """Return the frames to process of `messages`, which arrived at wall time `now`.

        Unless `can_store`, frames of streams are dropped, since their senders will resend them.
        """
        topics, bodies, connections = messages
        tags = read_tags(bodies)
        if tags is None and list(map(self._sources.by_topic.get, topics)) == connections:
            origins = wire.make_origins(len(topics))
            if connections and connections[0].client:
                origins[:, wire.CLIENT] = [hash_name(connection.client) for connection in connections]
            return self._decoder.decode(topics, bodies, now, origins)
        return self._admit_individually(messages, tags or [NO_TAG] * len(topics), now, can_store)

    def end_batch(self, update: FleetUpdate, serial: int) -> None:
        """Account for the `update` that the last frames caused, which the journal has as its batch `serial`."""
        for topic in compress(update.received.topics, update.is_late.tolist()):
            if isinstance(stream := self._sources.by_topic.get(topic), SenderStream):
                stream.status.late += 1
        self._streams.end_batch(serial)
        self._sources.remove_unknown_rigs()

    def _admit_individually(
        self, messages: MessageBatch, tags: Sequence[FrameTag], now: float, can_store: bool
    ) -> FrameBatch:
        topics: list[bytes] = []
        bodies: list[bytes] = []
        origins: list[float] = []
        holders, find_stream = self._sources.by_topic, self._streams.find_stream
        for topic, body, connection, tag in zip(*messages, tags, strict=True):
            if not tag.stream:
                if holders.get(topic) is not connection and self._claim_rig(topic, body, connection, now):
                    continue
                origins += 0.0, 0.0, hash_name(connection.client), 0.0
            elif topic == BUNDLE_TOPIC:
                if can_store:
                    new_topics, new_bodies, new_origins = self._admit_bundle(body, connection, tag, now)
                    topics += new_topics
                    bodies += new_bodies
                    origins += new_origins
                continue
            elif can_store and (stream := find_stream(tag, connection, now)):
                if holders.get(topic) is not stream and (rejection := self._claim_rig(topic, body, stream, now)):
                    stream.status.rejection = rejection.message
                    continue
                stream.next_offset += 1
                origins += stream.key, tag.offset, hash_name(connection.client), stream.is_recorded
            else:
                continue
            topics.append(topic)
            bodies.append(body)
        return self._decoder.decode(topics, bodies, now, np.array(origins, float).reshape(-1, wire.ORIGIN_COLUMN_COUNT))

    def _admit_bundle(
        self, bundle: bytes, connection: Connection, tag: FrameTag, now: float
    ) -> tuple[list[bytes], list[bytes], list[float]]:
        topics, bodies = decode_bundle(bundle)
        if not (stream := self._streams.find_stream(tag, connection, now, max(len(topics), 1))):
            return [], [], []
        if not topics or len(bundle) > wire.MAX_FRAME_BYTES:
            stream.status.rejection = f"a bundle has at least one frame, and at most {wire.MAX_FRAME_BYTES} bytes"
            self._reject("malformed", BUNDLE_TOPIC, stream.status.rejection)
            return [], [], []
        first, end_offset = stream.next_offset - tag.offset, tag.offset + len(topics)
        topics, bodies = topics[first:], bodies[first:]
        for topic in set(topics):
            is_new = self._sources.by_topic.get(topic) is not stream
            if is_new and (rejection := self._claim_rig(topic, bodies[topics.index(topic)], stream, now)):
                stream.status.rejection = rejection.message
                return [], [], []
        origins = [stream.key, 0.0, hash_name(connection.client), float(stream.is_recorded)] * len(topics)
        origins[wire.STREAM_OFFSET :: wire.ORIGIN_COLUMN_COUNT] = range(stream.next_offset, end_offset)
        stream.next_offset = end_offset
        return topics, bodies, origins

    def _claim_rig(self, topic: bytes, body: bytes, source: Source, now: float) -> Rejection | None:
        rejection = self._sources.claim_rig(topic, source, now, partial(self._read_timestamp, topic, body, now))
        if rejection:
            self._reject(rejection.reason, topic, rejection.message)
        return rejection

    def _read_timestamp(self, topic: bytes, body: bytes, now: float) -> float:
        return float(self._silent_decoder.decode([topic], [body], now).time.sum())

    def _reject_invalid(self, reason: str, topic: bytes, message: str) -> None:
        self._reject(reason, topic, message)
        if not isinstance(stream := self._sources.by_topic.get(topic), SenderStream):
            return
        if reason == "future" and time.time() < self._min_wall_time:
            stream.next_offset = stream.batch_offset
            message = "this machine's clock has gone back, so frames that are ahead of it are not acknowledged"
            warn_rate_limited(log, "wall clock", message, logging.ERROR)
        else:
            stream.status.invalid += 1
            stream.status.last_error = f"{reason}: {message[:200]}"
