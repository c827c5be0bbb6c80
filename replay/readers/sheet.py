"""The interface that every format implements: named columns, whose cells are read a block of rows at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from rigstate.core.arrays import Integers
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.diagnostics import ReadNotes

MAX_COLUMNS = 5_000
MAX_THREADS = 8


class NotALogError(RigstateError):
    """A file or sheet that holds no log. Beside real logs it is skipped, with a note."""


class CellType(Enum):
    """What a cell, or most of a column, holds."""

    EMPTY = auto()
    NUMBER = auto()
    TIMESTAMP = auto()  # a date with a time of day
    DATE = auto()
    TIME_OF_DAY = auto()  # a time of day
    TEXT = auto()


class Well(NamedTuple):
    """The well that a WITSML log belongs to. Either field may be empty."""

    name: str = ""
    uid: str = ""


UNKNOWN_WELL = Well()


class RowBlock(NamedTuple):
    """Consecutive rows of a sheet."""

    rows: Integers  # each row's number in the file, from 1
    cells: list[pa.Array]  # a column for each requested index: text, numbers or timestamps


@dataclass(frozen=True)
class Sheet:
    """One table of a file. Its blocks must be read before the file's next sheet is requested."""

    location: str  # for messages
    names: Sequence[str]
    units: Sequence[str]  # empty where none is stated apart from the name
    cell_types: Sequence[CellType]
    read_blocks: Callable[[Sequence[int]], Iterator[RowBlock]]  # of the columns at these indices
    decimal_mark: str | None = "."  # None if the file gives no sign of it
    descriptions: Sequence[str] = ()  # of each column, if the format has them
    nulls: Sequence[str] = ()  # the declared null value of each column
    well: Well = UNKNOWN_WELL
    has_exact_names: bool = False  # padding is part of a rig's name
    escapes_formulas: bool = False  # an apostrophe before a formula character is not part of a rig's name
    start: str = ""  # the date and time from which elapsed times count, if the file states it
    notes: ReadNotes = field(default_factory=ReadNotes)  # rows that could not be matched to the columns


def make_depth_index_error(location: str) -> NotALogError:
    """Return the error for a depth-indexed log at `location`."""
    return NotALogError(
        f"{location}: this log is indexed by depth; activities need a log indexed by time, so export that"
    )


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix `location` to the message of a `RigstateError` from code that does not know the file."""
    try:
        yield
    except RigstateError as error:
        raise RigstateError(f"{location}: {error}") from None


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Apply `function` to `items` on threads, in order, with only a few items in memory at a time."""
    thread_count = min(os.process_cpu_count() or 1, MAX_THREADS)
    items = iter(items)
    first = list(islice(items, 2))
    if thread_count == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(thread_count) as pool:
        pending: deque[Future[Result]] = deque()
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
