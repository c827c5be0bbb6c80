"""How fleet replay scales from one Dask worker to two, and from one local core to all. Needs two free cores.

python -m benchmarks.fleet [--quick]
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from distributed import Client, LocalCluster

from benchmarks.timing import measure_best_seconds, pin_to_one_core, print_table
from rigstate.core.arrow import from_seconds
from rigstate.replay.simulator import RigKind, simulate
from rigstate.replay.tables import write_table


def write_logs(directory, count, hours):
    paths = [directory / f"rig-{seed}.csv" for seed in range(count)]
    for seed, path in enumerate(paths):
        log = simulate(seed, hours, RigKind(period=5)).log
        channels = dict(zip(log.columns, log.values.round(2).T, strict=True))
        write_table(path, pa.table({"time": from_seconds(log.time), **channels}))
    return paths


def start_cluster(stack, workers):
    """Each worker is pinned to one core, as if it were a machine; otherwise one worker's reader would use them all."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False}}
    cluster = stack.enter_context(LocalCluster(n_workers=workers, dashboard_address="127.0.0.1:0", **options))
    with Client(cluster) as client:
        for address, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
            client.run(pin_process, core, workers=[address])
    return cluster.scheduler_address


def pin_process(core):
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def run_replay(paths, directory, *options, is_cold=True, preexec_fn=None):
    for path in paths if is_cold else ():
        path.touch()  # so that its cached result is stale
    command = [
        sys.executable,
        "-m",
        "rigstate",
        "replay",
        *paths,
        "--connections",
        directory / "connections.csv",
        *options,
    ]
    subprocess.run(command, check=True, capture_output=True, preexec_fn=preexec_fn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    count, hours = (4, 24) if parser.parse_args().quick else (16, 480)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        run = partial(run_replay, write_logs(directory, count, hours), directory)
        jobs = {
            "Dask, one worker": partial(run, "--scheduler", start_cluster(stack, 1)),
            "Dask, two workers": partial(run, "--scheduler", start_cluster(stack, 2)),
            "local, one core": partial(run, preexec_fn=pin_to_one_core),
            f"local, {len(os.sched_getaffinity(0))} cores": run,
            "rerun, all cached": partial(run, is_cold=False),
        }
        seconds = measure_best_seconds(*jobs.values(), repeats=1)
    speedups = ["", seconds[0] / seconds[1], "", seconds[2] / seconds[3], seconds[3] / seconds[4]]
    print_table(
        f"`rigstate replay` of {count} CSV logs of {hours * 720:,} rows, with hindsight, as a whole process",
        ["", "seconds", "times as fast as the row above", "target"],
        zip(jobs, seconds, speedups, ["", 1.7, "", "", ""], strict=True),
    )


if __name__ == "__main__":
    main()
