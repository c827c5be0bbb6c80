"""Arrow to NumPy and back, through buffers.

pyarrow's own `to_numpy`, `array` and `scalar` import pandas if it is installed, which doubles a command's start-up.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rigstate.core.arrays import Booleans, Floats, Integers

TIMESTAMP = pa.timestamp("us", tz="UTC")
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def to_numpy(column: pa.Array | pa.ChunkedArray, missing: float = np.nan) -> NDArray[Any]:
    """Convert a `column` of numbers, booleans or timestamp ticks, with `missing` for null. May be a read-only view."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    validity, data = array.buffers()
    if pa.types.is_boolean(array.type):
        values = _unpack_bits(data, array)
    else:
        kind = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
        size = array.type.byte_width
        values = np.frombuffer(data or b"", f"{kind}{size}", len(array), array.offset * size)
    return np.where(_unpack_bits(validity, array), values, missing) if array.null_count else values


def to_seconds(timestamps: pa.Array | pa.ChunkedArray) -> Floats:
    """Convert `timestamps` to epoch seconds, with NaN for null."""
    ticks = _TICKS_PER_SECOND[timestamps.type.unit]
    whole_seconds, fraction = np.divmod(to_numpy(timestamps), ticks)  # nanoseconds since 1970 overflow a float's digits
    return whole_seconds + fraction / ticks


def from_numpy(values: NDArray[Any], missing: Booleans | None = None) -> pa.Array:
    """Convert numeric or boolean `values` to an Arrow array that is null where `missing`."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def from_seconds(seconds: Floats) -> pa.Array:
    """Convert epoch `seconds` to UTC timestamps, rounded to the microsecond, with null for NaN."""
    missing = np.isnan(seconds)
    ticks = np.rint(np.where(missing, 0, seconds) * 1e6).astype(np.int64)
    return from_numpy(ticks, missing).view(TIMESTAMP)


def from_strings(strings: Sequence[str]) -> pa.Array:
    """Convert `strings` to an Arrow array."""
    encoded = [string.encode() for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(encoded), [None, *map(pa.py_buffer, (offsets, b"".join(encoded)))])


def from_codes(codes: Integers, names: Sequence[str]) -> pa.Array:
    """Return `names[codes]` as a dictionary array. As in Python, a code of -1 is the last name."""
    indices = np.where(codes < 0, codes + len(names), codes).astype(np.int32)
    return pa.DictionaryArray.from_arrays(from_numpy(indices), from_strings(names))


def _unpack_bits(buffer: pa.Buffer | None, array: pa.Array) -> Booleans:
    bits = np.unpackbits(np.frombuffer(buffer or b"", np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)
