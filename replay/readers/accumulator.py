"""Accumulates the blocks of sheets into arrays, in little more memory than the arrays themselves."""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Floats, Integers
from rigstate.core.arrow import from_numpy
from rigstate.core.errors import RigstateError
from rigstate.core.labels import is_missing_label
from rigstate.core.mapped_arrays import ArrayBuilder
from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers.cells import encode_texts, find_nonempty_rows, parse_number, parse_numbers
from rigstate.replay.readers.columns import ReadPlan
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.names import normalize_name
from rigstate.replay.readers.nulls import is_null_code
from rigstate.replay.readers.rig_names import RowOwner, decode_rig_names
from rigstate.replay.readers.sheet import RowBlock, Sheet, map_parallel, prefix_errors
from rigstate.replay.readers.times.columns import TIME_FORMAT_HINT
from rigstate.replay.readers.times.timestamps import Timestamps

_ACTIVITY_CODES = {normalize_name(activity): code for code, activity in enumerate(ACTIVITIES)}


class Codebook:
    """The row owners and the user-defined classes of a log, each with a code in order of appearance."""

    def __init__(self) -> None:
        self.owners: dict[RowOwner, int] = {}
        self.classes: dict[str, int] = {}


class _ParsedBlock(NamedTuple):
    block: RowBlock  # the rows that have a time, with their rig and label cells
    timestamps: list[Timestamps]
    values: Floats
    invalid_rows: list[Integers]  # for each source, the rows whose cell is not a number
    untimed_rows: Integers  # non-empty rows with no time


class TableAccumulator:
    """The rows of every sheet that is read by `plan`. `location` names the first of those sheets."""

    def __init__(self, plan: ReadPlan, location: str, codebook: Codebook, notes: ReadNotes) -> None:
        self.plan, self.location, self.row_count = plan, location, 0
        self._codebook, self._notes = codebook, notes
        self._builders: defaultdict[Hashable, ArrayBuilder] = defaultdict(ArrayBuilder)
        self._invalid_counts, self._untimed_count = np.zeros(len(plan.sources), np.int64), 0

    def read_sheet(self, sheet: Sheet, indices: list[int]) -> None:
        """Append the rows of `sheet`, whose columns at `indices` are those of the plan."""
        for parsed in map_parallel(partial(_parse_block, self.plan, sheet, indices), sheet.read_blocks(indices)):
            rows, cells = parsed.block
            self.row_count += len(rows)
            self._count_invalid_cells(parsed)
            self._builders["values"].append(parsed.values)
            for column, timestamps in enumerate(parsed.timestamps):
                for field, array in timestamps._asdict().items():
                    self._builders[column, field].append(array)
            self._builders["owners"].append(self._encode_owners(sheet, cells, len(rows)))
            if self.plan.has_label:
                self._builders["labels"].append(self._encode_labels(sheet, cells[-1], rows))
        self._notes.merge(sheet.notes)

    def check_readable(self) -> None:
        """Reject a required column in which most cells are invalid."""
        if self._untimed_count > self.row_count:
            raise RigstateError(f"most of column {self.plan.times[-1].name!r} is not times; {TIME_FORMAT_HINT}")
        targets = [source.target for source in self.plan.sources]
        for source, invalid_count in zip(self.plan.sources, self._invalid_counts, strict=True):
            is_required = source.target in CHANNELS or not self.plan.is_rig_log
            if is_required and invalid_count > self.row_count // 2 and targets.count(source.target) == 1:
                raise RigstateError(f"most of column {source.heading!r} is not numbers; each cell must hold just one")

    def take_values(self) -> Floats:
        """Remove and return the values, with a column for each source of the plan."""
        return self._builders.pop("values").finish()

    def take_timestamps(self) -> list[Timestamps]:
        """Remove and return the parsed cells of each time column of the plan."""
        return [
            Timestamps._make(self._builders.pop((column, field)).finish() for field in Timestamps._fields)
            for column in range(len(self.plan.times))
        ]

    def take_codes(self, name: str) -> Integers:
        """Remove and return each row's code. `name` is "owners" or "labels"."""
        return self._builders.pop(name).finish()

    def _count_invalid_cells(self, parsed: _ParsedBlock) -> None:
        self._untimed_count += len(parsed.untimed_rows)
        self._invalid_counts += [len(rows) for rows in parsed.invalid_rows]
        self._notes.add_rows(parsed.untimed_rows, "row(s) with no readable time dropped")
        for source, rows in zip(self.plan.sources, parsed.invalid_rows, strict=True):
            self._notes.add_rows(rows, f"cell(s) of column {source.heading!r} with no number, read as missing")

    def _encode_owners(self, sheet: Sheet, cells: list[pa.Array], row_count: int) -> Integers:
        codes, rigs = decode_rig_names(cells[0], sheet) if self.plan.has_rig else (np.zeros(row_count, np.intp), [""])
        if any("\ufffd" in rig for rig in rigs):
            self._notes.add_note("A rig's name is not UTF-8, so rigs with similar names may merge; give --encoding")
        owners = self._codebook.owners
        return np.array([owners.setdefault(RowOwner(rig, sheet.well), len(owners)) for rig in rigs], np.int32)[codes]

    def _encode_labels(self, sheet: Sheet, cells: pa.Array, rows: Integers) -> Integers:
        codes, names = encode_texts(cells)
        classes, labels = self._codebook.classes, np.full(len(names), UNKNOWN, np.int32)
        for code, name in enumerate(names):
            if is_missing_label(name):
                continue
            if not self.plan.is_rig_log:
                labels[code] = classes.setdefault(name, len(classes))
            elif normalize_name(name) in _ACTIVITY_CODES:
                labels[code] = _ACTIVITY_CODES[normalize_name(name)]
            else:
                row = rows[np.argmax(codes == code)]
                raise RigstateError(f"{sheet.location}, row {row}: {name[:40]!r} is not one of {', '.join(ACTIVITIES)}")
        return labels[codes]


