"""Labels as a user would make them: a model's hindsight predictions, with some intervals corrected."""

from dataclasses import replace

import numpy as np

from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import ACTIVITIES, CONNECTION, DRILLING, OTHER
from rigstate.learners.scoring import compute_score


def label_with_predictions(model, log):
    """Return `log` labelled with the hindsight predictions of `model`."""
    return replace(log, labels=classify(model, log).activity.astype(np.int64), classes=ACTIVITIES)


def find_intervals(labels):
    """Return the (start, stop) rows of each run of equal `labels`."""
    starts = np.flatnonzero(np.diff(labels, prepend=-2))
    return list(zip(starts, [*starts[1:], len(labels)], strict=True))


def correct_at_random(log, rng):
    """Make 3 to 12 edits: merge an interval into a neighbour, relabel it, or move its start by up to 5 minutes."""
    labels, intervals = log.labels.copy(), find_intervals(log.labels)[1:-1]
    for index in rng.permutation(len(intervals))[: rng.integers(3, 13)]:
        start, stop = intervals[index]
        match rng.integers(4):
            case 0 | 1:
                labels[start:stop] = log.labels[rng.choice([start - 1, stop])]
            case 2:
                labels[start:stop] = rng.integers(len(ACTIVITIES)) if log.labels[start] == OTHER else OTHER
            case _:
                boundary = np.searchsorted(log.time, log.time[start] + rng.uniform(-300, 300))
                labels[boundary:start], labels[start:boundary] = log.labels[start], log.labels[start - 1]
    return replace(log, labels=labels)


def relabel_beside_connections(log, label=DRILLING, side="before"):
    """Give `label` to each interval of `other` on one `side` of a connection, as some companies' reports do."""
    labels = log.labels.copy()
    for start, stop in find_intervals(log.labels)[1:-1]:
        if log.labels[start] == OTHER and log.labels[stop if side == "before" else start - 1] == CONNECTION:
            labels[start:stop] = label
    return replace(log, labels=labels)


def score_logs(model, logs, live):
    """Return the pooled score of `model` on the labelled `logs`."""
    return compute_score([(log.time, log.labels, classify(model, log, live).activity) for log in logs], model.classes)
