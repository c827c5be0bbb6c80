"""Replaces files atomically and durably."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path to write, which replaces `path` unless the block raises."""
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield temporary
        replace_durably(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def replace_durably(source: Path, target: Path) -> None:
    """Rename `source` to `target`. After a crash or power loss, `target` is either unchanged or all of `source`."""
    sync_path(source)
    source.replace(target)
    sync_path(target.parent)


def sync_path(path: Path) -> None:
    """Block until the disk holds all that was written to the file or directory `path`, through any descriptor."""
    if os.name != "posix":  # Windows syncs neither directories nor read-only descriptors
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
