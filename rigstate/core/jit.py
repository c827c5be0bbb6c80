"""Compiles kernels with numba, into a cache that cannot go stale.

numba checks only a function's own file before it reuses machine code, and so misses a change to a helper or a
constant in another module. Here the cache directory is named after a digest of the kernel's module and of every
project module that it imports. It is in the user's cache directory, so a read-only install works.
"""

import logging
import os
import tempfile
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, Self, cast

import numba
import platformdirs
from numba.core import event

from rigstate.core.inlining import register_inline_function
from rigstate.core.source_digest import compute_module_digest

_CONFIGURATION_LOCK = threading.Lock()


def get_cache_directory() -> Path:
    """Return the root of rigstate's caches: `$RIGSTATE_CACHE_DIR`, or the platform's user cache directory."""
    return Path(os.environ.get("RIGSTATE_CACHE_DIR") or platformdirs.user_cache_dir("rigstate"))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call. Arithmetic is IEEE: NaN tests work, and division by zero does not raise."""
    return _compile(function)


def leaf_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`, but inlined and without reference counting, which would dominate a small, hot `function`.

    It must neither allocate nor return an array, not even a view: the caller would release an uncounted reference.
    Compiled callers must pass every argument by position.
    """
    get_dispatcher = cache(lambda: _compile(function, _nrt=False))

    @wraps(function)
    def call_from_python(*arguments: Any) -> Any:
        return get_dispatcher()(*arguments)

    register_inline_function(call_from_python, function)
    return cast(Function, call_from_python)


class DigestLocator:
    """A numba cache locator that depends on the source's content alone, not on its path or modification time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_path: str) -> Self:
        """Create the locator of `function`. `source_path` is not used."""
        return cls(function)

    def get_cache_path(self) -> str:
        """Return the directory that holds the machine code."""
        return _create_kernel_directory(self._function.__module__)

    def ensure_cache_path(self) -> None:
        """Create that directory again, in case it was deleted while the program ran."""
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        """Return the value that must be unchanged for the machine code to be reused."""
        return compute_module_digest(self._function.__module__)

    def get_disambiguator(self) -> str:
        """Return what distinguishes functions of the same name."""
        return str(self._function.__code__.co_firstlineno)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    options |= {"cache": bool(_create_kernel_directory(function.__module__)), "no_cfunc_wrapper": True}
    with _CONFIGURATION_LOCK:
        previous, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}.DigestLocator"
        try:
            return cast(Function, numba.njit(function, nogil=True, error_model="numpy", **options))
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = previous


@cache
def _create_kernel_directory(module_name: str) -> str:
    """Returns "" if the directory cannot be written, or if the module is not part of rigstate."""
    if not module_name.startswith("rigstate."):
        return ""
    directory = get_cache_directory() / "kernels" / compute_module_digest(module_name)[:16]
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return ""
    return str(directory)


class _CompilationNotifier(event.Listener):
    """Logs one line when the first of the project's kernels starts to compile."""

    has_notified = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_notified and started.data["dispatcher"].py_func.__module__.startswith("rigstate."):
            self.has_notified = True
            logging.getLogger(__name__).warning("Compiling for this machine. It can take a minute, and happens once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotifier())
