from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from rigstate import couples
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.results import CoupleScore
from rigstate.learners.couples.comparison import compare_scores
from tests.support.couples_studies import simulate_study


def replace_couple(ratings, index, couple):
    return replace(ratings, couples=(*ratings.couples[:index], couple, *ratings.couples[index + 1 :]))


def create_scores(log_scores, average_rmse=1.0):
    return [CoupleScore(name, 8, log_score, 0.5, 0.1, average_rmse) for name, log_score in log_scores.items()]


@pytest.fixture(scope="module")
def evaluation():
    return couples.evaluate(simulate_study(), folds=2)


@pytest.mark.parametrize("variant", [{}, {"paper": True, "drift": True}], ids=str)
def test_held_out_ratings_do_not_affect_their_forecast(variant):
    ratings = simulate_study(moderated=True)
    values = ratings.couples[2].values.copy()
    values[16:] += 50
    changed = replace_couple(ratings, 2, replace(ratings.couples[2], values=values))
    expected, actual = (couples.evaluate(each, folds=2, **variant).forecasts[2] for each in (ratings, changed))
    assert actual.seen == 16
    assert np.array_equal(actual.ratings.mean, expected.ratings.mean)
    assert np.array_equal(actual.ratings.upper, expected.ratings.upper)


def test_couple_is_truncated_to_shorter_partner():
    ratings = simulate_study()
    ratings.couples[0].values[12:, 1] = np.nan
    forecast = couples.evaluate(ratings, folds=2).forecasts[0]
    assert (len(forecast.couple.time), forecast.seen) == (12, 9)


def test_couple_with_too_few_ratings_is_reported():
    ratings = simulate_study()
    result = couples.evaluate(replace_couple(ratings, 7, ratings.couples[7].truncate_rows(1)), folds=2)
    assert result.notes == ("couple 7 is not tested: it has too few ratings",)


def test_score_does_not_depend_on_executor(evaluation):
    with ThreadPoolExecutor(2) as executor:
        assert couples.evaluate(simulate_study(), folds=2, executor=executor).score == evaluation.score


def test_score_scales_with_units(evaluation):
    ratings = simulate_study()
    # Powers of two scale exactly. Otherwise rounding changes the chains, and Monte Carlo error hides a small bias.
    rescaled = tuple(replace(each, time=each.time / 8, values=32 * each.values) for each in ratings.couples)
    actual = couples.evaluate(replace(ratings, couples=rescaled), folds=2)
    assert actual.score.predict_rmse == pytest.approx(32 * evaluation.score.predict_rmse)


def test_log_score_is_mean_log_density_of_held_out_ratings(evaluation):
    expected = [
        norm.logpdf(each.couple.values, each.ratings.mean, each.ratings.deviation)[16:].mean()
        for each in evaluation.forecasts
    ]
    assert [score.log_score for score in evaluation.couple_scores] == pytest.approx(expected)
    assert evaluation.log_score == pytest.approx(np.mean(expected))


def test_comparison_prefers_model_with_levels_when_levels_differ():
    ratings = simulate_study()
    shifted = tuple(replace(each, values=each.values + 10 * (index % 2)) for index, each in enumerate(ratings.couples))
    paper, default = (couples.evaluate(replace(ratings, couples=shifted), folds=2, paper=x) for x in (True, False))
    best, other = couples.compare({"paper": paper, "default": default})
    assert (best.model, other.model) == ("default", "paper")


def test_comparison_pairs_common_couples():
    scores = {"worse": create_scores({"x": -5.0, "y": -2.0, "z": 9.0}), "better": create_scores({"y": -1.0, "x": -2.0})}
    best, other = compare_scores(scores)
    assert (best.model, best.couples, best.log_score) == ("better", 2, -1.5)
    assert (other.log_score_difference, other.log_score_difference_standard_error) == pytest.approx((-2, 1))


def test_comparison_on_different_ratings_is_rejected():
    log_scores = {"x": -1.0, "y": -2.0}
    with pytest.raises(RigstateError, match="different ratings of couple x"):
        compare_scores({"dial": create_scores(log_scores), "pulse": create_scores(log_scores, average_rmse=7.0)})


@pytest.mark.slow
def test_default_beats_every_baseline_on_real_couples(real_data):
    path = real_data / "couples" / "rties.csv"
    result = couples.evaluate(couples.read(path, couple="couple", partner="female", time="time", value="dial"), folds=2)
    baselines = {name: score.predict_rmse for name, score in result.baselines.items()}
    assert [baselines[name] for name in ("average", "line", "last_value")] == pytest.approx(
        [0.964, 1.16, 1.083], abs=1e-3
    )
    assert result.score.predict_rmse < min(0.92, *baselines.values())
    assert 0.85 <= result.coverage <= 0.95
    assert result.notes == ("couple 19 is not learned from: its partners' ratings are identical",)
