"""Markov chains over the posterior, one in each of `LANES`. A sweep makes these moves:

    jump         each couple's noise; or in the paper's model all of its deviations, by a proposal from the prior
    couples      each one's deviations, by Hamiltonian Monte Carlo, given the population
    population   coefficients, spreads and length scales by Hamiltonian Monte Carlo, given the whitened deviations
    Gibbs        coefficients and spreads, given the couples' values

The Gibbs step mixes slowly wherever ratings say little about a couple, where the population move is fastest.
In the default model the first three moves are half as long, with persistent momentum, and are made twice.
"""

from typing import Any

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.population import CouplePrior
from rigstate.filters.kalman.simd import LANES
from rigstate.learners.couples.hmc import HamiltonianSampler, TargetValue, TrajectorySettings
from rigstate.learners.couples.likelihood import CoupleState, Likelihood, backpropagate_to_deviations
from rigstate.learners.couples.mass_matrix import (
    CoupleMetric,
    PopulationMetric,
    estimate_couple_metric,
    estimate_population_metric,
)
from rigstate.learners.couples.noise_moves import NoiseSampler
from rigstate.learners.couples.posterior import PopulationState, Posterior
from rigstate.learners.couples.prior_options import compute_reference_scales
from rigstate.learners.couples.whitening import Whitening

_WINDOW_FRACTIONS = (0.1, 0.1, 0.15, 0.2, 0.35, 0.1)  # of the warm-up; the preconditioners are updated between windows
_ANNEALED_WINDOW_COUNT = 3
_MAX_ADAPTATION_SAMPLES = 80
_INDEPENDENT_MOVES = TrajectorySettings(leapfrog_count=4, persistence=0.0, target_acceptance=0.8)
_PERSISTENT_MOVES = TrajectorySettings(leapfrog_count=2, persistence=0.95, target_acceptance=0.85)


