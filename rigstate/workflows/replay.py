"""What `rigstate replay` does once its options are parsed: one log in this process, or a fleet on many cores."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from rigstate.api.read_logs import deduplicate_paths, list_journal_segments, read_path
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import format_count, make_printable
from rigstate.core.mapped_arrays import is_file_backed
from rigstate.core.parallel import open_executor
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.analysis import TimeWindow
from rigstate.replay.display import DisplayOptions
from rigstate.replay.job import LogSource, ReplayResult, ReplaySettings, normalize_rig_name, replay_source
from rigstate.replay.merge import merge_by_rig
from rigstate.replay.outputs import OutputOptions, write_outputs

MIN_PROCESS_POOL_BYTES = 32 << 20  # threads finish smaller logs before a worker process would have started


def replay_logs(
    paths: Sequence[Path],
    settings: ReplaySettings,
    outputs: OutputOptions,
    scheduler: str | None = None,
    labels_path: Path | None = None,
) -> list[str]:
    """Replay `paths` with `settings`, write `outputs` and print the summary. Returns a line for each failed log.

    `scheduler` is the address of a Dask cluster. The intervals in `labels_path` replace the predictions.
    """
    read_errors: dict[Path, Exception] = {}
    sources = _list_sources(paths, settings, labels_path, read_errors)
    settings = settings._replace(uses_labels=labels_path is not None)
    if len(sources) > 1 or scheduler or read_errors:
        return _replay_fleet(sources, settings, outputs, scheduler, read_errors)
    result = replay_source(sources[0], settings)
    _check_selection(result, settings)
    print(write_outputs(result, settings, outputs))
    return []


def _list_sources(
    paths: Sequence[Path], settings: ReplaySettings, labels_path: Path | None, read_errors: dict[Path, Exception]
) -> list[LogSource]:
    """Workers read neither journals nor labels, so those logs are read here. Failures are added to `read_errors`."""
    unique_paths = deduplicate_paths(paths)
    logs_by_path: dict[Path, Iterable[LogSource]] = {}
    for path in unique_paths if len(unique_paths) == 1 else map(Path.absolute, unique_paths):
        try:
            is_read_here = len(unique_paths) == 1 or labels_path or list_journal_segments(path)
            logs_by_path[path] = (
                read_path(path, settings.read_options, settings.input_columns).logs if is_read_here else [path]
            )
        except (RigstateError, OSError) as error:
            if len(unique_paths) == 1:
                raise
            read_errors[path] = error
    sources = [source for group in logs_by_path.values() for source in group]
    logs = [source for source in sources if isinstance(source, SensorLog)]
    if not logs or len(logs) < len(sources):
        return sources
    if not read_errors:
        _check_rigs([log.rig for log in logs], settings.rigs)
    if labels_path:
        from rigstate.replay.labels import apply_labels, recode_labels

        labelled = apply_labels(logs, labels_path, settings.read_options)
        logs = [recode_labels(log, settings.model.classes) for log in labelled]
    return [log for log in logs if settings.includes_rig(log.rig)]


def _replay_fleet(
    sources: Sequence[LogSource],
    settings: ReplaySettings,
    outputs: OutputOptions,
    scheduler: str | None,
    read_errors: dict[Path, Exception],
) -> list[str]:
    from rigstate.replay.batch import BatchReplay
    from rigstate.replay.result_cache import open_result_cache

    def open_workers(byte_count: int) -> AbstractContextManager[Executor]:
        # A process would need its own copy of a log that is too long for memory.
        has_long_log = any(isinstance(log, SensorLog) and is_file_backed(log.values) for log in sources)
        uses_processes = scheduler or (byte_count > MIN_PROCESS_POOL_BYTES and not has_long_log)
        return open_executor(scheduler) if uses_processes else _open_thread_pool()

    with open_result_cache(settings) as cache:
        batch = BatchReplay(sources, settings, cache)
        for path, error in read_errors.items():
            batch.record_failure(path, error)
        result = batch.run(open_workers, _print_progress)
        if not batch.failures:
            _check_selection(result, settings)
        if analyses := merge_by_rig(result.analyses, settings.calendar):
            merged = result._replace(analyses=analyses)
            print(write_outputs(merged, settings, outputs, batch.iterate_frames(), batch.failures))
    if batch.skipped_count:
        skipped = format_count(batch.skipped_count, "log")
        print(f"Skipped {skipped} already finished, cached in {cache.directory}", file=sys.stderr)
    if batch.cache_error:
        reason = batch.cache_error.strerror
        print(f"Results were not cached in {cache.directory} ({reason}), so a rerun repeats them", file=sys.stderr)
    return [make_printable(failure) for failure in batch.failures]


@contextmanager
def _open_thread_pool() -> Iterator[Executor]:
    """On an interrupt or an error, running jobs are not awaited."""
    pool = ThreadPoolExecutor(os.process_cpu_count())
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _print_progress(finished_count: int, log_count: int) -> None:
    if sys.stderr.isatty():
        print(f"{finished_count:,} of {log_count:,} logs", end="\r", file=sys.stderr, flush=True)


def _check_rigs(names: list[str], requested: Sequence[str]) -> None:
    for name in requested:
        if normalize_rig_name(name) not in map(normalize_rig_name, names):
            listed = ", ".join(map(repr, names[:10])) + (", ..." if len(names) > 10 else "")
            raise RigstateError(f"--rig: no rig is called {name!r}; the logs hold {listed}")


def _check_selection(result: ReplayResult, settings: ReplaySettings) -> None:
    _check_rigs(sorted({name for name, _ in result.spans}), settings.rigs)
    starts, ends = zip(*(span for name, span in result.spans if settings.includes_rig(name)), strict=True)
    covered = DisplayOptions(calendar=settings.calendar).format_period(TimeWindow(min(starts), max(ends)))
    if not result.analyses:
        raise RigstateError(f"no frame lies between --from and --to; the logs run from {covered}")
    if settings.with_day and not result.day_analyses:
        raise RigstateError(f"--day: no selected frame lies in {settings.day}; the logs run from {covered}")
