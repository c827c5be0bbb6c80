"""Fills the periods in which a channel's preferred column is empty from another column of the same channel."""

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.columns import ColumnSource
from rigstate.replay.readers.diagnostics import ReadNotes, format_time
from rigstate.replay.readers.units.evidence import MIN_OBSERVATIONS, measure_high_reading
from rigstate.replay.readers.units.physics import MAX_READINGS

MIN_GAP_S = 60.0
MIN_GAP_PERIODS = 5  # so that the rows between a slow sensor's samples are no gap
MAX_DISAGREEMENT = 1.25  # ratio between two sensors of one channel
MAX_LEVEL_RATIO = 1.5  # between two columns that never overlap, for them to share an unstated unit


def fill_gaps(
    readings: Floats,
    source: ColumnSource,
    fallback_readings: Floats,
    fallback: ColumnSource,
    time: Floats,
    owners: Integers,
    notes: ReadNotes,
) -> ColumnSource | None:
    """Fill the gaps in the converted `readings` of `source` in place, from the unconverted ones of `fallback`.

    `time` and `owners` are those of each row. Return `fallback` with its unit if it was used, and say so in `notes`.
    """
    is_available = np.isnan(readings) & ~np.isnan(fallback_readings)
    if not is_available.any() or not np.fmax.reduce(fallback_readings) > np.fmin.reduce(fallback_readings):
        return None
    for owner in np.unique(owners[is_available]):
        rows = owners == owner
        is_available[rows] &= _find_gaps(time[rows], ~np.isnan(readings[rows]))
    if not is_available.any():
        return None
    start, end = map(format_time, np.percentile(time[is_available], (0, 100)))
    period = f"between {start} and {end}"
    unit = fallback.unit or source.unit
    factor = get_unit_factor(source.target, unit)
    if not factor or not _is_same_signal(readings, fallback_readings * factor, source.target, bool(fallback.unit)):
        notes.add_note(
            f"Column {source.heading!r} has gaps {period}; {fallback.heading!r} does not fill them, as it may be "
            "another measurement or in another unit"
        )
        return None
    readings[is_available] = fallback_readings[is_available] * factor
    notes.add_note(
        f"Column {fallback.heading!r} gives {source.target} where {source.heading!r} is empty: "
        f"{np.count_nonzero(is_available):,} readings {period}"
    )
    return fallback._replace(unit=unit)


def _find_gaps(time: Floats, has_reading: Booleans) -> Booleans:
    """Return a mask of the rows that lie in a long interval without a reading."""
    sampled = np.unique(time[has_reading])
    if len(sampled) < 2:
        return ~has_reading
    bounds = np.concatenate([[time.min()], sampled, [time.max()]])
    is_long = np.diff(bounds) > max(MIN_GAP_S, MIN_GAP_PERIODS * np.median(np.diff(sampled)))
    return is_long[sampled.searchsorted(time)] & is_long[sampled.searchsorted(time, side="right")]


def _is_same_signal(readings: Floats, others: Floats, channel: str, is_unit_stated: bool) -> bool:
    high, other_high = measure_high_reading(readings), measure_high_reading(others)
    if other_high > MAX_READINGS[channel]:
        return False
    overlap = (readings > high / 4) & ~np.isnan(others)
    if np.count_nonzero(overlap) >= MIN_OBSERVATIONS:
        return bool(1 / MAX_DISAGREEMENT <= np.median(others[overlap] / readings[overlap]) <= MAX_DISAGREEMENT)
    return is_unit_stated or high / MAX_LEVEL_RATIO <= other_high <= high * MAX_LEVEL_RATIO
