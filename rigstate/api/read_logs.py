"""Reads a log for every command. A daemon's directory gives its archive and the frames still in its journal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers import ReadOptions, ReadResult, read_fragments
from rigstate.replay.tables import write_table


def read_path(
    path: Path, options: ReadOptions, columns: Sequence[str] | None = CHANNELS, label: str | None = None
) -> ReadResult:
    """As `read_logs`, with the sources, and as if a daemon running in `path` had just stopped. Nothing is written
    there.

    The journal is read first, so a frame that the daemon archives meanwhile is repeated, and never missed.
    """
    if not (segments := list_journal_segments(path)):
        return read_fragments(path, options, columns, label)
    with TemporaryDirectory() as name:
        corruption_notes = tuple(_copy_as_parquet(segments, Path(name)))
        logs, sources = read_fragments(path, options, columns, label, more_files=sorted(Path(name).iterdir()))
    return ReadResult([replace(log, notes=log.notes + corruption_notes) for log in logs], sources)


def deduplicate_paths(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` without repeats, which overlapping patterns such as `F-9*.csv *_1.csv` produce."""
    return list({path.absolute(): path for path in paths}.values())


def list_journal_segments(path: Path) -> list[Path]:
    """Return the journal segments in `path`; none unless it is a daemon's directory."""
    if not path.is_dir():
        return []
    from rigstate.monitor.storage.journal import list_segments

    return list_segments(path)


def _copy_as_parquet(segments: list[Path], directory: Path) -> Iterator[str]:
    """Yield a note for each corrupt segment."""
    from rigstate.monitor.storage.journal import read_segment
    from rigstate.monitor.storage.table import to_table

    for path in segments:
        try:
            segment = read_segment(path)
        except FileNotFoundError:  # it is in the archive by now
            continue
        if segment.frames.topics:
            write_table(directory / f"{path.name}.parquet", to_table(segment, ()))
        if segment.error:
            yield f"{segment.error}; only the frames before the damage are read."
