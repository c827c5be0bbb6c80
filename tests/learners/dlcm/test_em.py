import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.methods import filter_sequence
from rigstate.filters.dlcm.regimes import build_regimes
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from rigstate.filters.kalman.forward import pack_gaussian
from rigstate.learners.dlcm.em import NOISE_FLOOR, fit_em
from rigstate.learners.dlcm.expectation import compute_statistics
from rigstate.learners.dlcm.multistart import fit_multistart
from rigstate.learners.dlcm.structure import Structure, build_model_ladder, get_structure
from rigstate.learners.dlcm.training_set import TrainingSet
from tests.support.dlcm_reference import condition_on_path, make_problem


def sample_problem(sizes, steps, seed=0):
    """A model, labelled data from it, and more data."""
    rng = np.random.default_rng(seed)
    parameters = sample_parameters(*sizes, rng)
    return parameters, sample_sequence(parameters, steps, rng)[:2], sample_sequence(parameters, 3000, rng)[:2]


def compute_log_likelihood(parameters, observations):
    return filter_sequence(parameters, observations)[1].sum()


def test_expectations_equal_those_of_the_joint_gaussian():
    parameters, observations = make_problem((2, 2, 3, 4), 14)
    regimes, path, is_first = (
        build_regimes(parameters),
        np.random.default_rng(0).integers(4, size=14),
        np.arange(14) % 9 == 0,
    )
    is_counted = np.arange(14) != 4
    statistics = compute_statistics(
        parameters, regimes, TrainingSet(observations, path, is_first, None, None), path, is_counted
    )

    expected = type(statistics)(*map(np.zeros_like, statistics))
    for rows in slice(0, 9), slice(9, 14):
        classes, components = regimes.classes[path[rows]], regimes.components[path[rows]]
        mean, covariance, _ = condition_on_path(parameters, classes, components, observations[rows])
        mean, second = np.pad(mean, (3, 0)), np.pad(covariance + np.outer(mean, mean), (3, 0))
        for step in np.flatnonzero(is_counted[rows]):
            previous, current = slice(3 * step, 3 * step + 3), slice(3 * step + 3, 3 * step + 6)
            values, component = observations[rows][step], components[step]
            moments = np.append(1, pack_gaussian(mean[current], second[current, current]))
            expected.moments[component] += moments
            expected.missing_moments[component] += np.outer(np.isnan(values), moments)
            expected.products[component] += np.outer(np.nan_to_num(values), moments[:4])
            expected.squares[component] += np.nan_to_num(values) ** 2
            square, past, lagged = (
                np.diag(second[pair]) for pair in ((current, current), (previous, previous), (previous, current))
            )
            expected.dynamics_moments[classes[step]] += [
                np.ones(3),
                mean[current],
                square,
                mean[previous],
                past,
                lagged,
            ]
    for actual_array, expected_array in zip(statistics, expected, strict=True):
        assert_allclose(actual_array, expected_array, atol=1e-9)


def test_with_one_regime_no_pass_lowers_the_likelihood():
    _, (observations, labels), _ = sample_problem((1, 1, 3, 5), 400)
    observations[::3, 2] = np.nan
    structure = Structure(3, 1, latent_offsets=True)
    fits = [fit_em([(observations, labels)], 1, structure, passes=passes) for passes in range(12)]
    assert (np.diff([compute_log_likelihood(fit, observations) for fit in fits]) > 0).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [(1, 1, 3, 6), (2, 2, 3, 6), (3, 2, 4, 9)])
def test_recovers_a_known_models_held_out_likelihood_within_one_percent(sizes, seed):
    truth, (observations, labels), (held_out, _) = sample_problem(sizes, 5000, seed)
    observations[np.random.default_rng(0).random(observations.shape) < 0.05] = np.nan
    labels[1000:2000] = -1
    sequences, structure = [(observations, labels)], Structure(sizes[2], sizes[1])
    fitted = fit_em(sequences, sizes[0], structure, passes=60, start=fit_multistart(sequences, sizes[0], structure))
    assert compute_log_likelihood(fitted, held_out) == pytest.approx(compute_log_likelihood(truth, held_out), rel=0.01)


