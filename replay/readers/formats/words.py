"""Splits lines whose cells are separated by runs of spaces, as in LAS, into columns of text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rigstate.core.arrays import Integers
from rigstate.core.arrow import from_numpy
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.cells import classify_cell
from rigstate.replay.readers.diagnostics import ReadNotes, describe_incomplete_row
from rigstate.replay.readers.sheet import CellType, RowBlock, map_parallel


def join_quoted(text: bytes) -> bytes:
    """Replace the quoted spaces in `text` with no-break spaces, which are not separators."""
    if b'"' not in text:
        return text
    return re.sub(rb'(?<!\S)"[^"\n]*"', lambda quoted: quoted[0].replace(b" ", "\u00a0".encode()), text)


@dataclass(frozen=True)
class _TokenizedChunk:
    text: bytes
    words: Integers  # offset of each word, and then the end of the text
    lines: Integers  # index of each line's first word, and then the number of words

    @classmethod
    def tokenize(cls, text: bytes) -> _TokenizedChunk:
        """Find the words and lines of `text`."""
        text = join_quoted(text)
        characters = np.frombuffer(text, np.uint8)
        is_start = np.ones(len(text) + 1, bool)
        is_space = characters <= ord(" ")
        np.greater(is_space[:-1], is_space[1:], out=is_start[1:-1])
        is_start[0] = not is_space[0]
        words = np.flatnonzero(is_start)
        breaks = np.flatnonzero(characters[:-1] == ord("\n"))
        return cls(text, words, np.concatenate([[0], np.searchsorted(words, breaks), [len(words) - 1]]))

    def get_cells(self, first_words: Integers, size: int) -> pa.Array:
        """Return the `size` words from each of `first_words`, as every other string of a column over the text."""
        bounds = np.append(np.column_stack([self.words[first_words], self.words[first_words + size]]), len(self.text))
        buffers = [None, pa.py_buffer(bounds.astype(np.int32)), pa.py_buffer(self.text)]
        spans = pa.Array.from_buffers(pa.string(), len(bounds) - 1, buffers)
        return pc.ascii_rtrim_whitespace(spans.take(from_numpy(np.arange(0, len(spans), 2))))


@dataclass(frozen=True)
class WordSplitter:
    """Splits the data section of a space-separated file."""

    location: str
    sizes: list[int]  # words in each cell
    wrapped: bool  # a row runs over several lines
    first_row: int  # its line in the file
    notes: ReadNotes

    def split_sample(self, lines: Sequence[Sequence[str]]) -> list[list[str]]:
        """Return rows of cells from the words of `lines`."""
        bounds = [0, *accumulate(self.sizes)]
        if self.wrapped:
            words = list(chain(*lines))
            lines = [words[start : start + bounds[-1]] for start in range(0, len(words), bounds[-1])]
        return [[" ".join(line[start:end]) for start, end in pairwise(bounds)] for line in lines]

    def read_blocks(self, texts: Iterable[bytes], indices: Sequence[int]) -> Iterator[RowBlock]:
        """Yield the columns at `indices`, a block for each of `texts`."""
        offsets, line = [0, *accumulate(self.sizes)], self.first_row
        for chunk in self._align_to_rows(texts) if self.wrapped else map_parallel(_TokenizedChunk.tokenize, texts):
            lines = self._find_wrapped_rows(chunk, line) if self.wrapped else self._find_rows(chunk, line)
            yield RowBlock(
                lines + line,
                [chunk.get_cells(chunk.lines[lines] + offsets[index], self.sizes[index]) for index in indices],
            )
            line += len(chunk.lines) - 1

    def _find_rows(self, chunk: _TokenizedChunk, line: int) -> Integers:
        """Return the lines that have one word for each curve; the others cannot be matched to the curves."""
        counts, width = np.diff(chunk.lines), sum(self.sizes)
        for row in np.flatnonzero(counts > width)[:1000]:
            last = chunk.words[chunk.lines[row] + width - 1 :]
            if classify_cell(chunk.text[last[0] : last[1]].decode(errors="replace").strip()) is CellType.TEXT:
                counts[row] = width  # the last curve is a remark
        invalid = np.flatnonzero((counts != width) & (counts > 0))
        if len(invalid) > np.count_nonzero(counts == width):
            raise RigstateError(
                f"{self.location}, line {line + invalid[0]}: {counts[invalid[0]]} values for {len(self.sizes)} curves"
            )
        if len(invalid):
            self.notes.add_count(
                len(invalid), "line(s) with too few or too many values dropped", f"line {line + invalid[0]}"
            )
        return np.flatnonzero(counts == width)

    def _align_to_rows(self, texts: Iterable[bytes]) -> Iterator[_TokenizedChunk]:
        """Move a row that runs past the end of one text to the start of the next."""
        remainder = b""
        for text in texts:
            chunk = _TokenizedChunk.tokenize(remainder + text)
            words = len(chunk.words) - 1
            cut = chunk.words[words - words % sum(self.sizes)]
            cut = chunk.text.rfind(b"\n", 0, cut) + 1 if cut < len(chunk.text) else cut
            remainder = chunk.text[cut:]
            if cut:
                yield _TokenizedChunk.tokenize(chunk.text[:cut]) if remainder else chunk
        if remainder.strip():
            self.notes.add_note(describe_incomplete_row(self.location))

    def _find_wrapped_rows(self, chunk: _TokenizedChunk, line: int) -> Integers:
        """Return the first line of each row. A row that starts mid-line follows a missing value."""
        first_words = np.arange(0, len(chunk.words) - 1, sum(self.sizes))
        lines = np.searchsorted(chunk.lines, first_words, side="right") - 1
        misaligned = lines[chunk.lines[lines] != first_words]
        if len(misaligned) or (len(chunk.words) - 1) % sum(self.sizes):
            line_number = line + (misaligned[0] if len(misaligned) else lines[-1])
            raise RigstateError(f"{self.location}, line {line_number}: the row before has too few or too many values")
        return lines
