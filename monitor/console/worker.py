"""Runs the console's slow requests in one low-priority process, so that they take no time from frames."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any

_TIMEOUT_S = 120  # of one job, which may include compiling
_IDLE_TIMEOUT_S = 120.0
_MAX_QUEUED_JOBS = 16
_NICENESS = 10


class WorkerBusyError(Exception):
    """The job was not run, or not finished in time."""


class Worker:
    """The process starts with the first job, and ends when idle or when the daemon does."""

    def __init__(self) -> None:
        self._slots = threading.BoundedSemaphore(_MAX_QUEUED_JOBS)
        self._lock = threading.Lock()
        self._executor: Any = None

    def run[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`, which must be picklable, after the jobs that are queued."""
        if not self._slots.acquire(blocking=False):
            raise WorkerBusyError(f"{_MAX_QUEUED_JOBS} requests are queued already; try again")
        try:
            with self._lock:
                self._executor = self._executor or _start_executor()
                try:
                    return self._executor.submit(_run_with_timeout, function, arguments).result()
                except BrokenExecutor:
                    self._executor = None
                    raise WorkerBusyError(f"the request took over {_TIMEOUT_S} s, or too much memory") from None
        finally:
            self._slots.release()

    def close(self) -> None:
        """Kill the process, and fail the job that it is running."""
        if executor := self._executor:
            executor.shutdown(wait=False, kill_workers=True)


def _start_executor() -> Any:
    from loky import ProcessPoolExecutor

    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return ProcessPoolExecutor(
        1, timeout=_IDLE_TIMEOUT_S, initializer=_initialize_process, initargs=(os.getpid(),), env=environment
    )


def _initialize_process(daemon_pid: int) -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group; the daemon handles it
    threading.Thread(target=_exit_with_parent, args=(daemon_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """The pool's pipes stay open when the daemon is killed, so the worker would otherwise wait on them."""
    while os.getppid() == parent_pid:
        time.sleep(1)
    os._exit(0)


def _run_with_timeout[Result](function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    """The alarm's default action kills the process, even within compiled code."""
    signal.alarm(_TIMEOUT_S)
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)
