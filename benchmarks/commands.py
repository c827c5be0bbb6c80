"""Every command and public call as a whole process on one core, on a small and a large input, with peak memory.

Each stands beside a peer that does the same job or, where there is none, a floor: the imports and the reading that it
cannot do without. `serve` has benchmarks of its own, and here is only started, fed and stopped.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import pin_to_one_core, print_table

ROOT = Path(__file__).parents[1]
SMALL, LARGE, HUGE = 720, 1_000_000, 10_000_000  # rows; the small log is an hour

IMPORTS = "import numba, pyarrow.parquet, scipy.linalg"
FLOOR = "imports and pyarrow's reading", IMPORTS + ", pyarrow.csv; pyarrow.csv.read_csv('{log}')"
LIGHTGBM = (
    "pandas and LightGBM",
    "import lightgbm, numpy, pandas; pandas.read_csv('{log}');"
    "lightgbm.Booster(model_file='booster.txt').predict(numpy.load('{log}.npy'))",
)
TABLE = "import pandas, rigstate; log = pandas.read_csv('{log}'); data = log[['hookload_kn', 'flow_in_lpm']];"
HMMLEARN = (
    "hmmlearn",
    "import pandas, hmmlearn.hmm; data = pandas.read_csv('{log}')[['hookload_kn', 'flow_in_lpm']].to_numpy();"
    "hmmlearn.hmm.GaussianHMM(5, n_iter=10, tol=0, random_state=0).fit(data).predict_proba(data)",
)
COUPLES = "--couple couple --partner partner --time time --value rating"
COUPLES_FLOOR = "imports", IMPORTS

# Name, the job (a rigstate command line, or Python), what it stands beside, and the sizes.
CASES = [
    ("`--help`", "--help", ("`import typer`", "import typer.rich_utils"), [None]),
    ("`keys`", "keys keys-{run}", ("`import zmq`", "import zmq, typer"), [None]),
    ("`inspect`", "inspect {log}", FLOOR, [SMALL, LARGE]),
    ("`replay --live`", "replay {log} --live --out out.parquet", ("imports", IMPORTS), [SMALL]),
    ("`replay`", "replay {log} --out out.parquet", ("imports", IMPORTS), [SMALL]),
    ("`replay --live`", "replay {log} --live --out out.parquet", LIGHTGBM, [LARGE]),
    ("`replay --live`", "replay {log} --live --out out.parquet", None, [HUGE]),
    ("`replay`", "replay {log} --out out.parquet", LIGHTGBM, [LARGE]),
    ("`replay --report`", "replay {log} --report out.html", FLOOR, [SMALL, LARGE]),
    ("`score --live`", "score {log} --live", LIGHTGBM, [SMALL, LARGE]),
    ("`learn --start-from`", "learn {log} --start-from default --out ours.json", FLOOR, [SMALL, LARGE]),
    (
        "`feed` into `serve`",
        "from benchmarks.commands import feed_daemon as f; f('{log}', {run})",
        FLOOR,
        [SMALL, 100_000],
    ),
    ("`replay --morning-report`", "replay {log} --morning-report out.html", FLOOR, [SMALL, LARGE]),
    ("`rigstate.activities`", "import rigstate; rigstate.activities('{log}', live=True)", LIGHTGBM, [SMALL, LARGE]),
    (
        "`RigStream.update`",
        "import pyarrow.csv, rigstate; rig = rigstate.RigStream();"
        "[rig.update(frame) for frame in pyarrow.csv.read_csv('{log}').drop('activity').to_pylist()]",
        FLOOR,
        [SMALL, 100_000],
    ),
    (
        "`DLCM.fit`, `predict_proba`",
        TABLE + "rigstate.DLCM(latents=0, components=1, passes=10).fit(data, log.activity).predict_proba(data)",
        HMMLEARN,
        [SMALL, LARGE],
    ),
    ("`couples fit`", f"couples fit {{log}}.couples.csv {COUPLES} --out couples.json", COUPLES_FLOOR, [SMALL, 8000]),
    ("`couples evaluate`", f"couples evaluate {{log}}.couples.csv {COUPLES}", COUPLES_FLOOR, [SMALL]),
    ("`replay` of couples", "replay {log}.couples.csv --model couples.json", COUPLES_FLOOR, [SMALL, 8000]),
]


def feed_daemon(log, run):
    """Start a daemon, feed it a log flat out, and stop it."""
    rigstate, endpoint = [sys.executable, "-m", "rigstate"], f"ipc://frames-{run}"
    addresses = ["--listen", endpoint, "--publish", f"ipc://answers-{run}", "--metrics", "127.0.0.1:0"]
    with subprocess.Popen([*rigstate, "serve", *addresses, "--data", f"data-{run}"]) as daemon:
        try:
            subprocess.run([*rigstate, "feed", log, "--connect", endpoint, "--speed", "max"], check=True)
        finally:
            daemon.terminate()


def measure_process(job, directory, repeats, **options):
    """The best seconds and the peak megabytes. `job` makes the command from a number that no other run has."""
    best, peak = float("inf"), 0
    for _ in range(repeats):
        line = job(time.monotonic_ns())
        arguments = ["-c", line] if "import " in line else ["-m", "rigstate", *line.split()]
        with (directory / "output").open("w+") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, *arguments], cwd=directory, stdout=output, stderr=output, **options
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{line}\n{(directory / 'output').read_text()}")
        best, peak = min(best, time.perf_counter() - start), usage.ru_maxrss >> 10
    return best, peak


def generate_rows(cases, directory):
    peer_seconds = {}
    for name, job, peer, sizes in cases:
        for size in sizes:
            small, log = size in (None, SMALL), f"{size}.csv"
            quick = small and not name.startswith(("`couples", "`learn", "`demo"))
            seconds, peak = measure_process(lambda run: job.format(log=log, run=run), directory, 3 if quick else 1)  # noqa: B023
            compared = "", "", ""
            if peer:
                if (line := peer[1].format(log=log)) not in peer_seconds:
                    peer_seconds[line] = measure_process(lambda _: line, directory, 3 if small else 1)[0]
                compared = peer[0], peer_seconds[line], seconds / peer_seconds[line]
            yield name, f"{size:,}" if size else "", seconds, peak, *compared


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="only the cases whose names hold this")
    only = parser.parse_args().only
    cases = [case for case in CASES if only in case[0]]
    pin_to_one_core()
    os.environ["PYTHONPATH"] = str(ROOT)
    for package in ("filters", "learners", "monitor", "replay", "rigstate"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with TemporaryDirectory() as directory:
        # In a process of its own: a child's peak memory starts from its parent's.
        sizes = {str(size) for case in cases for size in case[3] if size}
        subprocess.run([sys.executable, "-m", "benchmarks.inputs", directory, *sizes], check=True)
        header = ("", "rows", "seconds", "peak MB", "beside", "its seconds", "ours over its")
        print_table("Whole processes, on one core, with a warm cache", header, generate_rows(cases, Path(directory)))


if __name__ == "__main__":
    main()
