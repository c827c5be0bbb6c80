"""The first half of EM's E-step: draws the regime of every step, given the data and the labels that there are."""

from functools import partial

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel
from rigstate.filters.dlcm.collapse import CollapseFilter, Trace
from rigstate.filters.dlcm.windows import iterate_windows
from rigstate.learners.dlcm.training_set import TrainingSet


def draw_path(forward: CollapseFilter, data: TrainingSet, rng: np.random.Generator) -> Integers:
    """Filter `data` through `forward` with the labels fixed, then sample each step's regime backward from `rng`."""
    regimes, classes = len(forward.regimes.classes), forward.parameters.classes
    path = np.maximum(data.labels, 0)
    for sequence in data.list_sequence_slices():
        observations, labels = data.observations[sequence], data.labels[sequence]
        if regimes == 1 or (regimes == classes and labels.min() >= 0):
            continue  # the labels leave nothing to draw
        for rows, trace in iterate_windows(
            len(labels), forward.width, partial(_trace_window, forward, observations, labels)
        ):
            final_weights = np.exp(forward.get_log_weights(trace.beliefs[-1]))
            regime_path = _sample_backward(final_weights, trace.parentage, rng.random(len(trace.parentage)))
            path[sequence][rows] = regime_path[: rows.stop - rows.start]
    return path


def _trace_window(
    forward: CollapseFilter, observations: Floats, labels: Integers, steps: slice, belief: Floats
) -> Trace:
    return forward.trace(observations[steps], labels[steps], belief)


@kernel
def _sample_backward(weights: Floats, parentage: Floats, uniforms: Floats) -> Integers:
    path = np.zeros(len(uniforms), np.int64)
    for step in range(len(uniforms) - 1, -1, -1):
        remainder = uniforms[step]
        for regime in range(len(weights)):
            if weights[regime] > 0 and remainder >= 0:
                path[step] = regime
                remainder -= weights[regime]
        weights = parentage[step, path[step]]
    return path
