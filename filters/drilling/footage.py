"""Footage: the gain in hole depth, less resets. The KPIs and the time log both count it here, so that they agree."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import CIRCULATING, DRILLING, OTHER, REAMING, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.channels import HOLE_DEPTH
from rigstate.filters.drilling.intervals import MAX_STEP_S

MAX_TALLY_CORRECTION_M = 3.0  # a smaller change of depth is offset against the drilling that follows
MAX_HOLE_STEP_M = 10.0  # a larger fall while drilling is a reset
MAX_BURST_ROP_M_PER_S = 900 / 3600  # over one sample period, in soft top hole

FOOTAGE = make_record_dtype(
    "counted_depth_m",  # the hole depth down to which footage has been counted
    "pending_m",  # the last hole depth, less `counted_depth_m`
    "was_drilling",  # at the last frame
    "drilling_since_gain_s",  # a sparse hole depth catches up in one step
)


@leaf_kernel
def update_footage(
    footage: Record, step_s: float, hole_depth_m: float, activity: int, state: int, missing_channels: int
) -> float:
    """Update `footage` with one frame, and return the metres drilled in the `step_s` seconds that it ends.

    `hole_depth_m`, `activity`, `state` and `missing_channels` are the frame's predictions. Call it for every frame,
    with an infinite `step_s` for a rig's first. Nothing is counted across a gap.
    """
    gain_m = hole_depth_m - footage.counted_depth_m
    jump_m = gain_m - footage.pending_m
    is_drilling = footage.was_drilling > 0 or activity == DRILLING
    footage.was_drilling = activity == DRILLING
    if is_drilling:
        footage.drilling_since_gain_s = min(footage.drilling_since_gain_s + step_s, MAX_STEP_S)
        max_jump_m = MAX_TALLY_CORRECTION_M + MAX_BURST_ROP_M_PER_S * footage.drilling_since_gain_s
        is_reset = not (jump_m <= max_jump_m and gain_m >= -MAX_HOLE_STEP_M)
        is_new_hole = gain_m > 0
    else:
        # A recorded hole depth that keeps rising with the pumps on is new hole, whatever the activity is called.
        is_recorded = not missing_channels >> HOLE_DEPTH & 1
        is_working = activity == OTHER and state in (REAMING, CIRCULATING)
        is_new_hole = is_recorded and is_working and gain_m > MAX_TALLY_CORRECTION_M >= jump_m
        is_tripping = activity in (TRIPPING_IN, TRIPPING_OUT)
        is_reset = is_tripping or not (is_new_hole or abs(gain_m) <= MAX_TALLY_CORRECTION_M)
    is_reset = is_reset or step_s > MAX_STEP_S or math.isnan(gain_m)
    if not (is_reset or is_new_hole):
        footage.pending_m = gain_m
        return 0.0
    footage.counted_depth_m, footage.pending_m, footage.drilling_since_gain_s = hole_depth_m, 0.0, 0.0
    return 0.0 if is_reset else gain_m
