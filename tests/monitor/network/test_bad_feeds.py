import json
import signal
import time

import pytest
import zmq

from rigstate.monitor.network.receiver import BATCH_SIZE
from rigstate.monitor.network.sockets import MAX_MESSAGE_BYTES
from tests.support.daemon_clients import (
    Client,
    compute_expected_predictions,
    connect_client,
    encode_messages,
    extract_prediction,
    open_socket,
    reserve_endpoint,
    simulate_rig_log,
    wait_until,
)
from tests.support.daemon_process import DaemonProcess


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with DaemonProcess(tmp_path_factory.mktemp("daemon"), "--max-rigs", 10) as process:
        yield process


def test_invalid_messages_are_counted_by_reason_and_change_no_prediction(daemon):
    log = simulate_rig_log()
    valid = encode_messages(log)
    topic, body = valid[100]
    invalid = {
        "repeated": [(topic, body)],
        "future": [(topic, json.dumps({"time": time.time() + 86400 * 365}).encode())],
        "infinite": [(topic, b'{"time": 1772400000, "hookload_kn": Infinity}')],
        "oversized": [(topic, b" " * (3 << 20))],
        "malformed": [(topic, b"{"), (topic,), (topic, valid[900][1], b"more"), (topic, *[b"x"] * 3 * BATCH_SIZE)],
        "bad_topic": [(b"frame/A", body), (b"frame//", body), (b"frame/\xff/", body), (b"frame/a\nb/", body)],
    }
    with connect_client(daemon) as client:
        client.send([*valid[:101], *(parts for messages in invalid.values() for parts in messages), *valid[101:]])
        assert list(map(extract_prediction, client.receive_predictions(len(valid)))) == compute_expected_predictions(
            log
        )
    for reason, messages in invalid.items():
        assert daemon.get_metric("rigstate_frames_rejected_total", reason=reason) == len(messages), reason
        assert daemon.log.count(f"rejected a frame ({reason})") == 1


def test_extreme_values_do_not_corrupt_rig_state(daemon):
    log = simulate_rig_log("absurd")
    valid = encode_messages(log)
    for index, value in ((100, 1e308), (101, -1e308), (102, 1e-308)):
        valid[index] = (
            valid[index][0],
            json.dumps(dict.fromkeys(log.columns, value) | {"time": log.time[index]}).encode(),
        )
    with connect_client(daemon) as client:
        predictions = client.exchange(valid)
    is_equal = [
        prediction["activity"] == expected[0]
        for prediction, expected in zip(predictions, compute_expected_predictions(log), strict=True)
    ]
    assert sum(is_equal) > 0.95 * len(is_equal)


def test_rigs_beyond_limit_are_rejected_and_known_rigs_continue(daemon):
    first, second = encode_messages(simulate_rig_log("known"))[:2]
    with connect_client(daemon) as client:
        client.send([first, *((b"frame/flood-%d/" % number, first[1]) for number in range(2000)), second])
        wait_until(lambda: daemon.get_metric("rigstate_frames_total", rig="known") == 2)
    assert daemon.get_metric("rigstate_rigs") == 10
    assert daemon.get_metric("rigstate_frames_rejected_total", reason="too_many_rigs") > 1990


def test_link_is_rebuilt_after_oversized_message(tmp_path):
    source, (first, second) = reserve_endpoint(), encode_messages(simulate_rig_log())[:2]
    with (
        open_socket(zmq.XPUB, source, binds=True) as sender,
        DaemonProcess(tmp_path, "--subscribe", source) as daemon,
        open_socket(zmq.SUB, daemon.output) as receiver,
    ):
        assert sender.recv() == b"\x01frame/"
        sender.send_multipart([first[0], bytes(MAX_MESSAGE_BYTES + 1)])
        assert [sender.recv(), sender.recv()] == [b"\x00frame/", b"\x01frame/"]
        assert len(Client(sender, receiver).exchange([first, second])) == 2
        assert daemon.get_metric("rigstate_frames_rejected_total", reason="oversized") == 1


def test_silent_link_is_rebuilt(tmp_path):
    source = reserve_endpoint()
    with DaemonProcess(tmp_path, "--subscribe", source, "--relink-after", 1) as daemon:
        for _ in range(2):
            with open_socket(zmq.XPUB, source, binds=True, options={zmq.XPUB_VERBOSE: 1}) as sender:
                subscriptions = (message for message in iter(sender.recv, None) if message[0])
                assert [next(subscriptions), next(subscriptions)] == [b"\x01frame/"] * 2
        assert daemon.get_metric("rigstate_link_rebuilds_total", endpoint=source) >= 2
        assert daemon.get_metric("rigstate_frames_rejected_total") == 0


def test_slow_subscriber_misses_nothing_and_stalled_one_blocks_nothing(tmp_path):
    burst = encode_messages(simulate_rig_log(hours=48))
    small_buffers = {zmq.RCVHWM: 10, zmq.RCVBUF: 4096}
    with (
        DaemonProcess(tmp_path) as daemon,
        open_socket(zmq.SUB, daemon.output, options=small_buffers) as slow,
        open_socket(zmq.SUB, daemon.output, options=small_buffers),
        connect_client(daemon) as client,
    ):
        predictions = client.exchange(burst)
        assert Client(None, slow).receive_predictions(len(burst)) == predictions
        assert daemon.stop() == 0


def test_paused_daemon_classifies_all_queued_frames(tmp_path):
    burst = encode_messages(simulate_rig_log(hours=48))
    with DaemonProcess(tmp_path) as daemon, connect_client(daemon) as client:
        daemon.process.send_signal(signal.SIGSTOP)
        client.send(burst)
        time.sleep(1)
        daemon.process.send_signal(signal.SIGCONT)
        client.receive_predictions(len(burst))
        assert daemon.get_metric("rigstate_frames_total") == len(burst)
