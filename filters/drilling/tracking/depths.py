"""Bit and hole depth: separates travel from spikes and resets, and estimates a depth that no sensor gives.

With no bit depth, the bit follows the block while out of slips. With no hole depth, the hole is the deepest point yet.
"""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, HOLE_DEPTH, WEIGHT_ON_BIT
from rigstate.filters.drilling.footage import MAX_BURST_ROP_M_PER_S
from rigstate.filters.drilling.scaling import update_average

MAX_PIPE_SPEED_M_PER_S = 2.5
MAX_STAND_M = 45.0
MAX_ROP_M_PER_S = 400 / 3600  # unless the block confirms more
MAX_SPIKE_S = 45.0  # a jump that lasts longer is a reset
MAX_DROPOUT_S = 900.0  # a change over a longer gap is not travel
NEW_WELL_M = 30.0  # of sustained fall in hole depth

_GAUGE = make_record_dtype(
    "depth_m",  # as tracked
    "is_known",  # whether a sensor has ever set it
    "reading_m",  # the last one
    "unchanged_s",
    "missing_s",  # since there was a reading
    "mismatch_s",  # for which reading and depth have differed
)
DEPTHS = make_record_dtype(
    "travel_m",  # cumulative real movement of the bit, positive downwards
    "drilled_m",  # cumulative new hole
    "bit_step_m",  # the change of each in the last frame
    "hole_step_m",
    "block_step_m",  # positive upwards
    "block_m",  # the last position
    "has_block",
    "recent_block_travel_m",  # which bounds the bit's
    "recent_drilled_m",  # in the last minutes, over which jitter in hole depth cancels
    "loaded_fraction",  # of the last seconds in which the bit carried weight
    "bottom_evidence_m",  # recently drilled at the deepest point yet, less what was only run past it
    "is_new_well",  # whether this frame began one
    bit=_GAUGE,
    hole=_GAUGE,
)


@leaf_kernel
def update_block(depths: Record, position_m: float, elapsed_s: float) -> None:
    """Update the block's fields of `depths` from its `position_m`, which may be NaN."""
    step_m = position_m - depths.block_m
    is_plausible = depths.has_block and abs(step_m) < MAX_STAND_M + 10 and elapsed_s < MAX_DROPOUT_S
    depths.block_step_m = step_m if is_plausible else 0.0
    depths.recent_block_travel_m = depths.recent_block_travel_m * 60 / (60 + elapsed_s) + abs(depths.block_step_m)
    depths.has_block = not math.isnan(position_m)
    if depths.has_block:
        depths.block_m = position_m


@leaf_kernel
def update_bit_depth(depths: Record, sensors: Record, elapsed_s: float, is_held: bool) -> None:
    """Update the bit's depth in `depths` from `sensors`.

    A recorder that misses the slips moves the bit with the empty block. That is ignored if the string `is_held`.
    """
    bit, reading_m = depths.bit, sensors.reading[BIT_DEPTH]
    max_step_m = min(
        MAX_PIPE_SPEED_M_PER_S * (bit.unchanged_s + elapsed_s), MAX_STAND_M * max(1.0, (bit.missing_s + elapsed_s) / 60)
    )
    if depths.has_block and sensors.has_varied[BLOCK_POSITION] and bit.missing_s + elapsed_s < 20:
        max_step_m = min(max_step_m, 2 * depths.recent_block_travel_m + 4.0)
    step_m, max_step_m = reading_m - bit.reading_m, max_step_m + 0.5
    follows_block = abs(step_m + depths.block_step_m) < 0.2 * abs(step_m) + 0.1 if depths.has_block else elapsed_s < 15
    follows_block = follows_block and elapsed_s < 45  # a longer step can hide a real stroke
    if is_held and (follows_block or not step_m) and abs(reading_m - bit.depth_m) < MAX_STAND_M:
        max_step_m = bit.mismatch_s = 0.0
    previous_m, was_on_bottom = bit.depth_m, bit.is_known and depths.hole.depth_m - bit.depth_m < 5.0
    depths.bit_step_m = _update_gauge(bit, reading_m, elapsed_s, max_step_m, max_step_m)
    if was_on_bottom and math.isnan(sensors.reading[HOLE_DEPTH]):
        depths.hole.depth_m += bit.depth_m - previous_m - depths.bit_step_m  # a reset also moves the estimated hole


