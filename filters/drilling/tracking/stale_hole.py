"""Detects drilling far above the hole depth, which is then left from an older hole, as after a sidetrack.

A recorder keeps the old depth until someone resets it. The evidence against it is a steady descent with the pumps on,
and with weight on bit or torque above their off-bottom values; less suffices if the bit has never been near that depth.
It is then masked until it changes, or until the bit runs freely below the estimated bottom, as after a bridge.
"""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import HOLE_DEPTH, TORQUE, WEIGHT_ON_BIT
from rigstate.filters.drilling.scaling import update_average
from rigstate.filters.drilling.tracking.depths import MAX_STAND_M

MIN_CUT_M = 7.0
MAX_SHOE_TRACK_M = 90.0  # closer to the hole depth than this, the bit may be drilling out cement or fill
_MAX_CUTTING_SPEED_M_PER_S = 150 / 3600
_MAX_UNLOADED_CUTTING_SPEED_M_PER_S = 50 / 3600
_MAX_SLIDING_SPEED_M_PER_S = 20 / 3600
_HOISTING_SPEED_M_PER_S = 0.015
_MAX_FREE_RUN_M = 20.0

STALE_HOLE = make_record_dtype(
    "is_stale",
    "descent_m_per_s",  # smoothed, since one step says little at a high frame rate
    "is_verified",  # whether the bit has ever come near the recorded hole depth
    "deepest_m",  # of the bit's travel
    "front_m",  # likewise, since it began to cut, so that reaming the same hole again does not count
    "cut_m",  # by which the front has advanced while cutting, less its free advance
    "free_run_m",  # the reverse
    "mean_abs_weight_kn",  # of weight on bit, clipped
    "off_bottom_weight_kn",  # weight on bit while hoisting with rotation, which is the error of its tare
    "off_bottom_torque_knm",
)


@leaf_kernel
def mask_stale_hole_depth(stale: Record, sensors: Record, depths: Record, machinery: Record, elapsed_s: float) -> int:
    """Update `stale`, correct `sensors.reading` and `depths` accordingly, and return the mask of masked channels.

    With no recorded hole depth, the estimated one is tested instead. `machinery` gives the pumps and the rotation.
    """
    reading_m, bit_m = sensors.reading[HOLE_DEPTH], depths.bit.depth_m
    is_cutting = _detect_cutting(stale, sensors, depths.bit_step_m, machinery, elapsed_s)
    stale.is_verified = stale.is_verified or (depths.bit.is_known and abs(reading_m - bit_m) < MAX_SHOE_TRACK_M)
    travel_m = depths.travel_m
    if travel_m > stale.deepest_m and not (stale.is_verified or math.isnan(reading_m)):
        is_cutting = is_cutting or _detect_unloaded_cutting(stale, machinery)
    advance_m = max(travel_m - stale.front_m, 0.0)
    stale.deepest_m = max(stale.deepest_m, travel_m)
    stale.cut_m = max(stale.cut_m + (advance_m if is_cutting else -advance_m), 0.0)
    is_same_run = (stale.cut_m > 0 or stale.is_stale > 0) and stale.front_m - travel_m < MAX_STAND_M
    stale.front_m = max(stale.front_m, travel_m) if is_same_run else travel_m
    stale.cut_m *= is_same_run
    if depths.hole_step_m > 0 or depths.hole.depth_m - bit_m < MAX_SHOE_TRACK_M:
        stale.cut_m = 0.0
    if bit_m >= depths.hole.depth_m:
        is_free = not depths.hole_step_m or stale.descent_m_per_s > 2 * _MAX_CUTTING_SPEED_M_PER_S
        stale.free_run_m = max(stale.free_run_m + (advance_m if is_free and not is_cutting else -advance_m), 0.0)

    if sensors.unchanged_s[HOLE_DEPTH] == 0:
        stale.is_stale = False
    elif stale.cut_m > MIN_CUT_M:
        stale.is_stale, depths.hole.depth_m = not math.isnan(reading_m), bit_m
        stale.cut_m = stale.free_run_m = 0.0
    elif stale.free_run_m > _MAX_FREE_RUN_M:
        stale.is_stale = False
    if stale.is_stale:
        sensors.reading[HOLE_DEPTH] = math.nan
    return (stale.is_stale > 0) << HOLE_DEPTH


@leaf_kernel
def _detect_cutting(stale: Record, sensors: Record, bit_step_m: float, machinery: Record, elapsed_s: float) -> bool:
    weight_kn, torque_knm = sensors.reading[WEIGHT_ON_BIT], abs(sensors.reading[TORQUE])
    if elapsed_s > 0:
        descent = update_average(stale.descent_m_per_s, bit_step_m / elapsed_s, elapsed_s, 40.0)
        stale.descent_m_per_s = max(descent, -_HOISTING_SPEED_M_PER_S)  # so that it recovers quickly after a hoist
    if not math.isnan(weight_kn):
        stale.mean_abs_weight_kn = update_average(stale.mean_abs_weight_kn, min(abs(weight_kn), 20.0), elapsed_s, 120.0)
    if machinery.pumping < 0.5:
        return False
    if stale.descent_m_per_s == -_HOISTING_SPEED_M_PER_S and machinery.rotating > 0.5:
        if not math.isnan(weight_kn):
            stale.off_bottom_weight_kn = update_average(stale.off_bottom_weight_kn, weight_kn, elapsed_s, 60.0)
        if not math.isnan(torque_knm):
            previous_knm = stale.off_bottom_torque_knm or torque_knm
            stale.off_bottom_torque_knm = update_average(previous_knm, torque_knm, elapsed_s, 60.0)
    has_weight = weight_kn > max(stale.off_bottom_weight_kn, 0.0) + 15.0
    has_torque = stale.off_bottom_torque_knm > 0 and torque_knm > 1.3 * stale.off_bottom_torque_knm + 0.5
    is_loaded = has_torque if math.isnan(weight_kn) else has_weight
    if machinery.rotating < 0.5:  # drag alone puts weight on a string that is washed down
        return is_loaded and stale.descent_m_per_s < _MAX_SLIDING_SPEED_M_PER_S
    return is_loaded and stale.descent_m_per_s < _MAX_CUTTING_SPEED_M_PER_S * (2 if has_torque else 1)


@leaf_kernel
def _detect_unloaded_cutting(stale: Record, machinery: Record) -> bool:
    """Soft hole takes little weight, and a bad tare hides it. Only a weight on bit near zero then shows a free bit."""
    is_slow = stale.descent_m_per_s < _MAX_UNLOADED_CUTTING_SPEED_M_PER_S
    return is_slow and machinery.pumping > 0.5 and machinery.rotating > 0.5 and stale.mean_abs_weight_kn > 3
