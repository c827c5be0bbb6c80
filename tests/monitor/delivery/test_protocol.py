"""Each end of acknowledged delivery, against a peer written from docs/delivery.md."""

import json
import math
import re
import signal
import threading
import time

import pytest
import zmq

from rigstate.monitor.clients.feeder import feed_logs
from rigstate.monitor.network import publisher as publisher_module
from rigstate.monitor.network.publisher import Publisher
from rigstate.monitor.network.sockets import Endpoint
from rigstate.monitor.storage import checkpoint
from tests.support.daemon_clients import open_socket, receive_messages, reserve_endpoint, simulate_rig_log, wait_until
from tests.support.daemon_process import DaemonProcess
from tests.support.fleets import make_fleet, make_frames
from tests.support.samples import ROOT
from tests.support.tcp_proxy import TcpProxy


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("daemon")) as process:
        yield process


def send_tagged(sender, stream, offset, **keys):
    frame = {"time": 1e9 + 5 * offset, "_stream": stream, "_offset": offset, **keys}
    sender.send_multipart([f"frame/{stream}/".encode(), json.dumps(frame).encode()])


def receive_status(sender, stream, offset):
    while True:
        status = json.loads(sender.recv().removeprefix(b"ack "))["streams"].get(stream)
        if status and status["offset"] >= offset:
            return status


def start_feed(endpoint, log):
    def send_log():
        with Publisher(Endpoint(endpoint, binds=False), {}) as publisher:
            feed_logs(publisher, [log], float("inf"))

    thread = threading.Thread(target=send_log, daemon=True)
    thread.start()
    return thread


def test_daemon_accepts_stream_only_in_order(daemon):
    with open_socket(zmq.XPUB, daemon.frames) as sender:
        assert sender.recv() == b"\x01frame/"
        send_tagged(sender, "ordered", 3)
        send_tagged(sender, "ordered", 0, _source="test")
        for offset in (2, 0):
            send_tagged(sender, "ordered", offset)
        send_tagged(sender, "ordered", 1, _ack=True, hookload_kn=float("nan"))
        assert receive_status(sender, "ordered", 2) == {"offset": 2}
    assert daemon.get_metric("rigstate_frames_total", rig="ordered") == 2


def test_bundle_that_overlaps_earlier_frames_adds_only_new_ones(daemon):
    lines = [json.dumps({"_stream": "bundled", "_offset": 0, "_ack": True})]
    for offset in range(4):
        lines += ["frame/bundled/", json.dumps({"time": 1e9 + 5 * offset})]
    with open_socket(zmq.XPUB, daemon.frames) as sender:
        sender.recv()
        send_tagged(sender, "bundled", 0, _source="test")
        sender.send_multipart([b"frame/", "\n".join(lines).encode()])
        assert receive_status(sender, "bundled", 4) == {"offset": 4}
    assert daemon.get_metric("rigstate_frames_total", rig="bundled") == 4


def test_plain_subscriber_beside_daemon_gets_one_frame_in_each_message(tmp_path):
    log, endpoint = simulate_rig_log(hours=24), reserve_endpoint()
    with (
        DaemonProcess(tmp_path, "--subscribe", endpoint),
        open_socket(zmq.SUB, endpoint, options={zmq.SUBSCRIBE: b"frame/"}) as subscriber,
        Publisher(Endpoint(endpoint, binds=True), {}) as publisher,
    ):
        wait_until(lambda: publisher.poll(0.1) or (publisher._is_acknowledged and publisher._has_plain_subscriber))
        feed_logs(publisher, [log], float("inf"))
        assert {frame["seq"] for frame in receive_messages(subscriber, len(log))} == set(range(len(log)))


@pytest.mark.parametrize(
    ("reason", "value"),
    [("malformed", "heavy"), ("infinite", math.inf), ("oversized", [0] * 100_000)],
    ids=lambda value: str(value)[:9],
)
def test_invalid_frame_is_reported_and_does_not_block_stream(daemon, reason, value):
    with open_socket(zmq.XPUB, daemon.frames) as sender:
        sender.recv()
        send_tagged(sender, reason, 0, hookload_kn=value, _source="test")
        send_tagged(sender, reason, 1, _ack=True)
        status = receive_status(sender, reason, 2)
    assert status["invalid"] == 1 and status["last_error"].startswith(reason)


