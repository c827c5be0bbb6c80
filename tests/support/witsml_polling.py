"""Reads frames from the test store, with waits short enough for tests."""

from itertools import islice

import numpy as np

from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers import ReadOptions
from rigstate.replay.readers.options import NO_OPTIONS
from rigstate.replay.witsml_store import StoreOptions, read_witsml_store
from tests.support.witsml_store import WELL, WELLBORE, StoredLog

START = 1_700_000_000.0
PERIOD_S = 5.0


def make_stored_log(row_count=100, uid="run-1", first_row=0, **fields):
    """Return a log whose readings all vary, and depend only on `uid` and the row."""
    time = START + PERIOD_S * np.arange(first_row, first_row + row_count)
    width = len(fields.get("curves", CHANNELS))
    values = np.random.default_rng(list(uid.encode())).uniform(10, 40, (row_count, width)).round(2)
    return StoredLog(uid, time, values, **fields)


def open_frames(store, read_options: ReadOptions = NO_OPTIONS, resume_after=None, **options):
    """Return the endless frames of `store`. `options` are fields of `StoreOptions`."""
    defaults = {"well": WELL, "wellbore": WELLBORE, "poll_interval_s": 0.002, "max_backoff_s": 0.01}
    return read_witsml_store(store.url, StoreOptions(**defaults | options), read_options, resume_after)


def assert_next_frames(frames, log, rows=slice(None)):
    """Check that the next of `frames` are the `rows` of `log`, whose first columns are `CHANNELS`."""
    expected = np.column_stack([log.time, log.values[:, : len(CHANNELS)]])[rows]
    actual = [[frame.get(name, np.nan) for name in ("time", *CHANNELS)] for frame in islice(frames, len(expected))]
    np.testing.assert_allclose(actual, expected, rtol=1e-14)
