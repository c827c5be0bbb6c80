"""One step of the dLCM's forward pass by Gaussian collapse.

The belief is one weighted Gaussian for each regime. A step makes a hypothesis of every (parent, regime) pair:

    predict     advance the parent's Gaussian by the regime's dynamics
    condition   on the observation, through the regime's loadings
    weigh       parent's weight x transition x likelihood
    collapse    merge a regime's hypotheses into the one Gaussian that has their moments

A belief is a flat array: a bank for each block of regimes, the regimes' log weights, and a last number that is zero
until the first step. So all zeros is the belief before any data.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import leaf_kernel
from rigstate.filters.dlcm.regimes import Regimes
from rigstate.filters.kalman.forward import condition, count_bank_rows, get_bank_offset, merge, predict_diagonal
from rigstate.filters.kalman.projection import Emission
from rigstate.filters.kalman.simd import (
    LANES,
    Lanes,
    allocate_aligned,
    broadcast,
    get_lane,
    load,
    mask_greater,
    select_greater,
    store,
)
from rigstate.filters.kalman.simd_math import exp, log

ANY_CLASS = -1


class Workspace(NamedTuple):
    """A step's outputs and scratch space."""

    belief: Floats  # (width,) after the step
    weights: Floats  # (blocks, LANES) of the regimes, after the step
    parent_counts: Integers  # (blocks, LANES) of each regime
    parents: Integers  # (blocks, regimes, LANES): each regime's first parent, its second, and so on
    hypothesis_weights: Floats  # (blocks, regimes, LANES) logs: prior, and then joint with the observation
    log_priors: Floats  # (blocks, regimes + 1, LANES): the transition from each parent, and then the initial weight
    log_weights: Floats  # (blocks, LANES)
    bank: Floats  # flat
    cross: Floats  # (2, latents, LANES)
    parent_offsets: Integers  # (LANES,)
    log_likelihood: Floats  # (LANES,)


def allocate_workspace(regimes: Regimes, width: int) -> Workspace:
    """Allocate the workspace for beliefs of `width` numbers under `regimes`."""
    block_count, latent_count, _ = regimes.dynamics.shape
    regime_count = len(regimes.classes)
    log_priors = np.full((block_count * LANES, regime_count + 1), -np.inf)  # spare lanes get no parent
    log_priors[:regime_count] = np.column_stack([regimes.log_transition, regimes.log_initial])
    return Workspace(
        allocate_aligned(width),
        allocate_aligned(block_count, LANES),
        np.zeros((block_count, LANES), np.int64),
        np.zeros((block_count, regime_count, LANES), np.int64),
        allocate_aligned(block_count, regime_count, LANES),
        log_priors.reshape(block_count, LANES, -1).swapaxes(1, 2).copy(),
        allocate_aligned(block_count, LANES),
        allocate_aligned(count_bank_rows(latent_count) * LANES),
        allocate_aligned(2, latent_count, LANES),
        np.zeros(LANES, np.int64),
        np.zeros(LANES),
    )


@leaf_kernel
def advance_belief(
    regimes: Regimes, emission: Emission, log_skip: float, belief: Floats, label: int, work: Workspace
) -> float:
    """Put the successor of `belief` in `work.belief`, and return the log-likelihood of `emission`'s observation.

    A `label` other than `ANY_CLASS` fixes the class, and counts in the likelihood. A parent is skipped when its log
    prior weight for a regime is not above that of the regime's best parent plus `log_skip`.
    """
    for block in range(len(regimes.dynamics)):
        round_count = _select_parents(regimes, block, log_skip, belief, label, work)
        _collapse_block(regimes, emission, block, round_count, belief, work)
    work.belief[-1] = 1.0
    return _normalize_weights(len(regimes.classes), work)


@leaf_kernel
def _select_parents(regimes: Regimes, block: int, log_skip: float, belief: Floats, label: int, work: Workspace) -> int:
    """Lists the parents of each regime in `block`, with their log prior weights. Returns the longest list's length."""
    regime_count = len(regimes.classes)
    first_weight, first_prior = len(belief) - regime_count - 1, block * (regime_count + 1)
    allowed_lanes = 0
    for lane in range(min(LANES, regime_count - block * LANES)):
        allowed_lanes |= (label == ANY_CLASS or label == regimes.classes[block * LANES + lane]) << lane
    for lane in range(LANES):
        work.parent_counts[block, lane] = 0
    if belief[-1] == 0.0:  # every parent is the zero that the latents start from
        return _add_parent(
            block, 0, load(work.log_priors, first_prior + regime_count), broadcast(-math.inf), allowed_lanes, 0, work
        )

    best = broadcast(-math.inf)
    for parent in range(regime_count):
        prior = belief[first_weight + parent] + load(work.log_priors, first_prior + parent)
        best = select_greater(prior, best, prior, best)
    round_count = 0
    for parent in range(regime_count):
        prior = belief[first_weight + parent] + load(work.log_priors, first_prior + parent)
        round_count = _add_parent(block, parent, prior, best + log_skip, allowed_lanes, round_count, work)
    return round_count


