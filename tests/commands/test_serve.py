import os
import random
import resource
import signal
import socket
import time
from dataclasses import replace
from datetime import datetime
from urllib.error import HTTPError

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import zmq

from rigstate.api.model_files import load_model, save_model
from rigstate.filters.classifier import Classifier
from rigstate.filters.drilling.activities import ACTIVITIES
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stands import STANDS
from rigstate.filters.pipeline import Pipeline
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.daemon import Daemon
from rigstate.monitor.settings import Settings
from rigstate.monitor.storage.event_store import read_events
from rigstate.replay.readers import read_logs
from rigstate.workflows.console_report import render_console_report
from tests.support.daemon_clients import (
    TIMEOUT_S,
    Client,
    compute_expected_predictions,
    connect_client,
    encode_messages,
    extract_archived_predictions,
    extract_prediction,
    make_generic_model,
    open_socket,
    read_archive,
    receive_messages,
    reserve_endpoint,
    run_command,
    simulate_rig_log,
    start_command,
    wait_until,
    write_logs,
)
from tests.support.daemon_process import FREE_PORTS, DaemonProcess


def test_real_log_at_max_speed_gives_same_predictions_as_replay(real_data, tmp_path):
    log, frames, output = real_data / "volve/F-10_4.parquet", reserve_endpoint(), reserve_endpoint()
    assert run_command("replay", log, "--live", "--out", tmp_path / "out.parquet").returncode == 0
    replayed = pq.read_table(tmp_path / "out.parquet")
    with (
        open_socket(zmq.SUB, output) as receiver,
        start_command("feed", log, "--speed", "max", "--connect", frames) as feed,
        DaemonProcess(tmp_path, "--listen", frames, "--publish", output) as daemon,
    ):
        received = receive_messages(receiver, pq.read_metadata(log).num_rows)
        seconds = {name: daemon.get_metric("rigstate_activity_seconds_total", activity=name) for name in ACTIVITIES}
        connection_s = daemon.get_metric("rigstate_connection_seconds_total", phase="weight_to_weight")
        stand_count = daemon.get_metric("rigstate_stands_total")
        assert feed.wait(60) == daemon.stop() == 0 and not receiver.poll(100)
    connections, stands = (read_events(daemon.data, kind, "F-10_4", 0, 2e9) for kind in (CONNECTIONS, STANDS))
    assert connection_s == connections["weight_to_weight_s"].sum() > 0 and stand_count == len(stands) > 0
    assert {message["topic"] for message in received} == {"activity/F-10_4/"}
    assert [datetime.fromisoformat(message["time"]) for message in received] == replayed["time"].to_pylist()
    assert (
        list(map(extract_prediction, received))
        == extract_archived_predictions(replayed)
        == extract_archived_predictions(read_archive(daemon.data))
    )

    steps, activity = np.diff(read_logs(log)[0].time), np.array(replayed["activity"].to_pylist()[:-1])
    assert seconds == pytest.approx({name: steps[(activity == name) & (steps <= 300)].sum() for name in ACTIVITIES})
    assert run_command("replay", daemon.data, "--live", "--out", tmp_path / "again.parquet").returncode == 0
    assert pq.read_table(tmp_path / "again.parquet").equals(replayed)


@pytest.mark.slow
def test_kills_lose_and_duplicate_no_published_prediction(tmp_path):
    logs = [simulate_rig_log(rig, hours=100, seed=seed) for seed, rig in enumerate("AB")]
    frames, output, rng = reserve_endpoint(), reserve_endpoint(), random.Random(0)
    flags = ("--listen", frames, "--publish", output, "--checkpoint-every", 0.15)
    published = []
    with (
        open_socket(zmq.SUB, output) as receiver,
        open_socket(zmq.XPUB, frames, options={zmq.XPUB_VERBOSE: 1}) as sender,
    ):
        unsent = (message for pair in zip(*map(encode_messages, logs), strict=True) for message in pair)
        for _ in range(20):
            with DaemonProcess(tmp_path, *flags):
                sender.recv()
                kill_at = time.monotonic() + rng.uniform(0.05, 0.9)
                while time.monotonic() < kill_at:
                    for _ in range(rng.randrange(1, 12)):
                        sender.send_multipart(next(unsent))
                    time.sleep(0.001)
        with DaemonProcess(tmp_path, *flags) as daemon:
            sender.recv()
            time.sleep(0.5)
            assert daemon.get_metric("rigstate_storage_errors_total") == 0 and daemon.stop() == 0
        while receiver.poll(200):
            published += receive_messages(receiver, 1)

    assert len(published) > 1000
    for log in logs:
        table = read_archive(daemon.data).filter(pc.field("rig") == log.rig)
        archived_rows = np.array(table["seq"].to_pylist(), int)
        assert (np.diff(archived_rows) > 0).all()
        assert extract_archived_predictions(table) == compute_expected_predictions(log.rows(archived_rows))
        archived = dict(zip(table["time"].to_pylist(), extract_archived_predictions(table), strict=True))
        for message in (message for message in published if message["topic"] == f"activity/{log.rig}/"):
            assert archived.pop(datetime.fromisoformat(message["time"])) == extract_prediction(message)


