"""Reads CSV and similar files, whose cells are separated by commas, semicolons, tabs or vertical bars."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import classify_cell, infer_column_types, infer_decimal_mark
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.formats.header import HEADER_SEARCH_ROWS, SAMPLE_ROWS, TableHeader, find_header
from rigstate.replay.readers.formats.last_line import drop_incomplete_line
from rigstate.replay.readers.formats.records import RecordSplitter, make_long_cell_error
from rigstate.replay.readers.formats.streams import InputFile, iterate_lines, make_encoding_error
from rigstate.replay.readers.names import get_role
from rigstate.replay.readers.sheet import MAX_COLUMNS, CellType, NotALogError, Sheet

SEPARATORS = ",;\t|"


class _Layout(NamedTuple):
    separator: str
    header: TableHeader
    sample: list[list[str]]  # the first data rows
    header_line_count: int


def read_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield the one table of `source`."""
    location, chunks = str(source.path), iterate_lines(source)
    first = next(chunks, b"")
    if first.count(b"\n", 0, 1 << 16) < 3:  # the only data row may be the unterminated last line
        first += next(chunks, b"")
    lines = first[: 1 << 21].splitlines(keepends=True)[: HEADER_SEARCH_ROWS + SAMPLE_ROWS]
    layout = _find_layout(source, b"".join(lines).decode(errors="replace"))
    if layout is None:
        yield NotALogError(f"{location}: not a table with a header row of column names")
        return
    separator, header, sample, header_line_count = layout
    sample_text = b"".join(lines[header_line_count:]).decode(errors="replace")
    padding = [""] * _has_row_names(header.names, sample, sample_text)
    names, units = padding + header.names, padding + header.units
    fitting_rows = [row for row in sample if any(row) and not any(row[len(names) :])]
    widths = Counter(map(len, fitting_rows))
    width = max(widths, key=lambda width: (widths[width], width), default=len(names))
    cell_types, notes = infer_column_types(sample, len(names)), ReadNotes()
    rig_indices = [index for index, name in enumerate(names) if get_role(name) == "rig"]
    splitter = RecordSplitter(
        location,
        separator,
        width,
        header.data_start + 1,
        notes,
        len(names),
        ends_in_free_text=cell_types[-1] in (CellType.TEXT, CellType.EMPTY)
        and names[-1] != ""
        and 2 * len(fitting_rows) >= sum(map(any, sample)),
        has_rig_names=bool(rig_indices),
    )
    data_chunks = filter(None, chain([first[sum(map(len, lines[:header_line_count])) :]], chunks))
    data = drop_incomplete_line(data_chunks, source, splitter.split_line, width)
    default_mark = "." if separator == "," and '"' not in sample_text else None
    yield Sheet(
        location,
        names,
        units,
        cell_types,
        partial(splitter.read_blocks, data),
        infer_decimal_mark(chain.from_iterable(sample)) or default_mark,
        has_exact_names=bool(rig_indices) and _is_quoted(sample_text, separator, rig_indices[0]),
        escapes_formulas=True,
        notes=notes,
    )


def _find_layout(source: InputFile, text: str) -> _Layout | None:
    if max(map(text.partition("\n")[0].partition("\r")[0].count, SEPARATORS)) > MAX_COLUMNS:
        raise RigstateError(f"{source.path}: over {MAX_COLUMNS:,} columns, which is more than any log has")
    try:
        layouts = [layout for separator in SEPARATORS if (layout := _try_separator(text, separator))]
    except csv.Error as error:
        raise make_long_cell_error(str(source.path), error) from None
    layout = max(layouts, key=lambda layout: layout.header.score, default=None)
    headings = "".join(layout.header.names) if layout else ""
    if any(sample.count("\ufffd") > len(sample) * limit for sample, limit in ((text, 0.1), (headings, 0.25))):
        raise make_encoding_error(source.path, "cp1251 (Cyrillic), gbk (Chinese) or cp1252 (Western)")
    return layout


def _try_separator(text: str, separator: str) -> _Layout | None:
    if separator != SEPARATORS[0] and separator not in text:
        return None
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, line_counts = [], []
    for row in islice(reader, HEADER_SEARCH_ROWS + SAMPLE_ROWS):
        rows.append([cell.strip() for cell in row[:MAX_COLUMNS]])
        line_counts.append(reader.line_num)
    header = find_header(rows)
    return header and _Layout(separator, header, rows[header.data_start :], line_counts[header.data_start - 1])


def _has_row_names(names: list[str], sample: list[list[str]], sample_text: str) -> bool:
    """Return whether each row starts with a name that has no heading, as R's `write.table` writes it."""
    rows = [row for row in sample if any(row)]
    if not rows or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    row_names = [row[0] for row in rows]
    if len(set(row_names)) < len(rows) or not all(map(str.isdecimal, row_names)):
        return False
    if sample_text.startswith('"') and sample_text.count('"') < 2 * len(rows) * len(rows[0]):
        return True  # R quotes row names, and not numbers
    if get_role(names[0]) in ("time", "date"):
        return classify_cell(rows[0][1]) in (CellType.TIMESTAMP, CellType.DATE, CellType.TIME_OF_DAY)
    return row_names == [str(number) for number in range(1, len(rows) + 1)]


def _is_quoted(sample_text: str, separator: str, index: int) -> bool:
    """Return whether column `index` of the first row is in quotes, which makes any padding part of its text."""
    cells = sample_text.partition("\n")[0].split(separator)
    return index < len(cells) and cells[index].startswith('"')
