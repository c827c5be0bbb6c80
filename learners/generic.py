"""Fits a generic model, of a user's own columns and classes: select by cross-validation, train, and calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from rigstate.filters.calibration import Calibration
from rigstate.filters.model import Model
from rigstate.learners.calibration import fit_row_classifiers
from rigstate.learners.data_checks import check_columns, check_labels
from rigstate.learners.dlcm.em import Progress, fit_em, scale_progress
from rigstate.learners.dlcm.multistart import fit_multistart
from rigstate.learners.dlcm.structure import Structure, get_structure
from rigstate.learners.dlcm.training_set import LabelledSequence
from rigstate.learners.dlcm.validation import count_labels, sample_blocks, split_folds
from rigstate.learners.selection import SAMPLE_STEP_COUNT, Candidate, CrossValidator, screen_structures

MIN_LABELS_TO_VALIDATE = 60
LATENT_COUNTS, COMPONENT_COUNTS = (0, 2, 4, 8), (1, 2, 3)

_START_PASSES = 20
_MAX_SMALL_REGIME_COUNT = 32
_SMALL_SIZES = (0, 3), (2, 2)  # (latents, components); small models generalize best after refinement


@dataclass(frozen=True)
class FitOptions:
    """The settings of a `Structure`, where None leaves the choice to validation, and the settings of training."""

    latents: int | None = None
    components: int | None = None
    owned: bool | None = None
    markov: bool = True
    dynamics: bool = True
    latent_offsets: bool | None = None  # None: where components are shared, as classes have no other mean then
    refine: bool = True  # False: EM alone, with no discriminative refinement and no calibration
    passes: int | None = None
    seed: int = 0

    def list_structures(self, column_count: int) -> list[Structure]:
        """Return the structures to try for data with `column_count` columns, simplest first."""
        choices = product(
            [count for count in LATENT_COUNTS if count <= 2 * column_count] if self.latents is None else [self.latents],
            COMPONENT_COUNTS if self.components is None else [self.components],
            (True, False) if self.owned is None else [self.owned],
        )
        return [
            self.build_structure(latents, components, owned)
            for latents, components, owned in choices
            if latents or owned or self.owned is not None
        ]

    def build_structure(self, latents: int, components: int, owned: bool) -> Structure:
        """Return a structure with `latents`, `components` and `owned`, except where these options fix them."""
        latents = latents if self.latents is None else self.latents
        components = components if self.components is None else self.components
        owned = owned if self.owned is None else self.owned
        latent_offsets = not owned if self.latent_offsets is None else self.latent_offsets
        return Structure(latents, components, owned, self.markov, self.dynamics, latent_offsets)


class Validation(NamedTuple):
    """Cross-validated scores. They also selected the model, so they are slightly optimistic."""

    live_accuracy: float
    accuracy: float  # in hindsight
    majority_accuracy: float  # of always predicting the most frequent class
    row_count: int
    is_by_sequence: bool  # whether whole sequences were held out, and not blocks of them

    def __str__(self) -> str:
        held_out = "sequences" if self.is_by_sequence else "blocks"
        return (
            f"accuracy {self.accuracy:.1%} in hindsight and {self.live_accuracy:.1%} live; majority class "
            f"{self.majority_accuracy:.1%} ({self.row_count:,} rows of held-out {held_out})"
        )


class FitResult(NamedTuple):
    """A fitted model, its scores if it had enough labels to validate, and notes for the user."""

    model: Model
    validation: Validation | None
    notes: list[str]


def fit_generic_model(
    sequences: Sequence[LabelledSequence],
    classes: tuple[str, ...],
    columns: tuple[str, ...],
    options: FitOptions,
    start_from: Model | None = None,
    progress: Progress | None = None,
) -> FitResult:
    """Fit a model of `columns` and `classes` to `sequences`. `progress` receives the completed fraction.

    Training continues from `start_from` if it is given, and returns it unchanged unless the result validates as well.
    """
    notes = [*check_columns(sequences, columns), *check_labels([labels for _, labels in sequences], classes)]
    class_count, seed = len(classes), options.seed
    label_counts = count_labels(sequences, class_count)
    can_validate = int(label_counts.sum()) >= MIN_LABELS_TO_VALIDATE
    if start_from and not can_validate:
        notes.append(f"The starting model is unchanged: validation needs {MIN_LABELS_TO_VALIDATE} labelled rows.")
        return FitResult(start_from, None, notes)
    # Discriminative training would erase a class that `start_from` knows and the labels lack.
    is_refined = options.refine and can_validate and (not start_from or bool(label_counts.all()))
    calibration = start_from.calibration if start_from and not is_refined else None
    candidates = _list_candidates(
        sequences, class_count, options, is_refined, start_from, scale_progress(progress, 0.0, 0.25)
    )

    best, validation = candidates[0], None
    if can_validate:
        folds, is_by_sequence = split_folds(sequences, class_count)
        validator = CrossValidator(folds, class_count, seed, is_refined, calibration)
        evaluation = validator.select(candidates, scale_progress(progress, 0.25, 0.85))
        best, accuracies = evaluation.candidate, evaluation.accuracies
        majority = np.bincount(validator.labels).max() / len(validator.labels)
        validation = Validation(accuracies[0], accuracies[1], float(majority), len(validator.labels), is_by_sequence)
        if start_from and np.less(accuracies, before := validator.score_model(start_from)).any():
            notes.append(f"The starting model is unchanged, because training it further gave {validation}.")
            return FitResult(start_from, validation._replace(live_accuracy=before[0], accuracy=before[1]), notes)
        if validation.accuracy <= majority < 1:
            notes.append(f"The model is no better than always predicting the majority class: {validation}.")
        if is_refined:
            calibration = Calibration(fit_row_classifiers(sequences, class_count, seed), *evaluation.weights)
    elif label_counts.any():
        notes.append(
            f"With under {MIN_LABELS_TO_VALIDATE} labelled rows, the model is neither validated nor calibrated."
        )

    if not best.is_refined and not start_from:
        sample = sample_blocks(sequences, SAMPLE_STEP_COUNT, seed)
        best = best._replace(start=fit_multistart(sample, class_count, best.structure, seed))
    parameters = best.fit(sequences, class_count, seed, options.passes)
    if progress:
        progress(1.0)
    return FitResult(
        Model(classes, columns, "plain", parameters, parameters, calibration=calibration), validation, notes
    )


def _list_candidates(
    sequences: Sequence[LabelledSequence],
    class_count: int,
    options: FitOptions,
    is_refined: bool,
    start_from: Model | None,
    progress: Progress,
) -> list[Candidate]:
    """The structure that models the data best, by EM alone, then small structures that may classify better."""
    if start_from:
        candidate = Candidate(get_structure(start_from.live), False, start_from.live)
        return [candidate, candidate._replace(is_refined=True)] if is_refined else [candidate]
    sample = sample_blocks(sequences, SAMPLE_STEP_COUNT, options.seed)
    structures = options.list_structures(sample[0][0].shape[1])
    structure = screen_structures(structures, sample, class_count, options.seed, progress)
    generative = Candidate(structure, False, fit_em(sample, class_count, structure, options.seed, _START_PASSES))
    max_components = max(_MAX_SMALL_REGIME_COUNT // class_count, 1)
    small = dict.fromkeys(
        options.build_structure(latents, min(components, max_components), owned=True)
        for latents, components in _SMALL_SIZES
    )
    return [generative, *(Candidate(other, is_refined) for other in small if is_refined or other != structure)]
