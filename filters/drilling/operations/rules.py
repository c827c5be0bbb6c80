"""Chooses the operation of the oldest queued segment, from the operation before it and the segments after it."""

import numpy as np

from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.operations.legs import (
    DOWN,
    LEG,
    MAX_BHA_DEPTH_M,
    MIN_LEG_M,
    UP,
    continues_leg,
    start_leg,
    starts_leg,
    update_leg,
)
from rigstate.filters.drilling.operations.segments import get_max_depth, get_segment, is_drilling, is_pumping
from rigstate.filters.drilling.operations.time_log import Operation, is_idle

UNDECIDED = -1
MAX_DRILLING_PAUSE_S = 50 * 60.0  # a connection, a survey or a short stop; a longer one is an operation of its own
MIN_DRILLED_M = 1.0  # to start an entry of drilling
MIN_SLOW_DRILLING_S = 20 * 60.0  # which does so too
IDLE_WINDOW_S = 40 * 60.0
MIN_IDLE_FRACTION = 0.7  # of that window, for one idle operation to replace another
MAX_OUT_OF_HOLE_DEPTH_M = 5.0

CONTEXT = make_record_dtype("drilled_at", leg=LEG, operation=np.int8, exists=np.bool_)
"""What the rules retain of the segments already decided."""


@kernel
def choose_operation(queue: Record, context: Record, is_forced: bool) -> int:
    """Return the operation of the head of `queue`, and advance `context` over it.

    If the choice depends on segments that have not arrived, returns `UNDECIDED` and changes nothing, unless
    `is_forced`. Casing is not told from drill pipe here.
    """
    head, leg = get_segment(queue, 0), context.leg
    previous = context.operation if context.exists else Operation.UNKNOWN.value
    is_in_leg = previous in (Operation.TRIPPING_IN.value, Operation.TRIPPING_OUT.value, Operation.REAMING.value)
    queue.is_exhausted = False
    direction, is_reaming = 0, False
    if head.is_gap:
        operation = Operation.UNKNOWN.value
    elif (previous == Operation.DRILLING and _continues_drilling(queue, context)) or _starts_drilling(queue):
        operation = Operation.DRILLING.value
    elif is_in_leg and continues_leg(queue, leg):
        operation = previous
    else:
        direction, is_reaming = _find_leg(queue, leg)
        operation = _get_leg_operation(direction, is_reaming) if direction else _choose_idle(queue, previous)
    if queue.is_exhausted and not is_forced:
        return UNDECIDED

    if direction:
        start_leg(leg, head, direction, is_reaming)
    update_leg(leg, head)
    if is_drilling(head):
        context.drilled_at = head.start + head.duration_s
    context.operation, context.exists = operation, True
    return operation


@leaf_kernel
def _starts_drilling(queue: Record) -> bool:
    """Resting on bottom is not enough: the drilling must make hole."""
    head = get_segment(queue, 0)
    if not is_drilling(head):
        return False
    drilled_m = drilling_s = 0.0
    for index in range(queue.closed_count):
        segment = get_segment(queue, index)
        drilled_m += segment.drilled_m
        drilling_s += segment.drilling_s
        if drilled_m >= MIN_DRILLED_M or drilling_s >= MIN_SLOW_DRILLING_S:
            return True
        if segment.start - head.start > MAX_DRILLING_PAUSE_S:
            return False
    queue.is_exhausted = True
    return False


@leaf_kernel
def _continues_drilling(queue: Record, context: Record) -> bool:
    for index in range(queue.closed_count):
        segment = get_segment(queue, index)
        has_left_bottom = context.leg.max_position_m - segment.min_position_m > MIN_LEG_M + 10.0
        if segment.is_gap or segment.start - context.drilled_at > MAX_DRILLING_PAUSE_S or has_left_bottom:
            return False
        if is_drilling(segment):
            return True
    queue.is_exhausted = True
    return False


@leaf_kernel
def _find_leg(queue: Record, leg: Record) -> tuple[int, bool]:
    for is_reaming in (False, True):
        for direction in (DOWN, UP):
            if starts_leg(queue, leg, direction, is_reaming):
                return direction, is_reaming
    return 0, False


@leaf_kernel
def _get_leg_operation(direction: int, is_reaming: bool) -> int:
    if is_reaming:
        return Operation.REAMING.value
    return Operation.TRIPPING_IN.value if direction == DOWN else Operation.TRIPPING_OUT.value


@leaf_kernel
def _choose_idle(queue: Record, previous: int) -> int:
    """Choose among the operations that make no progress."""
    head = get_segment(queue, 0)
    candidate = _get_idle_operation(head)
    if candidate == previous or not is_idle(previous):
        return candidate
    other_s = 0.0
    for index in range(queue.closed_count):
        segment = get_segment(queue, index)
        other_s += segment.duration_s * (_get_idle_operation(segment) != candidate)
        if other_s > (1 - MIN_IDLE_FRACTION) * IDLE_WINDOW_S:
            return previous
        if segment.start + segment.duration_s - head.start >= IDLE_WINDOW_S:
            return candidate
    queue.is_exhausted = True
    return candidate


@leaf_kernel
def _get_idle_operation(segment: Record) -> int:
    if segment.unknown_s > 0.5 * segment.duration_s:
        return Operation.UNKNOWN.value
    is_out_of_hole = get_max_depth(segment) < MAX_OUT_OF_HOLE_DEPTH_M
    if is_pumping(segment) and not is_out_of_hole:
        return Operation.CIRCULATING.value
    if segment.is_handling and get_max_depth(segment) < MAX_BHA_DEPTH_M:
        return Operation.BHA_HANDLING.value
    return Operation.OUT_OF_HOLE.value if is_out_of_hole else Operation.STATIONARY.value
