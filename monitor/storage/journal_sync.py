"""Syncs the journal to the disk from another thread, and tracks which batches are durable."""

import time
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path

from rigstate.core.atomic_files import sync_path
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.storage.journal import Journal

SYNC_INTERVAL_S = 0.5
URGENT_SYNC_INTERVAL_S = 0.05


class JournalSync:
    """Syncs `journal` on `executor`, one sync for any number of batches. Failures are counted in `metrics`."""

    def __init__(self, journal: Journal, executor: Executor, metrics: DaemonMetrics) -> None:
        self.durable_serial = -1
        self._journal, self._executor, self._metrics = journal, executor, metrics
        self._future: Future[None] = executor.submit(lambda: None)
        self._started_at = -SYNC_INTERVAL_S
        self._failed_paths: set[Path] = set()

    def start_if_due(self, is_urgent: bool) -> None:
        """Start a sync if there is anything to sync and its interval has passed, which is shorter if `is_urgent`."""
        now, serial = time.monotonic(), self._journal.written_serial
        is_due = now - self._started_at >= (URGENT_SYNC_INTERVAL_S if is_urgent else SYNC_INTERVAL_S)
        if is_due and serial > self.durable_serial and self._future.done():
            self._started_at = now
            self._future = self._executor.submit(self._sync_paths, self._journal.take_unsynced(), serial)

    def sync_now(self) -> None:
        """Sync all that has been written, on this thread."""
        self._future.result()
        self._sync_paths(self._journal.take_unsynced(), self._journal.written_serial)

    def _sync_paths(self, paths: set[Path], serial: int) -> None:
        for path in paths:
            try:
                with suppress(FileNotFoundError):  # it is in the archive by now
                    sync_path(path)
            except OSError as error:
                self._metrics.count_storage_error("journal", error)
                self._failed_paths.add(path)
        # Linux reports a failed sync only once, so a retry proves nothing. The segment is safe once it is archived.
        self._failed_paths = {path for path in self._failed_paths if path.is_file()}
        if not self._failed_paths:
            self.durable_serial = serial
