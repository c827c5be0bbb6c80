"""Draws data from a dLCM, and dLCMs at random."""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.dlcm.parameters import Parameters


class Sample(NamedTuple):
    """A sequence drawn from a dLCM."""

    observations: Floats  # (steps, channels)
    classes: Integers  # (steps,)
    components: Integers  # (steps,)
    latents: Floats  # (steps, latents)


def sample_sequence(parameters: Parameters, steps: int, rng: np.random.Generator) -> Sample:
    """Draw `steps` steps from the dLCM with `parameters`, using `rng`."""
    classes = np.empty(steps, np.int64)
    latents = rng.standard_normal((steps, parameters.latents))
    standard_deviation, cumulative_transition = (
        np.sqrt(parameters.latent_variance),
        parameters.transition.cumsum(axis=1),
    )
    thresholds, latent = parameters.initial.cumsum(), np.zeros(parameters.latents)
    for step, draw in enumerate(rng.random(steps)):
        code = classes[step] = thresholds[:-1].searchsorted(draw, side="right")
        latents[step] *= standard_deviation[code]
        latents[step] += parameters.dynamics[code] * latent + parameters.latent_offset[code]
        thresholds, latent = cumulative_transition[code], latents[step]

    components = (parameters.mixing.cumsum(axis=1)[classes, :-1] <= rng.random((steps, 1))).sum(axis=1)
    observations = rng.normal(parameters.offsets[components], np.sqrt(parameters.noise[components]))
    for component, loadings in enumerate(parameters.loadings):
        observations[components == component] += latents[components == component] @ loadings.T
    return Sample(observations, classes, components, latents)


def sample_parameters(
    classes: int, components: int, latents: int, channels: int, rng: np.random.Generator, stay: float = 0.98
) -> Parameters:
    """Draw a model with so many `classes`, `components`, `latents` and `channels` from `rng`, as the paper has it.

    The class stays the same for a step with a probability of about `stay`.
    """
    return Parameters(
        initial=np.full(classes, 1 / classes),
        transition=stay * np.eye(classes) + (1 - stay) * rng.dirichlet(np.full(classes, 5.0), classes),
        mixing=rng.dirichlet(np.full(components, 2.0), classes),
        dynamics=rng.uniform(-0.95, 0.95, (classes, latents)),
        latent_offset=np.zeros((classes, latents)),
        latent_variance=np.exp(rng.uniform(-2.5, 0.5, (classes, latents))),
        loadings=rng.standard_normal((components, channels, latents)),
        offsets=rng.standard_normal((components, channels)),
        noise=rng.uniform(0.1, 1.0, (components, channels)),
    )
