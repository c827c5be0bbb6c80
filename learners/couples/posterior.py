"""The joint posterior of the population and the couples: its gradient by the population, and the Gibbs step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.population import CouplePrior, join_values
from rigstate.filters.kalman.simd import LANES
from rigstate.learners.couples.likelihood import CoupleState, Likelihood, backpropagate_to_deviations
from rigstate.learners.couples.prior import PopulationPrior, RegressionStatistics
from rigstate.learners.couples.whitening import GaussianBlocks, Whitening, fit_gaussian_blocks


class PopulationState(NamedTuple):
    """The population's position in a Markov chain, and what depends only on it."""

    vector: Floats  # (size, LANES)
    couple_prior: CouplePrior
    whitening: Whitening


class Posterior:
    """Combines the couples' `likelihood` with the population's `prior`.

    A couple depends on the population's vector through a few local parameters, which are linear in it: each
    parameter's mean, and the unconstrained coordinates of its spread and, if it drifts, of its length scale.
    """

    def __init__(self, likelihood: Likelihood, prior: PopulationPrior) -> None:
        self.likelihood, self.prior = likelihood, prior
        self.structure = structure = likelihood.structure
        self._blocks: list[GaussianBlocks] = []
        self._parameter_indices = structure.get_parameter_indices(likelihood.knot_count)
        self.parameter_starts = np.unique(self._parameter_indices, return_index=True)[1]  # in the values
        self._drifting_groups = structure.groups[: structure.system_parameter_count * structure.setup.drift]
        coefficients, raw_spread, raw_length_scale = prior.split(np.eye(prior.size))
        means = np.einsum("cpt,pts->cps", likelihood.design, coefficients[structure.groups])
        shared = np.concatenate([raw_spread[structure.groups], raw_length_scale[self._drifting_groups]])
        self.local_jacobian = np.concatenate([means, np.broadcast_to(shared, (len(means), *shared.shape))], axis=1)

    def create_state(self, vector: Floats) -> PopulationState:
        """Return the state for the population `vector`."""
        couple_prior = self.likelihood.create_couple_prior(self.prior.to_population(vector))
        return PopulationState(vector, couple_prior, Whitening(self._blocks, *self._locate_blocks(couple_prior)))

    def fit_whitening(self, samples: Sequence[tuple[Floats, CoupleState]]) -> Floats:
        """Fit the Gaussian approximation to `samples` of the population's vector and the couples' state.

        One block holds all parameters' time averages. With drift, each higher frequency is another block. Returns
        those averages, (couples, parameters, samples x LANES).
        """
        values, gradients, scales = [], [], []
        for vector, state in samples:
            _, couple_prior, whitening = self.create_state(vector)
            values.append(whitening.location + whitening.scale * state.deviations)
            gradients.append(backpropagate_to_deviations(couple_prior, state) / whitening.scale)
            scales.append(whitening.scale.mean(axis=-1))
        x, y = (np.concatenate(each, axis=-1).reshape(-1, len(samples) * LANES) for each in (values, gradients))
        is_free = self.likelihood.is_free[..., 0]
        rows = np.arange(is_free.size).reshape(is_free.shape)
        frequency_rows = self.structure.split_values(rows)[0][:, :, 1:].mT
        all_rows = rows[:, self.parameter_starts], frequency_rows[is_free[:, 1 : self.likelihood.knot_count]]
        mean_scale = np.mean(scales, axis=0).ravel()
        self._blocks = [fit_gaussian_blocks(each.copy(), x, y, mean_scale) for each in all_rows if len(each)]
        return x[all_rows[0]]

    def compute_gradients(self, population: PopulationState, state: CoupleState, whitened: Floats) -> list[Floats]:
        """Return the gradients of each couple's log density in `state`, by `whitened` and by its local parameters.

        The second is at fixed `whitened`, and includes the log determinant of the whitening of `population`.
        """
        prior, whitening = population.couple_prior, population.whitening
        by_deviations = backpropagate_to_deviations(prior, state)
        by_log_spread = by_deviations * state.deviations
        by_deviations -= state.deviations
        by_location, by_log_scale = whitening.backpropagate_to_prior(whitened, state.deviations, by_deviations)
        spread_derivative, length_scale_derivative = self.prior.differentiate_logarithms(population.vector)
        by_local = [
            np.add.reduceat(state.gradient, self.parameter_starts, axis=1) + by_location[:, self.parameter_starts],
            np.add.reduceat(by_log_spread + by_log_scale, self.parameter_starts, axis=1)
            * spread_derivative[self.structure.groups],
        ]
        if prior.factors:
            derivative = prior.factors.differentiate()
            deviations, by_paths, by_log_amplitudes = (
                self.structure.split_values(each)[0]
                for each in (state.deviations, state.gradient * prior.spread, by_log_scale)
            )
            by_log_length = np.einsum("cpkl,cpkl->cpl", by_paths, derivative.multiply(deviations))
            by_log_length += np.einsum("cpkl,cpkl->cpl", by_log_amplitudes, derivative.get_log_amplitudes())
            by_local.append(by_log_length * length_scale_derivative[self._drifting_groups])
        return [whitening.backpropagate_to_whitened(by_deviations), np.concatenate(by_local, axis=1)]

    def run_gibbs_step(
        self, population: PopulationState, state: CoupleState, rng: np.random.Generator
    ) -> tuple[PopulationState, CoupleState]:
        """Redraw the coefficients and spreads of `population` with `rng`, keeping the couples' values in `state`."""
        prior, design, is_free = population.couple_prior, self.likelihood.design, self.likelihood.is_free
        groups, indices = self.structure.groups, self._parameter_indices
        # Divided by the drift factors, the values are an ordinary regression on design x ones.
        ones = np.ones(state.deviations.shape)
        if prior.factors:
            matrices = prior.factors.get_matrices()
            solved = np.linalg.solve(matrices, np.ones(matrices.shape[-1])).swapaxes(2, 3)
            ones = join_values(solved[prior.factors.table.size_indices], self.structure.split_values(ones)[1]) * is_free
        targets = prior.mean[:, indices] * ones + prior.spread * state.deviations

        membership = np.eye(len(self.prior.mean))[:, groups]
        weight, moment, squares, count = (
            np.add.reduceat(each, self.parameter_starts, axis=1)
            for each in (ones**2, ones * targets, targets**2, 1.0 * is_free)
        )
        statistics = RegressionStatistics(
            np.tensordot(membership, np.einsum("cpl,cps,cpt->plst", weight, design, design), 1),
            np.tensordot(membership, np.einsum("cpl,cpt->plt", moment, design), 1),
            membership @ squares.sum(axis=0),
            membership @ count.sum(axis=0),
        )
        _, raw_spread, raw_length_scale = self.prior.split(population.vector)
        updated = self.create_state(
            self.prior.join(*self.prior.draw_conditional(statistics, raw_spread, rng), raw_length_scale)
        )
        deviations = (targets - updated.couple_prior.mean[:, indices] * ones) / updated.couple_prior.spread
        return updated, state._replace(deviations=deviations)

    def _locate_blocks(self, prior: CouplePrior) -> tuple[Floats, Floats]:
        """Return the prior mean and standard deviation of what each deviation controls: an average or an amplitude."""
        location = np.zeros((len(prior.mean), *prior.spread.shape))
        location[:, self.parameter_starts] = prior.mean
        scale = prior.spread + np.zeros(location.shape)
        if prior.factors:
            self.structure.split_values(scale)[0][:] *= np.exp(prior.factors.get_log_amplitudes())
        return location, scale
