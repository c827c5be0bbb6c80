"""Runs 10,000 rigs at a frame every 5 s, with the archive and checkpoints on, a scrape every 15 s and five consoles.

Latency runs from just before a frame is sent until its prediction has been received. Memory is that of the daemon
and its child processes; growth compares the daemon's own in the last quarter of the run with that in the second.
"""

import argparse
import json
import os
import re
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pyarrow.dataset
import zmq

from benchmarks.daemon_load import PERIOD_S, SimulatedFleet, connect
from benchmarks.timing import print_table
from tests.support.daemon_process import DaemonProcess, make_affinity_setter

SCRAPE_EVERY_S = 15.0
CONSOLE_POLL_S = 2.0
TARGETS = {
    "frames": "",
    "frames lost": "0",
    "median ms": "",
    "99% ms": "25",
    "worst ms": "",
    "slowest scrape s": "1",
    "slowest fleet page s": "",
    "peak MB": "1,500",
    "growth MB": "flat",
}


def measure_latency(daemon, rigs, seconds):
    """Return the latency of each classified frame, and the number sent. Predictions keep the frames' order."""
    rate = len(rigs.topics) / PERIOD_S
    total = round(seconds * rate)
    sent_at, received_at, sent, received = np.empty(total), np.empty(total), 0, 0
    with zmq.Context() as context:
        sender, receiver = connect(context, daemon.frames, daemon.output)
        with sender, receiver:
            start = time.perf_counter()
            while received < total and (elapsed := time.perf_counter() - start) < seconds + 10:
                while sent < min(elapsed * rate, total):
                    message = rigs.make_message(sent)
                    sent_at[sent] = time.perf_counter()
                    sender.send_multipart(message)
                    sent += 1
                receiver.poll(1)
                while receiver.poll(0):
                    receiver.recv_multipart()
                    received_at[received] = time.perf_counter()
                    received += 1
    return received_at[:received] - sent_at[:received], total


def time_scrapes(daemon, ended):
    times = []
    while not ended.wait(SCRAPE_EVERY_S):
        start = time.perf_counter()
        daemon.get("/metrics")
        times.append(time.perf_counter() - start)
    return times


def poll_console(daemon, ended, shows_rig):
    """Make the requests of an open console page, and return the longest that one for its state took."""
    slowest_s = 0.0
    while not ended.wait(CONSOLE_POLL_S):
        start = time.perf_counter()
        rigs = json.loads(daemon.get("/api/fleet?search=" + "77" * shows_rig))["rigs"]
        slowest_s = max(slowest_s, time.perf_counter() - start)
        if shows_rig and rigs:
            end = datetime.fromisoformat(rigs[0]["time"]).timestamp() + 1
            query = urlencode({"rig": rigs[0]["rig"], "start": end - 3 * 3600, "end": end})
            daemon.get(f"/api/rig?{query}"), daemon.get(f"/api/history?{query}")
    return slowest_s


def sample_memory(pid, ended):
    """Megabytes resident, (samples, 2): of the daemon, and of its children."""
    samples = []
    while not ended.wait(0.25):
        with suppress(OSError):  # a thread or a child has just ended
            tasks = Path(f"/proc/{pid}/task").glob("*/children")
            children = [child for task in tasks for child in task.read_text().split()]
            samples.append((read_resident_mb(pid), sum(map(read_resident_mb, children))))
    return np.array(samples)


def read_resident_mb(pid):
    match = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(match[1]) / 1024 if match else 0.0


def run_fleet(rigs, seconds, cores):
    ended = threading.Event()
    with (
        tempfile.TemporaryDirectory() as directory,
        DaemonProcess(directory, preexec_fn=make_affinity_setter(cores)) as daemon,
        ThreadPoolExecutor(8) as observers,
    ):
        scrapes = observers.submit(time_scrapes, daemon, ended)
        consoles = [observers.submit(poll_console, daemon, ended, index < 2) for index in range(5)]
        sampling = observers.submit(sample_memory, daemon.process.pid, ended)
        try:
            latency, sent = measure_latency(daemon, rigs, seconds)
        finally:
            ended.set()
        slowest_scrape, memory = max(scrapes.result()), sampling.result()
        slowest_page = max(console.result() for console in consoles)
        daemon.stop()
        lost = sent - min(len(latency), pyarrow.dataset.dataset(daemon.data).count_rows())
    quarters = [np.median(quarter) for quarter in np.array_split(memory[:, 0], 4)]
    growth = quarters[3] - quarters[1]
    milliseconds = np.percentile(latency, (50, 99, 100)) * 1000
    return f"{sent:,}", lost, *milliseconds, slowest_scrape, slowest_page, memory.sum(axis=1).max(), growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10.0, help="for each run")
    parser.add_argument("--rigs", type=int, default=10_000)
    parser.add_argument("--only", choices=("pinned", "unpinned"))
    parser.add_argument("--quick", action="store_true", help="20 seconds for each run")
    options = parser.parse_args()
    seconds = 20.0 if options.quick else max(60 * options.minutes, 20.0)
    runs = {"pinned": {max(os.sched_getaffinity(0))}, "unpinned": None}
    rigs = SimulatedFleet(options.rigs)
    rows = [(name, *run_fleet(rigs, seconds, cores)) for name, cores in runs.items() if options.only in (None, name)]
    title = f"{options.rigs:,} rigs, a frame every {PERIOD_S:g} s for {seconds / 60:.3g} minutes"
    print_table(title, ("", *TARGETS), [*rows, ("target", *TARGETS.values())])


if __name__ == "__main__":
    main()
