"""The units and the clock that results are displayed in."""

from typing import Any, NamedTuple

from rigstate.core.formatting import format_duration, format_number
from rigstate.filters.drilling.tours import Calendar
from rigstate.filters.drilling.units import SYSTEMS, get_system_factor
from rigstate.replay.analysis import TimeWindow


class DisplayOptions(NamedTuple):
    """How the user asked to see the results."""

    unit_system: str = "metric"  # or "field"
    calendar: Calendar = Calendar()
    target_connection_s: float | None = None  # weight to weight; None for each rig's own median

    @property
    def length_unit(self) -> str:
        """The unit of depths and lengths."""
        return self.get_unit("bit_depth_m")

    @property
    def speed_unit(self) -> str:
        """The unit of tripping speed and of the rate of penetration."""
        return f"{self.length_unit}/h"

    def get_unit(self, channel: str) -> str:
        """Return the unit that `channel` is displayed in."""
        return SYSTEMS[self.unit_system][channel]

    def convert(self, values: Any, channel: str = "bit_depth_m") -> Any:
        """Convert `values`, a number or an array in the unit of `channel`: by default, a length or a speed."""
        return values / get_system_factor(channel, self.unit_system)

    def format_length(self, metres: float, decimals: int | None = None) -> str:
        """Format `metres`, or metres an hour, with `decimals` as in `format_number`, and without the unit."""
        return format_number(self.convert(metres), decimals)

    def format_value(self, value: float, channel: str) -> str:
        """Format `value` of `channel`, with its unit."""
        return f"{format_number(self.convert(value, channel))} {self.get_unit(channel)}"

    def format_time(self, timestamp: float) -> str:
        """Format `timestamp` as a local date and time."""
        return f"{self.calendar.to_local_time(timestamp):%Y-%m-%d %H:%M}"

    def format_time_of_day(self, timestamp: float) -> str:
        """Format `timestamp` as a local time, without the date."""
        return f"{self.calendar.to_local_time(timestamp):%H:%M}"

    def format_tour(self, timestamp: float) -> str:
        """Format the day and the hours of the tour that holds `timestamp`."""
        return " ".join(map(str, self.calendar.get_day_and_tour(timestamp)))

    def format_period(self, span: TimeWindow) -> str:
        """Format `span` in local time, with the zone's name."""
        return f"{self.format_time(span.start)} to {self.format_time(span.end)} {self.calendar.zone}"

    def format_target(self) -> str:
        """Format the target of connections."""
        return "the median" if self.target_connection_s is None else format_duration(self.target_connection_s)
