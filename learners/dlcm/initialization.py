"""Initializes EM: components from k-means, and latents from the slowly varying directions of the residuals."""

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.learners.dlcm.structure import Structure
from rigstate.learners.dlcm.training_set import TrainingSet, compute_moments

MAX_STEPS_PER_CLASS = 5000
SELF_TRANSITION_PROBABILITY = 0.9
_K_MEANS_ITERATIONS = 10


def initialize_parameters(
    data: TrainingSet, classes: int, structure: Structure, noise_floor: float, rng: np.random.Generator
) -> Parameters:
    """Return parameters of `structure` for `classes` classes in `data`, with no noise under `noise_floor`."""
    mask = structure.get_component_mask(classes)
    steps, step_classes = _sample_steps(data, classes, rng)
    values = data.observations[steps]
    components = np.zeros(len(steps), np.int64)
    groups = step_classes if structure.owned else np.zeros_like(step_classes)
    for group in np.unique(groups):
        members = groups == group
        components[members] = group * structure.components + _cluster_points(values[members], structure.components, rng)

    members_of = [values[components == component] for component in range(mask.shape[1])]
    offsets, stds = np.stack([compute_moments(members) for members in members_of], axis=1)
    stds[[np.isnan(members).all(axis=0) for members in members_of]] = 1.0
    stds = np.maximum(stds, np.sqrt(noise_floor))
    residuals = np.nan_to_num((values - offsets[components]) / stds[components])
    previous_residuals = np.nan_to_num((data.observations[steps - 1] - offsets[components]) / stds[components])
    loadings, decay = _find_slow_directions(residuals, previous_residuals, structure.latents, rng)
    decay = np.tile(structure.dynamics * decay, (classes, 1))
    return Parameters(
        initial=np.full(classes, 1 / classes),
        transition=SELF_TRANSITION_PROBABILITY * np.eye(classes) + (1 - SELF_TRANSITION_PROBABILITY) / classes,
        mixing=mask / structure.components,
        dynamics=decay,
        latent_offset=np.zeros_like(decay),
        latent_variance=1 - decay**2,
        loadings=loadings * stds[..., None],
        offsets=offsets,
        noise=np.maximum(stds**2 * np.maximum(1 - (loadings**2).sum(axis=1), 0.2), noise_floor),
    )


def _sample_steps(data: TrainingSet, classes: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Some steps of each class, and their classes. With no labels at all, clusters serve as classes."""
    if data.labels.max() < 0:
        steps = rng.permutation(len(data.labels))[: MAX_STEPS_PER_CLASS * classes]
        return steps, _cluster_points(data.observations[steps], classes, rng)
    steps = np.concatenate(
        [rng.permutation(np.flatnonzero(data.labels == code))[:MAX_STEPS_PER_CLASS] for code in range(classes)]
    )
    return steps, data.labels[steps]


def _cluster_points(values: Floats, count: int, rng: np.random.Generator) -> Integers:
    """k-means. Centers are seeded in proportion to distance, not its square, so that an outlier is seldom one."""
    points = np.where(np.isnan(values), compute_moments(values)[0], values)
    centers = points[rng.integers(len(points), size=count)]
    distance = np.full(len(points), np.inf)
    for index in range(1, count):
        distance = np.minimum(distance, np.linalg.norm(points - centers[index - 1], axis=1) + 1e-12)
        centers[index] = rng.choice(points, p=distance / distance.sum())
    for _ in range(_K_MEANS_ITERATIONS):
        nearest = ((centers**2).sum(axis=1) - 2 * points @ centers.T).argmin(axis=1)
        for index in np.unique(nearest):
            centers[index] = points[nearest == index].mean(axis=0)
    return nearest


def _find_slow_directions(
    current: Floats, previous: Floats, latents: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Loadings (channels, latents) and dynamics (latents,) of unit-variance latents that explain most of `current`.

    Principal components, rotated so that each is correlated with its own past only, as diagonal dynamics need.
    Latents beyond the number of channels start small and at random.
    """
    channels = current.shape[1]
    variances, axes = np.linalg.eigh(current.T @ current / len(current))
    axis_count = min(latents, channels)
    std, axes = np.sqrt(np.maximum(variances[::-1][:axis_count], 1e-6)), axes[:, ::-1][:, :axis_count]
    lagged = (current @ axes / std).T @ (previous @ axes / std) / len(current)
    decay, rotation = np.linalg.eigh((lagged + lagged.T) / 2)
    extra_loadings = (
        0.3 * rng.standard_normal((channels, latents - axis_count)) * current.std(axis=0)[:, None] / np.sqrt(channels)
    )
    decay = np.concatenate([decay, rng.uniform(-0.5, 0.95, latents - axis_count)])
    return np.hstack([0.9 * (axes * std) @ rotation, extra_loadings]), decay.clip(-0.95, 0.95)
