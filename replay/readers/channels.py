"""Selects each channel's column among its candidates, and describes the channels that have none."""

from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.mapped_arrays import get_column
from rigstate.filters.drilling.channels import ALL_CHANNELS, CHANNELS
from rigstate.filters.drilling.units import FOOT, get_unit_factor
from rigstate.replay.readers.columns import ColumnSource, ReadPlan
from rigstate.replay.readers.diagnostics import ReadNotes

_EFFECTS_OF_ABSENCE = {
    "bit_depth_m": "bit depth, and so tripping speed, is estimated",
    "hole_depth_m": "hole depth, and so footage, is estimated from bit depth",
    "block_position_m": "connections and stands are less certain",
    "hookload_kn": "time in slips is not measured",
    "rotary_speed_rpm": "rotating and sliding are not told apart",
}


def select_channel_columns(plan: ReadPlan, values: Floats, notes: ReadNotes) -> dict[str, int]:
    """Return the index in `values` of the best source in `plan` for each channel. Substitutions go in `notes`."""
    candidates: dict[str, list[int]] = {}
    for index, source in enumerate(plan.sources):
        if source.target in (ALL_CHANNELS if plan.is_rig_log else CHANNELS):
            candidates.setdefault(source.target, []).append(index)
    return {channel: _select_column(indices, plan.sources, values, notes) for channel, indices in candidates.items()}


def get_unit_system(sources: Sequence[ColumnSource]) -> str:
    """Return "field" if the first depth among `sources` is in feet, and else "metric"."""
    factors = (get_unit_factor(source.target, source.unit) for source in sources if source.target in CHANNELS[:2])
    return "field" if next(factors, None) == FOOT else "metric"


def describe_missing_channels(channels: Sequence[str]) -> str:
    """Return the note for `channels` that no column supplies, with the effect on the results."""
    effects = [_EFFECTS_OF_ABSENCE[channel] for channel in channels if channel in _EFFECTS_OF_ABSENCE]
    if set(CHANNELS[:2]) <= set(channels):
        effects[:2] = ["with no depth, footage and tripping speed are not measured"]
    effect = f": {'; '.join(effects)}" if effects else ""
    return f"No column gives {', '.join(channels)}{effect}. --map names a column"


def _select_column(indices: list[int], sources: Sequence[ColumnSource], values: Floats, notes: ReadNotes) -> int:
    """Return the first column that varies, and whose unit is not of another quantity."""
    if len(indices) == 1:
        return indices[0]

    def score_column(index: int) -> tuple[bool, bool, bool]:
        target, _, unit, _ = sources[index]
        readings = get_column(values, index)
        low, high = np.fmin.reduce(readings), np.fmax.reduce(readings)
        return not unit or get_unit_factor(target, unit) is not None, bool(high > low), not np.isnan(high)

    best = max(indices, key=score_column)
    if best != indices[0]:
        notes.add_note(
            f"Column {sources[best].heading!r} is used, as {sources[indices[0]].heading!r} is dead or unusable"
        )
    return best
