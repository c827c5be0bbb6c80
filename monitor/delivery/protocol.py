"""The messages of acknowledged delivery, which extends the wire format without changing it for other peers.

The daemon announces the protocol in a property of the ZeroMQ handshake. A sender that sees it adds a tag to each
frame: its stream, and the frame's offset in that stream. The daemon accepts a stream's frames only in order, and sends
upstream the offset before which all are on disk. After any break the sender resends from there.

A backlog travels in bundles: messages that hold many frames under one tag, which cost much less for each frame.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Annotated

import msgspec
from msgspec import Meta

HANDSHAKE_PROPERTY = "X-Rigstate-Delivery"
VERSION = "1"
MIN_ACK_INTERVAL_S = 5.0
BUNDLE_TOPIC = b"frame/"

_ACK_PREFIX = b"ack "


class FrameTag(msgspec.Struct, rename=lambda name: f"_{name}", omit_defaults=True, gc=False):
    """The keys that an acknowledged frame has besides its data."""

    stream: Annotated[str, Meta(max_length=64)] = ""  # unique to one sequence of frames; empty if there is no tag
    offset: Annotated[int, Meta(ge=-1, lt=1 << 53)] = -1  # increases by 1 for each frame, over all rigs
    source: str | None = None  # the sender's name, which only its oldest unacknowledged frame has
    recorded: bool = False  # with `source`: the frames come from a file or a store, not from a running clock
    ack: bool = False  # requests an acknowledgement as soon as this frame is on disk
    end: bool = False  # the stream's rigs are free for another source after this frame


class StreamStatus(msgspec.Struct, omit_defaults=True, gc=False):
    """What the daemon reports on one stream. The counts are since the daemon first saw it."""

    offset: int  # every frame before this one needs no resending
    late: int = 0  # frames that got no prediction because they were not after their rig's last
    invalid: int = 0  # frames that were discarded
    last_error: str = ""  # of the invalid frames
    rejection: str = ""  # why the daemon takes no more frames from the stream


class Acknowledgement(msgspec.Struct):
    """A message from the daemon to all senders on one socket."""

    interval_s: float  # a stream with unacknowledged frames at the daemon is reported at least this often
    streams: dict[str, StreamStatus]


TAG_FIELDS = [(field.encode_name, field.type, field.default) for field in msgspec.structs.fields(FrameTag)]
NO_TAG = FrameTag()

_TAG_KEYS = "|".join(field[0] for field in TAG_FIELDS).encode()
_TAG_ITEM = re.compile(rb'"(?:%b)"\s{0,9}:\s{0,9}(?:"(?:[^"\\]|\\.){0,1000}"|\w{1,20})' % _TAG_KEYS)
_decode_tag = msgspec.json.Decoder(FrameTag).decode
_decode_acknowledgement = msgspec.json.Decoder(Acknowledgement).decode


def add_tag(body: bytes, tag: FrameTag) -> bytes:
    """Return the non-empty JSON object `body` with the keys of `tag`."""
    return b"%b,%b" % (body[:-1], msgspec.json.encode(tag)[1:])


def encode_bundle(frames: Iterable[tuple[bytes, bytes]], tag: FrameTag) -> bytes:
    """Return the body of a bundle: a line for `tag`, and two for each of `frames`: its topic and its body."""
    return b"\n".join([msgspec.json.encode(tag), *chain.from_iterable(frames)])


def decode_bundle(body: bytes) -> tuple[list[bytes], list[bytes]]:
    """Return the topics and the bodies of the frames in the bundle `body`."""
    lines = body.split(b"\n")
    return lines[1:-1:2], lines[2::2]


def read_tags(bodies: list[bytes]) -> list[FrameTag] | None:
    """Return the tag of each of `bodies`, which is `NO_TAG` if it is absent or invalid; None if all are absent."""
    if b'"_stream"' not in b"".join(bodies):
        return None
    return list(map(_read_tag, bodies))


def _read_tag(body: bytes) -> FrameTag:
    try:
        return _decode_tag(body)
    except msgspec.DecodeError, ValueError, RecursionError:
        pass
    with suppress(msgspec.DecodeError, ValueError, RecursionError):  # a bundle
        return _decode_tag(body.partition(b"\n")[0])
    with suppress(msgspec.DecodeError, ValueError):  # an invalid frame must still advance its stream
        return _decode_tag(extract_tag(body))
    return NO_TAG


def extract_tag(body: bytes) -> bytes:
    """Return a JSON object with only the tag's keys from `body`, which need not be valid JSON."""
    return b"{%b}" % b",".join(match[0] for match in islice(_TAG_ITEM.finditer(body), len(TAG_FIELDS)))


def encode_acknowledgement(acknowledgement: Acknowledgement) -> bytes:
    """Encode `acknowledgement` as one message part. Its first byte distinguishes it from a subscription."""
    return _ACK_PREFIX + msgspec.json.encode(acknowledgement)


def decode_acknowledgement(message: bytes) -> Acknowledgement | None:
    """Decode `message`, or return None if it is not an acknowledgement."""
    try:
        return _decode_acknowledgement(message.removeprefix(_ACK_PREFIX))
    except msgspec.DecodeError, ValueError, RecursionError:
        return None
