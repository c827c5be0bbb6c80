import json
from contextlib import closing
from dataclasses import replace
from http import HTTPStatus
from urllib.parse import urlencode

import numpy as np
import psutil
import pytest

from rigstate.filters.drilling.channels import HOOKLOAD
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.console.fleet_data import MAX_LISTED_RIGS
from rigstate.monitor.console.routes import Console
from rigstate.monitor.http_server import serve_http
from rigstate.monitor.metrics.daemon_metrics import DaemonMetrics
from rigstate.monitor.settings import Settings
from rigstate.workflows.console_report import render_console_report
from tests.support.daemon_clients import (
    connect_client,
    encode_messages,
    make_generic_model,
    simulate_rig_log,
    wait_until,
)
from tests.support.daemon_process import DaemonProcess
from tests.support.fleets import NOW, make_fleet, make_frames

LOG = simulate_rig_log(hours=8)


@pytest.fixture
def fleet():
    fleet = make_fleet(max_rigs=1000)
    fleet.update(make_frames(LOG.rows(slice(500))), NOW)
    return fleet


@pytest.fixture
def console(tmp_path, fleet):
    with closing(
        Console(fleet, Settings(data=tmp_path, console_host=("Rigs.example",)), render_console_report)
    ) as console:
        yield console


def get_json(console, path, **parameters):
    response = console.handle(path, urlencode(parameters), "localhost")
    assert response.status == HTTPStatus.OK
    return json.loads(b"".join(response.chunks))


@pytest.mark.parametrize("host", ["localhost:9755", "127.0.0.1:9755", "[::1]:9755", "rigs.example", "RIGS.example:443"])
def test_own_host_names_are_served(console, host):
    assert console.handle("/", "", host).status == HTTPStatus.OK


@pytest.mark.parametrize("host", ["", "other.example", "localhost.other.example", "127.0.0.1.other.example", "[::1"])
def test_other_host_names_are_rejected(console, host):
    assert console.handle("/api/fleet", "", host).status == HTTPStatus.MISDIRECTED_REQUEST


@pytest.mark.parametrize(
    ("target", "status"),
    [
        ("/static/../routes.py", 404),
        ("/api/rig?rig=B", 404),
        ("/api/fleet?units=si", 400),
        ("/api/history?rig=A&start=0&end=1e9", 400),
        ("/api/history?rig=A&start=nan&end=5", 400),
        ("/api/morning-report?rig=A&day=yesterday", 400),
        ("/api/morning-report?rig=A&day=2026-03-01&zone=Mars/Olympus", 400),
        ("/api/morning-report?rig=A&day=2020-01-01", 400),
    ],
)
def test_bad_request_gets_an_error_status(console, target, status):
    path, _, query = target.partition("?")
    assert console.handle(path, query, "localhost").status == status


@pytest.mark.parametrize(
    ("host", "setting", "is_served"),
    [("127.0.0.1", None, True), ("127.0.0.1", False, False), ("0.0.0.0", None, False), ("0.0.0.0", True, True)],
)
def test_console_is_on_by_default_only_on_loopback(console, host, setting, is_served):
    with serve_http(f"{host}:0", DaemonMetrics(), list, console, setting) as (_, console_url):
        assert (console_url is not None) == is_served


def test_fleet_response_is_bounded_and_search_reaches_every_rig(console, fleet):
    for number in range(300):
        fleet.update(make_frames(replace(LOG, rig=f"rig-{number}").rows(slice(1))), NOW)
    data = get_json(console, "/api/fleet")
    assert (data["rig_count"], len(data["rigs"])) == (301, MAX_LISTED_RIGS)
    assert [status["rig"] for status in get_json(console, "/api/fleet", search="G-99")["rigs"]] == ["rig-99"]


def test_generic_model_has_pages_without_rig_tables(tmp_path):
    model = make_generic_model()
    fleet = make_fleet(model)
    fleet.update(make_frames(SensorLog("mast", LOG.time[:3], np.ones((3, 2)), model.columns)), NOW)
    data = get_json(Console(fleet, Settings(data=tmp_path), render_console_report), "/api/rig", rig="mast")
    assert data["values"] == dict.fromkeys(model.columns, 1)
    assert data["status"]["activity"] in model.classes


@pytest.mark.slow
def test_history_joins_archive_and_journal_and_keeps_a_spike(tmp_path):
    log = replace(LOG, values=LOG.values.copy())
    log.values[1234, HOOKLOAD] = 4321.0
    messages = encode_messages(log)

    def read_history(start, end):
        return json.loads(daemon.get(f"/api/history?rig=A&start={start}&end={end}"))

    with DaemonProcess(tmp_path, "--checkpoint-every", 1) as daemon, connect_client(daemon) as client:
        client.exchange(messages[:5000])
        wait_until(lambda: list(daemon.data.glob("*Z.parquet")))
        client.exchange(messages[5000:])
        assert read_history(log.time[4900], log.time[5100])["times"] == log.time[4900:5100].tolist()
        whole = read_history(log.time[0], log.time[-1] + 1)
    assert len(whole["times"]) < 3010
    assert max(whole["values"]["hookload_kn"]) == 4321


@pytest.mark.slow
def test_worker_ends_when_the_daemon_is_killed(tmp_path):
    with DaemonProcess(tmp_path) as daemon, connect_client(daemon) as client:
        client.exchange(encode_messages(LOG)[:10])
        daemon.get(f"/api/history?rig=A&start={LOG.time[0]}&end={LOG.time[9]}")
        children = psutil.Process(daemon.process.pid).children()
    assert children
    wait_until(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
