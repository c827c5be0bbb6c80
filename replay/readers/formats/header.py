"""Finds the header among a table's first rows, under any titles and above any row of units."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from rigstate.filters.drilling.units import is_unit
from rigstate.replay.readers.cells import classify_cell
from rigstate.replay.readers.names import parse_unit_cell, recognize_heading
from rigstate.replay.readers.sheet import CellType

HEADER_SEARCH_ROWS = 200  # for the header
SAMPLE_ROWS = 500  # for the kinds of the columns


class TableHeader(NamedTuple):
    """A table's column names and units."""

    names: list[str]
    units: list[str]
    data_start: int  # index of the first row of data
    score: tuple[int, ...]


def find_header(rows: Sequence[Sequence[str]]) -> TableHeader | None:
    """Return the first of `rows` with the highest score as the header; None if none can be a header."""
    scores: list[tuple[int, ...]] = []
    data_row_count = 0
    for index, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
        scores.append(_score_row(row, rows[index + 1 : index + 6]))
        data_row_count += _count_values(row[:20]) > 2
        if data_row_count > 5:
            break
    if not any(scores):
        return None
    best = scores.index(max(scores))
    names = [cell.strip("'\" \t").removeprefix("#").strip() for cell in rows[best]]
    units, start = [""] * len(names), best + 1
    for index, row in enumerate(takewhile(lambda row: not _count_values(row), rows[start : start + 3]), start):
        if _is_units_row(row):
            units, start = [*row, *units][: len(names)], index + 1
            break
    return TableHeader(names, units, start, max(scores))


def _score_row(row: Sequence[str], below: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """Count the channels that `row` names, its names with cells `below` them, and the values that follow."""
    nonempty = [cell for cell in row if cell]
    words = {cell for cell in nonempty if classify_cell(cell) is CellType.TEXT or recognize_heading(cell)}
    if 2 * len(words) <= _count_values(nonempty) or not words:
        return ()
    known = {meaning.role for word in words if (meaning := recognize_heading(word.removeprefix("#")))} - {"rig", "date"}
    following = next((row for row in below if _count_values(row) or not _is_units_row(row)), ())
    width = max(map(len, below), default=0) or len(words)
    return len(known) * (len(known) > 1), min(len(words), width), _count_values(following)


def _count_values(row: Sequence[str]) -> int:
    return sum(classify_cell(cell) not in (CellType.TEXT, CellType.EMPTY) for cell in row)


def _is_units_row(row: Sequence[str]) -> bool:
    nonempty = [cell for cell in row if cell]
    unit_count = sum(cell[0] in "([" or is_unit(cell) or not parse_unit_cell(cell) for cell in nonempty)
    return unit_count > 0 and (unit_count * 4 >= len(nonempty) or unit_count > 2)
