"""A depth channel that duplicates the other one. It is masked while it does, as if the rig did not have it."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import BIT_DEPTH, HOLE_DEPTH
from rigstate.filters.drilling.tracking.depths import MAX_STAND_M, compute_max_hole_step

_EQUAL_DEPTH_M = 0.3  # depths closer than this may be duplicates

DEPTH_FAULTS = make_record_dtype(
    "bit_copies_hole",  # whether the bit's channel holds the hole's depth
    "hole_copies_bit",
    "hole_reading_m",  # the last one
    "hole_rise_m",  # by which it has recently decreased
    "hole_travel_m",  # that it has moved with the block as no hole can, at most 0.5 a frame
)


@leaf_kernel
def mask_duplicated_depth(faults: Record, sensors: Record, depths: Record, pumping: float, elapsed_s: float) -> int:
    """Update `faults`, correct `sensors.reading` and `depths` accordingly, and return the mask of masked channels."""
    hole_m = sensors.last_value[HOLE_DEPTH]
    if not sensors.hold_remaining_s[HOLE_DEPTH] > 0:
        faults.bit_copies_hole = False
        return 0
    step_m, faults.hole_reading_m = hole_m - (faults.hole_reading_m or hole_m), hole_m
    drillable_m = compute_max_hole_step(depths, min(max(depths.hole.unchanged_s + elapsed_s, 10.0), 60.0), pumping)
    _detect_duplicate(faults, sensors, depths, step_m, drillable_m)
    if faults.bit_copies_hole:
        sensors.reading[BIT_DEPTH] = math.nan
    elif faults.hole_copies_bit:
        sensors.reading[BIT_DEPTH], sensors.reading[HOLE_DEPTH] = hole_m, math.nan
    return (faults.bit_copies_hole > 0) << BIT_DEPTH | (faults.hole_copies_bit > 0) << HOLE_DEPTH


@leaf_kernel
def _detect_duplicate(faults: Record, sensors: Record, depths: Record, step_m: float, drillable_m: float) -> None:
    """A depth that is alone, or in both channels, is the bit's if it travels and the hole's if it stays constant."""
    has_bit = sensors.hold_remaining_s[BIT_DEPTH] > 0
    if has_bit and abs(faults.hole_reading_m - sensors.last_value[BIT_DEPTH]) > _EQUAL_DEPTH_M:
        faults.bit_copies_hole = faults.hole_copies_bit = False
        faults.hole_rise_m = faults.hole_travel_m = 0.0
        return
    faults.hole_rise_m = max(faults.hole_rise_m - step_m, 0.0)
    # A bit that runs past a true hole depth increases it too, and only a second channel can later separate them.
    if step_m > 0 and (step_m < drillable_m or not has_bit):
        faults.hole_travel_m = max(faults.hole_travel_m - step_m, 0.0)
    elif depths.block_step_m * step_m < -0.3 * step_m**2 or not depths.has_block:  # otherwise it is a correction
        faults.hole_travel_m += min(abs(step_m), 0.5)

    if faults.hole_copies_bit:
        return
    if faults.hole_travel_m > 2.0:
        faults.bit_copies_hole, faults.hole_copies_bit = False, True
        depths.hole.depth_m = faults.hole_reading_m + faults.hole_rise_m * (faults.hole_rise_m < MAX_STAND_M)
    elif has_bit and math.isnan(sensors.reading[BIT_DEPTH]):
        faults.bit_copies_hole = True
