"""What teaching does to other wells after random corrections, and whether it learns a correction that repeats."""

import sys
from functools import cache, partial

import numpy as np

from benchmarks.timing import print_table
from benchmarks.volve import VOLVE_DIRECTORY, get_well_name, read_volve_logs
from rigstate.api.model_files import load_model
from rigstate.filters.drilling.activities import CONNECTION, DRILLING
from rigstate.learners.teaching import teach_rig_model
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.simulator import RigKind, simulate
from rigstate.workflows.default_model import simulate_training_logs
from tests.support.corrected_labels import (
    correct_at_random,
    label_with_predictions,
    relabel_beside_connections,
    score_logs,
)

SEED_COUNT = 20
TAUGHT_VOLVE_LOGS = "F-10_2", "F-12_4", "F-4_4s", "F-15C_1"
MODEL = load_model()
load_reference_logs = cache(partial(simulate_training_logs, 2))


def measure_largest_drop(model, logs):
    """Return the largest fall of any class's F1 on `logs` from the default model to `model`, live or in hindsight."""
    if not model.corrections:
        return 0.0
    drops = []
    for live in True, False:
        before, after = (score_logs(each, logs, live).f1 for each in (MODEL, model))
        drops += [before[name] - after[name] for name in before]
    return max(drops)


def evaluate_random_corrections(log, other_wells, seeds):
    """Return a table row for teaching on `log` with random corrections from each of `seeds`."""
    labelled = label_with_predictions(MODEL, log)
    corrected = (correct_at_random(labelled, np.random.default_rng(seed)) for seed in seeds)
    models = [teach_rig_model(MODEL, [each], load_reference_logs).model for each in corrected]
    largest_drop = max(measure_largest_drop(model, other_wells) for model in models)
    return log.rig, len(models), sum(bool(model.corrections) for model in models), f"{largest_drop:.4f}"


def evaluate_repeated_correction(relabel, taught_log, tested_log, other_wells):
    """Return the accuracies on `tested_log` before and after teaching `relabel`, and the drop on `other_wells`."""
    taught, tested = (relabel(label_with_predictions(MODEL, log)) for log in (taught_log, tested_log))
    model = teach_rig_model(MODEL, [taught], load_reference_logs).model
    accuracies = (
        " -> ".join(f"{score_logs(each, [tested], live).accuracy:.1%}" for each in (MODEL, model))
        for live in (False, True)
    )
    return *accuracies, f"{measure_largest_drop(model, other_wells):.3f}"


if __name__ == "__main__":
    first_seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    volve = {log.rig: log for log in read_volve_logs()}
    forge = read_logs(VOLVE_DIRECTORY.parent / "as-saved" / "forge-16A-2020-12-13.csv", ReadOptions(units="field"))

    def list_other_wells(taught_log):
        """Return the Volve logs of every well but that of `taught_log`."""
        return [log for log in volve.values() if get_well_name(log) != get_well_name(taught_log)]

    rows = [
        evaluate_random_corrections(log, list_other_wells(log), range(first_seed, first_seed + SEED_COUNT))
        for log in (*forge, *map(volve.get, TAUGHT_VOLVE_LOGS))
    ]
    print_table("Random corrections", ("taught on", "sets", "models changed", "largest F1 drop on other wells"), rows)

    conventions = {
        "other before a connection is drilling": partial(relabel_beside_connections, label=DRILLING, side="before"),
        "other after a connection is connection": partial(relabel_beside_connections, label=CONNECTION, side="after"),
    }
    kind = RigKind(reaming_s=900, period=10, drilling_run_h=100, pick_ups_per_h=0.01)
    log, halves = volve["F-15_4"], (slice(10_000), slice(10_000, None))
    cases = {
        "a simulated rig, two days": (*(simulate(seed, 12, kind).log for seed in (1, 2)), list(volve.values())),
        "F-15_4, two halves": (*map(log.rows, halves), list_other_wells(log)),
    }
    rows = [
        (case, name, *evaluate_repeated_correction(relabel, *logs))
        for case, logs in cases.items()
        for name, relabel in conventions.items()
    ]
    header = "taught and tested on", "correction", "hindsight", "live", "largest F1 drop on other Volve wells"
    print_table("Accuracy after a repeated correction", header, rows)