def test_restart_during_feed_loses_no_frame(tmp_path):
    log, frames = simulate_rig_log(hours=300), reserve_endpoint()
    with start_command("feed", write_logs(tmp_path, log), "--connect", frames, "--speed", "max") as feed:
        with DaemonProcess(tmp_path, "--listen", frames) as daemon:
            wait_until(lambda: daemon.get_metric("rigstate_rigs"))
            assert daemon.stop() == 0 and len(read_archive(daemon.data)) < len(log)
        with DaemonProcess(tmp_path, "--listen", frames) as daemon:
            assert feed.wait(120) == daemon.stop() == 0
    assert extract_archived_predictions(read_archive(daemon.data)) == compute_expected_predictions(log)


def test_stop_waits_for_frame_in_flight(tmp_path):
    """Simulates a distant sender, whose frame left before it saw the unsubscription."""
    with (
        DaemonProcess(tmp_path) as daemon,
        open_socket(zmq.XPUB, daemon.frames, options={zmq.XPUB_MANUAL: 1}) as sender,
    ):
        sender.recv()
        sender.subscribe(b"frame/")
        frame = encode_messages(simulate_rig_log())[0]
        daemon.process.terminate()
        assert sender.recv() == b"\x00frame/"
        time.sleep(0.4)
        sender.send_multipart(frame)
        assert daemon.process.wait(TIMEOUT_S) == 0
    assert len(read_archive(daemon.data)) == 1


