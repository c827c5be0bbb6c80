"""Defines the five activities by non-causal rules over an error-free log.

The thresholds reproduce the labels of the Volve logs, so that real and simulated training data agree.
"""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.drilling.activities import CONNECTION, DRILLING, OTHER, TRIPPING_IN, TRIPPING_OUT, UNKNOWN

ON_BOTTOM_M = 0.3
NEW_HOLE_M, NEW_HOLE_WITHIN_S = 0.025, 120.0
MIN_NO_PROGRESS_S = 300.0

MIN_CONNECTION_S, MAX_CONNECTION_S = 60.0, 45 * 60.0
CONNECTION_OFF_BOTTOM_M = 45.0
MAX_DRILLING_BREAK_S = 3 * 3600.0

WAYPOINT_SPACING_M = 5.0
MIN_TRIP_M = 55.0
REVERSAL_M = 20.0
MAX_PAUSE_S = 15 * 60.0
MIN_TRIP_SPEED_M_PER_S = 150 / 3600


def label_activities(
    time: Floats, bit: Floats, hole: Floats, pumping: Booleans, in_slips: Booleans, weight_on: Booleans
) -> Integers:
    """Return the activity at each of `time`, from the `bit` and `hole` depths and three flags.

    `weight_on` the bit with no new hole, and travel too slow to be a trip, are UNKNOWN.
    """
    new_hole = np.interp(time + NEW_HOLE_WITHIN_S, time, hole) - np.interp(time - NEW_HOLE_WITHIN_S, time, hole)
    drilling = (hole - bit < ON_BOTTOM_M) & pumping & (new_hole > NEW_HOLE_M) & ~in_slips
    labels = np.where(drilling, DRILLING, OTHER).astype(np.int8)

    for first, last in find_spans(weight_on & pumping & ~drilling):
        if time[last] - time[first] > MIN_NO_PROGRESS_S:
            labels[first : last + 1] = UNKNOWN

    for start, end in find_spans(~drilling):
        interval = slice(start, end + 1)
        for first, last, activity in _find_trips(time[interval], bit[interval]):
            labels[start + first : start + last + 1] = activity
        if start > 0 and end < len(time) - 1 and time[end] - time[start] <= MAX_DRILLING_BREAK_S:
            for first, last in start + find_spans(in_slips[interval]):
                has_valid_duration = MIN_CONNECTION_S <= time[last] - time[first] <= MAX_CONNECTION_S
                if has_valid_duration and hole[first] - bit[first] < CONNECTION_OFF_BOTTOM_M and labels[first] == OTHER:
                    labels[first : last + 1] = CONNECTION
    return labels


def find_spans(flags: Booleans) -> Integers:
    """Return (runs, 2): the first and the last index of each run of true `flags`."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2) - np.array([0, 1])


def _find_trips(time: Floats, bit: Floats) -> Iterator[tuple[int, int, int]]:
    if np.ptp(bit) <= MIN_TRIP_M:
        return
    for first, last in _find_legs(time, bit):
        travel = bit[last] - bit[first]
        if abs(travel) > MIN_TRIP_M:
            # Short reaming strokes are no reversals, so the trip starts when the bit last leaves its initial depth.
            first += np.flatnonzero((bit[first:last] - bit[first]) * travel <= 0)[-1]
            too_slow = abs(travel) < MIN_TRIP_SPEED_M_PER_S * (time[last] - time[first])
            yield first, last, UNKNOWN if too_slow else TRIPPING_IN if travel > 0 else TRIPPING_OUT


def _find_legs(time: Floats, bit: Floats) -> Iterator[tuple[int, int]]:
    """Yield the rows of each one-way travel, from its first waypoint to its farthest."""
    rows = [0, *_find_waypoints(bit)]
    times, depths = time[rows].tolist(), bit[rows].tolist()
    first = farthest = 0
    direction = 0.0
    for index in range(1, len(rows)):
        progress_m = (depths[index] - depths[farthest]) * direction
        if not direction or times[index] - times[index - 1] > MAX_PAUSE_S:
            yield rows[first], rows[farthest]
            first, farthest, direction = index, index, np.sign(depths[index] - depths[index - 1])
        elif progress_m < -REVERSAL_M:
            yield rows[first], rows[farthest]
            first, farthest, direction = farthest + 1, index, -direction
        elif progress_m > WAYPOINT_SPACING_M / 2:
            farthest = index
    yield rows[first], rows[farthest]


def _find_waypoints(bit: Floats) -> Iterator[int]:
    """Yield each row at which the bit is `WAYPOINT_SPACING_M` from the last such row."""
    moved = np.flatnonzero(np.diff(bit)) + 1
    last_depth = bit[0]
    for row, depth in zip(moved.tolist(), bit[moved].tolist(), strict=True):
        if abs(depth - last_depth) >= WAYPOINT_SPACING_M:
            last_depth = depth
            yield row
