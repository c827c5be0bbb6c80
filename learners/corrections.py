"""Finds local corrections: balls of feature space in which the labels consistently overrule a model's prediction.

The balls of each (predicted, labelled) pair of classes are chosen by greedy set cover. An *episode* is a run of
overruled steps, and only a correction that recurs in several episodes is learned.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.corrections import Correction, convert_to_points, get_block_weights
from rigstate.filters.drilling.activities import OTHER

# Unrelated edits of a short log can agree by chance. `other` is only what no activity claims, so overruling it takes
# less evidence than overruling an activity, which can erase that activity.
MIN_EPISODES_OF_OTHER, MIN_EPISODES_OF_ACTIVITY = 4, 8
EPISODE_GAP_S = 600.0

_RADII = np.array([0.1, 0.2, 0.3, 0.45, 0.6])
_MIN_PRECISION = 0.8
_MAX_EPISODE_FRACTION = 0.6  # of a ball's overruled steps; else one long episode would carry a few stray ones
_MIN_EPISODES_PER_BALL, _MIN_STEPS_PER_EPISODE = 3, 2
_MIN_GAIN, _MIN_GAIN_FRACTION = 5, 0.01  # steps, and fraction of the pair's overruled steps
_BLOCK_WEIGHT_TOLERANCE = 0.1
_MAX_BALL_COUNT = 24
_MAX_CENTER_COUNT, _MAX_SAMPLE_SIZE = 200, 5000


class Steps(NamedTuple):
    """The filter's steps over some logs, in one mode: live or hindsight."""

    timestamps: Floats  # increasing; consecutive logs are over `EPISODE_GAP_S` apart
    features: Floats
    probabilities: Floats
    labels: Integers
    is_overruled: Booleans

    def select(self, mask: Booleans) -> Steps:
        """Return the steps in `mask`."""
        return Steps._make(array[mask] for array in self)


def find_episode_starts(steps: Steps, indices: Integers) -> Booleans:
    """Return which of the overruled `steps` at `indices` begin an episode. A gap in the data does not end one."""
    is_separate = (np.diff(steps.timestamps[indices]) > EPISODE_GAP_S) & (np.diff(indices) > 1)
    return np.append(True, is_separate)


def find_corrections(steps: Steps, live: bool, seed: int, is_subsample: bool = False) -> Iterator[Correction]:
    """Yield the corrections that recur in `steps` of the mode `live`, with candidate centers drawn from `seed`.

    If `is_subsample`, the steps are the training part of a fold, and fewer episodes are required.
    """
    rng, predicted = np.random.default_rng(seed), steps.probabilities.argmax(axis=1)
    is_overruled = steps.is_overruled & (steps.labels >= 0) & (predicted != steps.labels)
    min_count_per_ball = _MIN_EPISODES_PER_BALL - is_subsample
    for source, target in np.unique(np.column_stack([predicted, steps.labels])[is_overruled], axis=0).tolist():
        relabelled = np.flatnonzero(steps.is_overruled & (steps.labels == target))
        is_positive = predicted[relabelled] == source
        positives = relabelled[is_positive]
        negatives = np.flatnonzero((predicted == source) & (steps.labels >= 0) & (steps.labels != target))
        episodes = np.cumsum(find_episode_starts(steps, relabelled))[is_positive]
        min_count = (MIN_EPISODES_OF_OTHER if source == OTHER else MIN_EPISODES_OF_ACTIVITY) * (
            0.75 if is_subsample else 1
        )
        if len(np.unique(episodes)) < min_count:
            continue
        balls = list(
            _cover_positives(steps.features[positives], episodes, steps.features[negatives], min_count_per_ball, rng)
        )
        if balls:
            centers, radii, has_episode = map(np.array, zip(*balls, strict=True))
            if has_episode.any(axis=0).sum() >= min_count:
                yield Correction(live, source, target, centers, radii, _find_weight_range(steps.features[positives]))


def _find_weight_range(features: Floats) -> tuple[float, float]:
    """The block weights of the rigs that most of these steps come from, widened for the error of the estimate."""
    weights = get_block_weights(features)
    known = weights[weights != 0]
    if len(known) < len(weights) / 2:
        return 0.0, 0.0
    low, high = np.quantile(known, [0.05, 0.95])
    return float(low - _BLOCK_WEIGHT_TOLERANCE * abs(low)), float(high + _BLOCK_WEIGHT_TOLERANCE * abs(high))


def _cover_positives(
    positives: Floats, episodes: Integers, negatives: Floats, min_episode_count: int, rng: np.random.Generator
) -> Iterator[tuple[Floats, float, Booleans]]:
    """Balls with many of the feature rows `positives` and few `negatives`: center, radius, and the episodes in each."""
    positive_stride, negative_stride = (len(rows) // _MAX_SAMPLE_SIZE + 1 for rows in (positives, negatives))
    centers = convert_to_points(positives[rng.permutation(len(positives))[:_MAX_CENTER_COUNT]]).round(4)
    has_positive = _compute_membership(centers, positives[::positive_stride])
    has_negative = _compute_membership(centers, negatives[::negative_stride])
    negative_weight = negative_stride / positive_stride

    starts = np.unique(episodes[::positive_stride], return_index=True)[1]
    by_episode = np.add.reduceat(has_positive, starts, axis=1, dtype=np.int64)
    positive_counts, negative_counts = by_episode.sum(axis=1), negative_weight * has_negative.sum(axis=1)
    max_episode_fraction = _MAX_EPISODE_FRACTION * _MIN_EPISODES_PER_BALL / min_episode_count
    [balls] = np.nonzero(
        (positive_counts >= _MIN_PRECISION * (positive_counts + negative_counts))
        & ((by_episode >= _MIN_STEPS_PER_EPISODE).sum(axis=1) >= min_episode_count)
        & (by_episode.max(axis=1) <= max_episode_fraction * positive_counts)
    )
    min_gain = max(_MIN_GAIN, _MIN_GAIN_FRACTION * has_positive.shape[1])
    has_positive, has_negative = has_positive[balls], has_negative[balls]
    for _ in range(min(_MAX_BALL_COUNT, len(balls))):
        gains = has_positive.sum(axis=1) - 2 * negative_weight * has_negative.sum(axis=1)
        if gains[best := gains.argmax()] < min_gain:  # a tie goes to the smallest radius
            return
        radius_index, center_index = divmod(balls[best], len(centers))
        yield centers[center_index], _RADII[radius_index], by_episode[balls[best]] >= _MIN_STEPS_PER_EPISODE
        has_positive, has_negative = has_positive[:, ~has_positive[best]], has_negative[:, ~has_negative[best]]


def _compute_membership(centers: Floats, features: Floats) -> Booleans:
    """(radii x centers, steps): whether each ball holds each row of `features`."""
    points = convert_to_points(features)
    squared_distances = (centers**2).sum(axis=1)[:, None] - 2 * centers @ points.T + (points**2).sum(axis=1)
    return np.concatenate([squared_distances <= radius**2 for radius in _RADII])
