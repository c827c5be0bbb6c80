"""The live features: the input of the dLCM, computed from a rig's past alone.

Raw depths and loads do not transfer between wells. These do: each is a relation between channels or a
time since an event, scaled to about (-1, 1). One that the sensors cannot give is NaN. Models store the names.
"""

import math

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.scaling import ramp, softsign
from rigstate.filters.drilling.tracking.connection_profile import compute_similarity, compute_slips_overrun
from rigstate.filters.drilling.tracking.legs import (
    MIN_TRAVEL_M,
    MIN_TRIP_M,
    PAUSE_TIMEOUT_S,
    get_leg_length,
    get_pause_allowance,
)
from rigstate.filters.drilling.tracking.progress import get_off_bottom_distance, subtract_update_period
from rigstate.filters.drilling.tracking.rig import (
    get_drilling_state,
    get_off_bottom_state,
    is_bottom_known,
    is_supported,
    update_rig,
)
from rigstate.filters.feature_extractor import FeatureBatch

FEATURES = (
    "on_bottom",
    "off_bottom",
    "penetration",
    "since_new_hole",
    "making_hole",
    "pumping",
    "rotating",
    "load",
    "in_slips",
    "connecting",
    "as_usual",
    "on_time",
    "stand_down",
    "adding_pipe",
    "lingering",
    "since_drilling",
    "bit_pace",
    "handling",
    "leg",
    "trip_in",
    "trip_out",
    "overdue",
    "setting_off",
    "stalling",
    "arriving",
)
_CHANNEL_COUNT = len(CHANNELS)
TRAJECTORY_FIELDS = (
    "travel",
    "drilled",
    "off_bottom",
    "bottom_contact",
    "leg",
    "leg_start",
    "leg_direction",
    "pause",
    "block_weight",
)


def extract_features(states: Records, rig_indices: Integers, timestamps: Floats, values: Floats) -> FeatureBatch:
    """Update the rows `rig_indices` of `states` with `values` at `timestamps`, in order, and return their features.

    `values` starts with `CHANNELS`. The result's trajectory has `TRAJECTORY_FIELDS`.
    """
    frame_count = len(timestamps)
    batch = FeatureBatch(
        np.empty((frame_count, len(FEATURES))),
        np.empty(frame_count, np.bool_),
        np.empty(frame_count, np.int16),
        np.empty(frame_count, np.int8),
        np.empty(frame_count, np.int8),
        np.empty(frame_count),
        np.empty(frame_count),
        np.empty((frame_count, len(TRAJECTORY_FIELDS))),
    )
    _extract(states, rig_indices, timestamps, values, batch)
    return batch


@kernel
def _extract(states: Records, rig_indices: Integers, timestamps: Floats, values: Floats, batch: FeatureBatch) -> None:
    for frame in range(len(timestamps)):
        rig: Record = states[rig_indices[frame]]
        update_rig(rig, timestamps[frame], values[frame, :_CHANNEL_COUNT])
        _write_row(_compute_features(rig), batch.features[frame])
        batch.supported[frame] = supported = is_supported(rig)
        batch.missing_channels[frame] = rig.missing_channels
        batch.state_off_bottom[frame] = get_off_bottom_state(rig) if supported else UNKNOWN
        batch.state_drilling[frame] = get_drilling_state(rig)
        has_depths = supported and (rig.depths.bit.is_known or rig.depths.hole.is_known)
        batch.bit_depth_m[frame] = rig.depths.bit.depth_m if has_depths else math.nan
        batch.hole_depth_m[frame] = rig.depths.hole.depth_m if has_depths else math.nan
        _write_row(_get_trajectory(rig), batch.trajectory[frame])


@leaf_kernel
def _write_row(values: tuple[float, ...], row: Floats) -> None:
    for index, value in enumerate(values):
        row[index] = value


