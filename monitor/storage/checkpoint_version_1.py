"""Reads the checkpoints of release 0.1.0, as version 1 of each state table.

That format holds rows of float64, and a layout string for each table that names most of their fields.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.records import flatten_fields, make_record_dtype
from rigstate.filters.classifier import Classifier
from rigstate.filters.state_tables import Fields, StoredTable
from rigstate.monitor.storage.files import read_records

SIGNATURE = b"rigstate checkpoint 1\n"

_KPIS = make_record_dtype(
    totals=[
        ("seconds", "f8", 6),
        *((name, "f8") for name in ("drilled_m", "sliding_s", "rotating_s", "tripped_in_m", "tripped_out_m")),
        *((name, "f8") for name in ("moving_in_s", "moving_out_s")),
    ],
    last=make_record_dtype("seen", "time", "activity", "state", "bit_depth_m", "deepest_m"),
    run=make_record_dtype("drilling_s", "slips_s"),
    connection=make_record_dtype("open", "start", "slips_set", "depth_m", "in_slips_s", "slips_cycles", "tripping_s"),
    stand=make_record_dtype("open", "start", "from_depth_m", "in_slips_s", "tripping_s"),
)
_KPI_COUNTERS = ("connections", "connection_s", "last_connection_s", "stands", "stand_s")  # stored in `latest`


class _LegacySlice(msgspec.Struct):
    serial: int
    topics: list[bytes]  # empty in the slice that ends the file
    tables: dict[str, tuple[str, bytes]]  # a layout, and float64 (rigs, width)


def read_slices(path: Path, classifier: Classifier) -> Iterator[tuple[int, list[bytes], dict[str, StoredTable]]]:
    """Yield the serial, topics and tables of each slice in `path`, with the filter's state if `classifier` wrote it."""
    for record in read_records(path, SIGNATURE, _LegacySlice):
        yield record.serial, record.topics, _convert_tables(record, classifier) if record.topics else {}


def _convert_tables(record: _LegacySlice, classifier: Classifier) -> dict[str, StoredTable]:
    fields = {name: _parse_fields(*record.tables[name]) for name in ("clocks", "latest", "activities", "sensors")}
    fields["kpis"] = flatten_fields(np.frombuffer(record.tables["kpis"][1], _KPIS))
    fields["kpis"] |= {f"counters.{name}": fields["latest"].pop(name) for name in _KPI_COUNTERS}

    layout, content = record.tables["classifier"]
    fingerprint, *tracker_paths = layout.split()
    rows = np.frombuffer(content).reshape(len(record.topics), -1)
    fields["tracker"] = _group_columns(tracker_paths, rows[:, rows.shape[1] - len(tracker_paths) :])
    tables = {name: StoredTable(1, "", table_fields) for name, table_fields in fields.items()}
    if fingerprint == classifier.compute_fingerprint(rows.shape[1]):
        for schema in classifier.schemas[1:]:  # the filter's columns come first, and then the decision's
            values, rows = np.hsplit(rows, schema.dtype["values"].shape)
            tables[schema.name] = StoredTable(1, schema.fingerprint, {"values": values})
    return tables


def _parse_fields(layout: str, content: bytes) -> Fields:
    """`layout` is a record's dtype, a space, and the tuple of classes or columns that each have such a record."""
    description, _, names = layout.partition(")] ")
    dtype, labels = np.dtype(ast.literal_eval(f"{description})]")), ast.literal_eval(names)
    return flatten_fields(np.frombuffer(content, dtype if labels == ("",) else [(label, dtype) for label in labels]))


def _group_columns(paths: list[str], rows: Floats) -> Fields:
    """A path that ends in a number is an element of an array field."""
    columns = defaultdict(list)
    for index, path in enumerate(paths):
        columns[path.rstrip("0123456789").rstrip(".")].append(index)
    return {path: rows[:, indices[0] if path in paths else indices] for path, indices in columns.items()}
