"""Selects how to train a generic model, by cross-validating each candidate after refinement and calibration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.calibration import (
    PROBABILITY_FLOOR,
    Calibration,
    compute_row_evidence,
    pool_evidence,
    stack_evidence,
)
from rigstate.filters.dlcm.methods import filter_sequence, smooth_sequence
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.model import Model
from rigstate.learners.calibration import fit_pooling_weights, fit_row_classifiers
from rigstate.learners.dlcm.em import NOISE_FLOOR, Progress, fit_em
from rigstate.learners.dlcm.refine import refine_parameters
from rigstate.learners.dlcm.structure import MAX_REGIME_COUNT, Structure
from rigstate.learners.dlcm.training_set import LabelledSequence
from rigstate.learners.dlcm.validation import (
    Fold,
    compute_mean_log_likelihood,
    count_labels,
    count_steps,
    sample_blocks,
    split_into_blocks,
)

SAMPLE_STEP_COUNT = 12_000

_SCREENING_STEP_COUNT, _SCREENING_PASSES = 6000, 12
_MIN_SCREENING_STEP_COUNT, _SCREENING_BLOCK_COUNT = 200, 16
_VALIDATION_STEP_COUNT = 15_000  # per fold
_QUICK_PASSES = 8
_EM_BUDGET = 2_000_000  # steps x passes of a full fit by EM alone
_REFINEMENT_NOISE_FLOOR = 0.3  # a tight generative fit saturates the probabilities, and refinement then stalls
_REFINEMENT_LEARNING_RATE = 0.06
_ROWS_PER_REFINEMENT_STEP, _MIN_REFINEMENT_STEPS, _MAX_REFINEMENT_STEPS = 400, 100, 300
_REFINEMENT_PENALTY = 0.005  # nats per row: a near tie goes to plain EM, whose likelihoods and samples are better


class Candidate(NamedTuple):
    """One way to train. EM starts from `start` if there is one."""

    structure: Structure
    is_refined: bool
    start: Parameters | None = None

    def fit_quickly(self, sequences: Sequence[LabelledSequence], class_count: int, seed: int) -> Parameters:
        """Fit `class_count` classes to `sequences` from `seed`, at a cost that does not grow with their length."""
        return self._fit(sequences, class_count, seed, _QUICK_PASSES, _MIN_REFINEMENT_STEPS)

    def fit(self, sequences: Sequence[LabelledSequence], class_count: int, seed: int, passes: int | None) -> Parameters:
        """As `fit_quickly`, but in full. `passes` is the number of passes of EM, or None for a default."""
        step_count = count_steps(sequences)
        if self.is_refined:
            steps = int(np.clip(step_count // _ROWS_PER_REFINEMENT_STEP, _MIN_REFINEMENT_STEPS, _MAX_REFINEMENT_STEPS))
            return self._fit(sequences, class_count, seed, passes or _QUICK_PASSES, steps)
        passes = passes or int(np.clip(_EM_BUDGET // step_count, 10, 200))
        return fit_em(sequences, class_count, self.structure, seed, passes, self.start)

    def _fit(
        self, sequences: Sequence[LabelledSequence], class_count: int, seed: int, passes: int, refinement_steps: int
    ) -> Parameters:
        sample = sample_blocks(sequences, SAMPLE_STEP_COUNT, seed)
        noise_floor = _REFINEMENT_NOISE_FLOOR if self.is_refined else NOISE_FLOOR
        parameters = fit_em(sample, class_count, self.structure, seed, passes, self.start, noise_floor=noise_floor)
        if not self.is_refined:
            return parameters
        return refine_parameters(parameters, sequences, refinement_steps, _REFINEMENT_LEARNING_RATE, seed)


class CandidateScore(NamedTuple):
    """A candidate's result on the held-out rows. Each pair is (live, hindsight)."""

    candidate: Candidate
    accuracies: tuple[float, ...]
    log_losses: tuple[float, ...]
    weights: tuple[Floats, ...]  # of the calibration


