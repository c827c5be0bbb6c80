"""The spool: a live source's unacknowledged frames, in an SQLite file that outlasts the feed."""

import fcntl
import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs

from rigstate.core.errors import RigstateError
from rigstate.monitor.network.publisher import make_stream_id
from rigstate.monitor.wire import encode_frame

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;  -- after a power cut, no offset that was sent may be used again
CREATE TABLE IF NOT EXISTS frames (seq INTEGER PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS stream (id TEXT, rig TEXT, source TEXT, next_seq INTEGER, last_time REAL);
"""


class Spool:
    """The frames of `rig` from `source`, on `connection`. A frame's `seq` is also its offset in the stream."""

    def __init__(self, path: Path, connection: sqlite3.Connection, rig: str, source: str) -> None:
        self._connection, self._source = connection, source
        connection.executescript(_SCHEMA)
        with connection:
            insert = "INSERT INTO stream SELECT ?, ?, ?, 0, NULL WHERE NOT EXISTS (SELECT 1 FROM stream)"
            connection.execute(insert, (make_stream_id(), rig, source))
        self.last_time: float | None  # of the last frame that was appended, which came from `last_source`
        row = connection.execute("SELECT * FROM stream").fetchone()
        self.stream_id, stored_rig, self.last_source, self.next_seq, self.last_time = row
        if stored_rig != rig:
            raise RigstateError(f"{path} is the spool of rig {stored_rig}, not {rig}; give another --spool")

    def __len__(self) -> int:
        return self.count_from(0)

    def count_from(self, first_seq: int) -> int:
        """Return the number of frames from `first_seq` on."""
        first = self._connection.execute("SELECT min(seq) FROM frames WHERE seq >= ?", (first_seq,)).fetchone()[0]
        return 0 if first is None else int(self.next_seq - first)

    def append(self, frames: Sequence[Mapping[str, float]]) -> None:
        """Write `frames` durably."""
        if frames:
            rows = [(seq, encode_frame(frame, seq)) for seq, frame in enumerate(frames, self.next_seq)]
            self.next_seq, self.last_time = self.next_seq + len(frames), frames[-1]["time"]
            with self._connection:
                self._connection.executemany("INSERT INTO frames VALUES (?, ?)", rows)
                update = "UPDATE stream SET source = ?, next_seq = ?, last_time = ?"
                self._connection.execute(update, (self._source, self.next_seq, self.last_time))

    def read(self, first_seq: int, max_count: int) -> list[tuple[int, bytes]]:
        """Return the `seq` and the body of up to `max_count` frames from `first_seq` on."""
        query = "SELECT seq, body FROM frames WHERE seq >= ? ORDER BY seq LIMIT ?"
        return self._connection.execute(query, (first_seq, max_count)).fetchall()

    def delete(self, first_seq: int, end_seq: int) -> int:
        """Delete the frames from `first_seq` until `end_seq`, and return how many there were."""
        with self._connection:
            return self._connection.execute(
                "DELETE FROM frames WHERE seq >= ? AND seq < ?", (first_seq, end_seq)
            ).rowcount


@contextmanager
def open_spool(path: Path, rig: str, source: str) -> Iterator[Spool]:
    """Open and lock the spool `path` for `rig` and `source`. An SQLite error in the block becomes `RigstateError`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("a+") as lock:
        lock.seek(0)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RigstateError(
                f"rig {rig} already has a source, {lock.read()}; {source} needs another --rig"
            ) from None
        lock.truncate()
        print(source, end="", file=lock, flush=True)
        try:
            with closing(sqlite3.connect(path)) as connection:
                yield Spool(path, connection, rig, source)
        except sqlite3.Error as error:
            raise RigstateError(f"{path}: the spool failed: {error}") from None


def get_default_spool_path(rig: str, address: str) -> Path:
    """Return the spool of the frames of `rig` for the daemon at `address`."""
    directory = Path(os.environ.get("RIGSTATE_CACHE_DIR") or platformdirs.user_state_dir("rigstate"))
    rig_digest, address_digest = (hashlib.sha256(text.encode()).hexdigest()[:12] for text in (rig, address))
    return directory / "spool" / f"{rig_digest}-{address_digest}.sqlite"


def find_other_spools(default_path: Path) -> Iterator[Path]:
    """Yield the spools that hold frames of the same rig as `default_path`, for other daemons."""
    for path in default_path.parent.glob(f"{default_path.name.partition('-')[0]}-*.sqlite"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as connection:
            if path != default_path and connection.execute("SELECT 1 FROM frames").fetchone():
                yield path
