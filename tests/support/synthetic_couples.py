"""Synthetic couples with known parameters."""

from dataclasses import replace

import numpy as np

from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.moderators import build_terms
from rigstate.filters.couples.oscillator import oscillator
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.ratings import Couple, Ratings
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.simulation import simulate_couples
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.learners.couples.prior import ConjugatePrior


def create_blank_ratings(couple_count, row_count, rng, members=("a", "b"), measures=("rating",), moderated=False):
    """Return couples with times and a moderator `bmi`, whose ratings are all missing."""
    values = np.full((row_count, len(members) * len(measures)), np.nan)
    time, bmi = np.arange(row_count, dtype=float), rng.normal(25, 4, (couple_count, len(members))).tolist()
    couples = (Couple(str(index), time, values, {"bmi": tuple(bmi[index])}) for index in range(couple_count))
    return Ratings(tuple(couples), members, measures, ("bmi",) if moderated else ())


def create_structure(ratings, system=None, scale=1.0, drift=False, paper=False, indistinguishable=False):
    """Return a structure for `ratings` whose units do not depend on their values."""
    series_count = len(ratings.members) * len(ratings.measures)
    setup = Setup(
        drift,
        paper,
        indistinguishable,
        members=ratings.members,
        measures=ratings.measures,
        terms=build_terms(ratings, indistinguishable),
        time_step=1.0,
        span=max(float(np.ptp(couple.time)) for couple in ratings.couples),
        decay_rate=0.3,
        centre=(0.0,) * series_count,
        scale=(scale,) * series_count,
        minimum=(-10.0,) * series_count,
        maximum=(10.0,) * series_count,
        interpolates_knots=paper,
    )
    return CoupleStructure(system or oscillator(ratings.members, ratings.measures), setup)


def simulate_ratings(ratings, structure, population, rng):
    """Return `ratings` with values drawn from `population`."""
    return replace(ratings, couples=tuple(simulate_couples(CoupleModel(structure, population), ratings.couples, rng)))


def draw_population(prior, rng):
    """Return one population from `prior`."""
    return prior.to_population(prior.draw_vectors(1, rng)[:, 0])


def create_informative_paper_prior(structure):
    """Return a prior on the paper's parameters, under which periods are about 20 steps and most couples are stable."""
    mean = np.zeros((6, 1 + len(structure.setup.terms)))
    mean[:, 0] = [0.1, 0.1, 0.05, 0.05, 0.01, 0.01]
    spread = np.array([[0.03, 0.03, 0.04, 0.04, 0.02, 0.02]]).T
    bounds = np.outer([8.0, 40.0], np.ones(structure.drifting_group_count))
    return ConjugatePrior(mean, *bounds, variance=0.2, shape=10.0, rate=10 * spread**2)


def simulate_paper_couples(rng, couple_count=50, row_count=50, drift=True) -> tuple[Ratings, Population]:
    """Return couples from the paper's model, and their population. The paper does not state the prior that it used."""
    ratings = create_blank_ratings(couple_count, row_count, rng)
    structure = create_structure(ratings, drift=drift, paper=True)
    population = draw_population(create_informative_paper_prior(structure), rng)
    return simulate_ratings(ratings, structure, population, rng), population
