"""Legs: net progress of the bit in one direction, by tripping or by reaming.

A leg's front is the furthest position that it has reached. Only moving the front is progress, so working the string
up and down makes none. Coordinates here are positions times the direction, so that forward is always positive.
"""

import numpy as np

from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.operations.segments import (
    MAX_STAND_M,
    get_max_depth,
    get_segment,
    is_drilling,
    is_pumping,
)

DOWN, UP = 1, -1
MIN_LEG_M = 50.0  # more than a stand
MAX_OTHER_PROGRESS_M = 100.0  # reamed within a trip, or tripped within reaming
MAX_TRIP_PAUSE_S = 40 * 60.0
MAX_BUSY_PAUSE_S = 20 * 60.0  # before a leg is established, if spent circulating or handling the BHA
MAX_REAMING_PAUSE_S = 50 * 60.0
MIN_TRIP_ADVANCE_M = 1.0  # in one segment
MIN_REAMING_ADVANCE_M = 0.3
MIN_BACKREAMING_ADVANCE_M = 1.5  # strokes that end a little higher each time are no progress
# A leg is established by its length alone, or by a shorter length that takes a long time.
MIN_SLOW_TRIP_M, MIN_SLOW_TRIP_S = 20.0, 90 * 60.0  # including its pauses
MIN_SLOW_REAMING_M, MIN_SLOW_REAMING_S = 10.0, 30 * 60.0  # counting only hole below the last strokes
MIN_BACKREAMING_M = 85.0  # racking back a stand while circulating, then a stroke, is two stands
MIN_SLOW_BACKREAMING_M, MIN_SLOW_BACKREAMING_S = 45.0, 45 * 60.0
MIN_TRIP_DEPTH_M = 60.0  # above this, the string is all BHA
MAX_BHA_DEPTH_M = 200.0
MIN_RETAINED_FRACTION = 0.3  # of an upward move; if the bit goes further back, the move was only a stroke

LEG = make_record_dtype(
    "front_m",
    "advanced_at",  # the end of the last segment that made progress
    "max_position_m",  # within a stand of the bit; kept between legs
    direction=np.int8,
    is_reaming=np.bool_,
)


@kernel
def starts_leg(queue: Record, leg: Record, direction: int, is_reaming: bool) -> bool:
    """Whether a leg in `direction` starts at the head of `queue`. `leg` is the state before the head."""
    head = get_segment(queue, 0)
    origin_m = front_m = direction * float(head.start_position_m)
    if not _is_advancing(head, front_m, direction, is_reaming):
        return False
    advanced_at, progress_m, slow_progress_m, slow_progress_s = head.start, 0.0, 0.0, 0.0
    for index in range(queue.closed_count):
        segment = get_segment(queue, index)
        if _ends_leg(segment, front_m, advanced_at, direction, is_reaming):
            return False
        retained_m = -segment.max_position_m - origin_m
        is_undone = index > 0 and direction == UP and retained_m < MIN_RETAINED_FRACTION * (front_m - origin_m)
        is_busy = get_max_depth(segment) < MAX_BHA_DEPTH_M or (
            is_pumping(segment) and not (is_reaming and direction == DOWN)
        )
        if is_undone or (is_busy and segment.start - advanced_at > MAX_BUSY_PAUSE_S):
            return False
        reach_m = _get_reach(segment, direction)
        if _is_advancing(segment, front_m, direction, is_reaming):
            advanced_at = segment.start + segment.duration_s
            progress_m += reach_m - front_m
            covered_m = max(front_m, leg.max_position_m) if direction == DOWN else front_m
            if is_reaming and reach_m > covered_m:
                slow_progress_m += reach_m - covered_m
                slow_progress_s += segment.duration_s
        if not is_reaming and get_max_depth(segment) > MAX_BHA_DEPTH_M:
            slow_progress_s = advanced_at - head.start
        if _is_established(direction, is_reaming, progress_m, slow_progress_m, slow_progress_s):
            return True
        front_m = max(front_m, reach_m)
    queue.is_exhausted = True
    return False


@kernel
def continues_leg(queue: Record, leg: Record) -> bool:
    """Whether `leg` makes progress again in `queue` before it times out or reverses."""
    front_m = leg.front_m
    for index in range(queue.closed_count):
        segment = get_segment(queue, index)
        if _ends_leg(segment, front_m, leg.advanced_at, leg.direction, leg.is_reaming):
            return False
        if _is_advancing(segment, front_m, leg.direction, leg.is_reaming):
            return True
        front_m = max(front_m, _get_reach(segment, leg.direction))
        if front_m - leg.front_m > MAX_OTHER_PROGRESS_M:
            return False
    queue.is_exhausted = True
    return False


@leaf_kernel
def start_leg(leg: Record, segment: Record, direction: int, is_reaming: bool) -> None:
    """Make `leg` a new one, from the start of `segment`."""
    leg.direction, leg.is_reaming = direction, is_reaming
    leg.front_m, leg.advanced_at = direction * segment.start_position_m, segment.start


@leaf_kernel
def update_leg(leg: Record, segment: Record) -> None:
    """Advance `leg` over `segment`, whose operation has been decided."""
    if _is_advancing(segment, leg.front_m, leg.direction, leg.is_reaming):
        leg.advanced_at = segment.start + segment.duration_s
    leg.front_m = max(leg.front_m, _get_reach(segment, leg.direction))
    leg.max_position_m = min(max(leg.max_position_m, segment.max_position_m), segment.max_position_m + MAX_STAND_M)


@leaf_kernel
def _is_established(direction: int, is_reaming: bool, progress_m: float, slow_m: float, slow_s: float) -> bool:
    if not is_reaming:
        return progress_m >= MIN_LEG_M or (progress_m >= MIN_SLOW_TRIP_M and slow_s >= MIN_SLOW_TRIP_S)
    if direction == DOWN:
        return progress_m >= MIN_LEG_M or (slow_m >= MIN_SLOW_REAMING_M and slow_s >= MIN_SLOW_REAMING_S)
    return progress_m >= MIN_BACKREAMING_M or (slow_m >= MIN_SLOW_BACKREAMING_M and slow_s >= MIN_SLOW_BACKREAMING_S)


@leaf_kernel
def _get_reach(segment: Record, direction: int) -> float:
    return float(segment.max_position_m if direction == DOWN else -segment.min_position_m)


@leaf_kernel
def _is_advancing(segment: Record, front_m: float, direction: int, is_reaming: bool) -> bool:
    advance_m = _get_reach(segment, direction) - front_m
    is_tripped = direction * segment.tripped_m > 0.5 * advance_m
    if is_reaming:
        min_advance_m = MIN_REAMING_ADVANCE_M if direction == DOWN else MIN_BACKREAMING_ADVANCE_M
        return advance_m > min_advance_m and not is_tripped
    return advance_m > MIN_TRIP_ADVANCE_M and is_tripped and not get_max_depth(segment) < MIN_TRIP_DEPTH_M


@leaf_kernel
def _ends_leg(segment: Record, front_m: float, advanced_at: float, direction: int, is_reaming: bool) -> bool:
    has_timed_out = segment.start - advanced_at > (MAX_REAMING_PAUSE_S if is_reaming else MAX_TRIP_PAUSE_S)
    has_reversed = front_m + _get_reach(segment, -direction) > MIN_LEG_M
    return has_timed_out or has_reversed or segment.is_gap or is_drilling(segment)
