"""Converts wall-clock times to UTC, including the hour that repeats when daylight saving ends."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from rigstate.core.arrays import Booleans, Floats

_QUARTER_HOUR = 900  # clocks change only at these


def convert_to_utc(wall_time: Floats, zoned: Booleans, zone: ZoneInfo) -> Floats:
    """Convert each `wall_time` that is not `zoned` from `zone`.

    In the repeated hour, rows after the clock steps back get the later offset.
    """
    quarters = np.unique(wall_time // _QUARTER_HOUR)
    index = quarters.searchsorted(wall_time // _QUARTER_HOUR)  # in a third of the memory that `return_inverse` takes
    earlier, later = (np.array([_get_utc_offset(quarter, zone, fold) for quarter in quarters]) for fold in (0, 1))
    offsets = earlier[index]
    repeated = np.flatnonzero((earlier > later)[index] & ~zoned)
    for rows in np.split(repeated, np.flatnonzero(np.abs(np.diff(wall_time[repeated])) > 7200) + 1):
        stepped_back = np.flatnonzero(np.diff(wall_time[rows]) < -_QUARTER_HOUR)
        if len(stepped_back):
            second_pass = rows[stepped_back[0] + 1 :]
            offsets[second_pass] = later[index[second_pass]]
        elif len(rows) and rows[0] == 0 and rows[-1] + 1 < len(wall_time):  # the log starts in the second pass
            offsets[rows] = later[index[rows]]
    offsets[zoned] = 0.0
    return np.subtract(wall_time, offsets, out=offsets)


def _get_utc_offset(quarter: float, zone: ZoneInfo, fold: int) -> float:
    timestamp = datetime(1970, 1, 1) + timedelta(seconds=quarter * _QUARTER_HOUR)
    return (zone.utcoffset(timestamp.replace(fold=fold)) or timedelta()).total_seconds()
