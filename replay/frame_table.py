"""The table with a row for each frame, which `replay --out` writes in chunks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rigstate.core.arrays import Floats, Integers
from rigstate.core.arrow import from_codes, from_numpy, from_seconds
from rigstate.core.mapped_arrays import iterate_slices
from rigstate.filters.drilling.activities import STATES, append_unknown
from rigstate.filters.predictions import PROBABILITY_DECIMALS

type Columns = dict[str, pa.Array]

_FRAMES_PER_CHUNK = 1 << 17


class FramePredictions(NamedTuple):
    """The prediction for each frame of one log."""

    rig: str
    time: Floats
    activity: Integers
    state: Integers
    probabilities: Floats

    def select_rows(self, rows: slice) -> FramePredictions:
        """Return the predictions of the frames `rows`."""
        return FramePredictions(
            self.rig, self.time[rows], self.activity[rows], self.state[rows], self.probabilities[rows]
        )

    def iterate_chunks(self) -> Iterator[FramePredictions]:
        """Yield consecutive chunks that each fit in memory."""
        return map(self.select_rows, iterate_slices(*self[1:], rows=_FRAMES_PER_CHUNK))


def iterate_frame_chunks(frames: FramePredictions, classes: tuple[str, ...]) -> Iterator[Columns]:
    """Yield the table of `frames`, whose activities index `classes`, in chunks."""
    for chunk in frames.iterate_chunks():
        probabilities = zip(classes, chunk.probabilities.T, strict=True)
        yield {
            "time": from_seconds(chunk.time),
            "rig": repeat_text(chunk.rig, len(chunk.time)),
            "activity": from_codes(chunk.activity, append_unknown(classes)),
            "state": from_codes(chunk.state, append_unknown(STATES)),
            **{f"p_{name}": round_column(column, PROBABILITY_DECIMALS) for name, column in probabilities},
        }


def repeat_text(text: str, row_count: int) -> pa.Array:
    """Return a column that holds `text` in each of `row_count` rows."""
    return from_codes(np.zeros(row_count, np.int8), [text])


def round_column(values: np.ndarray, decimals: int = 2) -> pa.Array:
    """Return a column of `values` rounded to `decimals`, with a null for each that is not finite."""
    return from_numpy(np.round(values, decimals), ~np.isfinite(values))
