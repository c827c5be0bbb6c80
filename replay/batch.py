"""Replays many logs in parallel. A failure stops no other log, and a log with a cached result is skipped."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

from rigstate.core.errors import RigstateError
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.frame_table import FramePredictions
from rigstate.replay.job import LogSource, ReplayResult, ReplaySettings, replay_source
from rigstate.replay.readers.formats import list_log_files
from rigstate.replay.result_cache import ResultCache, compute_code_digest
from rigstate.replay.tracks import downsample_tracks

type ExecutorFactory = Callable[[int], AbstractContextManager[Executor]]
"""Opens an executor, given the size of the logs in bytes."""

type ProgressCallback = Callable[[int, int], None]
"""Takes the number of finished logs, and of all logs."""

MAX_FLEET_POINTS = 1_000_000  # in the tracks of all rigs together
MIN_LOG_POINTS = 2000


class BatchReplay:
    """Replays `sources` with `settings`. Frames stay in `cache`, so memory holds those of one log at a time."""

    def __init__(self, sources: Sequence[LogSource], settings: ReplaySettings, cache: ResultCache) -> None:
        self.failures: list[str] = []
        self.skipped_count = 0
        self.cache_error: OSError | None = None  # why a result could not be cached
        self._settings, self._cache = settings, cache
        self._sources: dict[Path, LogSource] = {}  # by the path of the cached result
        self._results: dict[Path, ReplayResult] = {}  # without frames
        self._points_per_source = MAX_FLEET_POINTS // max(len(sources), 1)
        for source in sources:
            try:
                self._sources[cache.compute_path(source)] = source
            except (RigstateError, OSError) as error:
                self.record_failure(source, error)

    def run(self, open_executor: ExecutorFactory, report_progress: ProgressCallback) -> ReplayResult:
        """Replay what is not cached on an executor from `open_executor`, calling `report_progress` after each log.

        Returns the results of all sources, in their order and without frames.
        """
        for path in self._sources:
            if result := self._cache.load(path):
                self._keep_result(path, result)
        self.skipped_count = len(self._results)
        sizes = {path: _measure_bytes(source) for path, source in self._sources.items() if path not in self._results}
        if sizes:
            largest_first = sorted(sizes, key=sizes.__getitem__, reverse=True)
            self._run_jobs(largest_first, partial(open_executor, sum(sizes.values())), report_progress)
        self.failures.sort()
        combined = ReplayResult([], [], [], [])
        for path in self._list_finished():
            for items, more_items in zip(combined, self._results[path], strict=True):
                items.extend(more_items)  # type: ignore[attr-defined]
        return combined

    def record_failure(self, source: LogSource, error: BaseException) -> None:
        """Add a line to `failures` that names `source` and `error`."""
        name = source.rig if isinstance(source, SensorLog) else str(source)
        reason = (getattr(error, "strerror", None) or str(error)).partition("\n")[0]
        if not isinstance(error, RigstateError | OSError):
            reason = f"{type(error).__name__}: {reason}"
        self.failures.append(reason if name in reason else f"{name}: {reason}")

    def iterate_frames(self) -> Iterator[FramePredictions]:
        """Yield the frames of each finished source, in the order of the sources."""
        for path in self._list_finished():
            try:
                yield from self._cache.iterate_frames(path)
            except FileNotFoundError:  # it could not be cached, or another run has evicted it
                yield from replay_source(self._sources[path], self._settings).frames

    def _list_finished(self) -> list[Path]:
        return [path for path in self._sources if path in self._results]

    def _run_jobs(
        self,
        paths: list[Path],
        open_executor: Callable[[], AbstractContextManager[Executor]],
        report_progress: ProgressCallback,
    ) -> None:
        aborted = []
        with open_executor() as executor:
            jobs = {
                executor.submit(_run_job, self._sources[path], self._settings, compute_code_digest()): path
                for path in paths
            }
            for job in as_completed(jobs):
                path = jobs.pop(job)
                error = RigstateError("the cluster cancelled it; run again") if job.cancelled() else job.exception()
                if isinstance(error, BrokenExecutor) and len(paths) > 1:
                    aborted.append(path)
                elif error:
                    self.record_failure(self._sources[path], error)
                else:
                    self._store_result(path, job.result())
                report_progress(len(self._results), len(self._sources))
        # A local worker that dies, as from lack of memory, breaks its whole pool. Bisection finds the log at fault.
        for half in filter(None, (aborted[: len(aborted) // 2], aborted[len(aborted) // 2 :])):
            self._run_jobs(half, open_executor, report_progress)

    def _store_result(self, path: Path, result: ReplayResult) -> None:
        try:
            self._cache.store(path, result)
        except OSError as error:
            self.cache_error = error
        self._keep_result(path, result)

    def _keep_result(self, path: Path, result: ReplayResult) -> None:
        max_points = max(self._points_per_source // max(len(result.analyses), 1), MIN_LOG_POINTS)
        analyses, day_analyses = (
            [replace(each, tracks=each.tracks and downsample_tracks(each.tracks, max_points)) for each in group]
            for group in (result.analyses, result.day_analyses)
        )
        self._results[path] = ReplayResult(result.spans, analyses, day_analyses, [])


def _run_job(source: LogSource, settings: ReplaySettings, client_code_digest: str) -> ReplayResult:
    if compute_code_digest() != client_code_digest:
        raise RigstateError("the worker runs another version of rigstate; install the same one everywhere")
    return replay_source(source, settings)


def _measure_bytes(source: LogSource) -> int:
    if isinstance(source, SensorLog):
        return source.values.nbytes
    return sum(file.stat().st_size for file in list_log_files(source))
