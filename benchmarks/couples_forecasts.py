"""Forecasts of short, persistent ratings against simple baselines: python -m benchmarks.couples_forecasts [--quick]

Every method learns from 34 couples, as in one of the paper's folds, and forecasts the last fifth of other couples.
"""

import sys
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular, toeplitz
from scipy.optimize import minimize

from benchmarks.couples_dials import FROM_REAL, SIMULATED, draw_length
from benchmarks.couples_tables import read_rties
from benchmarks.timing import print_table
from rigstate.filters.couples.ratings import Couple, Ratings
from rigstate.filters.couples.setup import Variant
from rigstate.learners.couples.evaluation import FOLD_EFFORT
from rigstate.learners.couples.fitting import exclude_duplicated_partners, fit_population
from rigstate.learners.couples.forecasting import forecast_later_rows

TRAINING_COUPLE_COUNT, MAX_LENGTH, MAX_HORIZON = 34, 99, 20
MODES = np.array([[1, 1], [1, -1]]) / np.sqrt(2)  # for identical partners, the sum and the difference are independent


def get_fit_rows(dials):
    return dials[: len(dials) * 4 // 5]


def predict_own_average(training, tested):
    return [get_fit_rows(dials).mean(axis=0) for dials in tested]


def predict_last_value(training, tested):
    return [get_fit_rows(dials)[-1] for dials in tested]


def predict_ridge(training, tested):
    """A regression for each horizon, on both partners' latest ratings, recent means and whole means."""

    def build_predictors(past):
        recent = np.average(past, axis=0, weights=0.8 ** np.arange(len(past))[::-1])
        row_values = np.column_stack([past[-1], recent, past.mean(axis=0), past[-2]])
        return np.column_stack([row_values, row_values[::-1, :3], np.full(2, 0.3)])

    centre = np.concatenate(training).mean()
    gram, moment = np.tile(20.0 * np.eye(8), (MAX_HORIZON, 1, 1)), np.zeros((MAX_HORIZON, 8))
    for dials in training:
        for row in range(3, len(dials)):
            regressors, future = build_predictors(dials[:row] - centre), dials[row : row + MAX_HORIZON] - centre
            gram[: len(future)] += regressors.T @ regressors
            moment[: len(future)] += future @ regressors
    weights = np.linalg.solve(gram, moment[..., None])[..., 0]
    return [
        centre + weights[: len(dials) - len(get_fit_rows(dials))] @ build_predictors(get_fit_rows(dials) - centre).T
        for dials in tested
    ]


def predict_pooled_oscillator(training, tested):
    """One stationary oscillator with noise for all couples, and a level for each person, by maximum likelihood."""

    def generate_factors(log_parameters):
        stiffness, coupled_stiffness, damping, variance, noise, levels = np.exp(log_parameters)
        for mode_stiffness in (stiffness, coupled_stiffness):
            slow, fast = np.roots([1, damping, mode_stiffness])
            decay = (fast * np.exp(slow * np.arange(MAX_LENGTH)) - slow * np.exp(fast * np.arange(MAX_LENGTH))) / (
                fast - slow
            )
            yield np.linalg.cholesky(
                toeplitz(variance / mode_stiffness * decay.real) + noise * np.eye(MAX_LENGTH) + levels
            )

    def compute_innovations(factor, series):
        return solve_triangular(factor[: len(series), : len(series)], series, lower=True, check_finite=False)

    def compute_loss(log_parameters):
        return sum(
            0.5 * np.sum(compute_innovations(factor, (dials - centre) @ mode) ** 2)
            + np.log(factor.diagonal()[: len(dials)]).sum()
            for factor, mode in zip(generate_factors(log_parameters), MODES, strict=True)
            for dials in training
        )

    def predict_couple(dials):
        past, pairs = get_fit_rows(dials) - centre, zip(best, MODES, strict=True)
        ahead = [
            factor[len(past) : len(dials), : len(past)] @ compute_innovations(factor, past @ mode)
            for factor, mode in pairs
        ]
        return centre + np.column_stack(ahead) @ MODES

    centre = np.concatenate(training).mean()
    best = list(generate_factors(minimize(compute_loss, [-2, -1, 0.5, -3, -3, -2], bounds=[(-8, 3)] * 6, tol=1e-6).x))
    return [predict_couple(dials) for dials in tested]


def predict_with_rigstate(training, tested, paper=False):
    training, tested = (
        tuple(Couple(str(name), np.arange(len(dials), dtype=float), dials) for name, dials in enumerate(group))
        for group in (training, tested)
    )
    model = fit_population(Ratings(training), Variant(paper=paper), FOLD_EFFORT).model
    forecasts = forecast_later_rows(model, tested, [couple.fit_row_count for couple in tested])
    return [forecast.ratings.mean[forecast.seen :] for forecast in forecasts]


METHODS = {
    "Default": predict_with_rigstate,
    "Ridge": predict_ridge,
    "Pooled oscillator": predict_pooled_oscillator,
    "Last value": predict_last_value,
    "`--paper`": partial(predict_with_rigstate, paper=True),
    "Own average": predict_own_average,
}


def read_real_dials():
    ratings = exclude_duplicated_partners(read_rties())
    return [0.8 * couple.values[np.isfinite(couple.values).all(axis=1)] - 2 for couple in ratings.couples]


def compute_study_errors(kind, real, test_count, rng):
    """Return the error of each method. No real couple is both learned from and tested."""
    sources = (
        [()] * (TRAINING_COUPLE_COUNT + 1)
        if kind in SIMULATED
        else [(real[index],) for index in rng.permutation(len(real))]
    )
    training, tested = (
        [kind(rng, draw_length(rng), *group[index % len(group)]) for index in range(count)]
        for group, count in (
            (sources[:TRAINING_COUPLE_COUNT], TRAINING_COUPLE_COUNT),
            (sources[TRAINING_COUPLE_COUNT:], test_count),
        )
    )
    held_out = [dials[len(get_fit_rows(dials)) :] for dials in tested]
    pairs = (zip(method(training, tested), held_out, strict=True) for method in METHODS.values())
    return [
        np.mean([np.mean((prediction - truth) ** 2, axis=0) ** 0.5 for prediction, truth in row_values])
        for row_values in pairs
    ]


def main():
    study_count, test_count = (1, 4) if "--quick" in sys.argv else (4, 100)
    rng, real = np.random.default_rng(0), read_real_dials()
    errors = {
        kind.__name__.removeprefix("draw_").replace("_", " ").capitalize(): np.mean(
            [compute_study_errors(kind, real, test_count, rng) for _ in range(study_count)], axis=0
        )
        for kind in (*SIMULATED, *FROM_REAL)
    }
    errors["Mean"] = np.mean(list(errors.values()), axis=0)
    rows = [(name, *(f"{error:.3f}" for error in row_values)) for name, row_values in errors.items()]
    print_table(f"Forecast error over {study_count} studies of {test_count} tested couples", ("Dials", *METHODS), rows)


if __name__ == "__main__":
    main()
