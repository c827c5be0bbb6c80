"""Infers the units of the optional channels from those of the others."""

from collections.abc import Mapping

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.drilling.channels import ALL_CHANNELS, FLOW, FLOW_OUT, PIT_VOLUME
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.units.evidence import measure_high_reading
from rigstate.replay.readers.units.physics import MAX_READINGS

_PIT_VOLUME_RANGE = (10.0, 800.0)  # m3, of an active system
_RETURN_RATIO_RANGE = (0.6, 1.6)  # of flow out to flow in


def infer_optional_unit(channel: str, sample: Floats, units: Mapping[str, str]) -> str | None:
    """Return the unit of the optional `channel`, or None if it is in doubt.

    `sample` has a column for each of `ALL_CHANNELS`, and `units` has the units that are known.
    """
    index, flow_unit = ALL_CHANNELS.index(channel), units.get(ALL_CHANNELS[FLOW])
    high = measure_high_reading(sample[:, index])
    if flow_unit is None or not (flow := measure_high_reading(sample[:, FLOW])):
        return None  # a column called `Flow` may then be the flow in
    if index == PIT_VOLUME:
        is_field = get_unit_factor(ALL_CHANNELS[FLOW], flow_unit) in map(_get_flow_factor, ("gal/min", "bbl/min"))
        unit = "bbl" if is_field else "m3"
        return (
            unit
            if _PIT_VOLUME_RANGE[0] <= high * (get_unit_factor(channel, unit) or 1) <= _PIT_VOLUME_RANGE[1]
            else None
        )
    if index == FLOW_OUT:
        is_pumping = (sample[:, FLOW] > flow / 2) & ~np.isnan(sample[:, index])
        ratio = np.median(sample[is_pumping, index] / sample[is_pumping, FLOW]) if is_pumping.any() else 0
        return flow_unit if _RETURN_RATIO_RANGE[0] <= ratio <= _RETURN_RATIO_RANGE[1] else None
    return "%" if high <= MAX_READINGS[channel] else None


def _get_flow_factor(unit: str) -> float | None:
    return get_unit_factor(ALL_CHANNELS[FLOW], unit)
