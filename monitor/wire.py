"""The wire format: two-part messages, a topic and a JSON object.

    frame/RIG/     {"time": "2026-03-01T10:00:05Z", "seq": 41, "bit_depth_m": 2310.4, ...}
    activity/RIG/  {"time": "2026-03-01T10:00:05Z", "activity": "drilling", "state": ..., "probabilities": {...}}

Whole batches go through `map`, so that a typical frame runs no Python bytecode of its own.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import accumulate, chain, compress, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.core.errors import RigstateError
from rigstate.core.timestamps import parse_timestamp
from rigstate.filters.drilling.activities import STATES, UNKNOWN, append_unknown
from rigstate.filters.drilling.channels import get_channel_names
from rigstate.filters.events import EventRow
from rigstate.filters.predictions import Predictions
from rigstate.monitor.delivery.protocol import TAG_FIELDS

FRAME_TOPIC = b"frame/"
ACTIVITY_TOPIC = b"activity/"

MAX_FRAME_BYTES = 64 << 10
MAX_KEYS = 512
MAX_NESTING_DEPTH = 100  # of JSON objects and arrays, counting the frame itself
MAX_NAME_BYTES = 128
MAX_AHEAD_S = 18 * 3600.0  # of the wall clock; a rig that sends local time as UTC is up to 14 hours ahead

ORIGIN_COLUMN_COUNT = 4
STREAM, STREAM_OFFSET, CLIENT, IS_RECORDED = range(ORIGIN_COLUMN_COUNT)  # a stream or client is a hash of its name

type Reject = Callable[[str, bytes, str], None]
"""Called for each rejected frame with the reason, the topic, and an error message."""

_ESCAPED_CHARACTER = re.compile(r'["\\\x00-\x1f]')
_ARRAY_INDEX = re.compile(r"(?<= at `)\$\[(\d+)\](?=`\Z)")  # how msgspec names an item of a row
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)
_DEPTH_CHANGES = {"[": 1, "{": 1, "]": -1, "}": -1}

decode_flat = msgspec.json.Decoder(dict[str, float | str | bool | None]).decode


class FrameBatch(NamedTuple):
    """Decoded frames of any mix of rigs, in order of arrival."""

    topics: list[bytes]
    time: Floats  # (frames,)
    seq: Floats  # (frames,) NaN where absent
    values: Floats  # (frames, columns) NaN where missing
    extras: list[bytes]  # a frame's flat JSON if it has keys beyond the columns, else empty
    origins: Floats  # (frames, ORIGIN_COLUMN_COUNT) zeros for a sender with no stream and no key

    def select_rows(self, mask: Booleans) -> FrameBatch:
        """Return the frames where `mask` is true."""
        if mask.all():
            return self
        flags = mask.tolist()
        topics, extras = list(compress(self.topics, flags)), list(compress(self.extras, flags))
        return FrameBatch(topics, self.time[mask], self.seq[mask], self.values[mask], extras, self.origins[mask])


class ActivityMessage(msgspec.Struct, omit_defaults=True, gc=False):
    """The body of a message on `activity/RIG/`."""

    time: datetime
    activity: str
    state: str
    probabilities: dict[str, float | None]
    lacking: list[str] | None = None


def make_origins(frame_count: int) -> Floats:
    """Return the origins of `frame_count` frames from a sender with no stream and no key."""
    return np.zeros((frame_count, ORIGIN_COLUMN_COUNT))


def make_frame_topic(rig: str) -> bytes:
    """Return the topic of the frames of `rig`. Raises `RigstateError` if that is not a valid name."""
    topic = FRAME_TOPIC + rig.encode(errors="surrogateescape") + b"/"
    if not is_frame_topic(topic):
        raise RigstateError(f"{rig!r} cannot name a rig: give --rig 1 to {MAX_NAME_BYTES} bytes of printable text")
    return topic


def make_activity_topic(topic: bytes) -> bytes:
    """Return the topic of the predictions for the frames on `topic`."""
    return ACTIVITY_TOPIC + topic.removeprefix(FRAME_TOPIC)


def parse_rig_name(topic: bytes) -> str:
    """Return the rig's name from a `topic` of the form KIND/RIG/."""
    return topic.partition(b"/")[2][:-1].decode(errors="surrogateescape")


