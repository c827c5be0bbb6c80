from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rigstate.api.model_files import load_model
from rigstate.core.errors import RigstateError
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import DRILLING, OTHER
from rigstate.filters.model import from_dict, to_dict
from rigstate.learners.teaching import teach_rig_model
from rigstate.replay.readers import read_logs
from rigstate.replay.simulator import RigKind, simulate
from tests.support.confirmed_predictions import compute_agreement
from tests.support.corrected_labels import (
    correct_at_random,
    find_intervals,
    label_with_predictions,
    relabel_beside_connections,
    score_logs,
)

MODEL = load_model()
KIND = RigKind(reaming_s=900, period=10, drilling_run_h=100, pick_ups_per_h=0.01)
IN_BOTH_MODES = pytest.mark.parametrize("live", [False, True])


def simulate_day(seed, kind=KIND, hours=12):
    return label_with_predictions(MODEL, simulate(seed, hours, kind).log)


def teach(log, model=MODEL):
    return teach_rig_model(model, [log], lambda: [simulate(0, 1).log])


@pytest.fixture(scope="module")
def taught():
    return teach(relabel_beside_connections(simulate_day(1))).model


@IN_BOTH_MODES
def test_only_the_corrected_class_changes(taught, live):
    log = simulate_day(2)
    before, after = (classify(model, log, live) for model in (MODEL, taught))
    is_changed = (before.probabilities != after.probabilities).any(axis=1)
    assert set(before.probabilities[is_changed].argmax(axis=1)) == {OTHER}
    assert_array_equal(after.log_likelihood, before.log_likelihood)


@IN_BOTH_MODES
def test_correction_does_not_apply_to_a_rig_with_another_block_weight(taught, live):
    log = simulate_day(2, replace(KIND, block_weight_kn=1.5 * KIND.block_weight_kn))
    assert_array_equal(classify(taught, log, live).probabilities, classify(MODEL, log, live).probabilities)


@IN_BOTH_MODES
def test_stored_corrections_give_the_same_probabilities(taught, live):
    log = simulate_day(2)
    actual = classify(from_dict(to_dict(taught)), log, live).probabilities
    assert_array_equal(actual, classify(taught, log, live).probabilities)


def test_daemon_confirms_the_corrected_activities(taught):
    assert compute_agreement(taught, [simulate_day(2)]) > 0.98


def test_teaching_a_taught_model_keeps_its_corrections(taught):
    model = teach(relabel_beside_connections(simulate_day(3)), taught).model
    tested = [relabel_beside_connections(simulate_day(2))]
    assert score_logs(model, tested, False).accuracy >= score_logs(taught, tested, False).accuracy - 0.002


def test_correction_that_most_similar_intervals_contradict_is_not_learned():
    log = simulate_day(1, hours=36)
    relabelled = relabel_beside_connections(log).labels
    intervals = [rows for rows in find_intervals(log.labels) if relabelled[rows[0]] != log.labels[rows[0]]]
    for start, stop in intervals[::4]:
        log.labels[start:stop] = DRILLING
    assert len(intervals[::4]) >= 4
    assert teach(log).model is MODEL


def test_stored_correction_of_an_unknown_class_is_rejected(taught):
    document = to_dict(taught)
    document["corrections"][0]["target"] = 9
    with pytest.raises(RigstateError, match="correction"):
        from_dict(document)


@pytest.mark.slow
def test_random_corrections_lower_no_f1_on_another_well(real_data):
    [log], others = (
        read_logs(real_data / "volve" / f"{name}.parquet", label="activity") for name in ("F-4_4s", "F-10_2")
    )
    labelled = label_with_predictions(MODEL, log)
    before = {live: score_logs(MODEL, others, live).f1 for live in (False, True)}
    for seed in range(20):
        model = teach(correct_at_random(labelled, np.random.default_rng(seed))).model
        for live, expected in before.items():
            assert score_logs(model, others, live).f1 == pytest.approx(expected, abs=0.02)
