"""The daemon's state tables, and the row that each rig has in all of them."""

import mmap
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from rigstate.core.arrays import Booleans, Integers
from rigstate.core.records import Records, flatten_fields
from rigstate.filters.state_tables import StateSchema, StateTables, StoredTable, restore_rows
from rigstate.monitor import wire

_MAX_INITIAL_CAPACITY = 1 << 15
_SCAN_BYTES = 2 << 20  # of each table, in one call of `release_zero_pages`


class RigTable:
    """Holds a table for each of `schemas`, with room reserved for `max_rigs`.

    One thread writes. Another that reads must hold `lock`, which keeps rigs in their rows but not values unchanged.
    """

    def __init__(self, schemas: Sequence[StateSchema], max_rigs: int) -> None:
        self.lock = threading.Lock()
        self.topics: list[bytes] = []  # of each row's frames
        self.activity_topics: list[bytes] = []
        self.names: list[str] = []
        self.row_by_topic: dict[bytes, int] = {}
        self._capacity = min(max_rigs, _MAX_INITIAL_CAPACITY)
        self.schemas = {schema.name: schema for schema in schemas}
        self.tables = self._allocate_tables()
        self._scan_count = 0

    def __len__(self) -> int:
        return len(self.topics)

    def add_rig(self, topic: bytes) -> int:
        """Return the row of the rig whose frames have `topic`, after adding one if it is new."""
        if topic not in self.row_by_topic:
            if len(self) == self._capacity:
                self._capacity *= 2
                grown = self._allocate_tables()
                for name, table in grown.items():
                    table[: len(self)] = self.tables[name]
                self.tables = grown
            self.row_by_topic[topic] = len(self)
            self.activity_topics.append(wire.make_activity_topic(topic))
            self.names.append(wire.parse_rig_name(topic))
            self.topics.append(topic)
        return self.row_by_topic[topic]

    def restore(self, rows: Integers | slice, stored_tables: Mapping[str, StoredTable]) -> None:
        """Copy `stored_tables` into `rows`. One that no schema names belongs to another kind of model."""
        for name, stored in stored_tables.items():
            if name in self.schemas:
                restore_rows(self.schemas[name], stored, self.tables[name], rows)

    def change_schemas(self, schemas: Sequence[StateSchema]) -> None:
        """Keep the tables whose schema is among `schemas`, and carry what still applies into the others."""
        previous_schemas, previous_tables, rows = self.schemas, self.tables, slice(len(self))
        self.schemas = {schema.name: schema for schema in schemas}
        self.tables = self._allocate_tables()
        for name in previous_schemas.keys() & self.schemas.keys():
            old, new = previous_schemas[name], self.schemas[name]
            if (old.dtype, old.fingerprint) == (new.dtype, new.fingerprint):
                self.tables[name] = previous_tables[name]
            else:
                fields = flatten_fields(previous_tables[name][rows])
                self.restore(rows, {name: StoredTable(old.version, old.fingerprint, fields)})

    def remove_rigs(self, is_removed: Booleans) -> None:
        """Remove the rigs that `is_removed` marks. The last rows move into theirs."""
        for row in np.flatnonzero(is_removed)[::-1].tolist():
            last = len(self) - 1
            for table in self.tables.values():
                table[row] = table[last]
                table[last] = np.zeros((), table.dtype)
            self.row_by_topic[self.topics[last]] = row
            del self.row_by_topic[self.topics[row]]
            columns: tuple[list[Any], ...] = self.topics, self.activity_topics, self.names
            for by_row in columns:
                by_row[row] = by_row[last]
                by_row.pop()

    def release_zero_pages(self) -> None:
        """Return the all-zero pages in the next chunk of each table to the system. The writer calls it periodically.

        Otherwise each rig would keep the memory of the longest buffer that it has ever needed.
        """
        self._scan_count += 1
        for table in self.tables.values():
            mapping = cast(mmap.mmap, cast(memoryview, table.base).obj)
            used_bytes = len(self) * table.itemsize // mmap.PAGESIZE * mmap.PAGESIZE
            start = self._scan_count % (used_bytes // _SCAN_BYTES + 1) * _SCAN_BYTES
            words = np.frombuffer(memoryview(mapping)[start : min(start + _SCAN_BYTES, used_bytes)], np.uint64)
            is_zero = np.bitwise_or.reduce(words.reshape(-1, mmap.PAGESIZE // words.itemsize), axis=1) == 0
            run_edges = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)) * mmap.PAGESIZE
            for run_start, run_end in run_edges.reshape(-1, 2).tolist():
                mapping.madvise(mmap.MADV_DONTNEED, start + run_start, run_end - run_start)

    @contextmanager
    def try_lock(self) -> Iterator[bool]:
        """Hold `lock` if no reader does, and yield whether it is held."""
        is_locked = self.lock.acquire(blocking=False)
        try:
            yield is_locked
        finally:
            if is_locked:
                self.lock.release()

    def _allocate_tables(self) -> StateTables:
        return {name: _reserve_table(schema.dtype, self._capacity) for name, schema in self.schemas.items()}


def _reserve_table(dtype: np.dtype, row_count: int) -> Records:
    """Zeros that take memory only where written. `np.zeros` asks for huge pages, which would make all resident."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_NORESERVE
    return np.frombuffer(mmap.mmap(-1, row_count * dtype.itemsize, flags), dtype)
