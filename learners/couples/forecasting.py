"""Fits new couples under a learned population, and forecasts them."""

from collections.abc import Iterator, Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.drift import extrapolate_mean
from rigstate.filters.couples.forecast import average_forecasts, mask_later_ratings
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.population import join_values
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.results import BAND_HALF_WIDTH, Forecast
from rigstate.learners.couples.likelihood import Likelihood
from rigstate.learners.couples.sampler import CoupleChains

_SWEEP_COUNT = 140
_PAPER_RESTARTS = 4  # with no shocks, chains seldom change modes, so restarts are worth more than long chains


def forecast_later_rows(
    model: CoupleModel,
    couples: Sequence[Couple],
    row_counts: Sequence[int],
    seed: int = 0,
    sweep_count: int = _SWEEP_COUNT,
) -> list[Forecast]:
    """Forecast `couples` under `model` from only their first `row_counts` rows, by `sweep_count` sweeps from `seed`."""
    structure, rng = model.structure, np.random.default_rng(seed)
    likelihood = Likelihood(structure, mask_later_ratings(couples, row_counts), pads_knots=True)
    prior = likelihood.create_couple_prior(model.broadcast_population())
    restart_count = _PAPER_RESTARTS if structure.setup.paper else 1

    def generate_draws() -> Iterator[tuple[Floats, Floats]]:
        for _ in range(restart_count):
            chains = CoupleChains(likelihood, prior, rng)
            chains.warm_up(sweep_count // 2 // restart_count)
            for _ in range(sweep_count // 2 // restart_count):
                chains.run_sweep()
                paths, extras = structure.split_values(chains.state.deviations)
                if prior.factors:
                    paths = extrapolate_mean(prior.factors, paths, likelihood.steps.rated_knot_counts)
                yield prior.to_values(chains.state.deviations), prior.to_values(join_values(paths, extras))

    return average_forecasts(model, couples, row_counts, generate_draws())


def forecast_future(model: CoupleModel, couples: Sequence[Couple], step_count: int, seed: int = 0) -> list[Forecast]:
    """Forecast `couples` under `model` for `step_count` time steps past their last rows, sampling from `seed`."""
    extended = [couple.append_horizon(step_count, model.structure.setup.time_step) for couple in couples]
    return forecast_later_rows(model, extended, [len(couple.time) for couple in couples], seed)


def calibrate_widening(model: CoupleModel, couples: Sequence[Couple], seed: int) -> float:
    """Return the factor, at least 1, by which the bands of `model` cover 90% of the last fifths of `couples`.

    Real ratings vary more at long horizons than an oscillator's do. The forecasts are sampled from `seed`.
    """
    if model.structure.setup.paper:
        return 1.0
    row_counts = [couple.fit_row_count for couple in couples]
    errors = compute_scaled_errors(forecast_later_rows(model, couples, row_counts, seed, _SWEEP_COUNT // 4))
    return max(1.0, float(np.quantile(errors, 0.9))) if len(errors) else 1.0


def compute_scaled_errors(forecasts: Sequence[Forecast]) -> Floats:
    """Return the absolute error of each held-out rating of `forecasts`, in half-widths of its band."""
    errors = np.concatenate(
        [
            (np.abs(each.couple.values - each.ratings.mean) / (BAND_HALF_WIDTH * each.ratings.deviation))[each.seen :]
            for each in forecasts
        ]
    )
    return errors[np.isfinite(errors)]
