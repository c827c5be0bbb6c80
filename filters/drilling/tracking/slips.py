"""Whether the string hangs from the hook or rests in the slips: by the hookload, or else by the block and the pumps."""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import BIT_DEPTH, HOOKLOAD
from rigstate.filters.drilling.tracking.depths import MAX_PIPE_SPEED_M_PER_S
from rigstate.filters.drilling.tracking.hookload import (
    SLIPS_SET_LOAD,
    WEIGHTS,
    is_hook_empty,
    is_hook_loaded,
    reset_invalid_weights,
    update_weights,
)
from rigstate.filters.drilling.tracking.overpull import OVERPULL, update_overpull
from rigstate.filters.drilling.tracking.sensors import HOLD_S

_RELEASED_LOAD = 0.5  # fraction of the string's weight on the hook
_EMPTY_LOAD = 0.15
_FREE_BLOCK_M = 3.0

SLIPS = make_record_dtype(
    "in_slips",
    "duration_s",  # since that changed
    "set_travel_m",  # the bit's travel when the slips were set
    "load",  # fraction of the string's weight on the hook; NaN where hookload cannot show it
    "is_block_free",  # whether it has moved without the bit, with no sign of the string on the hook
    "block_drift_m",  # its movement since the bit last moved
    "block_drift_s",  # since that movement began
    "bit_lag_s",  # for which bit depth has been observed to lag the block, as when it is updated less often
    "loaded_block_travel_m",  # cumulative drift with the string on the hook, which implies a frozen bit depth
    "bit_drift_m",  # movement of the bit that is still too small to count
    "bit_still_s",
    "idle_s",  # with the bit stationary and the pumps off
    weights=WEIGHTS,
    overpull=OVERPULL,
)


@leaf_kernel
def update_slips(
    slips: Record, sensors: Record, depths: Record, machinery: Record, since_new_hole_s: float, elapsed_s: float
) -> None:
    """Update `slips` from `sensors`, `depths` and `machinery`. Hole was last made `since_new_hole_s` ago."""
    hookload_kn, has_bit = sensors.reading[HOOKLOAD], not math.isnan(sensors.reading[BIT_DEPTH])
    pumping = machinery.pumping
    _compare_block_with_bit(slips, depths, has_bit, sensors.hold_remaining_s[BIT_DEPTH] == HOLD_S, elapsed_s)
    slips.idle_s = slips.idle_s + elapsed_s if pumping < 0.5 and slips.bit_still_s > 0 else 0.0
    if slips.is_block_free and sensors.unchanged_s[HOOKLOAD] > slips.bit_still_s + 30:  # hookload is frozen
        hookload_kn = math.nan
    elif slips.is_block_free and is_hook_loaded(slips.weights, hookload_kn, depths.bit.depth_m):  # bit depth is
        step_m = abs(depths.block_step_m)
        slips.loaded_block_travel_m += step_m * (slips.bit_still_s > 45 and step_m < MAX_PIPE_SPEED_M_PER_S * elapsed_s)
        slips.is_block_free = False

    reset_invalid_weights(slips, depths, pumping, elapsed_s)
    slips.load = math.nan
    if not math.isnan(hookload_kn):
        update_weights(slips, hookload_kn, depths, has_bit, pumping, elapsed_s)
    update_overpull(slips, hookload_kn, depths, machinery.rotating, elapsed_s)

    if math.isnan(slips.load):
        in_slips = slips.is_block_free > 0 or (math.isnan(hookload_kn) and slips.idle_s > 30.0)
    else:
        in_slips = _detect_slips_by_load(slips, depths, has_bit, pumping > 0.5, since_new_hole_s)
    slips.duration_s = slips.duration_s + elapsed_s if in_slips == slips.in_slips else 0.0
    slips.set_travel_m = slips.set_travel_m if slips.in_slips else depths.travel_m
    slips.in_slips = in_slips


@leaf_kernel
def is_string_held(slips: Record, hookload_kn: float, pumping: float) -> bool:
    """Return whether `slips` held the string at the last frame and, by `hookload_kn`, clearly still do."""
    return slips.in_slips and is_hook_empty(slips.weights, hookload_kn) and not pumping > 0.5


@leaf_kernel
def _compare_block_with_bit(slips: Record, depths: Record, has_bit: bool, is_bit_fresh: bool, elapsed_s: float) -> None:
    was_drifting = abs(slips.block_drift_m) > 0.5
    slips.bit_drift_m += depths.bit_step_m if has_bit else depths.hole_step_m
    slips.bit_still_s += elapsed_s
    slips.block_drift_m = slips.block_drift_m + depths.block_step_m if has_bit else 0.0
    slips.block_drift_s = slips.block_drift_s + elapsed_s if was_drifting else 0.0
    if abs(slips.bit_drift_m) > 0.12:
        if abs(slips.bit_drift_m + slips.block_drift_m) < 0.2 * abs(slips.bit_drift_m):  # the bit has caught up
            lag_s = slips.block_drift_s if slips.block_drift_s <= 60.0 else 0.0
            slips.bit_lag_s = max(lag_s, 0.9 * slips.bit_lag_s)
        slips.bit_drift_m = slips.bit_still_s = slips.block_drift_m = 0.0
    is_bit_current = is_bit_fresh and slips.block_drift_s + 1.0 >= slips.bit_lag_s
    slips.is_block_free = abs(slips.block_drift_m) > _FREE_BLOCK_M and (is_bit_current or slips.is_block_free > 0)


@leaf_kernel
def _detect_slips_by_load(slips: Record, depths: Record, has_bit: bool, pumping: bool, since_new_hole_s: float) -> bool:
    is_working = has_bit and pumping and slips.bit_still_s == 0
    has_block_weight = slips.weights.block_evidence_s > 0
    if slips.in_slips:
        has_moved = abs(depths.travel_m - slips.set_travel_m) > 1.5 or since_new_hole_s == 0  # by more than heave
        return slips.load < _RELEASED_LOAD and not (is_working and has_moved)
    if slips.overpull.is_stuck:  # setting down also unloads the hook, and only slips let the block move on its own
        return slips.load < _EMPTY_LOAD and (slips.is_block_free > 0 or not (has_bit and depths.has_block))
    if has_bit and slips.idle_s > 20:
        return slips.load < _RELEASED_LOAD
    off_bottom_m = depths.hole.depth_m - depths.bit.depth_m
    if pumping and (off_bottom_m < 6.0 or not has_block_weight):
        # Weight on bit also unloads the hook, so this requires a stationary bit and a nearly empty hook.
        is_at_rest = min(slips.bit_still_s, since_new_hole_s) > (20 if off_bottom_m > 0.1 else 120)
        return slips.load < _EMPTY_LOAD and has_block_weight and is_at_rest
    return slips.load < SLIPS_SET_LOAD and not is_working
