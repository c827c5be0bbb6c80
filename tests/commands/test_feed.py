import os
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
import zmq

from rigstate.monitor.clients.feeder import feed_logs
from tests.support.daemon_clients import (
    open_socket,
    receive_messages,
    reserve_endpoint,
    run_command,
    simulate_rig_log,
    start_command,
    wait_until,
    write_logs,
)
from tests.support.wits_recorder import count_spooled_frames, encode_packets, make_sender, serve_recorder

FRAMES = {zmq.SUBSCRIBE: b"frame/"}


@pytest.mark.parametrize("direction", ["--connect", "--publish"])
def test_late_slow_plain_subscriber_gets_every_frame_in_time_order(tmp_path, direction):
    logs, endpoint = [simulate_rig_log(rig, hours=24, seed=seed) for seed, rig in enumerate("AB")], reserve_endpoint()
    with start_command(
        "feed", write_logs(tmp_path, *logs), direction, endpoint, "--speed", "max", stderr=subprocess.PIPE
    ) as feed:
        assert any("waiting for a daemon" in line for line in feed.stderr)
        small_buffers = {**FRAMES, zmq.RCVHWM: 10, zmq.RCVBUF: 65536}
        with open_socket(zmq.SUB, endpoint, binds=direction == "--connect", options=small_buffers) as subscriber:
            subscriber.poll()
            time.sleep(1)
            frames = receive_messages(subscriber, sum(map(len, logs)))
        assert feed.wait(60) == 0
    assert (np.diff([frame["time"] for frame in frames]) >= 0).all()
    for log in logs:
        rig_frames = [frame for frame in frames if frame["topic"] == f"frame/{log.rig}/"]
        assert [frame["seq"] for frame in rig_frames] == list(range(len(log)))
        np.testing.assert_array_equal(
            np.array([[f[name] for name in log.columns] for f in rig_frames], float), log.values
        )


def test_other_numeric_columns_are_sent_under_given_rig_name(tmp_path):
    (tmp_path / "log.csv").write_text("Time,Hook Load (kN),Pit 1\n2026-03-01 10:00:00,800,31.5\n")
    with open_socket(zmq.SUB, endpoint := reserve_endpoint(), binds=True, options=FRAMES) as subscriber:
        with start_command("feed", tmp_path / "log.csv", "--connect", endpoint, "--rig", "Gannet"):
            (frame,) = receive_messages(subscriber, 1)
        assert (frame["topic"], frame["hookload_kn"], frame["Pit 1"]) == ("frame/Gannet/", 800, 31.5)


class FakePublisher:
    """Has a clock of its own, so that waiting takes no time."""

    def __init__(self):
        self.now, self.sent_at = 0.0, []

    def wait_for_subscriber(self):
        self.now += 100

    def poll_for(self, seconds):
        self.now += max(seconds, 0)

    def flush(self):
        pass

    def send(self, topic, body):
        self.sent_at.append(self.now)


def test_optional_channels_are_sent_in_their_own_units(tmp_path):
    (tmp_path / "log.csv").write_text("Time,Hook Load (kN),TVA (bbl),MFOP (%)\n2026-03-01 10:00:00,800,100,35\n")
    with (
        open_socket(zmq.SUB, endpoint := reserve_endpoint(), binds=True, options=FRAMES) as subscriber,
        start_command("feed", tmp_path / "log.csv", "--connect", endpoint),
    ):
        (frame,) = receive_messages(subscriber, 1)
    assert (frame["pit_volume_m3"], frame["flow_out_percent"]) == pytest.approx((15.89873, 35))


def test_log_is_paced_from_connection_and_long_gaps_are_shortened(monkeypatch):
    publisher = FakePublisher()
    monkeypatch.setattr(time, "monotonic", lambda: publisher.now)
    feed_logs(
        publisher, [replace(simulate_rig_log().rows(slice(4)), time=1e9 + np.array([0, 5, 15, 86400.0]))], speed=10
    )
    assert publisher.sent_at == pytest.approx([100, 100.5, 101.5, 131.5])


def test_oldest_frames_are_dropped_at_spool_limit(tmp_path):
    log, endpoint = simulate_rig_log().rows(slice(100)), reserve_endpoint()
    with serve_recorder(make_sender(b"".join(encode_packets(log, "metric")))) as recorder:
        command = (
            "feed",
            recorder,
            "--units",
            "metric",
            "--connect",
            endpoint,
            "--hold",
            30,
            "--spool",
            tmp_path / "spool",
        )
        with start_command(*command, stderr=subprocess.PIPE) as feed:
            assert any("waiting for a daemon" in line for line in feed.stderr)
            wait_until(lambda: count_spooled_frames(tmp_path / "spool") == len(log))
            with open_socket(zmq.SUB, endpoint, binds=True, options=FRAMES) as subscriber:
                assert [frame["seq"] for frame in receive_messages(subscriber, 30)] == list(range(70, 100))
            feed.terminate()
            assert "70 frames dropped" in feed.stderr.read() and feed.wait(60) == os.EX_TEMPFAIL


def test_wits_feed_sends_frames_and_exits_zero_on_sigterm(tmp_path):
    log, endpoint = simulate_rig_log().rows(slice(20)), reserve_endpoint()
    with (
        serve_recorder(make_sender(b"".join(encode_packets(log, "field")))) as recorder,
        open_socket(zmq.SUB, endpoint, binds=True, options=FRAMES) as subscriber,
        start_command(
            "feed", recorder, "--units", "field", "--rig", "A", "--connect", endpoint, "--spool", tmp_path / "spool"
        ) as feed,
    ):
        frames = receive_messages(subscriber, len(log))
        feed.terminate()
        assert feed.wait(60) == 0
    assert [frame["time"] for frame in frames] == log.time.tolist()
    assert [frame["hookload_kn"] for frame in frames] == pytest.approx(log.select(("hookload_kn",)).ravel())


@pytest.mark.parametrize(
    ("flags", "expected_message"), [(("--speed", "0"), "--speed"), (("--rig", "C"), "none is called 'C'")]
)
def test_invalid_option_gives_one_line_error(tmp_path, flags, expected_message):
    result = run_command(
        "feed",
        write_logs(tmp_path, simulate_rig_log("A"), simulate_rig_log("B")),
        "--connect",
        reserve_endpoint(),
        *flags,
    )
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and expected_message in result.stderr
