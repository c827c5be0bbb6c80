"""Runs independent jobs in parallel: on this machine's cores, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from rigstate.core.errors import RigstateError

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 20
_POLL_INTERVAL_S = 0.5

# Each worker has one core, so the linear algebra libraries must not start threads.
_SINGLE_THREAD_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

_logger = logging.getLogger(__name__)


def open_executor(scheduler: str | None) -> AbstractContextManager[Executor]:
    """Return an executor on the Dask cluster at the address `scheduler`, or with None on the local cores.

    Workers are processes in both cases, so jobs and their results must be picklable. If the cluster's scheduler is
    lost, or it has no workers for `WORKER_TIMEOUT_S`, the block that waits for a job raises `RigstateError`.
    """
    return _open_cluster_executor(scheduler) if scheduler else _open_local_executor()


@contextmanager
def _open_local_executor() -> Iterator[Executor]:
    # Unlike the standard pool, loky's needs no `__main__` guard in a user's script, and respects a container's quota.
    from loky import ProcessPoolExecutor

    class UninterruptibleWorkerPool(ProcessPoolExecutor):
        """Ctrl-C signals the whole process group. Only the parent handles it, and then kills the workers."""

        def submit(self, *arguments: Any, **keywords: Any) -> Future[Any]:
            with _block_interrupts():  # this call starts the workers, which inherit the signal mask
                return super().submit(*arguments, **keywords)

    pool = UninterruptibleWorkerPool(env=_SINGLE_THREAD_ENVIRONMENT)
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


@contextmanager
def _block_interrupts() -> Iterator[None]:
    with ExitStack() as stack:
        if os.name == "posix":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


@contextmanager
def _open_cluster_executor(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise RigstateError("--scheduler needs Dask: install rigstate with its `dask` extra") from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RigstateError(f"--scheduler {scheduler}: no Dask scheduler answers there ({error})") from None
    failures: list[str] = []
    is_finished = threading.Event()

    def cancel_jobs(reason: str) -> None:
        failures.append(reason)
        client.close()

    with _suppress_logger("distributed"), client:
        threading.Thread(target=_monitor_cluster, args=(client, is_finished, cancel_jobs), daemon=True).start()
        try:
            yield client.get_executor(pure=False)
        except Exception:
            if not failures and client.status == "running":
                raise
            reason = failures[0] if failures else _CONNECTION_LOST
            raise RigstateError(f"--scheduler {scheduler}: {reason}") from None
        finally:
            is_finished.set()


_CONNECTION_LOST = "the connection to the Dask scheduler was lost"


def _monitor_cluster(client: Any, is_finished: threading.Event, cancel_jobs: Callable[[str], None]) -> None:
    """Call `cancel_jobs` if the cluster cannot run them. Jobs queue meanwhile, so an adaptive cluster grows."""
    deadline = None
    while not is_finished.wait(_POLL_INTERVAL_S):
        try:
            has_workers = bool(client.nthreads(callback_timeout=WORKER_TIMEOUT_S))
        except Exception:  # Dask raises several unrelated types for a closed connection
            return None if is_finished.is_set() else cancel_jobs(_CONNECTION_LOST)
        if has_workers:
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + WORKER_TIMEOUT_S
            _logger.warning("The Dask scheduler has no workers; waiting up to %g s for one.", WORKER_TIMEOUT_S)
        elif time.monotonic() > deadline:
            return cancel_jobs(f"the scheduler had no workers for {WORKER_TIMEOUT_S:g} s; start one with `dask worker`")
    return None


@contextmanager
def _suppress_logger(name: str) -> Iterator[None]:
    """Dask logs a traceback for each failed connection."""
    logger = logging.getLogger(name)
    previous_level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(previous_level)
