"""Simulated logs on disk, and the replay command run in this process."""

import csv
from pathlib import Path

import pyarrow as pa
from typer.testing import CliRunner

from rigstate.cli import build_app
from rigstate.core.arrow import from_seconds
from rigstate.replay.simulator import simulate
from rigstate.replay.tables import write_table


def convert_to_table(log, **constant_columns):
    """Return the table of `log`, with one value in each of `constant_columns`."""
    channels = dict(zip(log.columns, log.values.round(2).T, strict=True))
    constants = {name: [value] * len(log) for name, value in constant_columns.items()}
    return pa.table({"time": from_seconds(log.time), **channels, **constants})


def simulate_table(seed, hours=3, **constant_columns):
    """Return the table of `hours` of a rig simulated from `seed`, with `constant_columns`."""
    return convert_to_table(simulate(seed, hours, showcase=True).log, **constant_columns)


def write_logs(directory, count, hours=3):
    """Write `count` simulated logs of `hours` to `directory`, and return their paths."""
    paths = [directory / f"rig-{seed}.csv" for seed in range(count)]
    for seed, path in enumerate(paths):
        write_table(path, simulate_table(seed, hours))
    return paths


def run_replay(*arguments):
    """Run `rigstate replay` with `arguments`, and return its result."""
    return CliRunner().invoke(build_app(("replay",)), ["replay", *map(str, arguments)], catch_exceptions=False)


def replay_tables(names, *arguments):
    """Run with `arguments`, write the tables `names` to the working directory, and return their rows by name."""
    result = run_replay(*arguments, *(f"--{name.replace('_', '-')}={name}.csv" for name in names))
    assert result.exit_code == 0, result.stderr
    return {name: read_csv_rows(Path(f"{name}.csv")) for name in names}


def read_csv_rows(path):
    """Return a dict for each row of the CSV file at `path`."""
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))
