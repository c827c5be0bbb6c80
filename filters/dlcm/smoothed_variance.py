"""The covariance half of the collapse smoother's backward step, compiled only when a caller asks for variances.

Each (regime, parent) pair gives a Rauch-Tung-Striebel covariance. A parent's smoothed covariance is that of the mixture
of its pairs. Covariances are stored as the rows of a Kalman bank, whose rows for the mean are not used.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel
from rigstate.filters.dlcm.pairs import Pairs, predict_pairs
from rigstate.filters.kalman.backward import correct_covariance
from rigstate.filters.kalman.forward import get_bank_offset, get_covariance_row
from rigstate.filters.kalman.simd import LANES


class Covariances(NamedTuple):
    """The covariances of one backward step, and its scratch arrays."""

    by_regime: Floats  # (regimes, bank rows), smoothed
    by_pair: Floats  # (pairs, bank rows): smoothed minus filtered
    change: Floats  # a bank
    scratch: Floats  # (3, latents, latents, LANES)


@kernel
def allocate_covariances(pairs: Pairs, regime_count: int, pair_capacity: int) -> Covariances:
    """Allocate the arrays for `regime_count` regimes and up to `pair_capacity` pairs."""
    row_count, latents = len(pairs.parent), len(pairs.point)
    return Covariances(
        np.zeros((regime_count, row_count)),
        np.zeros((pair_capacity, row_count)),
        np.zeros((row_count, LANES)),
        np.zeros((3, latents, latents, LANES)),
    )


@kernel
def correct_pair_covariances(belief: Floats, pairs: Pairs, first: int, covariances: Covariances) -> None:
    """Fill `covariances.by_pair` from row `first` on, for the bank of `pairs` whose means were just corrected."""
    change = covariances.change
    predict_pairs(pairs, belief, change)
    for row in range(len(change)):
        for lane in range(LANES):
            change[row, lane] = covariances.by_regime[pairs.regimes[lane], row] - change[row, lane]
            covariances.by_pair[first + lane, row] = -pairs.parent[row, lane]
    correct_covariance(pairs.parent, pairs.dynamics, pairs.predicted, change, covariances.scratch, pairs.point)
    for row in range(len(change)):
        for lane in range(LANES):
            covariances.by_pair[first + lane, row] += pairs.parent[row, lane]


@kernel
def collapse_covariances(
    belief: Floats,
    parents: Integers,
    pair_weights: Floats,
    shifts: Floats,
    weights: Floats,
    means: Floats,
    covariances: Covariances,
    variance_out: Floats,
) -> None:
    """Merge the pairs into each regime's smoothed covariance, and write the variance over all regimes.

    `parents`, `pair_weights` and `shifts` (smoothed mean minus filtered) describe the pairs, and `weights` and `means`
    the smoothed regimes. `belief` is the filtered belief of the step.
    """
    by_regime, latents = covariances.by_regime, len(variance_out)
    by_regime[:] = 0.0
    for pair, parent in enumerate(parents):
        if pair_weights[pair] > 0.0:
            fraction = pair_weights[pair] / weights[parent]
            for i in range(latents):
                for j in range(i + 1):
                    row = get_covariance_row(latents, i, j)
                    by_regime[parent, row] += fraction * (
                        covariances.by_pair[pair, row] + shifts[pair, i] * shifts[pair, j]
                    )
    for i in range(latents):
        mean = 0.0
        for regime, weight in enumerate(weights):
            mean += weight * means[regime, i]
        for regime, weight in enumerate(weights):
            start = get_bank_offset(regime, covariances.change.size)
            shift = means[regime, i] - belief[start + i * LANES]
            for j in range(i + 1):
                row = get_covariance_row(latents, i, j)
                other_shift = means[regime, j] - belief[start + j * LANES]
                by_regime[regime, row] += belief[start + row * LANES] - shift * other_shift
            variance = by_regime[regime, get_covariance_row(latents, i, i)]
            variance_out[i] += weight * (variance + (means[regime, i] - mean) ** 2)
