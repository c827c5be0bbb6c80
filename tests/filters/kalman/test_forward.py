import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose

from rigstate.filters.kalman import backward, forward
from rigstate.filters.kalman.simd import LANES, load
from tests.support import dlcm_reference

seeds, sizes = st.integers(0, 2**32), st.integers(1, 9)


def sample_gaussians(latents, rng):
    roots = rng.standard_normal((LANES, latents, latents + 2))
    return rng.standard_normal((LANES, latents)), roots @ roots.swapaxes(1, 2)


def move_lanes_last(array):
    return np.moveaxis(np.asarray(array, float), 0, -1).copy()


def to_bank(means, covariances):
    return move_lanes_last(forward.pack_gaussian(means, covariances))


def run_condition(means, covariances, observation, *emission):
    rows, latents, result = to_bank(means, covariances), means.shape[1], np.empty(LANES)
    forward.condition(rows, np.zeros((2, latents, LANES)), observation, *map(move_lanes_last, emission), result)
    return *forward.unpack_gaussian(rows.T, latents), result


def repeat_in_lanes(*arrays):
    return [np.array([array] * LANES, float) for array in arrays]


@given(seeds, sizes, st.integers(1, 30), st.sampled_from([0, 0.3, 1]))
def test_conditioning_equals_the_textbook_update(seed, latents, channels, missing):
    rng = np.random.default_rng(seed)
    means, covariances = sample_gaussians(latents, rng)
    observation = np.where(rng.random(channels) < missing, np.nan, rng.standard_normal(channels))
    loadings, offsets = rng.standard_normal((LANES, channels, latents)), rng.standard_normal((LANES, channels))
    emission = loadings, offsets, rng.uniform(0.1, 2, (LANES, channels))
    actual = run_condition(means, covariances, observation, *emission)
    for lane in range(LANES):
        expected = dlcm_reference.condition(
            means[lane], covariances[lane], observation, *(part[lane] for part in emission)
        )
        for actual_value, expected_value in zip(actual, expected, strict=True):
            assert_allclose(actual_value[lane], expected_value, atol=1e-9)


def test_a_missing_channel_is_left_out():
    mean, covariance, *emission = repeat_in_lanes([0, 0], np.eye(2), np.eye(2), [0, 0], [1, 1])
    means, covariances, log_likelihood = run_condition(mean, covariance, np.array([2, np.nan]), *emission)
    assert_allclose(means[0], [1, 0])
    assert_allclose(covariances[0], np.diag([0.5, 1]))
    assert log_likelihood == pytest.approx([-2.2655] * LANES, abs=1e-4)


@pytest.mark.parametrize("noise", [1e-20, 1e20])
def test_many_extreme_variances_do_not_overflow_the_likelihood(noise):
    mean, covariance, *emission = repeat_in_lanes([0], [[1]], np.zeros((60, 1)), np.zeros(60), np.full(60, noise))
    *_, log_likelihood = run_condition(mean, covariance, np.zeros(60), *emission)
    assert_allclose(log_likelihood, -30 * np.log(2 * np.pi * noise))


@given(seeds, sizes)
def test_prediction_takes_each_lane_from_its_own_parent(seed, latents):
    rng = np.random.default_rng(seed)
    means, covariances = sample_gaussians(latents, rng)
    dynamics, offset, variance = rng.random((3, LANES, latents))
    parents, source = rng.integers(LANES, size=LANES), to_bank(means, covariances)
    rows = np.empty_like(source)
    forward.predict_diagonal(rows, source, parents, *map(move_lanes_last, (dynamics, offset, variance)))
    mean, covariance = forward.unpack_gaussian(rows.T, latents)
    assert_allclose(mean, dynamics * means[parents] + offset)
    for lane, parent in enumerate(parents):
        step = np.diag(dynamics[lane])
        assert_allclose(covariance[lane], step @ covariances[parent] @ step + np.diag(variance[lane]))


@njit
def merge(rows, other, fractions, latents):
    forward.merge(rows, other, load(fractions, 0), latents)


@given(seeds, sizes)
def test_merging_keeps_the_moments_of_the_mixture(seed, latents):
    rng = np.random.default_rng(seed)
    first, second, fractions = sample_gaussians(latents, rng), sample_gaussians(latents, rng), np.linspace(0, 1, LANES)
    rows = to_bank(*first)
    merge(rows, to_bank(*second), fractions, latents)
    for lane, fraction in enumerate(fractions):
        means, covariances = (np.array([one[lane], other[lane]]) for one, other in zip(first, second, strict=True))
        expected = dlcm_reference.compute_moments(np.array([1 - fraction, fraction]), means, covariances)
        assert_allclose(rows[:, lane], forward.pack_gaussian(*expected), atol=1e-12)


@njit
def step_back(rows, dynamics, predicted, change, point, scratch, lagged):
    backward.factorise(predicted, lagged)
    backward.whiten(predicted, point)
    backward.correct_mean(rows, dynamics, predicted, point)
    backward.correct_covariance(rows, dynamics, predicted, change, scratch, lagged)


@given(seeds, sizes)
def test_the_backward_step_is_that_of_rauch_tung_and_striebel(seed, latents):
    rng = np.random.default_rng(seed)
    now, predicted, later = (sample_gaussians(latents, rng) for _ in range(3))
    dynamics, rows, lagged = rng.uniform(-1, 1, (LANES, latents)), to_bank(*now), np.empty((latents, LANES))
    change, scratch = to_bank(*later) - to_bank(*predicted), np.empty((3, latents, latents, LANES))
    step_back(rows, move_lanes_last(dynamics), to_bank(*predicted), change, move_lanes_last(later[0]), scratch, lagged)

    gain = now[1] * dynamics[:, None, :] @ np.linalg.inv(predicted[1])
    mean = now[0] + np.einsum("lij,lj->li", gain, later[0] - predicted[0])
    covariance = now[1] + gain @ (later[1] - predicted[1]) @ gain.swapaxes(1, 2)
    assert_allclose(rows, to_bank(mean, covariance), rtol=1e-7, atol=1e-7)
    assert_allclose(lagged.T, np.einsum("lij,lji->li", gain, later[1]), rtol=1e-7, atol=1e-7)