def _parse_block(plan: ReadPlan, sheet: Sheet, indices: list[int], block: RowBlock) -> _ParsedBlock:
    """Thread-safe."""
    first, last, mark = len(plan.times), len(plan.times) + len(plan.sources), sheet.decimal_mark
    with prefix_errors(sheet.location):
        times = [column.read(cells, mark) for column, cells in zip(plan.times, block.cells, strict=False)]
        numbers = [parse_numbers(cells, mark) for cells in block.cells[first:last]]
    by_column = np.array([column for column, _ in numbers], dtype=float)
    _replace_null_codes(by_column, [sheet.nulls[index] for index in indices[first:last] if sheet.nulls])
    is_timed = (
        np.all([np.isfinite(time.seconds) for time in times], axis=0) if times else find_nonempty_rows(block.cells)
    )
    invalid_rows = [block.rows[invalid[is_timed[invalid]]] for _, invalid in numbers]
    if is_timed.all():
        return _ParsedBlock(
            RowBlock(block.rows, block.cells[last:]), times, by_column.T.copy(), invalid_rows, block.rows[:0]
        )
    timed = RowBlock(block.rows[is_timed], [cells.filter(from_numpy(is_timed)) for cells in block.cells[last:]])
    times = [Timestamps._make(array[is_timed] for array in column) for column in times]
    untimed_rows = block.rows[~is_timed & find_nonempty_rows(block.cells)]
    return _ParsedBlock(timed, times, by_column.T[is_timed], invalid_rows, untimed_rows)


def _replace_null_codes(by_column: Floats, declared: list[str]) -> None:
    """Headers often declare one null value while the data hold another, so the common ones are replaced as well."""
    by_column[is_null_code(by_column)] = np.nan
    for column, null in zip(by_column, declared, strict=False):
        if number := parse_number(null, "."):
            column[column == number] = np.nan
