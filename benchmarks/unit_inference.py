"""How often real logs that state no units are read with no options, and how often they are misread."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from rigstate.replay.readers import ReadOptions, read_logs
from tests.support.unit_mixtures import check_reading, draw_mixture, read_real_logs, write_unitless_log

DATA = Path(__file__).parents[2] / "shared" / "data"
CONVENTIONS = (
    "m m m kN kN rpm kN.m kPa L/min",
    "m m m t t rpm kN.m bar L/min",
    "m m m t t rpm kN.m MPa L/s",
    "m m m kdaN kdaN rpm kN.m kPa m3/min",
    "m m m N N rev/s N.m Pa m3/s",
    "m m m klbf klbf rpm ft.lbf psi gal/min",
    "ft ft ft klbf klbf rpm kft.lbf psi gal/min",
)


def measure_outcomes(path, logs, list_mixtures):
    """Read each of `logs` in each of `list_mixtures()`, and return the counts for a row of the table."""
    outcomes = [check_reading(write_unitless_log(path, log, units), log) for log in logs for units in list_mixtures()]
    stopped, misread = np.array([(outcome.stopped, bool(outcome.misread)) for outcome in outcomes]).T
    counts = (np.count_nonzero(misread & mask) for mask in (~stopped, stopped))
    return str(len(outcomes)), f"{1 - stopped.mean():.1%}", *map(str, counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the random mixtures")
    mixture_count = 3 if parser.parse_args().quick else 30
    rng = np.random.default_rng(2027)
    logs = {
        "Volve": list(read_real_logs(DATA)),
        "FORGE": read_logs(DATA / "as-saved" / "forge-16A-2020-12-13.csv", ReadOptions(units="field")),
    }
    mixtures = {
        "seven conventions": lambda: map(str.split, CONVENTIONS),
        "random mixtures": lambda: [draw_mixture(rng) for _ in range(mixture_count)],
    }
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            (rig, name, *measure_outcomes(Path(directory, "log.parquet"), rig_logs, list_mixtures))
            for rig, rig_logs in logs.items()
            for name, list_mixtures in mixtures.items()
        ]
    header = ("Logs", "Units", "Files", "No options", "Misread", "Wrong first suggestion")
    print_table("Logs that state no units", header, rows)


if __name__ == "__main__":
    main()
