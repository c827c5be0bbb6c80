import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from rigstate.core.errors import RigstateError
from rigstate.filters.calibration import (
    MAX_Z_SCORE,
    PROBABILITY_FLOOR,
    Calibration,
    compute_row_evidence,
    from_dict,
    pool_evidence,
    to_dict,
)
from rigstate.learners.calibration import fit_pooling_weights, fit_row_classifiers


def sample_rows(seed):
    """The class is the exclusive or of a threshold and of a small difference between two large, similar columns."""
    rng = np.random.default_rng(seed)
    inlet, drop, heat = rng.normal(size=(3, 2000))
    return np.column_stack([100 * inlet, 100 * inlet - drop, heat]), ((drop > 0) ^ (heat > 0.5)).astype(np.int64)


@pytest.fixture(scope="module")
def calibration():
    return Calibration(fit_row_classifiers([sample_rows(0)], 2, seed=0), np.array([0.2, 0.3, 0.5]), np.ones(3))


def test_trees_learn_an_interaction_with_a_difference_of_columns(calibration):
    values, labels = sample_rows(1)
    assert np.mean(compute_row_evidence(calibration.classifiers, values)[1].argmax(axis=1) == labels) > 0.97


def test_row_evidence_equals_a_numpy_reference(calibration):
    center, scale, coefficients, split_columns, thresholds, leaves = calibration.classifiers
    values = sample_rows(1)[0][:50]
    values[::3, 1], values[4, 2], values[7] = np.nan, 1e6, np.nan
    filled = np.where(np.isnan(values), center, values)
    linear = np.clip((filled - center) / scale, -MAX_Z_SCORE, MAX_Z_SCORE) @ coefficients[:-1] + coefficients[-1]
    padded = np.pad(filled, ((0, 0), (0, 1)))
    bits = padded[:, split_columns[..., 0]] - padded[:, split_columns[..., 1]] > thresholds
    trees = leaves[np.arange(len(leaves)), bits @ 2 ** np.arange(bits.shape[2])[::-1]].sum(axis=1)
    expected = np.log(softmax([linear, trees], axis=2) + PROBABILITY_FLOOR) * np.isfinite(values).mean(axis=1)[:, None]
    assert_allclose(compute_row_evidence(calibration.classifiers, values), expected, atol=1e-12)


def test_pooling_gives_a_saturated_member_its_true_accuracy():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=5000)
    predicted = labels ^ (rng.random(5000) < 0.2)
    evidence = np.zeros((3, 5000, 2))
    evidence[0] = np.log(np.eye(2)[predicted] + PROBABILITY_FLOOR)
    assert_allclose(pool_evidence(evidence, fit_pooling_weights(evidence, labels)).max(axis=1), 0.8, atol=0.015)


def test_stored_calibration_gives_the_same_probabilities(calibration):
    arguments = np.full((2000, 2), 0.5), sample_rows(1)[0], True
    assert_array_equal(from_dict(to_dict(calibration), 3, 2).apply(*arguments), calibration.apply(*arguments))


@pytest.mark.parametrize(
    ("name", "factor"), [("split_columns", 9), ("scale", 0), ("live_weights", -1), ("leaves", np.nan)]
)
def test_stored_values_out_of_range_are_rejected(calibration, name, factor):
    stored = to_dict(calibration)
    with pytest.raises(RigstateError, match=name):
        from_dict(stored | {name: (np.array(stored[name]) * factor).tolist()}, 3, 2)
