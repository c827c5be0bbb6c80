"""WITS level 0, the stream of numbered items that a rig's recorder sends over TCP or a serial line."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from rigstate.monitor.wits.frames import Frame, FrameAssembler, make_item_table
from rigstate.monitor.wits.links import RecorderAddress, parse_address, read_bytes
from rigstate.monitor.wits.packets import PacketSplitter

__all__ = ["read_wits"]


def read_wits(
    url: str,
    units: str | None,
    zone: ZoneInfo | None = None,
    mapping: Sequence[str] = (),
    previous_time: float | None = None,
) -> Iterator[Frame]:
    """Return the frames of the recorder at `url`. They never end: a lost link is reconnected.

    `units` is "metric" or "field", `zone` is that of the recorder's clock, and `mapping` holds CHANNEL=ITEM[:UNIT]
    for a recorder that departs from the dictionary. `previous_time` is that of the last frame before a restart.
    """
    return _read_frames(parse_address(url), FrameAssembler(make_item_table(units, mapping), zone, previous_time))


def _read_frames(address: RecorderAddress, assembler: FrameAssembler) -> Iterator[Frame]:
    splitter = PacketSplitter()
    for received in read_bytes(address):
        for packet in splitter.split(received or b""):
            yield from assembler.add_packet(packet)
        if received is None:
            splitter = PacketSplitter()  # a partial packet must not be completed by the next link's bytes
        if not received:
            yield from assembler.finish_frame()
