"""Structured arrays, which hold per-rig state and events."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Records = NDArray[np.void]

type Record = Any
"""One element of a structured array. Compiled code reads and writes its fields as attributes."""


def make_record_dtype(*scalars: str, **nested: Any) -> np.dtype:
    """Build a dtype with a float64 field for each of `scalars`, then a field for each dtype-like in `nested`."""
    return np.dtype([*((name, np.float64) for name in scalars), *nested.items()], align=True)


def flatten_fields(records: Records, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Return a view of each leaf field of `records`, keyed by `prefix` and its dotted path."""
    fields: dict[str, NDArray[Any]] = {}
    for name in records.dtype.names or ():
        field = records[name]
        fields |= flatten_fields(field, f"{prefix}{name}.") if field.dtype.names else {prefix + name: field}
    return fields
