"""Arrays of a long log are backed by an unlinked temporary file, and are resident only where they are in use.

They are ordinary NumPy arrays, mapped from the file, so any code may use them. Code that iterates with the functions
here releases their pages as it goes; other code keeps what it touches resident until the system needs the memory.
"""

import mmap
from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from rigstate.core.errors import RigstateError

MAX_ROWS_IN_MEMORY = 1 << 21
ROWS_PER_SLICE = 1 << 15


class _SharedMapping(mmap.mmap):
    """Marks our own shared mappings. Releasing the pages of a caller's private mapping would discard its changes."""


class ArrayBuilder:
    """An array that grows by rows: in memory, and in a file beyond `MAX_ROWS_IN_MEMORY`."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None
        self._row_count = 0

    def append(self, rows: NDArray[Any]) -> None:
        """Add `rows`, whose dtype and trailing shape must be the same in every call."""
        self._row_count += len(rows)
        self._row_shape, self._dtype = rows.shape[1:], rows.dtype
        self._buffer += np.ascontiguousarray(rows).reshape(-1).data
        if self._row_count > MAX_ROWS_IN_MEMORY and self._buffer:
            self._flush_to_file()

    def finish(self) -> NDArray[Any]:
        """Return all the rows. `append` must have been called at least once."""
        shape = (self._row_count, *self._row_shape)
        if self._file is None:
            return np.ndarray(shape, self._dtype, self._buffer)
        with self._file:
            return np.ndarray(shape, self._dtype, _SharedMapping(self._file.fileno(), 0))

    def _flush_to_file(self) -> None:
        """Written, not mapped, so that a full disk raises an error and not SIGBUS."""
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            self._file.write(self._buffer)
            self._file.flush()
        except OSError as error:
            raise RigstateError(
                f"a log this long needs space in {gettempdir()} ({error.strerror}); set TMPDIR to another directory"
            ) from None
        self._buffer = bytearray()


def concatenate_chunks(chunks: Iterable[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Concatenate the first arrays of all `chunks`, then the second, and so on, each with an `ArrayBuilder`."""
    builders: list[ArrayBuilder] = []
    for chunk in chunks:
        builders = builders or [ArrayBuilder() for _ in chunk]
        for builder, rows in zip(builders, chunk, strict=True):
            builder.append(rows)
    return [builder.finish() for builder in builders]


def is_file_backed(array: NDArray[Any]) -> bool:
    """Return whether `array` is, or is a view of, one that an `ArrayBuilder` moved to a file."""
    return _get_mapping(array) is not None


def iterate_slices(*arrays: NDArray[Any], rows: int | None = None) -> Iterator[slice]:
    """Yield one or more slices of `rows` rows that cover the equally long `arrays`, releasing their pages after each.

    Released pages keep what was written to them.
    """
    length, step = len(arrays[0]), rows or ROWS_PER_SLICE
    mappings = [mapping for mapping in map(_get_mapping, arrays) if mapping is not None]
    for first in range(0, max(length, 1), step):
        yield slice(first, min(first + step, length))
        for mapping in mappings:
            mapping.madvise(mmap.MADV_DONTNEED)


def get_column(table: NDArray[Any], index: int) -> NDArray[Any]:
    """Return `table[:, index]`, for reading only."""
    if not is_file_backed(table):
        return table[:, index]
    column = np.empty(len(table), table.dtype)
    for rows in iterate_slices(table):
        column[rows] = table[rows, index]
    return column


def set_column(table: NDArray[Any], index: int, column: NDArray[Any]) -> None:
    """Assign `column` to `table[:, index]`."""
    for rows in iterate_slices(table):
        table[rows, index] = column[rows]


def _get_mapping(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, _SharedMapping) else None
