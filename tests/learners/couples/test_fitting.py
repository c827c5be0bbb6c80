"""Recovery of planted parameters, and the options of a fit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rigstate import couples
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.population import Population
from rigstate.learners.couples import fitting
from rigstate.learners.couples.effects import summarize_draws
from rigstate.learners.couples.prior_options import compute_reference_scales
from rigstate.learners.couples.robust_intervals import estimate_interval_factor
from tests.support.couples_studies import simulate_oscillating_study, simulate_study
from tests.support.synthetic_couples import create_blank_ratings, create_structure, simulate_ratings

SHORT_EFFORT = couples.Effort(warm_up=80, draws=80)
MINIMAL_EFFORT = couples.Effort(warm_up=10, draws=5)


def index_estimates(fitted):
    return {(estimate.parameter, estimate.term): estimate for estimate in fitted.estimates}


def is_in_interval(estimate, value):
    """The 95% interval is widened by a half, since a test checks many of them."""
    return 1.5 * (estimate.lower - estimate.median) < value - estimate.median < 1.5 * (estimate.upper - estimate.median)


@pytest.fixture(scope="module")
def planted_effects():
    """The true coefficients, the terms, and a fit in which a time step is 10 s."""
    rng = np.random.default_rng(1)
    ratings = create_blank_ratings(40, 60, rng, moderated=True)
    structure = create_structure(ratings)
    coefficients = np.zeros((14, 3))
    coefficients[:, 0] = [*np.log([0.2, 0.1, 0.2, 0.3, 2, 1]), 3, 2, 0.01, 0, *np.log([0.2, 0.2, 0.2, 0.2])]
    coefficients[0, 1], coefficients[7, 2] = 0.4, 0.5
    population = Population(coefficients, 0.2 * compute_reference_scales(structure)[1], np.empty(0))
    ratings = simulate_ratings(ratings, structure, population, rng)
    in_seconds = replace(ratings, couples=tuple(replace(couple, time=10 * couple.time) for couple in ratings.couples))
    return coefficients, structure.setup.terms, couples.fit(in_seconds, effort=SHORT_EFFORT)


def test_planted_effects_are_recovered_in_table_units(planted_effects):
    _, (mean, difference), fitted = planted_effects
    estimates, period = index_estimates(fitted), 10 * 2 * np.pi / np.sqrt(0.2)
    expected = {
        ("period [a]", "typical"): period,
        ("damping [b]", "typical"): 0.03,
        ("coupling [a]", "typical"): 0.001,
        ("level [a]", "typical"): 3,
        ("trend [a]", "typical"): 0.001,
        ("period [a]", "bmi:mean"): -period / 2 * 0.4 / mean.scale,
        ("level [b]", "bmi:diff"): 0.5 / difference.scale,
        ("period [b]", "bmi:mean"): 0,
    }
    assert [name for name, value in expected.items() if not is_in_interval(estimates[name], value)] == []
    assert estimates["period [a]", "bmi:mean"].upper < 0 < estimates["level [b]", "bmi:diff"].lower


def test_forecast_model_keeps_only_clear_effects(planted_effects):
    coefficients, _, fitted = planted_effects
    shrinkage = (fitted.model.population.coefficients / fitted.median.population.coefficients)[:, 1:]
    is_planted = coefficients[:, 1:] != 0
    assert shrinkage[is_planted].min() > 0.8
    assert np.median(shrinkage[~is_planted]) == 0


@pytest.mark.parametrize("spread", [0.1, 0.8])
def test_planted_spread_is_recovered(spread):
    fitted = couples.fit(simulate_oscillating_study(38, 48, spread), effort=SHORT_EFFORT)
    groups = fitted.model.structure.select_groups(["stiffness", "damping", "noise", "shock"])
    medians = np.median(fitted.population.spread[groups], axis=(1, 2))
    assert np.median(medians) == pytest.approx(spread, abs=0.05 + 0.1 * spread)


def test_planted_drift_is_recovered():
    rng = np.random.default_rng(2)
    ratings = create_blank_ratings(16, 60, rng)
    structure = create_structure(ratings, drift=True, paper=True, scale=4.0)
    spread, length_scale = np.array([0.06, 0.06, 0.01, 0.01, 0.01, 0.01]), np.array([10.0, *[400] * 5])
    population = Population(np.array([[0.25, 0.25, 0.03, 0.03, 0.01, 0.01]]).T, spread, length_scale)
    ratings = simulate_ratings(ratings, structure, population, rng)
    estimates = index_estimates(couples.fit(ratings, paper=True, drift=True, effort=SHORT_EFFORT))
    assert is_in_interval(estimates["stiffness [a]", "length scale"], 10)
    assert is_in_interval(estimates["stiffness [a]", "spread"], 0.06)
    assert estimates["stiffness [a]", "length scale"].upper < 25 < estimates["stiffness [b]", "length scale"].lower


def test_couple_intervals_cover_planted_levels():
    ratings, offsets = simulate_oscillating_study(20, 40, 0.01), np.linspace(-2, 2, 20)
    shifted = (replace(each, values=each.values + x) for each, x in zip(ratings.couples, offsets, strict=True))
    fitted = couples.fit(replace(ratings, couples=tuple(shifted)), effort=SHORT_EFFORT)
    levels = [estimate for estimate in fitted.couple_estimates if estimate.parameter == "level [b]"]
    assert sum(level.lower < offset < level.upper for level, offset in zip(levels, offsets, strict=True)) >= 17
    assert max(level.upper - level.lower for level in levels) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("drift", [False, True])
def test_default_effort_converges(drift):
    assert couples.fit(simulate_study(12, 30), drift=drift).verdict.converged


@pytest.mark.parametrize(("retry", "expected_draw_count"), [(False, 10), (True, 30)])
def test_retry_extends_unconverged_chains_up_to_limit(monkeypatch, retry, expected_draw_count):
    monkeypatch.setattr(fitting, "MAX_BATCHES", 3)
    fitted = couples.fit(simulate_study(), effort=couples.Effort(warm_up=20, draws=10, retry=retry))
    assert fitted.draws["damping [a]", "typical"].shape == (4, expected_draw_count)


def test_extended_chains_do_not_depend_on_executor(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_BATCHES", 2)
    effort = couples.Effort(8, 10, 5, retry=True)
    with ThreadPoolExecutor(2) as pool:
        serial, parallel = (couples.fit(simulate_study(), effort=effort, executor=each) for each in (None, pool))
    assert np.array_equal(serial.population.spread, parallel.population.spread)


@pytest.mark.parametrize(("chain_offset", "expected"), [(0.0, True), (1.0, False)])
def test_effect_is_significant_only_if_converged(chain_offset, expected):
    draws = np.random.default_rng(0).normal(10, 1, (4, 200)) + chain_offset * np.arange(4)[:, None]
    assert summarize_draws("damping", "bmi:mean", draws, None).significant is expected


@pytest.mark.parametrize(("true_std", "expected"), [(0.5, 1.0), (1.0, 1.0), (2.0, 2.0)])
def test_interval_factor_corrects_understated_variance(true_std, expected):
    """The model is the mean of 400 observations, whose standard deviation it takes to be 1."""
    rng = np.random.default_rng(0)
    observations = rng.normal(0, true_std, 400)
    draws = rng.normal(observations.mean(), 400**-0.5, (4, 2000))
    gradients = (observations[:, None] - draws.mean(axis=1))[:, None, None]
    assert estimate_interval_factor(draws, draws[None, None], gradients) == pytest.approx(expected, rel=0.1)


def test_estimates_show_requested_prior():
    prior = couples.Prior(spread={"": 0.6, "shock [b]": 0.1}, spread_width=0.5)
    estimates = index_estimates(couples.fit(simulate_study(), prior=prior, effort=MINIMAL_EFFORT))
    for label, expected in (("shock [a]", 0.6), ("shock [b]", 0.1)):
        spread, typical = estimates[label, "spread"], estimates[label, "typical"].median
        assert spread.prior_median / typical == pytest.approx(expected, rel=0.05)
        assert spread.prior_upper / spread.prior_median == pytest.approx(np.exp(1.96 * 0.5), rel=0.05)


def test_narrow_prior_determines_spread():
    fitted = couples.fit(simulate_study(), prior=couples.Prior(spread=0.7, spread_width=0.01), effort=SHORT_EFFORT)
    assert np.median(fitted.population.spread[:4]) == pytest.approx(0.7, rel=0.02)


def test_moderators_act_only_on_selected_parameters():
    rules = ["bmi:mean=damping", "bmi:diff=Level [b]"]
    fitted = couples.fit(simulate_study(moderated=True), moderate=rules, effort=MINIMAL_EFFORT)
    expected = {("damping [a]", "bmi:mean"), ("damping [b]", "bmi:mean"), ("level [b]", "bmi:diff")}
    assert {name for name in fitted.draws if name[1].startswith("bmi")} == expected
    assert np.count_nonzero(fitted.median.population.coefficients[:, 1:]) == len(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moderate": "dampng"}, "no parameter 'dampng'; it has stiffness, damping"),
        ({"moderate": "age=damping"}, "applies to no moderator"),
        ({"prior": couples.Prior(spread={"period": 0.2})}, "no parameter 'period'"),
        ({"prior": couples.Prior(spread=0.2), "paper": True}, "has no options"),
    ],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(RigstateError, match=message):
        couples.fit(simulate_study(moderated=True), **options)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf])
def test_prior_outside_range_is_rejected(value):
    with pytest.raises(RigstateError, match="effect must be"):
        couples.Prior(effect=value)


def test_indistinguishable_fit_does_not_depend_on_partner_order():
    ratings = simulate_study(12, 30)
    swapped = tuple(replace(couple, values=couple.values[:, ::-1]) for couple in ratings.couples[:6])
    expected, actual = (
        couples.fit(each, indistinguishable=True, effort=couples.Effort(8, 60, 60))
        for each in (ratings, replace(ratings, couples=swapped + ratings.couples[6:]))
    )
    for name, draws in expected.draws.items():
        assert draws.shape == (8, 60)
        assert np.median(actual.draws[name]) == pytest.approx(np.median(draws), abs=0.5 * draws.std())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "label"),
    [
        ({"members": ("child", "father", "mother")}, "coupling [child to mother]"),
        ({"measures": ("dial", "pulse")}, "coupling of dial to own pulse [b]"),
    ],
)
def test_triads_and_two_measures_are_fitted(layout, label):
    ratings = simulate_study(6, 25, **layout)
    fitted = couples.fit(ratings, effort=couples.Effort(warm_up=60, draws=40))
    lower, upper = np.quantile(fitted.draws[label, "typical"], [0.005, 0.995])
    assert lower < 0 < upper
    band, values = couples.forecast(fitted.model, ratings, steps=3)[0].ratings, ratings.couples[0].values
    assert band.mean.shape == (28, values.shape[1])
    assert np.mean((band.lower[:25] < values) & (values < band.upper[:25])) > 0.85


@pytest.mark.parametrize(
    ("time", "shape", "message"),
    [
        ([0, 1, 3, 2, 4], (5, 2), "finite and strictly increasing"),
        ([0, 1, 2, 3, np.inf], (5, 2), "finite and strictly increasing"),
        ([0, 1, 2, 3], (5, 2), r"shape \(4, 2\)"),
        ([0, 1, 2, 3, 4], (5, 3), r"shape \(5, 2\)"),
    ],
)
def test_invalid_arrays_are_rejected(time, shape, message):
    with pytest.raises(RigstateError, match=f"couple odd: .*{message}"):
        couples.Ratings((couples.Couple("odd", np.array(time), np.ones(shape)),))
