"""Maintains the archive from a process of its own, which takes neither the daemon's interpreter lock nor its memory.

The process ends when its standard input closes, and so never outlives the daemon.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from rigstate.monitor.storage import archive, journal
from rigstate.monitor.storage.files import CorruptFileError, lock_directory

_NICENESS = 10


class Archiver:
    """Starts a process for each run on `data_directory`."""

    def __init__(self, data_directory: Path) -> None:
        self._data_directory = data_directory
        self._read_end, self._write_end = os.pipe()

    def run(self, last_segment: str) -> None:
        """Archive the segments up to the file name `last_segment`, and merge small files. Blocks until it ends."""
        command = [sys.executable, "-P", "-m", __name__, str(self._data_directory), last_segment]
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        result = subprocess.run(
            command, stdin=self._read_end, capture_output=True, text=True, env=environment, start_new_session=True
        )
        if result.returncode not in (0, -signal.SIGTERM):
            raise OSError(result.stderr.strip().rpartition("\n")[2] or f"the archiver exited with {result.returncode}")

    def stop(self) -> None:
        """End the current run, and any later one."""
        os.close(self._write_end)

    def close(self) -> None:
        """Release the pipe, after `stop`."""
        os.close(self._read_end)


def archive_now(data_directory: Path, last_segment: str, merge: bool) -> None:
    """In this process, archive the segments of `data_directory` up to `last_segment`, and `merge` if asked."""
    with lock_directory(data_directory / journal.DIRECTORY_NAME, wait=True):
        errors = archive.add_segments(
            data_directory, [path for path in journal.list_segments(data_directory) if path.name <= last_segment]
        )
        if merge:
            archive.merge_past_files(data_directory, datetime.now(UTC))
    if errors:
        raise errors[0]


def _exit_with_daemon() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _main(data_directory: str, last_segment: str) -> None:
    with suppress(PermissionError):
        os.nice(_NICENESS)
    threading.Thread(target=_exit_with_daemon, daemon=True).start()
    try:
        archive_now(Path(data_directory), last_segment, merge=True)
    except (OSError, CorruptFileError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
