"""Learns a dLCM by stochastic EM, from sequences that are labelled wholly, in part or not at all.

A pass draws one path of regimes that agrees with the labels, smooths the latents exactly along it, and refits every
parameter in closed form. Where the labels fix the path, nothing is drawn and this is plain EM.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rigstate.core.arrays import Booleans, Integers
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.parameters import Parameters, check_parameters
from rigstate.learners.dlcm.expectation import compute_statistics
from rigstate.learners.dlcm.initialization import initialize_parameters
from rigstate.learners.dlcm.maximization import fit_chain, fit_dynamics, fit_emission, fit_mixing
from rigstate.learners.dlcm.paths import draw_path
from rigstate.learners.dlcm.structure import Structure
from rigstate.learners.dlcm.training_set import LabelledSequence, TrainingSet, build_training_set

PASSES = 30
NOISE_FLOOR = 1e-3
SUPERVISED_PASSES = 3
"""With no `start`, unlabelled steps count only after these passes, when the classes are separable."""

type Progress = Callable[[float], None]


def fit_em(
    sequences: Sequence[LabelledSequence],
    classes: int,
    structure: Structure,
    seed: int = 0,
    passes: int = PASSES,
    start: Parameters | None = None,
    progress: Progress | None = None,
    noise_floor: float = NOISE_FLOOR,
) -> Parameters:
    """Fit `structure` with `classes` classes to `sequences`, by `passes` passes of EM drawn from `seed`.

    EM continues from `start` if it is given, which then sets the sizes. A class with no labelled step keeps its initial
    parameters. No noise variance falls under `noise_floor` times its channel's variance. `progress` receives the
    completed fraction.
    """
    structure.check(classes)
    data, rng = build_training_set(sequences), np.random.default_rng(seed)
    if start is None:
        prior = initialize_parameters(data, classes, structure, noise_floor, rng)
    else:
        prior = data.to_standard_units(start)

    parameters = prior
    for pass_index in range(passes):
        is_supervised = start is None and pass_index < SUPERVISED_PASSES
        parameters = _run_pass(parameters, prior, data, structure, is_supervised, noise_floor, rng)
        if progress:
            progress((pass_index + 1) / passes)
    parameters = Parameters(*map(np.ascontiguousarray, data.to_original_units(parameters)))
    check_parameters(parameters)
    return parameters


def scale_progress(progress: Progress | None, start: float, end: float) -> Progress:
    """Return a callback for one stage of a job, which reports from `start` to `end` of the whole to `progress`."""
    return lambda fraction: progress(start + (end - start) * fraction) if progress else None


def _run_pass(
    parameters: Parameters,
    prior: Parameters,
    data: TrainingSet,
    structure: Structure,
    is_supervised: bool,
    noise_floor: float,
    rng: np.random.Generator,
) -> Parameters:
    forward = CollapseFilter(parameters)
    path = draw_path(forward, data, rng)
    classes = forward.regimes.classes[path]
    is_counted = _select_counted_steps(data, classes, is_supervised)
    classes[~is_counted] = -1
    statistics = compute_statistics(parameters, forward.regimes, data, path, is_counted)
    return Parameters(
        **fit_chain(prior, classes, data.is_first, structure.markov),
        mixing=fit_mixing(prior, classes, forward.regimes.components[path]),
        **fit_dynamics(parameters, statistics, structure),
        **fit_emission(parameters, statistics, noise_floor),
    )


def _select_counted_steps(data: TrainingSet, classes: Integers, is_supervised: bool) -> Booleans:
    is_labelled = data.labels >= 0
    if not is_labelled.any():
        return ~is_labelled
    if is_supervised:
        return is_labelled
    return np.bincount(data.labels[is_labelled], minlength=classes.max() + 1)[classes] > 0
