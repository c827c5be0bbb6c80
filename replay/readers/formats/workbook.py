"""Reads xlsx workbooks: each worksheet is a sheet, with its cells formatted as text."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from rigstate.core.arrow import from_strings
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import infer_column_types, infer_decimal_mark
from rigstate.replay.readers.formats.header import HEADER_SEARCH_ROWS, SAMPLE_ROWS, find_header
from rigstate.replay.readers.formats.streams import CHUNK_BYTES, InputFile, check_expansion
from rigstate.replay.readers.sheet import NotALogError, RowBlock, Sheet

MAX_WORKBOOK_BYTES = 4 << 30  # bytes, unpacked
MAX_EMPTY_CELLS = 20_000_000  # a worksheet is held as one rectangle, however few of its cells are filled
BLOCK_ROWS = 20_000


def read_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield a sheet for each worksheet of `source`."""
    file = source.path
    if not zipfile.is_zipfile(file):  # the index is written last
        yield NotALogError(f"{file}: the workbook is truncated, or still being written")
        return
    try:
        _check_size(file)
        with file.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            for name in names:
                location = f"{file}, sheet {name!r}" if len(names) > 1 else str(file)
                worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                if worksheet.height or len(names) == 1:
                    yield _make_sheet(location, worksheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
        raise RigstateError(f"{file}: the workbook is truncated or corrupt ({error})") from None


def _check_size(file: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(file, file.stat().st_size, unpacked)
        if unpacked > MAX_WORKBOOK_BYTES:
            raise RigstateError(f"{file}: unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB; save it as CSV")
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise RigstateError(f"{file}: a zip archive that is not an xlsx workbook; unpack it, or save it as xlsx")
        for member in archive.infolist():
            if _count_spanned_cells(archive, member) > MAX_EMPTY_CELLS + member.file_size // 4:
                raise RigstateError(f"{file}: a stray cell lies very far from the table; delete it, or save as CSV")


def _count_spanned_cells(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Return the area of the cell range in `member`. Reading it all also verifies its declared size."""
    rows, columns, tail = 1000, 1, b""
    with archive.open(member) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            text, tail = tail + chunk, chunk[-64:]
            for letters in set(re.findall(rb' r=["\']([A-Za-z]+)\d', text)):
                columns = max(columns, sum((letter & 31) * 26**power for power, letter in enumerate(letters[:7][::-1])))
            rows = max([rows, *map(int, re.findall(rb' r=["\'][A-Za-z]*(\d{4,12})', text))])
    return rows * columns


def _make_sheet(location: str, worksheet: CalamineSheet) -> Sheet | NotALogError:
    rows = worksheet.iter_rows() if worksheet.height else iter(())
    head = list(islice(rows, HEADER_SEARCH_ROWS + SAMPLE_ROWS))
    texts = [[_format_cell(cell, ".").strip() for cell in row] for row in head]
    header = find_header(texts)
    if header is None:
        return NotALogError(f"{location}: not a table with a header row of column names")
    start = header.data_start
    mark = infer_decimal_mark(cell for row in head[start:] for cell in row if isinstance(cell, str))
    if mark is None and any(isinstance(cell, float) and cell % 1 for row in head[start:] for cell in row):
        mark = "."
    blocks = partial(_read_blocks, chain(head[start:], rows), start + 1, mark or ".")
    return Sheet(
        location, header.names, header.units, infer_column_types(texts[start:], len(header.names)), blocks, mark
    )


def _read_blocks(rows: Iterator[list[Any]], first_row: int, mark: str, indices: Sequence[int]) -> Iterator[RowBlock]:
    while batch := list(islice(rows, BLOCK_ROWS)):
        cells = [from_strings([_format_cell(row[index], mark) for row in batch]) for index in indices]
        yield RowBlock(np.arange(first_row, first_row + len(batch)), cells)
        first_row += len(batch)


def _format_cell(cell: Any, decimal_mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    if isinstance(cell, timedelta):
        cell = (datetime.min + abs(cell) % timedelta(days=1)).time()
    if isinstance(cell, time):
        return _format_cell(datetime.combine(datetime(2000, 1, 1), cell), decimal_mark).partition(" ")[2]
    if isinstance(cell, datetime):  # held as a float of days, so a whole second may be a millisecond off
        shifted = cell + timedelta(milliseconds=2)
        return str(shifted.replace(microsecond=0) if shifted.microsecond <= 4000 else cell)
    return str(cell)
