"""The archive of events, such as warnings and confirmed operations: an SQLite file with a table for each type.

An event replaces the row with its rig and key. So a warning has one row however often it changes, and the events
that recovery emits again are stored once.
"""

import sqlite3
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rigstate.core.records import Records
from rigstate.filters.events import EventRow, EventType

NAME = "_events.sqlite"

_MAX_PENDING_EVENTS = 500_000  # buffered while writes fail; beyond this the oldest are dropped


class EventStore:
    """Buffers events, and writes them to the file in `data_directory` when flushed, from any thread."""

    def __init__(self, data_directory: Path) -> None:
        self._path = data_directory / NAME
        self._pending: deque[EventRow] = deque(maxlen=_MAX_PENDING_EVENTS)
        self._unwritten: deque[EventRow] = deque(maxlen=_MAX_PENDING_EVENTS)  # taken by a flush that failed
        self._lock = threading.Lock()

    @property
    def pending_count(self) -> int:
        """The number of events that `flush` has to write."""
        return len(self._pending) + len(self._unwritten)

    def add(self, events: Iterable[EventRow]) -> None:
        """Buffer `events` until the next flush."""
        self._pending.extend(events)

    def flush(self) -> None:
        """Write the buffered events durably. If that raises, they stay buffered."""
        with self._lock:
            self._unwritten.extend(self._pending.popleft() for _ in range(len(self._pending)))
            by_type: dict[EventType, list[dict[str, Any]]] = {}
            for event_type, row in self._unwritten:
                by_type.setdefault(event_type, []).append(row)
            if by_type:
                with closing(self._connect()) as connection, connection:
                    for event_type, rows in by_type.items():
                        _insert_rows(connection, event_type, rows)
            self._unwritten.clear()

    def delete_older(self, oldest_stored_at: float) -> None:
        """Delete the events that were last written before the wall time `oldest_stored_at`."""
        if self._path.exists():
            with self._lock, closing(self._connect()) as connection, connection:
                for (table,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
                    connection.execute(f'DELETE FROM "{table}" WHERE stored_at < ?', (_to_text(oldest_stored_at),))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path)
        connection.execute("PRAGMA journal_mode = WAL")
        return connection


def read_events(data_directory: Path, event_type: EventType, rig: str, start: float, end: float) -> Records:
    """Return the records of `event_type` for `rig` that overlap the epoch seconds `start` to `end`, in time order.

    An event with no end is still open. The records' `rig` is 0.
    """
    path, rows = data_directory / NAME, []
    first, last = event_type.key[0], "end" if "end" in event_type.timestamps else event_type.key[0]
    query = f"""SELECT * FROM "{event_type.name}"
        WHERE rig = ? AND "{first}" < ? AND ("{last}" IS NULL OR "{last}" >= ?) ORDER BY "{first}" """
    if path.exists():
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            if _list_columns(connection, event_type):
                rows = [dict(row, rig=0) for row in connection.execute(query, (rig, _to_text(end), _to_text(start)))]
    return event_type.from_rows(rows)


def _insert_rows(connection: sqlite3.Connection, event_type: EventType, rows: list[dict[str, Any]]) -> None:
    """Creates the table, or adds the columns that a later release has. All names are the program's own."""
    key, columns = ("rig", *event_type.key), (*rows[0], "stored_at")
    existing = _list_columns(connection, event_type)
    if not existing:
        connection.execute(f'CREATE TABLE "{event_type.name}" ({_quote(columns)}, PRIMARY KEY ({_quote(key)}))')
    for column in columns:
        if existing and column not in existing:
            connection.execute(f'ALTER TABLE "{event_type.name}" ADD COLUMN "{column}"')
    stored_at = _to_text(datetime.now(UTC))
    connection.executemany(
        f'INSERT OR REPLACE INTO "{event_type.name}" ({_quote(columns)}) VALUES ({", ".join("?" * len(columns))})',
        [
            (*(_to_text(cell) if isinstance(cell, datetime) else cell for cell in row.values()), stored_at)
            for row in rows
        ],
    )


def _list_columns(connection: sqlite3.Connection, event_type: EventType) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (event_type.name,))]


def _quote(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _to_text(timestamp: datetime | float) -> str:
    """Of fixed width, so that text order is time order."""
    utc = timestamp if isinstance(timestamp, datetime) else datetime.fromtimestamp(timestamp, UTC)
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
