"""A rig's calendar: each day starts with its first tour, and the second starts twelve hours later by the clock."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats

_DAY_S = 86400
_HALF_DAY = timedelta(hours=12)

MAX_GAP_S = 31 * _DAY_S  # a longer gap is the time between two wells, and has no tours


class Calendar(NamedTuple):
    """The rig's time `zone`, and the local time at which its first tour starts."""

    zone: tzinfo = UTC
    tour_start: time = time(0, 0)

    def find_tours(self, start: Floats, end: Floats) -> Floats:
        """Return (tours, 2): the bounds of the tours that span the sorted periods from `start` to `end`."""
        gap_indices = np.flatnonzero(start[1:] - end[:-1] > MAX_GAP_S)
        spans = zip(start[np.append(0, gap_indices + 1)], end[np.append(gap_indices, -1)], strict=True)
        return np.vstack([self._find_tours(*span) for span in spans])

    def get_day_and_tour(self, timestamp: float) -> tuple[date, str]:
        """Return the rig's day at `timestamp`, and the hours of its tour, such as "18:00-06:00"."""
        offset = timedelta(hours=self.tour_start.hour, minutes=self.tour_start.minute)
        shifted = self.to_local_time(timestamp) - offset
        start = shifted.replace(hour=shifted.hour // 12 * 12, minute=0) + offset
        return shifted.date(), f"{start:%H:%M}-{start + _HALF_DAY:%H:%M}"

    def to_local_time(self, timestamp: float) -> datetime:
        """Return `timestamp` as a local time."""
        return datetime.fromtimestamp(timestamp, self.zone)

    def _find_tours(self, start: float, end: float) -> Floats:
        days = range(int(start // _DAY_S) - 2, int(end // _DAY_S) + 3)
        day_starts = (datetime.combine(date(1970, 1, 1) + timedelta(day), self.tour_start, self.zone) for day in days)
        bounds = np.array(
            [bound.timestamp() for day_start in day_starts for bound in (day_start, day_start + _HALF_DAY)]
        )
        return np.column_stack([bounds[:-1], bounds[1:]])[(bounds[1:] > start) & (bounds[:-1] < end)]
