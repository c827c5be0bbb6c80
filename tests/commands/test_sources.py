"""The commands give the same predictions for every format and source."""

import subprocess
import sys
from contextlib import ExitStack

import msgspec
import pytest
import zmq
from typer.testing import CliRunner

from rigstate.cli import build_app
from rigstate.replay.readers import read_logs
from tests.support.daemon_clients import reserve_endpoint
from tests.support.log_writers import VENDORS, WRITERS, make_random_log, make_rows, write_rows
from tests.support.replay_command import read_csv_rows, run_replay
from tests.support.wits_recorder import encode_packets, make_sender, serve_recorder


@pytest.fixture(scope="module")
def first_hours(real_data):
    return read_logs(real_data / "volve" / "F-4_4s.parquet")[0].rows(slice(2700))


@pytest.fixture(scope="module")
def expected_activities(real_data, tmp_path_factory):
    """Live, so that the predictions for the first hours are those of the whole log."""
    activities = replay_activities(
        real_data / "volve" / "F-4_4s.parquet", tmp_path_factory.mktemp("expected_activities"), "--live"
    )
    assert {"drilling", "connection", "other"} <= set(activities[:2700])
    return activities[:2700]


def replay_activities(path, directory, *options):
    assert run_replay(path, "--out", directory / "out.csv", *options).exit_code == 0
    return [row["activity"] for row in read_csv_rows(directory / "out.csv")]


@pytest.mark.parametrize(("write", "vendor"), list(zip(WRITERS * 2, VENDORS, strict=False)))
def test_each_format_and_vendor_gives_same_activities(tmp_path, first_hours, expected_activities, write, vendor):
    assert replay_activities(write(tmp_path, first_hours, vendor), tmp_path, "--live") == expected_activities


def test_original_exports_are_replayed(tmp_path, real_data):
    exports = real_data / "as-saved"
    expected = replay_activities(real_data / "volve" / "F-4_4s.parquet", tmp_path)
    assert replay_activities(exports / "volve-F-4.csv", tmp_path) == expected
    assert len(replay_activities(exports / "volve-F-9-witsml", tmp_path)) == 19_999
    assert len(replay_activities(exports / "forge-16A-2020-12-13.csv", tmp_path, "--units", "field")) == 8588


def start_process(stack, *arguments):
    process = stack.enter_context(subprocess.Popen([sys.executable, "-m", "rigstate", *map(str, arguments)]))
    stack.callback(process.terminate)


@pytest.mark.parametrize("units", ["metric", "field"])
def test_wits_through_feed_and_daemon_gives_same_activities(tmp_path, first_hours, expected_activities, units):
    frames, published = reserve_endpoint(), reserve_endpoint()
    with ExitStack() as stack:
        subscriber = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.SUB))
        subscriber.rcvtimeo, subscriber.rcvhwm, subscriber.linger = 180_000, 0, 0
        subscriber.subscribe("activity/A-1/")
        events = stack.enter_context(subscriber.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED))
        subscriber.connect(published)
        metrics = reserve_endpoint().removeprefix("tcp://")
        start_process(
            stack, "serve", "--listen", frames, "--publish", published, "--metrics", metrics, "--data", tmp_path
        )
        assert events.poll(180_000)
        url = stack.enter_context(serve_recorder(make_sender(b"".join(encode_packets(first_hours, units)))))
        start_process(stack, "feed", url, "--units", units, "--rig", "A-1", "--connect", frames)
        actual = [msgspec.json.decode(subscriber.recv_multipart()[1])["activity"] for _ in expected_activities]
    assert actual == expected_activities


def test_inspect_shows_times_gaps_and_channels(tmp_path):
    log = make_random_log()
    log.values[:15, 3] = float("nan")
    log.time[30:] += 3600
    rows = [row[:-1] for row in make_rows(log, "pason")]
    path = write_rows(tmp_path / "A-1.csv", [*rows, rows[-1]])
    output = CliRunner().invoke(build_app(("inspect",)), ["inspect", str(path)]).output
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert lines[:6] == [
        "Rig A-1",
        "Time 2021-02-13 22:30:00 to 2021-02-13 23:34:55 UTC, from Time",
        "Span 1.1 h, 60 rows",
        "Period 5 s",
        "Gaps 1, 1.0 h in all",
        "1.0 h from 2021-02-13 22:32:25",
    ]
    lowest, *_, highest = sorted(log.values[15:, 3])
    assert lines[11].startswith(f"hookload_kn Hook Load (klbs) klbs {lowest:,.0f}")
    assert lines[11].endswith(f"{highest:,.0f} kN 25.0%")
    assert lines[-2:] == ["No column gives flow_in_lpm. --map names a column.", "1 repeated row dropped."]
