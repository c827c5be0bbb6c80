"""The result of replaying a log: intervals, time log, KPIs, warnings and faults. Every output is made from this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.records import Records
from rigstate.filters.drilling.intervals import Intervals, sum_seconds_by_activity
from rigstate.filters.drilling.kpis.statistics import UnsupportedFigures
from rigstate.filters.drilling.operations import OPERATIONS
from rigstate.replay.tracks import Tracks


class TimeWindow(NamedTuple):
    """A range of epoch seconds."""

    start: float = -math.inf
    end: float = math.inf  # exclusive

    def find_rows(self, timestamps: Floats) -> slice:
        """Return the rows of the sorted `timestamps` that lie in the window."""
        return slice(*np.searchsorted(timestamps, self).tolist())

    def select(self, records: Records, field: str = "start") -> Records:
        """Return those of `records` whose `field` lies in the window."""
        return records[(records[field] >= self.start) & (records[field] < self.end)]


class Tours(NamedTuple):
    """Every tour from the log's first to its last, including those with no data."""

    start: Floats  # (tours,)
    end: Floats  # (tours,)
    seconds: Floats  # (tours, classes + 1), the last for unknown
    state_seconds: Floats  # (tours, STATES + 1), likewise
    totals: Records  # (tours,) of TOTALS_RECORD


class RigEvents(NamedTuple):
    """A rig's records of each type, in order of time. All are empty for a generic model."""

    time_log: Records
    connections: Records
    stands: Records  # of pipe, without casing
    trips: Records  # of TRIP_DTYPE
    warnings: Records
    tight_spots: Records
    weights: Records
    faults: Records  # of FAULT_DTYPE


@dataclass(frozen=True)
class Analysis:
    """One rig over one period."""

    rig: str
    classes: tuple[str, ...]
    has_kpis: bool  # false for a generic model
    unit_system: str  # that the log was read in
    frame_count: int
    last_timestamp: float
    time_unit: str  # the coarsest of s, ms and us that represents every timestamp
    intervals: Intervals
    tours: Tours
    events: RigEvents
    notes: tuple[str, ...]  # from reading the log
    unsupported: UnsupportedFigures  # their records are absent from `events`, or their fields are NaN
    inactive_detectors: dict[str, str]  # the reason, by kind of warning
    tracks: Tracks | None

    @property
    def span(self) -> TimeWindow:
        """From the first frame to the end of the last."""
        return TimeWindow(float(self.intervals.start[0]), float(self.intervals.end[-1]))

    @property
    def seconds(self) -> Floats:
        """(classes + 2,): the time in each class, then unknown, then with no data."""
        gaps = self.intervals.start[1:] - self.intervals.end[:-1]
        return np.append(self.tours.seconds.sum(axis=0), gaps.sum())

    @property
    def tour_seconds(self) -> Floats:
        """(tours, classes + 2): `seconds` for the part of each tour that lies within `span`."""
        durations = np.clip(self.tours.end, *self.span) - np.clip(self.tours.start, *self.span)
        return np.column_stack([self.tours.seconds, np.maximum(durations - self.tours.seconds.sum(axis=1), 0.0)])

    @property
    def operation_intervals(self) -> Intervals:
        """The time log, with codes that index `OPERATIONS`."""
        return Intervals(*(self.events.time_log[field] for field in ("start", "end", "operation")))

    @property
    def tour_operation_seconds(self) -> Floats:
        """(tours, OPERATIONS): the time in each operation."""
        periods = np.column_stack([self.tours.start, self.tours.end])
        return sum_seconds_by_activity(self.operation_intervals, len(OPERATIONS), periods)[:, :-1]


def compute_span(analyses: Sequence[Analysis]) -> TimeWindow:
    """Return the window that covers all of `analyses`."""
    return TimeWindow(min(each.span.start for each in analyses), max(each.span.end for each in analyses))


def find_finest_time_unit(analyses: Sequence[Analysis]) -> str:
    """Return the time unit that represents every timestamp of `analyses`."""
    return max((analysis.time_unit for analysis in analyses), key=["s", "ms", "us"].index)
