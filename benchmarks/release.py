"""This checkout beside release 0.1.0, as whole processes on one core, taking turns. Needs the git history."""

import argparse
import os
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.commands import HUGE, LARGE, ROOT, SMALL, measure_process
from benchmarks.timing import pin_to_one_core, print_table

RELEASE = "be08890"
STREAM_ROWS = 100_000

# These print their own seconds, so that start-up does not count. The release's packages are top-level.
FILTER_STEP = """import importlib, os, time, numpy, rigstate
prefix = "" if "PYTHONPATH" in os.environ else "rigstate."
collapse, sampling = (importlib.import_module(f"{{prefix}}filters.dlcm.{{name}}") for name in ("collapse", "sampling"))
rng = numpy.random.default_rng(0)
parameters = (getattr(sampling, "sample_parameters", None) or sampling.random_parameters)(*{sizes}, rng)
observations, forward = rng.normal(size=(20_000, parameters.channels)), collapse.CollapseFilter(parameters, 0)
def run(rows): forward.advance(numpy.zeros((1, forward.width)), numpy.zeros(rows, int), observations[:rows])
run(1); start = time.perf_counter(); run(20_000); print("seconds", time.perf_counter() - start)"""
LIVE_CLASSIFICATION = f"""import importlib, os, time, rigstate
prefix, api = ("", "rigstate") if "PYTHONPATH" in os.environ else ("rigstate.", "rigstate.api")
classify = importlib.import_module(f"{{prefix}}filters.classifier").classify
[log] = importlib.import_module(f"{{prefix}}replay.readers").read_logs("{LARGE}.csv")
model = importlib.import_module(f"{{api}}.model_files").load_model()
classify(model, log.rows(slice(9)), True)
start = time.perf_counter(); classify(model, log, True); print("seconds", time.perf_counter() - start)"""
STREAM = f"""import time, pyarrow.csv, rigstate
rig, (first, *frames) = rigstate.RigStream(), pyarrow.csv.read_csv("{STREAM_ROWS}.csv").drop("activity").to_pylist()
rig.update(first); start = time.perf_counter()
for frame in frames: rig.update(frame)
print("seconds", time.perf_counter() - start)"""

CASES = {
    "collapse, skipping off, 2 classes": FILTER_STEP.format(sizes=(2, 2, 16, 9)),
    "collapse, skipping off, 5 classes": FILTER_STEP.format(sizes=(5, 2, 16, 9)),
    "collapse, skipping off, 2 latents and 25 channels": FILTER_STEP.format(sizes=(5, 2, 2, 25)),
    "live classification of a million rows": LIVE_CLASSIFICATION,
    "`RigStream.update`, 100,000 frames": STREAM,
    "`replay`, an hour": f"replay {SMALL}.csv --out out.parquet",
    "`replay --live`, a million rows": f"replay {LARGE}.csv --live --out out.parquet",
    "`replay`, a million rows": f"replay {LARGE}.csv --out out.parquet",
    "`replay`, ten million rows": f"replay {HUGE}.csv --out out.parquet",
    "`learn --start-from`, an hour": f"learn {SMALL}.csv --start-from default --out ours.json",
    "first `replay`, with an empty cache": f"replay {SMALL}.csv",
}


def measure_case(line, directory, environment):
    """Seconds and peak megabytes."""
    seconds, peak_mb = measure_process(lambda _: line, directory, 1, env=os.environ | environment)
    last_words = (directory / "output").read_text().split()[-2:]
    return float(last_words[1]) if last_words[:1] == ["seconds"] else seconds, peak_mb


def compare_case(name, directory):
    """The best of the runs after the first, which warms the cache. A run with an empty cache has every core."""
    environments = {"PYTHONPATH": str(directory / "release")}, {}
    is_cold, is_long = "empty cache" in name, "ten million" in name
    if is_cold:
        os.sched_setaffinity(0, range(os.cpu_count()))
        environments = [each | {"RIGSTATE_CACHE_DIR": mkdtemp(dir=directory)} for each in environments]
    runs = [
        [measure_case(CASES[name], directory, environment) for environment in environments]
        for _ in range(1 if is_cold or is_long else 2 if "learn" in name else 3)
    ]
    (release_s, release_mb), (seconds, peak_mb) = map(min, zip(*runs[1:] or runs, strict=True))
    return name, seconds, release_s, release_s / seconds, peak_mb, release_mb


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="only the cases whose names contain one of these")
    names = [name for name in CASES if any(text in name for text in parser.parse_args().only)]
    pin_to_one_core()
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        with tarfile.open(fileobj=BytesIO(subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT))) as archive:
            archive.extractall(directory / "release")
        sizes = [
            str(size)
            for size in (SMALL, STREAM_ROWS, LARGE, HUGE)
            if any(f"{size}.csv" in CASES[name] for name in names)
        ]
        subprocess.run([sys.executable, "-m", "benchmarks.inputs", directory, *sizes], check=True)
        header = "", "seconds", "0.1.0", "times as fast", "peak MB", "0.1.0"
        print_table("Beside release 0.1.0", header, (compare_case(name, directory) for name in names))


if __name__ == "__main__":
    main()