class CoupleChains:
    """Samples the deviations of the couples in `likelihood` from a fixed `couple_prior`, by `moves` with `rng`."""

    def __init__(
        self,
        likelihood: Likelihood,
        couple_prior: CouplePrior,
        rng: np.random.Generator,
        moves: TrajectorySettings = _INDEPENDENT_MOVES,
    ) -> None:
        self.likelihood, self.couple_prior, self.rng = likelihood, couple_prior, rng
        couple_count, size, _ = likelihood.is_free.shape
        zeros = np.zeros((couple_count, size, LANES))
        self.state = likelihood.evaluate(couple_prior, zeros)
        self._whitening = Whitening([], zeros, zeros)
        self._metric = CoupleMetric(np.zeros((couple_count, size, 0)), np.zeros((couple_count, 0, 1)))
        self._couple_sampler = HamiltonianSampler(likelihood.is_free, moves, rng)

    @np.errstate(all="ignore")
    def warm_up(self, sweep_count: int) -> None:
        """Run about `sweep_count` sweeps, adapting the step sizes and the preconditioners."""
        for window, fraction in enumerate(_WINDOW_FRACTIONS):
            self._anneal_shocks(max(0.0, 1 - window / _ANNEALED_WINDOW_COUNT))
            window_length, samples = max(4, round(fraction * sweep_count)), []
            for index in range(window_length):
                self.run_sweep(adapts=True)
                if index >= max(window_length // 4, window_length - _MAX_ADAPTATION_SAMPLES):
                    samples.append(self._get_sample())
            if window + 1 < len(_WINDOW_FRACTIONS):
                self._adapt_preconditioners(samples)
                self._couple_sampler.restart_adaptation()

    @np.errstate(all="ignore")
    def run_sweep(self, adapts: bool = False) -> None:
        """Advance the chains by one sweep. With `adapts`, also update the step sizes."""
        self._move_couples(adapts)

    def _move_couples(self, adapts: bool) -> None:
        if self.likelihood.structure.setup.paper:
            self._propose_from_prior()
        origin = self._whitening.to_whitened(self.state.deviations)

        def to_target(state: CoupleState) -> TargetValue[CoupleState]:
            by_deviations = backpropagate_to_deviations(self.couple_prior, state) - state.deviations
            gradient = self._metric.scale(self._whitening.backpropagate_to_whitened(by_deviations))
            return TargetValue(state.log_density, gradient, state)

        def evaluate(displacement: Floats) -> TargetValue[CoupleState]:
            deviations = self._whitening.to_deviations(origin + self._metric.scale(displacement))
            return to_target(self.likelihood.evaluate(self.couple_prior, deviations))

        proposal, is_accepted = self._couple_sampler.propose_move(to_target(self.state), evaluate, adapts)
        self.state = proposal.select(is_accepted, self.state)

    def _propose_from_prior(self) -> None:
        """With no shocks, a likelihood has a mode for each period that partly fits. This move changes modes."""
        deviations = self.rng.standard_normal(self.state.deviations.shape) * self.likelihood.is_free
        proposal = self.likelihood.evaluate(self.couple_prior, deviations)
        log_ratio = proposal.log_likelihood - self.state.log_likelihood
        self.state = proposal.select(log_ratio > -self.rng.exponential(size=log_ratio.shape), self.state)

    def _anneal_shocks(self, strength: float) -> None:
        """Early in warm-up the paper's model has decreasing shocks, which merge those modes."""
        self.likelihood.paper_shock = 0.5 * strength**2 * self.likelihood.structure.setup.decay_rate**1.5
        self.state = self.likelihood.evaluate(self.couple_prior, self.state.deviations)

    def _get_sample(self) -> Any:
        return backpropagate_to_deviations(self.couple_prior, self.state)

    def _adapt_preconditioners(self, samples: list[Any]) -> None:
        self._metric = estimate_couple_metric(np.concatenate(samples, axis=-1))


class PopulationChains(CoupleChains):
    """Samples the couples and the population from `posterior`, with `rng`. The population's state is `vector`."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self.posterior = posterior
        self._set_population(posterior.create_state(draw_initial_vector(posterior, rng)))
        moves, self._round_count = (
            (_INDEPENDENT_MOVES, 1) if posterior.structure.setup.paper else (_PERSISTENT_MOVES, 2)
        )
        super().__init__(posterior.likelihood, self.couple_prior, rng, moves)
        self._population_metric: PopulationMetric | None = None
        self._population_sampler = HamiltonianSampler(np.ones((1, len(self.vector), 1), bool), moves, rng)
        self._noise_sampler: NoiseSampler | None = None

    @np.errstate(all="ignore")
    def run_sweep(self, adapts: bool = False) -> None:
        """Advance the chains by one sweep. With `adapts`, also update the step sizes."""
        # The population is fixed during the first window: deviations start at zero, which would collapse the spreads.
        for _ in range(self._round_count):
            if self._noise_sampler:
                self.state = self._noise_sampler.move(self._population, self.state, self.rng)
            self._move_couples(adapts)
            if self._population_metric:
                self._move_population(self._population_metric, adapts)
        if self._population_metric:
            population, self.state = self.posterior.run_gibbs_step(self._population, self.state, self.rng)
            self._set_population(population)

    @np.errstate(all="ignore")
    def compute_couple_gradients(self) -> Floats:
        """Return the gradient of each couple's log density by the population's vector, (couples, size, LANES)."""
        whitened = self._whitening.to_whitened(self.state.deviations)
        _, by_local = self.posterior.compute_gradients(self._population, self.state, whitened)
        return self.posterior.local_jacobian.mT @ by_local

    def _set_population(self, population: PopulationState) -> None:
        self._population = population
        self.vector, self.couple_prior, self._whitening = population

    def _move_population(self, metric: PopulationMetric, adapts: bool) -> None:
        posterior, origin = self.posterior, self._whitening.to_whitened(self.state.deviations)

        def to_target(population: PopulationState, state: CoupleState, whitened: Floats) -> TargetValue[Any]:
            log_density, gradient = posterior.prior.compute_log_density(population.vector)
            log_density += state.log_density.sum(axis=0) + population.whitening.log_determinant
            by_whitened, by_local = posterior.compute_gradients(population, state, whitened)
            gradient += _sum_over_couples(posterior.local_jacobian, by_local)
            gradient += _sum_over_couples(metric.response, self._metric.project(by_whitened))
            return TargetValue(log_density[None], (metric.root.T @ gradient)[None], (population.vector, state))

        def evaluate(displacement: Floats) -> TargetValue[Any]:
            change = metric.root @ displacement[0]
            whitened = origin + self._metric.directions @ (metric.response @ change)
            population = posterior.create_state(self.vector + change)
            state = self.likelihood.evaluate(population.couple_prior, population.whitening.to_deviations(whitened))
            return to_target(population, state, whitened)

        start = to_target(self._population, self.state, origin)
        (vector, state), is_accepted = self._population_sampler.propose_move(start, evaluate, adapts)
        self.state = state.select(is_accepted, self.state)
        self._set_population(posterior.create_state(np.where(is_accepted, vector, self.vector)))

    def _get_sample(self) -> Any:
        return self.vector, self.state

    def _adapt_preconditioners(self, samples: list[Any]) -> None:
        posterior, gradients = self.posterior, []
        if not posterior.structure.setup.paper:  # no Gaussian approximates its multimodal likelihood
            self._noise_sampler = NoiseSampler(posterior, posterior.fit_whitening(samples))
            self._set_population(posterior.create_state(self.vector))
        for vector, state in samples:
            population = posterior.create_state(vector)
            whitened = population.whitening.to_whitened(state.deviations)
            gradients.append((whitened, *posterior.compute_gradients(population, state, whitened)))
        whitened, by_whitened, by_local = (np.concatenate(each, axis=-1) for each in zip(*gradients, strict=True))
        self._metric = estimate_couple_metric(by_whitened + whitened)
        self._population_metric = estimate_population_metric(
            self._metric,
            by_whitened,
            by_local,
            posterior.local_jacobian,
            posterior.prior.estimate_curvature(self.vector),
        )
        self._population_sampler.restart_adaptation()


def draw_initial_vector(posterior: Posterior, rng: np.random.Generator) -> Floats:
    """Return a starting vector of `posterior` for each lane, with `rng`.

    They are dispersed, as R-hat requires. Length scales start short, so that drift can correct an oscillation's phase.
    """
    prior = posterior.prior
    initial, scale = (array[:, None] for array in compute_reference_scales(posterior.structure))
    coefficients = np.zeros((*prior.mean.shape, LANES))
    coefficients[:, 0] = initial + scale * rng.uniform(-0.3, 0.3, (len(initial), LANES))
    raw_spread = prior.to_raw_spread(0.4 * scale * np.exp(rng.uniform(-0.3, 0.3, (len(initial), LANES))))
    return prior.join(coefficients, raw_spread, rng.uniform(0, 3, (len(prior.min_length_scale), LANES)))


def _sum_over_couples(jacobians: Floats, gradients: Floats) -> Floats:
    """Map each couple's `gradients` (couples, n, lanes) through its `jacobians` (couples, n, size), and sum them."""
    return jacobians.reshape(-1, jacobians.shape[-1]).T @ gradients.reshape(-1, LANES)
