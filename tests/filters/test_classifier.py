from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rigstate.api.model_files import load_model, save_model
from rigstate.core import mapped_arrays
from rigstate.core.errors import RigstateError
from rigstate.filters import classifier as classifier_module
from rigstate.filters.classifier import Classifier, classify
from rigstate.filters.decisions import merge_short_intervals
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from rigstate.filters.drilling.activities import ACTIVITIES, UNKNOWN
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.model import Model
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.simulator import simulate
from tests.support.scripted_rigs import script_full_day

MODEL = load_model()


def assert_columns_equal(actual, expected):
    for actual_column, expected_column in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_column, expected_column)


def select_channels(parameters, indices):
    return parameters._replace(
        **{name: getattr(parameters, name).take(indices, axis=1) for name in ("loadings", "offsets", "noise")}
    )


@pytest.mark.parametrize("method", ["collapse", "particle"])
def test_predictions_do_not_depend_on_batching_or_other_rigs(method):
    logs = [simulate(seed, 2).log.rows(slice(600)) for seed in range(3)]
    rig_indices = np.repeat(np.arange(3), [len(log) for log in logs])
    time, values = np.concatenate([log.time for log in logs]), np.vstack([log.select(ALL_CHANNELS) for log in logs])
    order = np.argsort(time, kind="stable")
    classifier = Classifier(MODEL, method, particles=20)
    tables = classifier.initialize(3)
    batches = [
        classifier.update(tables, rig_indices[rows], time[rows], values[rows])[0] for rows in np.array_split(order, 41)
    ]
    columns = [np.concatenate(chunks) for chunks in zip(*batches, strict=True)]
    for rig_index, log in enumerate(logs):
        actual = [column[rig_indices[order] == rig_index] for column in columns]
        assert_columns_equal(actual, classify(MODEL, log, True, method, 20))


def test_live_predictions_never_look_ahead():
    log = simulate(5, 6).log
    expected = classify(MODEL, log, live=True)
    for end in (1, len(log) // 3, len(log) - 1):
        assert_columns_equal(classify(MODEL, log.rows(slice(end)), live=True), expected.select_rows(slice(end)))


@pytest.mark.parametrize("seed", range(4))
def test_hindsight_does_not_depend_on_chunk_size(monkeypatch, seed):
    log = simulate(seed, 12).log
    expected = classify(MODEL, log)
    monkeypatch.setattr(mapped_arrays, "ROWS_PER_SLICE", 97)
    monkeypatch.setattr(classifier_module, "_SMOOTHING_ROWS", 3000)
    actual = classify(MODEL, log)
    np.testing.assert_array_equal(actual.activity, expected.activity)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-6)


@pytest.mark.parametrize("live", [True, False])
def test_filter_steps_at_most_once_in_four_seconds(live):
    log = script_full_day().log(1)
    predictions = classify(MODEL, replace(log, time=log.time + 1.7e9 + 0.1), live)
    step_rows = (log.time // 4 * 4).astype(int)
    np.testing.assert_array_equal(np.isfinite(predictions.log_likelihood), log.time % 4 == 0)
    np.testing.assert_array_equal(predictions.probabilities, predictions.probabilities[step_rows])


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("frame_count", [0, 1, 2])
def test_very_short_log_is_classified(frame_count, live):
    predictions = classify(MODEL, script_full_day().log().rows(slice(frame_count)), live)
    assert predictions.probabilities.shape == (frame_count, len(ACTIVITIES))


@given(
    arrays(float, (30, 9), elements=st.floats() | st.floats(0, 3000)),
    arrays(float, 30, elements=st.floats(1e-3, 1e7)),
)
def test_arbitrary_frames_do_not_corrupt_rig_state(values, steps):
    valid = script_full_day().log()
    time = steps.cumsum()
    log = SensorLog("rig", np.append(time - time[-1] - 1000, valid.time), np.vstack([values, valid.values]))
    predictions = classify(MODEL, log, live=True)
    np.testing.assert_allclose(predictions.probabilities.sum(axis=1), 1)
    assert np.mean(predictions.activity[30:] == classify(MODEL, valid, live=True).activity) > 0.93


@pytest.mark.parametrize(("rig_index", "column_count"), [(2, 12), (-1, 12), (0, 8)])
def test_invalid_rig_index_or_shape_is_rejected(rig_index, column_count):
    classifier = Classifier(MODEL)
    with pytest.raises(RigstateError, match="must have"):
        classifier.update(classifier.initialize(2), np.array([rig_index]), np.zeros(1), np.zeros((1, column_count)))


@pytest.mark.parametrize("live", [True, False])
def test_saved_model_finds_its_features_by_name(tmp_path, live):
    reversed_model = replace(
        MODEL,
        live=select_channels(MODEL.live, range(MODEL.live.channels)[::-1]),
        hindsight=select_channels(MODEL.hindsight, range(MODEL.hindsight.channels)[::-1]),
        live_features=MODEL.live_features[::-1],
        hindsight_features=MODEL.hindsight_features[::-1],
    )
    save_model(reversed_model, tmp_path / "model.json")
    log = script_full_day().log()
    actual = classify(load_model(tmp_path / "model.json"), log, live)
    np.testing.assert_allclose(actual.probabilities, classify(MODEL, log, live).probabilities, atol=1e-9)


def test_model_that_lacks_a_newer_feature_still_classifies():
    live = select_channels(MODEL.live, range(MODEL.live.channels - 1))
    older, log = replace(MODEL, live=live, live_features=MODEL.live_features[:-1]), script_full_day().log()
    assert np.mean(classify(older, log, live=True).activity == classify(MODEL, log, live=True).activity) > 0.95


def test_model_with_unknown_feature_is_rejected():
    with pytest.raises(RigstateError, match=r"'heave'.*upgrade"):
        Classifier(replace(MODEL, live_features=("heave", *MODEL.live_features[1:])))


@pytest.mark.parametrize("live", [True, False])
def test_outlier_in_generic_column_counts_as_missing(live):
    rng = np.random.default_rng(0)
    parameters = sample_parameters(2, 2, 3, 2, rng)
    model = Model(("calm", "busy"), ("a", "b"), "plain", parameters, parameters)
    values = sample_sequence(parameters, 50, rng).observations
    values[20] = np.nan
    expected = classify(model, SensorLog("x", np.arange(50) / 50, values.copy(), model.columns), live)
    values[20] = 1e200, -np.inf
    assert_columns_equal(classify(model, SensorLog("x", np.arange(50) / 50, values, model.columns), live), expected)
    assert np.flatnonzero(expected.activity == UNKNOWN).tolist() == [20]


def test_short_interval_takes_previous_class():
    classes = np.array([4, 0, 0, 0, 1, 0, 0, 0, -1, 4, 4, 4, 1, 1, 1, 0], np.int16)
    merge_short_intervals(classes, 10.0 * np.arange(len(classes)), 25.0)
    assert classes.tolist() == [4, 0, 0, 0, 0, 0, 0, 0, -1, 4, 4, 4, 1, 1, 1, 0]
