"""The Kalman bank's backward steps, for diagonal dynamics: what the next latents say of the ones before them.

With a filtered Gaussian (mean, P), dynamics A and the prediction (predicted, S) made from them, knowing the next
latents z' moves the mean to

    mean + P A inverse(S) (z' - predicted)

which is the step of Rauch, Tung and Striebel. Banks are laid out as in `forward.py`.
"""

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.filters.kalman.forward import get_covariance_row
from rigstate.filters.kalman.simd import Lanes, broadcast, load, store


@leaf_kernel
def factorise(bank: Floats, scratch: Floats) -> None:
    """Turn the covariance of `bank` into L D L', in place: L under the diagonal, and 1 / D on it. Uses `scratch`."""
    latents = len(scratch)
    for i in range(latents):
        row = get_covariance_row(latents, i, 0)
        pivot = load(bank, row + i)
        for j in range(i):
            above = get_covariance_row(latents, j, 0)
            scaled = load(bank, row + j)
            for k in range(j):
                scaled -= load(scratch, k) * load(bank, above + k)
            store(scratch, j, scaled)
            store(bank, row + j, scaled * load(bank, above + j))
            pivot -= scaled * load(bank, row + j)
        store(bank, row + i, 1.0 / pivot)


@leaf_kernel
def whiten(factors: Floats, point: Floats) -> Lanes:
    """Replace `point` with inverse(L) (point - mean), and return its squared Mahalanobis distance from the mean.

    `factors` is a factorized bank.
    """
    latents = len(point)
    distance = broadcast(0.0)
    for i in range(latents):
        row = get_covariance_row(latents, i, 0)
        residual = load(point, i) - load(factors, i)
        for j in range(i):
            residual -= load(factors, row + j) * load(point, j)
        store(point, i, residual)
        distance += residual * residual * load(factors, row + i)
    return distance


@leaf_kernel
def correct_mean(bank: Floats, dynamics: Floats, factors: Floats, whitened: Floats) -> None:
    """Move the mean of `bank` to where it is given the next latents, as `whiten` left them. Overwrites `whitened`."""
    latents = len(whitened)
    for i in range(latents - 1, -1, -1):
        correction = load(whitened, i) * load(factors, get_covariance_row(latents, i, i))
        for j in range(latents - 1, i, -1):
            correction -= load(factors, get_covariance_row(latents, j, i)) * load(whitened, j)
        store(whitened, i, correction)
    for i in range(latents):
        store(whitened, i, load(whitened, i) * load(dynamics, i))
    for i in range(latents):
        mean = load(bank, i)
        for j in range(latents):
            mean += load(bank, get_covariance_row(latents, i, j)) * load(whitened, j)
        store(bank, i, mean)


@leaf_kernel
def correct_covariance(
    bank: Floats, dynamics: Floats, factors: Floats, change: Floats, scratch: Floats, lagged: Floats
) -> None:
    """Smooth the covariance of `bank`, and put each latent's covariance with its next value in `lagged`.

    `change` is the next smoothed Gaussian less the predicted scale_0, and `scratch` is (3, latents, latents, LANES).
    """
    latents = len(dynamics)
    gain, product, scales = scratch[0], scratch[1], scratch[2]
    _solve_gain(bank, dynamics, factors, gain, scales)
    for i in range(latents):
        for k in range(latents):
            store(product, i * latents + k, broadcast(0.0))
            store(scales, k, load(change, get_covariance_row(latents, i, k)))
        _add_rows(product, i * latents, latents, scales, gain, 0, latents)
        store(
            lagged,
            i,
            load(product, i * latents + i) + load(dynamics, i) * load(bank, get_covariance_row(latents, i, i)),
        )
    for i in range(latents):
        for k in range(latents):
            store(scales, k, load(gain, k * latents + i))
        _add_rows(bank, get_covariance_row(latents, i, 0), i + 1, scales, product, 0, latents)


@leaf_kernel
def _solve_gain(bank: Floats, dynamics: Floats, factors: Floats, gain: Floats, scales: Floats) -> None:
    """gain = inverse(S) A P, by substitution forward and then back."""
    latents = len(dynamics)
    for i in range(latents):
        for k in range(latents):
            store(gain, i * latents + k, load(dynamics, i) * load(bank, get_covariance_row(latents, i, k)))
        for k in range(i):
            store(scales, k, 0.0 - load(factors, get_covariance_row(latents, i, k)))
        _add_rows(gain, i * latents, latents, scales, gain, 0, i)
    for i in range(latents - 1, -1, -1):
        for k in range(latents):
            store(gain, i * latents + k, load(gain, i * latents + k) * load(factors, get_covariance_row(latents, i, i)))
        for k in range(i + 1, latents):
            store(scales, k, 0.0 - load(factors, get_covariance_row(latents, k, i)))
        _add_rows(gain, i * latents, latents, scales, gain, i + 1, latents)


@leaf_kernel
def _add_rows(target: Floats, first: int, count: int, scales: Floats, matrix: Floats, start: int, stop: int) -> None:
    """target[first : first + count] += scales[start:stop] @ matrix[start:stop, :count], four rows to a store."""
    width, first_group = len(matrix), start + (stop - start) % 4
    for k in range(start, first_group):
        scale = load(scales, k)
        for j in range(count):
            store(target, first + j, load(target, first + j) + scale * load(matrix, k * width + j))
    for k in range(first_group, stop, 4):
        scale_0, scale_1, scale_2, scale_3 = (
            load(scales, k),
            load(scales, k + 1),
            load(scales, k + 2),
            load(scales, k + 3),
        )
        for j in range(count):
            index = k * width + j
            total = load(target, first + j) + scale_0 * load(matrix, index) + scale_1 * load(matrix, index + width)
            store(
                target,
                first + j,
                total + scale_2 * load(matrix, index + 2 * width) + scale_3 * load(matrix, index + 3 * width),
            )
