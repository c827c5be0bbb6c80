"""Per-rig state: tables with a row for each rig, which are stored and restored by field name.

A row of zeros is a rig that has sent nothing. So a new field needs no migration if zero is a valid initial value.
Renaming or removing a field, or changing its meaning, needs one: append it to the schema's `migrations`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rigstate.core.arrays import Integers
from rigstate.core.records import Records, flatten_fields

type Fields = dict[str, NDArray[Any]]
"""A table's leaf fields by dotted path, such as `slips.in_slips`. The first axis of each is the rig."""

type Migration = Callable[[Fields], Fields]
type StateTables = dict[str, Records]


class IncompatibleStateError(Exception):
    """Stored state cannot be restored without loss."""


@dataclass(frozen=True)
class StateSchema:
    """The name, row type and history of one state table."""

    name: str
    dtype: np.dtype
    migrations: tuple[Migration, ...] = ()  # migrations[i] upgrades version i + 1 to version i + 2
    fingerprint: str = ""  # of the model that the state depends on; state with another fingerprint is reset
    has_model_fields: bool = False  # whether fields are named after the model's classes or columns, and go with them

    @property
    def version(self) -> int:
        """The current version, from 1."""
        return len(self.migrations) + 1

    def initialize(self, rig_count: int) -> Records:
        """Return a table of `rig_count` rigs that have sent nothing."""
        return np.zeros(rig_count, self.dtype)


class StoredTable(NamedTuple):
    """Rows of a table as some version of rigstate saved them."""

    version: int
    fingerprint: str
    fields: Fields


def rename_fields(new_names: Mapping[str, str | None]) -> Migration:
    """Build a migration from `new_names`, which maps old dotted paths to new ones, or to None to drop a field.

    A path that names a nested record applies to all of its fields. The longest matching path wins.
    """

    def rename(path: str) -> str | None:
        for old in sorted(new_names, key=len, reverse=True):
            if path == old or path.startswith(f"{old}."):
                return (new := new_names[old]) and new + path.removeprefix(old)
        return path

    return lambda fields: {new: values for path, values in fields.items() if (new := rename(path))}


def restore_rows(schema: StateSchema, stored: StoredTable, table: Records, rig_indices: Integers | slice) -> None:
    """Migrate `stored` to `schema`, and copy each field by name into the new rows `rig_indices` of `table`.

    An array field may have grown. Raises `IncompatibleStateError` if any stored value would be lost.
    """
    if stored.version > schema.version:
        raise IncompatibleStateError(f"table {schema.name!r} has version {stored.version}, over {schema.version}")
    if stored.fingerprint != schema.fingerprint:
        return
    fields, targets = stored.fields, flatten_fields(table)
    for migrate in schema.migrations[stored.version - 1 :]:
        fields = migrate(fields)
    for path, values in fields.items():
        target = targets.get(path)
        if target is None and schema.has_model_fields:
            continue
        if target is None or values.ndim != target.ndim or np.greater(values.shape, target.shape)[1:].any():
            raise IncompatibleStateError(f"table {schema.name!r} has no field {path!r} of shape {values.shape[1:]}")
        values = _trim_trailing_zeros(values)
        target[rig_indices, *map(slice, values.shape[1:])] = values


def _trim_trailing_zeros(values: NDArray[Any]) -> NDArray[Any]:
    """The unused end of a buffer takes no memory for as long as it is not written to."""
    if values.ndim == 1:
        return values
    bits = values.view(f"u{values.itemsize}")  # so that -0.0 is kept
    used_indices = np.flatnonzero(bits.any(axis=(0, *range(2, values.ndim))))
    return values[:, : used_indices.max(initial=-1) + 1]
