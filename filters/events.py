"""Events: what stages emit, such as a completed connection. Tables, topics and the archive all show the same row."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from rigstate.core.records import Record, Records
from rigstate.core.timestamps import parse_timestamp


@dataclass(frozen=True, eq=False)
class EventType:
    """A kind of event, and how its records become rows.

    `dtype` has scalar fields only. They include `rig` (int64, the row in the state tables) and the fields of `key`.
    An event with the same rig and `key` as an earlier one supersedes it, as when a warning ends.
    """

    name: str  # of the table, such as "warnings"
    dtype: np.dtype
    key: tuple[str, ...] = ("start",)  # the first is a timestamp, by which events are ordered and queried
    timestamps: tuple[str, ...] = ("start", "end")  # fields in epoch seconds; NaN if not yet known
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)  # integer fields, and their codes' names
    topic: str = ""  # the daemon publishes each event on TOPIC/RIG/, unless this is empty
    format_message: Callable[[Record, str], str] | None = None  # a `message` column, in "metric" or "field" units

    def to_rows(self, records: Records, unit_system: str = "metric") -> list[dict[str, Any]]:
        """Convert `records` to dicts of Python values, with None for NaN. `unit_system` applies to `message`."""
        names = self.dtype.names or ()
        rows = [
            dict(zip(names, map(self._convert, names, values, strict=False), strict=True))
            for values in records.tolist()
        ]
        if self.format_message:
            for row, record in zip(rows, records, strict=True):
                row["message"] = self.format_message(record, unit_system)
        return rows

    def from_rows(self, rows: Iterable[Mapping[str, Any]]) -> Records:
        """Convert stored `rows`, whose timestamps are ISO 8601 text, back to records. An absent value is NaN or 0."""
        names = self.dtype.names or ()
        return np.array([tuple(self._parse(name, row.get(name)) for name in names) for row in rows], self.dtype)

    def _parse(self, name: str, value: Any) -> Any:
        if value is None:
            return math.nan if self.dtype[name].kind == "f" else 0
        if name in self.categories:
            return self.categories[name].index(value)
        return parse_timestamp(value) if name in self.timestamps else value

    def _convert(self, name: str, value: Any) -> Any:
        if name in self.categories:
            return self.categories[name][int(value)]
        if not math.isfinite(value):
            return None
        return datetime.fromtimestamp(value, UTC) if name in self.timestamps else round(value, 2)


type EventRow = tuple[EventType, dict[str, Any]]
"""An event as it is published and stored, with the rig's name and times on the rig's own clock."""

type Events = dict[EventType, Records]
"""Each type's records, in the order in which they were emitted."""


def concatenate_events(chunks: Iterable[Events]) -> Events:
    """Join the consecutive `chunks` of each event type."""
    by_type: dict[EventType, list[Records]] = {}
    for chunk in chunks:
        for event_type, records in chunk.items():
            by_type.setdefault(event_type, []).append(records)
    return {event_type: np.concatenate(records) for event_type, records in by_type.items()}


def drop_superseded(event_type: EventType, records: Records) -> Records:
    """Keep the last of `records` for each rig and key of `event_type`, sorted by rig and key."""
    keys = records[["rig", *event_type.key]][::-1]
    return records[::-1][np.unique(keys, return_index=True)[1]]
