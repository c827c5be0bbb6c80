"""`DLCM()` with its defaults, worst of five seeds, beside logistic regression and LightGBM on held-out sequences.

    python -m benchmarks.estimator [pump] [volve] [watch]

`watch` is the smartwatch data of the seglearn package: `pip install --no-deps seglearn`.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import print_table
from benchmarks.volve import VOLVE_DIRECTORY, get_well_name, read_volve_logs
from rigstate import DLCM
from rigstate.filters.drilling.channels import CHANNELS

SEED_COUNT = 5


def load_pump():
    """Yield (is_test, values, labels) for each run of the SKAB pump. Odd runs are the test set."""
    table = pd.read_parquet(VOLVE_DIRECTORY.parent / "sensors" / "skab_valves.parquet")
    for run, rows in table.groupby("run"):
        yield run % 2 == 1, rows.drop(columns=["datetime", "anomaly", "run"]).to_numpy(), rows.anomaly.to_numpy()


def load_volve():
    """Yield (is_test, values, labels) for each Volve log. Wells F-9 and F-15 are the test set."""
    for log in read_volve_logs():
        yield get_well_name(log) in ("F-9", "F-15"), log.select(CHANNELS), log.labels


def load_watch():
    """Yield (is_test, values, labels) for each recording of a shoulder exercise. Odd subjects are the test set."""
    path = Path(find_spec("seglearn").origin).with_name("data") / "watch_dataset.npy"
    data = np.load(path, allow_pickle=True).item()
    for values, label, subject in zip(data["X"], data["y"], data["subject"], strict=True):
        yield subject % 2 == 1, values, np.full(len(values), label)


def concatenate_sequences(sequences):
    """Return the values, labels and lengths of `sequences`."""
    values, labels = zip(*sequences, strict=True)
    return np.concatenate(values), np.concatenate(labels), list(map(len, labels))


def compute_scores(probabilities, labels):
    """Return the error rate, the log loss, and the fraction of errors that have a probability over 0.99."""
    probabilities, labels = probabilities[labels >= 0], labels[labels >= 0]
    is_error = probabilities.argmax(axis=1) != labels
    log_loss = -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15)).mean()
    return is_error.mean(), log_loss, np.mean(probabilities[is_error].max(axis=1) > 0.99)


def compare_classifiers(sequences):
    """Yield a table row for each classifier, trained and tested on `sequences`."""
    values, labels, lengths = concatenate_sequences([rest for is_test, *rest in sequences if not is_test])
    test_values, test_labels, test_lengths = concatenate_sequences([rest for is_test, *rest in sequences if is_test])
    peers = {
        "logistic regression": make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000)),
        "LightGBM": LGBMClassifier(verbose=-1),
    }
    runs = {
        name: [peer.fit(values[labels >= 0], labels[labels >= 0]).predict_proba(test_values)]
        for name, peer in peers.items()
    }
    models = [DLCM(seed=seed).fit(values, labels, lengths) for seed in range(SEED_COUNT)]
    for name, live in ("DLCM", False), ("DLCM, live", True):
        runs[name] = [model.predict_proba(test_values, test_lengths, live) for model in models]
    for name, predictions in runs.items():
        scores = np.array([compute_scores(probabilities, test_labels) for probabilities in predictions])
        error_rate, log_loss, overconfident = scores.max(axis=0)
        yield name, f"{1 - error_rate:.1%}", f"{1 - scores[:, 0].min():.1%}", f"{log_loss:.3f}", f"{overconfident:.1%}"


if __name__ == "__main__":
    loaders = {"pump": load_pump, "volve": load_volve, "watch": load_watch}
    header = "classifier", "worst accuracy", "best accuracy", "worst log loss", "errors with p > 0.99"
    for name in sys.argv[1:] or loaders:
        print_table(name, header, list(compare_classifiers(list(loaders[name]()))))
