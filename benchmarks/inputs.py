"""Writes the inputs of `benchmarks.commands`: `python -m benchmarks.inputs DIRECTORY ROWS...`."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.peers.classifiers import select_labelled_rows, train_lightgbm
from rigstate.core.arrow import from_codes
from rigstate.filters.drilling.activities import ACTIVITIES, append_unknown
from rigstate.learners.drilling import extract_labelled_features
from rigstate.replay.simulator import RigKind, simulate
from rigstate.workflows.default_model import simulate_training_logs

SEED = 77_000  # no model has been taught this rig
MAX_SIMULATED_ROWS = 1_000_000  # rows; a longer log is several wells, one after another
RATINGS_PER_PERSON = 40


def write_log(path, rows):
    """And beside it, for LightGBM, its features ready made."""
    log = simulate(SEED, min(rows, MAX_SIMULATED_ROWS) / 720, RigKind(period=5), showcase=rows < 10_000).log
    columns = dict(zip(log.columns, log.values.round(2).T, strict=True))
    columns["activity"] = from_codes(log.labels, append_unknown(ACTIVITIES)).cast(pa.string())
    starts = 1_000_000_000 + 5 * np.arange(0, rows, len(log))
    wells = [pa.table({"time": (start + 5 * np.arange(len(log))).astype("M8[s]"), **columns}) for start in starts]
    pyarrow.csv.write_csv(pa.concat_tables(wells), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    if rows <= MAX_SIMULATED_ROWS:
        np.save(f"{path}.npy", extract_labelled_features(log, live=True)[0])


def write_couples(path, rows):
    rng, time = np.random.default_rng(SEED), np.arange(RATINGS_PER_PERSON)
    people = [
        pd.DataFrame({"couple": person // 2, "partner": "fm"[person % 2], "time": time}).assign(
            rating=rng.normal(2.5, 0.5) + rng.normal(np.sin(time / 3 + rng.uniform(0, 6)), 0.4)
        )
        for person in range(rows // RATINGS_PER_PERSON)
    ]
    pd.concat(people).to_csv(path, index=False)


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    for rows in map(int, sys.argv[2:]):
        write_log(directory / f"{rows}.csv", rows)
        if rows < 10_000:
            write_couples(directory / f"{rows}.csv.couples.csv", rows)
    sequences = [extract_labelled_features(log, live=True) for log in simulate_training_logs(30)]
    train_lightgbm(*select_labelled_rows(sequences, every=3)).save_model(directory / "booster.txt")
