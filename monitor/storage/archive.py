"""The archive: Parquet files named after the time at which their first frame arrived.

Each sealed segment of the journal becomes a file. The files of a past hour are then merged, and so are those of a past
day. Any step may be killed and run again without losing or duplicating a row.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rigstate.core.atomic_files import replace_durably
from rigstate.monitor.storage import journal
from rigstate.monitor.storage.duplicates import drop_duplicates
from rigstate.monitor.storage.files import CorruptFileError, quarantine_file
from rigstate.monitor.storage.table import to_table

MAX_MERGED_SOURCE_BYTES = 64 << 20

# pandas and pyarrow take a directory's columns from its first file. This empty file has all that were added later.
COLUMNS_FILE = "0-columns.parquet"

_VERSION = {"rigstate.archive": "1"}
_SOURCES = b"rigstate.merged_from"
_PARTIAL, _MERGED = "_archive.partial", "_archive.merged"
_ROW_GROUP_CELLS = 2_000_000
_DAY, _HOUR = len("20260301"), len("20260301T10")


def add_segments(data_directory: Path, segments: list[Path]) -> list[CorruptFileError]:
    """Move sealed `segments` into the archive in `data_directory`, and return the errors of the corrupt ones.

    Their valid records are archived, and the files are quarantined.
    """
    _finish_merge(data_directory)
    errors = []
    for path in segments:
        segment = journal.read_segment(path)
        if segment.frames.topics:
            _add_file(data_directory, f"{journal.get_segment_stamp(path)}.parquet", segment)
        if segment.error:
            errors.append(segment.error)
            quarantine_file(path)
        else:
            path.unlink()
    return errors


def merge_past_files(data_directory: Path, now: datetime) -> None:
    """Merge the files in `data_directory` of each hour and day before `now`.

    Call only when no segment that is in the archive is still in the journal.
    """
    present = f"{now:{journal.STAMP}}"

    def get_period(path: Path) -> str:
        """A large file is its own group, which separates those before and after it, so rows stay in order."""
        if path.stat().st_size > MAX_MERGED_SOURCE_BYTES:
            return path.name
        return path.name[: _HOUR if path.name[:_DAY] == present[:_DAY] else _DAY]

    for name, group in groupby(list_files(data_directory), get_period):
        if len(sources := list(group)) > 1 and name != present[:_HOUR]:
            schema = _unify_schemas(map(_read_schema, sources)).with_metadata(
                {_SOURCES: " ".join(path.name for path in sources)}
            )
            _write_file(data_directory, _MERGED, schema, _read_row_groups(sources, schema))
            _finish_merge(data_directory)


def is_half_merged(data_directory: Path) -> bool:
    """Return whether a merge in `data_directory` was interrupted, which hides rows until the next `add_segments`."""
    return (data_directory / _MERGED).exists()


def delete_older(data_directory: Path, cutoff_time: float) -> None:
    """Delete the files in `data_directory` that were last written before the wall time `cutoff_time`."""
    for path in list_files(data_directory):
        if path.stat().st_mtime < cutoff_time:
            path.unlink()


def list_files(data_directory: Path) -> list[Path]:
    """Return the archive's files in `data_directory`, oldest first."""
    return sorted(data_directory.glob("[0-9]" * _DAY + "T*Z.parquet"))


def _add_file(data_directory: Path, name: str, segment: journal.Segment) -> None:
    first = [*data_directory.glob(COLUMNS_FILE), *list_files(data_directory)][:1]
    known = _read_schema(first[0]) if first else pa.schema([])
    table = to_table(segment, known.names)
    if segment.is_late.any():
        other_files = [path for path in list_files(data_directory) if path.name != name]
        table = drop_duplicates(table, segment, other_files)
        if not len(table):
            return
    schema = _unify_schemas([known, table.schema])
    if first and len(schema) > len(known):
        _write_file(data_directory, COLUMNS_FILE, schema, [])
    _write_file(data_directory, name, schema, [_conform_table(table, schema)])


def _finish_merge(data_directory: Path) -> None:
    """A merged file stays hidden until its sources are gone, so that no reader sees a row twice."""
    if is_half_merged(data_directory):
        merged = data_directory / _MERGED
        sources = [data_directory / name for name in _read_schema(merged).metadata[_SOURCES].decode().split()]
        for source in sources[1:]:
            source.unlink(missing_ok=True)
        replace_durably(merged, sources[0])


def _read_row_groups(sources: list[Path], schema: pa.Schema) -> Iterator[pa.Table]:
    rows, buffered = _ROW_GROUP_CELLS // len(schema), []
    for source in sources:
        with pq.ParquetFile(source) as file:
            for batch in file.iter_batches(rows, use_threads=False):
                buffered.append(_conform_table(batch, schema))
                if sum(map(len, buffered)) >= rows:
                    yield pa.concat_tables(buffered)
                    buffered = []
    if buffered:
        yield pa.concat_tables(buffered)


def _read_schema(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except pa.ArrowInvalid:
        raise CorruptFileError(f"{path} is not valid Parquet; move it out of the directory") from None


def _unify_schemas(schemas: Iterable[pa.Schema]) -> pa.Schema:
    return pa.unify_schemas(list(schemas)).remove_metadata()


def _conform_table(table: pa.Table | pa.RecordBatch, schema: pa.Schema) -> pa.Table:
    present = set(table.schema.names)
    nulls = {kind: pa.nulls(len(table), kind) for kind in set(schema.types)}
    columns = [table[field.name] if field.name in present else nulls[field.type] for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _write_file(data_directory: Path, name: str, schema: pa.Schema, row_groups: Iterable[pa.Table]) -> None:
    partial = data_directory / _PARTIAL
    schema = schema.with_metadata({**(schema.metadata or {}), **_VERSION})
    text = [field.name for field in schema if field.type == pa.string()]
    try:
        with pq.ParquetWriter(partial, schema, compression="zstd", use_dictionary=text) as writer:
            for table in row_groups:
                writer.write_table(table)
        replace_durably(partial, data_directory / name)
    finally:
        partial.unlink(missing_ok=True)