def screen_structures(
    structures: Sequence[Structure],
    sequences: Sequence[LabelledSequence],
    class_count: int,
    seed: int,
    progress: Progress,
) -> Structure:
    """Return the one of `structures` whose EM fit gives held-out blocks of `sequences` the highest likelihood.

    For data too short to split, return the first. Structures with too many regimes for `class_count` are skipped.
    """
    structures = [other for other in structures if class_count * other.components <= MAX_REGIME_COUNT] or structures
    if len(structures) == 1 or count_steps(sequences) < _MIN_SCREENING_STEP_COUNT:
        return structures[0]
    blocks = split_into_blocks(sequences, count_steps(sequences) // _SCREENING_BLOCK_COUNT)
    validation = blocks[3::4]
    del blocks[3::4]
    training = sample_blocks(blocks, _SCREENING_STEP_COUNT, seed)
    log_likelihoods = []
    for structure in structures:
        parameters = fit_em(training, class_count, structure, seed, _SCREENING_PASSES)
        log_likelihoods.append(compute_mean_log_likelihood(parameters, validation))
        progress(len(log_likelihoods) / len(structures))
    return structures[int(np.argmax(log_likelihoods))]


class CrossValidator:
    """Scores candidates on `folds`.

    With `fits_calibration`, each candidate gets a calibration of its own. Otherwise `calibration`, if any, applies.
    """

    def __init__(
        self,
        folds: Sequence[Fold],
        class_count: int,
        seed: int,
        fits_calibration: bool,
        calibration: Calibration | None,
    ) -> None:
        self._class_count, self._seed, self._calibration = class_count, seed, calibration
        self._folds = [
            Fold(training, sample_blocks(validation, _VALIDATION_STEP_COUNT, seed)) for training, validation in folds
        ]
        values, labels, is_learnable = [], [], []
        for training, validation in self._folds:
            values.append(np.concatenate([observations[codes >= 0] for observations, codes in validation]))
            labels.append(np.concatenate([codes[codes >= 0] for _, codes in validation]))
            is_learnable.append(count_labels(training, class_count)[labels[-1]] > 0)
        self.labels: Integers = np.concatenate(labels)
        self._values = np.concatenate(values)
        # A class that a fold's training rows lack cannot be predicted, and would distort the log loss.
        self._is_learnable = np.concatenate(is_learnable) | (not any(map(np.any, is_learnable)))
        self._row_evidence = None
        if fits_calibration:
            classifiers = (fit_row_classifiers(training, class_count, seed) for training, _ in self._folds)
            self._row_evidence = np.concatenate(
                list(map(compute_row_evidence, classifiers, values, strict=True)), axis=1
            )

    def select(self, candidates: Sequence[Candidate], progress: Progress) -> CandidateScore:
        """Return the evaluation of the one of `candidates` with the lowest log loss."""
        evaluations = []
        for candidate in candidates:
            fits = [candidate.fit_quickly(training, self._class_count, self._seed) for training, _ in self._folds]
            scores = (self._score(self._predict(fits, live), live) for live in (True, False))
            evaluations.append(CandidateScore(candidate, *zip(*scores, strict=True)))
            progress(len(evaluations) / len(candidates))
        return min(
            evaluations,
            key=lambda result: np.mean(result.log_losses) + _REFINEMENT_PENALTY * result.candidate.is_refined,
        )

    def score_model(self, model: Model) -> tuple[float, ...]:
        """Return the live and hindsight accuracy of a fitted `model` on the held-out rows."""
        predictions = (
            model.adjust_probabilities(self._predict([parameters] * len(self._folds), live), self._values, live)
            for live, parameters in ((True, model.live), (False, model.hindsight))
        )
        return tuple(map(self._compute_accuracy, predictions))

    def _predict(self, fits: Sequence[Parameters], live: bool) -> Floats:
        """The dLCM's probabilities for the labelled held-out rows, from one of `fits` for each fold."""
        infer = filter_sequence if live else smooth_sequence
        return np.concatenate(
            [
                infer(parameters, observations)[0][labels >= 0]
                for parameters, fold in zip(fits, self._folds, strict=True)
                for observations, labels in fold.validation
            ]
        )

    def _score(self, probabilities: Floats, live: bool) -> tuple[float, float, Floats]:
        weights: Floats = np.zeros(3)
        mask = self._is_learnable
        if self._row_evidence is not None:
            evidence = stack_evidence(probabilities, self._row_evidence)
            weights = fit_pooling_weights(evidence[:, mask], self.labels[mask])
            probabilities = pool_evidence(evidence, weights)
        elif self._calibration:
            probabilities = self._calibration.apply(probabilities, self._values, live)
        log_loss = -np.log(np.maximum(probabilities[mask, self.labels[mask]], PROBABILITY_FLOOR)).mean()
        return self._compute_accuracy(probabilities), float(log_loss), weights

    def _compute_accuracy(self, probabilities: Floats) -> float:
        return float(np.mean(probabilities.argmax(axis=1) == self.labels))
