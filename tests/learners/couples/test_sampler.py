from dataclasses import replace

import numpy as np
import pytest

from rigstate.filters.kalman.simd import LANES
from rigstate.learners.couples.diagnostics import compute_effective_sample_size, compute_r_hat
from rigstate.learners.couples.hmc import HamiltonianSampler, TargetValue, TrajectorySettings
from rigstate.learners.couples.likelihood import Likelihood
from rigstate.learners.couples.noise_moves import NoiseSampler
from rigstate.learners.couples.posterior import Posterior
from rigstate.learners.couples.sampler import PopulationChains
from rigstate.learners.couples.whitening import Whitening, fit_gaussian_blocks
from tests.support.couples_calibration import create_calibration_prior, run_calibration
from tests.support.couples_studies import simulate_study
from tests.support.synthetic_couples import create_blank_ratings, create_structure


def create_posterior(ratings, **variant):
    structure = create_structure(ratings, **variant)
    return Posterior(Likelihood(structure, ratings.couples), create_calibration_prior(structure))


@pytest.mark.slow
@pytest.mark.parametrize("variant", [{}, {"drift": True}, {"paper": True, "drift": True}], ids=str)
def test_simulation_based_calibration(variant):
    p_value, coverage, relative_error = run_calibration(14, **variant)
    assert p_value > 0.01
    assert 0.85 < coverage < 0.95
    assert relative_error < 0.95


@pytest.mark.parametrize("variant", [{}, {"indistinguishable": True}, {"paper": True}], ids=str)
def test_gibbs_step_preserves_values_and_prior(variant):
    """A Geweke test: if new couples alternate with the Gibbs step, the population must follow its prior."""
    rng = np.random.default_rng(0)
    ratings = create_blank_ratings(3, 18, rng, moderated=True)
    ratings = replace(ratings, couples=(ratings.couples[0].truncate_rows(8), *ratings.couples[1:]))
    structure = create_structure(ratings, drift=True, **variant)
    prior = create_calibration_prior(structure)
    prior = replace(prior, max_length_scale=prior.min_length_scale)
    if not structure.setup.paper:  # narrow, so that the chain mixes quickly
        prior = replace(prior, std=0.15 * prior.std, log_spread_std=0.3 * prior.log_spread_std)
    posterior, expected = Posterior(Likelihood(structure, ratings.couples), prior), prior.draw_vectors(4000, rng)
    population, is_free, vectors = posterior.create_state(expected[:, :LANES]), posterior.likelihood.is_free, []
    state = posterior.likelihood.evaluate(population.couple_prior, np.zeros((*is_free.shape[:2], LANES)))
    for _ in range(1000):
        state = state._replace(deviations=rng.normal(size=state.deviations.shape) * is_free)
        values = population.couple_prior.to_values(state.deviations)
        population, state = posterior.run_gibbs_step(population, state, rng)
        assert np.allclose(population.couple_prior.to_values(state.deviations) * is_free, values * is_free)
        vectors.append(population.vector)
    actual, expected = (each[: -structure.drifting_group_count] for each in (np.hstack(vectors), expected))
    assert (actual.mean(axis=1) - expected.mean(axis=1)) / expected.std(axis=1) == pytest.approx(0, abs=0.15)
    assert actual.std(axis=1) / expected.std(axis=1) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("variant", [{}, {"drift": True}, {"paper": True, "drift": True}], ids=str)
