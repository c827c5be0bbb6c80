"""Local corrections of a rig model: in a few balls of feature space, one predicted class is replaced with another.

Outside the balls the model's probabilities are exactly what they were, so a correction cannot affect unlike situations.
A situation that looks the same can mean something else on another rig, so a correction also applies only within a
range of the travelling block's weight, which identifies a rig from its data. That weight is the last feature.
"""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError

_MISSING_FEATURE = -3.0  # features lie in about (-1, 1), so a missing one is far from every present one
_EDGE_WIDTH = (
    0.4  # of the radius; over it the transferred fraction falls from 1 to 0, so that predictions do not flicker
)
_MAX_CHUNK_SIZE = 1 << 20  # array elements


class Correction(NamedTuple):
    """Moves the probability of class `source` to `target`, for steps in any ball whose likeliest class is `source`."""

    live: bool  # whether it applies to the live or to the hindsight features
    source: int
    target: int
    centers: Floats  # (balls, features - 1)
    radii: Floats  # (balls,)
    block_weight_range_kn: tuple[float, float]  # (0, 0) for a rig whose block weight is unknown


class StoredCorrection(msgspec.Struct):
    """A `Correction` as a model file holds it."""

    live: bool
    source: int
    target: int
    centers: list[list[float]]
    radii: Annotated[list[Annotated[float, msgspec.Meta(gt=0)]], msgspec.Meta(min_length=1)]
    block_weight_range_kn: tuple[float, float]


def convert_to_points(features: Floats) -> Floats:
    """Return `features` as points of the space that the balls lie in."""
    return np.where(np.isnan(features), _MISSING_FEATURE, features)[:, :-1]


def get_block_weights(features: Floats) -> Floats:
    """Return the block weight in each row of `features`, or 0 where it is unknown."""
    return np.nan_to_num(features[:, -1])


def apply_corrections(corrections: Iterable[Correction], probabilities: Floats, features: Floats) -> Floats:
    """Return a copy of the steps' `probabilities` with `corrections` applied in order, given the steps' `features`."""
    probabilities, block_weights = probabilities.copy(), get_block_weights(features)
    for _, source, target, centers, radii, (min_weight, max_weight) in corrections:
        matching = np.flatnonzero(
            (probabilities.argmax(axis=1) == source) & (block_weights >= min_weight) & (block_weights <= max_weight)
        )
        chunk_length = max(_MAX_CHUNK_SIZE // centers.size, 1)
        for start in range(0, len(matching), chunk_length):
            rows = matching[start : start + chunk_length]
            offsets = convert_to_points(features[rows])[:, None] - centers
            relative_distance = (np.sqrt(np.einsum("rbf,rbf->rb", offsets, offsets)) / radii).min(axis=1)
            moved = probabilities[rows, source] * np.clip(0.5 + (1 - relative_distance) / _EDGE_WIDTH, 0.0, 1.0)
            probabilities[rows, source] -= moved
            probabilities[rows, target] += moved
    return probabilities


def to_stored(correction: Correction) -> StoredCorrection:
    """Convert `correction` for a model file."""
    live, source, target, centers, radii, weight_range = correction
    return StoredCorrection(live, source, target, centers.tolist(), radii.tolist(), weight_range)


def from_stored(stored: StoredCorrection, feature_count: int, class_count: int) -> Correction:
    """Convert `stored` back, and check it against the model's `feature_count` and `class_count`."""
    has_shape = list(map(len, stored.centers)) == [feature_count - 1] * len(stored.radii)
    if not (has_shape and feature_count > 1 and 0 <= stored.source < class_count and 0 <= stored.target < class_count):
        raise RigstateError("a correction in the model does not match its classes and features")
    return Correction(
        stored.live,
        stored.source,
        stored.target,
        np.array(stored.centers),
        np.array(stored.radii),
        stored.block_weight_range_kn,
    )
