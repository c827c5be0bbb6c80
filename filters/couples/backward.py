"""The backward pass over couples' ratings, after Durbin and Koopman.

It propagates the score and the information (their r and N) of later ratings about the state. These give the
smoothed ratings and the likelihood's gradient. A forecast is the smoothed value of a step with no ratings.
"""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.couples.forward import (
    Dynamics,
    FilteredRatings,
    FilterWorkspace,
    Sizes,
    compute_levels,
    compute_transition,
    create_workspace,
    encode_sizes,
    filter_couple,
    has_new_transition,
)
from rigstate.filters.couples.matrices import (
    add_scaled,
    assign_scaled,
    backpropagate_exponential,
    fill_zeros,
    multiply,
    multiply_left_transposed,
    multiply_right_transposed,
)
from rigstate.filters.couples.steps import RatingSteps
from rigstate.filters.kalman.forward import get_covariance_row
from rigstate.filters.kalman.simd import LANES, broadcast, load, store


class SmoothedRatings(NamedTuple):
    """The result of the backward pass."""

    log_likelihood: Floats  # (couples, LANES)
    gradient: Dynamics
    mean: Floats  # (steps, series, LANES) of the ratings without their noise
    variance: Floats  # (steps, series, LANES)


def run_smoother(steps: RatingSteps, dynamics: Dynamics, loadings: Floats, initial_variance: Floats) -> SmoothedRatings:
    """Smooth `steps` under `dynamics`. `loadings` and `initial_variance` are as for `run_filter`."""
    shape = (*steps.ratings.shape, LANES)
    gradient = Dynamics(*(np.zeros(array.shape) for array in dynamics))
    smoothed = SmoothedRatings(np.zeros((len(dynamics.noise), LANES)), gradient, np.empty(shape), np.empty(shape))
    _smooth_all(encode_sizes(loadings), steps, dynamics, loadings, initial_variance, smoothed)
    return smoothed


class _BackwardBuffers(NamedTuple):
    score: Floats  # (states, 1, LANES)
    information: Floats  # (states, states, LANES)
    mean: Floats  # (states, 1, LANES) of the filtered state
    covariance: Floats  # (states, states, LANES)
    transition_gradient: Floats  # (states, states, LANES) summed over the steps that share a transition
    precisions: Floats  # (series, LANES) the noise's precision, or zero for a missing rating
    residuals: Floats  # (series, 1, LANES) smoothed and weighted
    state_squares: Floats  # (2, states, states, LANES) scratch, as are the following fields
    columns: Floats  # (2, states, 1, LANES)
    rectangles: Floats  # (2, states, series, LANES)
    series_squares: Floats  # (2, series, series, LANES)


@kernel
def _smooth_all(
    sizes: Sizes,
    steps: RatingSteps,
    dynamics: Dynamics,
    loadings: Floats,
    initial_variance: Floats,
    smoothed: SmoothedRatings,
) -> None:
    series_count, state_count = len(sizes[0]), len(sizes[1])
    workspace = create_workspace(sizes, steps, loadings, initial_variance)
    bank_shape = (len(workspace.transitions), len(workspace.initial), LANES)
    filtered = FilteredRatings(np.zeros(bank_shape), np.zeros(bank_shape), np.zeros((bank_shape[0], LANES)))
    buffers = _BackwardBuffers(
        np.zeros((state_count, 1, LANES)),
        np.zeros((state_count, state_count, LANES)),
        np.zeros((state_count, 1, LANES)),
        np.zeros((state_count, state_count, LANES)),
        np.zeros((state_count, state_count, LANES)),
        np.zeros((series_count, LANES)),
        np.zeros((series_count, 1, LANES)),
        np.zeros((2, state_count, state_count, LANES)),
        np.zeros((2, state_count, 1, LANES)),
        np.zeros((2, state_count, series_count, LANES)),
        np.zeros((2, series_count, series_count, LANES)),
    )
    for couple in range(len(dynamics.noise)):
        filter_couple(steps, dynamics, couple, workspace, filtered)
        _smooth_couple(steps, dynamics, couple, workspace, filtered, buffers, smoothed)