def test_gradient_by_population_equals_finite_differences(variant):
    ratings = simulate_study(3, 24, moderated=True)
    ratings = replace(ratings, couples=(ratings.couples[0].truncate_rows(13), *ratings.couples[1:]))
    posterior = create_posterior(ratings, **variant)
    chains = PopulationChains(posterior, np.random.default_rng(0))
    chains.warm_up(20)
    population = posterior.create_state(chains.vector)
    whitened = population.whitening.to_whitened(chains.state.deviations)

    def compute_log_density(vector):
        _, couple_prior, whitening = posterior.create_state(vector)
        state = posterior.likelihood.evaluate(couple_prior, whitening.to_deviations(whitened))
        return (
            state.log_density.sum(axis=0) + whitening.log_determinant + posterior.prior.compute_log_density(vector)[0]
        )

    by_local = posterior.compute_gradients(population, chains.state, whitened)[1]
    actual = np.einsum("cns,cnl->sl", posterior.local_jacobian, by_local)
    actual += posterior.prior.compute_log_density(chains.vector)[1]
    for index, offset in enumerate(1e-6 * np.eye(len(actual))[..., None]):
        expected = (compute_log_density(chains.vector + offset) - compute_log_density(chains.vector - offset)) / 2e-6
        assert actual[index] == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_whitening_makes_gaussian_posterior_standard_normal():
    rng = np.random.default_rng(0)
    root, intercept, samples = rng.normal(size=(3, 3)), rng.normal(size=(3, 1)), 10 * rng.normal(size=(3, 50))
    blocks = fit_gaussian_blocks(np.arange(3)[None], samples, intercept - root @ root.T @ samples, np.ones(3))
    location, whitened = rng.normal(size=(2, 1, 3, LANES))
    scale = rng.lognormal(size=location.shape)
    whitening = Whitening([blocks], location, scale)
    deviations = whitening.to_deviations(whitened)
    by_deviations = scale * (intercept - root @ root.T @ (location + scale * deviations)) - deviations
    assert whitening.backpropagate_to_whitened(by_deviations) == pytest.approx(-whitened, abs=1e-3)
    assert whitening.to_whitened(deviations) == pytest.approx(whitened)


def test_noise_move_preserves_prior_when_ratings_are_missing():
    rng = np.random.default_rng(0)
    posterior = create_posterior(create_blank_ratings(1000, 2, rng))
    population = posterior.create_state(np.zeros((posterior.prior.size, LANES)))
    averages = rng.normal(size=(1000, 1, 30)) * np.full((14, 1), 0.3) + 0.1 * rng.normal(size=(1000, 14, 30))
    sampler = NoiseSampler(posterior, averages)
    initial = rng.normal(size=(1000, 14, LANES))
    state = posterior.likelihood.evaluate(population.couple_prior, initial)
    for _ in range(20):
        state = sampler.move(population, state, rng)
    assert np.mean(state.deviations != initial) > 0.9
    assert state.deviations.mean(axis=(0, 2)) == pytest.approx(0, abs=0.06)
    assert state.deviations.std(axis=(0, 2)) == pytest.approx(1, abs=0.05)


def test_persistent_momentum_samples_skewed_target():
    """The target is the logarithm of a Gamma(2) variate."""
    rng = np.random.default_rng(0)
    sampler = HamiltonianSampler(np.ones((500, 1, 1), bool), TrajectorySettings(2, 0.95, 0.85), rng)

    def evaluate_at(x):
        return TargetValue((2 * x - np.exp(x))[:, 0], 2 - np.exp(x), x)

    x, draws = np.zeros((500, 1, LANES)), []
    for index in range(300):
        proposal, is_accepted = sampler.propose_move(
            evaluate_at(x), lambda step, x=x: evaluate_at(x + step), index < 50
        )
        x = np.where(is_accepted[:, None], proposal, x)
        draws.append(np.exp(x))
    assert (np.mean(draws[100:]), np.var(draws[100:])) == pytest.approx((2, 2), rel=0.03)


def test_diagnostics_equal_arviz():
    array_stats = pytest.importorskip("arviz_stats.base").array_stats
    rng = np.random.default_rng(0)
    correlated = np.array([np.convolve(rng.normal(size=600), 0.8 ** np.arange(50), "valid") for _ in range(4)])
    for draws in (correlated, np.exp(correlated + np.arange(4)[:, None])):
        assert compute_r_hat(draws) == pytest.approx(float(array_stats.rhat(draws)), rel=1e-3)
        assert compute_effective_sample_size(draws) == pytest.approx(float(array_stats.ess(draws)), rel=0.05)
