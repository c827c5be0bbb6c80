"""Requests the rows of one log that follow a given time, whatever the store makes of the range and the row limit."""

import math
import time
from dataclasses import replace

import numpy as np

from rigstate.core.formatting import make_printable
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions
from rigstate.replay.witsml_store.late_curves import MAX_CURVE_LAG_S, LateCurveTracker
from rigstate.replay.witsml_store.options import StoreOptions
from rigstate.replay.witsml_store.pages import PageReader
from rigstate.replay.witsml_store.selection import select_mnemonics
from rigstate.replay.witsml_store.soap import OversizedReplyError
from rigstate.replay.witsml_store.store import LogHeader, StoreClient

MAX_FUTURE_S = 86400.0  # a row further ahead of our clock would hide all the rows after it
FIRST_WINDOW_S, MIN_WINDOW_S = 6 * 3600.0, 10.0  # of time to request at once, from a store that sends too many rows

_NO_ROWS = SensorLog("", np.empty(0), np.empty((0, len(ALL_CHANNELS))), ALL_CHANNELS)


class LogFollower:
    """Reads the log with `header` in `store`. The caller replaces `header` when it has a newer one."""

    def __init__(self, store: StoreClient, header: LogHeader, options: StoreOptions, read_options: ReadOptions) -> None:
        self.header, self.location = header, make_printable(f"{store.client.url}, log {header.uid!r}")
        self._store, self._page_rows, self._has_mapping = store, options.page_rows, bool(read_options.map)
        self._ids = {"uidWell": options.well or "", "uidWellbore": options.wellbore or "", "uid": header.uid}
        self._reader = PageReader(self.location, read_options)
        self._late_curves = LateCurveTracker(options.max_hold_s)
        self._window_s = math.inf

    def fetch_rows(self, cursor: float) -> tuple[SensorLog, bool]:
        """Return the next page of rows after the time `cursor`, which may be empty, and whether more may follow it."""
        start = cursor
        while True:
            end = max(start, self.header.start) + self._window_s
            end = end if start < end < min(self.header.end, time.time() + MAX_FUTURE_S) else math.inf
            try:
                page, has_more = self._request_rows(start, end)
            except OversizedReplyError:
                self._window_s = min(self._window_s / 4, FIRST_WINDOW_S)
                if self._window_s < MIN_WINDOW_S:
                    raise
                continue
            self._late_curves.update(page)
            page = page.rows(page.time > cursor)
            if len(page):
                return page, has_more or page.time[-1] < self.header.end
            if math.isinf(end):
                return self._note_missing_rows(page, cursor), False
            start = end

    def get_final_time(self) -> float:
        """Return the time up to which the rows fetched so far will not change."""
        is_end_valid = self.header.end < time.time() + MAX_FUTURE_S
        return max(self._late_curves.get_final_time(), self.header.end - MAX_CURVE_LAG_S if is_end_valid else -math.inf)

    def _request_rows(self, start: float, end: float) -> tuple[SensorLog, bool]:
        mnemonics = select_mnemonics(self.header, select_all=self._has_mapping)
        reply = self._store.fetch_page(self._ids, mnemonics, start, end, self._page_rows)
        page = (None if reply.log is None else self._reader.read(reply.log, self.header)) or _NO_ROWS
        if not (is_valid := page.time < time.time() + MAX_FUTURE_S).all():
            note = "rows dated over a day ahead of this computer's clock are skipped"
            page = replace(page.rows(is_valid), notes=(*page.notes, note))
        return page, reply.may_have_more

    def _note_missing_rows(self, page: SensorLog, cursor: float) -> SensorLog:
        if not self.header.end > cursor + MAX_CURVE_LAG_S:
            return page
        note = f"the header of log {self.header.uid!r} ends after the last row that the store returns"
        return replace(page, notes=(*page.notes, note))
