"""Finds the late frames that the archive already has.

The daemon cannot tell back-fill from a duplicate in constant memory, so it writes both to the journal. They are
compared here with the archive itself, which works at any age and in any order.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rigstate.core import arrow
from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.monitor.storage.journal import Segment

_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-3, 0.05  # two exports of one log may round differently
_MAX_ROWS_COMPARED = 16  # of one rig and timestamp

type _Rows = tuple[Integers, Integers, Floats]  # rig codes, timestamps in microseconds, and values


def drop_duplicates(table: pa.Table, segment: Segment, archive_files: Sequence[Path]) -> pa.Table:
    """Return `table`, which has the rows of `segment`, without the late ones that repeat an earlier row.

    That row is in `archive_files` or `table`. It has the same rig and time, and every value that the late row has.
    """
    late_rows = table.filter(arrow.from_numpy(segment.is_late))
    rigs, times = pc.unique(late_rows["rig"]), pc.unique(late_rows["time"])
    columns = [name for name in table.column_names if name.removeprefix("frame_") in segment.header.columns]
    columns = [name for name in columns if pa.types.is_floating(table[name].type)]
    candidates = [chunk for path in archive_files for chunk in _read_candidates(path, rigs, times, columns)]
    chunks = [_to_arrays(chunk, rigs, columns) for chunk in (*candidates, table)]
    rig_codes, timestamps, values = map(np.concatenate, zip(*chunks, strict=True))
    is_duplicate = _find_duplicates(rig_codes, timestamps, values)[-len(table) :]
    return table.filter(arrow.from_numpy(~(is_duplicate & segment.is_late)))


def _read_candidates(path: Path, rigs: pa.Array, times: pa.Array, columns: list[str]) -> Iterator[pa.Table]:
    sorted_times = np.sort(arrow.to_numpy(times))
    try:
        file = pq.ParquetFile(path)
    except FileNotFoundError, pa.ArrowInvalid:  # moved away, or corrupt, which a merge reports
        return
    with file:
        names = file.schema_arrow.names
        for index in range(file.num_row_groups):
            statistics = file.metadata.row_group(index).column(names.index("time")).statistics
            if statistics and not np.ptp(sorted_times.searchsorted([statistics.min_raw, statistics.max_raw + 1])):
                continue
            keys = file.read_row_group(index, ["time", "rig"], use_threads=False)
            mask = pc.and_(pc.is_in(keys["rig"], rigs), pc.is_in(keys["time"], times))
            if pc.any(mask).as_py():
                selected = ["time", "rig", *(name for name in columns if name in names)]
                yield file.read_row_group(index, selected, use_threads=False).filter(mask)


def _to_arrays(table: pa.Table, rigs: pa.Array, columns: list[str]) -> _Rows:
    values = np.full((len(table), len(columns)), np.nan)
    for index, name in enumerate(columns):
        if name in table.column_names:
            values[:, index] = arrow.to_numpy(table[name])
    return arrow.to_numpy(pc.index_in(table["rig"], rigs), -1), arrow.to_numpy(table["time"]), values


def _find_duplicates(rig_codes: Integers, timestamps: Integers, values: Floats) -> Booleans:
    order = np.lexsort((timestamps, rig_codes))  # stable, so earlier rows come first
    is_duplicate = np.zeros(len(order), bool)
    for distance in range(1, _MAX_ROWS_COMPARED):
        earlier, later = order[:-distance], order[distance:]
        has_same_key = (rig_codes[earlier] == rig_codes[later]) & (timestamps[earlier] == timestamps[later])
        earlier, later = earlier[has_same_key], later[has_same_key]
        if not len(later):
            break
        is_equal = np.isclose(values[earlier], values[later], _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE)
        is_equal |= np.isnan(values[later])
        is_duplicate[later[is_equal.all(axis=1)]] = True
    return is_duplicate