@leaf_kernel
def _smooth_couple(
    steps: RatingSteps,
    dynamics: Dynamics,
    couple: int,
    workspace: FilterWorkspace,
    filtered: FilteredRatings,
    buffers: _BackwardBuffers,
    result: SmoothedRatings,
) -> None:
    start, stop = steps.starts[couple], steps.starts[couple + 1]
    fill_zeros(buffers.score)
    fill_zeros(buffers.information)
    for step in range(stop - 1, start - 1, -1):
        index = step - start
        store(result.log_likelihood, couple, load(result.log_likelihood, couple) + load(filtered.log_likelihood, index))
        _unpack_bank(filtered.conditioned[index], buffers.mean, buffers.covariance)
        if step + 1 < stop:
            assign_scaled(workspace.shock_variance, steps.gaps[step + 1], dynamics.shocks[couple])
            _backpropagate_transition(workspace.transitions[index + 1], workspace.shock_variance, buffers)
            _add_variance_gradient(
                result.gradient.shocks[couple], steps.gaps[step + 1], buffers.score, buffers.information
            )
            if has_new_transition(steps, step + 1):
                _flush_transition_gradient(
                    steps, step + 1, dynamics.matrices[couple], workspace, buffers, result.gradient.matrices[couple]
                )
        compute_levels(workspace.levels, steps.elapsed[step], dynamics, couple)
        _smooth_ratings(steps, step, dynamics.noise[couple], workspace, buffers, result)
        _accumulate_ratings(workspace.loadings, buffers)
        add_scaled(result.gradient.levels[couple][: len(buffers.precisions)], 1.0, buffers.residuals)
        add_scaled(result.gradient.trends[couple][: len(buffers.precisions)], steps.elapsed[step], buffers.residuals)
        _add_variance_gradient(result.gradient.noise[couple], 1.0, buffers.residuals, buffers.series_squares[0])


@leaf_kernel
def _unpack_bank(bank: Floats, mean: Floats, covariance: Floats) -> None:
    state_count = len(mean)
    assign_scaled(mean, 1.0, bank)
    for i in range(state_count):
        for j in range(state_count):
            store(covariance, i * state_count + j, load(bank, get_covariance_row(state_count, i, j)))


@leaf_kernel
def _backpropagate_transition(transition: Floats, shock_variance: Floats, buffers: _BackwardBuffers) -> None:
    """Propagate the score and the information through `transition`, and accumulate the gradient by it."""
    state_count = len(transition)
    propagated, product, score, correction = (
        buffers.state_squares[0],
        buffers.state_squares[1],
        buffers.columns[0],
        buffers.columns[1],
    )
    multiply_left_transposed(score, transition, buffers.score)
    multiply(propagated, buffers.information, transition)
    multiply_left_transposed(buffers.information, transition, propagated)
    multiply(product, propagated, buffers.covariance)
    multiply(correction, buffers.covariance, score)
    for j in range(state_count):
        smoothed = load(buffers.mean, j) + load(correction, j) + load(shock_variance, j) * load(score, j)
        for i in range(state_count):
            entry = i * state_count + j
            covariance_term = load(product, entry) + load(propagated, entry) * load(shock_variance, j)
            store(
                buffers.transition_gradient,
                entry,
                load(buffers.transition_gradient, entry) + load(buffers.score, i) * smoothed - covariance_term,
            )
    assign_scaled(buffers.score, 1.0, score)


@leaf_kernel
def _add_variance_gradient(gradient: Floats, weight: float, score: Floats, information: Floats) -> None:
    for i in range(len(score)):
        excess = load(score, i) * load(score, i) - load(information, i * (len(score) + 1))
        store(gradient, i, load(gradient, i) + 0.5 * weight * excess)


