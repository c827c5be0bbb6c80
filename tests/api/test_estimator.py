import subprocess
import sys
from copy import copy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rigstate import DLCM, RigstateError
from rigstate.api.model_files import DEFAULT_MODEL
from rigstate.filters.dlcm.methods import filter_sequence
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence

COLUMNS, NAMES = ["flow", "heat", "hum", "shake"], np.array(["idle", "run"])
TRUTH = sample_parameters(2, 1, 2, 4, np.random.default_rng(5))


def sample_pump(steps, seed):
    sample = sample_sequence(TRUTH, steps, np.random.default_rng(seed))
    return pd.DataFrame(sample.observations, columns=COLUMNS), pd.Series(NAMES[sample.classes])


def make_small_model(**settings):
    return DLCM(**{"latents": 2, "components": 1, "owned": False, "passes": 20, "refine": False, **settings})


@pytest.fixture(scope="module")
def model():
    return make_small_model(refine=True).fit(*sample_pump(3000, 0))


@pytest.mark.slow
def test_default_fit_matches_the_true_model():
    fractions = []
    model = DLCM(passes=40).fit(*sample_pump(2500, 0), progress=fractions.append)
    data, labels = sample_pump(3000, 1)
    probabilities, log_likelihood = filter_sequence(TRUTH, np.ascontiguousarray(data))
    assert model.structure_.latents >= 2
    assert model.score(data) == pytest.approx(log_likelihood.sum(), rel=0.01)
    assert model.score(data, labels, live=True) > np.mean(NAMES[probabilities.argmax(axis=1)] == labels) - 0.015
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


def test_arrays_and_tables_in_any_column_order_agree(model):
    data, labels = sample_pump(300, 1)
    predicted = model.predict(data)
    assert model.score(data, labels) == np.mean(predicted == labels) > 0.85
    for equivalent in data.to_numpy(), data.to_numpy().tolist(), data[COLUMNS[::-1]].assign(note="x"), pa.table(data):
        assert_array_equal(model.predict(equivalent), predicted)


def test_nulls_infinities_and_outliers_are_missing_values(model):
    data, _ = sample_pump(20, 1)
    data.loc[5, "heat"] = np.nan
    expected = model.smooth(data).probabilities
    for equivalent in data.astype("Float64"), data.fillna(np.inf), data.fillna(1e200), pa.table(data):
        assert_array_equal(model.smooth(equivalent).probabilities, expected)


def test_lengths_separate_sequences(model):
    data, _ = sample_pump(100, 1)
    assert_array_equal(model.smooth(data, [40, 60]).latents[40:], model.smooth(data[40:]).latents)


@pytest.mark.parametrize("method", ["collapse", "particle"])
def test_a_loaded_model_streams_as_the_saved_one_filters(model, method, tmp_path):
    model.save(tmp_path / "pump.json")
    loaded = DLCM.load(tmp_path / "pump.json", method=method, particles=20)
    data, _ = sample_pump(30, 1)
    data.loc[3], data.loc[7, "hum"] = np.nan, np.nan
    by_name, by_position = loaded.stream(), loaded.stream()
    for (_, row), *expected in zip(data.iterrows(), *loaded.filter(data), strict=True):
        for update in by_name.update(row.dropna().to_dict()), by_position.update(row.to_numpy()):
            assert_array_equal(update.probabilities, expected[0])
            assert (update.label, update.log_likelihood) == (NAMES[expected[0].argmax()], expected[1])
    assert_allclose(loaded.filter(data).probabilities, model.filter(data).probabilities, atol=0.1)
    assert DLCM.load(tmp_path / "pump.json").score(data) == model.score(data)


def test_samples_are_seeded_and_distributed_like_the_data(model):
    sample = model.sample(5000)
    assert_array_equal(sample.observations, model.sample(5000).observations)
    assert_allclose(sample.observations.std(axis=0), sample_pump(5000, 1)[0].std(), rtol=0.2)
    assert model.score(sample.observations, sample.classes) > 0.85


@pytest.mark.parametrize(
    ("classes", "missing"), [([2, 10], -1), ([2, 10], np.nan), (["a", "b"], None), ([False, True], "")]
)
def test_labels_keep_their_type(classes, missing):
    data, names = sample_pump(1500, 0)
    labels = [missing] * 50 + [classes[name == "run"] for name in names[50:]]
    model = make_small_model(passes=2).fit(data, labels)
    assert [(label, type(label)) for label in model.classes_.tolist()] == [(label, type(label)) for label in classes]
    assert model.score(data, labels) > 0.7


def test_minus_one_is_a_class_beside_plus_one_alone():
    data, names = sample_pump(1500, 0)
    labels = np.where(names == "run", 1, -1)
    model = make_small_model(passes=2).fit(data, labels)
    assert model.classes_.tolist() == [-1, 1]
    assert model.score(data, labels) == np.mean(model.predict(data) == labels)


def test_score_counts_the_rows_of_a_declared_class_minus_one():
    data, names = sample_pump(1500, 0)
    labels = np.where(names == "run", 0, -1)
    model = make_small_model(passes=2).fit(data, labels, classes=[-1, 0])
    assert model.score(data, labels) == np.mean(model.predict(data) == labels)


