"""Holds back the newest rows while a curve may still be filled in. A store can write each curve separately."""

import math
import time
from collections import deque

import numpy as np

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.sensor_log import SensorLog

MAX_CURVE_LAG_S = 600.0  # in the log's time; a curve that is further behind has stopped


class LateCurveTracker:
    """Tells which rows of one log are final. A row waits for a late curve for at most `max_hold_s`."""

    def __init__(self, max_hold_s: float) -> None:
        self._max_hold_s = max_hold_s
        self._last_reading_times = np.full(len(ALL_CHANNELS), -math.inf)
        self._last_row_time = self._expired_until = -math.inf
        self._arrivals: deque[tuple[float, float]] = deque()  # the monotonic clock, and the last row's time then

    def update(self, page: SensorLog) -> None:
        """Take in the rows of `page`."""
        reading_times = np.where(np.isnan(page.values), -math.inf, page.time[:, None]).max(axis=0, initial=-math.inf)
        self._last_reading_times = np.maximum(self._last_reading_times, reading_times)
        now = time.monotonic()
        if len(page) and page.time[-1] > self._last_row_time:
            self._last_row_time = page.time[-1]
            self._arrivals.append((now, self._last_row_time))
        while self._arrivals and now - self._arrivals[0][0] >= self._max_hold_s:
            self._expired_until = self._arrivals.popleft()[1]

    def get_final_time(self) -> float:
        """Return the time of the last final row."""
        is_active = self._last_reading_times > self._last_row_time - MAX_CURVE_LAG_S
        return max(self._last_reading_times[is_active].min(initial=self._last_row_time), self._expired_until)
