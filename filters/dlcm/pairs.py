"""Gathers `LANES` arbitrary (parent, regime) pairs into a bank, for passes that process a subset of the pairs."""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.dlcm.regimes import Regimes
from rigstate.filters.kalman.forward import get_bank_offset, predict_diagonal
from rigstate.filters.kalman.simd import LANES, gather, store


class Pairs(NamedTuple):
    parents: Integers  # (LANES,) which Gaussian of a row of banks each lane starts from
    regimes: Integers  # (LANES,) which regime it steps into
    dynamics: Floats  # (latents, LANES)
    offset: Floats  # (latents, LANES)
    variance: Floats  # (latents, LANES)
    parent: Floats  # a bank
    predicted: Floats  # a bank
    point: Floats  # (latents, LANES), scratch
    offsets: Integers  # (LANES,), scratch


@kernel
def allocate_pairs(latents: int) -> Pairs:
    """Allocate the workspace for one bank of pairs with `latents` latent dimensions."""
    indices, vectors = np.zeros((3, LANES), np.int64), np.zeros((4, latents, LANES))
    banks = np.zeros((2, latents * (latents + 3) // 2, LANES))
    return Pairs(indices[0], indices[1], vectors[0], vectors[1], vectors[2], banks[0], banks[1], vectors[3], indices[2])


@leaf_kernel
def select_pair(target: Floats, blocks: Floats, indices: Integers, offsets: Integers) -> None:
    """Gather item `indices[lane]` of `blocks` into each lane of `target`. `offsets` is scratch space."""
    for lane in range(LANES):
        offsets[lane] = get_bank_offset(indices[lane], target.size)
    starts = to_fixed_tuple(offsets, LANES)
    for row in range(target.size // LANES):
        store(target, row, gather(blocks, starts, row * LANES))


@leaf_kernel
def select_dynamics(pairs: Pairs, regimes: Regimes) -> None:
    """Gather the transition parameters of each lane of `pairs` from `regimes`."""
    select_pair(pairs.dynamics, regimes.dynamics, pairs.regimes, pairs.offsets)
    select_pair(pairs.offset, regimes.latent_offset, pairs.regimes, pairs.offsets)
    select_pair(pairs.variance, regimes.latent_variance, pairs.regimes, pairs.offsets)


@leaf_kernel
def predict_pairs(pairs: Pairs, banks: Floats, predicted: Floats) -> None:
    """Write to `predicted` each lane's parent in `banks`, advanced by the dynamics from `select_dynamics`."""
    for lane in range(LANES):
        pairs.offsets[lane] = get_bank_offset(pairs.parents[lane], predicted.size)
    predict_diagonal(predicted, banks, pairs.offsets, pairs.dynamics, pairs.offset, pairs.variance)
