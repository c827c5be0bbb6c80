"""Stochastic gradient boosting of oblivious trees, with the softmax loss and a vector of logits in each leaf."""

import numpy as np
from numpy.typing import NDArray

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel

TREE_COUNT, DEPTH = 200, 7  # a node index must fit in a byte

_LEARNING_RATE = 0.15
_L2_PENALTY = 3.0
_MAX_ROWS_PER_TREE = 15_000
_MAX_INPUTS_PER_TREE = 24
_SAMPLE_FRACTION = 0.7  # of the rows, and of the inputs
_BIN_COUNT = 256
_BIN_STRIDE = 8  # a level tests every 8th threshold from a random offset, so all are reachable at an 8th of the cost


def fit_trees(
    inputs: Floats, labels: Integers, class_count: int, rng: np.random.Generator
) -> tuple[Integers, Floats, Floats]:
    """Fit trees to finite `inputs` (rows, inputs) and their `labels`.

    Returns each level's input index and threshold, both (trees, depth), and the leaves (trees, 2 ** depth, classes).
    """
    row_count, input_count = inputs.shape
    edges = np.quantile(inputs, np.arange(1, _BIN_COUNT + 1) / _BIN_COUNT, axis=0).T
    bins = np.array([np.searchsorted(*pair) for pair in zip(edges, inputs.T, strict=True)], np.uint8)
    splits, thresholds = np.zeros((TREE_COUNT, DEPTH), np.int64), np.zeros((TREE_COUNT, DEPTH))
    leaves, logits = np.zeros((TREE_COUNT, 2**DEPTH, class_count)), np.zeros((row_count, class_count))
    for tree in range(TREE_COUNT):
        rows = np.sort(_sample_indices(row_count, _MAX_ROWS_PER_TREE, rng))
        candidates = _sample_indices(input_count, _MAX_INPUTS_PER_TREE, rng)
        probabilities = np.exp(logits[rows] - logits[rows].max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        residuals = (labels[rows, None] == np.arange(class_count)) - probabilities
        derivatives = np.hstack([residuals, probabilities * (1 - probabilities)])
        sampled_bins = np.ascontiguousarray(bins[np.ix_(candidates, rows)])

        nodes = np.zeros(row_count, np.uint8)
        for level, offset in enumerate(rng.integers(_BIN_STRIDE, size=DEPTH)):
            candidate, last_bin = _find_best_split(sampled_bins, nodes[rows], 2**level, derivatives, offset)
            splits[tree, level] = split = candidates[candidate]
            thresholds[tree, level] = edges[split, last_bin]
            nodes = 2 * nodes + (bins[split] > last_bin)
        sums = np.column_stack([np.bincount(nodes[rows], column, 2**DEPTH) for column in derivatives.T])
        leaves[tree] = np.round(_LEARNING_RATE * sums[:, :class_count] / (sums[:, class_count:] + _L2_PENALTY), 4)
        logits += leaves[tree].take(nodes, axis=0)
    return splits, thresholds, leaves


def _sample_indices(count: int, max_count: int, rng: np.random.Generator) -> Integers:
    return rng.choice(count, min(int(np.ceil(_SAMPLE_FRACTION * count)), max_count), replace=False)


@kernel
def _find_best_split(
    bins: NDArray[np.uint8], nodes: NDArray[np.uint8], node_count: int, derivatives: Floats, offset: int
) -> tuple[int, int]:
    """Return the row of `bins` (inputs, rows), and the last bin on the left side, that most reduce the loss.

    `derivatives` is (rows, 2 x classes): the negative gradients, then the diagonal of the Hessian.
    """
    class_count, group_count = derivatives.shape[1] // 2, _BIN_COUNT // _BIN_STRIDE + 1
    best_gain, best_split = -1.0, (0, 0)
    for index in range(len(bins)):
        sums = np.zeros((group_count, node_count, 2 * class_count))
        for row in range(len(nodes)):
            row_group, row_node = np.uintp((bins[index, row] + offset) // _BIN_STRIDE), nodes[row]
            for column in range(2 * class_count):
                sums[row_group, row_node, column] += derivatives[row, column]
        for group in range(1, group_count):
            for node in range(node_count):
                for column in range(2 * class_count):
                    sums[group, node, column] += sums[group - 1, node, column]
        for group in range(group_count - 1):
            gain = 0.0
            for node in range(node_count):
                for code in range(class_count):
                    gradient, hessian = sums[group, node, code], sums[group, node, class_count + code]
                    gain += gradient**2 / (hessian + _L2_PENALTY)
                    gradient, hessian = sums[-1, node, code] - gradient, sums[-1, node, class_count + code] - hessian
                    gain += gradient**2 / (hessian + _L2_PENALTY)
            if gain > best_gain:
                best_gain, best_split = gain, (index, (group + 1) * _BIN_STRIDE - 1 - offset)
    return best_split
