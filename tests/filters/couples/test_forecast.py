from dataclasses import replace

import numpy as np
import pytest

from rigstate.filters.couples.forecast import average_forecasts, compute_impulse_response
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.population import Population
from rigstate.filters.kalman.simd import LANES
from tests.support.synthetic_couples import create_blank_ratings, create_structure

EMPTY_POPULATION = Population(*np.empty((3, 0)))
BLANK_RATINGS = create_blank_ratings(1, 30, np.random.default_rng(0))


def forecast_mean(series, values_by_lane, **variant):
    """Forecast 30 ratings from the first 10, with one draw in each lane."""
    couple = replace(BLANK_RATINGS.couples[0], values=np.tile(series[:, None], 2))
    model = CoupleModel(create_structure(BLANK_RATINGS, **variant), EMPTY_POPULATION)
    values = np.transpose(values_by_lane)[None].copy()
    return average_forecasts(model, [couple], [10], [(values, values)])[0].ratings.mean


@pytest.mark.parametrize("stiffness", [-0.1, -1e6], ids=["unstable", "overflowing"])
def test_paper_model_discounts_draw_that_leaves_the_scale(stiffness):
    series, stable, unstable = 0.2 * np.arange(30), [0.05, 0.05, 0.1, 0.1, 0, 0], [stiffness, stiffness, 0, 0, 0, 0]
    actual = forecast_mean(series, [unstable] + [stable] * (LANES - 1), paper=True)
    assert actual == pytest.approx(forecast_mean(series, [stable] * LANES, paper=True), abs=1e-3)


def test_forecast_converges_to_level_plus_trend():
    level, trend = [1.0, -1.0], [0.05, 0.0]
    values = [0, 0, 0.5, 0.5, 0, 0, *level, *trend, -1, -1, -1, -1]
    assert forecast_mean(np.zeros(30), [values] * LANES)[-1] == pytest.approx([1 + 29 * 0.05, -1], abs=1e-3)


def test_impulse_response_has_quantiles_of_undamped_cosines():
    values = np.zeros((14, 101))
    values[0], values[2:4], values[6] = np.log(0.25), -30, np.linspace(-1, 1, 101)
    band = compute_impulse_response(create_structure(BLANK_RATINGS), values, 12)
    assert band.mean[:, 0] == pytest.approx(np.cos(0.5 * np.arange(12)))
    assert (band.upper - band.mean)[:, 0] == pytest.approx(0.9)
