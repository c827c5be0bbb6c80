import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from rigstate.filters.drilling.confirmed_activities import CONFIRMED_ACTIVITIES
from rigstate.monitor.storage.event_store import NAME, EventStore, read_events


def make_event(start, end, rig="A", **more):
    start, end = (seconds and datetime.fromtimestamp(seconds, UTC) for seconds in (start, end))
    return CONFIRMED_ACTIVITIES, {"rig": rig, "start": start, "end": end, "activity": "drilling", **more}


def write_events(directory, *events):
    store = EventStore(directory)
    store.add(events)
    store.flush()
    return store


def read_ends(directory, rig="A", start=0, end=1e9):
    return np.nan_to_num(read_events(directory, CONFIRMED_ACTIVITIES, rig, start, end)["end"], nan=-1).tolist()


def test_later_event_replaces_row_with_same_key(tmp_path):
    write_events(tmp_path, make_event(60, None), make_event(60, 120), make_event(60, 180, rig="B"))
    assert read_ends(tmp_path) == [120]


def test_query_returns_overlapping_and_open_rows(tmp_path):
    write_events(tmp_path, make_event(600, None), make_event(60, 120), make_event(120, 600), make_event(900, 960))
    assert read_ends(tmp_path, start=300, end=700) == [600, -1]


def test_rig_name_stays_text(tmp_path):
    name = "A'; DROP TABLE confirmed_activities; --"
    write_events(tmp_path, make_event(60, 120, rig=name))
    assert (read_ends(tmp_path, name), read_ends(tmp_path)) == ([120], [])


def test_new_column_is_added_to_existing_table(tmp_path):
    write_events(tmp_path, make_event(60, 120))
    write_events(tmp_path, make_event(120, 180, depth_m=5.0))
    with closing(sqlite3.connect(tmp_path / NAME)) as connection:
        assert connection.execute("SELECT depth_m FROM confirmed_activities").fetchall() == [(None,), (5.0,)]


def test_events_survive_a_failed_flush(tmp_path):
    (tmp_path / NAME).mkdir()
    store = EventStore(tmp_path)
    store.add([make_event(60, 120)])
    with pytest.raises(sqlite3.Error):
        store.flush()
    (tmp_path / NAME).rmdir()
    store.flush()
    assert read_ends(tmp_path) == [120]


def test_retention_uses_the_time_of_storage(tmp_path):
    store = write_events(tmp_path, make_event(60, 120))
    store.delete_older(time.time() - 3600)
    assert read_ends(tmp_path) == [120]
    store.delete_older(time.time() + 3600)
    assert read_ends(tmp_path) == []
