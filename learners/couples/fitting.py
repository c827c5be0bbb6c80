"""Learns the population from training couples."""

import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.oscillator import oscillator
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.ratings import Couple, Ratings
from rigstate.filters.couples.results import Convergence, CoupleEstimate, Estimate
from rigstate.filters.couples.setup import Variant, create_setup
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.filters.couples.system import System
from rigstate.filters.kalman.simd import LANES
from rigstate.learners.couples.effects import NamedDraws, name_draws, summarize_couples, summarize_draws
from rigstate.learners.couples.forecasting import calibrate_widening
from rigstate.learners.couples.likelihood import Likelihood
from rigstate.learners.couples.posterior import Posterior
from rigstate.learners.couples.prior import PopulationPrior
from rigstate.learners.couples.prior_options import create_prior
from rigstate.learners.couples.robust_intervals import estimate_interval_factor
from rigstate.learners.couples.sampler import PopulationChains

MIN_COUPLES = 2
MAX_BATCHES = 12
_MAX_COUPLE_DRAWS = 250  # of each chain in one batch
_PRIOR_DRAW_COUNT = 8000

_logger = logging.getLogger(__name__)


class Effort(NamedTuple):
    """How long to sample."""

    chains: int = LANES  # rounded up to a multiple of `LANES`, which run in parallel at the cost of one
    warm_up: int = 250
    draws: int = 500  # of each chain
    retry: bool = False  # add batches of `draws` until the chains converge, up to `MAX_BATCHES`


@dataclass(frozen=True, eq=False)
class Fit:
    """A posterior, and the model that forecasts use."""

    model: CoupleModel
    population: Population  # draws, with chain and draw as the last two axes
    notes: tuple[str, ...]
    prior: PopulationPrior
    couple_names: tuple[str, ...]
    couple_values: Floats  # (couples, parameters, thinned draws), averaged over time
    couple_gradients: Floats  # (couples, groups, 1 + terms, chains) of the log-likelihood by the coefficients

    @property
    def median(self) -> CoupleModel:
        """The model with the moderators' effects at their medians, as in `estimates`."""
        return replace(self.model, population=_compute_median(self.population))

    @cached_property
    def draws(self) -> NamedDraws:
        """The (chains, draws) of each parameter and term, in the table's own units."""
        return name_draws(self.model.structure, self.population)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """The summary of each of `draws`, beside its prior. The default model's effects have robust intervals."""
        structure, prior_draws = self.model.structure, {}
        if not structure.setup.paper:
            vectors = self.prior.draw_vectors(_PRIOR_DRAW_COUNT, np.random.default_rng(0))[:, None]
            intercepts = self.model.population.coefficients[:, 0]
            prior_draws = name_draws(structure, _to_population(structure, self.prior, vectors), intercepts)
        robust_terms = set() if structure.setup.paper else {term.name for term in structure.setup.terms}
        estimates = []
        for (parameter, term), draws in self.draws.items():
            arguments = draws, self.population.coefficients, self.couple_gradients
            factor = estimate_interval_factor(*arguments) if term in robust_terms else 1.0
            estimates.append(summarize_draws(parameter, term, draws, prior_draws.get((parameter, term)), factor))
        return estimates

    @cached_property
    def couple_estimates(self) -> list[CoupleEstimate]:
        """Each parameter of each couple that was learned from."""
        return summarize_couples(self.model.structure, self.couple_names, self.couple_values)

    @property
    def verdict(self) -> Convergence:
        """Whether the chains have converged."""
        return Convergence.from_estimates(self.estimates)


class _DrawBatch(NamedTuple):
    chains: PopulationChains  # returned, since a worker advances a copy
    vectors: Floats  # (size, LANES, draws)
    couple_values: Floats  # (couples, parameters, thinned draws)
    couple_gradients: Floats  # (couples, size, LANES) averaged over those draws