@leaf_kernel
def _compute_features(rig: Record) -> tuple[float, ...]:
    off_bottom_m = get_off_bottom_distance(rig.progress, rig.depths)
    return (
        _compute_drilling_features(rig, off_bottom_m)
        + _compute_connection_features(rig, off_bottom_m)
        + _compute_trip_features(rig, off_bottom_m)
        + _compute_trip_end_features(rig, off_bottom_m)
    )


@leaf_kernel
def _compute_bottom_contact(rig: Record, off_bottom_m: float, tolerance_m: float) -> float:
    """From 0 to 1: whether the depths put the bit within `tolerance_m` of bottom, and it has not stalled there."""
    progress = rig.progress
    is_within_hole = ramp(off_bottom_m + max(progress.bit_offset_m, 0.0), -1.5, -0.5)
    is_hanging_free = not (rig.slips.in_slips or rig.slips.overpull.is_stuck)
    contact = ramp(progress.clearance_m - tolerance_m, 0.45, 0.15) * is_within_hole * is_hanging_free
    return contact * ramp(subtract_update_period(progress, progress.stalled_s), 240.0, 120.0)


@leaf_kernel
def _compute_drilling_features(rig: Record, off_bottom_m: float) -> tuple[float, ...]:
    progress, pumping = rig.progress, rig.machinery.pumping
    since_new_hole_s = subtract_update_period(progress, progress.since_new_hole_s)
    # A bit that returns to bottom at a stand's end may only rest there: wait for new hole, unless depth is coarse.
    is_stand_down = compute_similarity(rig.profile, off_bottom_m)[2] > 0.5
    is_unconfirmed = is_stand_down and progress.awaits_new_hole and progress.hole_update_period_s < 30
    tolerance_m = 0.15 * (progress.since_drilling_s < 45.0)  # hysteresis, for a brief lift that relieves the bit
    on_bottom = 0.0 if is_unconfirmed else _compute_bottom_contact(rig, off_bottom_m, tolerance_m)
    return (
        on_bottom,
        softsign(max(off_bottom_m - rig.profile.mean.off_bottom_m, 0.0), 30.0),
        softsign(progress.rop_m_per_s * 3600, 2.0),
        softsign(since_new_hole_s, 90.0),
        on_bottom * (1.0 if math.isnan(pumping) else pumping) * ramp(since_new_hole_s, 200.0, 60.0),
        pumping,
        rig.machinery.rotating,
    )


@leaf_kernel
def _compute_connection_features(rig: Record, off_bottom_m: float) -> tuple[float, ...]:
    slips, profile, since_drilling_s = rig.slips, rig.profile, rig.progress.since_drilling_s
    drilled_recently = ramp(min(since_drilling_s, rig.tracked_s + 9000.0), 12_000.0, 6000.0)
    overrun = slips.in_slips * compute_slips_overrun(profile)
    connecting = slips.in_slips * ramp(off_bottom_m, 50.0, 35.0) * drilled_recently * (not rig.leg.last_trip_direction)
    connecting *= ramp(slips.duration_s, 3000.0, 1500.0) * (1.0 - 0.6 * overrun)
    since_drilling = softsign(max(since_drilling_s - profile.mean.delay_s, 0.0), 1800.0)
    depth_match, delay_match, stand_match = compute_similarity(profile, off_bottom_m)
    return (
        1.0 if slips.overpull.is_stuck else ramp(slips.load, 0.0, 0.8),  # a set-down is no evidence of slips
        slips.in_slips,
        connecting,
        connecting * depth_match * (0.5 + 0.5 * stand_match) * (0.5 + 0.5 * delay_match),
        connecting * delay_match,
        connecting * stand_match,
        connecting * softsign(profile.hoisted_m, 4.0),
        overrun,
        max(since_drilling, ramp(get_leg_length(rig.leg), 0.5 * MIN_TRIP_M, 1.5 * MIN_TRIP_M)),  # a trip can be at once
    )


