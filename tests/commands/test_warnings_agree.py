"""The daemon, `replay` and `RigStream` give the same warnings from the same frames."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow.parquet as pq
import pytest
import zmq

from rigstate import RigStream
from rigstate.replay.simulator import SHOWCASE_FAULTS, Fault, RigKind, simulate
from tests.support.daemon_clients import connect_client, encode_messages, open_socket, receive_messages, write_logs
from tests.support.daemon_process import DaemonProcess
from tests.support.replay_command import run_replay

pytestmark = pytest.mark.slow
RIG_KIND = RigKind(penetration_m_per_h=20, pick_ups_per_h=0.001, slide_share=0)
FAULTS = (*SHOWCASE_FAULTS, Fault("pit_gain"))
SOURCE_KEYS = ("rig", "topic", "stored_at")  # which only some sources have


def normalize_warning(row):
    """Return the warning `row` with datetimes in place of ISO 8601 text, and without `SOURCE_KEYS`."""
    timestamps = {key: datetime.fromisoformat(row[key]) for key in ("start", "end") if isinstance(row[key], str)}
    return {key: value for key, value in (row | timestamps).items() if key not in SOURCE_KEYS}


def index_episodes(rows):
    """Return the last of `rows` for each episode, by start and kind."""
    return {(row["start"], row["kind"]): row for row in map(normalize_warning, rows)}


def collect_stream_updates(log):
    """Return the warning updates that a `RigStream` emits for `log`."""
    stream, rows = RigStream(), zip(log.time.tolist(), log.values.tolist(), strict=True)
    frames = (dict(zip(log.columns, values, strict=True), time=timestamp) for timestamp, values in rows)
    return [warning for frame in frames for warning in stream.update(frame).warnings]


def collect_daemon_updates(directory, messages):
    """Run a daemon in `directory` until it has processed `messages`, and return what it published on `warning/`."""
    with DaemonProcess(directory) as daemon, open_socket(zmq.SUB, daemon.output) as receiver:
        receiver.subscribe(b"warning/")
        receiver.unsubscribe(b"activity/")
        with connect_client(daemon) as client:
            client.exchange(messages)
        assert daemon.stop() == 0
        updates = []
        while receiver.poll(500):
            updates += receive_messages(receiver, 1)
    return updates


def read_stored_warnings(data_directory):
    """Return the rows of the `warnings` table in the daemon's `data_directory`."""
    with closing(sqlite3.connect(data_directory / "_events.sqlite")) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute("SELECT * FROM warnings")]


def replay_warnings(log_path, *options):
    """Return the rows that `replay --warnings` writes for `log_path` with `options`."""
    output_path = log_path.with_name("warnings.parquet")
    result = run_replay(log_path, "--warnings", output_path, *options)
    assert result.exit_code == 0, result.stderr
    return pq.read_table(output_path).to_pylist()


def test_restarted_daemon_replay_and_stream_give_the_same_warnings(tmp_path):
    log = replace(simulate(0, 6, RIG_KIND, showcase=True, faults=FAULTS, optional_channels=True).log, rig="A")
    expected_updates = collect_stream_updates(log)
    expected = index_episodes(expected_updates)
    assert {kind for _, kind in expected} >= {fault.kind for fault in FAULTS}

    pit_gain = next(row for row in expected.values() if row["kind"] == "pit_gain")
    restart_index = np.searchsorted(log.time, (pit_gain["start"].timestamp() + pit_gain["end"].timestamp()) / 2)
    messages = encode_messages(log)
    published = collect_daemon_updates(tmp_path, messages[:restart_index])
    assert index_episodes(read_stored_warnings(tmp_path / "data"))[pit_gain["start"], "pit_gain"]["end"] is None
    published += collect_daemon_updates(tmp_path, messages[restart_index:])

    assert {message["topic"] for message in published} == {"warning/A/"}
    assert list(map(normalize_warning, published)) == list(map(normalize_warning, expected_updates))
    log_path = write_logs(tmp_path, log)
    for source, rows in {
        "_events.sqlite": read_stored_warnings(tmp_path / "data"),
        "replay": replay_warnings(log_path),
        "replay --live": replay_warnings(log_path, "--live"),
    }.items():
        assert len(rows) == len(expected), source
        assert index_episodes(rows) == expected, source
