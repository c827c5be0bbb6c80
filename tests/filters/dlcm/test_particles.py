import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.particle_smoother import smooth_by_particles
from rigstate.filters.dlcm.particles import ParticleFilter, unpack_particles
from rigstate.filters.dlcm.resampling import resample
from rigstate.filters.kalman.forward import count_bank_rows, unpack_gaussian
from rigstate.filters.kalman.simd import LANES
from tests.support.dlcm_reference import (
    assert_positive_definite,
    enumerate_paths,
    filter_by_enumeration,
    make_problem,
    run_filter,
)

TINY = make_problem((2, 2, 3, 2), 5, seed=3)
PATHS = 4**5


def resample_weights(weights, capacity, draw):
    """Each particle's weight after selection."""
    indices, selected_weights, after = np.zeros(capacity, np.int64), np.zeros(capacity), np.zeros(len(weights))
    count = resample(weights, draw, indices, selected_weights)
    assert len(set(indices[:count])) == count
    after[indices[:count]] = selected_weights[:count]
    return after


@given(st.lists(st.sampled_from([0, 1e-200, 1e-9, 0.1, 1]) | st.floats(0.01, 1), min_size=1), st.integers(1, 12))
def test_selection_is_unbiased_and_fills_its_capacity(weights, capacity):
    weights = np.array(weights, float)
    outcomes = np.array([resample_weights(weights, capacity, draw) for draw in (np.arange(200) + 0.37) / 200])
    assert ((outcomes > 0).sum(axis=1) == min(capacity, np.count_nonzero(weights))).all()
    assert_allclose(outcomes.sum(axis=1), weights.sum())
    assert_allclose(outcomes.mean(axis=0), weights, atol=weights.sum() / 200)


def test_selection_keeps_heavy_particles_as_they_are():
    assert_allclose(resample_weights(np.array([0.1, 0.6, 0.1, 0.1, 0.1]), 3, 0.25), [0.2, 0.6, 0, 0.2, 0])


def test_the_filter_approaches_enumeration_and_reaches_it_with_a_particle_for_each_path():
    probabilities, log_likelihood = filter_by_enumeration(*TINY)

    def compute_error(particles):
        results = [run_filter(ParticleFilter(TINY[0], particles, seed), TINY[1]) for seed in range(10)]
        return np.mean(
            [
                abs(actual - probabilities).max() + abs(step_log_likelihood - log_likelihood).max()
                for actual, step_log_likelihood in results
            ]
        )

    few, some, many = compute_error(2), compute_error(10), compute_error(50)
    assert few > 2 * some > 4 * many
    assert compute_error(PATHS) < 1e-9


def test_the_likelihood_is_unbiased():
    estimates = [run_filter(ParticleFilter(TINY[0], 4, seed), TINY[1])[1].sum() for seed in range(1000)]
    ratios = np.exp(estimates - enumerate_paths(*TINY).log_likelihood)
    assert abs(ratios.mean() - 1) < 4 * ratios.std() / np.sqrt(len(ratios)) < 0.05


def test_the_smoother_approaches_enumeration():
    exact = enumerate_paths(*TINY)

    def compute_error(particles):
        smoothed = smooth_by_particles(*TINY, particles)
        return max(abs(smoothed.probabilities - exact.probabilities).max(), abs(smoothed.latents - exact.latents).max())

    few, some, many = compute_error(20), compute_error(1000), compute_error(80_000)
    assert few > 2 * some > 4 * many
    assert many < 0.015


def test_the_seed_determines_the_result():
    parameters, observations = make_problem((2, 2, 3, 2), 50)
    first, again, other = (smooth_by_particles(parameters, observations, 8, seed).latents for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.slow
def test_a_million_steps_leave_the_covariances_finite_and_positive():
    parameters, observations = make_problem((2, 1, 3, 2), 10_000, stay=0.99)
    parameters.dynamics[:, 0] = 0.9999
    forward = ParticleFilter(parameters._replace(noise=1e-4 * parameters.noise), LANES)
    belief = np.zeros(forward.width)
    for _ in range(100):
        assert np.isfinite(run_filter(forward, observations, belief)[1]).all()
        assert_positive_definite(
            unpack_gaussian(unpack_particles(belief, LANES).banks.reshape(count_bank_rows(3), LANES).T, 3)[1]
        )


@pytest.mark.parametrize("particles", [0, 10**9])
def test_an_impossible_number_of_particles_is_rejected(particles):
    with pytest.raises(RigstateError, match="particles"):
        ParticleFilter(TINY[0], particles)
