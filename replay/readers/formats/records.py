"""Splits delimited lines into columns of text, for CSV, LAS and WITSML."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rigstate.core.arrow import from_strings, to_numpy
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.sheet import RowBlock, map_parallel

BLOCK_BYTES = 1 << 19  # split at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class RecordSplitter:
    """Splits the data rows of one delimited table."""

    location: str
    separator: str
    width: int  # cells in most rows
    first_row: int  # its number in the file
    notes: ReadNotes
    heading_count: int  # cells that have a heading
    ends_in_free_text: bool = False  # the last named column is free text, which may hold separators
    quoted: bool = True  # whether the format has quoting
    has_rig_names: bool = False  # `null` may then be a name, and not a missing value

    def read_blocks(self, chunks: Iterable[bytes], indices: Sequence[int]) -> Iterator[RowBlock]:
        """Yield the columns at `indices`, a block for each of `chunks`."""
        row = self.first_row
        for chunk, cells in map_parallel(partial(self._split_regular_rows, indices), chunks):
            if cells is None:
                cells = self._split_ragged_rows(indices, chunk, row)
            yield _drop_empty_rows(RowBlock(np.arange(row, row + len(cells[0])), cells))
            row += len(cells[0])

    def split_line(self, line: str) -> list[str]:
        """Return the trimmed cells of one `line`."""
        return [cell.strip() for cell in next(self._split_text(line), None) or [""]]

    def _split_text(self, text: str) -> Iterator[list[str]]:
        try:
            yield from csv.reader(
                io.StringIO(text, newline=""),
                delimiter=self.separator,
                skipinitialspace=self.separator != " ",
                quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            )
        except csv.Error as error:
            raise make_long_cell_error(self.location, error) from None

    def _split_regular_rows(self, indices: Sequence[int], chunk: bytes) -> tuple[bytes, list[pa.Array] | None]:
        names = [str(index) for index in dict.fromkeys(indices)]
        # Blank lines are normally kept, so that rows keep their numbers.
        mostly_blank = chunk[::1000].count(b"\n") > 500
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(chunk),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=BLOCK_BYTES, column_names=list(map(str, range(self.width)))
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, ignore_empty_lines=mostly_blank, quote_char=self.quoted and '"'
                ),
                arrow_csv.ConvertOptions(
                    include_columns=names,
                    include_missing_columns=True,
                    column_types=dict.fromkeys(names, pa.string()),
                    check_utf8=False,
                    null_values=[""] if self.has_rig_names else ["", "null", "NULL"],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return chunk, None
        if b'"' in chunk and table.num_rows < np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")):
            return chunk, None  # a quote spans lines, so it may be unclosed
        return b"", [table[str(index)].combine_chunks() for index in indices]

    def _split_ragged_rows(self, indices: Sequence[int], chunk: bytes, first_row: int) -> list[pa.Array]:
        """Pad short rows. Blank long rows, because their cells may have shifted."""
        columns: list[list[str]] = [[] for _ in indices]
        too_long = []
        for number, row in enumerate(self._split_text(chunk.decode(errors="replace")), first_row):
            self._check_quotes(row, number)
            if (
                len(row) > self.heading_count
                and any(map(str.strip, row[self.heading_count :]))
                and not self.ends_in_free_text
            ):
                too_long.append(number)
                row = []
            for column, index in zip(columns, indices, strict=True):
                column.append(row[index] if index < len(row) else "")
        if len(too_long) > max(1, len(columns[0]) / 10):
            raise RigstateError(
                f"{self.location}, row {too_long[0]}: there are more cells than the {self.heading_count} headings"
            )
        self.notes.add_rows(np.array(too_long), "row(s) with more cells than headings dropped")
        return [from_strings(column) for column in columns]

    def _check_quotes(self, row: list[str], number: int) -> None:
        quoted_lines = (line for cell in row if "\n" in cell for line in cell.split("\n")[1:])
        if any(line.count(self.separator) >= max(self.width - 1, 2) and line[:1].isdigit() for line in quoted_lines):
            raise RigstateError(f"{self.location}, row {number}: a quote opens and does not close; remove it")


def _drop_empty_rows(block: RowBlock) -> RowBlock:
    """Drop the rows with no cells, of which a spreadsheet may save a million."""
    if not all(cells.null_count for cells in block.cells):
        return block
    nonempty = reduce(pc.or_, (cells.is_valid() for cells in block.cells))
    return RowBlock(block.rows[to_numpy(nonempty)], [cells.filter(nonempty) for cells in block.cells])


def make_long_cell_error(location: str, error: csv.Error) -> RigstateError:
    """Return the error to raise for a csv module `error` in the file at `location`."""
    return RigstateError(f"{location}: a cell is too long, or a quote opens and does not close ({error})")
