"""The options that supply what a file does not state."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.units import SYSTEMS, get_unit_factor


@dataclass(frozen=True)
class ReadOptions:
    """The command line's reading options. An invalid value raises `RigstateError`."""

    map: Sequence[str] = ()  # each CHANNEL=COLUMN[:UNIT]
    timezone: str | None = None  # of times that state none
    date_order: str | None = None  # "dmy" or "mdy"
    units: str | None = None  # "metric", "field" or "si", for columns that state none
    encoding: str | None = None  # of text files; UTF-8 by default
    length_unit: str | None = None  # of the depths and the block position, if they state none
    command: Sequence[str] = field(default=(), compare=False, repr=False)  # the user's, for errors that extend it

    def __post_init__(self) -> None:
        if self.date_order not in (None, "dmy", "mdy"):
            raise RigstateError(f"--date-order is dmy or mdy, not {self.date_order!r}")
        if self.units not in (None, *SYSTEMS):
            raise RigstateError(f"--units is metric, field or si, not {self.units!r}")
        if self.length_unit and get_unit_factor("bit_depth_m", self.length_unit) is None:
            raise RigstateError(f"--length-unit is a unit of length, such as m or ft, not {self.length_unit!r}")
        if self.encoding:
            check_encoding(self.encoding)
        self.get_zone()

    def get_zone(self) -> ZoneInfo | None:
        """Return the zone that `timezone` names, in any letter case."""
        return _find_zone(self.timezone) if self.timezone else None

    def format_arguments(self) -> list[str]:
        """Return the command-line arguments that give these options."""
        pairs = [("map", entry) for entry in self.map]
        pairs += [
            (name, getattr(self, name)) for name in ("timezone", "date_order", "units", "encoding", "length_unit")
        ]
        return [word for name, value in pairs if value for word in (f"--{name.replace('_', '-')}", str(value))]


def check_encoding(encoding: str) -> None:
    """Raise `RigstateError` unless `encoding` names a text encoding."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError, ValueError:
        raise RigstateError(f"--encoding: {encoding!r} is not a text encoding; try one like cp1252 or utf-16") from None


@cache
def _find_zone(name: str) -> ZoneInfo:
    for key in available_timezones():
        if key.casefold() == name.casefold():
            return ZoneInfo(key)
    raise RigstateError(f"--timezone: no zone is called {name!r}; try one like Europe/Oslo")


NO_OPTIONS = ReadOptions()