def test_stop_counts_frames_left_after_drain_timeout(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("rigstate.monitor.daemon._DRAIN_TIMEOUT_S", 0.0)
    frames, burst = reserve_endpoint(), encode_messages(simulate_rig_log(hours=8))
    settings = Settings(listen=frames, publish=reserve_endpoint(), metrics=":0", data=tmp_path)
    with (
        open_socket(zmq.XPUB, frames) as sender,
        Daemon(settings, lambda: Pipeline(Classifier(load_model())), render_console_report) as daemon,
    ):

        def flood_and_stop(state):
            if state == "READY=1":
                sender.recv()
                Client(sender, None).send(burst)
                daemon.stop()

        monkeypatch.setattr("rigstate.monitor.systemd.notify", flood_and_stop)
        daemon.run()
    assert daemon.unsaved_count == len(burst) and f"{len(burst):,} frames could not be saved" in caplog.text


def test_stop_with_unsaved_events_exits_non_zero(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/_events.sqlite").write_text("not a database")
    with DaemonProcess(tmp_path) as daemon, connect_client(daemon) as client:
        client.exchange(encode_messages(simulate_rig_log()))
        assert daemon.stop() == 1 and "events could not be saved" in daemon.log


def test_particle_filter_resumes_after_kill_and_counts_gap(tmp_path):
    log, flags = simulate_rig_log(), ("--method", "particle", "--particles", 30)
    with DaemonProcess(tmp_path, *flags) as daemon, connect_client(daemon) as client:
        predictions = client.exchange(encode_messages(log)[:300])
    with DaemonProcess(tmp_path, *flags) as daemon, connect_client(daemon) as client:
        predictions += client.exchange(encode_messages(log)[310:600])
        assert (daemon.get_metric("rigstate_gaps_total"), daemon.get_metric("rigstate_frames_missed_total")) == (1, 10)
    assert list(map(extract_prediction, predictions)) == compute_expected_predictions(
        log.rows(np.r_[0:300, 310:600]), method="particle", particles=30
    )


def test_generic_model_uses_its_own_columns_and_classes(tmp_path):
    model = make_generic_model()
    log = SensorLog("mast", 1e9 + np.arange(50.0), np.random.default_rng(0).normal(size=(50, 2)), model.columns)
    save_model(model, tmp_path / "weather.json")
    with DaemonProcess(tmp_path, "--model", tmp_path / "weather.json") as daemon, connect_client(daemon) as client:
        predictions = client.exchange(encode_messages(log))
        assert sum(daemon.get_metric("rigstate_activity_seconds_total", activity=name) for name in model.classes) == 49
    assert (
        list(map(extract_prediction, predictions)) == compute_expected_predictions(log, model)
        and tuple(predictions[0]["probabilities"]) == model.classes
    )


def test_sighup_loads_valid_model_and_keeps_current_on_error(tmp_path):
    path, model, frames = tmp_path / "model.json", load_model(), encode_messages(simulate_rig_log(hours=48))
    save_model(model, path)
    (tmp_path / "serve.toml").write_text('model = "model.json"')
    with DaemonProcess(tmp_path, "--config", tmp_path / "serve.toml") as daemon, connect_client(daemon) as client:
        path.write_text("{")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "the model in use is kept" in daemon.log)
        assert (
            list(map(extract_prediction, client.exchange(frames[:100])))
            == compute_expected_predictions(simulate_rig_log(hours=48))[:100]
        )

        only_other = np.eye(5)[[4] * 5]
        save_model(replace(model, live=model.live._replace(initial=only_other[0], transition=only_other)), path)
        daemon.process.send_signal(signal.SIGHUP)
        sent = 100
        while "loaded the new model" not in daemon.log:
            client.exchange(frames[sent : sent + 2])
            sent += 2
        assert {message["activity"] for message in client.exchange(frames[sent : sent + 500])} <= {"other", "unknown"}
        assert [daemon.get_metric("rigstate_model_reloads_total", result=r) for r in ("success", "failure")] == [1, 1]
        assert daemon.stop() == 0
    assert len(read_archive(daemon.data)) == sent + 500


def test_sighup_during_start_up_is_deferred(tmp_path):
    os.mkfifo(tmp_path / "serve.toml")
    starting = DaemonProcess(tmp_path, "--config", tmp_path / "serve.toml")
    with (tmp_path / "serve.toml").open("w"):  # the daemon is reading its settings
        starting.process.send_signal(signal.SIGHUP)
        (tmp_path / "empty.toml").touch()
        (tmp_path / "empty.toml").replace(tmp_path / "serve.toml")
    with starting as daemon:
        wait_until(lambda: "loaded the new model" in daemon.log)


def test_classification_continues_on_full_disk_and_archive_catches_up(tmp_path):
    log = simulate_rig_log()
    with DaemonProcess(tmp_path, "--checkpoint-every", 0.2) as daemon, connect_client(daemon) as client:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        assert list(map(extract_prediction, client.exchange(encode_messages(log)))) == compute_expected_predictions(log)
        wait_until(lambda: daemon.get_metric("rigstate_storage_failing", part="checkpoint"))
        assert daemon.get_metric("rigstate_storage_failing", part="journal") and "the journal failed" in daemon.log
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        wait_until(lambda: not daemon.get_metric("rigstate_storage_failing"))
        assert daemon.stop() == 0
    assert extract_archived_predictions(read_archive(daemon.data)) == compute_expected_predictions(log)


def test_health_checks_systemd_and_directory_lock(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        with DaemonProcess(tmp_path, "--metrics", ":0") as daemon:
            assert daemon.http.startswith("http://127.0.0.1:")
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            assert (daemon.get("/healthz"), daemon.get("/readyz")) == (b"healthy\n", b"ready\n")
            assert b"_created" not in daemon.get("/metrics")
            with pytest.raises(HTTPError, match="404"):
                daemon.get("/elsewhere")
            second = run_command("serve", "--data", daemon.data, *FREE_PORTS)
            assert second.returncode == 2 and "another daemon is using this directory" in second.stderr


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (("--listen", "5755"), "write tcp://HOST:PORT"),
        (("--publish", "tcp://192.0.2.1:5756"), "--insecure"),
        (("--metrics", "everywhere"), "write HOST:PORT"),
        (("--keys", "nowhere"), "rigstate keys"),
        (("--model", "absent.json"), "absent.json"),
        (("--owner", "A-1"), "RIG=CLIENT"),
        (("--keep-days", "0"), "keep-days"),
    ],
)
def test_invalid_option_gives_one_line_error(tmp_path, flags, expected_message):
    result = run_command("serve", *FREE_PORTS, *flags, cwd=tmp_path)
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and expected_message in result.stderr
