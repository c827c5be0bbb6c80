"""The bit's current leg: its one-way travel since it last reversed, paused for long, arrived, reamed or drilled.

Travel is counted in increments of `MIN_TRAVEL_M`.
"""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype

MIN_TRAVEL_M = 5.0  # less is working the pipe
REVERSAL_M = 20.0  # that ends a leg
PAUSE_TIMEOUT_S = 900.0  # without an increment, which ends a leg unless the crew's pauses are routinely long
ARRIVAL_TIMEOUT_S = 45.0  # out of slips without an increment, which ends a trip at the bottom
MIN_TRIP_M = 55.0  # a longer leg is a trip

_MAX_WASHING_SPEED_M_PER_S = 150 / 3600  # downwards with the pumps on; faster is a trip
_MAX_REAMING_SPEED_M_PER_S = 220 / 3600  # likewise, with rotation
_LONG_PAUSE_LIMITS_S = 480.0, 1500.0
_MAX_BHA_DEPTH_M = 300.0  # above it, long pauses are spent handling the assembly

LEG = make_record_dtype(
    "number",  # counts the legs
    "direction",  # 1 down, -1 up, 0 before the first increment
    "start_m",  # each a value of the bit's cumulative travel
    "furthest_m",
    "last_increment_m",
    "pause_s",  # since the last increment
    "hanging_s",  # the part of it out of slips
    "pumping_fraction",  # of the recent increments that were made with the pumps on
    "reaming_fraction",  # likewise, that were also downwards and slower than a trip
    "is_reaming",
    "stand_count",  # times that the slips have been set in this leg
    "pause_has_slips",
    "mean_pause_s",  # between stands; 0 until observed
    "long_pause_count",  # consecutive stands with a long pause
    "short_leg_count",  # consecutive legs that timed out before they became trips, as in handling the assembly
    "last_trip_direction",  # 0 if there has been none since drilling
    "since_trip_s",  # since its last increment
)


@leaf_kernel
def update_leg(
    leg: Record, depths: Record, is_drilling: bool, slips: Record, machinery: Record, elapsed_s: float
) -> None:
    """Update `leg` from `depths`, `slips` and `machinery`. It restarts while the rig `is_drilling`."""
    travel_m = depths.travel_m
    leg.pause_s += elapsed_s
    leg.since_trip_s += elapsed_s
    leg.hanging_s += elapsed_s * (not slips.in_slips)
    if is_drilling:
        leg.last_trip_direction = leg.short_leg_count = leg.long_pause_count = 0.0
        leg.reaming_fraction = leg.is_reaming = 0.0
        _start_leg(leg, travel_m, 0.0)
    elif leg.direction and leg.pause_s > PAUSE_TIMEOUT_S + get_pause_allowance(leg):
        leg.short_leg_count = leg.short_leg_count + 1 if get_leg_length(leg) <= MIN_TRIP_M else 0.0
        _start_leg(leg, travel_m, 0.0)
    elif not leg.direction:
        if abs(travel_m - leg.start_m) >= MIN_TRAVEL_M:
            _start_leg(leg, leg.start_m, 1.0 if travel_m > leg.start_m else -1.0)
    elif (leg.furthest_m - travel_m) * leg.direction >= min(REVERSAL_M, get_leg_length(leg)):
        _start_leg(leg, leg.furthest_m, -leg.direction)

    if (travel_m - leg.furthest_m) * leg.direction > 0:
        leg.furthest_m = travel_m
    if (travel_m - leg.last_increment_m) * leg.direction >= MIN_TRAVEL_M:
        _update_pauses(leg, depths.bit.depth_m)
        _add_increment(leg, travel_m, machinery.pumping > 0.5, machinery.rotating > 0.5)
    if slips.in_slips and not slips.duration_s and leg.direction and not leg.pause_has_slips:
        leg.stand_count, leg.pause_has_slips = leg.stand_count + 1, True


@leaf_kernel
def _update_pauses(leg: Record, bit_depth_m: float) -> None:
    """Learns from the pause that an increment ends."""
    min_long_s, max_long_s = _LONG_PAUSE_LIMITS_S
    is_running_in = leg.direction > 0 and bit_depth_m > _MAX_BHA_DEPTH_M and not leg.is_reaming
    if is_running_in and min_long_s < leg.pause_s < max_long_s:
        leg.long_pause_count += 1
    elif leg.pause_has_slips or leg.pause_s >= max_long_s or not is_running_in:
        leg.long_pause_count = 0.0
    if get_pause_allowance(leg) and leg.pause_s > min_long_s:
        leg.mean_pause_s = max(leg.pause_s, 0.8 * leg.mean_pause_s)
    elif leg.pause_has_slips and leg.stand_count and leg.pause_s < PAUSE_TIMEOUT_S:
        leg.mean_pause_s += (leg.pause_s - leg.mean_pause_s) * (0.3 if leg.mean_pause_s else 1.0)


@leaf_kernel
def _add_increment(leg: Record, travel_m: float, is_pumping: bool, is_rotating: bool) -> None:
    max_speed_m_per_s = _MAX_REAMING_SPEED_M_PER_S if is_rotating else _MAX_WASHING_SPEED_M_PER_S
    max_speed_m_per_s *= 2 if leg.is_reaming else 1  # hysteresis
    is_slow = abs(travel_m - leg.last_increment_m) < max_speed_m_per_s * leg.hanging_s
    leg.pumping_fraction += 0.3 * (is_pumping - leg.pumping_fraction)
    if not is_pumping:
        leg.reaming_fraction *= 0.3
    elif leg.direction > 0:
        leg.reaming_fraction += (0.4 if is_slow else 0.15) * (is_slow - leg.reaming_fraction)
    leg.is_reaming = leg.reaming_fraction > (0.2 if leg.is_reaming else 0.7)
    leg.last_increment_m, leg.pause_s, leg.hanging_s, leg.pause_has_slips = travel_m, 0.0, 0.0, False
    if leg.is_reaming and leg.direction > 0:
        _start_leg(leg, travel_m, 0.0)
    elif get_leg_length(leg) > MIN_TRIP_M:
        leg.last_trip_direction, leg.since_trip_s, leg.short_leg_count = leg.direction, 0.0, 0.0


@leaf_kernel
def end_leg_at_bottom(leg: Record, travel_m: float, off_bottom_m: float) -> bool:
    """End `leg` at `travel_m` if it is a trip that has stopped at a small `off_bottom_m`, and return whether it did."""
    is_trip_in = leg.direction > 0 and get_leg_length(leg) > MIN_TRIP_M
    has_arrived = is_trip_in and off_bottom_m < 2 * MIN_TRAVEL_M and leg.hanging_s > ARRIVAL_TIMEOUT_S
    if has_arrived:
        _start_leg(leg, travel_m, 0.0)
    return has_arrived


@leaf_kernel
def get_leg_length(leg: Record) -> float:
    """Return the length of `leg` in metres."""
    return abs(leg.furthest_m - leg.start_m)


@leaf_kernel
def get_pause_allowance(leg: Record) -> float:
    """Return the seconds added to `PAUSE_TIMEOUT_S` for `leg`, in a slow run in where every stand has a long pause."""
    return _LONG_PAUSE_LIMITS_S[1] - PAUSE_TIMEOUT_S if leg.long_pause_count >= 2 else 0.0


@leaf_kernel
def _start_leg(leg: Record, start_m: float, direction: float) -> None:
    leg.number += 1
    leg.direction, leg.stand_count, leg.pause_has_slips = direction, 0.0, False
    leg.start_m = leg.furthest_m = leg.last_increment_m = start_m
