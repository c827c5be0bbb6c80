"""The last valid values of each channel, which bridge sparse samples and let detectors ignore single spikes."""

import math

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import ALL_CHANNELS

HOLD_S = 130.0  # for which a value replaces missing ones
_BY_CHANNEL = (np.float64, (len(ALL_CHANNELS),))
_MIN_VALID = np.array([-100, 0, -100, -500, -900, -400, -200, -900, -500, 0.01, -500, -50.0])  # above null codes
_MAX_VALID = np.array([15_000, 15_000, 100, 15_000, 5_000, 500, 200, 150_000, 20_000, 5_000, 20_000, 200.0])

READINGS = make_record_dtype(
    value=_BY_CHANNEL,  # NaN if older than HOLD_S
    previous=_BY_CHANNEL,  # the sample before `value`, or the same one if there was none
    received_at=_BY_CHANNEL,  # epoch seconds
    nonzero_mask=np.int64,  # channels that have read anything but zero
    received_mask=np.int64,
)


@leaf_kernel
def update_readings(readings: Record, timestamp: float, frame: Floats, dead_mask: int) -> None:
    """Take the valid values of `frame`, except for the channels in `dead_mask`."""
    for channel in range(len(_MIN_VALID)):
        value = frame[channel]
        if not readings.received_mask >> channel & 1 or timestamp - readings.received_at[channel] > HOLD_S:
            readings.value[channel] = readings.previous[channel] = math.nan
        if _MIN_VALID[channel] <= value <= _MAX_VALID[channel] and not dead_mask >> channel & 1:
            last = readings.value[channel]
            readings.previous[channel] = value if math.isnan(last) else last
            readings.value[channel], readings.received_at[channel] = value, timestamp
            readings.received_mask |= 1 << channel
            readings.nonzero_mask |= (value != 0) << channel


@leaf_kernel
def get_lower_reading(readings: Record, channel: int) -> float:
    """Return the lower of the last two samples of `channel`, which one upward spike cannot raise."""
    return min(readings.value[channel], readings.previous[channel])


@leaf_kernel
def get_upper_reading(readings: Record, channel: int) -> float:
    """Return the higher of the last two samples of `channel`, which one downward spike cannot lower."""
    return max(readings.value[channel], readings.previous[channel])


@leaf_kernel
def is_channel_live(readings: Record, channel: int) -> bool:
    """Return whether `channel` has a value, and has ever read anything but zero."""
    return not math.isnan(readings.value[channel]) and readings.nonzero_mask >> channel & 1 == 1
