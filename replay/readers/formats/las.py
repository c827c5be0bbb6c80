"""Reads time-indexed LAS, versions 1.2 to 3.0, wrapped or not. Each data section is a sheet."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.cells import classify_cell, infer_column_types, infer_decimal_mark
from rigstate.replay.readers.diagnostics import ReadNotes
from rigstate.replay.readers.formats.header import SAMPLE_ROWS
from rigstate.replay.readers.formats.las_header import MAIN_DEFINITION, LasHeader, LasItem, find_data_definition
from rigstate.replay.readers.formats.last_line import drop_incomplete_line
from rigstate.replay.readers.formats.records import RecordSplitter
from rigstate.replay.readers.formats.streams import InputFile, iterate_lines
from rigstate.replay.readers.formats.words import WordSplitter, join_quoted
from rigstate.replay.readers.names import get_role
from rigstate.replay.readers.sheet import MAX_COLUMNS, CellType, NotALogError, Sheet, make_depth_index_error

MAX_HEADER_BYTES = 8 << 20

_TITLE = re.compile(rb"^[ \t]*~(.*)\n?", re.MULTILINE)
_TIME_TYPES = (CellType.TIMESTAMP, CellType.DATE, CellType.TIME_OF_DAY)


def read_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield a sheet for each data section of `source`."""
    header, header_size, has_data = LasHeader(), 0, False
    for (title, first_line), group in groupby(_split_sections(source), key=itemgetter(0)):
        chunks = map(itemgetter(1), group)
        if (definition := find_data_definition(title)) is None:
            text = b""
            for chunk in chunks:
                text += chunk
                if (header_size := header_size + len(chunk)) > MAX_HEADER_BYTES:
                    raise RigstateError(f"{source.path}: the LAS header is over {MAX_HEADER_BYTES >> 20} MB long")
            header.add_section(title, text.decode(errors="replace"))
            continue
        has_data, curves = True, header.find_curves(definition)
        if not 0 < len(curves) <= MAX_COLUMNS:
            yield NotALogError(
                f"{source.path}: section ~{title[:60]} must follow a definition of 1 to {MAX_COLUMNS:,} curves"
            )
        elif _is_depth(curves[0], header.get_item("STRT").unit if definition.startswith(MAIN_DEFINITION) else ""):
            yield make_depth_index_error(str(source.path))
        else:
            yield _make_sheet(source, header, curves, chunks, first_line)
    if not has_data:
        yield NotALogError(f"{source.path}: this LAS file is truncated, or lacks its ~ASCII section")


def _split_sections(source: InputFile) -> Iterator[tuple[tuple[str, int], bytes]]:
    """Yield chunks of text, each with its section's title and the line number at which the section's text starts."""
    section, line = ("other", 1), 1
    for chunk in iterate_lines(source):
        chunk, start = chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n"), 0
        for title in _find_titles(chunk):
            yield section, chunk[start : title.start()]
            line += chunk.count(b"\n", start, title.end())
            section, start = (title[1].decode(errors="replace").strip().lower(), line), title.end()
        yield section, chunk[start:]
        line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8)[start:] == ord("\n")))


def _find_titles(chunk: bytes) -> Iterator[re.Match[bytes]]:
    """Searching for the tilde first is much faster than `_TITLE.finditer`."""
    tilde = chunk.find(b"~")
    while tilde >= 0:
        if title := _TITLE.match(chunk, chunk.rfind(b"\n", 0, tilde) + 1):
            yield title
        line_end = chunk.find(b"\n", tilde)
        tilde = chunk.find(b"~", line_end) if line_end >= 0 else -1


def _make_sheet(
    source: InputFile, header: LasHeader, curves: Sequence[LasItem], chunks: Iterator[bytes], first_line: int
) -> Sheet:
    data = filter(None, (re.sub(rb"(?m)^[ \t]*#.*", b"", chunk) if b"#" in chunk else chunk for chunk in chunks))
    location, head, notes, width = str(source.path), next(data, b""), ReadNotes(), len(curves)
    lines = [line for line in head[: 1 << 21].decode(errors="replace").split("\n")[:SAMPLE_ROWS] if line.strip()]
    splitter: RecordSplitter | WordSplitter
    split_line: Callable[[str], list[str]]
    if separator := _find_separator(header, lines, width):
        splitter = RecordSplitter(location, separator, width, first_line, notes, width)
        split_line = splitter.split_line
        sample = list(map(split_line, lines))
    else:
        wrapped = header.get_item("WRAP").value.upper().startswith("Y")
        split_line = _split_words
        rows = list(map(split_line, lines))
        sizes = _count_words_per_cell(list(chain(*rows)) if wrapped else rows[0] if rows else [], curves, wrapped)
        splitter = WordSplitter(location, sizes, wrapped, first_line, notes)
        sample = splitter.split_sample(rows)
    complete_lines = drop_incomplete_line(filter(None, chain([head], data)), source, split_line, width)
    return Sheet(
        location,
        [curve.mnemonic for curve in curves],
        [curve.unit for curve in curves],
        infer_column_types(sample, width),
        partial(splitter.read_blocks, complete_lines),
        infer_decimal_mark(chain.from_iterable(sample)) or ".",
        descriptions=[curve.description for curve in curves],
        nulls=[header.get_item("NULL").value] * width,
        start=header.get_start_time(),
        notes=notes,
    )


def _is_depth(index_curve: LasItem, start_unit: str) -> bool:
    if get_role(index_curve.mnemonic) in ("time", "date"):
        return False
    return get_unit_factor("hole_depth_m", start_unit or index_curve.unit) is not None


def _find_separator(header: LasHeader, lines: Sequence[str], width: int) -> str | None:
    """Return None for spaces. Some LAS 2 files use commas or tabs without declaring them."""
    declared = {"COMMA": ",", "TAB": "\t"}.get(header.get_item("DLM").value.upper())
    used = (mark for mark in "\t," if lines and width > 1 and all(line.count(mark) == width - 1 for line in lines[:5]))
    return declared or next((mark for mark in used if mark == "\t" or not re.search(r",\d+\s+-?\d+,", lines[0])), None)


def _split_words(line: str) -> list[str]:
    return [word.decode() for word in join_quoted(line.encode()).split()] or [""]


def _count_words_per_cell(words: Sequence[str], curves: Sequence[LasItem], wrapped: bool) -> list[int]:
    """A cell is one word, except a time with spaces. A date and a time of day are two cells if the curves need two."""
    has_date_and_time = {"date", "time"} <= {get_role(curve.mnemonic) for curve in curves}
    spare = (0 if has_date_and_time else 5) if wrapped else len(words) - len(curves)
    sizes, start = [], 0
    for _ in curves:
        matches = (size for size in range(1 + min(spare, 5), 1, -1) if _is_time(words[start : start + size], size))
        sizes.append(next(matches, 1))
        spare, start = spare - sizes[-1] + 1, start + sizes[-1]
    return sizes


def _is_time(words: Sequence[str], size: int) -> bool:
    """A trailing number is not part of a time here, although `03/02/2021 150` would parse as one."""
    ends_in_number = classify_cell(words[-1]) is CellType.NUMBER if words else True
    if len(words) < size or (ends_in_number and not re.fullmatch(r"[-+](0\d|1[0-4])[03]0", words[-1])):
        return False
    return classify_cell(" ".join(words)) in _TIME_TYPES
