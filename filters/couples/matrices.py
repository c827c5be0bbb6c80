"""Operations on batches of small matrices, each (rows, columns, LANES): products, and the exponential and its gradient.

The first argument receives the result, and must not alias a factor.
"""

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.filters.kalman.simd import LANES, broadcast, get_lane, load, store

_TAYLOR_TERMS = 6  # accurate to 1e-6 at `_MAX_NORM`
_MAX_NORM = 0.5
_MAX_SQUARINGS = 16
STAGE_COUNT = 1 + _TAYLOR_TERMS + _MAX_SQUARINGS


@leaf_kernel
def multiply(result: Floats, left: Floats, right: Floats) -> None:
    """Set `result` to `left @ right`."""
    _multiply_strided(result, left, right, left.shape[1], (left.shape[1], 1), (right.shape[1], 1))


@leaf_kernel
def multiply_left_transposed(result: Floats, left: Floats, right: Floats) -> None:
    """Set `result` to `left.T @ right`."""
    _multiply_strided(result, left, right, left.shape[0], (1, left.shape[1]), (right.shape[1], 1))


@leaf_kernel
def multiply_right_transposed(result: Floats, left: Floats, right: Floats) -> None:
    """Set `result` to `left @ right.T`."""
    _multiply_strided(result, left, right, left.shape[1], (left.shape[1], 1), (1, right.shape[1]))


@leaf_kernel
def _multiply_strided(
    result: Floats,
    left: Floats,
    right: Floats,
    inner_size: int,
    left_strides: tuple[int, int],
    right_strides: tuple[int, int],
) -> None:
    row_count, column_count, _ = result.shape
    for i in range(row_count):
        for j in range(column_count):
            total = load(left, i * left_strides[0]) * load(right, j * right_strides[1])
            for k in range(1, inner_size):
                factor = load(left, i * left_strides[0] + k * left_strides[1])
                total += factor * load(right, k * right_strides[0] + j * right_strides[1])
            store(result, i * column_count + j, total)


@leaf_kernel
def assign_scaled(result: Floats, weight: float, source: Floats) -> None:
    """Set `result` to `weight * source`."""
    for row in range(result.size // LANES):
        store(result, row, weight * load(source, row))


@leaf_kernel
def add_scaled(result: Floats, weight: float, source: Floats) -> None:
    """Add `weight * source` to `result`."""
    for row in range(result.size // LANES):
        store(result, row, load(result, row) + weight * load(source, row))


@leaf_kernel
def fill_zeros(result: Floats) -> None:
    """Set every element of `result` to zero."""
    for row in range(result.size // LANES):
        store(result, row, broadcast(0.0))


@leaf_kernel
def exponentiate_matrix(stages: Floats) -> int:
    """Exponentiate `stages[0]` by scaling, Horner's rule and squaring. Return the index of the result in `stages`."""
    squaring_count = _count_squarings(stages[0])
    assign_scaled(stages[0], 0.5**squaring_count, stages[0])
    assign_scaled(stages[1], 1.0, stages[0])
    _divide_and_add_identity(stages[1], _TAYLOR_TERMS)
    for stage in range(1, _TAYLOR_TERMS):
        multiply(stages[stage + 1], stages[0], stages[stage])
        _divide_and_add_identity(stages[stage + 1], _TAYLOR_TERMS - stage)
    for stage in range(_TAYLOR_TERMS, _TAYLOR_TERMS + squaring_count):
        multiply(stages[stage + 1], stages[stage], stages[stage])
    return _TAYLOR_TERMS + squaring_count


@leaf_kernel
def backpropagate_exponential(
    result: Floats, gradient: Floats, stages: Floats, last_stage: int, scratch: Floats
) -> None:
    """Set `result` to the gradient by the argument of `exponentiate_matrix`.

    `gradient` is by the exponential `stages[last_stage]`. Both it and `scratch` are overwritten.
    """
    for stage in range(last_stage - 1, _TAYLOR_TERMS - 1, -1):
        multiply_right_transposed(result, gradient, stages[stage])
        multiply_left_transposed(scratch, stages[stage], gradient)
        assign_scaled(gradient, 0.5, result)  # each squaring accounts for one halving of the argument
        add_scaled(gradient, 0.5, scratch)
    fill_zeros(result)
    for stage in range(_TAYLOR_TERMS - 1, 0, -1):
        multiply_right_transposed(scratch, gradient, stages[stage])
        add_scaled(result, 1.0 / (_TAYLOR_TERMS - stage), scratch)
        multiply_left_transposed(scratch, stages[0], gradient)
        assign_scaled(gradient, 1.0 / (_TAYLOR_TERMS - stage), scratch)
    add_scaled(result, 1.0 / _TAYLOR_TERMS, gradient)


@leaf_kernel
def _divide_and_add_identity(matrix: Floats, divisor: int) -> None:
    assign_scaled(matrix, 1.0 / divisor, matrix)
    for i in range(len(matrix)):
        store(matrix, i * (len(matrix) + 1), load(matrix, i * (len(matrix) + 1)) + 1.0)


@leaf_kernel
def _count_squarings(matrix: Floats) -> int:
    squared_norm = broadcast(0.0)
    for row in range(matrix.size // LANES):
        squared_norm += load(matrix, row) * load(matrix, row)
    count = 0
    for lane in range(LANES):
        while count < _MAX_SQUARINGS and get_lane(squared_norm, lane) > _MAX_NORM**2 * (1 << 2 * count):
            count += 1
    return count
