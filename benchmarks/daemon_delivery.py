"""Frames a second from `rigstate feed` into `rigstate serve`, directly and over a link with a 600 ms round trip.

Each run is timed from the daemon's first prediction to its last, so that start-up is excluded. `--baseline` names the
`rigstate` executable of another version, which is timed on the direct link too.
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import zmq

from benchmarks.timing import print_table
from tests.support.daemon_clients import open_socket, simulate_rig_log, write_logs
from tests.support.daemon_process import RIGSTATE, DaemonProcess
from tests.support.tcp_proxy import TcpProxy

BYTES_PER_S = 1e6
ROUND_TRIP_S = 0.6


def measure_rate(program, log_path, frame_count, **link):
    """Return frames a second, and the fraction of the bandwidth that was used if `link` has a proxy's options."""
    with ExitStack() as stack:
        daemon = stack.enter_context(DaemonProcess(stack.enter_context(tempfile.TemporaryDirectory()), program=program))
        receiver = stack.enter_context(open_socket(zmq.SUB, daemon.output))
        proxy = stack.enter_context(TcpProxy(daemon.frames, **link)) if link else None
        command = [*program, "feed", log_path, "--speed", "max", "--connect", proxy.endpoint if link else daemon.frames]
        stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        receiver.recv_multipart()
        start = time.perf_counter()
        for _ in range(2 * (frame_count - 1)):
            receiver.recv()
        elapsed_s = time.perf_counter() - start
        return frame_count / elapsed_s, proxy.forwarded_bytes / elapsed_s / BYTES_PER_S if link else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", metavar="EXECUTABLE")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    log = simulate_rig_log(hours=24 if options.quick else 400)
    short_log = log.rows(slice(50_000))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        path = write_logs(Path(directory), log)
        if options.baseline:
            rows.append(("baseline, direct", *measure_rate((options.baseline,), path, len(log))))
        rows.append(("direct", *measure_rate(RIGSTATE, path, len(log))))
        path = write_logs(Path(directory), short_log)
        for round_trip_s in (0.0, ROUND_TRIP_S):
            rate = measure_rate(RIGSTATE, path, len(short_log), delay_s=round_trip_s / 2, bytes_per_s=BYTES_PER_S)
            rows.append((f"{BYTES_PER_S / 1e6:g} MB/s, round trip of {round_trip_s * 1000:.0f} ms", *rate))
    print_table(f"feed into serve, {len(log):,} frames", ("", "frames a second", "fraction of bandwidth"), rows)


if __name__ == "__main__":
    main()