def fit_population(
    ratings: Ratings,
    variant: Variant,
    effort: Effort,
    system: System | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    prior_factory: Callable[[CoupleStructure], PopulationPrior] = create_prior,
) -> Fit:
    """Sample the posterior of `variant` of `system` given `ratings`, under the prior from `prior_factory`.

    `effort` sets the number of draws. They depend on `seed`, and not on the `executor` that runs the chains.
    """
    ratings = exclude_duplicated_partners(ratings)
    if len(ratings.couples) < MIN_COUPLES:
        raise RigstateError(f"fitting needs at least {MIN_COUPLES} couples, got {len(ratings.couples)}")
    if effort.chains < 1 or effort.draws < 4:
        raise RigstateError(f"sampling needs at least 1 chain and 4 draws, got {effort.chains} and {effort.draws}")
    structure = CoupleStructure(system or oscillator(ratings.members, ratings.measures), create_setup(ratings, variant))
    prior, names = prior_factory(structure), tuple(couple.name for couple in ratings.couples)
    start = partial(_start_chains, structure, prior, ratings.couples, effort)
    latest = list(map_jobs(start, np.random.SeedSequence(seed).spawn(-(-effort.chains // LANES)), executor))
    vectors, couple_values, gradients = [], [], []
    while True:
        vectors.append(np.concatenate([batch.vectors for batch in latest], axis=1))
        couple_values += [batch.couple_values for batch in latest]
        gradients.append(np.concatenate([batch.couple_gradients for batch in latest], axis=-1))
        by_coefficients = np.moveaxis(prior.split(np.mean(gradients, axis=0).swapaxes(0, 1))[0], 2, 0)
        draws = _to_population(structure, prior, np.concatenate(vectors, axis=-1))
        model = CoupleModel(structure, _compute_median(draws) if variant.paper else _shrink(draws), ratings.columns)
        fitted = Fit(model, draws, ratings.notes, prior, names, np.concatenate(couple_values, axis=-1), by_coefficients)
        # More draws do not merge the modes of the paper's model.
        if not effort.retry or variant.paper or len(vectors) == MAX_BATCHES or fitted.verdict.converged:
            return replace(fitted, model=replace(model, widening=calibrate_widening(model, ratings.couples, seed)))
        _logger.warning(
            "After %d draws R-hat is %.3f, with %.0f effective samples; sampling more.",
            *(len(vectors) * effort.draws, fitted.verdict.r_hat, fitted.verdict.effective_samples),
        )
        latest = list(map_jobs(partial(_draw_batch, effort.draws), [batch.chains for batch in latest], executor))


def _start_chains(
    structure: CoupleStructure,
    prior: PopulationPrior,
    couples: tuple[Couple, ...],
    effort: Effort,
    seed: np.random.SeedSequence,
) -> _DrawBatch:
    chains = PopulationChains(Posterior(Likelihood(structure, couples), prior), np.random.default_rng(seed))
    chains.warm_up(effort.warm_up)
    return _draw_batch(effort.draws, chains)


def _draw_batch(draw_count: int, chains: PopulationChains) -> _DrawBatch:
    vectors, couple_values, gradient_sum = [], [], np.zeros(1)
    for index in range(draw_count):
        chains.run_sweep()
        vectors.append(chains.vector)
        if index % -(-draw_count // _MAX_COUPLE_DRAWS) == 0:
            values = chains.couple_prior.to_values(chains.state.deviations)
            couple_values.append(chains.likelihood.average_over_time(values))
            gradient_sum = gradient_sum + chains.compute_couple_gradients()
    return _DrawBatch(
        chains, np.stack(vectors, axis=-1), np.concatenate(couple_values, axis=-1), gradient_sum / len(couple_values)
    )


def _to_population(structure: CoupleStructure, prior: PopulationPrior, vectors: Floats) -> Population:
    """Coefficients outside the mask have no effect on any couple, and are sampled from their prior."""
    population = prior.to_population(vectors)
    return population._replace(coefficients=population.coefficients * structure.coefficient_mask[..., None, None])


def _compute_median(draws: Population) -> Population:
    return Population(*(np.median(np.concatenate(np.moveaxis(array, -2, 0), -1), -1) for array in draws))


def _shrink(draws: Population) -> Population:
    """Return the median with its moderator effects shrunk, since chance effects add error to forecasts.

    This is the non-negative garrote: an effect within 1.4 posterior standard deviations of zero becomes zero.
    """
    median = _compute_median(draws)
    effects, threshold = median.coefficients[:, 1:], 2 * draws.coefficients[:, 1:].var(axis=(-2, -1))
    effects *= 1 - threshold / np.maximum(effects**2, threshold).clip(min=np.finfo(float).tiny)
    return median


def map_jobs[Input, Result](
    job: Callable[[Input], Result], inputs: Iterable[Input], executor: Executor | None
) -> Iterator[Result]:
    """Map `job` over `inputs` on `executor`. A single input runs in this process, to avoid starting a worker."""
    inputs = list(inputs)
    return executor.map(job, inputs) if executor and len(inputs) > 1 else map(job, inputs)


def exclude_duplicated_partners(ratings: Ratings) -> Ratings:
    """Return `ratings` without couples that have two identical series: data errors that would bias the coupling."""
    excluded = [couple for couple in ratings.couples if _has_duplicated_series(couple)]
    notes = (f"couple {couple.name} is not learned from: its partners' ratings are identical" for couple in excluded)
    remaining = tuple(couple for couple in ratings.couples if couple not in excluded)
    return replace(ratings, couples=remaining, notes=(*ratings.notes, *notes))


def _has_duplicated_series(couple: Couple) -> bool:
    complete = couple.values[np.isfinite(couple.values).all(axis=1)]
    varying = complete[:, np.count_nonzero(np.diff(complete, axis=0), axis=0) >= 10]  # fewer may agree by chance
    return len({series.tobytes() for series in varying.T}) < varying.shape[1]
