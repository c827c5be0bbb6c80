"""Decides which of a sheet's columns to read, and as what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.replay.readers.roles import BIT, HOLE, Roles, find_column, find_column_roles, format_names
from rigstate.replay.readers.sheet import CellType, NotALogError, Sheet, make_depth_index_error
from rigstate.replay.readers.times.columns import TIME_FORMAT_HINT, TimeColumn

MAX_CANDIDATES = 4  # columns read for one channel, to find a live one


class ColumnSource(NamedTuple):
    """A column of the file that may supply a column of the log."""

    target: str  # a channel, or the name of another numeric column
    heading: str
    unit: str  # empty if unstated
    trusted: bool = False  # --map or a canonical name gave the unit, so its range is not checked


class ReadPlan(NamedTuple):
    """The columns to read from a sheet. Sheets with equal plans are fragments of one table."""

    times: tuple[TimeColumn, ...]  # none, one, or a date and a time of day
    sources: tuple[ColumnSource, ...]  # each channel's preferred column first
    is_rig_log: bool  # all the channels are requested, so labels are activities
    has_rig: bool
    has_label: bool
    start: str


def plan_reading(
    sheet: Sheet, mapping: Sequence[str], requested: Sequence[str] | None, label: str | None
) -> tuple[ReadPlan, list[int]]:
    """Return the plan for `sheet`, and its column indices: the times, the sources, the rig and the label.

    `mapping` holds the --map entries; `requested` and `label` are as `columns` and `label` in `read_logs`.
    """
    if all(cell_type is CellType.EMPTY for cell_type in sheet.cell_types):
        raise NotALogError(f"{sheet.location}: there are no rows under the header")
    found = find_column_roles(sheet, mapping)
    channels = _select_channels(found, requested)
    times = _find_time_columns(sheet, found)
    if channels:
        _check_is_rig_log(sheet, found, times)
    sources = [
        (index, ColumnSource(channel, sheet.names[index], meaning.unit, meaning.rank <= 0))
        for channel in channels
        for index, meaning in found[channel][:MAX_CANDIDATES]
    ]
    rig = [column.column_index for column in found["rig"][:1]]
    labels = [index for index in [find_column(sheet.names, label) if label else None] if index is not None]
    used = {*times, *rig, *labels, *(index for index, source in sources if source.target in CHANNELS)}
    sources += [pair for pair in _find_other_sources(sheet, requested, used) if pair[1].target not in channels]
    if not sources:
        raise NotALogError(
            f"{sheet.location}: no column {f'is called {requested[0]!r}' if requested else 'holds numbers'}"
        )
    units = {column.column_index: column.meaning.unit for column in found["time"] + found["date"]}
    clock = tuple(
        TimeColumn(sheet.names[index], units.get(index, sheet.units[index]), sheet.cell_types[index]) for index in times
    )
    plan = ReadPlan(
        clock,
        tuple(source for _, source in sources),
        len(channels) >= len(CHANNELS),
        bool(rig),
        bool(labels),
        sheet.start,
    )
    return plan, [*times, *(index for index, _ in sources), *rig, *labels]


def _select_channels(found: Roles, requested: Sequence[str] | None) -> Sequence[str]:
    """Return the channels to look for. With `requested` None, one column called `torque` is not a rig log."""
    if requested is not None:
        known = ALL_CHANNELS if set(CHANNELS) <= set(requested) else CHANNELS
        return [name for name in requested if name in known]
    ranks = [found[channel][0].meaning.rank for channel in CHANNELS if found[channel]]
    return ALL_CHANNELS if len(ranks) >= 3 or min(ranks, default=1) <= 0 else ()


def _find_time_columns(sheet: Sheet, found: Roles) -> list[int]:
    """Return a timestamp column, or a date and a time-of-day column, by name and then by cell type."""
    time_indices, date_indices = ([column.column_index for column in found[role]] for role in ("time", "date"))

    def find_first(cell_type: CellType, indices: Sequence[int]) -> list[int]:
        return [index for index in indices if sheet.cell_types[index] is cell_type][:1]

    all_indices = [*time_indices, *date_indices, *range(len(sheet.names))]
    date = find_first(CellType.DATE, [*date_indices, *all_indices]) or find_first(CellType.NUMBER, date_indices)
    clock = find_first(CellType.TIME_OF_DAY, all_indices)
    numeric_time = find_first(CellType.NUMBER, time_indices)
    choices = (
        find_first(CellType.TIMESTAMP, time_indices + date_indices),
        date + clock if date and clock else [],
        find_first(CellType.TIMESTAMP, all_indices),
        date + numeric_time if date and numeric_time else [],
        numeric_time,
        clock,
        date,
    )
    return next((indices for indices in choices if indices), [])


def _check_is_rig_log(sheet: Sheet, found: Roles, times: list[int]) -> None:
    depths = found[BIT] + found[HOLE] + found["either_depth"]
    if not times and (named := found["time"] + found["date"]):
        name = sheet.names[named[0].column_index]
        raise NotALogError(f"{sheet.location}: cannot read the times in column {name!r}; {TIME_FORMAT_HINT}")
    if not times and any(column.column_index < 2 for column in depths):
        raise make_depth_index_error(sheet.location)
    if not any(found[channel] for channel in CHANNELS):
        raise NotALogError(
            f"{sheet.location}: no rig channel is among its columns ({format_names(sheet.names)}); "
            "name them with --map CHANNEL=COLUMN[:UNIT]"
        )
    if not times:
        raise NotALogError(f"{sheet.location}: no column holds times; name one with --map time=COLUMN")
    if depths and not found[BIT] and not found[HOLE]:
        name = sheet.names[depths[0].column_index]
        raise RigstateError(
            f"{sheet.location}: column {name!r} may be the bit's depth or the hole's; "
            f"give --map '{BIT}={name}' or --map '{HOLE}={name}'"
        )


def _find_other_sources(
    sheet: Sheet, requested: Sequence[str] | None, used: set[int]
) -> list[tuple[int, ColumnSource]]:
    """Return the columns read without conversion: those `requested`, or else all that may be numeric."""
    if requested is None:
        numeric = (
            index for index, cell_type in enumerate(sheet.cell_types) if cell_type in (CellType.NUMBER, CellType.EMPTY)
        )
        names = [sheet.names[index] for index in numeric if index not in used]
        requested = list(dict.fromkeys(name for name in names if name and not re.fullmatch(r"Unnamed: \d+", name)))
    indices = ((find_column(sheet.names, name), name) for name in requested if name not in CHANNELS)
    return [(index, ColumnSource(name, sheet.names[index], "")) for index, name in indices if index is not None]