@leaf_kernel
def _compute_trip_features(rig: Record, off_bottom_m: float) -> tuple[float, ...]:
    leg, length_m, depths = rig.leg, get_leg_length(rig.leg), rig.depths
    mean_pause_s, pause_s = leg.mean_pause_s or 250.0, max(leg.pause_s - get_pause_allowance(leg), 0.0)
    timeout_fraction = ramp(pause_s, min(max(mean_pause_s - 250.0, 0.0), PAUSE_TIMEOUT_S / 2), PAUSE_TIMEOUT_S)
    overdue = (ramp(pause_s, mean_pause_s + 20, 2 * mean_pause_s + 200) + timeout_fraction) / 2
    tripping = ramp(length_m, MIN_TRIP_M - 20, MIN_TRIP_M + 10) * (1 - overdue)
    pumps_off = 1.0 - 0.7 * (rig.machinery.pumping > 0.5)
    is_resuming = leg.direction == leg.last_trip_direction and leg.since_trip_s < 7200
    shallow = ramp(depths.bit.depth_m, 300.0, 100.0) if depths.bit.is_known or depths.hole.is_known else 0.0
    handling = (0.6 * shallow + 0.4 * min(leg.short_leg_count, 1.0)) * ramp(length_m, 3 * MIN_TRIP_M, MIN_TRIP_M)
    connection_lift_m = rig.profile.mean.off_bottom_m * (rig.progress.since_drilling_s < 7200)
    excess_length_m = max(length_m - connection_lift_m, 0.0)
    if leg.direction > 0:  # a trip in needs enough hole below it
        has_room = ramp(length_m + off_bottom_m, 30.0, MIN_TRIP_M) if is_bottom_known(rig) else 1.0
        trip_prior = _scale_leg_length(length_m) * has_room
    else:
        trip_prior = _scale_leg_length(excess_length_m)
    starting = trip_prior * (pumps_off + 0.5 * is_resuming + 0.5 * min(leg.stand_count, 1.0)) * (1 - handling) / 2
    return (
        softsign(rig.motion.mean_speed_m_per_s, 0.05) * (not leg.is_reaming),
        handling,
        leg.direction * softsign(excess_length_m, MIN_TRIP_M),
        tripping * (leg.direction > 0),
        tripping * (leg.direction < 0),
        overdue if leg.direction else 1.0,
        leg.direction * starting * (1 - overdue) * (not leg.is_reaming),
    )


@leaf_kernel
def _compute_trip_end_features(rig: Record, off_bottom_m: float) -> tuple[float, ...]:
    """Evidence that a leg is over: the string hangs still, the pumps start, the bit reverses, or the hole ends."""
    leg, scaled_length = rig.leg, _scale_leg_length(get_leg_length(rig.leg))
    pumps_started = (1 - leg.pumping_fraction) * (rig.machinery.pumping > 0.5)
    reversal = softsign(max(abs(leg.furthest_m - rig.depths.travel_m) - 2, 0.0), 8.0)
    remaining_m = off_bottom_m if leg.direction > 0 else rig.depths.bit.depth_m
    return (
        scaled_length * max(softsign(leg.hanging_s, 200.0), pumps_started, reversal),
        scaled_length * ramp(remaining_m, 80.0, MIN_TRAVEL_M) if is_bottom_known(rig) else math.nan,
    )


@leaf_kernel
def _scale_leg_length(length_m: float) -> float:
    """From 0 for `MIN_TRAVEL_M` to 1 for about a stand."""
    return ramp(length_m, MIN_TRAVEL_M, 30.0)


@leaf_kernel
def _get_trajectory(rig: Record) -> tuple[float, ...]:
    depths, leg, weights = rig.depths, rig.leg, rig.slips.weights
    off_bottom_m = get_off_bottom_distance(rig.progress, depths)
    return (
        depths.travel_m,
        depths.drilled_m,
        off_bottom_m,
        _compute_bottom_contact(rig, off_bottom_m, 0.0),
        leg.number,
        leg.start_m,
        leg.direction,
        leg.pause_s,
        weights.block_kn if weights.block_evidence_s > 30 else math.nan,
    )
