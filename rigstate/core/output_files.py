"""Validates output paths, so that no input is overwritten."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from rigstate.core.errors import RigstateError


def check_output_path(path: Path, suffixes: Sequence[str], inputs: Sequence[Path]) -> None:
    """Reject `path` before any work is done if it is not writable, has none of `suffixes`, or would alter `inputs`."""
    target = path.resolve()
    if path.suffix.lower() not in suffixes:
        raise RigstateError(f"{path}: the name must end in {' or '.join(suffixes)}")
    if target.exists() and not target.is_file():
        raise RigstateError(f"{path}: this is not a file; choose another name")
    if not target.parent.is_dir():
        raise RigstateError(f"{path}: there is no directory {path.parent}")
    if not os.access(target.parent, os.W_OK):
        raise RigstateError(f"{path}: the directory {path.parent} cannot be written to")
    for source in filter(Path.exists, inputs):
        if target.exists() and target.samefile(source):
            raise RigstateError(f"{path}: this is an input, and would be overwritten; choose another name")
        if not path.suffix.lower().startswith(".htm") and _is_inside(source, target):
            raise RigstateError(f"{path}: this is inside the log {source}, and would become part of it")


def check_distinct_outputs(outputs: Mapping[str, Path | None]) -> None:
    """Reject two of `outputs`, which are keyed by option name, that are the same file."""
    option_by_path: dict[Path, str] = {}
    for option, path in outputs.items():
        if path and (first := option_by_path.setdefault(path.resolve(), option)) != option:
            raise RigstateError(f"{path}: --{first} and --{option} need a file each")


def _is_inside(directory: Path, target: Path) -> bool:
    """A directory's fragments may be links to files elsewhere, which only a target that exists can be."""
    links = filter(Path.is_symlink, directory.rglob("*") if target.exists() else ())
    return target.is_relative_to(directory.resolve()) or any(
        link.exists() and link.resolve() == target for link in links
    )
