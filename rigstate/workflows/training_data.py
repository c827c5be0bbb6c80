"""The labelled logs that `learn` and `score` work on."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from rigstate.api.read_logs import deduplicate_paths, read_path
from rigstate.core.errors import RigstateError
from rigstate.core.formatting import make_printable
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.labels import apply_labels
from rigstate.replay.readers import ReadOptions
from rigstate.replay.readers.roles import find_column


class TrainingData(NamedTuple):
    """Where the data and their labels are."""

    paths: Sequence[Path]
    intervals_path: Path | None
    label: str  # the column that holds the labels, if there is no table of intervals
    columns: Sequence[str] | None  # None: a rig's channels, or else every column of numbers
    read_options: ReadOptions


def read_labelled_logs(data: TrainingData) -> list[SensorLog]:
    """Read the logs of `data` that have a label, and print the readers' notes to standard error."""
    columns = data.columns and tuple(dict.fromkeys(data.columns))
    label = None if data.intervals_path and columns else data.label  # naming it keeps it out of "every column"
    if columns and label and find_column(columns, label) is not None:
        raise RigstateError(f"{data.label!r} holds the labels, and so cannot be a --column too")
    paths = deduplicate_paths(data.paths)
    logs_with_paths = [(path, log) for path in paths for log in read_path(path, data.read_options, columns, label).logs]
    logs = [log for _, log in logs_with_paths]
    if data.intervals_path:
        logs = apply_labels(logs, data.intervals_path, data.read_options)
    if not any(map(_has_labels, logs)):
        raise RigstateError(
            f"no frame has a label in a column called {data.label!r}: name another with --label, or give --labels"
        )
    print_notes(f"{log.rig}: {note}" for log in logs for note in log.notes)
    print_notes(
        f"{path}: no frame of {log.rig} has a label here, so this log is skipped."
        for (path, _), log in zip(logs_with_paths, logs, strict=True)
        if not _has_labels(log)
    )
    return list(filter(_has_labels, logs))


def print_notes(notes: Iterable[str]) -> None:
    """Print each of `notes` to standard error."""
    for note in notes:
        print(make_printable(note), file=sys.stderr)


def _has_labels(log: SensorLog) -> bool:
    return log.labels is not None and bool((log.labels >= 0).any())
