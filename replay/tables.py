"""Writes tables as CSV or Parquet, by the file's suffix."""

import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from rigstate.core.arrow import from_strings
from rigstate.core.atomic_files import write_atomically
from rigstate.core.output_files import check_output_path
from rigstate.replay.readers.rig_names import FORMULA_PATTERN

SUFFIXES = (".csv", ".parquet")

_CONTROL_CHARACTER = "[\x00-\x1f\x7f-\x9f\u2028\u2029]"


def write_table(path: Path, table: pa.Table) -> None:
    """Write `table` to `path`.

    In CSV, timestamps are ISO 8601 in their own zone, or else UTC; a control character becomes "?"; and text that a
    spreadsheet would evaluate gets a leading apostrophe.
    """
    write_chunks(path, table.schema, table.to_batches(max_chunksize=1 << 17))


def write_chunks(path: Path, schema: pa.Schema, chunks: Iterable[pa.RecordBatch]) -> None:
    """As `write_table`, from `chunks` of one `schema`, only one of which need be in memory at a time."""
    check_output_path(path, SUFFIXES, inputs=())
    write = _write_csv if path.suffix.lower() == ".csv" else _write_parquet
    with write_atomically(path) as temporary_path:
        write(temporary_path, schema, chunks)


def _write_parquet(path: Path, schema: pa.Schema, chunks: Iterable[pa.RecordBatch]) -> None:
    repetitive = [field.name for field in schema if pa.types.is_dictionary(field.type) or field.type == pa.string()]
    # Without Arrow's own schema, names read back as plain strings and not as categories.
    with parquet.ParquetWriter(path, schema, use_dictionary=repetitive, store_schema=False) as writer:
        for chunk in chunks:
            writer.write_batch(chunk)


def _write_csv(path: Path, schema: pa.Schema, chunks: Iterable[pa.RecordBatch]) -> None:
    with path.open("wb") as file:
        file.write((",".join(map(_format_heading, schema.names)) + "\n").encode())
        for chunk in chunks:
            cells = pa.RecordBatch.from_arrays([_format_column(column) for column in chunk.columns], names=schema.names)
            csv.write_csv(cells, file, csv.WriteOptions(include_header=False, batch_size=1 << 13))


def _format_heading(name: str) -> str:
    safe = re.sub(FORMULA_PATTERN, r"'\1", re.sub(_CONTROL_CHARACTER, "?", name))
    return '"' + safe.replace('"', '""') + '"' if re.search('[",]', safe) else safe


def _format_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _format_column(column.dictionary).take(column.indices)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        printable = pc.replace_substring_regex(column, _CONTROL_CHARACTER, "?")
        return pc.replace_substring_regex(printable, FORMULA_PATTERN, r"'\1")
    if pa.types.is_timestamp(column.type) and column.type.tz not in (None, "UTC"):
        return from_strings([timestamp.isoformat() for timestamp in column.to_pylist()])
    if pa.types.is_timestamp(column.type):
        spaced = column.view(pa.timestamp(column.type.unit)).cast(pa.string())  # ten times as fast as strftime
        return pc.binary_replace_slice(pc.binary_replace_slice(spaced, 10, 11, "T"), 99, 99, "Z")
    return column
