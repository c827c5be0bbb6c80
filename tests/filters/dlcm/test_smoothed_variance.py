from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from rigstate.filters.dlcm.particle_smoother import smooth_by_particles
from rigstate.filters.dlcm.smoother import smooth
from tests.support.dlcm_reference import condition_on_path, make_exact_problems, make_problem

EXACT_CASES = make_exact_problems()


def compute_exact_variance(parameters, observations):
    """Return the latents' posterior variance (steps, latents), by enumerating every path of regimes."""
    log_weights, means, mean_squares = [], [], []
    for path in product(np.argwhere(parameters.mixing), repeat=len(observations)):
        classes, components = np.transpose(path)
        prior = parameters.initial[classes[0]] * parameters.transition[classes[:-1], classes[1:]].prod()
        if prior:
            mean, covariance, log_likelihood = condition_on_path(parameters, classes, components, observations)
            log_weights.append(np.log(prior * parameters.mixing[classes, components].prod()) + log_likelihood)
            means.append(mean)
            mean_squares.append(np.diag(covariance) + mean**2)
    weights = softmax(log_weights)
    return (weights @ mean_squares - (weights @ means) ** 2).reshape(len(observations), parameters.latents)


def estimate_variance(smoother, parameters, observations, **options):
    variance = np.full((len(observations), parameters.latents), np.nan)
    smoother(parameters, observations, variance_out=variance, **options)
    return variance


@pytest.mark.parametrize("case", EXACT_CASES)
def test_variance_equals_enumeration_where_collapse_is_exact(case):
    actual = estimate_variance(smooth, *EXACT_CASES[case], skip=0)
    assert_allclose(actual, compute_exact_variance(*EXACT_CASES[case]), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("smoother", "options"), [(smooth, {}), (smooth_by_particles, {"particles": 4000})])
def test_variance_approximates_enumeration_in_switching_model(smoother, options):
    case = make_problem((2, 1, 3, 2), 7)
    relative_error = estimate_variance(smoother, *case, **options) / compute_exact_variance(*case) - 1
    assert np.abs(relative_error).mean() < 0.1
