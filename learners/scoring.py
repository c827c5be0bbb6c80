"""Scores predictions against labels: frame by frame, and at each change of class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import UNKNOWN, append_unknown

type Run = tuple[Floats, Integers, Integers]
"""One log's times, labels and predictions. A frame labelled UNKNOWN is not scored; an UNKNOWN prediction is wrong."""


@dataclass(frozen=True, eq=False)
class Score:
    """The scores of some logs. One that is undefined, such as a delay where the labels never change, is NaN."""

    classes: tuple[str, ...]
    confusion: Integers  # (labelled class, predicted class) counts of frames; the last column is `unknown`
    delays: Floats  # (true changes,) seconds until the new class was predicted; NaN if it never was
    reported_changes: int

    @property
    def frames(self) -> int:
        """The number of scored frames."""
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        """The fraction of frames predicted correctly."""
        return float(self.confusion.trace()) / self.frames

    @property
    def unknown_fraction(self) -> float:
        """The fraction of frames predicted as unknown."""
        return float(self.confusion[:, UNKNOWN].sum()) / self.frames

    @property
    def f1(self) -> dict[str, float]:
        """The F1 of each class that occurs in the labels."""
        labelled, predicted = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return {
            name: float(2 * self.confusion[code, code] / (labelled[code] + predicted[code]))
            for code, name in enumerate(self.classes)
            if labelled[code]
        }

    @property
    def macro_f1(self) -> float:
        """The mean of `f1`."""
        return float(np.mean(list(self.f1.values())))

    @property
    def true_changes(self) -> int:
        """The number of changes of label."""
        return len(self.delays)

    @property
    def changes_per_true_change(self) -> float:
        """The number of changes of prediction for each change of label."""
        return self.reported_changes / self.true_changes if self.true_changes else np.nan

    @property
    def delay_median_s(self) -> float:
        """The median delay of the detected changes."""
        return self._compute_delay_percentile(50)

    @property
    def delay_p90_s(self) -> float:
        """The 90th percentile of the delay of the detected changes."""
        return self._compute_delay_percentile(90)

    @property
    def never_noticed_fraction(self) -> float:
        """The fraction of changes whose new class was never predicted."""
        return float(np.isnan(self.delays).mean()) if self.true_changes else np.nan

    def _compute_delay_percentile(self, percent: float) -> float:
        detected = self.delays[~np.isnan(self.delays)]
        return float(np.percentile(detected, percent)) if len(detected) else np.nan


def compute_score(runs: Iterable[Run], classes: tuple[str, ...]) -> Score:
    """Pool `runs`, whose codes index `classes`. Changes are counted between scored frames of one log."""
    confusion = np.zeros((len(classes), len(classes) + 1), np.int64)
    delays, reported_changes = [], 0
    for time, labels, predicted in runs:
        is_scored = labels != UNKNOWN
        time, labels, predicted = time[is_scored], labels[is_scored], predicted[is_scored]
        np.add.at(confusion, (labels, predicted), 1)
        delays.append(_compute_delays(time, labels, predicted))
        reported_changes += int(np.count_nonzero(np.diff(predicted)))
    if not confusion.any():
        raise RigstateError("no frame has a label, so there is nothing to score")
    return Score(classes, confusion, np.concatenate(delays), reported_changes)


def to_dict(result: Score) -> dict[str, Any]:
    """Convert `result` to the JSON values of `rigstate score`."""
    predicted_names = append_unknown(result.classes)
    return {
        "frames": result.frames,
        "accuracy": result.accuracy,
        "macro_f1": result.macro_f1,
        "f1": result.f1,
        "unknown_share": result.unknown_fraction,
        "confusion": {
            name: dict(zip(predicted_names, row, strict=True))
            for name, row in zip(result.classes, result.confusion.tolist(), strict=True)
        },
        "delay_median_s": result.delay_median_s,
        "delay_p90_s": result.delay_p90_s,
        "never_noticed_share": result.never_noticed_fraction,
        "true_changes": result.true_changes,
        "reported_changes": result.reported_changes,
        "changes_per_true_change": result.changes_per_true_change,
    }


def _compute_delays(time: Floats, labels: Integers, predicted: Integers) -> Floats:
    bounds = np.append(np.flatnonzero(np.diff(labels)) + 1, len(labels))
    starts, ends = bounds[:-1], bounds[1:]
    correct = np.append(np.flatnonzero(labels == predicted), len(labels))
    first_correct = correct[np.searchsorted(correct, starts)]
    return np.where(first_correct < ends, time.take(first_correct, mode="clip") - time[starts], np.nan)
