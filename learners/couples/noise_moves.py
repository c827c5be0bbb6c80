"""A Metropolis move that redraws one noise parameter of each couple.

The likelihood is flat in the logarithm of a small noise, and may have a separate peak at a large one, where shocks are
smaller. Hamiltonian Monte Carlo seldom crosses between the two. The ridge that joins them is about linear in the
noise's variance, so this move shifts the couple's other parameters in proportion to the change in that variance.
"""

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.structure import EXTRAS, NOISE
from rigstate.learners.couples.likelihood import CoupleState
from rigstate.learners.couples.posterior import PopulationState, Posterior

_PROPOSAL_MEAN, _PROPOSAL_STD = 0.5, 1.3  # of the deviation: the prior, extended toward large noise
_RIDGE = 0.02**2  # for the regression on a variance that barely changed during warm-up
_MAX_VARIANCE_CHANGE = 3.0  # standardized; the shift is not extrapolated further


class NoiseSampler:
    """Makes that move under `posterior`, with slopes fitted to warm-up `averages` (couples, parameters, samples)."""

    def __init__(self, posterior: Posterior, averages: Floats) -> None:
        self._posterior, structure = posterior, posterior.structure
        extras = np.arange(structure.system_parameter_count, len(structure.parameters))
        self._noise_indices = extras.reshape(len(EXTRAS), -1)[EXTRAS.index(NOISE)]
        variance = np.exp(2 * averages[:, self._noise_indices])
        centred = (variance - variance.mean(axis=-1, keepdims=True)) / variance.shape[-1]
        covariance = centred @ variance.mT + _RIDGE * np.eye(len(self._noise_indices))
        self._slopes = np.linalg.solve(covariance, centred @ averages.mT)  # (couples, series, parameters)
        self._slopes[:, :, self._noise_indices] = 0.0
        self._move_count = 0

    def move(self, population: PopulationState, state: CoupleState, rng: np.random.Generator) -> CoupleState:
        """Return `state` after a move of the next series in turn, given `population`, with `rng`."""
        series, self._move_count = self._move_count % len(self._noise_indices), self._move_count + 1
        starts, whitening = self._posterior.parameter_starts, population.whitening
        index = starts[self._noise_indices[series]]
        current, deviations = state.deviations[:, index], state.deviations.copy()
        proposed = deviations[:, index] = rng.normal(_PROPOSAL_MEAN, _PROPOSAL_STD, current.shape)
        old_variance, new_variance = np.exp(
            2 * (whitening.location[:, index] + whitening.scale[:, index] * np.array([current, proposed]))
        )
        change = np.clip(new_variance - old_variance, -_MAX_VARIANCE_CHANGE, _MAX_VARIANCE_CHANGE)
        deviations[:, starts] += self._slopes[:, series, :, None] * change[:, None] / whitening.scale[:, starts]

        proposal = self._posterior.likelihood.evaluate(population.couple_prior, deviations)
        log_ratio = proposal.log_density - state.log_density
        log_ratio += ((proposed - _PROPOSAL_MEAN) ** 2 - (current - _PROPOSAL_MEAN) ** 2) / (2 * _PROPOSAL_STD**2)
        return proposal.select(log_ratio > -rng.exponential(size=log_ratio.shape), state)
