"""Finds tripped stands and times their phases: slips set | in slips | moving | slips set.

At one frame a minute either phase can fall between two frames. A missed move shows as two frames in slips at different
depths, and missed slips as a change in the string's length between two frames out of slips.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import ACTIVITIES, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.kpis.steps import (
    MAX_STAND_LENGTH_M,
    Step,
    compute_new_slips_seconds,
    has_drilled,
    is_in_slips,
    is_tripping,
)
from rigstate.filters.events import EventType

MIN_STAND_LENGTH_M = 5.0
MIN_PHASE_S = 20.0  # no phase fits in a shorter step

STAND_RECORD = make_record_dtype(
    rig=np.int64,
    activity=np.int64,  # TRIPPING_IN or TRIPPING_OUT
    start="f8",
    end="f8",
    from_depth_m="f8",
    to_depth_m="f8",
    length_m="f8",
    in_slips_s="f8",
    moving_s="f8",
)
STANDS = EventType("stands", STAND_RECORD, categories={"activity": ACTIVITIES})

STAND_STATE = make_record_dtype(
    "is_open",
    "start",
    "from_depth_m",
    "in_slips_s",
    "tripping_s",  # positive for tripping in, negative for tripping out
    "typical_length_m",
)


@leaf_kernel
def update_stand(stand: Record, last: Record, runs: Record, step: Step, completed: Record) -> bool:
    """Update `stand` with the `step` after the frame `last`. If that completes it, fill `completed`.

    A stand opens when `runs` shows that the slips are set, and is complete when they are set again a stand's length
    away. Returns whether it is.
    """
    if has_drilled(runs):
        stand.is_open = 0.0
    is_coarse = step.duration_s > MIN_PHASE_S
    slips_s, depth_m = compute_new_slips_seconds(runs, step.duration_s), last.bit_depth_m
    set_time, is_set = step.end_time - slips_s, slips_s > 0 and (slips_s == runs.slips_s or is_coarse)
    if is_coarse and not runs.slips_s and not is_in_slips(step.activity, step.state):
        depth_m = _estimate_missed_slips_depth(stand, last, step)
        if not math.isnan(depth_m):
            is_set, slips_s, set_time = True, step.duration_s / 2, step.end_time - 0.75 * step.duration_s

    length_m, is_complete = abs(depth_m - stand.from_depth_m), False
    # A recorder that averages over a long period shows one setting of the slips at two depths.
    min_length_m = max(MIN_STAND_LENGTH_M, 0.45 * stand.typical_length_m * is_coarse)
    if is_set and not (stand.is_open and length_m < min_length_m):
        tripping_s = stand.tripping_s if depth_m > stand.from_depth_m else -stand.tripping_s
        is_tripped = tripping_s >= 0.5 * (set_time - stand.start)
        is_complete = stand.is_open > 0 and length_m <= MAX_STAND_LENGTH_M and is_tripped
        if is_complete:
            _write_stand(stand, set_time, depth_m, step.duration_s, completed)
            stand.typical_length_m = max(length_m, 0.9 * stand.typical_length_m)
        stand.is_open, stand.start, stand.from_depth_m = 1.0, set_time, depth_m
        stand.in_slips_s = stand.tripping_s = 0.0
    stand.in_slips_s += slips_s
    if is_tripping(last.activity):
        stand.tripping_s += step.duration_s if last.activity == TRIPPING_IN else -step.duration_s
    return is_complete


@leaf_kernel
def _estimate_missed_slips_depth(stand: Record, last: Record, step: Step) -> float:
    """Returns the bit depth at which pipe was added or removed within `step`, or NaN if none was."""
    added_m = step.string_length_m - last.string_length_m
    if not MIN_STAND_LENGTH_M <= abs(added_m) <= MAX_STAND_LENGTH_M:
        return math.nan
    shallow_m, deep_m = min(last.bit_depth_m, step.bit_depth_m), max(last.bit_depth_m, step.bit_depth_m)
    depth_m = min(max(stand.from_depth_m + added_m, shallow_m), deep_m)
    # A recorder that averages over its period spreads one change of length over two steps.
    return depth_m if abs(depth_m - stand.from_depth_m) >= 0.7 * stand.typical_length_m else math.nan


@leaf_kernel
def _write_stand(stand: Record, end: float, depth_m: float, step_s: float, completed: Record) -> None:
    completed.activity = TRIPPING_IN if depth_m > stand.from_depth_m else TRIPPING_OUT
    completed.start, completed.end = stand.start, end
    completed.from_depth_m, completed.to_depth_m = stand.from_depth_m, depth_m
    completed.length_m = abs(depth_m - stand.from_depth_m)
    duration_s = end - stand.start
    completed.moving_s = max(duration_s - stand.in_slips_s, min(step_s, duration_s) / 2)
    completed.in_slips_s = duration_s - completed.moving_s
