"""Merges packets, item by item, into frames in the channels' own units."""

import logging
import math
import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.drilling.units import SYSTEMS, get_unit_factor
from rigstate.monitor.wits.packets import Packet

type Frame = dict[str, float]
type ItemTable = dict[str, tuple[Sequence[str], float]]  # a channel's items in order of preference, and their factor

DATE, TIME = "0105", "0106"
NULLS = (-9999.0, -8888.0, -999.25)
DAY_S = 86_400
MAX_UNTIMED_FRAMES = 30  # from a recorder that sent times before, after which the wall clock is used

_FOLD_TOLERANCE_S = 600.0
_DEFAULT_ITEMS = {  # of two items, the first is the mean and the second the maximum
    "bit_depth_m": "0108",
    "hole_depth_m": "0110",
    "block_position_m": "0112",
    "hookload_kn": "0114 0115",
    "weight_on_bit_kn": "0116 0117",
    "rotary_speed_rpm": "0120",
    "torque_knm": "0118 0119",
    "standpipe_pressure_kpa": "0121",
    "flow_in_lpm": "0130",
    "pit_volume_m3": "0126",
    "flow_out_lpm": "0129",
    "flow_out_percent": "0128",
}
_UNITS = {"field": SYSTEMS["field"], "metric": SYSTEMS["metric"] | {"hookload_kn": "kdaN", "weight_on_bit_kn": "kdaN"}}
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_log = logging.getLogger("rigstate.wits")


def make_item_table(units: str | None, mapping: Sequence[str] = ()) -> ItemTable:
    """Return each channel's items for a recorder set to `units`, with the CHANNEL=ITEM[:UNIT] entries of `mapping`."""
    if units not in _UNITS:
        raise RigstateError("WITS carries no units; give --units metric or --units field, as the recorder is set")
    table: ItemTable = {}
    for entry in (*map("=".join, _DEFAULT_ITEMS.items()), *mapping):
        match = re.fullmatch(rf"({'|'.join(ALL_CHANNELS)})=((?:\d{{4}} ?)*)(?::(.+))?", entry)
        factor = match and get_unit_factor(match[1], match[3] or _UNITS[units][match[1]])
        if not match or not factor:
            raise RigstateError(f"--map {entry}: for WITS write CHANNEL=ITEM[:UNIT], such as torque_knm=0119:ft.lbf")
        table[match[1]] = match[2].split(), factor
    return table


class FrameAssembler:
    """Merges packets by `table`. A frame ends when an item is repeated, or when `finish_frame` is called.

    The recorder's clock is in `zone`, and `previous_time` is that of the last frame before a restart.
    """

    def __init__(self, table: ItemTable, zone: ZoneInfo | None, previous_time: float | None = None) -> None:
        self._table, self._zone = table, zone or UTC
        self._required_items = {item for channel in CHANNELS for item in table[channel][0]}
        self._pending: Packet = {}
        self._received_at = self._last_time = -math.inf
        self._fold_reference = -math.inf if previous_time is None else previous_time
        self._untimed_frames_left = 0

    def add_packet(self, packet: Packet) -> Iterator[Frame]:
        """Add `packet`, and yield the previous frame if the packet starts a new one."""
        repeated = packet.keys() & self._pending.keys()
        if repeated & self._required_items or (TIME in repeated and packet[TIME] != self._pending[TIME]):
            yield from self.finish_frame()
        if not self._pending:
            self._received_at = time.time()
        self._pending |= packet

    def finish_frame(self) -> Iterator[Frame]:
        """Yield the frame of the packets added so far, if they have any channel."""
        packet, self._pending = self._pending, {}
        if not self._required_items & packet.keys() or (timestamp := self._assign_timestamp(packet)) is None:
            return
        numbers = {item: number for item, text in packet.items() if (number := _parse_number(text)) is not None}
        frame = {"time": timestamp}
        for channel, (items, factor) in self._table.items():
            if readings := [numbers[item] for item in items if item in numbers]:
                frame[channel] = readings[0] * factor
        other_items = (item for item in numbers if "0107" <= item <= "0199" and item not in self._required_items)
        yield frame | {f"wits_{item}": numbers[item] for item in other_items}

    def _assign_timestamp(self, packet: Packet) -> float | None:
        """A frame stamped by another clock would be a stray, so the wall clock is a last resort."""
        timestamp = self._parse_timestamp(packet)
        if timestamp is None and self._untimed_frames_left:
            self._untimed_frames_left -= 1
            _log.warning("A WITS frame was dropped, as its date or time is unreadable")
            return None
        if timestamp is None:
            timestamp = max(self._received_at, self._last_time + 0.001)
        else:
            self._untimed_frames_left = MAX_UNTIMED_FRAMES
            if timestamp == self._last_time // 1:  # the clock counts whole seconds
                timestamp = self._last_time + 0.01
        self._last_time = self._fold_reference = timestamp
        return timestamp

    def _parse_timestamp(self, packet: Packet) -> float | None:
        date, clock = (_parse_number(packet.get(item, b"")) for item in (DATE, TIME))
        if clock is None or (date is None and DATE in packet):
            return None
        day = datetime.now(self._zone).strftime("%y%m%d") if date is None else f"{int(date) % 1_000_000:06}"
        try:
            local_time = datetime.strptime(f"{day} {int(clock):06}", "%y%m%d %H%M%S").replace(tzinfo=self._zone)
        except ValueError:
            return None
        timestamp = self._resolve_fold(local_time.timestamp(), local_time.replace(fold=1).timestamp())
        return timestamp if date is not None else timestamp + DAY_S * round((time.time() - timestamp) / DAY_S)

    def _resolve_fold(self, first: float, second: float) -> float:
        """Choose between the two meanings of a local time, which differ in the hour that daylight saving repeats."""
        for timestamp in (first, second):
            if abs(timestamp - self._received_at) < _FOLD_TOLERANCE_S:
                return timestamp
        return second if first < self._fold_reference - _FOLD_TOLERANCE_S else first


def _parse_number(text: bytes) -> float | None:
    number = float(text) if len(text) < 32 and _NUMBER.fullmatch(text) else None
    return None if number in NULLS else number
