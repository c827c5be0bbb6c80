"""Parses dates and times of day from text.

With every digit replaced by 0, a column of a million times has only a few shapes, such as `00/00/0000 0:00:00 PM`. Each
shape is matched once, which gives the offsets of its fields, and the digits of all its cells are then parsed together.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.arrow import to_numpy, to_seconds
from rigstate.replay.readers.sheet import CellType

DAY = 86_400
ZONED, DAY_FIRST, MONTH_FIRST = 1, 2, 4

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2} | {
    f"{zone}{season}t": hours + (season == "d")
    for zone, hours in {"e": -5, "c": -6, "m": -7, "p": -8}.items()  # North America's
    for season in "sd"
}
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATES = (
    r"(?P<year>0000)[-/.](?P<month>00?)[-/.](?P<day>00?)",
    r"(?P<year>0000)(?P<month>00)(?P<day>00)(?=[t _-]0)",
    r"(?P<first>00?)[-/.](?P<second>00?)[-/.](?P<year>0000|00)",
    rf"{_WEEKDAY}(?P<day>00?)[-/. ]*{_NAME}[-/, ]*(?P<year>0000|00)",
    rf"{_WEEKDAY}{_NAME}[-/ ]*(?P<day>00?)[-/, ]+(?P<year>0000|00)",
    rf"(?P<year>0000)[-/ ]{_NAME}[-/ ](?P<day>00?)",
)
_CLOCK = (
    r"(?P<hour>00?){0}(?P<minute>00?)(?:{0}(?P<seconds>00?)(?:[.,:](?P<fraction>0{{1,9}})0*)?)?"
    r" *(?:(?P<half>[ap])\.?m\.?)?"
    rf" *(?P<zone>{'|'.join(_ZONE_HOURS)})?(?:(?P<sign>[-+])(?P<zone_hour>00?)(?::?(?P<zone_minute>00))?)?"
)
_PATTERNS = (
    *(rf"{date}(?:(?:[t_/:.-]|,? +){_CLOCK.format('[-:.]?')})?" for date in _DATES),
    _CLOCK.format(":"),
    *(rf"{_CLOCK.format(':')}[-/ ]+{date}" for date in _DATES),
)
_ZEROED = bytes.maketrans(b"123456789", b"0" * 9)


class Timestamps(NamedTuple):
    """Times whose zone and day-month order may be unresolved."""

    seconds: Floats  # since 1970, or since midnight if there is no date; NaN if unreadable
    swap: Integers  # days to add if the month comes first, where both orders make a date
    flags: Integers  # ZONED; DAY_FIRST or MONTH_FIRST where only that order makes a date

    @classmethod
    def from_seconds(cls, seconds: Floats, flags: int = 0) -> Timestamps:
        """Wrap `seconds`, which have no day-month ambiguity, with the same `flags` for all."""
        return cls(seconds, np.zeros(len(seconds), np.int16), np.full(len(seconds), flags, np.int8))


def classify_time_cell(cell: str) -> CellType:
    """Return whether `cell` is a timestamp, a date, a time of day or other text."""
    fields = _match_shape(cell.encode(errors="replace").translate(_ZEROED))
    if fields is None:
        return CellType.TEXT
    if "year" not in fields:
        return CellType.TIME_OF_DAY
    midnight = "hour" not in fields or not cell[fields["hour"].start :].strip("0:.")
    return CellType.DATE if midnight else CellType.TIMESTAMP


def parse_timestamps(cells: pa.Array, require_date: bool = True, year_first: bool = False) -> Timestamps:
    """Parse `cells`. Those with no date are NaN if `require_date`; `year_first` resolves 21/02/03."""
    if pa.types.is_timestamp(cells.type):
        return Timestamps.from_seconds(to_seconds(cells), ZONED if cells.type.tz else 0)
    cells = cells.cast(pa.string()).view(pa.binary())
    validity, offsets, data = cells.buffers()
    text = data.to_pybytes() if data else b""
    zeroed = [validity, offsets, pa.py_buffer(text.translate(_ZEROED))]
    shapes = pc.dictionary_encode(pa.Array.from_buffers(cells.type, len(cells), zeroed, offset=cells.offset))
    codes = to_numpy(shapes.indices, len(shapes.dictionary))
    by_shape = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    starts = np.frombuffer(offsets, np.int32, len(cells), 4 * cells.offset)
    timestamps = Timestamps.from_seconds(np.full(len(cells), np.nan))
    for shape, rows in zip(shapes.dictionary.to_pylist(), by_shape, strict=False):
        fields = _match_shape(shape)
        if fields and ("year" in fields or not require_date):
            group = _ShapeGroup(shape.lower(), fields, np.frombuffer(text, np.uint8), starts[rows].astype(np.intp))
            timestamps.seconds[rows], timestamps.swap[rows], timestamps.flags[rows] = group.parse(year_first)
    return timestamps


def compute_epoch_days(year: Integers, month: Integers, day: Integers) -> tuple[Integers, Booleans]:
    """Return days since 1970, and a mask of the valid dates. A `year` under 100 is from 1970 to 2069."""
    year = np.where(year < 100, (year + 30) % 100 + 1970, year)
    months = (year - 1970) * 12 + month - 1
    earliest = months.min(initial=2**30)
    calendar = np.arange(earliest, months.max(initial=earliest - 1) + 2).astype("M8[M]").astype("M8[D]").view(np.int64)
    days = calendar[months - earliest] + day - 1
    return days, (month >= 1) & (month <= 12) & (day >= 1) & (days < calendar[months - earliest + 1])


@lru_cache(maxsize=1024)
def _match_shape(shape: bytes) -> dict[str, slice] | None:
    if len(shape) > 80 or shape.count(b"0") < 3:
        return None
    for pattern in _PATTERNS:
        if match := re.fullmatch(rf"[\s'\"]*{pattern}[\s'\"]*".encode(), _replace_no_break_spaces(shape.lower())):
            return {name: slice(*match.span(name)) for name, text in match.groupdict().items() if text}
    return None


def _replace_no_break_spaces(shape: bytes) -> bytes:
    """Replace each with as many spaces as it has bytes, so that fields keep their offsets."""
    return shape.replace("\u202f".encode(), b"   ").replace("\u00a0".encode(), b"  ")


class _ShapeGroup(NamedTuple):
    """Cells of one shape."""

    shape: bytes
    fields: dict[str, slice]
    text: NDArray[np.uint8]
    starts: Integers  # of each cell in `text`

    def parse(self, year_first: bool) -> Timestamps:
        """Parse the cells. `year_first` is as in `parse_timestamps`."""
        days, swap, flags, is_valid = self._parse_dates(year_first)
        hour, minute, seconds = self._parse_field("hour"), self._parse_field("minute"), self._parse_field("seconds")
        is_valid = is_valid & (hour <= 24) & (minute < 60) & (seconds <= 60)
        if half := self._get_text("half"):
            hour = hour % 12 + 12 * (half == "p")
        offset_minutes = (self._parse_field("zone_hour") * 60 + self._parse_field("zone_minute")) * (
            -1 if self._get_text("sign") == "-" else 1
        )
        offset_minutes += 60 * _ZONE_HOURS.get(self._get_text("zone"), 0)
        whole = days * DAY + ((hour * 60 + minute - offset_minutes) * 60 + seconds)
        fraction = self._parse_field("fraction") / 10 ** len(self._get_text("fraction"))
        zoned = ZONED if self.fields.keys() & {"zone", "sign"} else 0
        return Timestamps(np.where(is_valid, whole + fraction, np.nan), swap, flags | zoned)

    def _parse_dates(self, year_first: bool) -> tuple[Integers, Integers, Integers, Booleans]:
        zeros = np.zeros(len(self.starts), np.int64)
        if "year" not in self.fields:
            return zeros, zeros, zeros, zeros == 0
        year = self._parse_field("year")
        if "day" in self.fields:
            month = zeros + _MONTHS.index(name) + 1 if (name := self._get_text("name")) else self._parse_field("month")
            days, is_valid = compute_epoch_days(year, month, self._parse_field("day"))
            return days, zeros, zeros, is_valid
        first, second = self._parse_field("first"), self._parse_field("second")
        if year_first and len(self._get_text("year")) == 2:
            days, is_valid = compute_epoch_days(first, second, year)
            return days, zeros, zeros, is_valid
        dmy, dmy_valid = compute_epoch_days(year, second, first)
        mdy, mdy_valid = compute_epoch_days(year, first, second)
        flags = DAY_FIRST * (dmy_valid & ~mdy_valid) + MONTH_FIRST * (mdy_valid & ~dmy_valid)
        return np.where(dmy_valid, dmy, mdy), (mdy - dmy) * (dmy_valid & mdy_valid), flags, dmy_valid | mdy_valid

    def _get_text(self, field: str) -> str:
        return self.shape[self.fields.get(field, slice(0))].decode()

    def _parse_field(self, field: str) -> Integers:
        number = np.zeros(len(self.starts), np.int32)
        for index in range(len(self.shape))[self.fields.get(field, slice(0))]:
            number *= 10
            number += self.text[index:].take(self.starts) & 15
        return number.astype(np.int64)
