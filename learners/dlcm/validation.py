"""Samples and splits sequences for validation. Neighbouring rows are correlated, so rows are never split at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Integers
from rigstate.filters.dlcm.methods import filter_sequence
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.learners.dlcm.training_set import LabelledSequence

FOLD_COUNT = 3

_MAX_BLOCK_LENGTH = 500
_MIN_BLOCKS_PER_CLASS = 4
_FALLBACK_BLOCK_COUNT = 12
_MAX_FOLD_FRACTION = 0.8
_MIN_COVERAGE = 0.9  # of the labelled rows, whose class also occurs outside their own fold


class Fold(NamedTuple):
    """One split of cross-validation."""

    training: list[LabelledSequence]
    validation: list[LabelledSequence]


def count_steps(sequences: Sequence[LabelledSequence]) -> int:
    """Return the total length of `sequences`."""
    return sum(len(labels) for _, labels in sequences)


def count_labels(sequences: Sequence[LabelledSequence], class_count: int) -> Integers:
    """Return the number of rows of `sequences` in each of `class_count` classes."""
    labels = np.concatenate([labels for _, labels in sequences])
    return np.bincount(labels[labels >= 0], minlength=class_count)


def split_into_blocks(sequences: Sequence[LabelledSequence], length: int) -> list[LabelledSequence]:
    """Cut `sequences` into contiguous blocks of at most `length` steps."""
    return [
        (observations[start : start + length], labels[start : start + length])
        for observations, labels in sequences
        for start in range(0, len(labels), length)
    ]


def sample_blocks(sequences: Sequence[LabelledSequence], step_count: int, seed: int) -> list[LabelledSequence]:
    """Return `sequences` if they fit in `step_count` steps, and else blocks of about that total length.

    A few blocks of each class come first, then labelled blocks in an order drawn from `seed`, then unlabelled ones.
    """
    if count_steps(sequences) <= step_count:
        return list(sequences)
    blocks = split_into_blocks(sequences, _MAX_BLOCK_LENGTH)
    blocks = [blocks[index] for index in np.random.default_rng(seed).permutation(len(blocks))]
    blocks_by_class: dict[int, list[int]] = {}
    for index, (_, labels) in enumerate(blocks):
        for code in np.unique(labels[labels >= 0]):
            blocks_by_class.setdefault(code, []).append(index)
    required = list(
        dict.fromkeys(index for indices in blocks_by_class.values() for index in indices[:_MIN_BLOCKS_PER_CLASS])
    )
    labelled = sorted({index for indices in blocks_by_class.values() for index in indices})
    ordered = [blocks[index] for index in dict.fromkeys([*required, *labelled, *range(len(blocks))])]
    block_count = np.searchsorted(np.cumsum([len(labels) for _, labels in ordered]), step_count) + 1
    return ordered[: max(int(block_count), len(required))]


def split_folds(sequences: Sequence[LabelledSequence], class_count: int) -> tuple[list[Fold], bool]:
    """Split `sequences` into stratified folds, and return them with whether they hold out whole sequences.

    They do unless one sequence dominates or the sequences share too few classes. Contiguous blocks are then held out.
    Every fold has labelled rows on both sides, given at least 12 labelled rows.
    """
    counts, assignment = _assign_folds(sequences, class_count)
    by_fold = np.array([counts[assignment == fold].sum(axis=0) for fold in range(FOLD_COUNT)])
    coverage = by_fold[by_fold < by_fold.sum(axis=0)].sum() / counts.sum()
    is_by_sequence = coverage >= _MIN_COVERAGE and by_fold.sum(axis=1).max() <= _MAX_FOLD_FRACTION * counts.sum()
    if not is_by_sequence:
        sequences = _split_by_labelled_rows(sequences, max(int(counts.sum()) // _FALLBACK_BLOCK_COUNT, 1))
        counts, assignment = _assign_folds(sequences, class_count)
    folds = [
        Fold(
            *(
                [sequences[index] for index in np.flatnonzero(mask).tolist()]
                for mask in (assignment != fold, assignment == fold)
            )
        )
        for fold in np.unique(assignment[assignment >= 0])
    ]
    return folds, bool(is_by_sequence)


def compute_mean_log_likelihood(parameters: Parameters, sequences: Sequence[LabelledSequence]) -> float:
    """Return the log-likelihood per step of the observations of `sequences` under `parameters`."""
    total = sum(filter_sequence(parameters, observations)[1].sum() for observations, _ in sequences)
    return float(total / count_steps(sequences))


def _assign_folds(sequences: Sequence[LabelledSequence], class_count: int) -> tuple[Integers, Integers]:
    """Each sequence's class counts, and its fold: the one with the least of its classes so far, or -1 if unlabelled."""
    counts = np.array([count_labels([sequence], class_count) for sequence in sequences])
    fractions = counts / np.maximum(counts.sum(axis=0), 1)
    assignment, by_fold = np.full(len(sequences), -1), np.zeros((FOLD_COUNT, class_count))
    for index in np.argsort(-fractions.sum(axis=1), kind="stable"):
        if counts[index].any():
            assignment[index] = np.argmin(by_fold @ (fractions[index] + 1e-9))
            by_fold[assignment[index]] += fractions[index]
    return counts, assignment


def _split_by_labelled_rows(sequences: Sequence[LabelledSequence], row_count: int) -> list[LabelledSequence]:
    """Contiguous blocks with at most `row_count` labelled rows each."""
    blocks: list[LabelledSequence] = []
    for observations, labels in sequences:
        starts = np.flatnonzero(labels >= 0)[row_count::row_count]
        blocks += zip(np.split(observations, starts), np.split(labels, starts), strict=True)
    return blocks
