"""Collapses an observation with more channels than latents to one with as many (Jungbacker and Koopman, 2015).

Scale each channel to unit noise, and let the loadings be U R, with U orthonormal. Then U' y is an observation of R z
with unit noise, and the rest of y says nothing of z: it adds the same to the log-likelihood of every hypothesis.
So conditioning on U' y is exact, and takes `latents` steps in place of `channels`.

Arrays hold several blocks of `LANES` observation models, and have the lane as their last axis.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import leaf_kernel
from rigstate.filters.kalman.simd import LANES, Lanes, allocate_aligned, broadcast, load, select_greater, sqrt, store
from rigstate.filters.kalman.simd_math import log

_LOG_TWO_PI = math.log(2 * math.pi)
_RANK_TOLERANCE = 1e-26  # of a column's squared norm; less is rounding error, and the column adds no direction


class Emission(NamedTuple):
    """An observation and its model, as `condition` takes them: collapsed if that saves work, and otherwise as given."""

    observation: Floats  # (channels,) or, collapsed, (latents,) zeros: it then differs by lane, and is in `offsets`
    loadings: Floats  # (blocks, channels, latents, LANES); collapsed, R
    offsets: Floats  # (blocks, channels, LANES); collapsed, -U' y
    noise: Floats  # (blocks, channels, LANES); collapsed, ones
    log_likelihood: Floats  # (blocks, LANES), to add to what `condition` returns


class Projection(NamedTuple):
    """The factors for the last pattern of missing channels."""

    pattern: Integers  # (channels,) 1 where missing; -1 before the first observation
    scales: Floats  # (blocks, channels, LANES): 1 / standard deviation of the noise; 0 where missing
    basis: Floats  # (blocks, latents, channels, LANES): U'
    constant: Floats  # (blocks, LANES) of the log-likelihood
    residuals: Floats  # (channels, LANES), scratch


def make_emission(loadings: Floats, offsets: Floats, noise: Floats) -> tuple[Emission, Projection]:
    """Allocate the outputs of `set_observation` for the blocks of `loadings`, `offsets` and `noise`."""
    block_count, channel_count, latent_count, _ = loadings.shape
    projection = Projection(
        np.full(channel_count, -1),
        allocate_aligned(block_count, channel_count, LANES),
        allocate_aligned(block_count, latent_count, channel_count, LANES),
        allocate_aligned(block_count, LANES),
        allocate_aligned(channel_count, LANES),
    )
    if channel_count >= 2 * latent_count + 2:  # with fewer, factorizing again for each change of pattern may cost more
        loadings = allocate_aligned(block_count, latent_count, latent_count, LANES)
        offsets, noise = allocate_aligned(block_count, latent_count, LANES), np.ones((block_count, latent_count, LANES))
    return Emission(
        np.zeros(offsets.shape[1]), loadings, offsets, noise, allocate_aligned(block_count, LANES)
    ), projection


@leaf_kernel
def set_observation(
    emission: Emission, projection: Projection, observation: Floats, loadings: Floats, offsets: Floats, noise: Floats
) -> None:
    """Put `observation` in `emission`, given the `loadings`, `offsets` and `noise` that it was made for."""
    block_count, channel_count, latent_count, _ = loadings.shape
    if len(emission.observation) == channel_count:
        for channel in range(channel_count):
            emission.observation[channel] = observation[channel]
        return
    changes = 0
    for channel in range(channel_count):
        changes |= projection.pattern[channel] ^ math.isnan(observation[channel])
    if changes:
        _factorize(emission, projection, observation, loadings, noise)

    for block in range(block_count):
        squares, first = broadcast(0.0), block * channel_count
        for channel in range(channel_count):
            value = 0.0 if math.isnan(observation[channel]) else observation[channel]
            residual = (value - load(offsets, first + channel)) * load(projection.scales, first + channel)
            store(projection.residuals, channel, residual)
            squares += residual * residual
        for row in range(block * latent_count, (block + 1) * latent_count):
            collapsed = _dot(projection.basis, row * channel_count, projection.residuals, 0, channel_count)
            store(emission.offsets, row, 0.0 - collapsed)
            squares -= collapsed * collapsed
        store(emission.log_likelihood, block, load(projection.constant, block) - 0.5 * squares)


@leaf_kernel
def _factorize(
    emission: Emission, projection: Projection, observation: Floats, loadings: Floats, noise: Floats
) -> None:
    block_count, channel_count, latent_count, _ = loadings.shape
    for block in range(block_count):
        constant = broadcast(0.5 * latent_count * _LOG_TWO_PI)  # which conditioning takes off again
        for channel in range(channel_count):
            row, scale = block * channel_count + channel, broadcast(0.0)
            projection.pattern[channel] = math.isnan(observation[channel])
            if not projection.pattern[channel]:
                scale = 1.0 / sqrt(load(noise, row))
                constant += log(scale) - 0.5 * _LOG_TWO_PI
            store(projection.scales, row, scale)
            for latent in range(latent_count):
                column = (block * latent_count + latent) * channel_count
                store(projection.basis, column + channel, scale * load(loadings, row * latent_count + latent))
        store(projection.constant, block, constant)
        _orthonormalize(projection.basis[block], emission.loadings[block])


@leaf_kernel
def _orthonormalize(basis: Floats, triangle: Floats) -> None:
    """Gram-Schmidt on the rows of `basis`, applied twice so that nearly dependent rows end up orthogonal too."""
    latent_count, channel_count, _ = basis.shape
    for row in range(latent_count * latent_count):
        store(triangle, row, broadcast(0.0))
    for latent in range(latent_count):
        start = latent * channel_count
        original_norm = _dot(basis, start, basis, start, channel_count)
        for repeat in range(2 * latent):
            earlier = repeat % latent
            overlap = _dot(basis, earlier * channel_count, basis, start, channel_count)
            store(triangle, earlier * latent_count + latent, load(triangle, earlier * latent_count + latent) + overlap)
            for channel in range(channel_count):
                direction = load(basis, earlier * channel_count + channel)
                store(basis, start + channel, load(basis, start + channel) - overlap * direction)
        norm = _dot(basis, start, basis, start, channel_count)
        scale = select_greater(norm, _RANK_TOLERANCE * original_norm, 1.0 / sqrt(norm), 0.0)
        store(triangle, latent * latent_count + latent, norm * scale)
        for channel in range(channel_count):
            store(basis, start + channel, scale * load(basis, start + channel))


@leaf_kernel
def _dot(left: Floats, left_row: int, right: Floats, right_row: int, row_count: int) -> Lanes:
    even, odd = broadcast(0.0), broadcast(0.0)
    for row in range(0, row_count - 1, 2):
        even += load(left, left_row + row) * load(right, right_row + row)
        odd += load(left, left_row + row + 1) * load(right, right_row + row + 1)
    if row_count % 2:
        even += load(left, left_row + row_count - 1) * load(right, right_row + row_count - 1)
    return even + odd
