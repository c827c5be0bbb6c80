"""Draws couples from a model, for checks of the sampler and for power analyses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import expm

from rigstate.core.arrays import Floats
from rigstate.filters.couples.model import CoupleModel
from rigstate.filters.couples.population import CouplePrior, create_factor_table
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.steps import build_steps
from rigstate.filters.kalman.simd import LANES


def simulate_couples(model: CoupleModel, couples: Sequence[Couple], rng: np.random.Generator) -> list[Couple]:
    """Return `couples` with the same times and moderators, and ratings drawn from `model` with `rng`."""
    structure, setup = model.structure, model.structure.setup
    steps = build_steps(couples, setup)
    table = create_factor_table(structure, steps.knot_counts)
    prior = CouplePrior(structure, model.broadcast_population(), structure.build_design(couples), table)
    values = prior.to_values(rng.standard_normal((len(couples), len(prior.spread), LANES)))
    dynamics = structure.build_dynamics(structure.to_natural(values))
    matrices, shocks, *_, noise = (array[..., 0] for array in dynamics)
    levels = dynamics.expand_levels(steps)[..., 0]

    ratings = []
    for index, (start, stop) in enumerate(zip(steps.starts, steps.starts[1:], strict=False)):
        gaps, positions = steps.gaps[start:stop], steps.knot_positions[start:stop]
        knot_weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(matrices.shape[1])))
        transitions = expm(np.tensordot(gaps[:, None] * knot_weights, matrices[index], 1))
        shock_std = np.sqrt([structure.initial_variance, *np.outer(gaps[1:], shocks[index])])
        states = _propagate_states(transitions, shock_std * rng.standard_normal(shock_std.shape))
        ratings.append(rng.normal(states @ structure.loadings.T + levels[start:stop], np.sqrt(noise[index])))
    by_couple = steps.split(np.concatenate(ratings) * setup.scale + setup.centre)
    return [replace(couple, values=simulated) for couple, simulated in zip(couples, by_couple, strict=True)]


def _propagate_states(transitions: Floats, shocks: Floats) -> Floats:
    states = [np.zeros(shocks.shape[1])]
    for transition, shock in zip(transitions, shocks, strict=True):
        states.append(transition @ (states[-1] + shock))
    return np.array(states[1:])
