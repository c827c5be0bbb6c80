"""The Kalman bank: `LANES` Gaussians, predicted and conditioned side by side.

Every model in the project filters with these steps. With latents z and an observation y:

    predict      z' = A z + offset + noise
    condition    y[channel] = loadings[channel] . z + offsets[channel] + noise[channel]

The observation noise is diagonal, so channels are conditioned on one at a time. That needs no matrix inverse, and a
missing channel is a step left out.

A bank is one array, (count_bank_rows(latents), LANES): the mean, then the lower triangle of the covariance row by row.
Every other argument that varies by lane has the lane as its last axis, in C order.
"""

import math

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import leaf_kernel
from rigstate.filters.kalman.simd import LANES, Lanes, broadcast, gather, load, store
from rigstate.filters.kalman.simd_math import log

_LOG_TWO_PI = math.log(2 * math.pi)
_CHANNELS_PER_LOG = 12  # variances are multiplied up before a logarithm is taken; so few cannot overflow


def count_bank_rows(latents: int) -> int:
    """Return the number of rows in a bank of Gaussians over so many `latents`."""
    return latents + latents * (latents + 1) // 2


def pack_gaussian(mean: Floats, covariance: Floats) -> Floats:
    """Pack `mean` (..., latents) and `covariance` (..., latents, latents) as (..., bank rows)."""
    return np.concatenate([mean, covariance[..., *np.tril_indices(mean.shape[-1])]], axis=-1)


