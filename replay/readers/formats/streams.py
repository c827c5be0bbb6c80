"""Streams a file as chunks of UTF-8, decompressing gzip within a limit on expansion."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rigstate.core.errors import RigstateError
from rigstate.replay.readers.diagnostics import ReadNotes, describe_incomplete_row

CHUNK_BYTES = 8 << 20
MAX_LINE_BYTES = 1 << 20
MAX_EXPANSION = 300  # logs compress about tenfold, and those of an idle rig a hundredfold
EXPANSION_EXEMPT_BYTES = 2 << 20


class TruncatedStreamError(RigstateError):
    """A gzip stream or an XML document that ends early. All its readable bytes have been yielded."""


class InputFile(NamedTuple):
    """A file to read, and how."""

    path: Path
    encoding: str | None = None  # None for UTF-8
    notes: ReadNotes | None = None  # receives a note if the file is truncated; with None that is an error

    def report_truncation(self) -> None:
        """Record that the file ends in the middle of a row."""
        if self.notes is None:
            raise RigstateError(f"{self.path}: the file is truncated in its last row; copy it again, or delete the row")
        self.notes.add_note(describe_incomplete_row(str(self.path)))


def iterate_chunks(source: InputFile, size: int) -> Iterator[bytes]:
    """Yield `source` as UTF-8, in chunks of about `size` bytes, without a byte-order mark."""
    chunks = _iterate_raw_chunks(source.path, size)
    if source.encoding:
        chunks = _transcode(chunks, source.path, source.encoding)
    if first := next(chunks, b"").removeprefix(codecs.BOM_UTF8):
        yield first
    yield from chunks


def iterate_lines(source: InputFile) -> Iterator[bytes]:
    """Yield chunks of `source` that end at a line end outside quotes. An unterminated last line comes by itself."""
    remainder = b""
    try:
        for chunk in iterate_chunks(source, CHUNK_BYTES):
            if chunk.count(b"\0", 0, 1000) > min(len(chunk), 1000) / 10:
                raise make_encoding_error(source.path, "utf-16")
            if end := _find_last_line_end(chunk):
                lines, remainder = b"".join([remainder, memoryview(chunk)[:end]]), chunk[end:]
                _check_line_lengths(source.path, lines)
                yield lines
            else:
                remainder += chunk
            _check_line_lengths(source.path, remainder)
    except TruncatedStreamError:
        source.report_truncation()
        return
    if remainder:
        yield remainder


def check_expansion(path: Path, compressed_size: int, size: int) -> None:
    """Reject the file at `path` if its `compressed_size` bytes expand to an implausible `size`."""
    if size > max(EXPANSION_EXEMPT_BYTES, MAX_EXPANSION * compressed_size):
        raise RigstateError(f"{path}: unpacks to over {MAX_EXPANSION} times its size, which no log does")


def make_encoding_error(path: Path, example: str) -> RigstateError:
    """Return the error for undecodable text at `path`. `example` is the encoding to suggest."""
    return RigstateError(
        f"{path}: not UTF-8 text, xlsx or Parquet; if it is text, give its encoding, as in --encoding {example}"
    )


class _ShortReads(NamedTuple):
    """Limits gzip's read-ahead, which counts as compressed input and would let 100 MB past `check_expansion`."""

    file: BinaryIO

    def read(self, size: int, /) -> bytes:
        return self.file.read(min(size, 1 << 13))

    def seek(self, offset: int, /) -> int:
        return self.file.seek(offset)


def _iterate_raw_chunks(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        if not file.peek(2).startswith(b"\x1f\x8b"):
            yield from iter(lambda: file.read(size), b"")
            return
        stream, buffer = gzip.GzipFile(fileobj=_ShortReads(file)), bytearray()
        try:
            while data := stream.read1(min(size - len(buffer), 1 << 18)):  # `read` discards its data at an early end
                check_expansion(path, file.tell(), stream.tell())
                buffer += data
                if len(buffer) == size:
                    yield bytes(buffer)
                    buffer.clear()
        except EOFError:
            yield from filter(None, [bytes(buffer)])
            raise TruncatedStreamError(f"{path}: the gzip archive is truncated") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise RigstateError(f"{path}: the gzip archive is corrupt ({error})") from None
        yield from filter(None, [bytes(buffer)])


def _transcode(chunks: Iterator[bytes], path: Path, encoding: str) -> Iterator[bytes]:
    """A character that is cut off by the end of the file is dropped, with the rest of its row."""
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        yield from filter(None, (decoder.decode(chunk).encode() for chunk in chunks))
    except UnicodeError as error:
        raise RigstateError(f"{path}: not {encoding} text ({error}); check --encoding") from None


def _find_last_line_end(chunk: bytes) -> int:
    newline = b"\n" if b"\n" in chunk else b"\r"
    end = chunk.rfind(newline) + 1
    quote = chunk.rfind(b'"', max(0, end - 10_000), end)
    opens_cell = quote > 0 and chunk[quote - 1] in b",;\t|" and chunk[quote + 1] not in b",;\t|\r\n"
    return chunk.rfind(newline, 0, quote) + 1 if opens_cell else end


def _check_line_lengths(path: Path, text: bytes) -> None:
    """Any line of 1.5 times `MAX_LINE_BYTES` covers one of these windows completely."""
    for start in range(0, len(text) - MAX_LINE_BYTES + 1, MAX_LINE_BYTES // 2):
        if text.find(b"\n", start, start + MAX_LINE_BYTES) < 0 and text.find(b"\r", start, start + MAX_LINE_BYTES) < 0:
            raise RigstateError(f"{path}: a line is over {MAX_LINE_BYTES >> 20} MB long, which no log's is")
