"""Frames a second through `rigstate serve` with its default settings, against a bare pyzmq loop.

Each contender has one core for all its threads and children, and the load comes from the other cores. The daemon is
timed to its last prediction, and again to the end of a clean stop, when every frame is in the Parquet archive.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import pyarrow.dataset
import zmq

from benchmarks.daemon_load import SimulatedFleet, connect
from benchmarks.timing import print_table
from tests.support.daemon_process import DaemonProcess, make_affinity_setter

TARGET = 0.7
RIGS = 100
_BURST, _IN_FLIGHT = 1000, 20_000  # frames


def time_round_trips(messages, frames_endpoint, output_endpoint):
    send = zmq.backend.Socket.send
    with zmq.Context() as context:
        sender, receiver = connect(context, frames_endpoint, output_endpoint)
        with sender, receiver:
            start = time.perf_counter()
            for first in range(0, len(messages) + _IN_FLIGHT, _BURST):
                for topic, body in messages[first : first + _BURST]:
                    send(sender, topic, 2)
                    send(sender, body)
                for _ in range(2 * _BURST if first >= _IN_FLIGHT else 0):
                    receiver.recv()
            return time.perf_counter() - start


def time_bare_loop(messages, decoder, core):
    command = [sys.executable, "-m", "benchmarks.peers.bare_loop", decoder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=make_affinity_setter(core)) as loop:
        try:
            return time_round_trips(messages, *loop.stdout.readline().split())
        finally:
            loop.kill()


def time_daemon(messages, core):
    with (
        tempfile.TemporaryDirectory() as directory,
        DaemonProcess(directory, preexec_fn=make_affinity_setter(core)) as daemon,
    ):
        classified = time_round_trips(messages, daemon.frames, daemon.output)
        stopping = time.perf_counter()
        daemon.stop()
        archived = classified + time.perf_counter() - stopping
        assert pyarrow.dataset.dataset(daemon.data).count_rows() == len(messages)
        return classified, archived


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    frames, repeats = (40_000, 1) if parser.parse_args().quick else (1_000_000, 2)
    cores = os.sched_getaffinity(0)
    core = {max(cores)}
    os.sched_setaffinity(0, cores - core or core)
    messages = list(map(SimulatedFleet(RIGS).make_message, range(frames)))

    runs = [
        (
            time_bare_loop(messages, "json", core),
            time_bare_loop(messages, "msgspec", core),
            *time_daemon(messages, core),
        )
        for _ in range(repeats)
    ]
    plain, fast, classified, archived = (frames / min(seconds) for seconds in zip(*runs, strict=True))
    rows = [
        ("bare loop, json.loads", plain, 1.0, plain / fast, ""),
        ("bare loop, msgspec", fast, fast / plain, 1.0, ""),
        ("rigstate serve, classified and journalled", classified, classified / plain, classified / fast, TARGET),
        ("rigstate serve, archived and stopped", archived, archived / plain, archived / fast, TARGET),
    ]
    header = ("", "frames a second", "x json loop", "x msgspec loop", "target")
    print_table(f"{frames:,} frames of {RIGS} rigs, nine channels, one core", header, rows)


if __name__ == "__main__":
    main()
