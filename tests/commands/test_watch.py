import json
import subprocess
from datetime import UTC, datetime

import zmq
from rich.console import Console

from rigstate.monitor.clients.status_table import StatusTable
from rigstate.monitor.status.message import ActiveWarning, RigStatus
from rigstate.monitor.wire import ActivityMessage
from tests.support.daemon_clients import (
    connect_client,
    encode_messages,
    open_socket,
    reserve_endpoint,
    simulate_rig_log,
    start_command,
)
from tests.support.daemon_process import DaemonProcess

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def render_lines(table):
    console = Console(width=80)
    with console.capture() as output:
        console.print(table.render(height=24))
    return output.get().splitlines()


def make_status(rig, warnings=()):
    return RigStatus(
        rig, NOON, 1.0, "tripping_out", 420.0, 0.9, "pulling_out", "tripping_out", 2889.0, 3048.0, [], warnings
    )


def test_pipe_gets_each_change_of_the_selected_rig_and_then_its_silence():
    endpoint = reserve_endpoint()
    with (
        open_socket(zmq.XPUB, endpoint, binds=True) as daemon,
        start_command("watch", endpoint, "--rig", "rig1", "--stale-after", 2, stdout=subprocess.PIPE) as watch,
    ):
        assert len({daemon.recv() for _ in range(3)}) == 3
        daemon.send_multipart([b"activity/rig1/", b"not JSON"])
        for second, (rig, activity) in enumerate([(1, "drilling"), (10, "other"), (1, "drilling"), (1, "connection")]):
            message = {"time": f"2026-03-01T10:00:0{second}Z", "activity": activity, "state": "static"}
            daemon.send_multipart([b"activity/rig%d/" % rig, json.dumps({**message, "probabilities": {}}).encode()])
        assert [watch.stdout.readline().split()[1:5] for _ in range(3)] == [
            ["10:00:00", "rig1", "drilling", "static"],
            ["10:00:03", "rig1", "connection", "static"],
            ["10:00:03", "rig1", "unknown", "silent"],
        ]


def test_watch_opened_after_the_feed_stopped_starts_from_the_daemons_state(tmp_path):
    with DaemonProcess(tmp_path) as daemon, connect_client(daemon) as client:
        last = client.exchange(encode_messages(simulate_rig_log())[:300])[-1]
        for _ in range(2):
            with start_command("watch", daemon.output, stdout=subprocess.PIPE) as watch:
                assert watch.stdout.readline().split()[1:4] == [last["time"][11:19], "A", last["activity"]]


def test_table_fits_the_terminal():
    table = StatusTable(stale_after=90)
    for number in range(100):
        table.add_prediction(f"rig-{number}", ActivityMessage(NOON, "drilling", "static", {}))
    lines = render_lines(table)
    assert len(lines) <= 24
    assert "100 drilling; 83 more rigs" in "".join(lines)


def test_table_shows_duration_operation_and_depths():
    table = StatusTable(stale_after=90, unit_system="field")
    table.add_status(make_status("A"))
    assert render_lines(table)[3].split()[:5] == ["A", "tripping_out", "0:07:00", "tripping_out", "9,478/10,000"]


def test_rig_with_a_warning_comes_first_and_its_name_stays_text():
    table = StatusTable(stale_after=90)
    table.add_status(make_status("A"))
    table.add_status(make_status("[bold]Z\x1b", [ActiveWarning(NOON, "overpull", "high", "Overpull 28 t")]))
    lines = render_lines(table)
    assert lines[3].split()[0] == "[bold]Z?"
    assert lines[-1].split()[2:] == ["[bold]Z?", "high", "warning:", "Overpull", "28", "t"]
