"""Slow reference results for the fast code to equal: textbook Kalman steps, and the enumeration of every path."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import logsumexp, softmax

from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence


def make_problem(sizes, steps, seed=0, missing=0.2, stay=0.6):
    """A random model of `sizes` (classes, components, latents, channels), with latent offsets, and data from it."""
    rng = np.random.default_rng(seed)
    parameters = sample_parameters(*sizes, rng, stay)
    parameters = parameters._replace(latent_offset=0.3 * rng.standard_normal(parameters.dynamics.shape))
    observations = sample_sequence(parameters, steps, rng).observations
    observations[rng.random(observations.shape) < missing] = np.nan
    return parameters, observations


def run_filter(forward, observations, belief=None):
    """One stream through a filter, from a fresh belief unless one is given."""
    belief = np.zeros(forward.width) if belief is None else belief
    return forward.advance(belief[None], np.zeros(len(observations), np.int64), observations)


def assert_positive_definite(covariances):
    assert np.isfinite(covariances).all()
    assert np.linalg.eigvalsh(covariances).min() > 0


def condition(mean, covariance, observation, loadings, offsets, noise):
    is_observed = ~np.isnan(observation)
    loadings = loadings[is_observed]
    innovation = observation[is_observed] - offsets[is_observed] - loadings @ mean
    variance = loadings @ covariance @ loadings.T + np.diag(noise[is_observed])
    gain = np.linalg.solve(variance, loadings @ covariance).T
    distance = innovation @ np.linalg.solve(variance, innovation)
    log_likelihood = -0.5 * (distance + np.linalg.slogdet(2 * np.pi * variance)[1])
    return mean + gain @ innovation, covariance - gain @ variance @ gain.T, log_likelihood


def compute_moments(weights, means, covariances):
    deviation = means - weights @ means
    return weights @ means, np.tensordot(weights, covariances, 1) + (weights * deviation.T) @ deviation


def collapse(parameters, observations):
    """Class probabilities, log-likelihoods, and the last step's (mean, covariance) for each regime."""
    p = parameters
    regimes = np.argwhere(p.mixing)
    parents = [(np.log(p.initial), np.zeros(p.latents), np.zeros((p.latents, p.latents)))]
    probabilities, log_likelihood = [], []
    for observation in observations:
        totals, gaussians = [], []
        for c, m in regimes:
            children = []
            for log_prior, mean, covariance in parents:
                mean = p.dynamics[c] * mean + p.latent_offset[c]
                covariance = np.outer(p.dynamics[c], p.dynamics[c]) * covariance + np.diag(p.latent_variance[c])
                mean, covariance, step_log_likelihood = condition(
                    mean, covariance, observation, p.loadings[m], p.offsets[m], p.noise[m]
                )
                children.append((log_prior[c] + np.log(p.mixing[c, m]) + step_log_likelihood, mean, covariance))
            log_weights, means, covariances = map(np.array, zip(*children, strict=True))
            totals.append(logsumexp(log_weights))
            gaussians.append(compute_moments(softmax(log_weights), means, covariances))
        log_likelihood.append(logsumexp(totals))
        probabilities.append(np.bincount(regimes[:, 0], softmax(totals)))
        log_priors = (totals - log_likelihood[-1])[:, None] + np.log(p.transition[regimes[:, 0]])
        parents = [(log_prior, *gaussian) for log_prior, gaussian in zip(log_priors, gaussians, strict=True)]
    return np.array(probabilities), np.array(log_likelihood), gaussians


def condition_on_path(parameters, classes, components, observations):
    """The joint Gaussian of every step's latents given the data, as one vector, and the data's log-likelihood."""
    p = parameters
    size = len(classes) * p.latents
    unroll = np.linalg.inv(np.eye(size) - np.diag(p.dynamics[classes[1:]].ravel(), -p.latents))
    mean = unroll @ p.latent_offset[classes].ravel()
    covariance = (unroll * p.latent_variance[classes].ravel()) @ unroll.T
    emission = block_diag(*p.loadings[components]), p.offsets[components].ravel(), p.noise[components].ravel()
    return condition(mean, covariance, observations.ravel(), *emission)


class ExactResult(NamedTuple):
    probabilities: np.ndarray  # (steps, classes), given all the data
    latents: np.ndarray  # (steps, latents)
    log_likelihood: float


def enumerate_paths(parameters, observations):
    p = parameters
    weights, visits, means = [], [], []
    for path in product(np.argwhere(p.mixing), repeat=len(observations)):
        classes, components = np.transpose(path)
        prior = p.initial[classes[0]] * p.transition[classes[:-1], classes[1:]].prod()
        if prior:
            mean, _, step_log_likelihood = condition_on_path(p, classes, components, observations)
            weights.append(np.log(prior * p.mixing[classes, components].prod()) + step_log_likelihood)
            visits.append(np.eye(p.classes)[classes])
            means.append(mean.reshape(len(observations), p.latents))
    fractions = softmax(weights)
    return ExactResult(np.tensordot(fractions, visits, 1), np.tensordot(fractions, means, 1), logsumexp(weights))


def filter_by_enumeration(parameters, observations):
    """Class probabilities and predictive log-likelihoods, by enumerating the paths up to each step."""
    results = [enumerate_paths(parameters, observations[: step + 1]) for step in range(len(observations))]
    totals = [result.log_likelihood for result in results]
    return np.array([result.probabilities[-1] for result in results]), np.diff(totals, prepend=0)


def make_exact_problems():
    """Problems in which no regime's Gaussian is ever a true mixture, by name."""
    mixed, short = make_problem((2, 2, 3, 4), 4)
    switching, long = make_problem((3, 1, 3, 4), 6, seed=1)
    no_latents, _ = make_problem((2, 2, 0, 4), 4)
    return {
        "one regime": make_problem((1, 1, 5, 3), 12),
        "no dynamics": (mixed._replace(dynamics=0 * mixed.dynamics), short),
        "no latents": (no_latents, short),
        "classes never change": (switching._replace(transition=np.eye(3)), long),
        "classes take turns": (switching._replace(transition=np.roll(np.eye(3), 1, axis=1)), long),
    }
