"""Which detectors a rig's channels can support."""

import numpy as np

from rigstate.core.arrays import Booleans
from rigstate.core.records import Records
from rigstate.filters.drilling.channels import (
    ALL_CHANNELS,
    BIT_DEPTH,
    BLOCK_POSITION,
    FLOW,
    HOOKLOAD,
    PIT_VOLUME,
    PRESSURE,
    ROTARY_SPEED,
    TORQUE,
)
from rigstate.filters.drilling.warnings.kinds import WARNING_KINDS

CHANNEL_TIMEOUT_S = 600.0

_DRAG = ((HOOKLOAD,), (BLOCK_POSITION, BIT_DEPTH))
_HYDRAULICS = ((PRESSURE,), (FLOW,))
_PITS = ((PIT_VOLUME,), (FLOW, PRESSURE))
_REQUIREMENTS = (_DRAG, _DRAG, ((TORQUE,), (ROTARY_SPEED,)), _HYDRAULICS, _DRAG, _HYDRAULICS, _PITS, _PITS)
"""By kind: groups of channels, of each of which the detector needs one."""


def find_inactive_detectors(states: Records) -> Booleans:
    """Return (rigs, kinds), true for a detector that is turned off or misses a channel."""
    available = _find_available_channels(states, CHANNEL_TIMEOUT_S)
    supported = [np.all([available[:, group].any(axis=1) for group in groups], axis=0) for groups in _REQUIREMENTS]
    return ~np.column_stack(supported) | _unpack_mask(states["disabled_mask"], len(WARNING_KINDS))


def explain_inactive_detectors(states: Records, rig_index: int, max_age_s: float) -> dict[str, str]:
    """Return the reason why each inactive detector of row `rig_index` of `states` is so, by kind.

    A channel is missing if its last value is over `max_age_s` old.
    """
    available = _find_available_channels(states[rig_index : rig_index + 1], max_age_s)[0]
    reasons = {}
    for index, (kind, groups) in enumerate(zip(WARNING_KINDS, _REQUIREMENTS, strict=True)):
        missing = [" or ".join(ALL_CHANNELS[c] for c in group) for group in groups if not available[list(group)].any()]
        if states["disabled_mask"][rig_index] >> index & 1:
            reasons[kind] = "turned off"
        elif missing:
            reasons[kind] = "no " + " and no ".join(missing)
    return reasons


def _find_available_channels(states: Records, max_age_s: float) -> Booleans:
    readings = states["readings"]
    is_recent = states["context"]["timestamp"][:, None] - readings["received_at"] <= max_age_s
    # Drilling moves every channel that a detector needs, so one that has still read only zero is dead.
    masks = np.where(states["context"]["has_drilled"], readings["nonzero_mask"], readings["received_mask"])
    return is_recent & _unpack_mask(masks, len(ALL_CHANNELS))


def _unpack_mask(masks: np.ndarray, bit_count: int) -> Booleans:
    return (masks[:, None] >> np.arange(bit_count) & 1).astype(bool)
