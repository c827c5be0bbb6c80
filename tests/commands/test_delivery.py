"""`feed` into `serve` over links that fail, and with processes that are stopped and killed."""

import random
import re
import resource
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from subprocess import PIPE

import pyarrow.compute as pc
import pytest

from rigstate.monitor.storage import event_store
from tests.support.daemon_clients import (
    TIMEOUT_S,
    compute_expected_predictions,
    extract_archived_predictions,
    get_archived_times,
    read_archive,
    reserve_endpoint,
    simulate_rig_log,
    snapshot_archive,
    start_command,
    wait_until,
    write_logs,
)
from tests.support.daemon_process import DaemonProcess
from tests.support.fleets import NOW, make_fleet, make_frames
from tests.support.tcp_proxy import TcpProxy
from tests.support.wits_recorder import count_spooled_frames, encode_packets, make_sender, serve_recorder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("daemon"), "--checkpoint-every", 3600) as process:
        yield process


def start_wits_feed(recorder, rig, endpoint, spool):
    options = "--units", "metric", "--rig", rig, "--connect", endpoint, "--spool", spool
    return start_command("feed", recorder, *options, stderr=PIPE)


def assert_archive_equals_log(table, log):
    assert get_archived_times(table) == log.time.tolist()
    assert extract_archived_predictions(table) == compute_expected_predictions(log)


def test_held_wits_frames_survive_cut_of_slow_link(daemon, tmp_path):
    log = simulate_rig_log("held", hours=6)
    with TcpProxy(daemon.frames, bytes_per_s=100_000) as proxy:
        proxy.is_accepting = False
        with (
            serve_recorder(make_sender(b"".join(encode_packets(log, "metric")))) as recorder,
            start_wits_feed(recorder, log.rig, proxy.endpoint, tmp_path / "spool") as feed,
        ):
            wait_until(lambda: count_spooled_frames(tmp_path / "spool") == len(log))
            proxy.is_accepting = True
            wait_until(lambda: proxy.forwarded_bytes > 100_000)
            proxy.cut()
            proxy.bytes_per_s = 1e9
            wait_until(lambda: daemon.get_metric("rigstate_frames_total", rig=log.rig) == len(log))
            feed.terminate()
            assert feed.wait(TIMEOUT_S) == 0
    assert get_archived_times(snapshot_archive(daemon.data, tmp_path / "copy", log.rig)) == log.time.tolist()


def test_log_feed_exits_only_after_broken_link_has_delivered_everything(daemon, tmp_path):
    log = simulate_rig_log("broken", hours=6)
    with (
        TcpProxy(daemon.frames, bytes_per_s=100_000) as proxy,
        start_command("feed", write_logs(tmp_path, log), "--connect", proxy.endpoint, "--speed", "max") as feed,
    ):
        wait_until(lambda: proxy.forwarded_bytes > 100_000)
        assert feed.poll() is None
        proxy.cut()
        proxy.bytes_per_s = 1e9
        assert feed.wait(TIMEOUT_S) == 0
    assert_archive_equals_log(snapshot_archive(daemon.data, tmp_path / "copy", log.rig), log)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_wits_feed_restarted_during_outage_sends_its_spool(daemon, tmp_path, signal_number):
    log = simulate_rig_log(f"restarted-{signal_number}")
    halves = [b"".join(encode_packets(log.rows(rows), "metric")) for rows in (slice(700), slice(700, None))]
    with TcpProxy(daemon.frames) as proxy:
        proxy.is_accepting = False
        with (
            serve_recorder(make_sender(halves[0])) as recorder,
            start_wits_feed(recorder, log.rig, proxy.endpoint, tmp_path / "spool") as feed,
        ):
            wait_until(lambda: count_spooled_frames(tmp_path / "spool") == 700)
            feed.send_signal(signal_number)
            assert feed.wait(TIMEOUT_S) != 0
            assert signal_number == signal.SIGKILL or "700 frames not acknowledged" in feed.stderr.read()
        proxy.is_accepting = True
        with (
            serve_recorder(make_sender(halves[1])) as recorder,
            start_wits_feed(recorder, log.rig, proxy.endpoint, tmp_path / "spool"),
        ):
            wait_until(lambda: daemon.get_metric("rigstate_frames_total", rig=log.rig) == len(log))
    assert get_archived_times(snapshot_archive(daemon.data, tmp_path / "copy", log.rig)) == log.time.tolist()


