"""The classifier's output for each frame."""

from typing import NamedTuple

from rigstate.core.arrays import Booleans, Floats, Integers

PROBABILITY_DECIMALS = 7  # as published and as written to files


class Predictions(NamedTuple):
    """One row for each frame. A generic model leaves the state unknown and the depths NaN."""

    activity: Integers  # (frames,) int16 index into the model's classes, or UNKNOWN
    state: Integers  # (frames,) int8 index into STATES, or UNKNOWN
    probabilities: Floats  # (frames, classes)
    log_likelihood: Floats  # (frames,) predictive; NaN where the filter took no step
    missing_channels: Integers  # (frames,) int16 bit mask of absent or dead channels; see `get_channel_names`
    bit_depth_m: Floats  # (frames,) as tracked: without spikes, and from the block where no sensor gives it
    hole_depth_m: Floats  # (frames,) as tracked

    def select_rows(self, rows: slice | Booleans | Integers) -> Predictions:
        """Return the predictions of the frames `rows`."""
        return Predictions._make(column[rows] for column in self)
