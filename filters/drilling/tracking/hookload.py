"""Estimates the weights of the block and the string, neither of which is configured.

In slips the hook carries only the block. The best evidence of that weight is a block that travels while the bit is
stationary. Until that is observed, it is estimated from the minimum weight of a string of this length.
"""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.scaling import update_average
from rigstate.filters.drilling.tracking.depths import MAX_STAND_M

MIN_STRING_KN = 30.0  # hookload cannot show the slips with a lighter string
HEAVY_STRING_KN = 90.0  # above this, hookload takes precedence over bit depth
HEAVY_STRING_DEPTH_M = 400.0  # a longer string is heavy on any rig
SLIPS_SET_LOAD = 0.35  # fraction of the string's weight on the hook, below which the slips hold it
_MIN_STROKE_S = 20.0  # to move a stand, or to set and release the slips

WEIGHTS = make_record_dtype(
    "is_initialized",
    "hookload_kn",  # the last one
    "block_kn",
    "block_evidence_s",
    "hanging_kn",  # the recent hookload out of slips, block included
    "is_hanging_confirmed",  # whether the bit has moved at that load
    "unloaded_work_m",  # new hole, plus a fifth of other travel with the pumps on, while the hook appeared empty
    "drilled_since_slips_m",
    "travel_since_slips_m",  # net, in steps too short to hide the slips
)


@leaf_kernel
def update_weights(
    slips: Record, hookload_kn: float, depths: Record, has_bit: bool, pumping: float, elapsed_s: float
) -> None:
    """Update `slips.weights` from `hookload_kn` and `depths`, and set `slips.load` if the string is heavy enough.

    `has_bit` is whether bit depth is measured.
    """
    weights = slips.weights
    if not weights.is_initialized:
        weights.is_initialized, weights.hanging_kn, weights.hookload_kn = True, hookload_kn, hookload_kn
    depth_m = depths.bit.depth_m if depths.bit.is_known or depths.hole.is_known else 1500.0
    expected_kn = min(0.2 * max(depth_m, 0.0) + 80.0, 0.6 * weights.hanging_kn)
    is_steady = abs(hookload_kn - weights.hookload_kn) < 0.1 * max(expected_kn, MIN_STRING_KN)
    block_speed = depths.block_step_m / max(elapsed_s, 1e-9)

    if slips.is_block_free and abs(block_speed) > 0.03 and slips.bit_still_s > 30.0:
        _update_block_weight(weights, hookload_kn if is_steady else min(hookload_kn, weights.hookload_kn), elapsed_s)
    elif slips.in_slips and is_steady and slips.duration_s > 0 and not pumping > 0.5:
        _update_block_weight(weights, hookload_kn, 0.2 * elapsed_s)
    weights.hookload_kn = hookload_kn

    if weights.block_evidence_s > 0:
        empty_kn = weights.block_kn
        string_kn = max(weights.hanging_kn - empty_kn, 0.4 * expected_kn if depth_m > HEAVY_STRING_DEPTH_M else 0.0)
    else:  # a smaller drop suffices where drag cannot explain it: with the bit stationary, or the block rising
        has_no_drag = slips.idle_s > 20 and is_steady and (has_bit or block_speed > 0.03)
        string_kn = max(0.4 * expected_kn, MIN_STRING_KN) if has_no_drag else expected_kn
        empty_kn = weights.hanging_kn - string_kn
    if string_kn >= MIN_STRING_KN:
        slips.load = (hookload_kn - empty_kn) / string_kn

    bit_moved = slips.bit_still_s == 0 and elapsed_s > 0
    if not slips.in_slips and not slips.load < (SLIPS_SET_LOAD if pumping > 0.5 or (has_bit and bit_moved) else 0.7):
        clipped_kn = min(hookload_kn, weights.hanging_kn + max(string_kn, 200.0))
        weights.hanging_kn = update_average(weights.hanging_kn, clipped_kn, elapsed_s, 60.0)
        weights.is_hanging_confirmed = weights.is_hanging_confirmed or bit_moved
    elif slips.in_slips and abs(depths.bit_step_m) > 3.0 and is_steady and not _can_hide_stroke(depths, elapsed_s):
        weights.hanging_kn = update_average(weights.hanging_kn, hookload_kn, elapsed_s, 60.0)  # the string is light
    if slips.overpull.is_stuck:
        weights.hanging_kn = slips.overpull.pick_up_kn


