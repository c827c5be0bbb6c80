"""Files that survive a crash: checksummed records, and directory locks."""

import fcntl
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

_PREFIX = struct.Struct("<II")  # the length and the CRC-32 of what follows


class CorruptFileError(Exception):
    """A stored file is not as it was written."""


class TruncatedFileError(CorruptFileError):
    """A file ends within a record, as one does when its writer is killed."""


def pack_record(content: object) -> bytes:
    """Encode `content` as a record: its length, its checksum, and MessagePack."""
    body = msgspec.msgpack.encode(content)
    return _PREFIX.pack(len(body), zlib.crc32(body)) + body


def read_records[Content](path: Path, signature: bytes, record_type: type[Content]) -> Iterator[Content]:
    """Yield the records of `record_type` from the file `path`, which starts with `signature`, up to any corruption."""
    decode, size = msgspec.msgpack.Decoder(record_type).decode, path.stat().st_size
    with path.open("rb") as file:
        actual_signature = file.read(len(signature))
        if actual_signature != signature:
            error_type = TruncatedFileError if signature.startswith(actual_signature) else CorruptFileError
            raise error_type(f"{path} is not a {signature!r} file")
        while prefix := file.read(_PREFIX.size):
            length, checksum = _PREFIX.unpack(prefix.ljust(_PREFIX.size, b"\xff"))
            body = file.read(min(length, size))
            if len(body) < length and _is_incomplete(body):
                raise TruncatedFileError(f"{path} is truncated")
            if not length or len(body) < length or zlib.crc32(body) != checksum:
                raise CorruptFileError(f"{path} is corrupt before byte {file.tell()}")
            yield decode(body)


def _is_incomplete(body: bytes) -> bool:
    """MessagePack delimits itself, so a complete value shows that the length before it is corrupt."""
    try:
        msgspec.msgpack.decode(body, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return "truncated" in str(error)
    return False


def quarantine_file(path: Path) -> None:
    """Rename the corrupt file `path`, so that it is kept and not read again."""
    path.replace(path.with_suffix(".damaged"))


@contextmanager
def lock_directory(directory: Path, wait: bool) -> Iterator[None]:
    """Lock `directory`. If another process has it, block if `wait`, or else raise `BlockingIOError`.

    The lock is on the directory itself, so it needs no disk space, and it ends with the process.
    """
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
