"""Simulation-based calibration of the couples' sampler."""

from dataclasses import replace

import numpy as np
from scipy import stats

from rigstate.learners.couples.likelihood import Likelihood
from rigstate.learners.couples.posterior import Posterior
from rigstate.learners.couples.prior_options import Prior, create_prior
from rigstate.learners.couples.sampler import PopulationChains
from tests.support.synthetic_couples import (
    create_blank_ratings,
    create_informative_paper_prior,
    create_structure,
    simulate_ratings,
)


def create_calibration_prior(structure):
    """Return a prior that is narrow enough for simulated couples to stay within floating-point range."""
    if structure.setup.paper:
        return create_informative_paper_prior(structure)
    prior = create_prior(structure, Prior(spread_width=0.6))
    return replace(prior, std=0.6 * prior.std)


def compute_ranks(seed, **variant):
    """Return the true vector's fractional ranks among the draws, and the squared error over the prior's variance."""
    rng = np.random.default_rng(seed)
    ratings = create_blank_ratings(4, 14, rng, moderated=True)
    structure = create_structure(ratings, **variant)
    prior = create_calibration_prior(structure)
    truth = prior.draw_vectors(1, rng)[:, 0]
    couples = simulate_ratings(ratings, structure, prior.to_population(truth), rng).couples
    chains = PopulationChains(Posterior(Likelihood(structure, couples), prior), rng)
    chains.warm_up(40)
    vectors = []
    for _ in range(25):
        chains.run_sweep()
        vectors.append(chains.vector)
    draws = np.hstack(vectors)
    relative_error = np.mean((draws.mean(axis=1) - truth) ** 2 / prior.draw_vectors(100, rng).var(axis=1))
    return ((draws < truth[:, None]).sum(axis=1) + rng.random(len(truth))) / (draws.shape[1] + 1), relative_error


def run_calibration(replicate_count, **variant):
    """Return the minimum p-value of uniform ranks (Bonferroni), the 90% intervals' coverage, and the relative error."""
    results = (compute_ranks(seed, **variant) for seed in range(replicate_count))
    ranks, errors = map(np.array, zip(*results, strict=True))
    p_value = min(stats.kstest(column, "uniform").pvalue for column in ranks.T) * ranks.shape[1]
    return min(1.0, float(p_value)), float(np.mean(np.abs(ranks - 0.5) < 0.45)), float(errors.mean())
