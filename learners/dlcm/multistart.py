"""Searches the many local optima of a mixture's likelihood, by short runs of EM from several starts.

In the most common poor optimum, two shared components use bases of the latents that are rotated or reflected against
each other. EM cannot leave it, because every small rotation lowers the likelihood. So some starts realign the loadings.
"""

from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.learners.dlcm.em import fit_em
from rigstate.learners.dlcm.paths import draw_path
from rigstate.learners.dlcm.structure import Structure
from rigstate.learners.dlcm.training_set import LabelledSequence, build_training_set
from rigstate.learners.dlcm.validation import compute_mean_log_likelihood

_RANDOM_START_COUNT, _REALIGNED_START_COUNT, _PASSES = 3, 4, 20


def fit_multistart(
    sequences: Sequence[LabelledSequence], classes: int, structure: Structure, seed: int = 0
) -> Parameters:
    """Return the likeliest of several EM fits, from `seed`, of `structure` with `classes` classes to `sequences`."""
    is_rotation_ambiguous = (
        structure.dynamics and structure.latents > 0 and structure.components > 1 and not structure.owned
    )
    start_count = _RANDOM_START_COUNT + _REALIGNED_START_COUNT * is_rotation_ambiguous
    optima: list[tuple[float, Parameters]] = []
    for start_index in range(start_count):
        start = None
        if start_index >= _RANDOM_START_COUNT:
            start = _realign_loadings(
                _select_best(optima), sequences, start_index % structure.components, np.random.default_rng(seed)
            )
        parameters = fit_em(sequences, classes, structure, seed * start_count + start_index, _PASSES, start)
        optima.append((compute_mean_log_likelihood(parameters, sequences), parameters))
    return _select_best(optima)


def _select_best(optima: list[tuple[float, Parameters]]) -> Parameters:
    return max(optima, key=lambda optimum: optimum[0])[1]


def _realign_loadings(
    parameters: Parameters, sequences: Sequence[LabelledSequence], anchor: int, rng: np.random.Generator
) -> Parameters:
    """Rotate every other component's latents to agree best with the `anchor` component's at neighbouring steps."""
    data = build_training_set(sequences)
    standard = data.to_standard_units(parameters)
    forward = CollapseFilter(standard)
    path = draw_path(forward, data, rng)
    components, decay = forward.regimes.components[path], standard.dynamics[forward.regimes.classes[path]]
    std = np.sqrt(standard.initial @ (standard.latent_variance / (1.01 - standard.dynamics**2)))
    latents = _estimate_static_latents(standard, std, data.observations, components)

    anchored = latents * (components == anchor)[:, None]
    expected = np.roll(anchored, 1, axis=0) * decay + np.roll(anchored * decay, -1, axis=0)
    loadings = parameters.loadings.copy()
    for component in set(range(parameters.components)) - {anchor}:
        left, _, right = np.linalg.svd(latents[components == component].T @ expected[components == component])
        loadings[component] = (loadings[component] * std) @ left @ right / std
    return parameters._replace(loadings=loadings)


def _estimate_static_latents(parameters: Parameters, std: Floats, observations: Floats, components: Integers) -> Floats:
    """The latents that a factor analyser without dynamics infers, centered and divided by their `std`."""
    latents = np.zeros((len(observations), parameters.latents))
    for component in np.unique(components):
        loadings = parameters.loadings[component] * std
        weighted = loadings.T / parameters.noise[component]
        gain = np.linalg.solve(weighted @ loadings + np.eye(parameters.latents), weighted)
        estimates = np.nan_to_num(observations[components == component] - parameters.offsets[component]) @ gain.T
        latents[components == component] = estimates - estimates.mean(axis=0)
    return latents
