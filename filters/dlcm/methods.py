"""Selects a dLCM inference method by name. The particle modules are imported lazily, to shorten start-up."""

from typing import Protocol

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.smoother import Smoothed, smooth

METHODS = ("collapse", "particle")


class Filter(Protocol):
    width: int

    def advance(self, beliefs: Floats, streams: Integers, observations: Floats) -> tuple[Floats, Floats]: ...


def make_filter(parameters: Parameters, method: str = "collapse", particles: int = 200, seed: int = 0) -> Filter:
    """Build the forward filter of `method`. `particles` and `seed` apply to the particle method only."""
    if _is_collapse(method):
        return CollapseFilter(parameters)
    from rigstate.filters.dlcm.particles import ParticleFilter

    return ParticleFilter(parameters, particles, seed)


def filter_sequence(
    parameters: Parameters, observations: Floats, method: str = "collapse", particles: int = 200, seed: int = 0
) -> tuple[Floats, Floats]:
    """Filter the sequence `observations` with `method`. Return each step's class probabilities and log-likelihood."""
    forward = make_filter(parameters, method, particles, seed)
    return forward.advance(np.zeros((1, forward.width)), np.zeros(len(observations), np.int64), observations)


def smooth_sequence(
    parameters: Parameters,
    observations: Floats,
    method: str = "collapse",
    particles: int = 200,
    seed: int = 0,
    variance_out: Floats | None = None,
) -> Smoothed:
    """Smooth the sequence `observations` with `method`, and write latent variances to `variance_out` if given."""
    if _is_collapse(method):
        return smooth(parameters, observations, variance_out=variance_out)
    from rigstate.filters.dlcm.particle_smoother import smooth_by_particles

    return smooth_by_particles(parameters, observations, particles, seed, variance_out)


def _is_collapse(method: str) -> bool:
    if method not in METHODS:
        raise RigstateError(f"the method is {' or '.join(METHODS)}, not {method!r}")
    return method == "collapse"
