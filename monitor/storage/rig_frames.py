"""Reads one rig's frames for a period from a data directory that a daemon may be writing to."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rigstate.core import arrow
from rigstate.core.arrays import Floats
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor import wire
from rigstate.monitor.storage import archive, journal
from rigstate.monitor.storage.table import to_table

_MAX_ATTEMPTS = 3  # the archiver removes files while they are being listed
_MAX_CACHED_VALUES = 32_000_000

# A rig's rows of each row group that was read. A page that follows a rig asks for nearly the same ones again and again.
_row_group_cache: dict[tuple[object, ...], Floats] = {}


def read_rig_frames(
    data_directory: Path, rig: str, start: float, end: float, columns: Sequence[str], classes: Sequence[str]
) -> SensorLog:
    """Return the `columns` of `rig` from the epoch seconds `start` until `end`, from the archive and the journal.

    The log's labels are the live activities, as indices into `classes`.
    """
    names = rig, tuple(columns), tuple(classes)
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        try:
            # The journal first: a frame that is archived meanwhile is then read twice, and never missed.
            chunks = [*_read_journal(data_directory, *names), *_read_archive(data_directory, start, end, *names)]
            break
        except FileNotFoundError:
            if attempt == _MAX_ATTEMPTS:
                raise
    in_period = (chunk[(chunk[:, 0] >= start) & (chunk[:, 0] < end)] for chunk in chunks)
    rows = np.concatenate([np.empty((0, 2 + len(columns))), *in_period])
    timestamps, order, groups = np.unique(rows[:, 0], return_index=True, return_inverse=True)
    values = rows[order, 2:]
    fill_rows, fill_columns = np.nonzero(
        np.isnan(values[groups]) & ~np.isnan(rows[:, 2:])
    )  # back-fill may add channels
    values[groups[fill_rows], fill_columns] = rows[fill_rows, 2 + fill_columns]
    return SensorLog(rig, timestamps, values, tuple(columns), rows[order, 1].astype(np.int64), tuple(classes))


def _read_journal(data_directory: Path, rig: str, columns: Sequence[str], classes: Sequence[str]) -> Iterator[Floats]:
    for path in journal.list_segments(data_directory):
        segment = journal.read_segment(path)
        if wire.make_frame_topic(rig) in segment.frames.topics:
            table = to_table(segment, ())
            yield _to_rows(table.filter(_match_rig(table, rig)), columns, classes)


def _read_archive(
    data_directory: Path, start: float, end: float, rig: str, columns: tuple[str, ...], classes: tuple[str, ...]
) -> Iterator[Floats]:
    if sum(rows.size + 100 for rows in _row_group_cache.values()) > _MAX_CACHED_VALUES:
        _row_group_cache.clear()
    for path in archive.list_files(data_directory):
        with pq.ParquetFile(path, read_dictionary=["rig"]) as file:
            time_index, file_key = file.schema_arrow.names.index("time"), (path, file.metadata.num_rows)
            for index in range(file.num_row_groups):
                times_us = file.metadata.row_group(index).column(time_index).statistics
                if times_us and times_us.max_raw >= start * 1e6 and times_us.min_raw < end * 1e6:
                    key = (*file_key, index, rig, columns, classes)
                    if key not in _row_group_cache:
                        _row_group_cache[key] = _read_row_group(file, index, rig, columns, classes)
                    yield _row_group_cache[key]


def _read_row_group(
    file: pq.ParquetFile, index: int, rig: str, columns: Sequence[str], classes: Sequence[str]
) -> Floats:
    is_rig = _match_rig(file.read_row_group(index, ["rig"], use_threads=False), rig)
    if not pc.any(is_rig).as_py():
        return np.empty((0, 2 + len(columns)))
    selected = [name for name in dict.fromkeys(("time", "activity", *columns)) if name in file.schema_arrow.names]
    return _to_rows(file.read_row_group(index, selected, use_threads=False).filter(is_rig), columns, classes)


def _match_rig(table: pa.Table, rig: str) -> pa.ChunkedArray:
    return pc.is_in(table["rig"], arrow.from_strings([rig]))


def _to_rows(table: pa.Table, columns: Sequence[str], classes: Sequence[str]) -> Floats:
    """Each row has the timestamp, the activity's index, and then the values."""
    rows = np.full((len(table), 2 + len(columns)), np.nan)
    rows[:, 0] = arrow.to_seconds(table["time"])
    rows[:, 1] = arrow.to_numpy(pc.index_in(table["activity"], arrow.from_strings(classes)), UNKNOWN)
    for index, name in enumerate(columns, start=2):
        if name in table.column_names and pa.types.is_floating(table[name].type):
            rows[:, index] = arrow.to_numpy(table[name])
    return rows