@leaf_kernel
def _can_hide_stroke(depths: Record, elapsed_s: float) -> bool:
    """Whether a heavy string can have been lifted, moved and set back in the slips within one step."""
    return elapsed_s > _MIN_STROKE_S and depths.bit.depth_m > HEAVY_STRING_DEPTH_M


@leaf_kernel
def _update_block_weight(weights: Record, hookload_kn: float, evidence_s: float) -> None:
    error_kn = hookload_kn - weights.block_kn
    if weights.block_evidence_s > 30.0:  # limit the influence of an outlier
        error_kn = min(max(error_kn, -100.0), 100.0)
    weights.block_evidence_s = min(weights.block_evidence_s + evidence_s, 120.0)
    weights.block_kn += error_kn * min(1.0, evidence_s / max(weights.block_evidence_s, 1e-9))


@leaf_kernel
def reset_invalid_weights(slips: Record, depths: Record, pumping: float, elapsed_s: float) -> None:
    """Reset `slips.weights` if the movement in `depths` contradicts them, as after a recalibration or in a new well."""
    weights = slips.weights
    new_hole_m = 0.0 if pumping < 0.5 else depths.hole_step_m
    work_m = new_hole_m + 0.2 * depths.bit_step_m * (pumping > 0.5 and depths.bit.is_known)  # signed: heave cancels
    work_m = min(max(work_m, -0.5), 0.5)  # so that one depth correction is not enough
    is_unloaded = slips.load < SLIPS_SET_LOAD and depths.hole.depth_m > HEAVY_STRING_DEPTH_M
    weights.unloaded_work_m = weights.unloaded_work_m + work_m if is_unloaded else 0.0
    weights.drilled_since_slips_m = 0.0 if slips.in_slips else weights.drilled_since_slips_m + new_hole_m
    travel_m = depths.bit_step_m * (elapsed_s <= _MIN_STROKE_S)
    weights.travel_since_slips_m = 0.0 if slips.in_slips else weights.travel_since_slips_m + travel_m
    missed_slips = max(weights.drilled_since_slips_m - 5, abs(weights.travel_since_slips_m) / 3) > MAX_STAND_M
    is_contradicted = abs(weights.unloaded_work_m) > 2.0
    if depths.is_new_well or is_contradicted:
        weights.is_initialized = weights.is_hanging_confirmed = slips.in_slips = False
        weights.unloaded_work_m = 0.0
    if missed_slips or (is_contradicted and slips.load < 0.1):
        weights.block_evidence_s = weights.drilled_since_slips_m = weights.travel_since_slips_m = 0.0


@leaf_kernel
def is_hook_empty(weights: Record, hookload_kn: float) -> bool:
    """Return whether both `hookload_kn` and the previous one in `weights` clearly include no string."""
    string_kn = weights.hanging_kn - weights.block_kn
    is_calibrated = weights.block_evidence_s > 0 and weights.is_hanging_confirmed and string_kn > HEAVY_STRING_KN
    return is_calibrated and max(hookload_kn, weights.hookload_kn) - weights.block_kn < 0.15 * string_kn


@leaf_kernel
def is_hook_loaded(weights: Record, hookload_kn: float, bit_depth_m: float) -> bool:
    """Return whether, given `weights`, `hookload_kn` clearly includes a string that reaches `bit_depth_m`."""
    if weights.block_evidence_s > 0:
        return hookload_kn - weights.block_kn > max(HEAVY_STRING_KN, 0.7 * (weights.hanging_kn - weights.block_kn))
    is_heavy = weights.is_hanging_confirmed and bit_depth_m > HEAVY_STRING_DEPTH_M
    return is_heavy and hookload_kn > weights.hanging_kn - MIN_STRING_KN
