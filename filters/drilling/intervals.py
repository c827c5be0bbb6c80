"""Intervals of one activity, and their durations."""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers

STEP_PERIOD_S = 4.0  # the filter steps at most this often; faster frames update the features and repeat the prediction
MIN_INTERVAL_S = 25.0  # in hindsight

MAX_STEP_S = 300.0
"""Frames further apart than this have a gap between them, in which nothing is known."""


class Intervals(NamedTuple):
    """Intervals in order of time. Each ends where the next one starts, unless there is a gap."""

    start: Floats  # (intervals,) epoch seconds
    end: Floats  # (intervals,) exclusive
    activity: Integers  # (intervals,) index into the model's classes, or UNKNOWN

    def select(self, mask: Booleans) -> Intervals:
        """Return the intervals that `mask` selects."""
        return Intervals(self.start[mask], self.end[mask], self.activity[mask])

    def clip(self, start: float, end: float) -> Intervals:
        """Return the intervals clipped to the period from `start` to `end`, without those that become empty."""
        clipped = Intervals(self.start.clip(start, end), self.end.clip(start, end), self.activity)
        return clipped.select(clipped.end > clipped.start)


def find_intervals(time: Floats, activity: Integers, max_step_s: float = MAX_STEP_S) -> Intervals:
    """Return the runs of equal `activity`, split where `time` advances by more than `max_step_s`.

    A frame's activity holds until the next frame. Before a gap, and at the end, it holds for one median step.
    """
    has_gap_after = np.diff(time, append=np.inf) > max_step_s
    last = np.flatnonzero(has_gap_after | (activity != np.roll(activity, -1)))
    first = np.concatenate([[0], last + 1])[:-1]
    next_time = time[np.minimum(last + 1, len(time) - 1)]
    end = np.where(has_gap_after[last], time[last] + min(compute_median_step(time), max_step_s), next_time)
    return Intervals(time[first], end, activity[first])


def compute_median_step(time: Floats) -> float:
    """Return the lower median of the differences of `time`, or 1 if it has fewer than two values."""
    steps = np.diff(time) if len(time) > 1 else np.ones(1)
    middle = (len(steps) - 1) // 2
    return float(np.partition(steps, middle)[middle])


def sum_seconds_by_activity(intervals: Intervals, class_count: int, periods: Floats) -> Floats:
    """Return the time that `intervals` spend in each class, then in `unknown`, within each of `periods`.

    `periods` has a start and an end in each row. The result has shape (periods, `class_count` + 1).
    """
    seconds = np.zeros((len(periods), class_count + 1))
    for code in np.unique(intervals.activity):
        start, end, _ = intervals.select(intervals.activity == code)
        started_count = np.searchsorted(start, periods)
        cumulative_s = np.concatenate([[0.0], np.cumsum(end - start)])[started_count]
        excess_s = np.maximum(np.concatenate([[-np.inf], end])[started_count] - periods, 0.0)
        seconds[:, code] = np.diff(cumulative_s - excess_s)[:, 0]
    return seconds