@leaf_kernel
def update_depths(depths: Record, sensors: Record, elapsed_s: float, is_hanging: bool, pumping: float) -> None:
    """Finish updating `depths` from `sensors`, given whether the string `is_hanging` for any part of the step."""
    bit, hole = depths.bit, depths.hole
    has_bit, has_hole = not math.isnan(sensors.reading[BIT_DEPTH]), not math.isnan(sensors.reading[HOLE_DEPTH])
    if not has_bit and is_hanging:
        depths.bit_step_m = -depths.block_step_m
        bit.depth_m = max(bit.depth_m + depths.bit_step_m, 0.0 if bit.is_known or hole.is_known else -math.inf)
    depths.travel_m += depths.bit_step_m

    previous_m, was_known = hole.depth_m, hole.is_known
    period_s = min(hole.unchanged_s + elapsed_s, max(60.0, hole.missing_s + elapsed_s))
    max_step_m = compute_max_hole_step(depths, period_s, pumping) + 1.05
    depths.hole_step_m = _update_gauge(hole, sensors.reading[HOLE_DEPTH], elapsed_s, 0.1, max_step_m)
    if not has_hole:
        _estimate_hole_depth(depths, sensors.reading[WEIGHT_ON_BIT], elapsed_s, pumping)
    elif not has_bit:
        depths.recent_drilled_m = update_average(depths.recent_drilled_m, 0.0, elapsed_s, 120.0) + depths.hole_step_m
        is_drilling = depths.hole_step_m > 0 and depths.recent_drilled_m > 0.03 and not pumping < 0.5
        if is_drilling or bit.depth_m > hole.depth_m or not (bit.is_known or was_known):
            bit.depth_m = hole.depth_m
    depths.drilled_m += depths.hole_step_m
    depths.is_new_well = hole.depth_m < previous_m - NEW_WELL_M


@leaf_kernel
def compute_max_hole_step(depths: Record, period_s: float, pumping: float) -> float:
    """Return the most hole that can have been drilled in `period_s`, given the last steps in `depths`.

    It exceeds `MAX_ROP_M_PER_S` only if the block has moved as far while `pumping`, or the previous step was fast.
    """
    evidence_m = max(0.0 if pumping < 0.5 else 1.1 * abs(depths.block_step_m), 2 * depths.hole_step_m)
    return min(max(MAX_ROP_M_PER_S * period_s, evidence_m), MAX_BURST_ROP_M_PER_S * period_s)


@leaf_kernel
def _update_gauge(gauge: Record, reading_m: float, elapsed_s: float, max_up_m: float, max_down_m: float) -> float:
    """Returns the real movement. A larger jump is ignored while it may be a spike, and is then accepted as a reset."""
    gauge.unchanged_s += elapsed_s
    gauge.missing_s += elapsed_s
    if math.isnan(reading_m):
        return 0.0
    step_m = reading_m - gauge.reading_m
    is_restart = not gauge.is_known or gauge.missing_s > MAX_DROPOUT_S
    ends_spike = abs(reading_m - gauge.depth_m) < 0.3 * abs(gauge.reading_m - gauge.depth_m)
    moved_m = step_m if -max_up_m <= step_m <= max_down_m and not (is_restart or ends_spike) else 0.0
    gauge.depth_m += moved_m
    gauge.reading_m, gauge.is_known, gauge.missing_s = reading_m, True, 0.0
    if step_m:
        gauge.unchanged_s = 0.0
    if is_restart or gauge.mismatch_s > MAX_SPIKE_S or abs(reading_m - gauge.depth_m) < 2.0:
        gauge.depth_m, gauge.mismatch_s = reading_m, 0.0
    else:
        gauge.mismatch_s += elapsed_s
    return moved_m


@leaf_kernel
def _estimate_hole_depth(depths: Record, weight_on_bit: float, elapsed_s: float, pumping: float) -> None:
    """A new deepest point is new hole only if it resembles drilling, since the log may have begun above the bottom."""
    bit, hole = depths.bit, depths.hole
    depths.loaded_fraction = update_average(depths.loaded_fraction, 0.0 if weight_on_bit < 8 else 1.0, elapsed_s, 20.0)
    if bit.depth_m <= hole.depth_m:
        return
    has_bottom = depths.bottom_evidence_m > 2
    max_rop = MAX_BURST_ROP_M_PER_S if has_bottom and elapsed_s > 20 else MAX_ROP_M_PER_S
    can_drill = depths.bit_step_m < max_rop * max(elapsed_s, 10.0) and not pumping < 0.5
    gain_m = min(bit.depth_m - hole.depth_m, max(depths.bit_step_m, 0.0))
    is_slow = gain_m < 0.1 * MAX_ROP_M_PER_S * elapsed_s
    # Weight on bit is often tared badly, so it is required only until the bottom has been found.
    depths.hole_step_m = gain_m * (can_drill and (depths.loaded_fraction > 0.1 or has_bottom or is_slow))
    depths.bottom_evidence_m = min(max(depths.bottom_evidence_m + (gain_m if depths.hole_step_m else -gain_m), 0), 10.0)
    hole.depth_m = bit.depth_m
