"""Converts a log's time column, or its date and time-of-day columns, to seconds since 1970."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Floats
from rigstate.core.arrow import from_strings
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import parse_numbers
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.sheet import CellType
from rigstate.replay.readers.times.timestamps import (
    DAY,
    DAY_FIRST,
    MONTH_FIRST,
    ZONED,
    Timestamps,
    compute_epoch_days,
    parse_timestamps,
)

MAX_CONTINUOUS_GAP = 7 * DAY  # in a log that counts as continuous; swapping day and month opens gaps of about 30 days
SPREADSHEET_DAYS = 25_569  # from day 0 of a spreadsheet to 1970
TIME_FORMAT_HINT = "save them in a form such as 2021-02-03 10:00:00"
TIME_UNITS = {
    spelling: factor
    for factor, spellings in {
        1e-9: "ns nanoseconds",
        1e-6: "us \u03bcs usec microseconds",
        1e-3: "ms msec millis milliseconds",
        1.0: "s sec secs second seconds \u0441 \u0441\u0435\u043a \u79d2",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        float(DAY): "d day days",
    }.items()
    for spelling in spellings.split()
}


class AmbiguousDateError(RigstateError):
    """Dates that are valid with the day first and with the month first."""


class TimeColumn(NamedTuple):
    """A column of timestamps, dates or times of day."""

    name: str
    unit: str
    cell_type: CellType

    def read(self, cells: pa.Array, decimal_mark: str | None) -> Timestamps:
        """Parse a block's `cells`. Numbers, read with `decimal_mark`, are converted once the whole column is known."""
        if self.cell_type is CellType.NUMBER:
            numbers = parse_numbers(cells, decimal_mark)[0]
            return Timestamps.from_seconds(np.where(np.isfinite(numbers) & (numbers != -999.25), numbers, np.nan))
        return parse_timestamps(
            cells, require_date=self.cell_type is not CellType.TIME_OF_DAY, year_first=self._header_matches(r"\byy\Wmm")
        )

    def get_unit_seconds(self) -> float | None:
        """Return the length in seconds of the column's unit; None if it states no unit of time."""
        return TIME_UNITS.get(self.unit.lower())

    def _header_matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.name} {self.unit}".lower()))

    def get_header_offset(self) -> float | None:
        """Return the UTC offset in seconds from a heading such as `Time (UTC-06:00)`."""
        zone = re.search(
            r"(?<![a-z])(?:utc|gmt) ?(?:([-+])(\d\d?):?(\d\d)?|(?![a-z]))", f"{self.name} {self.unit}".lower()
        )
        return zone and (-60.0 if zone[1] == "-" else 60.0) * (int(zone[2] or 0) * 60 + int(zone[3] or 0))

    def get_header_date_order(self) -> str | None:
        """Return "dmy" or "mdy" from a heading such as `DD/MM/YYYY`."""
        return (
            "dmy"
            if self._header_matches(r"\bdd?\Wmm?\Wyy")
            else "mdy"
            if self._header_matches(r"\bmm?\Wdd?\Wyy")
            else None
        )


def resolve_times(
    columns: list[TimeColumn], timestamps: list[Timestamps], date_order: str | None, start: str, notes: ReadNotes
) -> Timestamps:
    """Combine the `timestamps` of `columns` into one time a row, with only the zone unresolved.

    Of two columns the first is the date. Elapsed times count from `start`. Assumptions are added to `notes`.
    """
    column, (seconds, swap, flags) = columns[0], timestamps[0]
    if len(columns) == 2:
        dates = _parse_numeric_dates(seconds, columns[1]) if column.cell_type is CellType.NUMBER else seconds
        if (
            columns[1].cell_type is CellType.NUMBER
            and timestamps[1].seconds.max() * (columns[1].get_unit_seconds() or 1) > 1e8
        ):
            return resolve_times(columns[1:], timestamps[1:], date_order, start, notes)
        clock = (
            _parse_numeric_clock(columns[1], timestamps[1].seconds)
            if columns[1].cell_type is CellType.NUMBER
            else timestamps[1].seconds
        )
        seconds, flags = dates // DAY * DAY + clock, flags & ~ZONED | timestamps[1].flags
    elif column.cell_type is CellType.NUMBER:
        return _parse_numeric_times(column, seconds, start, date_order, notes)
    elif column.cell_type is CellType.TIME_OF_DAY:
        return _add_start_time(np.unwrap(seconds, period=DAY), start, date_order, notes, whole_days=True)
    if _is_month_first(column, Timestamps(seconds, swap, flags), date_order, notes):
        seconds = seconds + swap * float(DAY)
    if (offset := columns[-1].get_header_offset()) is not None:
        seconds, flags = np.where(flags & ZONED, seconds, seconds - offset), flags | ZONED
    return Timestamps(seconds, swap, flags)


def _is_month_first(column: TimeColumn, timestamps: Timestamps, date_order: str | None, notes: ReadNotes) -> bool:
    seen = np.bitwise_or.reduce(timestamps.flags)
    proven = [order for order, flag in (("dmy", DAY_FIRST), ("mdy", MONTH_FIRST)) if seen & flag]
    if len(proven) == 2:
        raise RigstateError(f"column {column.name!r} has the day first in some dates and the month first in others")
    if proven and date_order not in (None, proven[0]):
        raise RigstateError(f"column {column.name!r} has dates that can only be {proven[0]}; drop --date-order")
    if not timestamps.swap.any():
        return False
    order = date_order or (
        proven[0] if proven else _find_continuous_order(timestamps) or column.get_header_date_order()
    )
    if order is None:
        example = str(np.datetime64(int(timestamps.seconds[np.argmax(timestamps.swap != 0)]), "s"))
        raise AmbiguousDateError(
            f"in column {column.name!r}, {example[8:10]}/{example[5:7]}/{example[:4]} may have the day or the month "
            "first; give --date-order dmy or --date-order mdy"
        )
    if not date_order:
        notes.add_note(f"Dates have the {'month' if order == 'mdy' else 'day'} first")
    return order == "mdy"


