"""Reads Parquet files, including the daemon's archive."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import encode_texts, infer_column_types
from rigstate.replay.readers.formats.header import SAMPLE_ROWS
from rigstate.replay.readers.formats.streams import InputFile
from rigstate.replay.readers.sheet import CellType, NotALogError, RowBlock, Sheet

ARCHIVE_VERSION = b"1"
MAX_ROWS_PER_BYTE = 100  # a column of distinct times alone takes more


def read_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield the flat columns of `source` as one sheet."""
    file = source.path
    if not _has_footer(file):
        yield NotALogError(f"{file}: the Parquet file is truncated, or still being written")
        return
    try:
        with ParquetFile(file, pre_buffer=False) as parquet:
            if parquet.metadata.num_rows > MAX_ROWS_PER_BYTE * max(file.stat().st_size, 10_000):
                raise RigstateError(f"{file}: unpacks to far more rows than a log of its size holds")
            if (parquet.schema_arrow.metadata or {}).get(b"rigstate.archive", ARCHIVE_VERSION) != ARCHIVE_VERSION:
                raise RigstateError(f"{file}: this archive is in a later format; upgrade rigstate")
            fields = [field for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
            names = [field.name for field in fields]
            cell_types = [_infer_cell_type(parquet, field) for field in fields]
            units = [(field.metadata or {}).get(b"unit", b"").decode(errors="replace") for field in fields]
            yield Sheet(
                str(file), names, units, cell_types, partial(_read_blocks, file, parquet, names), has_exact_names=True
            )
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise _make_corrupt_error(file, error) from None


def _has_footer(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.seek(-4, os.SEEK_END) > 0 and stream.read() == b"PAR1"


def _infer_cell_type(parquet: ParquetFile, field: pa.Field) -> CellType:
    if pa.types.is_timestamp(field.type) and field.type.tz:
        return CellType.TIMESTAMP
    if pa.types.is_floating(field.type) or pa.types.is_integer(field.type) or pa.types.is_decimal(field.type):
        return CellType.NUMBER
    for batch in parquet.iter_batches(SAMPLE_ROWS, columns=[field.name], use_threads=False):
        return infer_column_types([[text] for text in encode_texts(_normalize_column(batch.column(0)))[1]], 1)[0]
    return CellType.EMPTY


def _read_blocks(file: Path, parquet: ParquetFile, names: list[str], indices: Sequence[int]) -> Iterator[RowBlock]:
    requested, row = [names[index] for index in indices], 1
    try:
        for batch in parquet.iter_batches(columns=list(dict.fromkeys(requested)), use_threads=False):
            cells = [_normalize_column(batch.column(batch.schema.names.index(name))) for name in requested]
            yield RowBlock(np.arange(row, row + len(batch)), cells)
            row += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise _make_corrupt_error(file, error) from None


def _normalize_column(cells: pa.Array) -> pa.Array:
    """Return numbers and timestamps unchanged, and anything else as text."""
    if pa.types.is_duration(cells.type):
        return cells.view(pa.timestamp(cells.type.unit, "UTC"))
    type_checks = (pa.types.is_floating, pa.types.is_integer, pa.types.is_timestamp, pa.types.is_boolean)
    return cells if any(is_type(cells.type) for is_type in type_checks) else cells.cast(pa.string())


def _make_corrupt_error(file: Path, error: Exception) -> RigstateError:
    return RigstateError(f"{file}: the Parquet file is truncated or corrupt ({' '.join(str(error).split())[:120]})")
