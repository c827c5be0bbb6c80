"""Finds connections and times their phases: drilling | weight to slip | slip to slip | slip to weight | drilling."""

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import CIRCULATING, REAMING
from rigstate.filters.drilling.footage import MAX_HOLE_STEP_M
from rigstate.filters.drilling.kpis.steps import (
    MAX_STAND_LENGTH_M,
    Step,
    compute_new_slips_seconds,
    has_drilled,
    is_tripping,
)
from rigstate.filters.events import EventType

MIN_SLIP_TO_SLIP_S = 30.0
MAX_SLIPS_S = 45 * 60.0  # longer is a wait or a repair
MAX_WEIGHT_TO_WEIGHT_S = 3 * 3600.0
MAX_FALSE_TRIP_S = 600.0  # live, reaming a stand can be classified as the start of a trip
CORRECTION_WINDOW_S = 300.0  # after drilling resumes, in which a fall in hole depth corrects the connection's depth
MIN_CORRECTION_M = 0.5  # a smaller fall is noise

CONNECTION_RECORD = make_record_dtype(
    rig=np.int64,
    start="f8",
    slips_set="f8",
    end="f8",
    hole_depth_m="f8",
    weight_to_slip_s="f8",
    slip_to_slip_s="f8",
    slip_to_weight_s="f8",
    weight_to_weight_s="f8",
    slips_cycles=np.int64,
    circulating_s="f8",  # off bottom with the pumps on, reaming included
)
CONNECTIONS = EventType("connections", CONNECTION_RECORD, timestamps=("start", "slips_set", "end"))

CONNECTION_STATE = make_record_dtype(
    "is_open", "start", "slips_set", "depth_m", "in_slips_s", "slips_cycles", "tripping_s", "circulating_s"
)


@leaf_kernel
def update_connection(connection: Record, last: Record, runs: Record, step: Step, completed: Record) -> bool:
    """Update `connection` with the `step` after the frame `last`. If that completes it, fill `completed`.

    A connection opens when drilling stops. It is complete when `runs` shows that drilling has resumed, provided that
    the string was in slips meanwhile. Returns whether it is.
    """
    if has_drilled(runs):
        is_complete = connection.is_open > 0 and connection.in_slips_s >= MIN_SLIP_TO_SLIP_S
        if is_complete:
            _write_connection(connection, step.end_time - runs.drilling_s, completed)
        connection.is_open, connection.start, connection.depth_m = 1.0, step.end_time, step.hole_depth_m
        connection.in_slips_s = connection.slips_cycles = connection.tripping_s = connection.circulating_s = 0.0
        return is_complete

    slips_s = compute_new_slips_seconds(runs, step.duration_s)
    if slips_s and slips_s == runs.slips_s:
        if not connection.slips_cycles:
            connection.slips_set = step.end_time - slips_s
        connection.slips_cycles += 1
    connection.in_slips_s += slips_s
    connection.circulating_s += step.duration_s * (last.state in (REAMING, CIRCULATING))
    connection.tripping_s += step.duration_s * is_tripping(last.activity)
    if not runs.drilling_s and last.hole_depth_m > 0:  # the tally may be corrected at any time in the break
        connection.depth_m = last.hole_depth_m
    is_far_off_bottom = not connection.depth_m - last.bit_depth_m <= MAX_STAND_LENGTH_M
    has_tripped = connection.tripping_s > (0.0 if is_far_off_bottom else MAX_FALSE_TRIP_S)
    if has_tripped or runs.slips_s > MAX_SLIPS_S or step.end_time - connection.start > MAX_WEIGHT_TO_WEIGHT_S:
        connection.is_open = 0.0
    return False


@leaf_kernel
def correct_connection_depth(completed: Record, last: Record, step: Step) -> bool:
    """Apply to `completed` a correction of the tally in the `step` after `last`, and return whether there was one."""
    fall_m = last.hole_depth_m - step.hole_depth_m
    is_recent = completed.slips_cycles > 0 and step.end_time - completed.end <= CORRECTION_WINDOW_S
    is_correction = is_recent and MIN_CORRECTION_M <= fall_m <= MAX_HOLE_STEP_M
    if is_correction:
        completed.hole_depth_m -= fall_m
    return is_correction


@leaf_kernel
def _write_connection(connection: Record, end: float, completed: Record) -> None:
    completed.start, completed.slips_set, completed.end = connection.start, connection.slips_set, end
    completed.hole_depth_m, completed.slips_cycles = connection.depth_m, int(connection.slips_cycles)
    completed.weight_to_weight_s = end - connection.start
    completed.weight_to_slip_s = connection.slips_set - connection.start
    completed.slip_to_slip_s = connection.in_slips_s
    completed.slip_to_weight_s = end - connection.slips_set - connection.in_slips_s
    completed.circulating_s = connection.circulating_s
