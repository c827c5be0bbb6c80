"""`feed` into `serve` with frames out of order, and with more than one source for a rig."""

import json
import os
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rigstate.monitor.frame_ordering import MIN_RUN_FRAMES
from rigstate.replay.readers import read_logs
from tests.support.daemon_clients import (
    TIMEOUT_S,
    compute_expected_predictions,
    connect_client,
    encode_messages,
    extract_archived_predictions,
    extract_prediction,
    get_archived_times,
    run_command,
    simulate_rig_log,
    snapshot_archive,
    start_command,
    wait_until,
    write_logs,
)
from tests.support.daemon_process import DaemonProcess
from tests.support.wits_recorder import encode_packets, make_sender, serve_recorder


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("daemon"), "--checkpoint-every", 3600) as process:
        yield process


def feed_log(daemon, directory, log):
    directory.mkdir()
    return run_command("feed", write_logs(directory, log), "--connect", daemon.frames, "--speed", "max")


def feed_wits(daemon, directory, log, last_time, zone=UTC):
    options = "--units", "metric", "--rig", log.rig, "--connect", daemon.frames, "--spool", directory / "spool"
    with (
        serve_recorder(make_sender(b"".join(encode_packets(log, "metric", zone)))) as recorder,
        start_command("feed", recorder, *options, "--timezone", zone) as feed,
    ):
        wait_until(lambda: daemon.get_metric("rigstate_frame_timestamp_seconds", rig=log.rig) == last_time)
        feed.terminate()
        assert feed.wait(TIMEOUT_S) == 0


def test_overlapping_exports_are_archived_once(daemon, tmp_path):
    log = simulate_rig_log("overlap", hours=9)
    for index, rows in enumerate((slice(5000), slice(1019, None))):
        assert feed_log(daemon, tmp_path / str(index), log.rows(rows)).returncode == 0
    table = snapshot_archive(daemon.data, tmp_path / "copy", log.rig)
    assert extract_archived_predictions(table) == compute_expected_predictions(log)
    assert daemon.get_metric("rigstate_clock_resets_total", rig=log.rig) == 0


def test_older_export_is_archived_without_predictions(daemon, tmp_path):
    log = simulate_rig_log("older")
    feed_log(daemon, tmp_path / "new", log.rows(slice(700, None)))
    assert "700 were not after" in feed_log(daemon, tmp_path / "old", log.rows(slice(700))).stdout
    table = snapshot_archive(daemon.data, tmp_path / "copy", log.rig).sort_by("time")
    assert get_archived_times(table) == log.time.tolist() and set(table["activity"][:700].to_pylist()) == {"unknown"}


def test_back_fill_between_live_frames_completes_archive_and_leaves_live_state(daemon, tmp_path):
    log = simulate_rig_log("back-fill", hours=9)
    live_rows = np.r_[:2000, 3440 : len(log)]
    mixed = np.column_stack([np.arange(3440, 3800), np.arange(2000, 3440).reshape(360, 4)]).ravel()
    feed_wits(daemon, tmp_path, log.rows(np.r_[:2000, mixed, 3800 : len(log)]), log.time[-1])
    table = snapshot_archive(daemon.data, tmp_path / "copy", log.rig).sort_by("time")
    assert get_archived_times(table) == log.time.tolist()
    (archived,) = (rig_log for rig_log in read_logs(tmp_path / "copy") if rig_log.rig == log.rig)
    assert archived.time.tolist() == log.time.tolist()
    assert extract_archived_predictions(table.take(live_rows)) == compute_expected_predictions(archived.rows(live_rows))
    for name in ("clock_resets", "frames_missed"):
        assert daemon.get_metric(f"rigstate_{name}_total", rig=log.rig) == 0


def test_wits_feed_restarted_in_repeated_hour_continues_in_it(daemon, tmp_path):
    log = simulate_rig_log("daylight-saving")
    log = replace(log, time=log.time - log.time[0] + datetime(2021, 10, 31, tzinfo=UTC).timestamp())
    for rows in (slice(859), slice(859, None)):
        feed_wits(daemon, tmp_path, log.rows(rows), log.time[rows][-1], ZoneInfo("Europe/Oslo"))
    assert get_archived_times(snapshot_archive(daemon.data, tmp_path / "copy", log.rig)) == log.time.tolist()


def test_clock_change_is_logged_and_loses_no_frame(daemon, tmp_path):
    log = simulate_rig_log("clock")
    log = replace(log, time=log.time - 3600 * (np.arange(len(log)) >= 1000))
    with connect_client(daemon) as client:
        client.send(encode_messages(log))
        client.receive_predictions(len(log) - MIN_RUN_FRAMES + 1)
    assert daemon.log.count("rig clock: the clock was set back") == 1
    assert get_archived_times(snapshot_archive(daemon.data, tmp_path / "copy", log.rig)) == log.time.tolist()


@pytest.mark.parametrize("is_ahead_of_wall_clock", [True, False])
def test_stray_timestamp_changes_no_other_prediction(daemon, is_ahead_of_wall_clock):
    log = simulate_rig_log(f"stray-{is_ahead_of_wall_clock}")
    frames = encode_messages(log)
    stray_time = (time.time() if is_ahead_of_wall_clock else log.time[700]) + 17 * 3600
    frames[700] = frames[700][0], json.dumps(json.loads(frames[700][1]) | {"time": stray_time}).encode()
    with connect_client(daemon) as client:
        actual = list(map(extract_prediction, client.exchange(frames)))
    expected = compute_expected_predictions(log if is_ahead_of_wall_clock else log.rows(np.r_[:700, 701 : len(log)]))
    assert actual[701:] == expected[701 - len(log) :]
    assert daemon.get_metric("rigstate_activity_seconds_total", rig=log.rig) == log.time[-1] - log.time[0]


def test_log_with_rejected_frames_exits_non_zero(daemon, tmp_path):
    log = simulate_rig_log("future").rows(slice(10))
    result = feed_log(daemon, tmp_path / "log", replace(log, time=log.time + 1e9 * (np.arange(10) > 6)))
    assert result.returncode == os.EX_TEMPFAIL and "rejected 3 frames, the last as future" in result.stderr


def test_second_feed_of_a_rig_is_rejected_with_both_names(daemon, tmp_path):
    first_path = write_logs(tmp_path, simulate_rig_log("well"))
    with start_command("feed", first_path, "--connect", daemon.frames):
        wait_until(lambda: daemon.get_metric("rigstate_frames_total", rig="well"))
        second = feed_log(daemon, tmp_path / "other", simulate_rig_log("well", seed=1))
    assert second.returncode == 2 and daemon.get_metric("rigstate_frames_total", rig="well") < 50
    for text in (second.stderr, daemon.log):
        assert str(first_path) in text and str(tmp_path / "other") in text


def test_plain_sender_may_reconnect_but_two_may_not_alternate(daemon):
    frames = encode_messages(simulate_rig_log("plain"))
    rejected_before = daemon.get_metric("rigstate_frames_rejected_total", reason="second_source")
    with ExitStack() as stack:
        first, second = (stack.enter_context(connect_client(daemon)) for _ in range(2))
        for index, client in enumerate((first, second, first)):
            client.send([frames[index]])
            first.receive_predictions(1)
        second.send(frames[3:6])
        wait_until(
            lambda: daemon.get_metric("rigstate_frames_rejected_total", reason="second_source") == rejected_before + 3
        )
    assert daemon.get_metric("rigstate_frames_total", rig="plain") == 3
