"""Simulated studies of couples, as ratings and as tables."""

import numpy as np

from rigstate.filters.couples.population import Population
from rigstate.learners.couples.prior_options import compute_reference_scales, create_prior
from tests.support.synthetic_couples import create_blank_ratings, create_structure, simulate_ratings


def simulate_study(couple_count=8, row_count=20, seed=0, system=None, **layout):
    """Return couples about the prior's mean. `layout` is passed to `create_blank_ratings`."""
    rng = np.random.default_rng(seed)
    ratings = create_blank_ratings(couple_count, row_count, rng, **layout)
    structure = create_structure(ratings, system)
    population = Population(create_prior(structure).mean, 0.2 * compute_reference_scales(structure)[1], np.empty(0))
    return simulate_ratings(ratings, structure, population, rng)


def simulate_oscillating_study(couple_count, row_count, spread, seed=0, length_scale=None):
    """Return underdamped couples. Each spread is `spread` reference scales, and drift has `length_scale`, if given."""
    rng = np.random.default_rng(seed)
    ratings = create_blank_ratings(couple_count, row_count, rng)
    structure = create_structure(ratings, drift=bool(length_scale))
    intercepts = np.array([[*np.log([0.2, 0.2, 0.3, 0.3, 1.5, 1.5]), 0, 0, 0, 0, *np.log([0.3, 0.3, 0.2, 0.2])]]).T
    length_scales = np.full(structure.drifting_group_count, length_scale, float)
    population = Population(intercepts, spread * compute_reference_scales(structure)[1], length_scales)
    return simulate_ratings(ratings, structure, population, rng)


def generate_long_rows(ratings):
    """Yield the header couple, partner, time, dial, bmi, and then the rows of `ratings`."""
    yield ["couple", "partner", "time", "dial", "bmi"]
    for couple in ratings.couples:
        for member, bmi in enumerate(couple.moderators["bmi"]):
            for time, value in zip(couple.time, couple.values[:, member], strict=True):
                yield [couple.name, str(member), f"{time:g}", f"{value:.4f}", f"{bmi:.2f}"]


def write_rows(path, rows, separator=",", encoding="utf-8"):
    """Write `rows` of strings to `path`, and return it."""
    path.write_text("".join(separator.join(row) + "\n" for row in rows), encoding)
    return path
