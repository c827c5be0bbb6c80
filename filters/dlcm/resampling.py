"""Keeps N of many weighted particles without bias and without duplicates (Fearnhead and Clifford, 2003).

There is one threshold at which the probabilities min(1, weight / threshold) sum to N. A particle at or over it is kept
with its weight. The others are kept with that probability, by one systematic draw, and then weigh the threshold.
"""

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import leaf_kernel


@leaf_kernel
def resample(weights: Floats, draw: float, selected: Integers, selected_weights: Floats) -> int:
    """Fill `selected` with indices into `weights`, and `selected_weights` with their new weights.

    `draw` is uniform on [0, 1). Returns the number selected, which is less than there is room for only if fewer
    particles have any weight.
    """
    threshold, free_count = _find_threshold(weights, len(selected))
    count, remaining_weight = 0, draw * threshold
    for index, weight in enumerate(weights):
        if weight < threshold:
            remaining_weight -= weight
            if remaining_weight >= 0.0 or free_count == 0:
                continue
            remaining_weight += threshold
            free_count -= 1
        if weight > 0.0:
            selected[count], selected_weights[count] = index, max(weight, threshold)
            count += 1
    return count


@leaf_kernel
def _find_threshold(weights: Floats, capacity: int) -> tuple[float, int]:
    """Returns the threshold, and how many of the particles under it can be kept."""
    threshold, previous_count = float("inf"), -1
    while True:
        count_over, weight_under = 0, 0.0
        for weight in weights:
            count_over += weight >= threshold
            weight_under += weight if weight < threshold else 0.0
        if count_over <= previous_count or count_over == capacity or weight_under == 0.0:
            return threshold, capacity - count_over
        threshold, previous_count = weight_under / (capacity - count_over), count_over