@leaf_kernel
def _add_parent(
    block: int, parent: int, prior: Lanes, threshold: Lanes, allowed_lanes: int, round_count: int, work: Workspace
) -> int:
    """Appends `parent` to the list of each allowed lane whose `prior` is over `threshold`. Returns the new length."""
    lanes = mask_greater(prior, threshold) & allowed_lanes
    if not lanes:
        return round_count
    for lane in range(LANES):
        if lanes >> lane & 1:
            rank = work.parent_counts[block, lane]
            if rank == round_count:  # a new round, in which the other lanes may have no hypothesis
                round_count += 1
                for other in range(LANES):
                    work.parents[block, rank, other], work.hypothesis_weights[block, rank, other] = 0, -math.inf
            work.parents[block, rank, lane], work.hypothesis_weights[block, rank, lane] = parent, get_lane(prior, lane)
            work.parent_counts[block, lane] = rank + 1
    return round_count


@leaf_kernel
def _collapse_block(
    regimes: Regimes, emission: Emission, block: int, round_count: int, belief: Floats, work: Workspace
) -> None:
    """In each round, every regime of `block` takes its next parent, and merges the result into its Gaussian."""
    size, first_row = work.bank.size, block * len(regimes.classes)
    collapsed = work.belief[block * size : (block + 1) * size]
    peak, mass = broadcast(-math.inf), broadcast(1.0)  # the largest log weight so far, and the total relative to it
    for row in range(0 if round_count else size // LANES):
        store(collapsed, row, broadcast(0.0))
    for rank in range(round_count):
        bank = collapsed if rank == 0 else work.bank
        for lane in range(LANES):
            work.parent_offsets[lane] = get_bank_offset(work.parents[block, rank, lane], size)
        predict_diagonal(
            bank,
            belief,
            work.parent_offsets,
            regimes.dynamics[block],
            regimes.latent_offset[block],
            regimes.latent_variance[block],
        )
        condition(
            bank,
            work.cross,
            emission.observation,
            emission.loadings[block],
            emission.offsets[block],
            emission.noise[block],
            work.log_likelihood,
        )
        log_weight = load(work.log_likelihood, 0) + load(emission.log_likelihood, block)
        log_weight += load(work.hypothesis_weights, first_row + rank)
        store(work.hypothesis_weights, first_row + rank, log_weight)
        if rank > 0:
            ratio = exp(select_greater(log_weight, peak, peak - log_weight, log_weight - peak))
            weight = select_greater(log_weight, peak, 1.0, ratio)
            mass = select_greater(log_weight, peak, mass * ratio, mass) + weight
            merge(collapsed, bank, weight / mass, work.cross.shape[1])
        peak = select_greater(log_weight, peak, log_weight, peak)
    store(work.log_weights, block, peak + log(mass) if round_count > 1 else peak)


@leaf_kernel
def _normalize_weights(regime_count: int, work: Workspace) -> float:
    """Makes the regimes' weights sum to one, and returns the log of their previous sum."""
    peaks, masses = broadcast(-math.inf), broadcast(0.0)
    for block in range(len(work.weights)):
        peaks = select_greater(load(work.log_weights, block), peaks, load(work.log_weights, block), peaks)
    peak, mass = -math.inf, 0.0
    for lane in range(LANES):
        peak = max(peak, get_lane(peaks, lane))
    for block in range(len(work.weights)):
        store(work.weights, block, exp(load(work.log_weights, block) - peak))
        masses += load(work.weights, block)
    for lane in range(LANES):
        mass += get_lane(masses, lane)
    log_mass, first_weight = math.log(mass), len(work.belief) - regime_count - 1
    for block in range(len(work.weights)):
        store(work.weights, block, load(work.weights, block) * (1.0 / mass))
    for regime in range(regime_count):
        work.belief[first_weight + regime] = work.log_weights.flat[regime] - peak - log_mass
    return peak + log_mass
