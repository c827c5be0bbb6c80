import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import zmq
import zmq.auth

from rigstate.core.errors import RigstateError
from rigstate.monitor.network import keys
from rigstate.monitor.network.sockets import parse_endpoint
from tests.support.daemon_clients import (
    connect_client,
    encode_messages,
    load_curve_options,
    open_socket,
    receive_messages,
    reserve_endpoint,
    run_command,
    simulate_rig_log,
    wait_until,
)
from tests.support.daemon_process import DaemonProcess

OPEN_AND_CLOSE = """
import time
from pathlib import Path
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.network.ports import open_ports
from rigstate.monitor.settings import Settings

for index in range(12):
    with open_ports(%s, DaemonMetrics()) as ports:
        ports.receiver.subscribe()
        for _ in range(index):
            time.sleep(0.03)
            ports.receiver.rebuild_dead_links()
"""


@pytest.fixture(scope="module")
def key_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("secure") / "keys"
    assert (
        run_command("keys", directory).returncode
        == run_command("keys", directory, "--client", "stranger").returncode
        == 0
    )
    (directory / "allowed/stranger.key").unlink()
    (directory.parent / "log.csv").write_text("time,hookload_kn\n2026-03-01T10:00:00Z,800\n2026-03-01T10:00:05Z,801\n")
    return directory


@pytest.fixture(scope="module")
def source():
    return reserve_endpoint()


@pytest.fixture(scope="module")
def daemon(key_directory, source):
    with DaemonProcess(key_directory.parent, "--keys", key_directory, "--subscribe", source) as process:
        yield process


@pytest.mark.parametrize("client_kind", ["stranger", "keyless"])
def test_unlisted_client_can_neither_read_nor_send(daemon, key_directory, source, client_kind):
    options = load_curve_options(key_directory, client_kind) if client_kind == "stranger" else {}
    with (
        open_socket(zmq.SUB, daemon.output, options=options) as reader,
        open_socket(zmq.XPUB, daemon.frames, options=options) as connecting,
        open_socket(zmq.XPUB, source, binds=True, options=options) as binding,
        connect_client(daemon, load_curve_options(key_directory, "client")) as allowed,
    ):
        for sender in (connecting, binding):
            assert not sender.poll(700)
            sender.send_multipart(encode_messages(simulate_rig_log("intruder"))[0])
        predictions = allowed.exchange(encode_messages(simulate_rig_log(client_kind))[:5])
        assert {prediction["topic"] for prediction in predictions} == {f"activity/{client_kind}/"}
        assert not reader.poll(300)
    assert daemon.get_metric("rigstate_frames_total", rig="intruder") is None
    assert client_kind == "keyless" or daemon.get_metric("rigstate_clients_refused_total") >= 3


@pytest.mark.parametrize("direction", ["--connect", "--publish"])
def test_allowed_feed_is_accepted_whichever_end_binds(daemon, key_directory, source, direction):
    endpoint = daemon.frames if direction == "--connect" else source
    with open_socket(zmq.SUB, daemon.output, options=load_curve_options(key_directory, "client")) as reader:
        result = run_command(
            "feed",
            key_directory.parent / "log.csv",
            direction,
            endpoint,
            "--keys",
            key_directory,
            "--rig",
            direction[2:],
            "--speed",
            "max",
        )
        assert result.returncode == 0, result.stderr
        assert len(receive_messages(reader, 2)) == 2


def test_feed_and_watch_report_rejected_key(daemon, key_directory):
    for command in (("feed", key_directory.parent / "log.csv", "--connect", daemon.frames), ("watch", daemon.output)):
        rejected = run_command(*command, "--keys", key_directory, "--client", "stranger")
        assert rejected.returncode == 2 and "refused this key" in rejected.stderr


def test_key_is_valid_from_addition_until_removal(daemon, key_directory):
    keys.make_keys(key_directory, ["newcomer"])
    with connect_client(daemon, load_curve_options(key_directory, "newcomer")) as client:
        assert client.exchange(encode_messages(simulate_rig_log("newcomer"))[:1])
    (key_directory / "allowed/newcomer.key").unlink()
    rejected = daemon.get_metric("rigstate_clients_refused_total")
    with open_socket(zmq.XPUB, daemon.frames, options=load_curve_options(key_directory, "newcomer")) as sender:
        wait_until(lambda: daemon.get_metric("rigstate_clients_refused_total") > rejected)
        assert not sender.poll(0)


def test_rejected_source_is_accepted_once_its_key_is_allowed(tmp_path):
    key_directory, source = tmp_path / "keys", reserve_endpoint()
    keys.make_keys(key_directory, ["late"])
    withheld_path = (key_directory / "allowed/late.key").rename(tmp_path / "late.key")
    with (
        open_socket(zmq.XPUB, source, binds=True, options=load_curve_options(key_directory, "late")) as sender,
        DaemonProcess(tmp_path, "--keys", key_directory, "--subscribe", source) as process,
    ):
        wait_until(lambda: process.get_metric("rigstate_clients_refused_total") >= 3)
        withheld_path.rename(key_directory / "allowed/late.key")
        sender.recv()  # the subscription
        sender.send_multipart(encode_messages(simulate_rig_log("late"))[0])
        wait_until(lambda: process.get_metric("rigstate_frames_total", rig="late"))


