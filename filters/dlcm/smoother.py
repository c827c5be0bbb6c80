"""The dLCM's backward pass by Gaussian collapse: expectation correction (Barber, 2006).

Each regime of the next step propagates its smoothed weight and mean to the parents that the forward pass retained:

    weigh       P(parent | regime, all data), from the parent's prediction at the regime's smoothed mean
    correct     the parent's mean, by the step of Rauch, Tung and Striebel
    collapse    average a parent's corrected means over the regimes

Taking a prediction's density at one point is an approximation. So only its change is used, from the filtered mean to
the smoothed one, to correct the forward pass's own P(parent | regime, data so far). That is exact where later data add
nothing, and needs no smoothed covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.dlcm.collapse import SKIP_THRESHOLD, CollapseFilter, Trace
from rigstate.filters.dlcm.pairs import Pairs, allocate_pairs, predict_pairs, select_dynamics, select_pair
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.regimes import Regimes
from rigstate.filters.dlcm.smoothed_variance import allocate_covariances, collapse_covariances, correct_pair_covariances
from rigstate.filters.dlcm.windows import iterate_windows
from rigstate.filters.kalman.backward import correct_mean, factorise, whiten
from rigstate.filters.kalman.forward import get_bank_offset
from rigstate.filters.kalman.simd import LANES, get_lane

_CORRECTION_EXPONENT = 0.5
"""An exponent of 1 overshoots, because the correction ignores the uncertainty of the smoothed mean."""

_MIN_WEIGHT_FACTOR = 1e-3
"""Times `skip`: a regime with less smoothed weight is distributed by the forward pass's parent weights."""


class Smoothed(NamedTuple):
    """The result of a backward pass."""

    probabilities: Floats  # (steps, classes), given all the data
    latents: Floats  # (steps, latents): their mean, given all the data
    log_likelihood: Floats  # (steps,) of each observation, given those before it

    @classmethod
    def zeros(cls, parameters: Parameters, steps: int) -> Smoothed:
        """Allocate the result for `steps` observations."""
        return cls(np.zeros((steps, parameters.classes)), np.zeros((steps, parameters.latents)), np.zeros(steps))

    def fill(self, rows: slice, window: Smoothed) -> None:
        """Copy the leading steps of `window` to `rows`."""
        for target, source in zip(self, window, strict=True):
            target[rows] = source[: rows.stop - rows.start]


def smooth(
    parameters: Parameters, observations: Floats, skip: float = SKIP_THRESHOLD, variance_out: Floats | None = None
) -> Smoothed:
    """Smooth one sequence of `observations`. `variance_out` (steps, latents), if given, receives the latents' variance.

    `skip` is the forward pass's pruning threshold.
    """
    forward = CollapseFilter(parameters, skip)
    smoothed = Smoothed.zeros(parameters, len(observations))
    windows = iterate_windows(
        len(observations), forward.width, lambda steps, belief: forward.trace(observations[steps], None, belief)
    )
    for rows, trace in windows:
        window = Smoothed.zeros(parameters, len(trace.beliefs))._replace(log_likelihood=trace.log_likelihood)
        final_weights = np.exp(forward.get_log_weights(trace.beliefs[-1]))
        variance = None if variance_out is None else np.zeros_like(window.latents)
        _run_backward_pass(forward.regimes, trace, final_weights, skip * _MIN_WEIGHT_FACTOR, window, variance)
        smoothed.fill(rows, window)
        if variance_out is not None and variance is not None:
            variance_out[rows] = variance[: rows.stop - rows.start]
    return smoothed


class _Belief(NamedTuple):
    weights: Floats  # (regimes,)
    means: Floats  # (regimes, latents)


class _Links(NamedTuple):
    """The (regime, parent) pairs that a step corrects, in order of regime, padded to a whole bank."""

    regimes: Integers
    parents: Integers
    weights: Floats  # log of the correction, and then P(regime, parent | all data)
    shifts: Floats  # (pairs, latents): smoothed mean minus filtered


