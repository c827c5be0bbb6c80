"""Discriminative refinement: gradient ascent on the log-probability that the filter gives to the true class.

EM fits the observations, and its latents absorb the slow signal that separates the classes. Refinement fits the labels.
It takes Adam steps on windows of the data, with importance sampling that favours the windows with a high loss.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.learners.dlcm.gradient import LOG_SCALE_FIELDS, PROBABILITY_FIELDS, compute_gradient
from rigstate.learners.dlcm.training_set import LabelledSequence, build_training_set

_WINDOW_LENGTH = 96  # steps that are scored
_WARM_UP_LENGTH = 24  # steps before them, in which the filter converges
_BATCH_SIZE = 40  # windows
_NOISE_FLOOR = 0.01  # of a channel's variance


def refine_parameters(
    parameters: Parameters,
    sequences: Sequence[LabelledSequence],
    steps: int = 600,
    learning_rate: float = 0.03,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Parameters:
    """Refine `parameters` on `sequences`, by `steps` of Adam with a peak `learning_rate` and batches drawn from `seed`.

    A negative label is not scored, and the dynamics are not changed. `progress` receives the completed fraction.
    """
    windows = [window for sequence in sequences for window in _split_windows(*sequence)]
    if not windows:
        return parameters
    rng = np.random.default_rng(seed)
    std = build_training_set([windows[index] for index in rng.permutation(len(windows))[:1000]]).std
    min_noise = np.minimum(_NOISE_FLOOR * std**2, parameters.noise)
    scales = _compute_step_scales(parameters, std)
    shifts, first_moments, second_moments = (
        Parameters(*(np.zeros_like(array) for array in parameters)) for _ in range(3)
    )
    priorities = np.array([_get_initial_priority(labels) for _, labels in windows])

    current = parameters
    for step in range(1, steps + 1):
        sampling_probabilities = priorities / priorities.sum()
        batch = rng.choice(len(windows), _BATCH_SIZE, p=sampling_probabilities)
        weights = 1 / (sampling_probabilities[batch] * len(windows) * _BATCH_SIZE * _WINDOW_LENGTH)
        gradients, losses = compute_gradient(CollapseFilter(current), [windows[index] for index in batch], weights)
        priorities[batch] = 0.1 + np.sqrt(np.clip(losses / _WINDOW_LENGTH, 0.0, 1.0))

        step_size = learning_rate * min(step / 20, 1.0, 1.5 * (1 - step / (steps + 1)))
        for shift, mean, square, gradient, scale in zip(
            shifts, first_moments, second_moments, gradients, scales, strict=True
        ):
            mean += 0.1 * (gradient * scale - mean)
            square += 0.01 * ((gradient * scale) ** 2 - square)
            shift += step_size * scale * (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.99**step)) + 1e-6)
        np.maximum(shifts.noise, np.log(min_noise / parameters.noise), out=shifts.noise)
        current = _apply_shifts(parameters, shifts)
        if progress:
            progress(step / steps)
    return current


def _split_windows(observations: Floats, labels: Integers) -> list[LabelledSequence]:
    windows = []
    for start_index in range(0, len(labels), _WINDOW_LENGTH):
        rows = slice(max(start_index - _WARM_UP_LENGTH, 0), start_index + _WINDOW_LENGTH)
        window_labels = labels[rows].astype(np.int64)
        window_labels[: start_index - rows.start] = -1
        if (window_labels >= 0).any():
            windows.append((observations[rows], window_labels))
    return windows


def _get_initial_priority(labels: Integers) -> float:
    return 0.5 if len(set(labels[labels >= 0].tolist())) > 1 else 0.2


def _compute_step_scales(parameters: Parameters, std: Floats) -> Parameters:
    """The unit of each parameter's steps, which makes them independent of the units of the data."""
    latent_std = np.sqrt((parameters.latent_variance / (1.01 - parameters.dynamics**2)).mean(axis=0))
    return Parameters(*(np.ones(1) for _ in parameters))._replace(
        latent_offset=np.sqrt(parameters.latent_variance) * parameters.latent_offset.any(),
        loadings=std[:, None] / latent_std,
        offsets=std,
    )


def _apply_shifts(parameters: Parameters, shifts: Parameters) -> Parameters:
    arrays = []
    for name, array, shift in zip(Parameters._fields, parameters, shifts, strict=True):
        array = array * np.exp(shift) if name in LOG_SCALE_FIELDS else array + shift
        arrays.append(array / array.sum(axis=-1, keepdims=True) if name in PROBABILITY_FIELDS else array)
    return Parameters(*arrays)
