"""How this crew makes its connections, learned from each one that is followed by drilling.

A string in slips near bottom may be a connection, a wait or the start of a trip. A connection is most likely if the
depth and timing match the last ones, the stand is drilled down, and the slips have not been set for longer than then.
"""

import math

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.scaling import ramp

_CONNECTION = make_record_dtype(
    "off_bottom_m",
    "delay_s",  # from drilling to the slips, spent reaming or circulating
    "in_slips_s",
    "new_hole_m",  # since the previous connection
    "block_m",  # its position when drilling stopped; NaN if unknown
)
CONNECTION_PROFILE = make_record_dtype(
    "connection_count",
    "hoisted_m",  # by the empty block since the slips were set: up to add pipe, down to pull the next stand
    current=_CONNECTION,
    mean=_CONNECTION,
)


@leaf_kernel
def update_profile(
    profile: Record, slips: Record, depths: Record, off_bottom_m: float, since_drilling_s: float, elapsed_s: float
) -> None:
    """Update `profile` from `slips`, `depths` and `off_bottom_m`. Drilling resumes when `since_drilling_s` is 0."""
    current = profile.current
    current.new_hole_m += depths.hole_step_m
    profile.hoisted_m = profile.hoisted_m + depths.block_step_m if slips.in_slips else 0.0
    if slips.in_slips:
        current.delay_s = current.delay_s if current.in_slips_s else since_drilling_s
        current.in_slips_s += elapsed_s
        current.off_bottom_m = max(current.off_bottom_m, off_bottom_m)
    elif since_drilling_s == 0:
        block_m = depths.block_m if depths.has_block else math.nan
        added_pipe = not abs(block_m - current.block_m) < 4.0
        if added_pipe and 50 < current.in_slips_s < 2700 and current.off_bottom_m < 45 and current.delay_s < 7200:
            _update_mean(profile)
        current.in_slips_s, current.off_bottom_m, current.block_m = 0.0, 0.0, block_m


@leaf_kernel
def _update_mean(profile: Record) -> None:
    current, mean = profile.current, profile.mean
    profile.connection_count += 1
    weight = max(1 / profile.connection_count, 0.3)
    mean.off_bottom_m += weight * (current.off_bottom_m - mean.off_bottom_m)
    mean.delay_s += weight * (current.delay_s - mean.delay_s)
    mean.in_slips_s += weight * (current.in_slips_s - mean.in_slips_s)
    mean.new_hole_m = max(current.new_hole_m, 0.9 * mean.new_hole_m)
    mean.block_m, current.new_hole_m = current.block_m, 0.0


@leaf_kernel
def compute_slips_overrun(profile: Record) -> float:
    """Return, from 0 to 1, by how much the current time in slips exceeds that of the connections in `profile`."""
    mean_s = profile.mean.in_slips_s if profile.connection_count else 450.0
    return ramp(profile.current.in_slips_s, 1.1 * mean_s + 30, 2 * mean_s + 240)


@leaf_kernel
def compute_similarity(profile: Record, off_bottom_m: float) -> tuple[float, float, float]:
    """Return, each from 0 to 1, how well slips at `off_bottom_m` match `profile`: in depth, delay and stand drilled."""
    current, mean = profile.current, profile.mean
    if not profile.connection_count:  # most recorders measure the block's height from near the floor
        is_block_low = 0.6 if math.isnan(current.block_m) else 0.8 * ramp(current.block_m, 18.0, 9.0)
        return 0.8 * ramp(off_bottom_m, 40.0, 15.0), 0.8 * ramp(current.delay_s, 4000.0, 900.0), is_block_low
    by_hole = ramp(current.new_hole_m, 0.6 * mean.new_hole_m - 1.0, 0.85 * mean.new_hole_m)
    by_block = ramp(abs(current.block_m - mean.block_m), 4.0, 1.5)
    return (
        ramp(off_bottom_m - 1.2 * mean.off_bottom_m, 16.0, 5.0),
        ramp(current.delay_s, 3 * mean.delay_s + 1200, 1.5 * mean.delay_s + 300),
        by_hole if math.isnan(by_block) else 0.6 * by_block + 0.4 * by_hole,
    )
