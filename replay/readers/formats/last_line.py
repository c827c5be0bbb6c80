"""Detects a last line that a recorder has not finished writing.

Many complete files lack the last line end too, so such a line is compared with the lines before it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from rigstate.replay.readers.formats.streams import InputFile

COMPARED_LINES = 50
_TAIL_BYTES = 1 << 17


def drop_incomplete_line(
    chunks: Iterable[bytes], source: InputFile, split_line: Callable[[str], list[str]], width: int
) -> Iterator[bytes]:
    """Yield `chunks` of `source`, without an incomplete last line.

    `split_line` returns the cells of a line, of which there are normally `width`.
    """
    tail = b""
    for chunk in chunks:
        if chunk.endswith((b"\n", b"\r")):
            tail = chunk[-_TAIL_BYTES:]
            yield chunk
            continue
        start = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        lines = (tail + chunk[:start]).decode(errors="replace").splitlines()[-COMPARED_LINES:]
        last_line = chunk[start:].decode(errors="replace")
        if last_line.strip() and _is_incomplete(
            split_line(last_line), [split_line(line) for line in lines if line.strip()], width, source
        ):
            source.report_truncation()
            chunk = chunk[:start]
        if chunk:
            yield chunk


def _is_incomplete(row: Sequence[str], previous_rows: Sequence[Sequence[str]], width: int, source: InputFile) -> bool:
    if len(row) < min(map(len, previous_rows), default=width):
        return source.notes is not None or row[0][:1].isdigit()
    if source.notes is None or len(previous_rows) < 3:  # typed tables have cells of any length
        return False
    comparable = [other for other in previous_rows if len(other) == len(row)] or previous_rows
    return _is_cell_cut(row[-1], [other[len(row) - 1] for other in comparable if len(other) >= len(row)])


def _is_cell_cut(cell: str, previous_cells: Sequence[str]) -> bool:
    """Return whether `cell` has the shape of the start of the cell above it, and of no complete cell."""
    above = next(filter(None, reversed(previous_cells)), "")
    if cell in previous_cells or (cell == "0" and not above.startswith("0")):
        return False
    shape, above_shape = _get_shape(cell), _get_shape(above.removeprefix("-") if cell[:1] != "-" else above)
    if re.search(r"[.,]\d", cell) and shape in map(_get_shape, previous_cells):
        return False
    return shape != above_shape and above_shape.startswith(shape)


def _get_shape(cell: str) -> str:
    return re.sub(r"\d", "0", cell)
