"""Opens a file as sheets. The format is detected from the first bytes, not from the suffix."""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from rigstate.core.errors import RigstateError
from rigstate.replay.readers.formats.streams import InputFile, TruncatedStreamError, iterate_chunks
from rigstate.replay.readers.sheet import NotALogError, Sheet

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq", ".las", ".xml", ".witsml")

_BINARY_SIGNATURES = {"parquet": rb"PAR1", "workbook": rb"PK\x03\x04"}
_TEXT_SIGNATURES = {"witsml": rb"\s*<[?!a-zA-Z]|\xff\xfe<", "las": rb"(?:\s*#.*\n)*+\s*~[a-zA-Z]", "delimited": rb""}
_UNSUPPORTED_SIGNATURES = {
    "JSON": rb'\s*(?:\[\s*){0,3}\{\s*["}]|\s*\[\s*\[',
    "xls (Excel 97-2003)": rb"\xd0\xcf\x11\xe0",
    "DLIS": rb"[ \d]{4}V1\.\d\dRECORD",
    "WITSML 2": rb"(?s)\s*<.{0,2000}energyml/data/witsmlv2",
    "recorded WITS": rb"\s*&&\s*\n",
    "HDF5": rb"\x89HDF",
    "Arrow (Feather)": rb"ARROW1|FEA1",
    "SQLite": rb"SQLite format 3",
    "PDF": rb"%PDF-",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7z": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
    "tar": rb"(?s).{257}ustar[\0 ]",
}
_FORMAT_NAMES = "CSV, xlsx, Parquet, LAS or WITSML 1.x"


def list_log_files(path: Path, more_files: Sequence[Path] = ()) -> list[Path]:
    """Return `path` if it is a file; else the fragments beneath it, with 2 before 10, and then `more_files`.

    Files and directories whose names start with a dot or an underscore are skipped.
    """
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if is_named_as_log(file)
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
        and file.is_file()
    ]
    if not files and not more_files:
        raise RigstateError(f"{path}: this directory holds no {_FORMAT_NAMES} file")
    files.sort(key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))
    return [*files, *more_files]


def is_named_as_log(file: Path) -> bool:
    """Return whether `file` has the suffix of a supported format."""
    return file.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def get_log_name(path: Path) -> str:
    """Return the default rig name for the file or directory at `path`."""
    name = path.absolute().name if path.name != ".." else path.resolve().name
    return name if path.is_dir() else Path(re.sub(r"(?i)\.gz$", "", name)).stem


def iterate_sheets(source: InputFile) -> Iterator[Sheet | NotALogError]:
    """Yield each table in `source`, or the reason why it cannot be a log."""
    path = source.path
    if not path.is_file():
        raise RigstateError(f"{path}: {'not a regular file' if path.exists() else 'no such file or directory'}")
    head = _read_head(InputFile(path))
    if name := _match_signature(_UNSUPPORTED_SIGNATURES, head):
        yield NotALogError(f"{path}: this is a {name} file, which is not supported; export it as {_FORMAT_NAMES}")
    elif not head:
        yield NotALogError(f"{path}: the file is empty")
    else:
        module = _match_signature(_BINARY_SIGNATURES, head)
        module = module or _match_signature(_TEXT_SIGNATURES, _read_head(source) if source.encoding else head)
        yield from import_module(f"{__name__}.{module}").read_sheets(source)


def _read_head(source: InputFile) -> bytes:
    try:
        return next(iterate_chunks(source, size=1 << 16), b"")
    except TruncatedStreamError:
        return b""


def _match_signature(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, signature in signatures.items() if re.match(signature, head)), None)
