"""A change of variables under which a couple's posterior is about standard normal, whatever the population is.

Each block of a couple's values, `location + scale x deviations`, has a Gaussian approximation to its likelihood, with
gradient `intercept - hessian . values`. With S = diag(scale), the deviations then have a Gaussian posterior:

    root . root' = I + S hessian S                                    its precision
    centre       = (root . root')^-1 S (intercept - hessian . location)
    deviations   = centre + root'^-1 whitened

When the population moves at fixed `whitened`, a couple follows it only as far as its ratings allow. This removes the
funnel between a spread and its couples. The approximation affects the sampler's efficiency, never its target.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.kalman.simd import LANES, broadcast, load, store

_RIDGE = 1e-3  # on the variance of the deviations, for directions in which the samples barely differ


class GaussianBlocks(NamedTuple):
    """The approximate likelihoods of blocks of equal size."""

    rows: Integers  # (blocks, block size) indices into values reshaped to (couples x size, LANES)
    hessian: Floats  # (blocks, block size, block size) negated, and positive semidefinite
    intercept: Floats  # (blocks, block size)


def fit_gaussian_blocks(rows: Integers, values: Floats, gradients: Floats, scale: Floats) -> GaussianBlocks:
    """Regress the likelihood's `gradients` on the `values` of the blocks in `rows`, with a symmetric matrix.

    Both are (couples x size, samples). `scale` (couples x size,) is the values' prior standard deviation.
    """
    block_scale = scale[rows][..., None]
    x, y = values[rows] / block_scale, gradients[rows] * block_scale
    x_mean, y_mean = x.mean(axis=-1, keepdims=True), y.mean(axis=-1, keepdims=True)
    centred = (x - x_mean) / x.shape[-1]
    variances, basis = np.linalg.eigh(x @ centred.mT)
    cross = basis.mT @ (y @ centred.mT) @ basis
    curvatures, directions = np.linalg.eigh(-(cross + cross.mT) / (variances[:, None] + variances[..., None] + _RIDGE))
    directions = basis @ directions
    hessian = directions * curvatures.clip(min=0)[:, None] @ directions.mT
    intercept = (y_mean + hessian @ x_mean) / block_scale
    return GaussianBlocks(rows, hessian / block_scale / block_scale.mT, intercept[..., 0])


class Whitening:
    """The change of variables for `blocks`, at one `location` and `scale`, which are (couples, size, LANES).

    Deviations that are in no block are unchanged.
    """

    def __init__(self, blocks: Sequence[GaussianBlocks], location: Floats, scale: Floats) -> None:
        self._blocks, self.location, self.scale = blocks, location, scale
        self._roots = [np.empty((*each.hessian.shape, LANES)) for each in blocks]
        self._centre, diagonal = np.zeros(scale.shape), np.ones(scale.shape)
        for each, roots in zip(blocks, self._roots, strict=True):
            _factorize_blocks(each, location, scale, roots, self._centre, diagonal)
        self.log_determinant = np.log(diagonal).sum(axis=(0, 1))  # (LANES,) of the Jacobian of `to_deviations`

    def to_deviations(self, whitened: Floats) -> Floats:
        """Return the deviations for `whitened`."""
        return self._centre + self._apply(_SOLVE_TRANSPOSED, whitened)

    def to_whitened(self, deviations: Floats) -> Floats:
        """Return the whitened coordinates of `deviations`."""
        return self._apply(_MULTIPLY_TRANSPOSED, deviations - self._centre)

    def backpropagate_to_whitened(self, by_deviations: Floats) -> Floats:
        """Convert the gradient `by_deviations` to one by the whitened coordinates."""
        return self._apply(_SOLVE, by_deviations)

    def backpropagate_to_prior(self, whitened: Floats, deviations: Floats, by_deviations: Floats) -> Floats:
        """Return the gradients by the location and the log scale, stacked, at fixed `whitened`.

        They are of `log_determinant` plus a function of `deviations` that has the gradient `by_deviations`.
        """
        result = np.zeros((2, *deviations.shape))
        for each, roots in zip(self._blocks, self._roots, strict=True):
            _backpropagate_blocks(each, roots, self.scale, self._centre, whitened, deviations, by_deviations, result)
        return result

    def _apply(self, operation: int, vectors: Floats) -> Floats:
        result = vectors.copy()
        for each, roots in zip(self._blocks, self._roots, strict=True):
            _apply_roots(operation, each.rows, roots, result)
        return result


# In the kernels, a root is lower triangular, and its diagonal holds the reciprocals of the true diagonal.
_SOLVE, _SOLVE_TRANSPOSED, _MULTIPLY_TRANSPOSED = range(3)


@kernel
def _factorize_blocks(
    blocks: GaussianBlocks, location: Floats, scale: Floats, roots: Floats, centre: Floats, diagonal: Floats
) -> None:
    size = blocks.rows.shape[1]
    vector = np.empty((size, LANES))
    for block in range(len(roots)):
        rows, hessian, root = blocks.rows[block], blocks.hessian[block], roots[block]
        for i in range(size):
            for j in range(i + 1):
                total = load(scale, rows[i]) * hessian[i, j] * load(scale, rows[j])
                for k in range(j):
                    total -= load(root, i * size + k) * load(root, j * size + k)
                store(root, i * size + j, total * load(root, j * (size + 1)) if j < i else total + 1.0)
            for lane in range(LANES):
                root[i, i, lane] = 1.0 / math.sqrt(root[i, i, lane])
            store(diagonal, rows[i], load(root, i * (size + 1)))
            gradient = broadcast(blocks.intercept[block, i])
            for j in range(size):
                gradient -= hessian[i, j] * load(location, rows[j])
            store(vector, i, load(scale, rows[i]) * gradient)
        _solve(root, vector, 0)
        _solve_transposed(root, vector)
        for i in range(size):
            store(centre, rows[i], load(vector, i))


@kernel
def _apply_roots(operation: int, rows: Integers, roots: Floats, vectors: Floats) -> None:
    size = rows.shape[1]
    vector = np.empty((size, LANES))
    for block in range(len(roots)):
        root = roots[block]
        for i in range(size):
            store(vector, i, load(vectors, rows[block, i]))
        if operation == _SOLVE:
            _solve(root, vector, 0)
        elif operation == _SOLVE_TRANSPOSED:
            _solve_transposed(root, vector)
        else:
            for i in range(size):
                total = load(vector, i) / load(root, i * (size + 1))
                for j in range(i + 1, size):
                    total += load(root, j * size + i) * load(vector, j)
                store(vector, i, total)
        for i in range(size):
            store(vectors, rows[block, i], load(vector, i))


@kernel
def _backpropagate_blocks(
    blocks: GaussianBlocks,
    roots: Floats,
    scale: Floats,
    centre: Floats,
    whitened: Floats,
    deviations: Floats,
    by_deviations: Floats,
    result: Floats,
) -> None:
    size, by_location, by_log_scale = blocks.rows.shape[1], result[0], result[1]
    by_whitened, solved, column = np.empty((size, LANES)), np.empty((size, LANES)), np.empty((size, LANES))
    for block in range(len(roots)):
        rows, root = blocks.rows[block], roots[block]
        for i in range(size):
            store(by_whitened, i, load(by_deviations, rows[i]))
        _solve(root, by_whitened, 0)
        for i in range(size):
            store(solved, i, load(by_whitened, i))
        _solve_transposed(root, solved)
        for i in range(size):
            total = broadcast(0.0)
            for j in range(size):
                total -= blocks.hessian[block, i, j] * load(scale, rows[j]) * load(solved, j)
                store(column, j, broadcast(1.0 if i == j else 0.0))
            store(by_location, rows[i], total)

            # The derivative of a Cholesky factor is root . tril(root^-1 . d precision . root'^-1), diagonal halved.
            _solve(root, column, i)
            total = 2.0 * load(centre, rows[i]) * load(solved, i) - 1.0
            total -= load(by_deviations, rows[i]) * load(deviations, rows[i])
            partial_sum = broadcast(0.0)
            for j in range(i, size):
                entry = load(column, j)
                increment = entry * load(by_whitened, j)
                total += entry * (entry + load(whitened, rows[j]) * (2.0 * partial_sum + increment))
                partial_sum += increment
            store(by_log_scale, rows[i], total)


@leaf_kernel
def _solve(root: Floats, vector: Floats, start: int) -> None:
    """Replace `vector`, which is zero before `start`, with root^-1 . vector."""
    size = len(root)
    for i in range(start, size):
        total = load(vector, i)
        for j in range(start, i):
            total -= load(root, i * size + j) * load(vector, j)
        store(vector, i, total * load(root, i * (size + 1)))


@leaf_kernel
def _solve_transposed(root: Floats, vector: Floats) -> None:
    size = len(root)
    for i in range(size - 1, -1, -1):
        total = load(vector, i)
        for j in range(i + 1, size):
            total -= load(root, j * size + i) * load(vector, j)
        store(vector, i, total * load(root, i * (size + 1)))
