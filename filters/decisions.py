"""Between the filter and the prediction: which frames the filter steps on, and when the predicted class changes."""

import math

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.jit import kernel
from rigstate.filters.drilling.activities import UNKNOWN

TIMESTAMP_TOLERANCE_S = 1e-5  # epoch seconds in float64 are rounded

# The columns of a rig's row of decision state. The classes' probabilities come last.
_HAS_STEPPED, _STEP_TIME, _CLASS, _PROBABILITIES = range(4)


def get_decision_width(class_count: int) -> int:
    """Return the number of float64 in a rig's decision state, for a model with `class_count` classes."""
    return _PROBABILITIES + class_count


def select_log_steps(timestamps: Floats, supported: Booleans, period_s: float) -> Booleans:
    """As `select_steps`, for the `timestamps` of one whole log."""
    rig_indices = np.zeros(len(timestamps), np.int64)
    return select_steps(np.zeros((1, get_decision_width(0))), rig_indices, timestamps, supported, period_s)


@kernel
def select_steps(
    states: Floats, rig_indices: Integers, timestamps: Floats, supported: Booleans, period_s: float
) -> Booleans:
    """Mark the frames that the filter steps on: those `supported`, at most one in each `period_s` of `timestamps`.

    Updates the rows `rig_indices` of `states`.
    """
    is_step = np.zeros(len(timestamps), np.bool_)
    for frame in range(len(timestamps)):
        rig = rig_indices[frame]
        elapsed_s = timestamps[frame] - states[rig, _STEP_TIME]
        if supported[frame] and (not states[rig, _HAS_STEPPED] or elapsed_s >= period_s - TIMESTAMP_TOLERANCE_S):
            is_step[frame], states[rig, _HAS_STEPPED], states[rig, _STEP_TIME] = True, 1.0, timestamps[frame]
    return is_step


@kernel
def decide_classes(
    states: Floats,
    rig_indices: Integers,
    supported: Booleans,
    is_step: Booleans,
    step_probabilities: Floats,
    step_log_likelihood: Floats,
    margin: float,
) -> tuple[Integers, Floats, Floats]:
    """Return each frame's class, probabilities and log-likelihood, and update the rows `rig_indices` of `states`.

    `step_probabilities` and `step_log_likelihood` have a row for each frame that `is_step`; other `supported` frames
    repeat the last prediction. The class changes only when another leads it by more than `margin`.
    """
    class_count = step_probabilities.shape[1]
    classes = np.empty(len(rig_indices), np.int16)
    probabilities = np.empty((len(rig_indices), class_count))
    log_likelihood = np.empty(len(rig_indices))
    step = 0
    for frame in range(len(rig_indices)):
        rig = rig_indices[frame]
        log_likelihood[frame] = math.nan
        if is_step[frame]:
            best, previous_total = 0, 0.0
            for index in range(class_count):
                previous_total += states[rig, _PROBABILITIES + index]
                states[rig, _PROBABILITIES + index] = min(step_probabilities[step, index], 1.0)
                best = index if step_probabilities[step, index] > step_probabilities[step, best] else best
            current_probability = step_probabilities[step, int(states[rig, _CLASS])]
            if not previous_total or step_probabilities[step, best] > current_probability + margin:
                states[rig, _CLASS] = best
            log_likelihood[frame] = step_log_likelihood[step]
            step += 1
        classes[frame] = states[rig, _CLASS] if supported[frame] else UNKNOWN
        for index in range(class_count):
            probabilities[frame, index] = states[rig, _PROBABILITIES + index] if supported[frame] else 1 / class_count
    return classes, probabilities, log_likelihood


@kernel
def merge_short_intervals(classes: Integers, timestamps: Floats, min_interval_s: float) -> None:
    """Give each run of `classes` that spans under `min_interval_s` of `timestamps` the previous class, in place.

    Unknown stays unknown, and is not extended.
    """
    first = 0
    for end in range(1, len(classes)):
        if classes[end] != classes[first]:
            is_short = timestamps[end] - timestamps[first] < min_interval_s
            if first and is_short and classes[first - 1] != UNKNOWN and classes[first] != UNKNOWN:
                for frame in range(first, end):
                    classes[frame] = classes[first - 1]
            first = end
