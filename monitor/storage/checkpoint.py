"""The checkpoint: every rig's state, written a slice of rigs at a time so that no frame waits for the whole.

Frames are processed between slices, so each slice records the last batch of the journal that it includes. The header
has each table's version and field names, by which any later release restores it.
"""

import ast
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from rigstate.core.records import flatten_fields
from rigstate.filters.state_tables import IncompatibleStateError, StoredTable
from rigstate.monitor.fleet import Fleet
from rigstate.monitor.storage import checkpoint_version_1
from rigstate.monitor.storage.files import TruncatedFileError, pack_record, read_records

NAME = "_checkpoint"
PARTIAL_NAME = "_checkpoint.partial"

_SIGNATURE_PREFIX = b"rigstate checkpoint "
_SIGNATURE = _SIGNATURE_PREFIX + b"2\n"
_SLICE_BYTES = 1 << 20
_CODEC = "lz4"


class _Header(msgspec.Struct, tag=0):
    tables: dict[str, tuple[int, str, str]]  # version, fingerprint, and the dtype as .npy files describe one


class _Slice(msgspec.Struct, tag=1):
    serial: int
    topics: list[bytes]  # empty in the slice that ends the file
    tables: dict[str, bytes]  # compressed rows


def write_slices(path: Path, fleet: Fleet, get_serial: Callable[[], int]) -> Iterator[None]:
    """Write `fleet` to `path`, pausing after each slice. Meanwhile rigs may be added, but not evicted.

    `get_serial` returns the serial of the last batch that the fleet has processed.
    """
    rigs, rig_count = fleet.rigs, len(fleet)
    stride = max(1, _SLICE_BYTES // sum(table.itemsize for table in rigs.tables.values()))
    descriptions = {
        name: (schema.version, schema.fingerprint, repr(dtype_to_descr(schema.dtype)))
        for name, schema in rigs.schemas.items()
    }
    with path.open("wb") as file:
        file.write(_SIGNATURE + pack_record(_Header(descriptions)))
        for first in range(0, rig_count, stride):
            rows = slice(first, min(first + stride, rig_count))
            tables = {
                name: pa.compress(table[rows].view(np.uint8), _CODEC, asbytes=True)
                for name, table in rigs.tables.items()
            }
            file.write(pack_record(_Slice(get_serial(), rigs.topics[rows], tables)))
            yield
        file.write(pack_record(_Slice(get_serial(), [], {})))


def restore(path: Path, fleet: Fleet) -> Iterator[tuple[bytes, int]]:
    """Restore each rig in `path` into `fleet`, up to any corruption. Yields its topic and its last batch's serial.

    Raises `IncompatibleStateError` if a later release wrote state that this one would lose.
    """
    with path.open("rb") as file:
        signature = file.read(len(_SIGNATURE))
    if signature == checkpoint_version_1.SIGNATURE:
        slices = checkpoint_version_1.read_slices(path, fleet.pipeline.classifier)
    elif signature.startswith(_SIGNATURE_PREFIX) and signature.endswith(b"\n") and signature != _SIGNATURE:
        raise IncompatibleStateError(f"its format is {signature.decode(errors='replace').strip()!r}")
    else:
        slices = _read_slices(path)
    for serial, topics, tables in slices:
        if not topics:
            return
        fleet.restore(topics, tables)
        yield from ((topic, serial) for topic in topics)
    raise TruncatedFileError(f"{path} is truncated")


def _read_slices(path: Path) -> Iterator[tuple[int, list[bytes], dict[str, StoredTable]]]:
    for record in read_records(path, _SIGNATURE, _Header | _Slice):  # type: ignore[arg-type]
        if isinstance(record, _Header):
            header = record.tables
            dtypes = {name: descr_to_dtype(ast.literal_eval(descr)) for name, (_, _, descr) in header.items()}
            continue
        tables = {}
        for name, compressed in record.tables.items():
            content = pa.decompress(compressed, len(record.topics) * dtypes[name].itemsize, _CODEC, asbytes=True)
            tables[name] = StoredTable(*header[name][:2], flatten_fields(np.frombuffer(content, dtypes[name])))
        yield record.serial, record.topics, tables
