"""The dLCM laid out for the Kalman bank.

A regime is a (class, mixture component) pair that can occur. Each regime has a lane of its own, and `LANES` regimes
make a block, so that one bank advances a whole block of hypotheses.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.dlcm.parameters import Parameters, check_parameters
from rigstate.filters.kalman.simd import LANES, allocate_aligned


class Regimes(NamedTuple):
    """Spare lanes in the last block repeat the last regime."""

    classes: Integers  # (regimes,) in increasing order
    components: Integers  # (regimes,)
    log_initial: Floats  # (regimes,)
    log_transition: Floats  # (regimes, regimes): to, from
    dynamics: Floats  # (blocks, latents, LANES)
    latent_offset: Floats  # (blocks, latents, LANES)
    latent_variance: Floats  # (blocks, latents, LANES)
    loadings: Floats  # (blocks, channels, latents, LANES)
    offsets: Floats  # (blocks, channels, LANES)
    noise: Floats  # (blocks, channels, LANES)


def build_regimes(parameters: Parameters) -> Regimes:
    """Validate `parameters`, and lay them out by regime."""
    check_parameters(parameters)
    classes, components = (np.ascontiguousarray(index) for index in np.nonzero(parameters.mixing))
    mixing = parameters.mixing[classes, components]
    with np.errstate(divide="ignore"):
        log_initial = np.log(parameters.initial[classes] * mixing)
        log_transition = np.log(parameters.transition[np.ix_(classes, classes)] * mixing).T.copy()
    by_class = (parameters.dynamics, parameters.latent_offset, parameters.latent_variance)
    by_component = (parameters.loadings, parameters.offsets, parameters.noise)
    return Regimes(
        classes,
        components,
        log_initial,
        log_transition,
        *(into_lanes(array[classes]) for array in by_class),
        *(into_lanes(array[components]) for array in by_component),
    )


def into_lanes(by_regime: Floats) -> Floats:
    """Rearrange `by_regime`, (regimes, ...), as (blocks, ..., LANES)."""
    block_count = -(-len(by_regime) // LANES)
    regimes = np.minimum(np.arange(block_count * LANES), len(by_regime) - 1).reshape(block_count, LANES)
    blocks = allocate_aligned(block_count, *by_regime.shape[1:], LANES)
    blocks[...] = np.moveaxis(by_regime[regimes], 1, -1)
    return blocks
