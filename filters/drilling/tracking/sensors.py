"""Turns a frame into readings: holds sparse values, and masks those that are out of range, expired or frozen."""

import math

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import BIT_DEPTH, BLOCK_POSITION, CHANNELS, HOLE_DEPTH, HOOKLOAD

HOLD_S = 100.0  # for which a value replaces missing ones, since sensors report at different rates
_BY_CHANNEL = (np.float64, (len(CHANNELS),))
_MIN_VALUES = np.array([-100, 0.01, -100, -500, -900, -400, -200, -900, -500.0])  # above null codes, -999 and less
_MAX_VALUES = np.array([15_000, 15_000, 100, 15_000, 5_000, 500, 200, 150_000, 20_000.0])

SENSORS = make_record_dtype(
    reading=_BY_CHANNEL,  # NaN where there is no valid one
    last_value=_BY_CHANNEL,  # the last one in range
    hold_remaining_s=_BY_CHANNEL,
    unchanged_s=_BY_CHANNEL,
    has_varied=_BY_CHANNEL,
    reference_m=_BY_CHANNEL,  # at the channel's last change: the depth whose movement would prove it frozen
)


@leaf_kernel
def update_sensors(sensors: Record, frame: Floats, elapsed_s: float, bit_depth_m: float, bit_reference_m: float) -> int:
    """Update `sensors.reading` from `frame`, and return the mask of channels that have none.

    Bit depth is frozen if it stays constant while `bit_reference_m` moves, and other channels while `bit_depth_m` does.
    """
    missing_mask = 0
    for channel in range(len(frame)):
        value = frame[channel]
        reference_m = bit_reference_m if channel == BIT_DEPTH else bit_depth_m
        sensors.hold_remaining_s[channel] -= elapsed_s
        sensors.unchanged_s[channel] += elapsed_s
        if _MIN_VALUES[channel] <= value <= _MAX_VALUES[channel]:
            if value != sensors.last_value[channel] or (not sensors.has_varied[channel] and elapsed_s == 0):
                sensors.has_varied[channel] = sensors.has_varied[channel] or sensors.hold_remaining_s[channel] > 0
                sensors.unchanged_s[channel] = 0.0
                sensors.reference_m[channel] = reference_m
            sensors.last_value[channel], sensors.hold_remaining_s[channel] = value, HOLD_S
        if math.isnan(sensors.reference_m[channel]):
            sensors.reference_m[channel] = reference_m
        is_valid = sensors.hold_remaining_s[channel] > 0 and not _is_frozen(sensors, channel, reference_m)
        sensors.reading[channel] = sensors.last_value[channel] if is_valid else math.nan
        missing_mask |= (not is_valid) << channel
    return missing_mask


@leaf_kernel
def _is_frozen(sensors: Record, channel: int, reference_m: float) -> bool:
    """Whether `channel` has stayed constant through a movement of `reference_m` that must have changed it."""
    moved_m = abs(reference_m - sensors.reference_m[channel])
    if channel == BIT_DEPTH:
        return moved_m > 3.0
    if channel == HOLE_DEPTH:
        return reference_m > sensors.last_value[channel] + 8.0 and moved_m > 8.0
    if channel == BLOCK_POSITION:
        return moved_m > 15.0 and sensors.unchanged_s[channel] > HOLD_S
    if channel == HOOKLOAD:
        is_always_zero = not (sensors.has_varied[channel] or sensors.last_value[channel])
        return is_always_zero or (moved_m > 60.0 and sensors.unchanged_s[channel] > HOLD_S)
    return False