def is_frame_topic(topic: bytes) -> bool:
    """Return whether `topic` is frame/RIG/ with a valid name."""
    name_length = len(topic) - len(FRAME_TOPIC) - 1
    is_delimited = topic.startswith(FRAME_TOPIC) and topic.endswith(b"/")
    return is_delimited and 0 < name_length <= MAX_NAME_BYTES and parse_rig_name(topic).isprintable()


def encode_frame(frame: Mapping[str, float], seq: int) -> bytes:
    """Encode `frame` with the sequence number `seq`. Its time stays epoch seconds, which is exact; NaN becomes null."""
    return msgspec.json.encode({**frame, "seq": seq})


class _InvalidFrameError(Exception):
    """Its arguments are a rejection reason and an error message."""


class FrameDecoder:
    """Reads `columns` from frames. A frame that cannot be read is passed to `reject`, and affects no other."""

    def __init__(self, columns: tuple[str, ...], reject: Reject) -> None:
        keys = list(dict.fromkeys(("time", "seq", *columns)))
        keys_by_field = {f"number_{index}": key for index, key in enumerate(keys[1:])}
        fields: list[Any] = [("time", float | str), *((name, float | None, None) for name in keys_by_field)]
        # msgspec accepts no key that JSON must escape; frames with such a column take the slow path.
        renames = {name: key for name, key in keys_by_field.items() if not _ESCAPED_CHARACTER.search(key)}
        tag_fields = [field for field in TAG_FIELDS if field[0] not in keys]
        self._decode_untagged, self._decode_tagged = (
            msgspec.json.Decoder(
                msgspec.defstruct("Frame", all_fields, rename=renames, forbid_unknown_fields=True, gc=False)
            ).decode
            for all_fields in (fields, [*fields, *tag_fields])
        )
        self._row_type = msgspec.defstruct("Row", fields, array_like=True, gc=False)
        self._keys = keys
        self._known_keys = {*keys, *(field[0] for field in TAG_FIELDS)}
        self._column_indices = np.array([keys.index(column) for column in columns])
        self._reject = reject

    def decode(self, topics: list[bytes], bodies: list[bytes], now: float, origins: Floats | None = None) -> FrameBatch:
        """Decode the messages `topics` and `bodies`, which have these `origins` and arrived at wall time `now`."""
        origins = make_origins(len(topics)) if origins is None else origins
        try:
            rows, extras = self._decode_batch(bodies), [b""] * len(bodies)
        except msgspec.DecodeError, ValueError, _InvalidFrameError:
            indices, rows, extras = self._decode_individually(topics, bodies)
            topics, origins = [topics[index] for index in indices], origins[indices]
        numbers: Floats = np.fromiter(chain.from_iterable(rows), np.float64).reshape(len(topics), len(self._keys))
        values = numbers.take(self._column_indices, 1)
        frames = FrameBatch(topics, numbers[:, 0].copy(), numbers[:, 1].copy(), values, extras, origins)
        is_valid = (frames.time >= 0) & (frames.time <= now + MAX_AHEAD_S)
        for index in (~is_valid).nonzero()[0]:
            time = frames.time[index]
            self._reject("future" if time > 0 else "malformed", topics[index], f"the time is {time:.0f} s from 1970")
        return frames.select_rows(is_valid)

    def _decode_batch(self, bodies: list[bytes]) -> Iterator[tuple[Any, ...]]:
        if max(map(len, bodies), default=0) > MAX_FRAME_BYTES:
            raise _InvalidFrameError
        records: list[Any]
        try:
            records, has_tags = list(map(self._decode_untagged, bodies)), False
        except msgspec.ValidationError:
            records, has_tags = list(map(self._decode_tagged, bodies)), True
        for record in records:
            if type(record.time) is str:
                record.time = parse_timestamp(record.time)
        rows = map(msgspec.structs.astuple, records)
        return map(itemgetter(slice(len(self._keys))), rows) if has_tags else rows

    def _decode_individually(
        self, topics: list[bytes], bodies: list[bytes]
    ) -> tuple[list[int], Iterator[tuple[Any, ...]], list[bytes]]:
        indices, records, extras = [], [], []
        for index, (topic, body) in enumerate(zip(topics, bodies, strict=True)):
            try:
                frame, flat_body = _flatten_frame(body)
                record: Any = msgspec.convert(list(map(frame.get, self._keys)), self._row_type)
                if type(record.time) is str:
                    record.time = parse_timestamp(record.time)
            except _InvalidFrameError as error:
                self._reject(error.args[0], topic, error.args[1])
            except msgspec.ValidationError as error:
                self._reject("malformed", topic, _ARRAY_INDEX.sub(lambda match: self._keys[int(match[1])], str(error)))
            except (msgspec.DecodeError, ValueError) as error:
                self._reject("malformed", topic, str(error))
            else:
                indices.append(index)
                records.append(record)
                extras.append(b"" if self._known_keys.issuperset(frame) else flat_body)
        return indices, map(msgspec.structs.astuple, records), extras


