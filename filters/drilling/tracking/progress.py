"""Whether the bit is on bottom and making hole, from depths that may be coarse, delayed, noisy or offset."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.scaling import ramp, update_average
from rigstate.filters.drilling.tracking.depths import NEW_WELL_M

NEVER_S = 1e5  # the time since an event that has not occurred
_CLEAR_M = 1.0  # off bottom by more than heave
_MIN_SWING_M = 0.05  # less is jitter, which does not lift the bit off bottom

PROGRESS = make_record_dtype(
    "rop_m_per_s",  # over the last half minute
    "mean_rop_m_per_s",  # over the last minutes
    "counted_drilled_m",  # the maximum of `depths.drilled_m` that has counted as new hole
    "counted_travel_m",  # the bit's travel at that time
    "since_new_hole_s",
    "hole_update_period_s",  # between the steps of a coarse or slow hole depth
    "stalled_s",  # on bottom since the last new hole or connection
    "since_drilling_s",  # since the bit and the hole last advanced together with the pumps on
    "awaits_new_hole",  # whether the bit has been lifted clear of the bottom, with no new hole or slips since
    "bit_offset_m",  # by which bit depth trails hole depth while drilling; negative if it leads
    "swing_m",  # the bit's movement since it last reversed, clipped to `_MIN_SWING_M`
    "bit_direction",  # of its last full swing
    "reversal_count",  # of that direction, in the last minute and a half
    "clearance_m",  # off bottom, up to 2 m, with oscillation smoothed
)


@leaf_kernel
def update_progress(progress: Record, depths: Record, pumping: float, in_slips: bool, elapsed_s: float) -> None:
    """Update `progress` from `depths`, given whether the string is `in_slips`."""
    if elapsed_s > 0:
        rop, period_s = depths.hole_step_m / elapsed_s, progress.hole_update_period_s
        progress.rop_m_per_s = update_average(progress.rop_m_per_s, rop, elapsed_s, 25.0 + period_s)
        progress.mean_rop_m_per_s = update_average(progress.mean_rop_m_per_s, rop, elapsed_s, 150.0)
    progress.since_new_hole_s += elapsed_s
    progress.since_drilling_s = NEVER_S if depths.is_new_well else progress.since_drilling_s + elapsed_s
    is_approaching = depths.bit_step_m > 0 and progress.clearance_m > 0.02 and not progress.hole_update_period_s > 30
    progress.stalled_s += elapsed_s * (progress.clearance_m < 0.45 and not is_approaching)
    if in_slips:
        progress.stalled_s = 0.0

    progress.counted_drilled_m = min(progress.counted_drilled_m, depths.drilled_m + 0.1)
    new_hole_m = depths.drilled_m - progress.counted_drilled_m
    is_advancing = False
    if new_hole_m > 0.004:
        is_advancing = progress.since_new_hole_s < elapsed_s + 10 < 45 and pumping > 0.5 and depths.bit_step_m > -0.2
        is_correction = abs(depths.travel_m - progress.counted_travel_m - new_hole_m) >= 0.3 + 0.5 * new_hole_m
        if not (is_correction or pumping < 0.5 or in_slips) and progress.mean_rop_m_per_s > 0.02 / 150:
            _update_from_drilling(progress, depths, new_hole_m)
        progress.counted_drilled_m, progress.counted_travel_m = depths.drilled_m, depths.travel_m
        progress.since_new_hole_s = progress.stalled_s = progress.awaits_new_hole = 0.0
    was_clear = progress.clearance_m > _CLEAR_M
    _update_clearance(progress, depths, elapsed_s)
    if is_advancing:  # overrides a delayed or noisy bit depth
        progress.clearance_m = 0.0
    if in_slips or (progress.clearance_m > _CLEAR_M and not was_clear):
        progress.awaits_new_hole = not in_slips  # after a connection, the bit returns to drill


@leaf_kernel
def _update_from_drilling(progress: Record, depths: Record, new_hole_m: float) -> None:
    progress.since_drilling_s = 0.0
    error_s = (min(progress.stalled_s, 900.0) if new_hole_m > 0.08 else 0.0) - progress.hole_update_period_s
    progress.hole_update_period_s += error_s * (0.5 if error_s > 0 else 0.2)

    offset_m = min(max(depths.hole.depth_m - depths.bit.depth_m, -NEW_WELL_M), NEW_WELL_M)
    step_s, time_constant_s = min(progress.since_new_hole_s, 30.0), 30.0 if offset_m < progress.bit_offset_m else 60.0
    progress.bit_offset_m = update_average(progress.bit_offset_m, offset_m, step_s, time_constant_s)


@leaf_kernel
def _update_clearance(progress: Record, depths: Record, elapsed_s: float) -> None:
    """Heave, or a noisy sensor, moves bit depth on and off bottom during steady drilling."""
    progress.reversal_count = update_average(progress.reversal_count, 0.0, elapsed_s, 90.0)
    progress.swing_m = min(max(progress.swing_m + depths.bit_step_m, -_MIN_SWING_M), _MIN_SWING_M)
    if abs(progress.swing_m) == _MIN_SWING_M:
        progress.reversal_count += progress.swing_m * progress.bit_direction < 0 and abs(depths.bit_step_m) < 1.0
        progress.bit_direction = progress.swing_m
    time_constant_s = 40.0 * ramp(progress.reversal_count, 2.0, 5.0)
    clearance_m = min(get_off_bottom_distance(progress, depths), 2.0)
    if time_constant_s and clearance_m < 2:
        clearance_m = update_average(progress.clearance_m, clearance_m, elapsed_s, time_constant_s)
    progress.clearance_m = clearance_m


@leaf_kernel
def get_off_bottom_distance(progress: Record, depths: Record) -> float:
    """Return the bit's distance from the bottom in `depths`, less the offset that `progress` has learned."""
    return depths.hole.depth_m - depths.bit.depth_m - progress.bit_offset_m


@leaf_kernel
def subtract_update_period(progress: Record, wait_s: float) -> float:
    """Return the part of `wait_s` for new hole that the hole depth's update period in `progress` does not explain."""
    return max(wait_s - 1.5 * progress.hole_update_period_s, 0.0)
