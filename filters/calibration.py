"""Calibrates a generic model's class probabilities, by pooling them with those of two classifiers of single rows.

A dLCM treats every row as new evidence, so on real sensors its probabilities saturate. The calibrated probability is

    p(class) ~ (dLCM + floor) ** weights[0] * (logistic + floor) ** weights[1] * (trees + floor) ** weights[2]

The floor bounds what one member can veto, and weights that sum to less than 1 act as a temperature. The step is
stateless, so it gives the same result for one row and for a batch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.jit import kernel

PROBABILITY_FLOOR = 1e-3
MAX_Z_SCORE = 5.0
MAX_POOLING_WEIGHT = 5.0


class RowClassifiers(NamedTuple):
    """A logistic regression and boosted oblivious trees, in which all nodes of a level share one split."""

    center: Floats  # (columns,) the median, which also replaces a missing value
    scale: Floats  # (columns,)
    coefficients: Floats  # (columns + 1, classes) of the clipped z-scores, then the intercept
    split_columns: Integers  # (trees, depth, 2): a split tests their difference; index `columns` stands for zero
    thresholds: Floats  # (trees, depth)
    leaves: Floats  # (trees, 2 ** depth, classes) logits


class Calibration(NamedTuple):
    """The row classifiers, and the pooling weights (3,) for filtered and for smoothed probabilities."""

    classifiers: RowClassifiers
    live_weights: Floats
    hindsight_weights: Floats

    def apply(self, probabilities: Floats, values: Floats, live: bool) -> Floats:
        """Return the calibrated form of the dLCM's `probabilities` for the rows `values`."""
        evidence = stack_evidence(probabilities, compute_row_evidence(self.classifiers, values))
        return pool_evidence(evidence, self.live_weights if live else self.hindsight_weights)


def stack_evidence(probabilities: Floats, row_evidence: Floats) -> Floats:
    """Return the floored log-probabilities (3, rows, classes) of the dLCM's `probabilities` and of `row_evidence`."""
    return np.concatenate([np.log(probabilities + PROBABILITY_FLOOR)[None], row_evidence])


def pool_evidence(evidence: Floats, weights: Floats) -> Floats:
    """Return the probabilities (rows, classes) that the members' `evidence` gives under `weights`."""
    odds = np.exp((evidence * weights[:, None, None]).sum(axis=0))
    return odds / odds.sum(axis=1, keepdims=True)


@kernel
def compute_row_evidence(classifiers: RowClassifiers, values: Floats) -> Floats:
    """Return both `classifiers`' floored log-probabilities (2, rows, classes) for `values`.

    They are scaled by the fraction of the row that is present, so a row with missing values relies more on the dLCM.
    """
    row_count, column_count = values.shape
    tree_count, depth = classifiers.thresholds.shape
    class_count = classifiers.coefficients.shape[1]
    evidence, filled = np.zeros((2, row_count, class_count)), np.zeros(column_count + 1)
    for row in range(row_count):
        present_count = 0
        for column in range(column_count + 1):
            z_score = 1.0
            if column < column_count:
                is_present = not math.isnan(values[row, column])
                present_count += is_present
                filled[column] = values[row, column] if is_present else classifiers.center[column]
                z_score = (filled[column] - classifiers.center[column]) / classifiers.scale[column]
            z_score = min(max(z_score, -MAX_Z_SCORE), MAX_Z_SCORE)
            for code in range(class_count):
                evidence[0, row, code] += z_score * classifiers.coefficients[column, code]
        for tree in range(tree_count):
            leaf = 0
            for level in range(depth):
                first, second = classifiers.split_columns[tree, level, 0], classifiers.split_columns[tree, level, 1]
                leaf = 2 * leaf + (filled[first] - filled[second] > classifiers.thresholds[tree, level])
            for code in range(class_count):
                evidence[1, row, code] += classifiers.leaves[tree, leaf, code]
        for member in range(2):
            _convert_logits(evidence[member, row], present_count / column_count)
    return evidence


@kernel
def _convert_logits(logits: Floats, factor: float) -> None:
    """Replace `logits` with `factor` times the logarithm of their floored softmax."""
    max_logit, total = -math.inf, 0.0
    for logit in logits:
        max_logit = max(max_logit, logit)
    for code in range(len(logits)):
        logits[code] = math.exp(logits[code] - max_logit)
        total += logits[code]
    for code in range(len(logits)):
        logits[code] = factor * math.log(logits[code] / total + PROBABILITY_FLOOR)


def to_dict(calibration: Calibration) -> dict[str, Any]:
    """Convert `calibration` to lists, for a model file."""
    arrays = calibration._asdict() | calibration.classifiers._asdict()
    return {name: array.tolist() for name, array in arrays.items() if name != "classifiers"}


def from_dict(stored: dict[str, Any], column_count: int, class_count: int) -> Calibration:
    """Convert the `stored` lists back, and check them against the model's `column_count` and `class_count`."""
    try:
        arrays = {name: np.array(lists, np.float64) for name, lists in stored.items()}
        tree_count, depth = arrays["thresholds"].shape
    except KeyError, TypeError, ValueError:
        raise RigstateError("the model's calibration is incomplete or not numeric") from None
    shapes = {
        "center": (column_count,),
        "scale": (column_count,),
        "coefficients": (column_count + 1, class_count),
        "split_columns": (tree_count, depth, 2),
        "thresholds": (tree_count, depth),
        "leaves": (tree_count, 2**depth, class_count),
        "live_weights": (3,),
        "hindsight_weights": (3,),
    }
    weight_range = 0, MAX_POOLING_WEIGHT
    ranges = {
        "scale": (1e-100, 1e100),
        "split_columns": (0, column_count),
        "live_weights": weight_range,
        "hindsight_weights": weight_range,
    }
    for name, shape in shapes.items():
        array, (low, high) = arrays.get(name), ranges.get(name, (-1e100, 1e100))
        if array is None or array.shape != shape or not ((array >= low) & (array <= high)).all():
            raise RigstateError(f"the model's calibration needs {name} of shape {shape}, from {low:g} to {high:g}")
    arrays["split_columns"] = arrays["split_columns"].astype(np.int64)
    classifiers = RowClassifiers._make(arrays[name] for name in RowClassifiers._fields)
    return Calibration(classifiers, arrays["live_weights"], arrays["hindsight_weights"])