def _find_continuous_order(timestamps: Timestamps) -> str | None:
    days = timestamps.seconds // DAY
    days_by_order = {"dmy": days, "mdy": days + timestamps.swap}
    continuous = [
        order for order, day in days_by_order.items() if np.all(np.diff(np.unique(day)) * DAY <= MAX_CONTINUOUS_GAP)
    ]
    return continuous[0] if len(continuous) == 1 else None


def _parse_numeric_times(
    column: TimeColumn, numbers: Floats, start: str, date_order: str | None, notes: ReadNotes
) -> Timestamps:
    """Distinguish epoch times and spreadsheet days by magnitude; smaller numbers are elapsed time."""
    sample = numbers[:10_000]
    median, unit = np.sort(sample)[len(sample) // 2], column.get_unit_seconds()
    if 1.97e13 < median < 2.1e13:  # YYYYMMDDhhmmss
        return Timestamps.from_seconds(_unpack_dates(numbers // 1e6) + _unpack_clock(numbers % 1e6))
    for ticks in (1, 1e3, 1e6, 1e9):
        if 3e8 < median / ticks < 4e9 and (unit != 1e-3 or ticks > 1):
            return Timestamps.from_seconds(numbers / ticks, ZONED)
    steps = np.abs(np.diff(sample))
    if 25_000 < median < 75_000 and (unit == DAY or (unit is None and np.any((steps > 0) & (steps < 0.05)))):
        days = (numbers - SPREADSHEET_DAYS) * DAY
        whole = np.round(days)  # six decimals of a day are a twentieth of a second
        return Timestamps.from_seconds(whole if np.abs(days - whole).max() < 0.05 else np.round(days, 3))
    if unit is None:
        notes.add_note(f"Column {column.name!r} states no unit, and is read as seconds")
    return _add_start_time(np.round(numbers * (unit or 1), 3), start, date_order, notes)


def _add_start_time(
    elapsed: Floats, start: str, date_order: str | None, notes: ReadNotes, whole_days: bool = False
) -> Timestamps:
    (origin,), (swap,), (flags,) = parse_timestamps(from_strings([start]))
    if np.isnan(origin) or (swap and not date_order):
        reason = (
            f"The date {start} may have the day or the month first (--date-order says which)"
            if swap
            else "The log gives no date"
        )
        notes.add_note(f"{reason}, so times count from 1970-01-01: durations are right, dates and tours are not")
        return Timestamps.from_seconds(elapsed, ZONED)
    notes.add_note(f"Times count from {start}, which the file's header gives")
    origin += float(swap) * DAY * (date_order == "mdy")
    return Timestamps.from_seconds(elapsed + (origin // DAY * DAY if whole_days else origin), flags & ZONED)


def _parse_numeric_dates(numbers: Floats, clock: TimeColumn) -> Floats:
    """Parse YYYYMMDD, WITS's YYMMDD, or a spreadsheet's days."""
    packed = _unpack_dates(numbers)
    if numbers.max() < 60_000 and (clock.cell_type is not CellType.NUMBER or np.isnan(packed).any()):
        return (numbers - SPREADSHEET_DAYS) * DAY
    return packed


def _parse_numeric_clock(column: TimeColumn, numbers: Floats) -> Floats:
    """Parse a time of day: in the unit of `column`, or a fraction of a day, WITS's hhmmss, or seconds."""
    unit = column.get_unit_seconds()
    if unit not in (None, 1, DAY):
        return np.round(numbers * unit, 6)
    if unit == DAY or (unit is None and numbers.max() < 1):
        return np.round(numbers * DAY, 1)
    packed, steps = _unpack_clock(numbers), np.abs(np.diff(numbers))
    is_packed = np.isnan(packed).mean() <= 0.1
    if is_packed and unit and numbers.max() <= DAY and len(steps):  # LAS files label hhmmss as seconds too
        is_packed = np.abs(np.diff(packed)).std() < steps.std()
    may_be_hours = unit is None and numbers.max() <= 24 and np.any(numbers % 1) and np.all(steps[:1000] < 0.2)
    if may_be_hours or not (is_packed or numbers.max() <= DAY):
        raise RigstateError(
            f"column {column.name!r} holds times of day up to {numbers.max():,.10g} in no known unit; "
            f"give it as in --map 'time={column.name}:{'h' if may_be_hours else 'ms'}'"
        )
    return packed if is_packed else numbers


def _unpack_dates(numbers: Floats) -> Floats:
    digits = np.clip(numbers, 0, 1e8).astype(np.int64)
    days, is_valid = compute_epoch_days(digits // 10_000, digits // 100 % 100, digits % 100)
    return np.where(is_valid, days * DAY, np.nan)


def _unpack_clock(numbers: Floats) -> Floats:
    hour, minute, second = numbers // 10_000, numbers // 100 % 100, numbers % 100
    return np.where(
        (hour >= 0) & (hour < 24) & (minute < 60) & (second < 60), hour * 3600 + minute * 60 + second, np.nan
    )
