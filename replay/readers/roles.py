"""Finds a sheet's columns: by name, and by the role that their headings or --map give them."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import ALL_CHANNELS, BIT_DEPTH, CHANNELS, HOLE_DEPTH
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.names import (
    ColumnMeaning,
    apply_unit,
    extract_unit,
    normalize_name,
    parse_unit_cell,
    recognize_heading,
)
from rigstate.replay.readers.sheet import Sheet

BIT, HOLE = CHANNELS[BIT_DEPTH], CHANNELS[HOLE_DEPTH]
_ROLES = (*ALL_CHANNELS, "time", "date", "rig")


class ColumnMatch(NamedTuple):
    """A column that may fill a role."""

    column_index: int
    meaning: ColumnMeaning


type Roles = dict[str, list[ColumnMatch]]


def find_column(names: Sequence[str], name: str) -> int | None:
    """Return the index of `name` in `names`: an exact match, or else one that ignores case and punctuation."""
    for normalize in (str, normalize_name):
        normalized = [normalize(heading) for heading in names]
        if normalize(name) and normalize(name) in normalized:
            return normalized.index(normalize(name))
    return None


def describe_missing_column(location: str, names: Sequence[str], name: str) -> str:
    """Return the error message for a column `name` that is not among the `names` at `location`."""
    nearest = get_close_matches(name, names, n=3)
    hint = f"the nearest are {format_names(nearest)}" if nearest else f"it has {format_names(names)}"
    return f"{location}: no column is called {name!r}; {hint}"


def format_names(names: Sequence[str]) -> str:
    """Format the first 12 of `names` for a message."""
    quoted = [repr(name[:40]) for name in names if name]
    return ", ".join(quoted[:12]) + (", ..." if len(quoted) > 12 else "")


def find_unmatched_entries(sheet: Sheet, mapping: Sequence[str]) -> dict[str, str]:
    """Return an error message for each entry of `mapping` whose column is not in `sheet`."""
    columns = {entry: _parse_map_entry(sheet, entry)[1] for entry in mapping}
    missing = (entry for entry, column in columns.items() if column and _find_mapped_column(sheet, column) is None)
    return {entry: describe_missing_column(sheet.location, sheet.names, columns[entry]) for entry in missing}


def find_column_roles(sheet: Sheet, mapping: Sequence[str]) -> Roles:
    """Return each role's candidate columns in `sheet`, best first. `mapping` overrides the headings."""
    mapped = _find_mapped_roles(sheet, mapping)
    taken = {column.column_index for columns in mapped.values() for column in columns}
    found: Roles = {role: [] for role in (*_ROLES, "either_depth")}
    for index, name in enumerate(sheet.names):
        if index not in taken and (
            meaning := _recognize_column(name, sheet.descriptions[index] if sheet.descriptions else "")
        ):
            meaning = apply_unit(meaning, parse_unit_cell(sheet.units[index]))
            if meaning.role == "flow_out_lpm" and get_unit_factor("flow_out_percent", meaning.unit):
                meaning = meaning._replace(role="flow_out_percent")
            found[meaning.role].append(ColumnMatch(index, meaning))
    for role, columns in found.items():
        canonical = [column for column in columns if role in ALL_CHANNELS and sheet.names[column.column_index] == role]
        columns[:] = canonical or sorted(columns, key=lambda column: column.meaning.rank)
    found |= mapped
    if bool(found[BIT]) != bool(found[HOLE]) and (other := HOLE if found[BIT] else BIT) not in mapped:
        found[other] = found["either_depth"]
    return found


def _recognize_column(name: str, description: str) -> ColumnMeaning | None:
    """Use `description` only if `name` is unknown or ambiguous, and rank it below any name."""
    named, described = recognize_heading(name), recognize_heading(description)
    if described is None or (named and (named.role != "either_depth" or described.role not in (BIT, HOLE))):
        return named
    return described._replace(rank=described.rank + 2000)


def _find_mapped_roles(sheet: Sheet, mapping: Sequence[str]) -> Roles:
    """Return the roles that `mapping` sets. A role mapped to no column gets no candidates."""
    mapped: Roles = {}
    for role, column, unit in (_parse_map_entry(sheet, entry) for entry in mapping):
        if not column:
            mapped[role] = []
        elif (index := _find_mapped_column(sheet, column)) is not None:
            stated = unit or parse_unit_cell(sheet.units[index]) or extract_unit(sheet.names[index])
            mapped[role] = [ColumnMatch(index, ColumnMeaning(role, -1 if unit else 1, stated))]
    return mapped


def _parse_map_entry(sheet: Sheet, entry: str) -> tuple[str, str, str]:
    """Return the role, column and unit of `entry`. A channel may have any of its names, and a heading a colon."""
    name, equals, column = (part.strip() for part in entry.partition("="))
    meaning = recognize_heading(name)
    if not equals or meaning is None or meaning.role not in _ROLES:
        raise RigstateError(f"--map {entry}: write CHANNEL=COLUMN[:UNIT], where CHANNEL is one of {', '.join(_ROLES)}")
    if ":" not in column or column.casefold() in (heading.casefold() for heading in sheet.names):
        return meaning.role, column, ""
    column, _, unit = column.rpartition(":")
    return meaning.role, column, unit.strip()


def _find_mapped_column(sheet: Sheet, column: str) -> int | None:
    """Return the index of `column`, which may omit the unit in its heading."""
    index = find_column(sheet.names, column)
    without_units = [name.rpartition(unit)[0] if (unit := extract_unit(name)) else name for name in sheet.names]
    return find_column(without_units, column) if index is None else index