def test_future_frame_is_not_acknowledged_if_wall_clock_went_back(tmp_path):
    fleet = make_fleet()
    fleet.update(make_frames(simulate_rig_log().rows(slice(1))), time.time() + 30 * 86400)
    (tmp_path / "data").mkdir()
    list(checkpoint.write_slices(tmp_path / "data" / checkpoint.NAME, fleet, lambda: 0))
    with DaemonProcess(tmp_path) as daemon, open_socket(zmq.XPUB, daemon.frames) as sender:
        sender.recv()
        send_tagged(sender, "ahead", 0, _source="test", _ack=True, time=time.time() + 30 * 86400)
        assert receive_status(sender, "ahead", 0) == {"offset": 0} and "clock has gone back" in daemon.log


def test_documented_sender_delivers_across_a_cut(daemon):
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/delivery.md").read_text(), re.DOTALL)[1], namespace)
    frames = [{"time": 1e9 + index} for index in range(5000)]
    with TcpProxy(daemon.frames, bytes_per_s=100_000) as proxy:
        thread = threading.Thread(
            target=namespace["send_acknowledged"], args=("documented", frames, proxy.endpoint), daemon=True
        )
        thread.start()
        wait_until(lambda: proxy.forwarded_bytes > 50_000)
        proxy.cut()
        proxy.bytes_per_s = 1e9
        wait_until(lambda: not thread.is_alive())
    assert daemon.get_metric("rigstate_frames_total", rig="documented") == len(frames)


def test_publisher_does_not_wait_for_acknowledgement_within_its_window(monkeypatch):
    monkeypatch.setattr(publisher_module, "MAX_UNACKNOWLEDGED_FRAMES", 1024)
    log, endpoint = simulate_rig_log(), reserve_endpoint()
    with open_socket(zmq.XSUB, endpoint, True, {zmq.METADATA: b"X-Rigstate-Delivery:1"}) as receiver:
        receiver.send(b"\x01frame/")
        thread = start_feed(endpoint, log)
        frames = [json.loads(receiver.recv_multipart()[1]) for _ in range(1024)]
        assert [frame["_offset"] for frame in frames] == list(range(1024)) and not receiver.poll(300)
        for offset in (1024, len(log)):
            assert thread.is_alive()
            streams = {frames[0]["_stream"]: {"offset": offset}}
            receiver.send(b"ack " + json.dumps({"interval_s": 60, "streams": streams}).encode())
            while offset < len(log) and b'"_end"' not in receiver.recv():
                pass
        wait_until(lambda: not thread.is_alive())


def test_publisher_replaces_connection_that_silently_drops_data(daemon, monkeypatch):
    monkeypatch.setattr(publisher_module, "TIMEOUT_INTERVALS", 0.4)
    log = simulate_rig_log("silent", hours=6)
    with TcpProxy(daemon.frames, bytes_per_s=200_000) as proxy:
        thread = start_feed(proxy.endpoint, log)
        wait_until(lambda: proxy.forwarded_bytes > 50_000)
        proxy.silence()
        proxy.bytes_per_s = 1e9
        wait_until(lambda: not thread.is_alive())
    assert daemon.get_metric("rigstate_frames_total", rig=log.rig) == len(log)


def test_daemon_paused_beyond_timeout_loses_no_frame(daemon, monkeypatch, caplog):
    monkeypatch.setattr(publisher_module, "TIMEOUT_INTERVALS", 0.4)
    monkeypatch.setattr("rigstate.monitor.logging_config._last_warned", {})
    log = simulate_rig_log("paused", hours=24)
    with TcpProxy(daemon.frames, bytes_per_s=500_000) as proxy:
        thread = start_feed(proxy.endpoint, log)
        wait_until(lambda: proxy.forwarded_bytes > 50_000)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: "no acknowledgement" in caplog.text)
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        proxy.bytes_per_s = 1e9
        wait_until(lambda: not thread.is_alive())
    assert daemon.get_metric("rigstate_frames_total", rig=log.rig) == len(log)
