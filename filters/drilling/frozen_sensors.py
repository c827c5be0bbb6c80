"""When a rig's sensor should be changing, so that one value repeated for long means that it is frozen."""

from rigstate.core.jit import leaf_kernel
from rigstate.filters.drilling.activities import DRILLING, IN_SLIPS
from rigstate.filters.drilling.channels import (
    BIT_DEPTH,
    BLOCK_POSITION,
    FLOW,
    HOOKLOAD,
    PIT_VOLUME,
    ROTARY_SPEED,
    TORQUE,
)

FROZEN_AFTER_S = 1800.0  # of one value, counting only the time in which it should have changed
HOISTING_CHANNELS = (BIT_DEPTH, BLOCK_POSITION, HOOKLOAD)

_SET_POINT_WEIGHT = 1 / 24  # a driller may hold flow or rotary speed for hours, so these take 12 hours to be frozen


@leaf_kernel
def weigh_unchanged_time(channel: int, value: float, activity: int, state: int, hoisting_changes: int) -> float:
    """Return how much a second at the same `value` counts against `channel`, given the `activity` and `state`.

    `hoisting_changes` is how many of `HOISTING_CHANNELS` changed in this frame. On an idle rig nothing need change.
    """
    if channel >= PIT_VOLUME or (channel == BIT_DEPTH and state == IN_SLIPS):
        return 0.0
    if channel in HOISTING_CHANNELS and hoisting_changes == len(HOISTING_CHANNELS) - 1:
        return 1.0
    if activity != DRILLING or (channel in (ROTARY_SPEED, TORQUE) and value == 0):
        return 0.0
    return _SET_POINT_WEIGHT if channel in (ROTARY_SPEED, FLOW) else 1.0