def test_each_ladder_model_keeps_its_structure_and_improves_the_likelihood():
    _, sequence, (held_out, _) = sample_problem((2, 2, 3, 6), 5000)
    fits = {structure: fit_em([sequence], 2, structure) for structure in build_model_ladder(3, 2).values()}
    for structure, fit in fits.items():
        inferred = get_structure(fit)
        assert inferred == structure or (
            not structure.latents and inferred.markov == structure.markov and inferred.owned
        )
    assert (np.diff([compute_log_likelihood(fit, held_out) for fit in fits.values()]) > 0).all()


def test_model_without_latents_has_the_class_moments():
    _, (observations, labels), _ = sample_problem((3, 1, 2, 4), 3000)
    fitted = fit_em([(observations, labels)], 3, Structure(0, 1, owned=True), passes=3)
    for code in range(3):
        assert_allclose(fitted.offsets[code], observations[labels == code].mean(axis=0))
        assert_allclose(fitted.noise[code], observations[labels == code].var(axis=0))


def test_fit_is_deterministic_and_independent_of_units():
    _, (observations, labels), _ = sample_problem((2, 2, 2, 3), 1000)
    fitted, repeated, scaled = (
        fit_em([(values, labels)], 2, Structure(2, 2), passes=5)
        for values in (observations, observations, 1e6 + observations * [1e-2, 1, 1e5])
    )
    for one, other in zip(fitted, repeated, strict=True):
        assert_array_equal(one, other)
    assert_allclose(scaled.noise, fitted.noise * [1e-4, 1, 1e10], rtol=1e-4)


def test_unlabelled_class_keeps_its_initial_parameters():
    _, (observations, labels), _ = sample_problem((2, 1, 2, 3), 1000)
    labels[500:] = -1
    prior, fitted = (fit_em([(observations, labels)], 3, Structure(2, 1, owned=True), passes=n) for n in (0, 10))
    assert_allclose(fitted.transition[2], prior.transition[2])
    assert_allclose(fitted.noise[2], prior.noise[2])
    assert_allclose(fitted.transition.sum(axis=1), 1)


def test_a_channel_that_is_constant_within_a_class_has_a_floor():
    _, (observations, labels), _ = sample_problem((2, 1, 2, 3), 1000)
    observations[:, 0] = np.where(labels == 0, 0, 120 + observations[:, 0])
    fitted = fit_em([(observations, labels)], 2, Structure(2, 1, owned=True))
    assert fitted.noise[0, 0] == pytest.approx(NOISE_FLOOR * observations[:, 0].var())
    probabilities, fit = filter_sequence(fitted, np.array([[0.1, np.nan, np.nan]]))
    assert probabilities[0, 0] > 0.99
    assert np.isfinite(fit).all()


@pytest.mark.parametrize("steps", [1, 2, 5, 50])
@pytest.mark.parametrize("owned", [False, True])
def test_short_constant_and_empty_data_give_a_valid_model(steps, owned):
    _, (observations, labels), (held_out, _) = sample_problem((2, 2, 2, 4), steps)
    observations[:, 0], observations[:, 1] = 0.1, np.nan
    fitted = fit_em([(observations, labels), (observations[:0], labels[:0])], 2, Structure(5, 3, owned))
    assert np.isfinite(compute_log_likelihood(fitted, held_out))


@pytest.mark.parametrize("structure", [Structure(-1, 1), Structure(65, 1), Structure(1, 0), Structure(1, 200)])
def test_sizes_out_of_range_are_rejected(structure):
    with pytest.raises(RigstateError, match=r"latents|components"):
        fit_em([(np.zeros((5, 1)), np.zeros(5, int))], 2, structure)
