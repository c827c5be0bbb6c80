"""The journal: each batch of frames with its predictions, appended in one write, in segments of bounded size."""

import errno
import os
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.predictions import Predictions
from rigstate.monitor.storage.files import CorruptFileError, TruncatedFileError, pack_record, read_records
from rigstate.monitor.wire import ORIGIN_COLUMN_COUNT, FrameBatch, make_origins

DIRECTORY_NAME = "_journal"
STAMP = "%Y%m%dT%H%M%S.%fZ"
MAX_SEGMENT_BYTES = 16 << 20
MAX_BACKLOG_BYTES = 128 << 20  # buffered in memory while writes fail

_SIGNATURE = b"rigstate journal 1\n"


class Header(msgspec.Struct, tag=0, array_like=True, frozen=True):
    """The model's input columns and classes, which are the same for all batches of a segment."""

    columns: tuple[str, ...]
    classes: tuple[str, ...]


class _Batch(msgspec.Struct, tag=1, array_like=True, gc=False):
    serial: int
    received_at: float
    topics: list[bytes]
    extras: list[bytes]
    numbers: bytes  # float64 (frames, ...): time, seq, activity, state, the columns, the classes' probabilities
    origins: bytes = b""  # float64 (frames, ORIGIN_COLUMN_COUNT); empty if all are zero
    is_late: bytes = b""  # bool (frames,); empty if none is


class _PendingRecord(NamedTuple):
    serial: int
    header: Header
    content: bytes
    frame_count: int


class Segment(NamedTuple):
    """The content of one file, with a row for each frame."""

    header: Header
    frames: FrameBatch
    serial: Integers  # of each frame's batch
    received_at: Floats
    is_late: Booleans
    activity: Integers
    state: Integers
    probabilities: Floats
    error: CorruptFileError | None  # what ended the reading early