@kernel
def _run_backward_pass(
    regimes: Regimes, trace: Trace, final_weights: Floats, min_weight: float, out: Smoothed, variance_out: Floats | None
) -> None:
    """With `variance_out=None`, numba compiles none of the covariance code."""
    count, latents = len(final_weights), regimes.dynamics.shape[1]
    pairs, capacity = allocate_pairs(latents), count * count + LANES
    links = _Links(
        np.zeros(capacity, np.int64), np.zeros(capacity, np.int64), np.zeros(capacity), np.zeros((capacity, latents))
    )
    current, following = (
        _Belief(final_weights, np.zeros((count, latents))),
        _Belief(np.zeros(count), np.zeros((count, latents))),
    )
    if variance_out is not None:
        covariances = allocate_covariances(pairs, count, capacity)
    link_count = 0
    for step in range(len(trace.beliefs) - 1, -1, -1):
        if step + 1 < len(trace.beliefs):
            current, following = following, current
            link_count = _list_links(trace.parentage[step + 1], following.weights, min_weight, links, current)
            for first in range(0, link_count, LANES):
                _correct_means(
                    regimes, trace.beliefs[step], trace.beliefs[step + 1], following.means, links, first, pairs
                )
                if variance_out is not None:
                    correct_pair_covariances(trace.beliefs[step], pairs, first, covariances)
            _distribute_weights(trace.parentage[step + 1], following.weights, links, link_count, current)
        _collapse(regimes, trace.beliefs[step], pairs.parent.size, current, out.probabilities[step], out.latents[step])
        if variance_out is not None:
            collapse_covariances(
                trace.beliefs[step],
                links.parents[:link_count],
                links.weights,
                links.shifts,
                current.weights,
                current.means,
                covariances,
                variance_out[step],
            )


@leaf_kernel
def _list_links(parentage: Floats, weights: Floats, min_weight: float, links: _Links, current: _Belief) -> int:
    """Initialize `current` with the weight of the regimes under `min_weight`, and list the pairs of the others."""
    count, link_count = len(weights), 0
    for parent in range(count):
        current.weights[parent] = 0.0
        for i in range(current.means.shape[1]):
            current.means[parent, i] = 0.0
    for regime in range(count):
        if weights[regime] > min_weight:
            for parent in range(count):
                links.regimes[link_count], links.parents[link_count] = regime, parent
                link_count += parentage[regime, parent] > 0.0
        else:
            for parent in range(count):
                current.weights[parent] += weights[regime] * parentage[regime, parent]
    return link_count


@leaf_kernel
def _correct_means(
    regimes: Regimes, belief: Floats, next_belief: Floats, means: Floats, links: _Links, first: int, pairs: Pairs
) -> None:
    """Correct the bank of pairs that starts at link `first`. `means` are the next step's, smoothed."""
    latents, size = len(pairs.point), pairs.parent.size
    for index in range(LANES):
        pairs.regimes[index], pairs.parents[index] = links.regimes[first + index], links.parents[first + index]
    select_dynamics(pairs, regimes)
    predict_pairs(pairs, belief, pairs.predicted)
    factorise(pairs.predicted, pairs.point)

    for index in range(LANES):
        for i in range(latents):
            pairs.point[i, index] = next_belief[get_bank_offset(pairs.regimes[index], size) + i * LANES]
    distance = whiten(pairs.predicted, pairs.point)
    for index in range(LANES):
        for i in range(latents):
            pairs.point[i, index] = means[pairs.regimes[index], i]
    distance -= whiten(pairs.predicted, pairs.point)

    select_pair(pairs.parent, belief, pairs.parents, pairs.offsets)
    correct_mean(pairs.parent, pairs.dynamics, pairs.predicted, pairs.point)
    for index in range(LANES):
        links.weights[first + index] = _CORRECTION_EXPONENT * 0.5 * get_lane(distance, index)
        for i in range(latents):
            links.shifts[first + index, i] = pairs.parent[i, index] - belief[pairs.offsets[index] + i * LANES]


@leaf_kernel
def _distribute_weights(parentage: Floats, weights: Floats, links: _Links, link_count: int, current: _Belief) -> None:
    """Distribute each regime's weight over its parents, and sum their weighted shifts in `current.means`."""
    stop = 0
    while stop < link_count:
        start, regime, max_log_weight, total = stop, links.regimes[stop], -math.inf, 0.0
        while stop < link_count and links.regimes[stop] == regime:
            max_log_weight = max(max_log_weight, links.weights[stop])
            stop += 1
        for link in range(start, stop):
            links.weights[link] = parentage[regime, links.parents[link]] * math.exp(
                links.weights[link] - max_log_weight
            )
            total += links.weights[link]
        for link in range(start, stop):
            weight, parent = weights[regime] * (links.weights[link] / total), links.parents[link]
            links.weights[link] = weight
            current.weights[parent] += weight
            for i in range(current.means.shape[1]):
                current.means[parent, i] += weight * links.shifts[link, i]


@leaf_kernel
def _collapse(
    regimes: Regimes, belief: Floats, size: int, current: _Belief, probabilities: Floats, mean: Floats
) -> None:
    """Turn weighted shifts into each regime's smoothed mean, and marginalize over regimes."""
    for regime, weight in enumerate(current.weights):
        probabilities[regimes.classes[regime]] += weight
        for i in range(len(mean)):
            shift = current.means[regime, i] / weight if weight else 0.0
            current.means[regime, i] = belief[get_bank_offset(regime, size) + i * LANES] + shift
            mean[i] += weight * current.means[regime, i]
