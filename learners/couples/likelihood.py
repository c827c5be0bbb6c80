"""The couples' likelihood as a function of their deviations, with its gradient."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.filters.couples.population import CouplePrior, Population, create_factor_table, join_values
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.steps import build_steps
from rigstate.filters.couples.structure import CoupleStructure


class CoupleState(NamedTuple):
    """The couples' position in a Markov chain."""

    deviations: Floats  # (couples, size, LANES)
    log_likelihood: Floats  # (couples, LANES)
    gradient: Floats  # (couples, size, LANES) of the log-likelihood by the values

    def select(self, mask: Booleans, other: CoupleState) -> CoupleState:
        """Return this state where `mask` (couples or 1, LANES) is true, and `other` elsewhere."""
        return CoupleState(
            np.where(mask[:, None], self.deviations, other.deviations),
            np.where(mask, self.log_likelihood, other.log_likelihood),
            np.where(mask[:, None], self.gradient, other.gradient),
        )

    @property
    def log_density(self) -> Floats:
        """The log posterior of each couple's deviations, up to a constant."""
        return self.log_likelihood - 0.5 * np.einsum("csl,csl->cl", self.deviations, self.deviations)


class Likelihood:
    """The likelihood of `couples` under `structure`. With `pads_knots`, all have as many knots as the longest."""

    def __init__(self, structure: CoupleStructure, couples: Sequence[Couple], pads_knots: bool = False) -> None:
        self.structure = structure
        self.steps = build_steps(couples, structure.setup)
        self.design = structure.build_design(couples)
        self.knot_count = int(self.steps.knot_counts.max())
        knot_counts = np.full(len(couples), self.knot_count) if pads_knots else self.steps.knot_counts
        self._table = create_factor_table(structure, knot_counts)
        size = len(structure.get_parameter_indices(self.knot_count))
        paths, extras = structure.split_values(np.ones((len(couples), size, 1), bool))
        has_knot = np.arange(self.knot_count) < knot_counts[:, None]
        self.is_free = join_values(paths & has_knot[:, None, :, None], extras)  # the other deviations stay zero
        self.paper_shock = 0.0

    def create_couple_prior(self, population: Population) -> CouplePrior:
        """Return the prior of these couples' values, given a `population` with a lane axis."""
        return CouplePrior(self.structure, population, self.design, self._table)

    def average_over_time(self, values: Floats) -> Floats:
        """Return `values` averaged over each couple's rated knots, (couples, parameters, LANES)."""
        (paths, extras), counts = self.structure.split_values(values), self.steps.rated_knot_counts[:, None]
        weights = (np.arange(self.knot_count) < counts) / counts
        return np.concatenate([np.einsum("cpkl,ck->cpl", paths, weights), extras], axis=1)

    def evaluate(self, prior: CouplePrior, deviations: Floats) -> CoupleState:
        """Return the state at `deviations` from `prior`. Where the filter overflows, the likelihood is zero."""
        structure = self.structure
        natural = structure.to_natural(prior.to_values(deviations))
        smoothed = structure.smooth_ratings(self.steps, structure.build_dynamics(natural, self.paper_shock))
        gradient = structure.backpropagate_gradient(natural, smoothed.gradient)
        is_finite = np.isfinite(smoothed.log_likelihood + np.einsum("csl,csl->cl", gradient, gradient))
        if not is_finite.all():
            gradient = np.where(is_finite[:, None], gradient, 0.0)
        return CoupleState(deviations, np.where(is_finite, smoothed.log_likelihood, -np.inf), gradient)


def backpropagate_to_deviations(prior: CouplePrior, state: CoupleState) -> Floats:
    """Return the gradient of the log-likelihood by the deviations from `prior`, at `state`."""
    return prior.multiply_factors(state.gradient, transpose=True) * prior.spread
