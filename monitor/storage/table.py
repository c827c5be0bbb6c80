"""A journal segment as the table that the archive holds: a row for each frame, with its prediction."""

from collections import defaultdict
from collections.abc import Collection

import msgspec
import numpy as np
import pyarrow as pa

from rigstate.core import arrow
from rigstate.core.arrays import Floats
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.monitor import wire
from rigstate.monitor.delivery.protocol import TAG_FIELDS
from rigstate.monitor.storage.journal import Segment

MAX_COLUMNS = 1000  # in the whole archive; numbers under further names go to OVERFLOW
OVERFLOW = "other_numbers"  # a JSON object

type Sparse = tuple[list[int], list[float]]  # rows, and the values in them


def to_table(segment: Segment, known_columns: Collection[str]) -> pa.Table:
    """Convert `segment` to a table. `known_columns` are the archive's, which count towards `MAX_COLUMNS`."""
    header, frames = segment.header, segment.frames
    rigs = {topic: code for code, topic in enumerate(dict.fromkeys(frames.topics))}
    rig_codes = np.fromiter(map(rigs.__getitem__, frames.topics), np.int64)
    columns = {
        "time": arrow.from_seconds(frames.time),
        "rig": arrow.from_codes(rig_codes, [wire.parse_rig_name(topic) for topic in rigs]).cast(pa.string()),
        "activity": arrow.from_codes(segment.activity, append_unknown(header.classes)).cast(pa.string()),
        "state": arrow.from_codes(segment.state, append_unknown(STATES)).cast(pa.string()),
        **{
            f"p_{name}": _to_nullable(values)
            for name, values in zip(header.classes, segment.probabilities.T, strict=True)
        },
    }
    reserved = {*columns, OVERFLOW}

    def get_column_name(key: str) -> str:
        """pyarrow and pandas keep names with two underscores for themselves."""
        return f"frame_{key}" if key in reserved or key.startswith("__") else key

    columns["seq"] = _to_nullable(frames.seq)
    columns |= {
        get_column_name(key): _to_nullable(values) for key, values in zip(header.columns, frames.values.T, strict=True)
    }
    extras = _read_extra_numbers(frames.extras, {"time", "seq", *header.columns, *(field[0] for field in TAG_FIELDS)})
    extras = {get_column_name(key): sparse for key, sparse in extras.items()}
    names = {*known_columns, *columns}
    overflow = {}
    for name, sparse in extras.items():
        has_room = len(names) < MAX_COLUMNS and 0 < len(name) <= wire.MAX_NAME_BYTES and name.isprintable()
        if name not in columns and (name in names or has_room):
            names.add(name)
            columns[name] = _to_dense(sparse, len(frames.time))
        else:
            overflow[name] = sparse
    if overflow:
        columns[OVERFLOW] = _to_json(overflow, len(frames.time))
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _to_nullable(values: Floats) -> pa.Array:
    return arrow.from_numpy(values, np.isnan(values))


def _read_extra_numbers(bodies: list[bytes], known_keys: set[str]) -> dict[str, Sparse]:
    extras: dict[str, Sparse] = defaultdict(lambda: ([], []))
    for row, body in enumerate(bodies):
        if body:
            for key, value in wire.decode_flat(body).items():
                if type(value) is float and key not in known_keys:
                    rows, values = extras[key]
                    rows.append(row)
                    values.append(value)
    return extras


def _to_dense(sparse: Sparse, length: int) -> pa.Array:
    rows = np.array(sparse[0])
    values, missing = np.zeros(length), np.ones(length, bool)
    values[rows], missing[rows] = sparse[1], False
    return arrow.from_numpy(values, missing)


def _to_json(extras: dict[str, Sparse], length: int) -> pa.Array:
    objects: list[dict[str, float]] = [{} for _ in range(length)]
    for name, sparse in extras.items():
        for row, value in zip(*sparse, strict=True):
            objects[row][name] = value
    return arrow.from_strings([msgspec.json.encode(numbers).decode() for numbers in objects])