class Journal:
    """Appends batches with `header` to the journal of `data_directory`, numbered on from `serial`.

    Batches that cannot be written wait in memory, and are written in order once they can.
    """

    def __init__(self, data_directory: Path, header: Header, serial: int) -> None:
        self.serial = serial  # of the last batch that was added
        self.header = header  # of the batches to come
        self._directory = data_directory / DIRECTORY_NAME
        self._segment_header = header
        self._segment_path = self._directory
        self._descriptor: int | None = None
        self._segment_size = 0
        self._backlog: deque[_PendingRecord] = deque()
        self._backlog_size = 0
        self._unsynced = set(list_segments(data_directory))

    @property
    def has_backlog(self) -> bool:
        """Whether any batch waits to be written."""
        return bool(self._backlog)

    @property
    def is_full(self) -> bool:
        """Whether the backlog has no room for another batch."""
        return self._backlog_size > MAX_BACKLOG_BYTES

    @property
    def written_serial(self) -> int:
        """The serial up to which no batch waits to be written."""
        return self._backlog[0].serial - 1 if self._backlog else self.serial

    def count_unwritten_frames(self) -> int:
        """Return the number of frames in the backlog."""
        return sum(record.frame_count for record in self._backlog)

    def add(
        self, frames: FrameBatch, predictions: Predictions, received_at: float, is_late: Booleans | None = None
    ) -> bool:
        """Buffer `frames`, which arrived at wall time `received_at`, and return whether there was room.

        `predictions` has a row for each frame that `is_late` does not mark.
        """
        self.serial += 1
        if self.is_full:
            return False
        activity, state, probabilities, late_flags = (
            predictions.activity,
            predictions.state,
            predictions.probabilities,
            b"",
        )
        if is_late is not None and is_late.any():
            activity, state = (_insert_late_rows(codes, is_late, UNKNOWN) for codes in (activity, state))
            probabilities, late_flags = _insert_late_rows(probabilities, is_late, np.nan), is_late.tobytes()
        scalars = np.array((frames.time, frames.seq, activity, state)).T
        numbers = np.concatenate((scalars, frames.values, probabilities), axis=1).tobytes()
        origins = frames.origins.tobytes() if frames.origins.any() else b""
        batch = _Batch(self.serial, received_at, frames.topics, frames.extras, numbers, origins, late_flags)
        self._backlog.append(_PendingRecord(self.serial, self.header, pack_record(batch), len(frames.topics)))
        self._backlog_size += len(self._backlog[-1].content)
        return True

    def flush(self) -> None:
        """Write the backlog to the operating system, which keeps it even if this process is killed."""
        while self._backlog:
            self._write_record(self._backlog[0])
            self._backlog_size -= len(self._backlog.popleft().content)

    def take_unsynced(self) -> set[Path]:
        """Return the files and directories changed since the last call. A power cut may undo that until synced."""
        unsynced, self._unsynced = self._unsynced, set()
        return unsynced

    def seal(self) -> None:
        """End the segment. The next batch starts another."""
        if self._descriptor is not None:
            with suppress(OSError):
                os.close(self._descriptor)
        self._descriptor, self._segment_size = None, 0

    def _write_record(self, record: _PendingRecord) -> None:
        serial, header, content, _ = record
        if self._segment_size > MAX_SEGMENT_BYTES or header != self._segment_header:
            self.seal()
        if self._descriptor is None:
            self._directory.mkdir(parents=True, exist_ok=True)
            self._segment_path = self._directory / f"{serial:016}-{datetime.now(UTC):{STAMP}}.journal"
            self._descriptor = os.open(self._segment_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            self._unsynced |= {self._directory, self._directory.parent}
        if not self._segment_size:
            self._segment_header, content = header, _SIGNATURE + pack_record(header) + content
        # A partial write leaves a truncated record, which the next attempt overwrites with the same bytes.
        if os.pwrite(self._descriptor, content, self._segment_size) < len(content):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._segment_size += len(content)
        self._unsynced.add(self._segment_path)


def _insert_late_rows(live_rows: Any, is_late: Booleans, fill_value: float) -> Any:
    rows = np.full((len(is_late), *live_rows.shape[1:]), fill_value, np.float64)
    rows[~is_late] = live_rows
    return rows


def list_segments(data_directory: Path) -> list[Path]:
    """Return the journal's files in `data_directory`, oldest first."""
    return sorted((data_directory / DIRECTORY_NAME).glob("*-*.journal"))


def get_segment_stamp(path: Path) -> str:
    """Return the time at which the segment `path` was started, in the format `STAMP`."""
    return path.stem.partition("-")[2]


def read_segment(path: Path) -> Segment:
    """Read the segment `path`. A truncated end is no error: that batch was neither published nor acknowledged."""
    records: list[Any] = []
    corruption = None
    try:
        records.extend(read_records(path, _SIGNATURE, Header | _Batch))  # type: ignore[arg-type]
    except CorruptFileError as error:
        corruption = None if isinstance(error, TruncatedFileError) else error
    header, *batches = records or [Header((), ())]
    sizes = [len(batch.topics) for batch in batches]
    first_class = 4 + len(header.columns)
    numbers: Floats = np.frombuffer(b"".join(batch.numbers for batch in batches))
    numbers = numbers.reshape(-1, first_class + len(header.classes))
    time, seq, activity, state = numbers[:, :4].T.copy()
    topics = list(chain.from_iterable(batch.topics for batch in batches))
    extras = list(chain.from_iterable(batch.extras for batch in batches))
    origins = bytearray().join(batch.origins or make_origins(len(batch.topics)).tobytes() for batch in batches)
    is_late = bytearray().join(batch.is_late or bytes(len(batch.topics)) for batch in batches)
    return Segment(
        header,
        FrameBatch(
            topics,
            time,
            seq,
            numbers[:, 4:first_class],
            extras,
            np.frombuffer(origins).reshape(-1, ORIGIN_COLUMN_COUNT),
        ),
        np.repeat([batch.serial for batch in batches], sizes).astype(np.int64),
        np.repeat([batch.received_at for batch in batches], sizes),
        np.frombuffer(is_late, bool),
        activity.astype(np.int64),
        state.astype(np.int64),
        numbers[:, first_class:],
        corruption,
    )
