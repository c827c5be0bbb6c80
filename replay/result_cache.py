"""Stores a fleet's results in the user's cache directory, so that a rerun can skip them.

A result's name is a digest of its input, its settings, and the code and libraries that made it. So a stale result is
never found, and only the code that wrote a result reads it.
"""

import hashlib
import os
import pickle
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numba
import numpy as np
import pyarrow as pa

from rigstate.core.atomic_files import write_atomically
from rigstate.core.jit import get_cache_directory
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.core.source_digest import compute_package_digest
from rigstate.filters.model import to_dict
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.frame_table import FramePredictions
from rigstate.replay.job import LogSource, ReplayResult, ReplaySettings
from rigstate.replay.readers.formats import list_log_files

MAX_AGE_S = 7 * 86400
MAX_BYTES = 2 << 30


class ResultCache:
    """The results in `directory` that were computed with `settings`."""

    def __init__(self, directory: Path, settings: ReplaySettings) -> None:
        self.directory = directory
        libraries = (sys.version, numba.__version__, np.__version__, pa.__version__)
        self._key_prefix = repr((compute_code_digest(), libraries, to_dict(settings.model), settings[1:])).encode()

    def compute_path(self, source: LogSource) -> Path:
        """Return the path of the result of `source`. Call it before reading, so that a concurrent change is seen."""
        digest = hashlib.sha256(self._key_prefix)
        if isinstance(source, SensorLog):
            digest.update(repr((source.rig, source.notes, source.unit_system)).encode())
            arrays = [array for array in (source.time, source.values, source.labels) if array is not None]
            for rows in iterate_slices(*arrays):
                for array in arrays:
                    digest.update(array[rows].data)
        else:
            digest.update(repr([source, *map(_get_fingerprint, list_log_files(source))]).encode())
        return self.directory / f"{digest.hexdigest()[:32]}.result"

    def store(self, path: Path, result: ReplayResult) -> None:
        """Write `result` to `path`. Its frames go first, in chunks, so that a truncated file holds no result."""
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            chunks = (chunk for frames in result.frames for chunk in frames.iterate_chunks())
            for item in chain(chunks, [result._replace(frames=[])]):
                pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)

    def load(self, path: Path) -> ReplayResult | None:
        """Return the result at `path` without its frames, or None if it is absent or corrupt."""
        try:
            os.utime(path)
            return next((item for item in _iterate_items(path) if isinstance(item, ReplayResult)), None)
        except OSError, EOFError, pickle.UnpicklingError:
            return None

    def iterate_frames(self, path: Path) -> Iterator[FramePredictions]:
        """Yield the frames of the result at `path`, in chunks."""
        return (item for item in _iterate_items(path) if isinstance(item, FramePredictions))

    def evict(self, started_at: float) -> None:
        """Delete results older than `MAX_AGE_S`, or beyond `MAX_BYTES`, except those used since `started_at`."""
        with suppress(FileNotFoundError):  # another run is evicting too
            total_bytes = 0
            for file in sorted(self.directory.iterdir(), key=lambda file: -file.stat().st_mtime):
                status = file.stat()
                total_bytes += status.st_size
                if status.st_mtime < started_at - (0 if total_bytes > MAX_BYTES else MAX_AGE_S):
                    file.unlink()


@contextmanager
def open_result_cache(settings: ReplaySettings) -> Iterator[ResultCache]:
    """Open the cache for `settings`. If its directory cannot be written, results last only for this run."""
    directory = get_result_directory()
    if not _prepare_directory(directory):
        with TemporaryDirectory() as temporary_directory:
            yield ResultCache(Path(temporary_directory), settings)
        return
    result_cache, started_at = ResultCache(directory, settings), time.time()
    try:
        yield result_cache
    finally:
        result_cache.evict(started_at)


def get_result_directory() -> Path:
    """Return the directory of cached results."""
    return get_cache_directory() / "replays"


@cache
def compute_code_digest() -> str:
    """Hash the code that a result depends on."""
    return compute_package_digest("rigstate.core", "rigstate.filters", "rigstate.replay")


def _iterate_items(path: Path) -> Iterator[FramePredictions | ReplayResult]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _prepare_directory(directory: Path) -> bool:
    """Return whether `directory` now exists, is private, and can be written."""
    try:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        directory.chmod(0o700)  # a well's data are confidential; this also fails in another user's directory
        TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True


def _get_fingerprint(file: Path) -> tuple[object, ...]:
    """The change time advances with every write, even one that restores the modification time."""
    status = file.stat()
    return file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
