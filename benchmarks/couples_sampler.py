"""Effective samples a second against NumPyro's NUTS: python -m benchmarks.couples_sampler [--quick]

Both get one core, the same model, priors and couples, and the same start. Warm-up is timed and compilation is not.
The figure is for the population's worst parameter. NUTS takes most of the run's time.
"""

import sys
import time
from dataclasses import replace

from benchmarks.timing import pin_to_one_core, print_table

pin_to_one_core()

import numpy as np  # noqa: E402

from benchmarks.peers.numpyro_couples import NumpyroModel  # noqa: E402
from rigstate.filters.couples.oscillator import oscillator  # noqa: E402
from rigstate.filters.couples.setup import Variant, create_setup  # noqa: E402
from rigstate.filters.couples.structure import CoupleStructure  # noqa: E402
from rigstate.learners.couples.diagnostics import compute_effective_sample_size  # noqa: E402
from rigstate.learners.couples.fitting import Effort, fit_population  # noqa: E402
from rigstate.learners.couples.likelihood import Likelihood  # noqa: E402
from rigstate.learners.couples.posterior import Posterior  # noqa: E402
from rigstate.learners.couples.prior_options import create_prior  # noqa: E402
from rigstate.learners.couples.sampler import PopulationChains, draw_initial_vector  # noqa: E402
from tests.support import synthetic_couples as synthetic  # noqa: E402


def simulate_default_couples(rng, couples, length, drift=False):
    ratings = synthetic.create_blank_ratings(couples, length, rng)
    structure = synthetic.create_structure(ratings, drift=drift)
    prior = create_prior(structure)
    prior = replace(prior, std=0.3 * prior.std, log_spread_std=np.full_like(prior.log_spread_std, 0.25))
    return synthetic.simulate_ratings(ratings, structure, synthetic.draw_population(prior, rng), rng)


def draw_populations(likelihood, prior, effort):
    chains, vectors = PopulationChains(Posterior(likelihood, prior), np.random.default_rng(0)), []
    chains.warm_up(effort.warm_up)
    for _ in range(effort.draws):
        chains.run_sweep()
        vectors.append(chains.vector)
    coefficients, *others = prior.to_population(np.stack(vectors, axis=-1))
    return np.concatenate([*coefficients, *others])


def compare_samplers(ratings, variant, effort):
    """Return each side's effective samples a second, and the largest gap between their means, in sd."""
    structure = CoupleStructure(oscillator(), create_setup(ratings, variant))
    prior, likelihood = create_prior(structure), Likelihood(structure, ratings.couples)
    draw_populations(likelihood, prior, Effort(warm_up=1, draws=1))
    start_time = time.process_time()
    ours = draw_populations(likelihood, prior, effort)
    our_seconds = time.process_time() - start_time
    start = draw_initial_vector(Posterior(likelihood, prior), np.random.default_rng(0))[:, 0]
    theirs, their_seconds = NumpyroModel(likelihood, prior).sample(
        prior.to_population(start), effort.warm_up, effort.draws
    )
    rates = [
        min(map(compute_effective_sample_size, draws)) / seconds
        for draws, seconds in ((ours, our_seconds), (theirs, their_seconds))
    ]
    gap = np.abs(ours.mean(axis=(1, 2)) - theirs.mean(axis=(1, 2))) / ours.std(axis=(1, 2))
    return *rates, rates[0] / rates[1], float(gap.max())


def time_fit(couples, length, effort):
    ratings = simulate_default_couples(np.random.default_rng(0), couples, length)
    start_time = time.process_time()
    fit_population(ratings, Variant(), effort)
    return time.process_time() - start_time


def main():
    quick = "--quick" in sys.argv
    rng, effort = np.random.default_rng(0), Effort(warm_up=20, draws=20) if quick else Effort(warm_up=150, draws=250)
    full, small = ((4, 12), (4, 12)) if quick else ((38, 48), (16, 30))
    cases = [
        ("default", full, simulate_default_couples(rng, *full), Variant(), 5),
        ("--paper", full, synthetic.simulate_paper_couples(rng, *full, drift=False)[0], Variant(paper=True), 5),
        ("--drift", small, simulate_default_couples(rng, *small, drift=True), Variant(drift=True), 2),
    ]
    rows = [
        (name, "{} x {}".format(*size), *compare_samplers(ratings, variant, effort), target)
        for name, size, ratings, variant, target in cases
    ]
    header = (
        "Model",
        "Couples x ratings",
        "rigstate",
        "NumPyro NUTS",
        "Ratio",
        "Largest gap in means, sd",
        "Target ratio",
    )
    print_table("Effective samples a second", header, rows)

    sizes = [
        (full[0] * couple_factor, full[1] * length_factor) for couple_factor, length_factor in ((1, 1), (4, 1), (1, 4))
    ]
    seconds = [time_fit(*size, Effort(warm_up=40, draws=20)) for size in sizes]
    rows = [(*size, duration, duration / seconds[0]) for size, duration in zip(sizes, seconds, strict=True)]
    print_table("Growth, where linear is a ratio of 4", ("Couples", "Ratings", "Seconds for 60 sweeps", "Ratio"), rows)


if __name__ == "__main__":
    main()
