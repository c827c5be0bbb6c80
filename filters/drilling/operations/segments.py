"""Summarizes frames into segments of a few minutes, and queues those until their operation is decided.

A frame's predictions hold until the rig's next frame, so each frame adds the step that it closes.
"""

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import (
    DRILLING,
    UNKNOWN,
)
from rigstate.filters.drilling.operations.frames import is_handling, is_reaming

MAX_SEGMENT_S = 300.0
MIN_SEGMENT_S = 60.0  # a change of activity ends a segment only after this
QUEUE_CAPACITY = 28  # segments; about two hours of lookahead
MAX_STAND_M = 45.0
MAX_TRIP_SPEED_M_PER_S = 0.6  # sustained; a step in bit depth over a stand plus this is a reset
SPEED_TIME_CONSTANT_S = 30.0

_SEGMENT_FIELDS = (
    "duration_s",
    "drilling_s",
    "pumping_s",
    "unknown_s",
    "start_bit_depth_m",
    "start_hole_depth_m",
    "drilled_m",
    # Positions are bit depths without resets, from an arbitrary zero.
    "start_position_m",
    "min_position_m",
    "max_position_m",
    "tripped_m",  # net downward travel that is not reaming
)
SEGMENT = make_record_dtype(
    "start", **dict.fromkeys(_SEGMENT_FIELDS, np.float32), is_gap=np.bool_, is_handling=np.bool_
)
QUEUE = make_record_dtype(
    segments=(SEGMENT, (QUEUE_CAPACITY,)),  # a ring; the open segment follows the closed ones
    head=np.int64,
    closed_count=np.int64,
    is_exhausted=np.bool_,  # whether a rule has looked for a segment beyond the closed ones
)


@leaf_kernel
def get_segment(queue: Record, index: int) -> Record:
    """Return segment `index` of `queue`, counted from the oldest."""
    return queue.segments[(queue.head + index) % QUEUE_CAPACITY]


@leaf_kernel
def pop_segment(queue: Record) -> None:
    """Remove the oldest segment of `queue`."""
    queue.head = (queue.head + 1) % QUEUE_CAPACITY
    queue.closed_count -= 1


@leaf_kernel
def is_drilling(segment: Record) -> bool:
    """Whether the activity was drilling for most of `segment`."""
    return segment.drilling_s > 0.5 * segment.duration_s


@leaf_kernel
def is_pumping(segment: Record) -> bool:
    """Whether the pumps ran for most of `segment`."""
    return segment.pumping_s > 0.5 * segment.duration_s


@leaf_kernel
def get_max_depth(segment: Record) -> float:
    """Return the greatest bit depth in `segment`."""
    return segment.start_bit_depth_m + segment.max_position_m - segment.start_position_m


@leaf_kernel
def open_segment(queue: Record, last: Record) -> None:
    """Start the open segment of `queue` at the frame `last`."""
    segment = get_segment(queue, queue.closed_count)
    segment.start, segment.is_gap = last.time, False
    segment.start_bit_depth_m, segment.start_hole_depth_m = last.bit_depth_m, last.hole_depth_m
    segment.start_position_m = segment.min_position_m = segment.max_position_m = last.position_m
    segment.duration_s = segment.drilling_s = segment.pumping_s = segment.unknown_s = 0.0
    segment.drilled_m = segment.tripped_m = 0.0


@leaf_kernel
def add_step(segment: Record, last: Record, step_s: float, travel_m: float) -> None:
    """Add to `segment` the `step_s` seconds after the frame `last`, in which the bit went down by `travel_m`."""
    segment.duration_s += step_s
    segment.drilling_s += step_s * (last.activity == DRILLING)
    segment.unknown_s += step_s * (last.activity == UNKNOWN)
    segment.pumping_s += step_s * last.is_pumping

    if abs(travel_m) <= MAX_STAND_M + MAX_TRIP_SPEED_M_PER_S * step_s:
        last.position_m += travel_m
        segment.min_position_m = min(segment.min_position_m, last.position_m)
        segment.max_position_m = max(segment.max_position_m, last.position_m)
        last.speed_m_per_s += (travel_m - last.speed_m_per_s * step_s) / max(step_s, SPEED_TIME_CONSTANT_S)
        segment.tripped_m += travel_m * (not is_reaming(last))
    last.step_s = step_s
    segment.is_handling = is_handling(last)