@leaf_kernel
def _flush_transition_gradient(
    steps: RatingSteps,
    step: int,
    matrices: Floats,
    workspace: FilterWorkspace,
    buffers: _BackwardBuffers,
    gradient: Floats,
) -> None:
    """Convert the accumulated gradient by a transition to one by `matrices`, and sum it into `gradient`."""
    last_stage = compute_transition(steps, step, matrices, workspace.stages)
    backpropagate_exponential(
        workspace.square, buffers.transition_gradient, workspace.stages, last_stage, buffers.state_squares[0]
    )
    fill_zeros(buffers.transition_gradient)
    knot = int(steps.knot_positions[step])
    fraction = steps.knot_positions[step] - knot
    add_scaled(gradient[knot], steps.gaps[step] * (1.0 - fraction), workspace.square)
    if fraction:
        add_scaled(gradient[knot + 1], steps.gaps[step] * fraction, workspace.square)


@leaf_kernel
def _smooth_ratings(
    steps: RatingSteps,
    step: int,
    noise: Floats,
    workspace: FilterWorkspace,
    buffers: _BackwardBuffers,
    result: SmoothedRatings,
) -> None:
    """Leaves information x cross-covariance in `rectangles[1]`, and the smoothed covariance in `series_squares[0]`."""
    loadings, series_count = workspace.loadings, len(workspace.loadings)
    cross, weighted_cross, covariance, state = (
        buffers.rectangles[0],
        buffers.rectangles[1],
        buffers.series_squares[0],
        buffers.columns[0],
    )
    multiply_right_transposed(cross, buffers.covariance, loadings)
    multiply(weighted_cross, buffers.information, cross)
    multiply(covariance, loadings, cross)
    multiply_left_transposed(buffers.series_squares[1], cross, weighted_cross)
    add_scaled(covariance, -1.0, buffers.series_squares[1])
    multiply(state, buffers.covariance, buffers.score)
    add_scaled(state, 1.0, buffers.mean)
    multiply(buffers.residuals, loadings, state)
    for row in range(series_count):
        mean = load(buffers.residuals, row) + load(workspace.levels, row)
        store(result.mean, step * series_count + row, mean)
        store(result.variance, step * series_count + row, load(covariance, row * (series_count + 1)))
        weight = residual = broadcast(0.0)
        if not math.isnan(steps.ratings[step, row]):
            weight = 1.0 / load(noise, row)
            residual = weight * (steps.ratings[step, row] - mean)
        store(buffers.precisions, row, weight)
        store(buffers.residuals, row, residual)


@leaf_kernel
def _accumulate_ratings(loadings: Floats, buffers: _BackwardBuffers) -> None:
    """Add a step's ratings to the score and information. Leaves the residuals' covariance in `series_squares[0]`."""
    series_count, state_count, _ = loadings.shape
    weighted_cross, half_update, residual_covariance, update = (
        buffers.rectangles[1],
        buffers.rectangles[0],
        buffers.series_squares[0],
        buffers.state_squares[0],
    )
    multiply_left_transposed(buffers.columns[0], loadings, buffers.residuals)
    add_scaled(buffers.score, 1.0, buffers.columns[0])
    for i in range(series_count):
        for j in range(series_count):
            complement = (1.0 if i == j else 0.0) - load(residual_covariance, i * series_count + j) * load(
                buffers.precisions, j
            )
            store(residual_covariance, i * series_count + j, load(buffers.precisions, i) * complement)
    multiply_left_transposed(half_update, loadings, residual_covariance)
    for i in range(state_count):
        for j in range(series_count):
            entry = i * series_count + j
            store(
                half_update,
                entry,
                0.5 * load(half_update, entry) - load(weighted_cross, entry) * load(buffers.precisions, j),
            )
    multiply(update, half_update, loadings)
    for i in range(state_count):
        for j in range(i + 1):
            lower_index, upper_index = i * state_count + j, j * state_count + i
            total = load(buffers.information, lower_index) + load(update, lower_index) + load(update, upper_index)
            store(buffers.information, lower_index, total)
            store(buffers.information, upper_index, total)
