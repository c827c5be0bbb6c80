"""Compares models by their scores on the same held-out couples."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rigstate.core.errors import RigstateError
from rigstate.filters.couples.results import CoupleScore, ModelComparison


def compute_mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    """Return the mean of `values` and its standard error."""
    return float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(len(values)))


def compare_scores(scores: Mapping[str, Sequence[CoupleScore]]) -> list[ModelComparison]:
    """Rank the models named in `scores` by log score, on the couples that all have, with paired standard errors."""
    if len(scores) < 2:
        raise RigstateError(f"a comparison needs at least 2 models, got {len(scores)}")
    by_model = {model: {score.couple: score for score in couple_scores} for model, couple_scores in scores.items()}
    names = sorted(set.intersection(*map(set, by_model.values())))
    if len(names) < 2:
        raise RigstateError(f"a comparison needs at least 2 couples that every model was tested on, got {len(names)}")
    ranked = sorted(by_model, key=lambda model: -sum(by_model[model][name].log_score for name in names))
    comparisons = []
    for model in ranked:
        pairs = [(by_model[model][name], by_model[ranked[0]][name]) for name in names]
        for score, best in pairs:
            has_same_average = math.isclose(score.average_predict_rmse, best.average_predict_rmse, rel_tol=1e-4)
            if score.held_out_ratings != best.held_out_ratings or not has_same_average:
                raise RigstateError(f"{model} and {ranked[0]} were tested on different ratings of couple {best.couple}")
        comparisons.append(
            ModelComparison(
                model,
                len(names),
                float(np.mean([score.log_score for score, _ in pairs])),
                *compute_mean_and_error([score.log_score - best.log_score for score, best in pairs]),
                float(np.mean([score.predict_rmse for score, _ in pairs])),
                *compute_mean_and_error([score.predict_rmse - best.predict_rmse for score, best in pairs]),
            )
        )
    return comparisons