def test_score_counts_an_unknown_class_as_wrong_and_skips_missing_labels(model):
    data, _ = sample_pump(4, 1)
    assert model.score(data, [model.predict(data)[0], "stalled", None, -1]) == 0.5


def test_validation_estimates_the_accuracy_on_new_data(model):
    assert model.validation_.accuracy == pytest.approx(model.score(*sample_pump(5000, 1)), abs=0.03)
    assert model.validation_.majority_accuracy == sample_pump(3000, 0)[1].value_counts(normalize=True).max()


@pytest.mark.parametrize("method", ["collapse", "particle"])
def test_latent_variance_rises_in_a_gap(model, method):
    data, _ = sample_pump(60, 1)
    data.loc[30:39] = np.nan
    smoothed = copy(model).set_params(method=method).smooth(data, [20, 40])
    _, latents, _ = smoothed
    assert smoothed.latent_variance.shape == latents.shape
    assert (smoothed.latent_variance[35] > smoothed.latent_variance[:25].mean(axis=0)).all()


def test_fit_warns_if_it_does_not_beat_the_majority_class():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no better than always predicting the majority class"):
        DLCM(0, 1, refine=False).fit(rng.normal(size=(600, 2)), rng.random(600) < 0.1)


def test_fit_with_few_labels_warns_that_it_is_not_validated():
    with pytest.warns(UserWarning) as caught:
        assert DLCM().fit(*sample_pump(50, 0)).validation_ is None
    assert "neither validated nor calibrated" in str(caught[-1].message)


@pytest.mark.slow
def test_defaults_beat_logistic_regression_on_held_out_pump_runs(real_data):
    table = pd.read_parquet(real_data / "sensors" / "skab_valves.parquet")
    training, test = table[table.run % 2 == 0], table[table.run % 2 == 1]
    columns = table.columns.drop(["datetime", "anomaly", "run"])
    model = DLCM().fit(training[columns], training.anomaly, training.groupby("run").size().tolist())
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(training[columns], training.anomaly)

    probabilities = model.predict_proba(test[columns], test.groupby("run").size().tolist())

    assert np.mean(probabilities.argmax(axis=1) == test.anomaly) >= peer.score(test[columns], test.anomaly)
    assert log_loss(test.anomaly, probabilities) <= log_loss(test.anomaly, peer.predict_proba(test[columns]))


def test_fit_without_labels_finds_classes():
    hidden = np.arange(600) // 50 % 2
    data = np.random.default_rng(0).normal(5 * hidden)
    predicted = DLCM(0, 1, passes=10).fit(data, classes=2).predict(data)
    assert max(np.mean(predicted == hidden), np.mean(predicted != hidden)) > 0.98


def test_fit_warns_of_constant_columns_and_absent_classes():
    data, labels = sample_pump(1500, 0)
    data = data.assign(dead=3.3, absent=np.nan)
    with pytest.warns(UserWarning) as caught:
        model = make_small_model().fit(data, labels, classes=["idle", "run", "broken"])
    assert [str(warning.message).split("'")[1] for warning in caught] == ["dead", "absent", "broken"]
    assert model.score(data.assign(dead=4.0, absent=1.0), labels) > 0.8


@pytest.mark.filterwarnings("ignore:The model is no better")
def test_scikit_learn_grid_search_works():
    search = GridSearchCV(make_small_model(passes=3), {"latents": [0, 2]}, cv=2).fit(*sample_pump(1500, 0))
    assert search.best_params_ == {"latents": 2}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _, data, labels: make_small_model().fit(data[:5], labels[:5]), "at least 10"),
        (lambda _, data, labels: make_small_model().fit(data[:0], labels[:0]), "no row"),
        (lambda _, data, labels: make_small_model().fit(data, labels[1:]), "one label for each"),
        (lambda _, data, labels: make_small_model().fit(data), "classes="),
        (lambda _, data, labels: make_small_model().fit(data, labels, [10, 10]), "add up"),
        (lambda _, data, labels: make_small_model().fit(data, labels, classes=["on", "off"]), "not one of the classes"),
        (
            lambda _, data, labels: make_small_model().fit(data.assign(site="north"), labels),
            "'site' must hold only numbers",
        ),
        (
            lambda _, data, labels: make_small_model().fit(data.assign(at=pd.Timestamp(2020)), labels),
            "'at' must hold only",
        ),
        (lambda _, data, labels: make_small_model().fit(data * [1, 1e200, 1, 1], labels), "'heat'.*rescale"),
        (lambda _, data, labels: make_small_model().fit(data, data["flow"]), "not an integer"),
        (lambda _, data, labels: make_small_model().predict(data), "call fit"),
        (lambda model, data, _: model.predict(data[COLUMNS[1:]]), "'flow', which the data lack"),
        (lambda model, data, _: model.predict(data.to_numpy()[:, 1:]), "4 are expected"),
        (lambda model, *_: model.stream().update({"Flow": 1}), "none of the model's columns"),
        (lambda *_: DLCM.load(DEFAULT_MODEL), "rig model"),
    ],
)
def test_invalid_input_is_rejected(model, call, message):
    with pytest.raises(RigstateError, match=message):
        call(model, *sample_pump(50, 0))


def test_importing_the_package_loads_nothing_heavy():
    check = "import sys, rigstate, rigstate.commands.learn; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
