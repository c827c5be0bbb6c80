"""The dLCM's forward pass by Gaussian collapse, over many streams or with every step kept. See `collapse_step`."""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import leaf_kernel
from rigstate.filters.dlcm.collapse_step import ANY_CLASS, Workspace, advance_belief, allocate_workspace
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.regimes import Regimes, build_regimes
from rigstate.filters.kalman.forward import count_bank_rows, unpack_gaussian
from rigstate.filters.kalman.projection import Emission, Projection, make_emission, set_observation
from rigstate.filters.kalman.simd import LANES

SKIP_THRESHOLD = 0.02

_NO_LABELS = np.empty(0, np.int64)
_NO_PARENTAGE = np.empty((0, 0, 0))


class Trace(NamedTuple):
    """A forward pass with every step kept, for the learners and the smoother."""

    beliefs: Floats  # (steps, width)
    parentage: Floats  # (steps, regimes, regimes): P(parent | regime, data so far), as [step, regime, parent]
    log_likelihood: Floats  # (steps,)


class CollapseFilter:
    """Filters any number of streams under `parameters`, each with a belief of `width` numbers that the caller keeps.

    A parent is skipped when its prior weight for a regime is under `skip` times that of the regime's best parent.
    A filter has scratch space, so each thread needs its own.
    """

    def __init__(self, parameters: Parameters, skip: float = SKIP_THRESHOLD) -> None:
        self.parameters = parameters
        self.regimes = regimes = build_regimes(parameters)
        self._moment_count = len(regimes.dynamics) * count_bank_rows(parameters.latents) * LANES
        self.width = self._moment_count + len(regimes.classes) + 1
        emission = make_emission(regimes.loadings, regimes.offsets, regimes.noise)
        self._context = (
            regimes,
            *emission,
            allocate_workspace(regimes, self.width),
            math.log(skip) if skip else -math.inf,
        )

    def advance(self, beliefs: Floats, streams: Integers, observations: Floats) -> tuple[Floats, Floats]:
        """Step `beliefs[streams[i]]` by `observations[i]`, in order and in place.

        A belief is the first `width` numbers of its row. Returns each step's class probabilities and predictive
        log-likelihood. The caller must check the shapes.
        """
        outputs = np.zeros((len(streams), self.parameters.classes)), np.empty(len(streams))
        _run(*self._context, beliefs, streams, streams, observations, _NO_LABELS, _NO_PARENTAGE, *outputs)
        return outputs

    def trace(self, observations: Floats, labels: Integers | None = None, belief: Floats | None = None) -> Trace:
        """Filter one stream of `observations` from `belief`. `labels` other than `ANY_CLASS` fix the class."""
        step_count, regime_count = len(observations), len(self.regimes.classes)
        labels = _NO_LABELS if labels is None else labels.astype(np.int64)
        beliefs, rows = np.empty((step_count + 1, self.width)), np.arange(step_count + 1)
        beliefs[0] = 0.0 if belief is None else belief
        trace = Trace(beliefs[1:], np.zeros((step_count, regime_count, regime_count)), np.empty(step_count))
        outputs = trace.parentage, np.zeros((step_count, self.parameters.classes)), trace.log_likelihood
        _run(*self._context, beliefs, rows[:-1], rows[1:], observations, labels, *outputs)
        return trace

    def get_log_weights(self, beliefs: Floats) -> Floats:
        """Return the regimes' log weights, (..., regimes), in `beliefs`."""
        return beliefs[..., self._moment_count : -1]

    def get_gaussians(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """Return each regime's mean (..., regimes, latents) and covariance (..., latents, latents) in `beliefs`."""
        shape, latent_count, block_count = beliefs.shape[:-1], self.parameters.latents, len(self.regimes.dynamics)
        row_count = count_bank_rows(latent_count)
        banks = beliefs[..., : self._moment_count].reshape(*shape, block_count, row_count, LANES)
        packed = banks.swapaxes(-1, -2).reshape(*shape, block_count * LANES, row_count)
        return unpack_gaussian(packed[..., : len(self.regimes.classes), :], latent_count)


@leaf_kernel
def _run(
    regimes: Regimes,
    emission: Emission,
    projection: Projection,
    work: Workspace,
    log_skip: float,
    beliefs: Floats,
    source_rows: Integers,
    target_rows: Integers,
    observations: Floats,
    labels: Integers,
    parentage: Floats,
    probabilities: Floats,
    log_likelihood: Floats,
) -> None:
    """`labels` and `parentage` may be empty."""
    width, regime_count = len(work.belief), len(regimes.classes)
    for step in range(len(observations)):
        set_observation(emission, projection, observations[step], regimes.loadings, regimes.offsets, regimes.noise)
        label = labels[step] if len(labels) else ANY_CLASS
        log_likelihood[step] = advance_belief(
            regimes, emission, log_skip, beliefs[source_rows[step], :width], label, work
        )
        target = beliefs[target_rows[step]]
        for index in range(width):
            target[index] = work.belief[index]
        for regime in range(regime_count):
            probabilities[step, regimes.classes[regime]] += work.weights.flat[regime]
        for regime in range(regime_count if len(parentage) else 0):
            block, lane = regime // LANES, regime % LANES
            for rank in range(work.parent_counts[block, lane]):
                log_fraction = work.hypothesis_weights[block, rank, lane] - work.log_weights[block, lane]
                parentage[step, regime, work.parents[block, rank, lane]] = math.exp(log_fraction)
