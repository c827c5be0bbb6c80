"""The prior on the population. Each length scale is log-uniform, and the subclasses define the rest.

The sampler represents a population as one unconstrained vector, (size, lanes): the coefficients, and a raw
coordinate for each spread and each length scale. The raw coordinates are linear in the spread and in the logarithm of
the length scale, and exponential only near the bounds, so that one step size suits the whole range.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from rigstate.core.arrays import Floats
from rigstate.filters.couples.population import Population

_RAW_RANGE = 12.0  # the difference in a raw length scale between its bounds


class RegressionStatistics(NamedTuple):
    """The sufficient statistics of each group's regression of couples' values on the terms."""

    gram: Floats  # (groups, lanes, 1 + terms, 1 + terms)
    moment: Floats  # (groups, lanes, 1 + terms)
    sum_of_squares: Floats  # (groups, lanes)
    value_count: Floats  # (groups, 1)


@dataclass(frozen=True, eq=False)
class PopulationPrior(ABC):
    """The layout of the population's vector, and the prior on its length scales."""

    mean: Floats  # (groups, 1 + terms) of the coefficients
    min_length_scale: Floats  # (drifting groups,)
    max_length_scale: Floats

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.mean.size + len(self.mean) + len(self.min_length_scale)

    def split(self, vector: Floats) -> tuple[Floats, Floats, Floats]:
        """Return views of the coefficients, the raw spreads and the raw length scales in `vector`."""
        first, second = self.mean.size, self.mean.size + len(self.mean)
        return vector[:first].reshape(*self.mean.shape, *vector.shape[1:]), vector[first:second], vector[second:]

    def join(self, coefficients: Floats, raw_spread: Floats, raw_length_scale: Floats) -> Floats:
        """Return the vector of `coefficients`, `raw_spread` and `raw_length_scale`."""
        return np.concatenate([coefficients.reshape(-1, *raw_spread.shape[1:]), raw_spread, raw_length_scale])

    def to_population(self, vector: Floats) -> Population:
        """Return the population that `vector` represents."""
        coefficients, raw_spread, raw_length_scale = self.split(vector)
        raw = np.nan_to_num(raw_length_scale.T)
        position = (np.logaddexp(0.0, raw) - np.logaddexp(0.0, raw - _RAW_RANGE)) / _RAW_RANGE
        length_scale = self.min_length_scale * (self.max_length_scale / self.min_length_scale) ** position
        return Population(coefficients, self.to_spread(raw_spread), length_scale.T)

    def differentiate_logarithms(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives of the log spreads and the log length scales by their coordinates in `vector`."""
        _, raw_spread, raw_length_scale = self.split(vector)
        by_raw = (expit(raw_length_scale) - expit(raw_length_scale - _RAW_RANGE)) / _RAW_RANGE
        log_range = np.log(self.max_length_scale / self.min_length_scale)[:, None]
        return self._differentiate_log_spread(raw_spread), log_range * by_raw

    def compute_log_density(self, vector: Floats) -> tuple[Floats, Floats]:
        """Return the log density at `vector` up to a constant, and its gradient."""
        coefficients, raw_spread, raw_length_scale = self.split(vector)
        by_group, by_coefficients, by_raw_spread = self._compute_group_log_density(coefficients, raw_spread)
        lower, upper = -raw_length_scale, raw_length_scale - _RAW_RANGE  # positive outside the bounds
        log_density = by_group.sum(axis=0) + (log_expit(-lower) + log_expit(-upper)).sum(axis=0)
        return log_density, self.join(by_coefficients, by_raw_spread, expit(lower) - expit(upper))

    def estimate_curvature(self, vector: Floats) -> Floats:
        """Return the approximate diagonal of the negative Hessian near `vector`, (size,)."""
        _, raw_spread, raw_length_scale = self.split(vector.mean(axis=-1))
        return self.join(*self._estimate_group_curvature(raw_spread), np.full(len(raw_length_scale), 1 / 3))

    def draw_vectors(self, count: int, rng: np.random.Generator) -> Floats:
        """Return `count` independent draws with `rng`, (size, count)."""
        shape = len(self.min_length_scale), count
        return self.join(*self._draw_groups(count, rng), rng.logistic(rng.uniform(0, _RAW_RANGE, shape)))

    @abstractmethod
    def to_spread(self, raw_spread: Floats) -> Floats:
        """Return the spreads for `raw_spread` (groups, ...)."""

    @abstractmethod
    def to_raw_spread(self, spread: Floats) -> Floats:
        """Return the unconstrained coordinates of `spread` (groups, ...)."""

    @abstractmethod
    def draw_conditional(
        self, statistics: RegressionStatistics, raw_spread: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return new coefficients and raw spreads with `rng`, given `statistics` and the current `raw_spread`."""

    @abstractmethod
    def _differentiate_log_spread(self, raw_spread: Floats) -> Floats: ...

    @abstractmethod
    def _compute_group_log_density(self, coefficients: Floats, raw_spread: Floats) -> tuple[Floats, Floats, Floats]: ...

    @abstractmethod
    def _estimate_group_curvature(self, raw_spread: Floats) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _draw_groups(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True, eq=False)
class IndependentPrior(PopulationPrior):
    """coefficients ~ Normal(mean, std), and independently log(spread) ~ Normal(log(spread_median), log_spread_std).

    A spread is `unit x softplus(raw spread)`.
    """

    std: Floats  # (groups, 1 + terms)
    spread_median: Floats  # (groups,)
    log_spread_std: Floats  # (groups, 1)
    unit: Floats  # (groups,)

    def to_spread(self, raw_spread: Floats) -> Floats:
        """Return the spreads for `raw_spread` (groups, ...)."""
        return (self.unit * np.logaddexp(0.0, raw_spread.T)).T

    def to_raw_spread(self, spread: Floats) -> Floats:
        """Return the unconstrained coordinates of `spread` (groups, ...)."""
        ratio = (spread.T / self.unit).T
        return ratio + np.log(-np.expm1(-ratio))

    def draw_conditional(
        self, statistics: RegressionStatistics, raw_spread: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw the coefficients given `statistics` and `raw_spread`, then update that by Metropolis, with `rng`."""
        gram, moment, sum_of_squares, value_count = statistics
        spread = self.to_spread(raw_spread)
        weight, prior_precision = spread[..., None] ** -2.0, self.std[:, None] ** -2.0
        precision = weight[..., None] * gram + prior_precision[..., None] * np.eye(gram.shape[-1])
        mean = _solve(precision, weight * moment + prior_precision * self.mean[:, None])
        coefficients = mean + _draw_centred_normal(precision, rng)

        # The proposal is proportional to the likelihood, so only the prior remains in the acceptance ratio.
        residual = sum_of_squares + np.vecdot(coefficients, np.matvec(gram, coefficients) - 2 * moment)
        proposal = np.sqrt(residual / rng.chisquare(value_count, residual.shape))
        log_ratio = (self._standardize(spread) ** 2 - self._standardize(proposal) ** 2) / 2
        is_accepted = log_ratio > -rng.exponential(size=log_ratio.shape)
        return coefficients.mT, np.where(is_accepted, self.to_raw_spread(proposal), raw_spread)

    def _standardize(self, spread: Floats) -> Floats:
        return np.log(spread / self.spread_median[:, None]) / self.log_spread_std

    def _differentiate_log_spread(self, raw_spread: Floats) -> Floats:
        return expit(raw_spread) / np.logaddexp(0.0, raw_spread)

    def _compute_group_log_density(self, coefficients: Floats, raw_spread: Floats) -> tuple[Floats, Floats, Floats]:
        scores = (coefficients - self.mean[..., None]) / self.std[..., None]
        spread_scores = self._standardize(self.to_spread(raw_spread))
        derivative = self._differentiate_log_spread(raw_spread)
        log_density = np.log(derivative) - ((scores**2).sum(axis=1) + spread_scores**2) / 2
        by_raw_spread = expit(-raw_spread) - derivative * (1 + spread_scores / self.log_spread_std)
        return log_density, -scores / self.std[..., None], by_raw_spread

    def _estimate_group_curvature(self, raw_spread: Floats) -> tuple[Floats, Floats]:
        return self.std**-2.0, (self._differentiate_log_spread(raw_spread) / self.log_spread_std[:, 0]) ** 2

    def _draw_groups(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        coefficients = rng.normal(self.mean[..., None], self.std[..., None], (*self.mean.shape, count))
        spread = self.spread_median[:, None] * rng.lognormal(0.0, self.log_spread_std, (len(self.mean), count))
        return coefficients, self.to_raw_spread(spread)


@dataclass(frozen=True, eq=False)
class ConjugatePrior(PopulationPrior):
    """The paper's: spread ** 2 ~ InverseGamma(shape, rate), and coefficients ~ Normal(mean, spread ** 2 x variance)."""

    variance: float
    shape: float
    rate: Floats  # (groups, 1)

    def to_spread(self, raw_spread: Floats) -> Floats:
        """Return the spreads, of which `raw_spread` is the logarithm."""
        return np.exp(raw_spread)

    def to_raw_spread(self, spread: Floats) -> Floats:
        """Return the logarithm of `spread`."""
        return np.log(spread)

    def draw_conditional(
        self, statistics: RegressionStatistics, raw_spread: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw from the conjugate posterior given `statistics`, with `rng`. `raw_spread` is not used."""
        precision = statistics.gram + np.eye(self.mean.shape[1]) / self.variance
        moment = statistics.moment + self.mean[:, None] / self.variance
        mean = _solve(precision, moment)
        sum_of_squares = statistics.sum_of_squares + (self.mean**2).sum(axis=1, keepdims=True) / self.variance
        rate = self.rate + (sum_of_squares - np.vecdot(mean, moment)) / 2
        spread = np.sqrt(rate / rng.gamma(self.shape + statistics.value_count / 2, size=rate.shape))
        return (mean + spread[..., None] * _draw_centred_normal(precision, rng)).mT, np.log(spread)

    def _differentiate_log_spread(self, raw_spread: Floats) -> Floats:
        return np.ones(raw_spread.shape)

    def _compute_group_log_density(self, coefficients: Floats, raw_spread: Floats) -> tuple[Floats, Floats, Floats]:
        precision, exponent = np.exp(-2 * raw_spread), 2 * self.shape + self.mean.shape[1]
        offset = coefficients - self.mean[..., None]
        by_coefficients = -offset / self.variance * precision[:, None]
        energy = self.rate * precision - 0.5 * (offset * by_coefficients).sum(axis=1)
        return -exponent * raw_spread - energy, by_coefficients, 2 * energy - exponent

    def _estimate_group_curvature(self, raw_spread: Floats) -> tuple[Floats, Floats]:
        by_coefficients = np.exp(-2 * raw_spread)[:, None] / np.full(self.mean.shape, self.variance)
        return by_coefficients, np.full(len(raw_spread), 4 * self.shape + 2 * self.mean.shape[1])

    def _draw_groups(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        spread = np.sqrt(self.rate / rng.gamma(self.shape, size=(len(self.mean), count)))
        std = np.sqrt(self.variance) * spread[:, None]
        return rng.normal(self.mean[..., None], std, (*self.mean.shape, count)), np.log(spread)


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def _draw_centred_normal(precision: Floats, rng: np.random.Generator) -> Floats:
    return _solve(np.linalg.cholesky(precision).mT, rng.standard_normal(precision.shape[:-1]))
