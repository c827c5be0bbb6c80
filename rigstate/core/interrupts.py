"""Ends the process promptly on Ctrl-C, with no traceback.

Python raises `KeyboardInterrupt` only between bytecodes of the main thread. Compiled code delays it, a callback may
discard it, and a thread pool waits for its jobs. So a watchdog thread ends the process if cleanup takes too long.
"""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

INTERRUPTED_STATUS = 130
_CLEANUP_TIMEOUT_S = 1.5


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Exit with `INTERRUPTED_STATUS` if SIGINT arrives in the block, unless the block installs its own handler."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:  # such as a shell's background job
        yield
        return
    is_interrupted = False

    def handle_interrupt(*_: Any) -> None:
        nonlocal is_interrupted
        if not is_interrupted:  # a second Ctrl-C must not abort the cleanup
            is_interrupted = True
            _discard_error_output()
            raise KeyboardInterrupt

    def watch_signals() -> None:
        with receiver:
            while numbers := receiver.recv(64):
                if signal.SIGINT in numbers and signal.getsignal(signal.SIGINT) is handle_interrupt:
                    time.sleep(_CLEANUP_TIMEOUT_S)
                    _force_exit()

    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    previous_descriptor = signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGINT, handle_interrupt)
    threading.Thread(target=watch_signals, name="interrupt-watchdog", daemon=True).start()
    try:
        yield
    finally:
        if is_interrupted:  # whatever a library converted the `KeyboardInterrupt` to
            sys.exit(INTERRUPTED_STATUS)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.set_wakeup_fd(previous_descriptor)
        sender.close()


def _discard_error_output() -> None:
    """Other threads and finalizers report the interruption as errors."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _force_exit() -> NoReturn:
    """Kill the worker processes, run the exit handlers that delete temporary files, and end all threads."""
    import multiprocessing

    _discard_error_output()
    try:
        for process in multiprocessing.active_children():
            process.terminate()
        exit_handlers = threading.Thread(target=atexit._run_exitfuncs)
        exit_handlers.start()
        exit_handlers.join(_CLEANUP_TIMEOUT_S)
    finally:
        os._exit(INTERRUPTED_STATUS)