def unpack_gaussian(packed: Floats, latents: int) -> tuple[Floats, Floats]:
    """Return the mean and covariance over so many `latents` in `packed`: the inverse of `pack_gaussian`."""
    row, column = np.indices((latents, latents))
    lower, upper = np.maximum(row, column), np.minimum(row, column)
    return packed[..., :latents], packed[..., latents + lower * (lower + 1) // 2 + upper]


@leaf_kernel
def get_bank_offset(index: int, bank_size: int) -> int:
    """Return the flat offset of Gaussian number `index`, in consecutive banks of `bank_size` numbers each."""
    return index // LANES * bank_size + index % LANES


@leaf_kernel
def predict_diagonal(
    bank: Floats, source: Floats, parent_offsets: Integers, dynamics: Floats, offset: Floats, variance: Floats
) -> None:
    """Fill each lane of `bank` with a parent, advanced by the diagonal `dynamics`, `offset` and noise `variance`.

    Those are (latents, LANES). The parents are lanes of other banks within `source`, and `parent_offsets` (LANES,)
    is the flat index of each one's first row.
    """
    latents = len(dynamics)
    parents = to_fixed_tuple(parent_offsets, LANES)
    entry = latents
    for i in range(latents):
        decay = load(dynamics, i)
        store(bank, i, decay * gather(source, parents, i * LANES) + load(offset, i))
        for j in range(i):
            store(bank, entry + j, decay * load(dynamics, j) * gather(source, parents, (entry + j) * LANES))
        entry += i
        store(bank, entry, decay * decay * gather(source, parents, entry * LANES) + load(variance, i))
        entry += 1


@leaf_kernel
def get_covariance_row(latents: int, i: int, j: int) -> int:
    """Return the row that holds the covariance of latents `i` and `j`, in a bank over so many `latents`."""
    return latents + max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@leaf_kernel
def predict_dense(bank: Floats, parent: Floats, dynamics: Floats, variance: Floats, scratch: Floats) -> None:
    """Fill `bank` with `parent`, with diagonal noise added and then advanced: z' = A (z + noise).

    `dynamics` and `scratch` are (latents, latents, LANES), and `variance` is (latents, LANES).
    """
    latents = len(dynamics)
    for i in range(latents):
        mean = broadcast(0.0)
        for j in range(latents):
            mean += load(dynamics, i * latents + j) * load(parent, j)
            total = load(dynamics, i * latents + j) * load(variance, j)
            for k in range(latents):
                total += load(dynamics, i * latents + k) * load(parent, get_covariance_row(latents, k, j))
            store(scratch, i * latents + j, total)
        store(bank, i, mean)
    for i in range(latents):
        for j in range(i + 1):
            total = broadcast(0.0)
            for k in range(latents):
                total += load(scratch, i * latents + k) * load(dynamics, j * latents + k)
            store(bank, get_covariance_row(latents, i, j), total)


@leaf_kernel
def condition(
    bank: Floats, cross: Floats, observation: Floats, loadings: Floats, offsets: Floats, noise: Floats, result: Floats
) -> None:
    """Condition on every channel of `observation` that is not NaN, and put each lane's log-likelihood in `result`.

    `loadings` is (channels, latents, LANES), `offsets` and `noise` are (channels, LANES), and `cross` is scratch:
    (2, latents, LANES), and finite.
    """
    squares = innovation = precision = broadcast(0.0)
    determinant = broadcast(1.0)
    observed_count = 0
    for channel in range(len(observation)):
        if math.isnan(observation[channel]):
            continue
        expected, variance = _update_and_project(
            bank, cross[observed_count % 2], innovation, precision, loadings[channel], cross[1 - observed_count % 2]
        )
        innovation = observation[channel] - load(offsets, channel) - expected
        variance += load(noise, channel)
        precision = 1.0 / variance
        squares += innovation * innovation * precision
        determinant *= variance
        observed_count += 1
        if observed_count % _CHANNELS_PER_LOG == 0:
            squares += log(determinant)
            determinant = broadcast(1.0)
    _update_channel(bank, cross[observed_count % 2], innovation, precision)
    store(result, 0, -0.5 * (log(determinant) + squares + observed_count * _LOG_TWO_PI))


@leaf_kernel
def _update_channel(bank: Floats, cross: Floats, innovation: Lanes, precision: Lanes) -> None:
    """The Kalman update for one channel, whose covariance with the latents is `cross`."""
    latents = entry = len(cross)
    for i in range(latents):
        gain = load(cross, i) * precision
        store(bank, i, load(bank, i) + gain * innovation)
        for j in range(i + 1):
            store(bank, entry + j, load(bank, entry + j) - gain * load(cross, j))
        entry += i + 1


@leaf_kernel
def _update_and_project(
    bank: Floats, cross: Floats, innovation: Lanes, precision: Lanes, loading: Floats, next_cross: Floats
) -> tuple[Lanes, Lanes]:
    """`_update_channel` for one channel and, in the same pass, the projection that the next one needs.

    Returns the mean and variance of `loading` . z, and puts its covariance with z in `next_cross`. Nearly all of a
    filter's time is spent here. Rows go two at a time, which halves the loads and keeps two sums in flight.
    """
    latents = len(cross)
    expected = variance = broadcast(0.0)
    if latents % 2:
        gain, weight = load(cross, 0) * precision, load(loading, 0)
        expected = weight * _subtract_product(bank, 0, gain, 0.0 - innovation)
        store(next_cross, 0, weight * _subtract_product(bank, latents, gain, load(cross, 0)))
        variance = weight * load(next_cross, 0)

    for i in range(latents % 2, latents, 2):
        upper = latents + i * (i + 1) // 2
        lower = upper + i + 1
        upper_gain, lower_gain = load(cross, i) * precision, load(cross, i + 1) * precision
        upper_weight, lower_weight = load(loading, i), load(loading, i + 1)
        upper_sum = lower_sum = broadcast(0.0)
        for j in range(i):
            pending, weight, partial = load(cross, j), load(loading, j), load(next_cross, j)
            above = _subtract_product(bank, upper + j, upper_gain, pending)
            below = _subtract_product(bank, lower + j, lower_gain, pending)
            upper_sum += above * weight
            lower_sum += below * weight
            store(next_cross, j, partial + above * upper_weight + below * lower_weight)

        between = _subtract_product(bank, lower + i, lower_gain, load(cross, i))
        above = _subtract_product(bank, upper + i, upper_gain, load(cross, i)) * upper_weight + between * lower_weight
        below = (
            _subtract_product(bank, lower + i + 1, lower_gain, load(cross, i + 1)) * lower_weight
            + between * upper_weight
        )
        store(next_cross, i, upper_sum + above)
        store(next_cross, i + 1, lower_sum + below)
        variance += upper_weight * (2.0 * upper_sum + above) + lower_weight * (2.0 * lower_sum + below)
        expected += upper_weight * _subtract_product(bank, i, upper_gain, 0.0 - innovation)
        expected += lower_weight * _subtract_product(bank, i + 1, lower_gain, 0.0 - innovation)
    return expected, variance


@leaf_kernel
def _subtract_product(bank: Floats, row: int, gain: Lanes, amount: Lanes) -> Lanes:
    """Take `gain` x `amount` from a row, and return the remainder."""
    remainder = load(bank, row) - gain * amount
    store(bank, row, remainder)
    return remainder


@leaf_kernel
def merge(bank: Floats, other: Floats, fraction: Lanes, latents: int) -> None:
    """Make `bank` the Gaussian with the moments of the mixture that gives `fraction` to `other` and the rest to it."""
    own_fraction = 1.0 - fraction
    entry = latents
    for i in range(latents):
        scaled_difference = fraction * own_fraction * (load(other, i) - load(bank, i))
        for j in range(i + 1):
            mixed = own_fraction * load(bank, entry + j) + fraction * load(other, entry + j)
            store(bank, entry + j, mixed + scaled_difference * (load(other, j) - load(bank, j)))
        entry += i + 1
    for i in range(latents):
        store(bank, i, own_fraction * load(bank, i) + fraction * load(other, i))
