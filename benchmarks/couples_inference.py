"""Checks of the couples' inference: python -m benchmarks.couples_inference [--quick] [moderators|spreads|drift]...

moderators   how often pure-noise moderators are starred on the rties couples, for each kind of parameter
spreads      whether planted spreads between couples are recovered
drift        whether `fit --drift` converges with default options, for each seed
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.couples_tables import read_rties
from benchmarks.timing import print_table
from rigstate import couples
from tests.support.couples_studies import simulate_oscillating_study

QUICK_EFFORT = couples.Effort(warm_up=10, draws=10)
KINDS = ("stiffness", "damping", "coupling", "level", "trend", "noise", "shock")


def count_noise_stars(ratings, seed, effort, moderator_count=3):
    """Return the kind, whether the interval excludes zero, and whether it is starred, for each moderator's row."""
    rng, names = np.random.default_rng(seed), tuple(f"random{index}" for index in range(moderator_count))
    moderated = tuple(
        replace(couple, moderators={name: tuple(rng.normal(size=2)) for name in names}) for couple in ratings.couples
    )
    fitted = couples.fit(replace(ratings, couples=moderated, moderators=names), effort=effort, seed=seed)
    return [
        (estimate.parameter.split()[0], estimate.lower * estimate.upper > 0, estimate.significant)
        for estimate in fitted.estimates
        if estimate.term.startswith("random")
    ]


def check_moderators(is_quick):
    fit_count, effort = (1, QUICK_EFFORT) if is_quick else (25, couples.Effort(warm_up=100, draws=200))
    ratings, by_kind = read_rties(), defaultdict(list)
    for seed in range(fit_count):
        for kind, *flags in count_noise_stars(ratings, seed, effort):
            by_kind[kind].append(flags)
    rows = [(kind, len(by_kind[kind]), *(f"{rate:.1%}" for rate in np.mean(by_kind[kind], axis=0))) for kind in KINDS]
    print_table(f"Pure-noise moderators in {fit_count} fits", ("Kind", "Rows", "Interval excludes 0", "Starred"), rows)


def check_spreads(is_quick):
    study_count, effort = (1, QUICK_EFFORT) if is_quick else (5, couples.Effort(warm_up=100, draws=150))
    rows = []
    for spread in (0.1, 0.8):
        fits = [
            couples.fit(simulate_oscillating_study(38, 48, spread, seed), effort=effort) for seed in range(study_count)
        ]
        for kind in ("stiffness", "damping", "coupling", "noise", "shock"):  # their spreads have no unit
            draws = np.concatenate(
                [each.population.spread[each.model.structure.select_groups([kind])] for each in fits]
            )
            median, lower, upper = np.quantile(draws, [0.5, 0.025, 0.975], axis=(1, 2))
            covered = f"{np.sum((lower < spread) & (spread < upper))} of {len(draws)}"
            rows.append((spread, kind, f"{median.mean():.2f}", covered))
    print_table("Planted spreads, 38 couples of 48 ratings", ("Planted", "Kind", "Mean median", "95% covers"), rows)


def check_drift(is_quick):
    seed_count, effort = (1, QUICK_EFFORT) if is_quick else (5, couples.Effort(retry=True))
    real = read_rties()
    studies = {
        "simulated, 38 x 48": simulate_oscillating_study(38, 48, 0.3, length_scale=20),
        "rties, 38 x 48": replace(real, couples=tuple(couple.truncate_rows(48) for couple in real.couples[:39])),
        "rties": real,
    }
    rows = []
    for name, ratings in studies.items():
        for seed in range(seed_count):
            fitted = couples.fit(ratings, drift=True, effort=effort, seed=seed)
            diagnostics = f"{fitted.verdict.r_hat:.3f}", round(fitted.verdict.effective_samples)
            rows.append((name, seed, fitted.population.spread.shape[-1], *diagnostics, fitted.verdict.converged))
    print_table("fit --drift", ("Study", "Seed", "Draws", "Max R-hat", "Min effective samples", "Converged"), rows)


def main():
    checks = {"moderators": check_moderators, "spreads": check_spreads, "drift": check_drift}
    for name in [argument for argument in sys.argv[1:] if argument in checks] or checks:
        checks[name]("--quick" in sys.argv)


if __name__ == "__main__":
    main()
