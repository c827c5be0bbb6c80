"""Accuracy on held-out data: the Volve logs, as recorded and degraded, a land rig, and other simulated kinds."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.connections import print_connections
from benchmarks.peers.classifiers import fit_hmm, fit_lightgbm, fit_rules
from benchmarks.recorders import RECORDER_FAULTS, add_stale_hole_depth
from benchmarks.timing import print_table
from benchmarks.volve import VOLVE_DIRECTORY, get_well_name, read_volve_logs
from rigstate.api.model_files import load_model
from rigstate.core.parallel import open_executor
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import ACTIVITIES, DRILLING
from rigstate.filters.drilling.channels import CHANNELS, FLOW, HOLE_DEPTH
from rigstate.filters.drilling.features import extract_features
from rigstate.filters.drilling.tracking.rig import TRACKER_SCHEMA
from rigstate.learners.drilling import downsample_log, drop_channel, extract_labelled_features, fit_rig_model
from rigstate.learners.scoring import compute_score
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.simulator import HELD_OUT_KINDS, simulate
from rigstate.replay.simulator.labelling import label_activities
from rigstate.workflows.default_model import simulate_training_logs

PEERS = {"rule engine": fit_rules, "HMM": fit_hmm, "LightGBM": fit_lightgbm}
REAL_LOG_REPEATS = 5  # in the training set, each degraded differently
HEADER = ("", "accuracy, %", "macro F1", "connection F1", "changes per true change", "median delay, s")


def classify_logs(model, logs, live=True):
    """Return the timestamps, labels and predicted activities of each of `logs`."""
    return [(log.time, log.labels, classify(model, log, live).activity) for log in logs]


def format_row(name, runs):
    """Return the table row, under `HEADER`, that scores `runs`."""
    result = compute_score(runs, ACTIVITIES)
    figures = (result.macro_f1, result.f1.get("connection", np.nan), result.changes_per_true_change)
    accuracy, delay_s = f"{100 * result.accuracy:.1f}", f"{result.delay_median_s:.0f}"
    return (name, accuracy, *(f"{figure:.3f}" for figure in figures), delay_s)


def score_both_modes(model, logs):
    """Return the live and hindsight rows of `model` on `logs`."""
    modes = {"live": True, "hindsight": False}
    return [format_row(name, classify_logs(model, logs, live)) for name, live in modes.items()]


def score_degraded_logs(model, logs):
    """Yield a row for each way of degrading `logs`."""
    faults = {f"no `{channel}`": partial(drop_channel, channel=channel) for channel in CHANNELS}
    faults |= {f"every {period} s": partial(downsample_log, period=period) for period in (30, 60)}
    for name, degrade in (faults | RECORDER_FAULTS).items():
        yield format_row(f"live, {name}", classify_logs(model, map(degrade, logs)))
    runs = classify_logs(model, map(add_stale_hole_depth, logs), live=False)
    yield format_row("hindsight, hole depth stuck 500 m too deep", runs)


def measure_stale_hole_delay(model, logs):
    """Yield, for each of `logs` with a stale hole depth, the metres drilled before the first live `drilling`."""
    for log in logs:
        gain_m = np.diff(log.values[:, HOLE_DEPTH], prepend=np.nan).clip(0, 3) * (log.labels == DRILLING)
        is_detected = np.maximum.accumulate(classify(model, add_stale_hole_depth(log), True).activity == DRILLING)
        yield log.rig, f"{np.nansum(gain_m):.0f}", f"{np.nansum(gain_m[~is_detected]):.1f}"


def score_land_rig(model):
    """Score the FORGE day, labelled by rule from the recorder's own flags and the tracked bit depth."""
    path = VOLVE_DIRECTORY.parent / "as-saved" / "forge-16A-2020-12-13.csv"
    (log,), (flags,) = read_logs(path, ReadOptions(units="field")), read_logs(path, columns=("Slips Set", "On Bottom"))
    predictions = classify(model, log, live=True)
    depths, is_pumping = (predictions.bit_depth_m, predictions.hole_depth_m), log.values[:, FLOW] > 50
    labels = label_activities(log.time, *depths, is_pumping, *(flags.values.T > 0))
    return score_both_modes(model, [replace(log, labels=labels)])


def score_held_out_kinds(model):
    """Score twenty days of each kind. The total samples each every 30 s, so that a fast recorder has no more weight."""
    pooled = []
    for name, kind in HELD_OUT_KINDS.items():
        runs = []
        for seed in range(10_000, 10_020):
            log = simulate(seed, 24, kind).log
            runs += classify_logs(model, [log])
            expected, actual = (downsample_log(replace(log, labels=labels), 30) for labels in runs[-1][1:])
            pooled.append((expected.time, expected.labels, actual.labels))
        yield format_row(name.replace("_", " "), runs)
    yield format_row("all", pooled)


def classify_held_out_well(well):
    """Return each classifier's runs on the logs of `well`, after training on the other wells and simulated rigs."""
    logs = read_volve_logs()
    test_logs = [log for log in logs if get_well_name(log) == well]
    training_logs = simulate_training_logs() + [log for log in logs if get_well_name(log) != well] * REAL_LOG_REPEATS
    model = fit_rig_model(training_logs)
    runs = {"live": classify_logs(model, test_logs), "hindsight": classify_logs(model, test_logs, live=False)}
    sequences = [extract_labelled_features(log, live=True) for log in training_logs]
    for name, fit in PEERS.items():
        predict = fit(sequences)
        runs[f"{name}, live"] = [(log.time, log.labels, predict(extract_live_features(log))) for log in test_logs]
    return runs


def extract_live_features(log):
    """Return the live features of every frame of `log`."""
    return extract_features(TRACKER_SCHEMA.initialize(1), np.zeros(len(log), np.int64), log.time, log.values).features


def cross_validate_wells():
    """Return a row for each classifier, leaving out one well at a time."""
    pooled = defaultdict(list)
    with open_executor(None) as executor:
        for runs in executor.map(classify_held_out_well, sorted({get_well_name(log) for log in read_volve_logs()})):
            for name, well_runs in runs.items():
                pooled[name] += well_runs
    return [format_row(*item) for item in pooled.items()]


def print_default_model_tables():
    """Print the tables that need no training."""
    model, logs = load_model(), read_volve_logs()
    rows = [*score_both_modes(model, logs), *score_degraded_logs(model, logs)]
    print_table("The default model on Volve", HEADER, rows)
    delays = list(measure_stale_hole_delay(model, logs))
    print_table("With hole depth stuck 500 m too deep", ("", "drilled, m", "before live detection, m"), delays)
    print_connections("Its connections", model, logs)
    print_table("The default model, live, on held-out simulated kinds", HEADER, list(score_held_out_kinds(model)))
    print_table("The default model on a day of a land rig", HEADER, score_land_rig(model))


if __name__ == "__main__":
    print_default_model_tables()
    print_table("Training on Volve too, leaving out one well at a time", HEADER, cross_validate_wells())