def _flatten_frame(body: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the frame as a dict of scalars, and as JSON that `decode_flat` can read."""
    if len(body) > MAX_FRAME_BYTES:
        raise _InvalidFrameError("oversized", f"over {MAX_FRAME_BYTES} bytes")
    try:
        frame = decode_flat(body)
    except msgspec.DecodeError:
        body = msgspec.json.encode(_decode_nonstandard(body))
        frame = decode_flat(body)
    if len(frame) > MAX_KEYS:
        raise _InvalidFrameError("oversized", f"over {MAX_KEYS} keys")
    return frame, body


def _decode_nonstandard(body: bytes) -> dict[str, Any]:
    """Python's own JSON has NaN, which means missing, and Infinity. A nested value is replaced by a string."""
    text = body.decode(json.detect_encoding(body))
    if text.count("[") + text.count("{") > MAX_NESTING_DEPTH and _measure_nesting(text) > MAX_NESTING_DEPTH:
        raise _InvalidFrameError("malformed", f"nested over {MAX_NESTING_DEPTH} levels deep")
    frame = json.loads(text, parse_int=float)
    if not isinstance(frame, dict):
        raise ValueError("a frame is a JSON object")
    for key, value in frame.items():
        if isinstance(value, float) and math.isinf(value):
            raise _InvalidFrameError("infinite", f"{key!r} is infinite")
    return {key: "nested" if isinstance(value, dict | list) else value for key, value in frame.items()}


def _measure_nesting(text: str) -> int:
    return max(accumulate(map(_DEPTH_CHANGES.get, _STRING_OR_BRACKET.findall(text), repeat(0)), initial=0))


def encode_predictions(classes: tuple[str, ...], time: Floats, predictions: Predictions) -> Iterator[bytes]:
    """Return an encoded `ActivityMessage` for each of `predictions`, whose frames have the timestamps `time`."""
    activities = predictions.activity.tolist()
    fields: list[Iterator[Any]] = [
        map(datetime.fromtimestamp, time.tolist(), repeat(UTC)),
        map(append_unknown(classes).__getitem__, activities),
        map(append_unknown(STATES).__getitem__, predictions.state.tolist()),
        map(dict, map(zip, repeat(classes), predictions.probabilities.tolist())),
    ]
    if UNKNOWN in activities:
        masks = np.where(predictions.activity == UNKNOWN, predictions.missing_channels, 0)
        fields.append(map(_get_missing_channels, masks.tolist()))
    return map(msgspec.json.encode, map(ActivityMessage, *fields, strict=False))


@cache
def _get_missing_channels(mask: int) -> list[str] | None:
    return get_channel_names(mask) or None


def encode_events(events: list[EventRow]) -> tuple[list[bytes], list[bytes]]:
    """Return the topics and bodies of those `events` whose type is published."""
    published = [(event_type.topic, row) for event_type, row in events if event_type.topic]
    topics = [f"{topic}/{row['rig']}/".encode() for topic, row in published]
    return topics, [msgspec.json.encode(row) for _, row in published]
