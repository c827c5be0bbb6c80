"""The demo: simulator -> feed -> daemon -> live table, and then the daemon's archive -> report."""

import logging
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from rigstate.api.model_files import load_model
from rigstate.core.output_files import check_output_path
from rigstate.filters.classifier import Classifier
from rigstate.filters.pipeline import Pipeline
from rigstate.filters.sensor_log import SensorLog
from rigstate.monitor.clients.feeder import feed_logs
from rigstate.monitor.clients.status_table import StatusTable
from rigstate.monitor.clients.watcher import Watcher
from rigstate.monitor.daemon import Daemon
from rigstate.monitor.logging_config import log_to_stderr
from rigstate.monitor.network.publisher import Publisher
from rigstate.monitor.network.sockets import Endpoint
from rigstate.monitor.settings import STALE_AFTER_S, Settings
from rigstate.replay import job
from rigstate.replay.outputs import OutputOptions, write_outputs
from rigstate.replay.simulator import SHOWCASE_FAULTS, simulate
from rigstate.workflows.console_report import render_console_report

RIGS = ("Albatross", "Cormorant", "Fulmar", "Gannet")
HOURS = 3.0

_ANY_PORT = "tcp://127.0.0.1:*"
_SUBSCRIPTION_DELAY_S = 0.3


def run_demo(seconds: float, report: Path) -> None:
    """Feed simulated rigs to a daemon over `seconds` of wall time, and write the report of its archive to `report`."""
    check_output_path(report, (".html", ".htm"), ())
    log_to_stderr(logging.WARNING)
    print("Starting the daemon. The first run on a machine compiles its kernels, which can take a minute.", flush=True)
    model = load_model()
    logs = list(map(_simulate_rig, range(len(RIGS))))
    with tempfile.TemporaryDirectory(prefix="rigstate-demo-") as data:
        settings = Settings(listen=_ANY_PORT, publish=_ANY_PORT, metrics="127.0.0.1:0", data=Path(data))
        with Daemon(settings, lambda: Pipeline(Classifier(model)), render_console_report) as daemon:
            print(f"{len(RIGS)} simulated rigs, {HOURS:g} hours in {seconds:g} seconds; --seconds slows them down.")
            print(f"Open the console at {daemon.console_url}", flush=True)
            _show_live(daemon, logs, speed=HOURS * 3600 / seconds)
        print("\nFrom the daemon's archive:\n", flush=True)
        replay_settings = job.ReplaySettings(model, with_tracks=True)
        result = job.replay_source(Path(data), replay_settings)
    print(write_outputs(result, replay_settings, OutputOptions({"report": report})))
    print(f"\nThe report is in {report}")


def _simulate_rig(index: int) -> SensorLog:
    """The first rig has hole trouble."""
    faults = () if index else SHOWCASE_FAULTS
    return replace(simulate(index, HOURS, showcase=True, faults=faults, optional_channels=True).log, rig=RIGS[index])


def _show_live(daemon: Daemon, logs: list[SensorLog], speed: float) -> None:
    watcher = Watcher(Endpoint(daemon.output_address, binds=False), {})
    feeder_thread = threading.Timer(_SUBSCRIPTION_DELAY_S, _feed, (daemon.frame_addresses[0], logs, speed))
    feeder_thread.daemon = True
    with ThreadPoolExecutor(1) as background:
        daemon_future = background.submit(daemon.run)
        try:
            feeder_thread.start()
            watcher.show(StatusTable(STALE_AFTER_S), lambda: daemon_future.done() or not feeder_thread.is_alive())
        finally:
            daemon.stop()
    daemon_future.result()


def _feed(address: str, logs: list[SensorLog], speed: float) -> None:
    with Publisher(Endpoint(address, binds=False), {}) as publisher:
        feed_logs(publisher, logs, speed)
