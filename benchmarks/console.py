"""Seconds for each console request about a rig with a month of archive: the first time, and the best of three more."""

import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.timing import measure_best_seconds, print_table
from tests.support.daemon_clients import run_command, simulate_rig_log, write_logs
from tests.support.daemon_process import DaemonProcess

DAYS = 30
HISTORY_HOURS = 3, 24, 24 * DAYS


def list_requests(rig, end):
    yield "the fleet", "/api/fleet"
    yield "a rig's state", f"/api/rig?rig={rig}"
    for hours in HISTORY_HOURS:
        yield f"{hours} h of tracks", "/api/history?" + urlencode({"rig": rig, "start": end - 3600 * hours, "end": end})
    yield "a morning report", f"/api/morning-report?rig={rig}&day={datetime.fromtimestamp(end - 86400, UTC).date()}"


def time_request(daemon, path):
    start = time.perf_counter()
    response_kb = len(daemon.get(path)) / 1000
    return time.perf_counter() - start, *measure_best_seconds(partial(daemon.get, path), repeats=3), response_kb


def main():
    log = simulate_rig_log(hours=24 * DAYS)
    with tempfile.TemporaryDirectory() as directory:
        with DaemonProcess(directory) as daemon:
            run_command("feed", write_logs(Path(directory), log), "--speed", "max", "--connect", daemon.frames)
            daemon.stop()
        with DaemonProcess(directory) as daemon:
            rows = [(name, *time_request(daemon, path)) for name, path in list_requests(log.rig, log.time[-1])]
    print_table(f"Console requests, with {len(log):,} frames archived", ("", "first, s", "again, s", "kB"), rows)


if __name__ == "__main__":
    main()
