"""Hamiltonian Monte Carlo for a batch of independent targets, each with its own step size.

Momentum may persist between moves (Horowitz, 1991), so that alternating short moves of two sets of variables follow
one long trajectory. A rejection reverses it, so the uniform variate of the acceptance test changes slowly, which
clusters the rejections (Neal, 2020).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.filters.kalman.simd import LANES

_INITIAL_STEP_SIZE, _MAX_STEP_SIZE = 0.1, 0.7
_THRESHOLD_INCREMENT = 0.03


class TrajectorySettings(NamedTuple):
    """The tuning constants of a `HamiltonianSampler`."""

    leapfrog_count: int
    persistence: float  # correlation of the momentum between moves
    target_acceptance: float


class TargetValue[State](NamedTuple):
    """The target at a displacement from the start of a move, in coordinates in which it is about standard normal."""

    log_density: Floats  # (targets, LANES)
    gradient: Floats  # (targets, dimensions, LANES)
    state: State


class HamiltonianSampler:
    """Proposes moves with `settings` and `rng`, in the dimensions where `is_free` (targets, dimensions, 1) is true."""

    def __init__(self, is_free: Booleans, settings: TrajectorySettings, rng: np.random.Generator) -> None:
        self._is_free, self._settings, self._rng = is_free, settings, rng
        self._log_step_size = np.full((len(is_free), 1), np.log(_INITIAL_STEP_SIZE))
        self._momentum = self._draw_momentum()
        self._threshold = rng.uniform(-1, 1, (len(is_free), LANES))  # its absolute value is the uniform variate
        self._adaptation_count = 0

    def restart_adaptation(self) -> None:
        """Reset the learning rate of the step sizes."""
        self._adaptation_count = 0

    def propose_move[State](
        self, start: TargetValue[State], evaluate: Callable[[Floats], TargetValue[State]], adapts: bool
    ) -> tuple[State, Booleans]:
        """Return a proposal from `start`, and which (targets, LANES) accept it.

        `evaluate` takes a displacement. With `adapts`, the step sizes are updated.
        """
        rng, (leapfrog_count, persistence, target_acceptance) = self._rng, self._settings
        # An occasional much shorter step lets a chain leave a region of high curvature.
        jitter = rng.uniform(0.7, 1.3, start.log_density.shape)
        jitter *= np.where(rng.random(jitter.shape) < 0.1, 0.25, 1.0)
        step_size = (np.exp(self._log_step_size) * jitter)[:, None]
        initial_momentum = persistence * self._momentum + np.sqrt(1 - persistence**2) * self._draw_momentum()
        end, momentum, displacement = start, initial_momentum.copy(), np.zeros(initial_momentum.shape)
        for step in range(leapfrog_count):
            momentum += (step_size if step else step_size / 2) * end.gradient
            displacement += step_size * momentum
            end = evaluate(displacement)
        momentum += step_size / 2 * end.gradient
        kinetic_change = _compute_kinetic_energy(momentum) - _compute_kinetic_energy(initial_momentum)
        ratio = np.nan_to_num(np.exp(end.log_density - start.log_density - kinetic_change))
        if adapts:
            self._adaptation_count += 1
            error = np.minimum(ratio, 1.0).mean(axis=1, keepdims=True) - target_acceptance
            update = 2 * error / (1 + self._adaptation_count) ** 0.6
            self._log_step_size = np.minimum(self._log_step_size + update, np.log(_MAX_STEP_SIZE))

        threshold = (self._threshold + _THRESHOLD_INCREMENT + 1) % 2 - 1 if persistence else rng.random(ratio.shape)
        is_accepted = np.abs(threshold) < ratio
        self._threshold = threshold / np.where(is_accepted, ratio, 1.0)
        self._momentum = np.where(is_accepted[:, None], momentum, -initial_momentum)
        return end.state, is_accepted

    def _draw_momentum(self) -> Floats:
        return self._rng.standard_normal((*self._is_free.shape[:2], LANES)) * self._is_free


def _compute_kinetic_energy(momentum: Floats) -> Floats:
    return 0.5 * np.einsum("tdl,tdl->tl", momentum, momentum)
