"""The dLCM's forward pass by sampling: a Rao-Blackwellised particle filter.

A particle is one history of regimes, with the exact Gaussian that follows from it. A step:

    predict     every particle has a child in every regime
    condition   on the observation
    weigh       particle's weight x transition x likelihood; the prediction comes from all the children
    resample    as many children as there were particles

A belief is a flat array: the particles' banks; their weights, regimes and parents; how many are alive; and how many
steps were taken, which with the seed is all the random state. So all zeros is the belief before any data.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.dlcm.pairs import Pairs, allocate_pairs, predict_pairs, select_dynamics, select_pair
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.regimes import Regimes, build_regimes
from rigstate.filters.dlcm.resampling import resample
from rigstate.filters.kalman.forward import condition, count_bank_rows
from rigstate.filters.kalman.projection import Emission, Projection, make_emission, set_observation
from rigstate.filters.kalman.simd import LANES

MAX_BELIEF_WIDTH = 1 << 20
_MIN_LOG_WEIGHT = -650.0  # relative to the best child; any less would leave no room to divide before underflow


class ParticleTrace(NamedTuple):
    """A forward pass with every step kept."""

    beliefs: Floats  # (steps, width)
    log_likelihood: Floats  # (steps,)


class ParticleFilter:
    """Filters any number of streams under `parameters`, with `particles` particles each and the random `seed`.

    Each stream has a belief of `width` numbers, which the caller keeps.
    """

    def __init__(self, parameters: Parameters, particles: int = 200, seed: int = 0) -> None:
        self.parameters = parameters
        self.regimes = build_regimes(parameters)
        self.particles = particles
        self._key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        rows = count_bank_rows(parameters.latents)
        max_particles = MAX_BELIEF_WIDTH // (rows + 3)
        if not 1 <= particles <= max_particles:
            raise RigstateError(
                f"with {parameters.latents} latents there can be 1 to {max_particles} particles, not {particles}"
            )
        self.width = -(-particles // LANES) * LANES * rows + 3 * particles + 2

    def advance(self, beliefs: Floats, streams: Integers, observations: Floats) -> tuple[Floats, Floats]:
        """Step `beliefs[streams[i]]` by `observations[i]`, as `CollapseFilter.advance` does."""
        return self._run(beliefs, streams, streams, observations)

    def trace(self, observations: Floats, belief: Floats) -> ParticleTrace:
        """Filter one stream of `observations` from `belief`, keeping every step."""
        beliefs, rows = np.zeros((len(observations) + 1, self.width)), np.arange(len(observations))
        beliefs[0] = belief
        return ParticleTrace(beliefs[1:], self._run(beliefs, rows, rows + 1, observations)[1])

    def _run(self, beliefs: Floats, old: Integers, new: Integers, observations: Floats) -> tuple[Floats, Floats]:
        outputs = np.zeros((len(old), self.parameters.classes)), np.empty(len(old))
        emission = make_emission(self.regimes.loadings, self.regimes.offsets, self.regimes.noise)
        _advance(
            self.regimes, *emission, self.particles, self._key, self.width, beliefs, old, new, observations, outputs
        )
        return outputs


class ParticleSet(NamedTuple):
    """Views of the parts of a belief."""

    banks: Floats  # flat
    weights: Floats  # (particles,)
    regimes: Floats  # (particles,)
    parents: Floats  # (particles,) indices among the previous step's particles
    counts: Floats  # particles alive, and steps taken


@kernel
def unpack_particles(belief: Floats, particles: int) -> ParticleSet:
    """Split `belief`, which holds `particles` particles. Not a leaf kernel, since it returns views."""
    start = len(belief) - 3 * particles - 2
    rest = belief[start:]
    return ParticleSet(
        belief[:start], rest[:particles], rest[particles : 2 * particles], rest[2 * particles : -2], rest[-2:]
    )


class _ParticleWorkspace(NamedTuple):
    """Children are in order of regime, so that the systematic draw is also stratified by class."""

    banks: Floats  # (regimes x blocks, bank_rows, LANES) of children
    weights: Floats  # (regimes x blocks x LANES,) of children
    log_priors: Floats  # (particles,)
    selected: Integers  # (particles,)
    loadings: Floats
    offsets: Floats
    noise: Floats
    cross: Floats
    likelihood: Floats


@kernel
def _advance(
    regimes: Regimes,
    emission: Emission,
    projection: Projection,
    particles: int,
    key: np.uint64,
    width: int,
    beliefs: Floats,
    old_rows: Integers,
    new_rows: Integers,
    observations: Floats,
    outputs: tuple[Floats, Floats],
) -> None:
    _, channels, latents, _ = emission.loadings.shape
    pairs, banks = allocate_pairs(latents), len(regimes.classes) * -(-particles // LANES)
    work = _ParticleWorkspace(
        np.empty((banks, len(pairs.parent), LANES)),
        np.empty(banks * LANES),
        np.empty(particles),
        np.zeros(particles, np.int64),
        np.empty((channels, latents, LANES)),
        np.empty((channels, LANES)),
        np.empty((channels, LANES)),
        np.zeros((2, latents, LANES)),
        np.empty(LANES),
    )
    probabilities, log_likelihood = outputs
    for step in range(len(observations)):
        old = unpack_particles(beliefs[old_rows[step], :width], particles)
        set_observation(emission, projection, observations[step], regimes.loadings, regimes.offsets, regimes.noise)
        _make_children(regimes, old, emission, pairs, work)
        log_likelihood[step] = _normalize_weights(regimes, work.weights, probabilities[step])
        _resample(work, pairs, key, old.counts[1], unpack_particles(beliefs[new_rows[step], :width], particles))


@leaf_kernel
def _make_children(
    regimes: Regimes, particle_set: ParticleSet, emission: Emission, pairs: Pairs, work: _ParticleWorkspace
) -> None:
    """Leaves log weights in `work.weights`. Before any data, the one parent is the zero that the latents start from."""
    is_first_step = particle_set.counts[1] == 0.0
    alive, blocks = 1 if is_first_step else int(particle_set.counts[0]), len(work.banks) // len(regimes.classes)
    for parent in range(alive):
        work.log_priors[parent] = 0.0 if is_first_step else math.log(particle_set.weights[parent])
    for child in range(len(work.weights)):
        work.weights[child] = -math.inf

    for regime in range(len(regimes.classes)):
        _select_regime(regimes, emission, regime, pairs, work)
        shared_likelihood = emission.log_likelihood.flat[regime]
        for first in range(0, alive, LANES):
            block = regime * blocks + first // LANES
            for lane in range(LANES):
                pairs.parents[lane] = first + lane
            bank = work.banks[block]
            predict_pairs(pairs, particle_set.banks, bank)
            condition(bank, work.cross, emission.observation, work.loadings, work.offsets, work.noise, work.likelihood)
            for lane in range(min(LANES, alive - first)):
                parent = first + lane
                step = (
                    regimes.log_initial[regime]
                    if is_first_step
                    else regimes.log_transition[regime, int(particle_set.regimes[parent])]
                )
                work.weights[block * LANES + lane] = (
                    work.log_priors[parent] + step + shared_likelihood + work.likelihood[lane]
                )


@leaf_kernel
def _select_regime(regimes: Regimes, emission: Emission, regime: int, pairs: Pairs, work: _ParticleWorkspace) -> None:
    for lane in range(LANES):
        pairs.regimes[lane] = regime
    select_dynamics(pairs, regimes)
    select_pair(work.loadings, emission.loadings, pairs.regimes, pairs.offsets)
    select_pair(work.offsets, emission.offsets, pairs.regimes, pairs.offsets)
    select_pair(work.noise, emission.noise, pairs.regimes, pairs.offsets)


@leaf_kernel
def _normalize_weights(regimes: Regimes, weights: Floats, probabilities: Floats) -> float:
    """Turn log weights into weights that sum to one, add them up by class, and return the log of their old sum."""
    peak, mass, children_per_regime = -math.inf, 0.0, len(weights) // len(regimes.classes)
    for log_weight in weights:
        peak = max(peak, log_weight)
    for child, log_weight in enumerate(weights):
        weights[child] = math.exp(log_weight - peak) if log_weight - peak > _MIN_LOG_WEIGHT else 0.0
        mass += weights[child]
    for regime, code in enumerate(regimes.classes):
        for child in range(regime * children_per_regime, (regime + 1) * children_per_regime):
            weights[child] /= mass
            probabilities[code] += weights[child]
    return peak + math.log(mass)


@leaf_kernel
def _resample(work: _ParticleWorkspace, pairs: Pairs, key: np.uint64, steps: float, particle_set: ParticleSet) -> None:
    alive = resample(work.weights, _draw_uniform(key, np.uint64(steps)), work.selected, particle_set.weights)
    children_per_regime, size = -(-len(work.selected) // LANES) * LANES, pairs.parent.size
    for particle in range(alive):
        particle_set.regimes[particle], particle_set.parents[particle] = divmod(
            work.selected[particle], children_per_regime
        )
    for block in range(-(-alive // LANES)):
        for lane in range(LANES):
            pairs.parents[lane] = work.selected[min(block * LANES + lane, alive - 1)]
        select_pair(particle_set.banks[block * size : (block + 1) * size], work.banks, pairs.parents, pairs.offsets)
    particle_set.counts[0], particle_set.counts[1] = alive, steps + 1


@leaf_kernel
def _draw_uniform(key: np.uint64, step: np.uint64) -> float:
    """SplitMix64, which can jump straight to any step of its sequence."""
    bits = key + step * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53
