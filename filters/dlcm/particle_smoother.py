"""The dLCM's backward pass by sampling: N trajectories of regimes and latents are drawn from the end to the start.

Given its regime and latents at the next step, a trajectory needs a forward particle with probability proportional to

    particle's weight x transition x density of those latents under the particle's prediction

The parent of the particle that it holds is already such a draw. But ancestries soon merge into one, so a proposal is
drawn by weight and replaces the parent by the Metropolis rule. The latents are then drawn through the reverse dynamics.
The cost is linear in N, and the result tends to the exact one as N grows.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.dlcm.pairs import Pairs, allocate_pairs, predict_pairs, select_dynamics, select_pair
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.particles import ParticleFilter, ParticleSet, unpack_particles
from rigstate.filters.dlcm.regimes import Regimes
from rigstate.filters.dlcm.smoother import Smoothed
from rigstate.filters.dlcm.windows import iterate_windows
from rigstate.filters.kalman.backward import correct_mean, factorise, whiten
from rigstate.filters.kalman.forward import get_covariance_row
from rigstate.filters.kalman.simd import LANES, get_lane, load, store


def smooth_by_particles(
    parameters: Parameters,
    observations: Floats,
    particles: int = 200,
    seed: int = 0,
    variance_out: Floats | None = None,
) -> Smoothed:
    """Smooth one sequence of `observations` with `particles` trajectories, drawn from `seed`.

    `variance_out` (steps, latents), if given, receives the variance of the trajectories' latents.
    """
    forward, rng = ParticleFilter(parameters, particles, seed), np.random.default_rng([seed, 1])
    smoothed = Smoothed.zeros(parameters, len(observations))
    windows = iterate_windows(
        len(observations), forward.width, lambda steps, belief: forward.trace(observations[steps], belief)
    )
    for rows, trace in windows:
        window = Smoothed.zeros(parameters, len(trace.beliefs))._replace(log_likelihood=trace.log_likelihood)
        mean_square = np.zeros_like(window.latents)
        _run_backward_pass(forward.regimes, particles, trace.beliefs, rng, window, mean_square)
        smoothed.fill(rows, window)
        if variance_out is not None:
            variance_out[rows] = np.maximum(mean_square - window.latents**2, 0.0)[: rows.stop - rows.start]
    return smoothed


class _Trajectories(NamedTuple):
    """`LANES` trajectories, at the step that they have reached."""

    regimes: Integers  # (LANES,)
    parents: Integers  # (LANES,) of the particles that they hold
    latents: Floats  # (latents, LANES)


@kernel
def _run_backward_pass(
    regimes: Regimes, particles: int, beliefs: Floats, rng: np.random.Generator, out: Smoothed, mean_square: Floats
) -> None:
    latents, blocks = regimes.dynamics.shape[1], -(-particles // LANES)
    pairs, log_density = allocate_pairs(latents), np.zeros((2, LANES))
    indices, points = np.zeros((blocks, 2, LANES), np.int64), np.zeros((blocks, latents, LANES))
    for step in range(len(beliefs) - 1, -1, -1):
        particle_set = unpack_particles(beliefs[step], particles)
        proposals = _draw_particles(particle_set.weights[: int(particle_set.counts[0])], blocks * LANES, rng)
        noise, uniforms = rng.standard_normal((blocks, 2, latents, LANES)), rng.random((blocks, LANES))
        for block in range(blocks):
            trajectories = _Trajectories(indices[block, 0], indices[block, 1], points[block])
            block_proposals = proposals[block * LANES : (block + 1) * LANES]
            if step == len(beliefs) - 1:
                _draw_filtered(particle_set, block_proposals, noise[block, 0], pairs)
            else:
                _apply_metropolis_move(
                    regimes, particle_set, trajectories, block_proposals, uniforms[block], log_density, pairs
                )
                _draw_backward(particle_set, trajectories, noise[block], pairs)
            _advance_trajectories(
                regimes,
                particle_set,
                pairs,
                trajectories,
                1 / (blocks * LANES),
                out.probabilities[step],
                out.latents[step],
            )
            for i in range(latents):
                for lane in range(LANES):
                    mean_square[step, i] += points[block, i, lane] ** 2 / (blocks * LANES)


@kernel
def _draw_particles(weights: Floats, count: int, rng: np.random.Generator) -> Integers:
    totals = np.cumsum(weights)
    return np.searchsorted(totals[:-1], rng.random(count) * totals[-1])


@leaf_kernel
def _apply_metropolis_move(
    regimes: Regimes,
    particle_set: ParticleSet,
    trajectories: _Trajectories,
    proposals: Integers,
    uniforms: Floats,
    log_density: Floats,
    pairs: Pairs,
) -> None:
    """Replace each parent in `trajectories` with its proposal, where the Metropolis rule accepts it."""
    for index in range(LANES):
        pairs.regimes[index] = trajectories.regimes[index]
    select_dynamics(pairs, regimes)
    _compute_log_density(regimes, particle_set, trajectories.parents, trajectories.latents, pairs, log_density[0])
    _compute_log_density(regimes, particle_set, proposals, trajectories.latents, pairs, log_density[1])
    for index in range(LANES):
        if uniforms[index] < math.exp(log_density[1, index] - log_density[0, index]):
            trajectories.parents[index] = proposals[index]


@leaf_kernel
def _compute_log_density(
    regimes: Regimes, particle_set: ParticleSet, selected: Integers, latents: Floats, pairs: Pairs, log_density: Floats
) -> None:
    """The log density, up to a constant, of going from the `selected` particles to the next regimes and `latents`."""
    _predict(particle_set, selected, pairs)
    for i in range(len(latents)):
        store(pairs.point, i, load(latents, i))
    distance = whiten(pairs.predicted, pairs.point)
    for index in range(LANES):
        transition = regimes.log_transition[pairs.regimes[index], int(particle_set.regimes[selected[index]])]
        log_density[index] = transition - 0.5 * get_lane(distance, index)
        for i in range(len(latents)):
            log_density[index] += 0.5 * math.log(pairs.predicted[get_covariance_row(len(latents), i, i), index])


@leaf_kernel
def _predict(particle_set: ParticleSet, selected: Integers, pairs: Pairs) -> None:
    for index in range(LANES):
        pairs.parents[index] = selected[index]
    predict_pairs(pairs, particle_set.banks, pairs.predicted)
    factorise(pairs.predicted, pairs.point)


@leaf_kernel
def _draw_filtered(particle_set: ParticleSet, selected: Integers, noise: Floats, pairs: Pairs) -> None:
    """Make `pairs.parent` the `selected` particles, each with a draw from its Gaussian in place of the mean."""
    latents, factors = len(noise), pairs.predicted
    for index in range(LANES):
        pairs.parents[index] = selected[index]
    select_pair(pairs.parent, particle_set.banks, selected, pairs.offsets)
    select_pair(factors, particle_set.banks, selected, pairs.offsets)
    factorise(factors, pairs.point)
    for i in range(latents):
        for index in range(LANES):
            noise[i, index] *= math.sqrt(max(1.0 / factors[get_covariance_row(latents, i, i), index], 0.0))
        sample = load(pairs.parent, i) + load(noise, i)
        for j in range(i):
            sample += load(factors, get_covariance_row(latents, i, j)) * load(noise, j)
        store(pairs.parent, i, sample)


@leaf_kernel
def _draw_backward(particle_set: ParticleSet, trajectories: _Trajectories, noise: Floats, pairs: Pairs) -> None:
    """Draw latents and their successors freely, then correct the draw by its residual from the actual successors."""
    _draw_filtered(particle_set, trajectories.parents, noise[0], pairs)
    _predict(particle_set, trajectories.parents, pairs)
    for i in range(len(trajectories.latents)):
        for index in range(LANES):
            noise[1, i, index] *= math.sqrt(pairs.variance[i, index])
        successor = load(pairs.dynamics, i) * load(pairs.parent, i) + load(pairs.offset, i) + load(noise[1], i)
        store(pairs.predicted, i, successor)
        store(pairs.point, i, load(trajectories.latents, i))
    whiten(pairs.predicted, pairs.point)
    correct_mean(pairs.parent, pairs.dynamics, pairs.predicted, pairs.point)


@leaf_kernel
def _advance_trajectories(
    regimes: Regimes,
    particle_set: ParticleSet,
    pairs: Pairs,
    trajectories: _Trajectories,
    weight: float,
    classes: Floats,
    mean: Floats,
) -> None:
    """Move the trajectories to the sampled particles, and add them to the step's class probabilities and mean."""
    for index, particle in enumerate(pairs.parents):
        trajectories.regimes[index], trajectories.parents[index] = (
            particle_set.regimes[particle],
            particle_set.parents[particle],
        )
        classes[regimes.classes[trajectories.regimes[index]]] += weight
        for i in range(len(mean)):
            trajectories.latents[i, index] = pairs.parent[i, index]
            mean[i] += weight * pairs.parent[i, index]
