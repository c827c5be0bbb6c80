"""Gives each selected column a unit: the one that it states, the one that an option gives, or an inferred one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import CHANNELS, HOOKLOAD, ROTARY_SPEED, WEIGHT_ON_BIT
from rigstate.filters.drilling.units import SYSTEMS, get_unit_factor
from rigstate.replay.readers.columns import ColumnSource
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.names import AMBIGUOUS_UNITS, normalize_name
from rigstate.replay.readers.options import ReadOptions
from rigstate.replay.readers.units.messages import DoubtfulColumn
from rigstate.replay.readers.units.optional import infer_optional_unit
from rigstate.replay.readers.units.physics import MAX_READINGS

_LENGTHS = CHANNELS[:3]
_DISPENSABLE = ("weight_on_bit_kn", "torque_knm", "flow_in_lpm")  # often recorded in amperes, strokes or percent
_WITS_LOADS = ("hkla", "hklx", "woba", "wobx", "0114", "0115", "0116", "0117", "weightonbitsurfavg")
_TONS = ("t", "tonfUS", "tonfUK")
_MAX_REVOLUTIONS_PER_SECOND = 10


@dataclass
class UnitAssignment:
    """The units of one table's `sources`, by channel. `high_readings` has each one's `measure_high_reading`."""

    sources: Mapping[str, ColumnSource]
    high_readings: Mapping[str, float]
    options: ReadOptions
    notes: ReadNotes
    units: dict[str, str] = field(default_factory=dict)  # a channel that is omitted has none
    doubtful: list[DoubtfulColumn] = field(default_factory=list)

    def accept_stated_units(self) -> list[str]:
        """Accept the units that need no inference, and return the channels that remain."""
        pending = [channel for channel in self.sources if not self._accept_stated_unit(channel)]
        rotary = CHANNELS[ROTARY_SPEED]
        if pending == [rotary] and not self.sources[rotary].unit and self.options.units != "si":
            high = self.high_readings[rotary]
            if not high > MAX_READINGS[rotary] and not (high <= _MAX_REVOLUTIONS_PER_SECOND and len(self.units) > 1):
                self.units[rotary] = "rpm"
                return []
        return pending

    def assume_units(self, channels: list[str]) -> None:
        """Give `channels` the units of --units, without looking at their readings."""
        for channel in channels:
            if channel in CHANNELS and (self.sources[channel].unit or not self.options.units):
                raise RigstateError(
                    f"column {self.sources[channel].heading!r} states no known unit; "
                    f"give --units or {self._format_hint(channel)}"
                )
            self.units[channel] = self._get_declared_unit(channel)

    def infer_units(self, channels: list[str], sample: Floats) -> None:
        """Infer the units of `channels` from `sample`, which has a column for each of `ALL_CHANNELS`."""
        if required := {channel: self.high_readings[channel] for channel in channels if channel in CHANNELS}:
            self._infer_required_units(required, sample[:, : len(CHANNELS)])
        for channel in channels:
            if channel in CHANNELS or self.doubtful:
                continue
            if unit := infer_optional_unit(channel, sample, self.units):
                self.units[channel] = unit
            else:
                self._omit_column(channel, "it states no unit, and its readings do not show one")
        inferred = [
            f"{self.sources[channel].heading!r} as {self.units[channel]}"
            for channel in channels
            if channel in self.units
            and (not self.options.units or self.units[channel] != SYSTEMS[self.options.units][channel])
        ]
        if inferred:
            self.notes.add_note(
                f"Units inferred from the readings: {', '.join(inferred)}. --map CHANNEL=COLUMN:UNIT overrides one"
            )

    def _infer_required_units(self, high_readings: dict[str, float], sample: Floats) -> None:
        from rigstate.replay.readers.units.inference import infer_units

        stated = {channel: unit for channel, unit in self.units.items() if self.high_readings[channel]}
        sample = np.where([channel in stated or channel in high_readings for channel in CHANNELS], sample, np.nan)
        estimates = infer_units(sample, stated, high_readings, self.options.units, self._has_wits_loads())
        for channel in high_readings:
            source, (units, is_certain) = self.sources[channel], estimates[channel]
            if is_certain and not source.unit:
                self.units[channel] = units[0]
                continue
            readings = sample[:, CHANNELS.index(channel)]
            readings = readings[~np.isnan(readings)]
            low, high = (
                np.percentile(readings, (1, 99), method="nearest") if len(readings) else (0, high_readings[channel])
            )
            is_ton = source.unit.lower() in AMBIGUOUS_UNITS and get_unit_factor(channel, _TONS[0])
            self.doubtful.append(DoubtfulColumn(source, low, high, _TONS if is_ton else units))

    def _accept_stated_unit(self, channel: str) -> bool:
        """Return whether `channel` is resolved, by a unit or by being omitted."""
        source, high = self.sources[channel], self.high_readings[channel]
        unit = source.unit or (self.options.length_unit if channel in _LENGTHS else None)
        if not unit:
            if high == 0:  # blank or all zero, which is the same in any unit
                self.units[channel] = self._get_declared_unit(channel)
            return high == 0
        factor = get_unit_factor(channel, unit)
        if factor is None and source.trusted:
            raise RigstateError(
                f"{unit!r}, the unit of column {source.heading!r}, is not one for {channel}; "
                f"give {self._format_hint(channel)}"
            )
        if factor and (source.trusted or not high * factor > MAX_READINGS[channel]):
            self.units[channel] = unit
            return True
        if not source.unit:
            raise RigstateError(
                f"column {source.heading!r} reads {high:,.0f} {unit}, which is beyond any rig; check --length-unit"
            )
        if channel in CHANNELS and (channel not in _DISPENSABLE or unit.lower() in AMBIGUOUS_UNITS):
            return False
        self._omit_column(
            channel,
            f"it reads {high:,.0f} {unit}, which is beyond any rig"
            if factor
            else f"{unit!r} is not a unit for {channel}",
        )
        return True

    def _get_declared_unit(self, channel: str) -> str:
        is_load = channel in (CHANNELS[HOOKLOAD], CHANNELS[WEIGHT_ON_BIT])
        is_wits_load = is_load and self.options.units == "metric" and self._has_wits_loads()
        return "kdaN" if is_wits_load else SYSTEMS[self.options.units or "metric"][channel]

    def _has_wits_loads(self) -> bool:
        return any(normalize_name(source.heading) in _WITS_LOADS for source in self.sources.values())

    def _omit_column(self, channel: str, reason: str) -> None:
        heading = self.sources[channel].heading
        self.notes.add_note(f"Column {heading!r} is left out, as {reason}; {self._format_hint(channel)} gives its unit")

    def _format_hint(self, channel: str) -> str:
        return f"--map '{channel}={self.sources[channel].heading}:UNIT'"