def test_removed_key_is_disconnected_and_other_clients_are_not(daemon, key_directory):
    keys.make_keys(key_directory, ["leaver"])
    frames = encode_messages(simulate_rig_log("leaver"))
    with (
        connect_client(daemon, load_curve_options(key_directory, "client")) as other,
        connect_client(daemon, load_curve_options(key_directory, "leaver")) as leaver,
    ):
        assert leaver.exchange(frames[:1]) == other.receive_predictions(1)
        (key_directory / "allowed/leaver.key").unlink()
        wait_until(lambda: daemon.log.count("disconnected client leaver") == 2)
        leaver.send(frames[1:2])
        assert other.exchange(encode_messages(simulate_rig_log("other"))[:1])[0]["topic"] == "activity/other/"
        assert not leaver.receiver.poll(300) and not other.sender.poll(0)
    assert daemon.get_metric("rigstate_frames_total", rig="leaver") == 1


def test_rig_belongs_to_first_client_across_restarts_unless_configured(tmp_path):
    keys.make_keys(tmp_path / "keys", ["first", "second"])
    first, second = (load_curve_options(tmp_path / "keys", name) for name in ("first", "second"))
    frames = encode_messages(simulate_rig_log())
    forged = [(frames[0][0], b'{"time": %d}' % (time.time() + 17 * 3600 + step_s)) for step_s in (0, 5)]
    for index in range(2):  # each daemon is killed
        with DaemonProcess(tmp_path, "--keys", tmp_path / "keys") as daemon, connect_client(daemon, first) as owner:
            if not index:
                owner.exchange(frames[:5])
            with connect_client(daemon, second) as intruder:
                intruder.send(forged)
                wait_until(lambda: daemon.get_metric("rigstate_frames_rejected_total", reason="not_owner") == 2)
            assert owner.exchange([frames[5 + index]]) and "belongs to client first" in daemon.log
    with (
        DaemonProcess(tmp_path, "--keys", tmp_path / "keys", "--owner", "A*=second") as daemon,
        connect_client(daemon, second) as new_owner,
    ):
        assert new_owner.exchange(frames[7:8]) and daemon.get_metric("rigstate_frames_total") == 8


@pytest.mark.slow
def test_stop_does_not_abort_while_rejected_sources_retry(tmp_path):
    keys.make_keys(tmp_path / "keys", ["removed"])
    (tmp_path / "keys/allowed/removed.key").unlink()
    endpoints = [reserve_endpoint() for _ in range(30)]
    settings = f"Settings(subscribe={tuple(endpoints)}, publish='tcp://127.0.0.1:*', keys=Path('keys'))"
    with ExitStack() as stack:
        for endpoint in endpoints:
            stack.enter_context(open_socket(zmq.XPUB, endpoint, True, load_curve_options(tmp_path / "keys", "removed")))
        result = subprocess.run([sys.executable, "-c", OPEN_AND_CLOSE % settings], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr[-500:]


@pytest.fixture
def two_keys(tmp_path):
    """A list that allows the first key alone, the file that it is in, and each key with its certificate."""
    keys.make_keys(tmp_path, ["old", "new"])
    old, new = tmp_path / "allowed/old.key", tmp_path / "allowed/new.key"
    pairs = [(zmq.auth.load_certificate(path)[0], path.read_bytes()) for path in (old, new)]
    new.unlink()
    return keys.AllowList(tmp_path, lambda key: None), old, *pairs


def test_overwritten_key_is_rejected(two_keys):
    allowed, path, (old, _), (new, certificate) = two_keys
    assert [allowed.callback(keys.DOMAIN, key) for key in (old, new)] == [True, False]
    before = path.stat().st_ctime_ns
    wait_until(lambda: path.write_bytes(certificate) and path.stat().st_ctime_ns > before)  # its clock may be coarse
    assert [allowed.callback(keys.DOMAIN, key) for key in (old, new)] == [False, True]


def test_key_is_accepted_after_attempt_during_its_copy(two_keys):
    allowed, path, _, (new, certificate) = two_keys
    with path.with_name("new.key").open("wb") as copy:
        assert not allowed.callback(keys.DOMAIN, new)
        copy.write(certificate)
    assert allowed.callback(keys.DOMAIN, new)


def test_secrets_are_private_and_keys_are_never_replaced(key_directory):
    before = {path: path.read_bytes() for path in key_directory.rglob("*.key*")}
    assert keys.make_keys(key_directory, ["client", "stranger"]) == []
    assert {path: path.read_bytes() for path in key_directory.rglob("*.key*")} == before
    assert {path.stat().st_mode & 0o777 for path in key_directory.glob("*.key_secret")} == {0o600}


@pytest.mark.parametrize("name", ["server", "../elsewhere", ""])
def test_invalid_client_name_is_rejected(tmp_path, name):
    with pytest.raises(RigstateError, match="cannot name a client"):
        keys.make_keys(tmp_path, [name])


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "127.0.0.1.example.org"])
def test_binding_beyond_loopback_needs_keys_or_insecure(host):
    with pytest.raises(RigstateError, match="--insecure"):
        parse_endpoint(f"tcp://{host}:5755", binds=True, may_expose=False)
    assert parse_endpoint(f"tcp://{host}:5755", binds=True, may_expose=True).binds


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:5755", "tcp://localhost:5755", "tcp://[::1]:*", "ipc://frames"])
def test_loopback_needs_neither_keys_nor_insecure(address):
    assert parse_endpoint(address, binds=True, may_expose=False).binds
