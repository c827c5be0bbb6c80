"""Compares the forward and backward passes with one dense Gaussian over all of a couple's ratings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag, expm
from scipy.stats import multivariate_normal

from rigstate.core.errors import RigstateError
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.steps import build_steps
from rigstate.filters.kalman.simd import LANES
from tests.support.synthetic_couples import create_blank_ratings, create_structure

VARIANTS = [{}, {"drift": True}, {"paper": True}, {"paper": True, "drift": True}]


def create_ragged_problem(variant):
    """Unequal lengths, uneven times with a long gap, and missing ratings."""
    rng = np.random.default_rng(0)
    couples = []
    for row_count in (1, 14, 6):
        ratings = np.where(rng.random((row_count, 2)) < 0.25, np.nan, rng.normal(size=(row_count, 2)))
        ratings[0] = 0.3, -0.2
        couples.append(Couple("c", np.cumsum(rng.choice([0.4, 1, 1, 1, 3.2], row_count)), ratings))
    structure = create_structure(replace(create_blank_ratings(1, 2, rng), couples=tuple(couples)), **variant)
    steps = build_steps(couples, structure.setup)
    size = len(structure.get_parameter_indices(steps.knot_counts.max()))
    return structure, steps, rng.normal(0.1, 0.1 if structure.setup.paper else 0.6, (3, size, LANES))


def compute_signal_covariance(structure, steps, dynamics, couple, lane):
    """Return the covariance of the noiseless ratings at every step."""
    rows = slice(*steps.starts[couple : couple + 2])
    matrices, shocks = dynamics.matrices[couple, ..., lane], dynamics.shocks[couple, :, lane]
    gaps = steps.gaps[rows]
    by_shocks, outputs = np.zeros((4, 4 * len(gaps))), []
    for step, (gap, position) in enumerate(zip(gaps, steps.knot_positions[rows], strict=True)):
        matrix = np.apply_along_axis(lambda path, x=position: np.interp(x, range(len(path)), path), 0, matrices)
        by_shocks[:, 4 * step : 4 * step + 4] = np.eye(4)
        by_shocks = expm(gap * matrix) @ by_shocks
        outputs.append(structure.loadings @ by_shocks)
    shock_covariance = block_diag(np.diag(structure.initial_variance), *(np.diag(gap * shocks) for gap in gaps[1:]))
    return np.vstack(outputs) @ shock_covariance @ np.vstack(outputs).T


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_likelihood_and_smoothed_ratings_equal_dense_gaussian(variant):
    structure, steps, values = create_ragged_problem(variant)
    dynamics = structure.build_dynamics(structure.to_natural(values))
    smoothed, filtered = structure.smooth_ratings(steps, dynamics), structure.filter_ratings(steps, dynamics)
    for couple, lane in np.ndindex(3, LANES):
        rows = slice(*steps.starts[couple : couple + 2])
        signal = compute_signal_covariance(structure, steps, dynamics, couple, lane)
        ratings = steps.ratings[rows].ravel()
        levels, trends, noise = (np.resize(array[couple, :, lane], len(ratings)) for array in dynamics[2:])
        levels += trends * steps.gaps[rows].cumsum().repeat(2)
        is_rated = np.isfinite(ratings)
        covariance = (signal + np.diag(noise))[np.ix_(is_rated, is_rated)]
        expected_log_likelihood = multivariate_normal(levels[is_rated], covariance).logpdf(ratings[is_rated])
        gain = np.linalg.solve(covariance, signal[is_rated]).T
        expected_mean = levels + gain @ (ratings - levels)[is_rated]
        expected_variance = np.diag(signal - gain @ signal[is_rated])

        assert smoothed.log_likelihood[couple, lane] == pytest.approx(expected_log_likelihood, abs=1e-4)
        assert filtered.log_likelihood[rows, lane].sum() == pytest.approx(expected_log_likelihood, abs=1e-4)
        assert smoothed.mean[rows, :, lane].ravel() == pytest.approx(expected_mean, abs=1e-4)
        assert smoothed.variance[rows, :, lane].ravel() == pytest.approx(expected_variance, abs=1e-4)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_gradient_equals_finite_differences(variant):
    structure, steps, values = create_ragged_problem(variant)

    def smooth_at(values):
        return structure.smooth_ratings(steps, structure.build_dynamics(structure.to_natural(values)))

    gradient = structure.backpropagate_gradient(structure.to_natural(values), smooth_at(values).gradient)
    for index, offset in enumerate(1e-6 * np.eye(values.shape[1])[..., None]):
        expected = (smooth_at(values + offset).log_likelihood - smooth_at(values - offset).log_likelihood) / 2e-6
        assert gradient[:, index] == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_overflow_in_one_couple_does_not_affect_the_next():
    structure, steps, values = create_ragged_problem({"paper": True})
    expected = structure.smooth_ratings(steps, structure.build_dynamics(values)).log_likelihood
    values[1] = -1e6
    actual = structure.smooth_ratings(steps, structure.build_dynamics(values)).log_likelihood
    assert not np.isfinite(actual[1]).any()
    assert np.array_equal(actual[2], expected[2])


def test_trend_stops_at_span_of_longest_training_couple():
    ratings = create_blank_ratings(1, 5, np.random.default_rng(0))
    steps = build_steps([ratings.couples[0].append_horizon(3, 1.0)], create_structure(ratings).setup)
    assert steps.elapsed.tolist() == [0, 1, 2, 3, 4, 4, 4, 4]


def test_outlying_time_is_rejected():
    setup = create_structure(create_blank_ratings(1, 5, np.random.default_rng(0))).setup
    with pytest.raises(RigstateError, match="couple late spans"):
        build_steps([Couple("late", np.array([0, 1, 1e12]), np.zeros((3, 2)))], setup)