def test_kill_of_daemon_at_max_speed_loses_no_frame(tmp_path):
    log, endpoint = simulate_rig_log(hours=100), reserve_endpoint()
    with (
        TcpProxy(endpoint, bytes_per_s=2e6) as proxy,
        start_command("feed", write_logs(tmp_path, log), "--connect", proxy.endpoint, "--speed", "max") as feed,
    ):
        with DaemonProcess(tmp_path, "--listen", endpoint) as daemon:
            wait_until(lambda: daemon.get_metric("rigstate_frames_total"))
        proxy.bytes_per_s = 1e9
        with DaemonProcess(tmp_path, "--listen", endpoint) as daemon:
            assert daemon.get_metric("rigstate_frames_total") < len(log)
            assert feed.wait(2 * TIMEOUT_S) == 0 and daemon.get_metric("rigstate_frames_rejected_total") == 0
            assert daemon.stop() == 0
    assert_archive_equals_log(read_archive(daemon.data), log)


def test_stop_on_full_disk_reports_unsaved_frames_and_feed_resends_them(tmp_path):
    log, endpoint = simulate_rig_log(), reserve_endpoint()
    with ExitStack() as stack:
        with DaemonProcess(tmp_path, "--listen", endpoint) as daemon:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
            command = "feed", write_logs(tmp_path, log), "--connect", endpoint, "--speed", "max"
            feed = stack.enter_context(start_command(*command))
            wait_until(lambda: daemon.get_metric("rigstate_frames_total") == len(log))
            assert daemon.stop() == 1 and feed.poll() is None
            unsaved_count = int(re.search(r"([\d,]+) frames could not be saved", daemon.log)[1].replace(",", ""))
            assert len(log) - 10 < unsaved_count <= len(log)
        with DaemonProcess(tmp_path, "--listen", endpoint) as daemon:
            assert daemon.get_metric("rigstate_frames_unarchived_total") == unsaved_count
            assert feed.wait(TIMEOUT_S) == daemon.stop() == 0
    assert_archive_equals_log(read_archive(daemon.data), log)


def read_stored_events(data_directory):
    with closing(sqlite3.connect(data_directory / event_store.NAME)) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return {name: {row[:-1] for row in connection.execute(f'SELECT * FROM "{name}"')} for name in tables}


def compute_expected_events(directory, logs):
    fleet, store = make_fleet(), event_store.EventStore(directory)
    for log in logs:
        store.add(fleet.update(make_frames(log), NOW).events)
    store.flush()
    return read_stored_events(directory)


@pytest.mark.parametrize(("direction", "seed"), [("--connect", 0), ("--publish", 1)])
def test_random_cuts_stalls_and_kills_give_same_archive_as_uninterrupted_run(tmp_path, direction, seed):
    logs = [simulate_rig_log(rig, hours=24, seed=index) for index, rig in enumerate("AB")]
    rng, bound_endpoint = random.Random(seed), reserve_endpoint()
    faults = rng.sample(["cut"] * 4 + ["stall"] * 2 + ["kill feed", "kill daemon"] * 2, 10)
    with TcpProxy(bound_endpoint, delay_s=0.02, bytes_per_s=2e6) as proxy, ExitStack() as stack:
        feed_endpoint = proxy.endpoint if direction == "--connect" else bound_endpoint
        feed_command = "feed", write_logs(tmp_path, *logs), direction, feed_endpoint, "--speed", "max"
        daemon_flags = ("--listen", bound_endpoint) if direction == "--connect" else ("--subscribe", proxy.endpoint)

        def start_daemon():
            return stack.enter_context(DaemonProcess(tmp_path, *daemon_flags, "--checkpoint-every", 2))

        feed, daemon = stack.enter_context(start_command(*feed_command)), start_daemon()
        for fault in faults:
            threshold = proxy.forwarded_bytes + rng.randrange(50_000, 600_000)
            wait_until(lambda: proxy.forwarded_bytes > threshold)  # noqa: B023
            if fault == "cut":
                proxy.cut()
            elif fault == "stall":
                proxy.flowing.clear()
                time.sleep(rng.uniform(0.2, 1.0))
                proxy.flowing.set()
            elif fault == "kill feed":
                feed.kill()
                assert feed.wait() == -signal.SIGKILL
                feed = stack.enter_context(start_command(*feed_command))
                proxy.cut()
            else:
                daemon.kill()
                daemon = start_daemon()
        proxy.bytes_per_s = 1e9
        assert feed.wait(2 * TIMEOUT_S) == daemon.stop() == 0
    for log in logs:
        assert_archive_equals_log(read_archive(daemon.data).filter(pc.field("rig") == log.rig), log)
    assert read_stored_events(daemon.data) == compute_expected_events(tmp_path, logs)
