"""EM's M-step. Every estimate has a weak prior at an earlier value, which it keeps if there are no data."""

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.kalman.forward import unpack_gaussian
from rigstate.learners.dlcm.expectation import Statistics
from rigstate.learners.dlcm.structure import Structure

PRIOR_WEIGHT = 0.01
"""The weight, in steps, of the previous pass's value in a regression."""

MAX_DYNAMICS = 0.9999
MIN_LATENT_VARIANCE = 1e-6  # latents start with a variance near 1


def fit_chain(prior: Parameters, classes: Integers, is_first: Booleans, markov: bool) -> dict[str, Floats]:
    """Estimate `initial` and `transition` from each step's class in `classes`, which is -1 for a step to ignore.

    `is_first` marks the start of each sequence. Each row of `prior` has the weight of one step. Unless `markov`, the
    classes are independent.
    """
    count = prior.classes
    # A log may begin at any time, so the initial distribution is the class frequency.
    initial = _normalize(np.bincount(classes[classes >= 0], minlength=count) + prior.initial)
    if not markov:
        return {"initial": initial, "transition": np.tile(initial, (count, 1))}
    is_transition = (classes[:-1] >= 0) & (classes[1:] >= 0) & ~is_first[1:]
    transition_counts = _count_pairs(classes[:-1][is_transition], classes[1:][is_transition], (count, count))
    return {"initial": initial, "transition": _normalize(transition_counts + prior.transition)}


def fit_mixing(prior: Parameters, classes: Integers, components: Integers) -> Floats:
    """Estimate `mixing` from each step's `classes` and `components`, with `prior` as one step for each class."""
    is_counted = classes >= 0
    return _normalize(_count_pairs(classes[is_counted], components[is_counted], prior.mixing.shape) + prior.mixing)


def fit_dynamics(previous: Parameters, statistics: Statistics, structure: Structure) -> dict[str, Floats]:
    """Regress each latent on its previous value, from `statistics`, within `structure` and shrunk to `previous`."""
    count, current, current_squared, lag, lag_squared, lag_product = statistics.dynamics_moments.swapaxes(0, 1)
    decay, offset = previous.dynamics, previous.latent_offset
    count, lag_squared = count + PRIOR_WEIGHT, lag_squared + PRIOR_WEIGHT
    current, lag_product = current + PRIOR_WEIGHT * offset, lag_product + PRIOR_WEIGHT * decay
    current_squared = current_squared + PRIOR_WEIGHT * (decay**2 + offset**2 + previous.latent_variance)

    centering = structure.latent_offsets / count
    decay = (lag_product - centering * lag * current) / (lag_squared - centering * lag**2)
    decay = structure.dynamics * decay.clip(-MAX_DYNAMICS, MAX_DYNAMICS)
    offset = centering * (current - decay * lag)
    variance = (current_squared - 2 * decay * lag_product + decay**2 * lag_squared) / count - offset**2
    return {"dynamics": decay, "latent_offset": offset, "latent_variance": np.maximum(variance, MIN_LATENT_VARIANCE)}


def fit_emission(previous: Parameters, statistics: Statistics, noise_floor: float) -> dict[str, Floats]:
    """Regress each channel on 1 and the latents, from `statistics`, shrunk to `previous` and above `noise_floor`."""
    moments = statistics.moments[:, None] - statistics.missing_moments
    count = moments[..., 0]
    mean, second = unpack_gaussian(moments[..., 1:], previous.latents)
    gram = np.block([[count[..., None, None], mean[..., None, :]], [mean[..., :, None], second]])
    gram += PRIOR_WEIGHT * np.eye(1 + previous.latents)
    prior_weights = np.concatenate([previous.offsets[..., None], previous.loadings], axis=-1)
    products = statistics.products + PRIOR_WEIGHT * prior_weights
    squares = statistics.squares + PRIOR_WEIGHT * ((prior_weights**2).sum(axis=-1) + previous.noise)

    weights = np.linalg.solve(gram, products[..., None])[..., 0]
    noise = (squares - (weights * products).sum(axis=-1)) / (count + PRIOR_WEIGHT)
    return {"offsets": weights[..., 0], "loadings": weights[..., 1:], "noise": np.maximum(noise, noise_floor)}


def _count_pairs(rows: Integers, columns: Integers, shape: tuple[int, ...]) -> Integers:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def _normalize(counts: Floats) -> Floats:
    return counts / counts.sum(axis=-1, keepdims=True)
