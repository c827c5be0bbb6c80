"""The paper's tables: python -m benchmarks.couples_tables [--quick]

Table 1 is on synthetic couples. Tables 2 to 4 keep their layout, on the rties couples with `love` in place of BMI.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from rigstate import couples
from rigstate.core.parallel import open_executor
from rigstate.filters.couples.setup import Variant
from rigstate.learners.couples.evaluation import FOLD_EFFORT, cross_validate
from rigstate.learners.couples.fitting import fit_population
from rigstate.learners.couples.prior_options import create_prior
from rigstate.replay.couples.summary import format_score_cells
from tests.support.synthetic_couples import simulate_paper_couples

RTIES = Path(__file__).parents[2] / "shared" / "data" / "couples" / "rties.csv"
BASELINES = {"Average": "average", "Line": "line", "Maximum-likelihood oscillator": "mle_oscillator"}
MODERATORS = {"None": (), "Mean": ("love:mean",), "Difference": ("love:diff",), "Both": ("love",)}
HEADER = ("Model", "Fit", "Forecast")


def read_rties(moderators=()):
    return couples.read(RTIES, couple="couple", partner="female", time="time", value="dial", moderators=moderators)


def create_fixed_length_scale_prior(length_scale, structure):
    return replace(create_prior(structure), min_length_scale=length_scale, max_length_scale=length_scale)


def format_baselines(result):
    return [(label, *format_score_cells(result.baselines[name])) for label, name in BASELINES.items()]


def print_synthetic_table(couple_count, folds, executor):
    ratings, truth = simulate_paper_couples(np.random.default_rng(0), couple_count=couple_count)
    constant, drifting = (
        couples.evaluate(ratings, paper=True, drift=drift, folds=folds, executor=executor) for drift in (False, True)
    )
    prior = partial(create_fixed_length_scale_prior, truth.length_scale)
    learner = partial(fit_population, variant=Variant(drift=True, paper=True), effort=FOLD_EFFORT, prior_factory=prior)
    known = cross_validate(ratings, learner, folds, executor=executor)
    results = {"Constant": constant, "Drifting": drifting, "Drifting, true length scales": known}
    rows = [(label, *format_score_cells(result.score)) for label, result in results.items()]
    print_table("Table 1: synthetic couples", HEADER, format_baselines(constant) + rows)


def print_real_tables(couple_count, folds, executor):
    ratings = read_rties("love")

    def evaluate_moderators(labels, **variant):
        subsets = (
            replace(ratings, couples=ratings.couples[:couple_count], moderators=MODERATORS[label]) for label in labels
        )
        results = [couples.evaluate(each, folds=folds, executor=executor, **variant) for each in subsets]
        return results, [(label, *format_score_cells(each.score)) for label, each in zip(labels, results, strict=True)]

    results, rows = evaluate_moderators(MODERATORS, paper=True)
    print_table(f"Table 2: baselines on {len(results[0].forecasts)} couples", HEADER, format_baselines(results[0]))
    print_table("Table 3: --paper, by moderator", HEADER, rows)
    print_table(
        "Table 4: --paper --drift, by moderator", HEADER, evaluate_moderators(MODERATORS, paper=True, drift=True)[1]
    )
    print_table("The default model, by moderator", HEADER, evaluate_moderators(("None", "Both"))[1])


def main():
    couple_count, folds = (6, 2) if "--quick" in sys.argv else (None, 9)
    with open_executor(None) as executor:
        print_synthetic_table(couple_count or 50, folds, executor)
        print_real_tables(couple_count, folds, executor)


if __name__ == "__main__":
    main()
