"""Fits the parts of a `Calibration`: the row classifiers on training rows, and the weights on validation rows."""

from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.calibration import MAX_POOLING_WEIGHT, MAX_Z_SCORE, RowClassifiers, pool_evidence
from rigstate.learners.boosting import fit_trees
from rigstate.learners.dlcm.training_set import LabelledSequence

_MAX_CELLS = 1_000_000  # rows x columns of the sample that the row classifiers are fitted to
_MIN_ROWS, _MAX_ROWS = 5000, 100_000
_MIN_PAIR_CORRELATION, _MAX_PAIR_SCALE_RATIO = 0.7, 2.0
_PRIOR_WEIGHTS = np.array([0.3, 0.3, 0.3])
_PRIOR_STRENGTH = 0.005  # nats per squared unit of weight
_MIN_DLCM_WEIGHT = 0.01  # so that the dLCM still ranks the classes of a row with no values


def fit_row_classifiers(sequences: Sequence[LabelledSequence], class_count: int, seed: int) -> RowClassifiers:
    """Fit both row classifiers to a sample, drawn from `seed`, of the labelled rows of `sequences`."""
    rng = np.random.default_rng(seed)
    values, labels = (np.concatenate(arrays) for arrays in zip(*sequences, strict=True))
    rows = rng.permutation(np.flatnonzero(labels >= 0))[: np.clip(_MAX_CELLS // values.shape[1], _MIN_ROWS, _MAX_ROWS)]
    values, labels = values[rows], labels[rows]
    center = np.ma.median(np.ma.masked_invalid(values), axis=0).filled(0.0)
    values = np.where(np.isnan(values), center, values)
    winsorized = values.clip(*np.quantile(values, [0.002, 0.998], axis=0))
    scale = np.where(np.ptp(winsorized, axis=0) > 0, winsorized.std(axis=0), values.std(axis=0))
    scale[np.ptp(values, axis=0) == 0] = 1.0
    z_scores = np.clip((values - center) / scale, -MAX_Z_SCORE, MAX_Z_SCORE)

    column_count = values.shape[1]
    pairs = np.array(
        [*((column, column_count) for column in range(column_count)), *_find_similar_pairs(z_scores, scale)]
    )
    padded = np.pad(values, ((0, 0), (0, 1)))
    splits, thresholds, leaves = fit_trees(padded[:, pairs[:, 0]] - padded[:, pairs[:, 1]], labels, class_count, rng)
    coefficients = _fit_logistic_regression(z_scores, labels, class_count)
    return RowClassifiers(center, scale, coefficients, pairs[splits], thresholds, leaves)


def fit_pooling_weights(evidence: Floats, labels: Integers) -> Floats:
    """Return the weights that minimize the log loss of held-out `evidence` (3, rows, classes) against `labels`."""
    from scipy.optimize import minimize

    targets = labels[:, None] == np.arange(evidence.shape[2])

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        probabilities, deviation = pool_evidence(evidence, weights), weights - _PRIOR_WEIGHTS
        loss = -np.log(probabilities[targets]).mean() + _PRIOR_STRENGTH * deviation @ deviation
        gradient = np.tensordot(evidence, probabilities - targets) / len(labels) + 2 * _PRIOR_STRENGTH * deviation
        return loss, gradient

    bounds = [(minimum, MAX_POOLING_WEIGHT) for minimum in (_MIN_DLCM_WEIGHT, 0.0, 0.0)]
    return minimize(compute_loss, _PRIOR_WEIGHTS, jac=True, bounds=bounds).x


def _find_similar_pairs(z_scores: Floats, scale: Floats) -> list[tuple[int, int]]:
    """Pairs of columns that seem to measure one quantity, such as inlet and outlet pressure.

    Their difference is often the signal, and splits on single columns cannot represent it.
    """
    centered = z_scores - z_scores.mean(axis=0)
    normalized = centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-12)
    correlation = np.triu(normalized.T @ normalized, 1)
    correlation[np.abs(np.log(scale[:, None] / scale)) > np.log(_MAX_PAIR_SCALE_RATIO)] = 0.0
    strongest = np.argsort(-correlation, axis=None, kind="stable")[: len(scale)]
    return [divmod(int(index), len(scale)) for index in strongest if correlation.flat[index] > _MIN_PAIR_CORRELATION]


def _fit_logistic_regression(z_scores: Floats, labels: Integers, class_count: int) -> Floats:
    """The coefficients (columns + 1, classes) of the maximum posterior under a standard normal prior."""
    from scipy.optimize import minimize

    design = np.vstack([z_scores.T, np.ones(len(labels))])
    targets = np.arange(class_count)[:, None] == labels

    def compute_loss(flat: Floats) -> tuple[float, Floats]:
        logits = flat.reshape(-1, class_count).T @ design
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        loss = np.log(totals).sum() - np.vdot(logits, targets) + flat @ flat / 2
        return loss / len(labels), ((design @ (odds / totals - targets).T).ravel() + flat) / len(labels)

    result = minimize(
        compute_loss, np.zeros(len(design) * class_count), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    return result.x.reshape(-1, class_count)
