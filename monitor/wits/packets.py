"""Finds packets in a stream of bytes: `&&`, one item a line, `!!`."""

import logging
import re

type Packet = dict[str, bytes]  # each item's text, by its four digits

MAX_PACKET_BYTES = 1 << 16  # real packets are under 4 kB

_ITEM = re.compile(rb"(\d{4})([\t -~\x80-\xff]*)")
_log = logging.getLogger("rigstate.wits")


class PacketSplitter:
    """WITS has no checksum, so a packet with any sign of corruption is dropped whole, and counted."""

    def __init__(self) -> None:
        self.corrupt_count = 0
        self._partial = b""

    def split(self, received: bytes) -> list[Packet]:
        """Return the packets that the bytes `received` complete."""
        text, packets = self._partial + received, []
        start = 0
        for end in re.finditer(rb"[\r\n] *!!", text):
            packet_start = text.rfind(b"&&", start, end.start())
            if packet_start >= 0:
                packet = _parse_items(text[packet_start + 2 : end.start()])
                self._count_corrupt((packet is None) + (text.find(b"&&", start, packet_start) >= 0))
                packets += [packet] if packet else []
            start = end.end()
        packet_start = text.rfind(b"&&", max(start, len(text) - MAX_PACKET_BYTES))
        self._partial = text[packet_start:] if packet_start >= 0 else text[-1:]
        return packets

    def _count_corrupt(self, count: int) -> None:
        previous_count, self.corrupt_count = self.corrupt_count, self.corrupt_count + count
        if self.corrupt_count.bit_length() > previous_count.bit_length():  # at 1, 2, 4, 8, ...
            _log.warning("Corrupt WITS packets dropped so far: %d", self.corrupt_count)


def _parse_items(body: bytes) -> Packet | None:
    packet: Packet = {}
    for line in filter(None, map(bytes.strip, body.splitlines())):
        item = _ITEM.fullmatch(line)
        if item is None or packet.setdefault(item[1].decode(), item[2].strip()) != item[2].strip():
            return None
    return packet
