"""The forward pass over couples' ratings. A lane is one draw of every couple's parameters.

    state'  = exp(gap x matrix) (state + shock)
    ratings = loadings . state + levels + elapsed x trends + noise

The Kalman filter integrates out all states, including the initial one, and so gives the likelihood.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from rigstate.core.arrays import Floats
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.couples.matrices import STAGE_COUNT, add_scaled, assign_scaled, exponentiate_matrix, fill_zeros
from rigstate.filters.couples.steps import RatingSteps
from rigstate.filters.kalman.forward import condition, count_bank_rows, get_covariance_row, predict_dense
from rigstate.filters.kalman.simd import LANES, broadcast, store

# Sizes reach a kernel as the lengths of tuples. These are part of its type, so each size gets unrolled loops.
Sizes = tuple[tuple[int, ...], tuple[int, ...]]


class Dynamics(NamedTuple):
    """The state-space parameters of each couple and lane, or a gradient by them."""

    matrices: Floats  # (couples, knots, states, states, LANES)
    shocks: Floats  # (couples, states, LANES) variance added in one time step
    levels: Floats  # (couples, series, LANES) at a couple's first step
    trends: Floats  # (couples, series, LANES) of the levels, in one time step
    noise: Floats  # (couples, series, LANES) variance

    def expand_levels(self, steps: RatingSteps) -> Floats:
        """Return the level at each of `steps`, (steps, series, LANES)."""
        return steps.repeat(self.levels) + steps.elapsed[:, None, None] * steps.repeat(self.trends)


class FilteredRatings(NamedTuple):
    """The result of the forward pass."""

    predicted: Floats  # (steps, bank_rows, LANES) before each step's ratings
    conditioned: Floats  # (steps, bank_rows, LANES) and after
    log_likelihood: Floats  # (steps, LANES)


def run_filter(steps: RatingSteps, dynamics: Dynamics, loadings: Floats, initial_variance: Floats) -> FilteredRatings:
    """Filter `steps` under `dynamics` and `loadings` (series, states), from mean zero and `initial_variance`."""
    shape = (len(steps.gaps), count_bank_rows(len(initial_variance)), LANES)
    filtered = FilteredRatings(np.empty(shape), np.empty(shape), np.empty((len(steps.gaps), LANES)))
    _filter_all(encode_sizes(loadings), steps, dynamics, loadings, initial_variance, filtered)
    return filtered


def encode_sizes(loadings: Floats) -> Sizes:
    """Return the shape of `loadings` as the lengths of two tuples."""
    return (0,) * loadings.shape[0], (0,) * loadings.shape[1]


class FilterWorkspace(NamedTuple):
    """Buffers that the kernels reuse for every couple."""

    loadings: Floats  # (series, states, LANES)
    initial: Floats  # the bank before any rating
    stages: Floats  # (STAGE_COUNT, states, states, LANES)
    transitions: Floats  # (steps, states, states, LANES) into each step of one couple
    shock_variance: Floats  # (states, LANES)
    levels: Floats  # (series, LANES) at one step
    cross: Floats  # (2, states, LANES)
    square: Floats  # (states, states, LANES) scratch


@register_jitable(inline="always")  # otherwise the sizes are not compile-time constants in the kernels
def create_workspace(sizes: Sizes, steps: RatingSteps, loadings: Floats, initial_variance: Floats) -> FilterWorkspace:
    """Allocate buffers for `sizes` and the longest couple of `steps`, and store `loadings` and `initial_variance`."""
    series_count, state_count = len(sizes[0]), len(sizes[1])
    max_step_count = 0
    for couple in range(len(steps.starts) - 1):
        max_step_count = max(max_step_count, steps.starts[couple + 1] - steps.starts[couple])
    workspace = FilterWorkspace(
        np.zeros((series_count, state_count, LANES)),
        np.zeros((get_covariance_row(state_count, state_count, 0), LANES)),
        np.zeros((STAGE_COUNT, state_count, state_count, LANES)),
        np.zeros((max_step_count, state_count, state_count, LANES)),
        np.zeros((state_count, LANES)),
        np.zeros((series_count, LANES)),
        np.zeros((2, state_count, LANES)),
        np.zeros((state_count, state_count, LANES)),
    )
    for state in range(state_count):
        store(workspace.initial, get_covariance_row(state_count, state, state), broadcast(initial_variance[state]))
        for row in range(series_count):
            store(workspace.loadings, row * state_count + state, broadcast(loadings[row, state]))
    return workspace


@kernel
def _filter_all(
    sizes: Sizes,
    steps: RatingSteps,
    dynamics: Dynamics,
    loadings: Floats,
    initial_variance: Floats,
    filtered: FilteredRatings,
) -> None:
    workspace = create_workspace(sizes, steps, loadings, initial_variance)
    for couple in range(len(dynamics.noise)):
        start = steps.starts[couple]
        views = FilteredRatings(
            filtered.predicted[start:], filtered.conditioned[start:], filtered.log_likelihood[start:]
        )
        filter_couple(steps, dynamics, couple, workspace, views)


@leaf_kernel
def filter_couple(
    steps: RatingSteps, dynamics: Dynamics, couple: int, workspace: FilterWorkspace, filtered: FilteredRatings
) -> None:
    """Filter the `steps` of `couple` under `dynamics` into `filtered`, and store its transitions in `workspace`."""
    start, last_stage = steps.starts[couple], 0
    fill_zeros(workspace.cross)  # an earlier couple may have overflowed
    for step in range(start, steps.starts[couple + 1]):
        index = step - start
        if index == 0:
            assign_scaled(filtered.predicted[0], 1.0, workspace.initial)
        else:
            if has_new_transition(steps, step):
                last_stage = compute_transition(steps, step, dynamics.matrices[couple], workspace.stages)
            assign_scaled(workspace.transitions[index], 1.0, workspace.stages[last_stage])
            assign_scaled(workspace.shock_variance, steps.gaps[step], dynamics.shocks[couple])
            parent = filtered.conditioned[index - 1]
            predict_dense(
                filtered.predicted[index],
                parent,
                workspace.transitions[index],
                workspace.shock_variance,
                workspace.square,
            )
        bank, ratings = filtered.conditioned[index], steps.ratings[step, : len(workspace.loadings)]
        assign_scaled(bank, 1.0, filtered.predicted[index])
        compute_levels(workspace.levels, steps.elapsed[step], dynamics, couple)
        noise = dynamics.noise[couple]
        condition(
            bank, workspace.cross, ratings, workspace.loadings, workspace.levels, noise, filtered.log_likelihood[index]
        )


@leaf_kernel
def compute_levels(levels: Floats, elapsed: float, dynamics: Dynamics, couple: int) -> None:
    """Set `levels` to those of `couple` in `dynamics`, after `elapsed` time steps."""
    assign_scaled(levels, 1.0, dynamics.levels[couple])
    add_scaled(levels, elapsed, dynamics.trends[couple])


@leaf_kernel
def has_new_transition(steps: RatingSteps, step: int) -> bool:
    """Return whether the transition into `step` differs from the one before. A couple's first gap in `steps` is 0."""
    return steps.gaps[step] != steps.gaps[step - 1] or steps.knot_positions[step] != steps.knot_positions[step - 1]


@leaf_kernel
def compute_transition(steps: RatingSteps, step: int, matrices: Floats, stages: Floats) -> int:
    """Exponentiate `matrices`, interpolated at `step` of `steps`. Return the index of the result in `stages`."""
    knot = int(steps.knot_positions[step])
    fraction = steps.knot_positions[step] - knot
    assign_scaled(stages[0], steps.gaps[step] * (1.0 - fraction), matrices[knot])
    if fraction:
        add_scaled(stages[0], steps.gaps[step] * fraction, matrices[knot + 1])
    return exponentiate_matrix(stages)
