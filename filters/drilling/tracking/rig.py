"""One rig's whole tracker state, and the order in which a frame updates it."""

import math

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import (
    CIRCULATING,
    IN_SLIPS,
    PULLING_OUT,
    REAMING,
    ROTARY_DRILLING,
    RUNNING_IN,
    SLIDE_DRILLING,
    STATIC,
    UNKNOWN,
)
from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, HOLE_DEPTH, HOOKLOAD
from rigstate.filters.drilling.tracking.connection_profile import CONNECTION_PROFILE, update_profile
from rigstate.filters.drilling.tracking.depth_faults import DEPTH_FAULTS, mask_duplicated_depth
from rigstate.filters.drilling.tracking.depths import DEPTHS, update_bit_depth, update_block, update_depths
from rigstate.filters.drilling.tracking.legs import LEG, end_leg_at_bottom, update_leg
from rigstate.filters.drilling.tracking.machinery import MACHINERY, update_machinery
from rigstate.filters.drilling.tracking.migrations import MIGRATIONS
from rigstate.filters.drilling.tracking.motion import MIN_SPEED_M_PER_S, MOTION, is_moving_slowly, update_motion
from rigstate.filters.drilling.tracking.progress import (
    NEVER_S,
    PROGRESS,
    get_off_bottom_distance,
    subtract_update_period,
    update_progress,
)
from rigstate.filters.drilling.tracking.sensors import SENSORS, update_sensors
from rigstate.filters.drilling.tracking.slips import SLIPS, is_string_held, update_slips
from rigstate.filters.drilling.tracking.stale_hole import STALE_HOLE, mask_stale_hole_depth
from rigstate.filters.state_tables import StateSchema

RIG = make_record_dtype(
    "is_initialized",
    "time",  # of the last frame
    "tracked_s",  # since the first
    "missing_channels",  # a mask
    sensors=SENSORS,
    depth_faults=DEPTH_FAULTS,
    stale_hole=STALE_HOLE,
    machinery=MACHINERY,
    depths=DEPTHS,
    motion=MOTION,
    progress=PROGRESS,
    slips=SLIPS,
    leg=LEG,
    profile=CONNECTION_PROFILE,
)
TRACKER_SCHEMA = StateSchema("tracker", RIG, MIGRATIONS)


@leaf_kernel
def update_rig(rig: Record, time: float, frame: Floats) -> None:
    """Update `rig` with the `frame` of `CHANNELS` at `time`."""
    sensors, depths, slips, progress, machinery = rig.sensors, rig.depths, rig.slips, rig.progress, rig.machinery
    elapsed_s = time - rig.time if rig.is_initialized else 0.0
    if not rig.is_initialized:
        rig.is_initialized = True
        progress.since_new_hole_s = progress.since_drilling_s = rig.leg.pause_s = NEVER_S
    rig.time = time
    rig.tracked_s += elapsed_s

    bit_depth_m = depths.bit.depth_m if depths.bit.is_known else math.nan
    implied_bit_travel_m = depths.drilled_m + slips.loaded_block_travel_m / 2  # the block is the weaker evidence
    missing_mask = update_sensors(sensors, frame, elapsed_s, bit_depth_m, implied_bit_travel_m)
    update_machinery(machinery, sensors.reading, elapsed_s)
    pumping, was_in_slips = machinery.pumping, slips.in_slips
    update_block(depths, sensors.reading[BLOCK_POSITION], elapsed_s)
    missing_mask |= mask_duplicated_depth(rig.depth_faults, sensors, depths, pumping, elapsed_s)
    rig.missing_channels = missing_mask | mask_stale_hole_depth(rig.stale_hole, sensors, depths, machinery, elapsed_s)
    update_bit_depth(depths, sensors, elapsed_s, is_string_held(slips, sensors.reading[HOOKLOAD], pumping))
    since_new_hole_s = subtract_update_period(progress, progress.since_new_hole_s)
    update_slips(slips, sensors, depths, machinery, since_new_hole_s, elapsed_s)
    update_depths(depths, sensors, elapsed_s, is_supported(rig) and not (was_in_slips and slips.in_slips), pumping)
    update_progress(progress, depths, pumping, slips.in_slips, elapsed_s)

    is_drilling, off_bottom_m = progress.since_drilling_s == 0, get_off_bottom_distance(progress, depths)
    update_motion(rig.motion, depths.bit_step_m, is_drilling, elapsed_s)
    update_leg(rig.leg, depths, is_drilling, slips, machinery, elapsed_s)
    is_bottom_measured = is_bottom_known(rig) and not math.isnan(sensors.reading[HOLE_DEPTH])  # an estimate may be high
    if is_bottom_measured and end_leg_at_bottom(rig.leg, depths.travel_m, off_bottom_m):
        rig.motion.mean_speed_m_per_s = 0.0
    update_profile(rig.profile, slips, depths, off_bottom_m, progress.since_drilling_s, elapsed_s)


@leaf_kernel
def is_supported(rig: Record) -> bool:
    """Return whether the bit of `rig` can be tracked: by its own depth, or by block position and hookload."""
    reading = rig.sensors.reading
    return not math.isnan(reading[BIT_DEPTH]) or not math.isnan(reading[BLOCK_POSITION] + reading[HOOKLOAD])


@leaf_kernel
def is_bottom_known(rig: Record) -> bool:
    """Return whether the distance to the bottom is reliable: `rig` measures both depths, or has drilled there."""
    has_both_depths = not math.isnan(rig.sensors.reading[BIT_DEPTH] + rig.sensors.reading[HOLE_DEPTH])
    return has_both_depths or rig.progress.since_drilling_s < NEVER_S


@leaf_kernel
def get_drilling_state(rig: Record) -> int:
    """Return the machine state of `rig` for the case that its activity is drilling."""
    if math.isnan(rig.machinery.rotating):
        return UNKNOWN
    return SLIDE_DRILLING if rig.machinery.is_sliding else ROTARY_DRILLING


@leaf_kernel
def get_off_bottom_state(rig: Record) -> int:
    """Return the machine state of `rig` for the case that its activity is not drilling."""
    is_moving = abs(rig.motion.speed_m_per_s) > MIN_SPEED_M_PER_S
    if rig.slips.in_slips:
        return IN_SLIPS
    if (is_moving or is_moving_slowly(rig.motion)) and rig.machinery.rotating > 0.5:
        return REAMING
    if rig.machinery.pumping > 0.5:
        return CIRCULATING
    if is_moving:
        return RUNNING_IN if rig.motion.speed_m_per_s > 0 else PULLING_OUT
    return STATIC
