"""Cuts a stream into overlapping windows, so that a backward pass needs the same memory however long the stream is.

The forward pass runs on unbroken. A backward pass starts at the end of a window, whose last part is only lookahead:
its results come from the next window.
"""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from rigstate.core.arrays import Floats

MAX_WINDOW_BYTES = 128 << 20  # of forward beliefs, unless the shortest window takes more
MIN_WINDOW_STEPS, MAX_WINDOW_STEPS = 128, 4096  # without the lookahead
MIN_LOOKAHEAD_STEPS = 64


class _HasBeliefs(Protocol):
    @property
    def beliefs(self) -> Floats: ...


def iterate_windows[Traced: _HasBeliefs](
    step_count: int, width: int, trace: Callable[[slice, Floats], Traced]
) -> Iterator[tuple[slice, Traced]]:
    """Yield each window's own steps out of `step_count`, and its trace over those and the lookahead.

    `trace` takes the steps and the belief before them, which has `width` numbers.
    """
    length = min(max(MAX_WINDOW_BYTES // (8 * width), MIN_WINDOW_STEPS), MAX_WINDOW_STEPS)
    lookahead = max(length // 8, MIN_LOOKAHEAD_STEPS)
    belief = np.zeros(width)
    for start in range(0, step_count, length):
        stop = min(start + length, step_count)
        traced = trace(slice(start, stop + lookahead), belief)
        belief = traced.beliefs[stop - start - 1].copy()
        yield slice(start, stop), traced
