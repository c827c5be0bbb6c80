"""Polls a wellbore's time logs without end, and yields each row once, in order of time."""

import logging
import math
import time
from collections.abc import Generator, Iterator
from datetime import UTC, tzinfo

from rigstate.core.errors import RigstateError
from rigstate.core.timestamps import parse_timestamp
from rigstate.replay.readers import ReadOptions
from rigstate.replay.witsml_store.follower import LogFollower
from rigstate.replay.witsml_store.options import StoreOptions
from rigstate.replay.witsml_store.selection import (
    MIN_CHANNEL_COUNT,
    count_channels,
    describe_unusable_log,
    select_log,
)
from rigstate.replay.witsml_store.soap import SoapClient, TransientStoreError
from rigstate.replay.witsml_store.store import LogHeader, StoreClient, open_stores

MAX_IDLE_INTERVALS = 5  # the wait between polls grows to this many `poll_interval_s` while nothing is new
IDLE_LISTING_INTERVALS, MAX_LISTING_INTERVALS = 5, 150  # between listings of the logs, if silent and in any case

_log = logging.getLogger("rigstate.witsml")


def read_witsml_store(
    url: str, store_options: StoreOptions, read_options: ReadOptions, resume_after: float | None = None
) -> Generator[dict[str, float]]:
    """Yield the frames of the wellbore that `store_options` names in the store at `url`, without end.

    `read_options` apply as to a file. Frames start after `resume_after`, in epoch seconds, if that is given. An outage
    is retried with backoff; a fault that no retry can fix raises `RigstateError`.
    """
    if not (store_options.well and store_options.wellbore):
        raise RigstateError("a WITSML source needs --well and --wellbore")
    start = _parse_start(store_options.start, read_options.get_zone() or UTC)
    cursor = math.nextafter(start, -math.inf) if resume_after is None else resume_after
    return _Poller(SoapClient(url, store_options), store_options, read_options, cursor).generate_frames()


def _parse_start(text: str | None, zone: tzinfo) -> float:
    if text is None:
        return -math.inf
    try:
        return time.time() if text.lower() == "now" else parse_timestamp(text, zone)
    except ValueError:
        raise RigstateError(f"--from {text}: give a time such as 2026-03-01T06:00Z, or now") from None


class _Poller:
    def __init__(self, client: SoapClient, options: StoreOptions, read_options: ReadOptions, cursor: float) -> None:
        self._client, self._options, self._read_options = client, options, read_options
        self._well, self._wellbore = options.well or "", options.wellbore or ""
        self._cursor = cursor  # every row up to this time has been yielded
        self._store: StoreClient | None = None
        self._headers: list[LogHeader] = []
        self._listed_at = -math.inf
        self._follower: LogFollower | None = None
        self._exhausted_ends: dict[str, float] = {}  # by uid: the end that a log claimed when it had no more rows
        self._reported: set[str] = set()

    def generate_frames(self) -> Generator[dict[str, float]]:
        interval_s, idle_count, backoff_s = self._options.poll_interval_s, 0, 0.0
        while True:
            cursor = self._cursor
            try:
                yield from self._poll(IDLE_LISTING_INTERVALS if idle_count else MAX_LISTING_INTERVALS)
            except TransientStoreError as error:
                if not backoff_s:
                    _log.warning("%s; retrying until the store replies", error)
                has_progressed = self._cursor > cursor
                backoff_s = min(max(2 * backoff_s * (not has_progressed), interval_s), self._options.max_backoff_s)
                time.sleep(backoff_s)
                continue
            if backoff_s:
                _log.info("%s: the store replies again", self._client.url)
            backoff_s, idle_count = 0.0, 0 if self._cursor > cursor else idle_count + 1
            time.sleep(interval_s * min(max(idle_count, 1), MAX_IDLE_INTERVALS))

    def _poll(self, listing_intervals: int) -> Iterator[dict[str, float]]:
        """Yield every final row that the store has now, from one log after another."""
        store = self._store = self._store or self._find_store()
        if time.monotonic() - self._listed_at >= listing_intervals * self._options.poll_interval_s:
            self._list_logs(store)
        if not self._follower and (header := self._find_other_log(self._cursor)):
            self._follow_log(store, header)
        has_more = True
        while has_more and self._follower:
            has_more = yield from self._read_page(store, self._follower)

    def _find_store(self) -> StoreClient:
        """A store with both versions may hold the wellbore in only one."""
        stores, uid = open_stores(self._client, self._read_options.get_zone() or UTC), self._options.log or ""
        for store in stores:
            if headers := store.list_logs(self._well, self._wellbore, uid):
                if uid and (reason := describe_unusable_log(headers[0])):
                    raise RigstateError(self._client.format_message(f"log {uid!r} cannot be followed: {reason}"))
                return store
        for store in () if uid else stores:
            if any(wellbore.get("uid") == self._wellbore for wellbore in store.list_wellbores(self._well)):
                return store
        missing = f"{f'log {uid!r} in ' if uid else ''}wellbore {self._wellbore!r} of well {self._well!r}"
        raise RigstateError(self._client.format_message(f"there is no {missing}; omit --wellbore to list the uids"))

    def _list_logs(self, store: StoreClient) -> None:
        headers = store.list_logs(self._well, self._wellbore, self._options.log or "")
        min_channel_count = 0 if self._options.log or self._read_options.map else MIN_CHANNEL_COUNT
        self._listed_at = time.monotonic()
        self._headers = [
            header
            for header in headers
            if not describe_unusable_log(header) and count_channels(header) >= min_channel_count
        ]
        if follower := self._follower:
            follower.header = next((item for item in headers if item.uid == follower.header.uid), follower.header)
        if not self._headers:
            self._report_once("the wellbore has no time log with rig channels; waiting for one")

    def _find_other_log(self, position: float) -> LogHeader | None:
        """Return the log that has the rows after `position`, unless that is the one being followed."""
        current = self._follower.header if self._follower else None
        headers = [header for header in self._headers if self._exhausted_ends.get(header.uid) != header.end]
        header = select_log(headers, position, current)
        return None if header and current and header.uid == current.uid else header

    def _follow_log(self, store: StoreClient, header: LogHeader) -> None:
        self._follower = LogFollower(store, header, self._options, self._read_options)
        _log.info("Reading %s", self._follower.location)

    def _read_page(self, store: StoreClient, follower: LogFollower) -> Generator[dict[str, float], None, bool]:
        """Yield the final rows of the next page, and return whether to request another at once."""
        page, has_more = follower.fetch_rows(self._cursor)
        for note in page.notes:
            self._report_once(note)
        if not len(page):
            self._exhausted_ends[follower.header.uid] = follower.header.end
        other = self._find_other_log(page.time[-1] if len(page) else self._cursor)
        final_rows = page if other else page.rows(page.time <= follower.get_final_time())
        for timestamp, row in zip(final_rows.time.tolist(), final_rows.values.tolist(), strict=True):
            self._cursor = timestamp
            readings = zip(page.columns, row, strict=True)
            yield {"time": timestamp} | {name: value for name, value in readings if not math.isnan(value)}
        # A header may understate its log's end, so a log is read until it is empty, unless the other is better.
        if other and (not len(page) or count_channels(other) > count_channels(follower.header)):
            self._follow_log(store, other)
        return other is not None or (has_more and len(final_rows) > 0)

    def _report_once(self, text: str) -> None:
        """Log `text`, unless a message that differs only in its numbers has been logged."""
        key = "".join(filter(str.isalpha, text))
        if key not in self._reported:
            self._reported.add(key)
            _log.warning("%s", self._client.format_message(text))
