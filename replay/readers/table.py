"""Reads a small table, such as labelled intervals or couples' ratings, as people and spreadsheets save it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Floats, Integers
from rigstate.core.arrow import from_numpy
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import BLANKS, encode_texts, find_nonempty_rows, parse_numbers
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.formats import iterate_sheets
from rigstate.replay.readers.formats.streams import InputFile
from rigstate.replay.readers.names import extract_unit, parse_unit_cell
from rigstate.replay.readers.options import NO_OPTIONS, ReadOptions, check_encoding
from rigstate.replay.readers.rig_names import decode_rig_names
from rigstate.replay.readers.roles import describe_missing_column, find_column
from rigstate.replay.readers.sheet import CellType, NotALogError, Sheet, prefix_errors
from rigstate.replay.readers.times.columns import TimeColumn, resolve_times
from rigstate.replay.readers.times.timestamps import ZONED, Timestamps
from rigstate.replay.readers.times.zones import convert_to_utc


@dataclass(frozen=True)
class Table:
    """Columns are requested by name, in any case or spacing. An invalid cell raises an error that names its row."""

    rows: Integers  # each row's number in the file; empty rows are left out
    _sheet: Sheet
    _cells: list[pa.Array]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return find_column(self.names, name) is not None

    @property
    def location(self) -> str:
        """The file, and the sheet of a workbook, for messages."""
        return self._sheet.location

    @property
    def names(self) -> tuple[str, ...]:
        """The column headings."""
        return tuple(self._sheet.names)

    def holds_numbers(self, name: str) -> bool:
        """Return whether most cells of column `name` are numbers."""
        return self._sheet.cell_types[self._find_index(name)] is CellType.NUMBER

    def select(self, indices: Integers) -> Table:
        """Return the table with only the rows at `indices`."""
        return replace(self, rows=self.rows[indices], _cells=[cells.take(from_numpy(indices)) for cells in self._cells])

    def get_texts(self, name: str) -> list[str]:
        """Return the cells of column `name`, trimmed; empty for a blank."""
        codes, texts = encode_texts(self._cells[self._find_index(name)])
        return [texts[code] for code in codes]

    def get_rig_names(self, name: str) -> list[str]:
        """Return the cells of column `name` as a log's `rig` column gives them; empty for a blank."""
        codes, names = decode_rig_names(self._cells[self._find_index(name)], self._sheet)
        return [names[code] for code in codes]

    def parse_numbers(self, name: str) -> Floats:
        """Return the numbers in column `name`; NaN for a blank or a marker such as NA."""
        cells = self._cells[self._find_index(name)]
        with prefix_errors(f"{self.location}, column {name!r}"):
            numbers, invalid = parse_numbers(cells, self._sheet.decimal_mark)
        self._reject_cells(name, np.union1d(invalid, np.flatnonzero(np.isinf(numbers))), "a number")
        return numbers.copy()

    def parse_times(self, *names: str, options: ReadOptions = NO_OPTIONS) -> list[Floats]:
        """Return seconds since 1970 for each column in `names`; NaN for a blank.

        The columns share one day-month order. `options` gives that order and the zone.
        """
        columns = [self._make_time_column(name) for name in names]
        read = [column.read(self._cells[self._find_index(column.name)], self._sheet.decimal_mark) for column in columns]
        for name, timestamps in zip(names, read, strict=True):
            invalid = np.flatnonzero(np.isnan(timestamps.seconds))
            texts = self.select(invalid).get_texts(name)
            self._reject_cells(name, invalid[np.array([text not in BLANKS for text in texts], bool)], "a date and time")
        joined = Timestamps._make(np.column_stack(field).ravel() for field in zip(*read, strict=True))
        seconds = joined.seconds
        if (is_present := np.isfinite(seconds)).any():
            with prefix_errors(self.location):
                known = Timestamps._make(field[is_present] for field in joined)
                resolved = resolve_times(columns[:1], [known], options.date_order, "", ReadNotes())
            zone = options.get_zone()
            seconds[is_present] = (
                convert_to_utc(resolved.seconds, resolved.flags & ZONED > 0, zone) if zone else resolved.seconds
            )
        return list(seconds.reshape(len(self), len(names)).T.copy())

    def _make_time_column(self, name: str) -> TimeColumn:
        index = self._find_index(name)
        unit = parse_unit_cell(self._sheet.units[index]) or extract_unit(self.names[index])
        return TimeColumn(self.names[index], unit, self._sheet.cell_types[index])

    def _find_index(self, name: str) -> int:
        index = find_column(self.names, name)
        if index is None:
            raise RigstateError(describe_missing_column(self.location, self.names, name))
        return index

    def _reject_cells(self, name: str, indices: Integers, expected: str) -> None:
        if len(indices):
            cell = self.select(indices[:1]).get_texts(name)[0]
            row = self.rows[indices[0]]
            raise RigstateError(f"{self.location}, row {row}: {cell[:40]!r} in column {name!r} is not {expected}")


def read_table(path: str | Path, columns: tuple[str, ...] = (), encoding: str | None = None) -> Table:
    """Read the table at `path`, whose text is in `encoding` (UTF-8 by default).

    Of several sheets, the one with most of `columns` is read, and then the one with most cells.
    """
    if encoding:
        check_encoding(encoding)
    found = [
        sheet if isinstance(sheet, NotALogError) else _load_table(sheet)
        for sheet in iterate_sheets(InputFile(Path(path), encoding))
    ]
    tables = [table for table in found if isinstance(table, Table)]
    if not tables:
        raise RigstateError(str(found[0]) if found else f"{path}: there is no table in it")
    return max(tables, key=lambda table: (sum(name in table for name in columns), len(table) * len(table.names)))


def _load_table(sheet: Sheet) -> Table | NotALogError:
    blocks = list(sheet.read_blocks(range(len(sheet.names))))
    if problems := sheet.notes.format_notes():
        raise RigstateError(f"{sheet.location}: the table cannot be read in full. {problems[0]}")
    if blocks:
        cells = [pa.concat_arrays(column) for column in zip(*(block.cells for block in blocks), strict=True)]
        full_table = Table(np.concatenate([block.rows for block in blocks]), sheet, cells)
        if len(table := full_table.select(np.flatnonzero(find_nonempty_rows(cells)))):
            return table
    return NotALogError(f"{sheet.location}: there are no rows under the header")
