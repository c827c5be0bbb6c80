"""Manages the data directory: writes the journal, and runs the cycle of checkpoint and archive.

No disk failure propagates from this module. It is counted and logged, and the daemon goes on classifying.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rigstate.core.atomic_files import replace_durably, sync_path
from rigstate.core.errors import RigstateError
from rigstate.monitor.fleet import Fleet, FleetUpdate
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.settings import Settings
from rigstate.monitor.storage import archive, checkpoint, journal
from rigstate.monitor.storage.archiver import Archiver, archive_now
from rigstate.monitor.storage.event_store import EventStore
from rigstate.monitor.storage.files import lock_directory
from rigstate.monitor.storage.journal_sync import SYNC_INTERVAL_S, JournalSync
from rigstate.monitor.storage.recovery import recover_fleet

_UNSAVED_PREFIX = "_unsaved-"  # an empty file, which needs no disk block, passes a count to the next start in its name


@contextmanager
def lock_data_directory(directory: Path) -> Iterator[None]:
    """Create and lock `directory`. Raises `RigstateError` if another daemon has it."""
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_directory(directory, wait=False))
        except BlockingIOError:
            raise RigstateError(
                f"{directory}: another daemon is using this directory; give each its own --data"
            ) from None
        yield


class Store:
    """Restores `fleet` from the data directory of `settings`, which must be locked. Failures go to `metrics`."""

    def __init__(self, settings: Settings, fleet: Fleet, metrics: DaemonMetrics) -> None:
        self._settings, self._directory, self._fleet, self._metrics = settings, settings.data, fleet, metrics
        self.unsaved_count = 0  # frames that this run accepted and will never write
        self._partial_checkpoint = self._directory / checkpoint.PARTIAL_NAME
        self._archiver = Archiver(self._directory)
        self._events = EventStore(self._directory)
        self._executor = ThreadPoolExecutor(4, "storage")
        self._commit: Future[bool] = self._executor.submit(lambda: True)
        self._archiving: Future[None] = self._executor.submit(lambda: None)
        self._event_flush = self._archiving
        self._next_event_flush = 0.0
        self._cycle: Iterator[None] | None = None
        self._next_cycle = time.monotonic() + settings.checkpoint_every
        serial = recover_fleet(self._directory, fleet, metrics, self._add_events)
        self.journal = journal.Journal(self._directory, self._make_header(), serial)
        self.sync = JournalSync(self.journal, self._executor, metrics)
        self._restore_unsaved_count()
        self._save_now()

    @property
    def is_checkpointing(self) -> bool:
        """Whether a checkpoint is partly written."""
        return self._cycle is not None

    @property
    def unsaved_event_count(self) -> int:
        """The number of events that are not yet written."""
        return self._events.pending_count

    def record(self, update: FleetUpdate, received_at: float) -> None:
        """Write `update`, whose frames arrived at wall time `received_at`."""
        if not self.journal.add(update.received, update.predictions, received_at, update.is_late):
            self.count_unsaved(len(update.received.topics))
        self._flush_journal()
        self._add_events(update)

    def count_unsaved(self, frame_count: int) -> None:
        """Count `frame_count` frames that were received and will not be written."""
        self.unsaved_count += frame_count
        self._metrics.unarchived_frames.inc(frame_count)

    def run_maintenance(self, is_sync_urgent: bool = False) -> None:
        """Do a small part of whatever is due; call between batches. `is_sync_urgent` if a sender is waiting."""
        now = time.monotonic()
        self.sync.start_if_due(is_sync_urgent)
        if now >= self._next_event_flush:
            self._next_event_flush = now + SYNC_INTERVAL_S
            self._flush_journal()
            if self._event_flush.done() and self._events.pending_count:
                self._event_flush = self._executor.submit(self._flush_events)
        if self._cycle is not None:
            if next(self._cycle, "ended"):
                self._cycle = None
        elif now >= self._next_cycle and self._commit.done():
            self._next_cycle = now + self._settings.checkpoint_every
            self._cycle = self._run_cycle()

    def change_model(self) -> None:
        """Save at once after a change of model, so that recovery replays no frame under another model."""
        self.journal.header = self._make_header()
        self._commit.result()
        self._cycle = None
        list(self._run_cycle())

    def close(self) -> None:
        """Save everything that can be saved, and add the rest to `unsaved_count`."""
        self._archiver.stop()
        self._executor.shutdown()
        self._archiver.close()
        self._cycle = None
        self._save_now()
        self.count_unsaved(self.journal.count_unwritten_frames())
        if self.unsaved_count:
            with suppress(OSError):
                (self._directory / f"{_UNSAVED_PREFIX}{self.unsaved_count}").touch()

    def _restore_unsaved_count(self) -> None:
        for path in self._directory.glob(f"{_UNSAVED_PREFIX}*"):
            with suppress(OSError, ValueError):
                self._metrics.unarchived_frames.inc(int(path.name.removeprefix(_UNSAVED_PREFIX)))
                path.unlink()

    def _add_events(self, update: FleetUpdate) -> None:
        if self._settings.archive:
            self._events.add(update.events)

    def _flush_events(self) -> None:
        with self._metrics.catch_storage_errors("events"):
            self._events.flush()

    def _make_header(self) -> journal.Header:
        pipeline = self._fleet.pipeline
        return journal.Header(pipeline.input_columns, pipeline.classifier.model.classes)

    def _flush_journal(self) -> None:
        if self.journal.has_backlog:
            with self._metrics.catch_storage_errors("journal"):
                self.journal.flush()

    def _run_cycle(self) -> Iterator[None]:
        """The segments sealed here are all in the checkpoint that follows, so they may then leave the journal."""
        sealed = self._seal_journal()
        if sealed or self.journal.has_backlog:
            yield from self._write_checkpoint()
            self._commit = self._executor.submit(self._commit_checkpoint)
        if self._archiving.done():
            self._archiving = self._executor.submit(self._archive_segments, self._commit, sealed, self._archiver.run)

    def _save_now(self) -> None:
        sealed = self._seal_journal()
        self.sync.sync_now()
        list(self._write_checkpoint())
        commit: Future[bool] = Future()
        commit.set_result(self._commit_checkpoint())
        self._archive_segments(commit, sealed, lambda last: archive_now(self._directory, last, merge=False))

    def _seal_journal(self) -> list[Path]:
        self._flush_journal()
        self.journal.seal()
        return journal.list_segments(self._directory)

    def _write_checkpoint(self) -> Iterator[None]:
        """A checkpoint must not be ahead of the journal: it would reject the resending of frames that were lost."""
        try:
            yield from checkpoint.write_slices(self._partial_checkpoint, self._fleet, lambda: self.journal.serial)
            if self.journal.has_backlog:
                raise OSError("the journal could not be written")
        except OSError as error:
            self._metrics.count_storage_error("checkpoint", error)
            with suppress(OSError):
                self._partial_checkpoint.unlink()

    def _commit_checkpoint(self) -> bool:
        """Returns whether the new checkpoint is in place."""
        self._flush_events()  # recovery emits again only the events after the checkpoint
        if self._partial_checkpoint.exists():
            with self._metrics.catch_storage_errors("checkpoint"):
                for path in journal.list_segments(self._directory):
                    with suppress(FileNotFoundError):
                        sync_path(path)
                replace_durably(self._partial_checkpoint, self._directory / checkpoint.NAME)
                return True
        return False

    def _archive_segments(self, commit: Future[bool], sealed: list[Path], archive_up_to: Callable[[str], None]) -> None:
        """If the checkpoint's `commit` failed, recovery still needs the segments. Old files are deleted regardless."""
        sealed = sealed if commit.result() else []
        with self._metrics.catch_storage_errors("archive"):
            if self._settings.keep_days is not None:
                cutoff_time = time.time() - self._settings.keep_days * 86400
                archive.delete_older(self._directory, cutoff_time)
                self._events.delete_older(cutoff_time)
            if not self._settings.archive:
                for path in sealed:
                    path.unlink(missing_ok=True)
            elif sealed or archive.is_half_merged(self._directory):
                archive_up_to(sealed[-1].name if sealed else "")
