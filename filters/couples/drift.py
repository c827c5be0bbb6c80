"""Gaussian-process drift: parameters at evenly spaced knots, with a squared-exponential correlation between them.

    path = sqrtm(correlation) @ cosine basis @ deviations

The deviations are standard normal, and each is approximately one frequency of the path. Unlike a Cholesky factor, this
factor changes little with the length scale, which lets the sampler change it. Length scales here are in knots.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel
from rigstate.filters.kalman.simd import LANES, broadcast, load, store

_JITTER = 1e-4
_LOG_LENGTH_SCALES = np.linspace(np.log(0.5), np.log(500.0), 100)


def compute_correlation(length_scale: Floats, knot_count: int) -> Floats:
    """Return the correlation matrix of `knot_count` knots for each `length_scale`, (..., knots, knots)."""
    distance = np.subtract.outer(np.arange(knot_count), np.arange(knot_count)) / length_scale[..., None, None]
    return (1 - _JITTER) * np.exp(-0.5 * np.minimum(distance**2, 100.0)) + _JITTER * np.eye(knot_count)


class FactorTable:
    """The factors on a grid of length scales, for couples that have `knot_counts` knots each."""

    def __init__(self, knot_counts: Integers) -> None:
        self.sizes, self.size_indices = np.unique(knot_counts, return_inverse=True)
        self.knot_count = int(self.sizes[-1])
        shape = (len(self.sizes), len(_LOG_LENGTH_SCALES), self.knot_count)
        self.factors, self.log_amplitudes = np.zeros((*shape, self.knot_count)), np.zeros(shape)
        for index, size in enumerate(self.sizes):
            eigenvalues, eigenvectors = np.linalg.eigh(compute_correlation(np.exp(_LOG_LENGTH_SCALES), size))
            basis = np.cos(np.pi / size * np.outer(np.arange(size) + 0.5, np.arange(size)))
            basis /= np.linalg.norm(basis, axis=0)
            factors = eigenvectors * np.sqrt(eigenvalues)[:, None] @ eigenvectors.swapaxes(1, 2) @ basis
            self.factors[index, :, :size, :size] = factors
            self.log_amplitudes[index, :, :size] = np.log(np.mean(factors**2, axis=1)) / 2

    def interpolate_factors(self, length_scale: Floats) -> DriftFactors:
        """Return the factors at `length_scale` (parameters, LANES)."""
        position = np.interp(np.log(length_scale), _LOG_LENGTH_SCALES, np.arange(len(_LOG_LENGTH_SCALES)))
        lower_index = np.minimum(position.astype(np.int64), len(_LOG_LENGTH_SCALES) - 2)
        fraction = position - lower_index
        return DriftFactors(self, lower_index, np.stack([1 - fraction, fraction]))


class DriftFactors(NamedTuple):
    """For each parameter and lane, a weighted sum of two adjacent entries of a table."""

    table: FactorTable
    lower_index: Integers  # (parameters, LANES)
    weights: Floats  # (2, parameters, LANES)

    def multiply(self, vectors: Floats, transpose: bool = False) -> Floats:
        """Multiply `vectors` (couples, parameters, knots, LANES) by the factors, or with `transpose` their transposes.

        The result is zero past each couple's last knot.
        """
        table, result = self.table, np.zeros(vectors.shape)
        arguments = table.factors, table.sizes, table.size_indices, self.lower_index, self.weights
        _multiply_factors(result, np.ascontiguousarray(vectors), *arguments, transpose)
        return result

    def differentiate(self) -> DriftFactors:
        """Return the derivative of the factors by the logarithm of the length scale."""
        grid_step = _LOG_LENGTH_SCALES[1] - _LOG_LENGTH_SCALES[0]
        return self._replace(weights=np.multiply.outer([-1, 1], np.full(self.lower_index.shape, 1 / grid_step)))

    def get_matrices(self) -> Floats:
        """Return the factors padded with the identity, (sizes, parameters, LANES, knots, knots)."""
        table = self.table
        is_padding = np.arange(table.knot_count) >= table.sizes[:, None]
        return self._interpolate(table.factors) + (is_padding[:, None] * np.eye(table.knot_count))[:, None, None]

    def get_log_amplitudes(self) -> Floats:
        """Return the log root mean square of the path that each deviation adds, (couples, parameters, knots, LANES)."""
        return self._interpolate(self.table.log_amplitudes).swapaxes(2, 3)[self.table.size_indices]

    def _interpolate(self, entries: Floats) -> Floats:
        lower_weight, upper_weight = self.weights.reshape(*self.weights.shape, *[1] * (entries.ndim - 2))
        return lower_weight * entries[:, self.lower_index] + upper_weight * entries[:, self.lower_index + 1]


def multiply_paths(matrices: Floats, paths: Floats) -> Floats:
    """Multiply `paths` (couples, parameters, knots, lanes) by `matrices` (parameters, lanes, knots, knots)."""
    return (matrices @ np.ascontiguousarray(paths.transpose(1, 3, 2, 0))).transpose(3, 0, 2, 1)


def extrapolate_mean(factors: DriftFactors, deviations: Floats, rated_knot_counts: Integers) -> Floats:
    """Return deviations whose paths are unchanged at the first `rated_knot_counts` knots, then the conditional mean.

    `deviations` is (couples, parameters, knots, LANES), and all couples of `factors` have the same number of knots.
    """
    (matrices,) = factors.get_matrices()
    rotation = np.linalg.solve(np.linalg.cholesky(matrices @ matrices.mT), matrices)  # deviations to innovations
    is_rated = np.arange(deviations.shape[2]) < rated_knot_counts[:, None]
    return multiply_paths(rotation.mT, multiply_paths(rotation, deviations) * is_rated[:, None, :, None])


@kernel
def _multiply_factors(
    result: Floats,
    vectors: Floats,
    factors: Floats,
    sizes: Integers,
    size_indices: Integers,
    lower_index: Integers,
    weights: Floats,
    transpose: bool,
) -> None:
    couple_count, parameter_count, knot_count, _ = vectors.shape
    matrix = np.empty((knot_count, knot_count, LANES))
    row_stride, column_stride = (1, knot_count) if transpose else (knot_count, 1)
    for size_index, size in enumerate(sizes):
        for parameter in range(parameter_count):
            for lane in range(LANES):
                lower = factors[size_index, lower_index[parameter, lane]]
                upper = factors[size_index, lower_index[parameter, lane] + 1]
                lower_weight, upper_weight = weights[0, parameter, lane], weights[1, parameter, lane]
                for i in range(size):
                    for j in range(size):
                        matrix[i, j, lane] = lower_weight * lower[i, j] + upper_weight * upper[i, j]
            for couple in range(couple_count):
                if size_indices[couple] == size_index:
                    start = (couple * parameter_count + parameter) * knot_count
                    for i in range(size):
                        total = broadcast(0.0)
                        for j in range(size):
                            total += load(matrix, i * row_stride + j * column_stride) * load(vectors, start + j)
                        store(result, start + i, total)
