"""Tests recent one-minute blocks of pit volume for a departure from the trend that preceded them.

Each block's departure is clipped before it is summed, so that a spike, a switch of pits or a brief mud transfer
neither raises a warning nor masks a lasting flow. Rates are in m3 a minute, and `sign` is 1 for a gain, -1 for a loss.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, Records
from rigstate.filters.drilling.warnings.residuals import set_residual

PIT_BLOCK = np.dtype(
    [(name, np.float32) for name in ("minutes", "change_m3", "flow_back_m3", "earlier_trend", "earlier_recent_trend")]
)

_LIMIT_M3 = 1.17
_CORROBORATED_LIMIT_M3 = 0.75  # if the flow out has changed in the same direction
_MAX_RATE, _MAX_OPPOSITE_RATE = 0.18, 0.08  # clipping bounds of a block's departure
_MIN_TRANSFER_RATE = 0.5  # a faster block is probably a mud transfer, and counts only if sustained
_MIN_SUSTAINED_MINUTES = 6.5  # a departure in every block for this long is not clipped
_RECENT_TREND_WEIGHT = 0.25
_STOP_BLOCK_COUNT = 5
_MAX_STOPPED_RATE = 0.06


@leaf_kernel
def find_pit_departure(blocks: Records, sign: float, is_corroborated: bool, volume_m3: float, residual: Record) -> None:
    """Set `residual` at `volume_m3` from the prefix of `blocks`, newest first, that departs most in direction `sign`.

    `is_corroborated` is whether the flow out has changed in that direction, which a mud transfer does not cause.
    """
    limit = _CORROBORATED_LIMIT_M3 if is_corroborated else _LIMIT_M3
    for length in range(2, len(blocks) + 1):
        trend = _compute_reference_trend(blocks[length - 1], sign)
        departure, clipped, minutes, min_rate = 0.0, 0.0, 0.0, math.inf
        for index in range(length):
            block = blocks[index]
            rate = _compute_departure_rate(block, trend, sign)
            minutes, min_rate = minutes + block.minutes, min(min_rate, rate)
            if rate >= -_MIN_TRANSFER_RATE:
                departure += rate * block.minutes
                if rate <= _MIN_TRANSFER_RATE or is_corroborated:
                    clipped += min(max(rate, -_MAX_OPPOSITE_RATE), _MAX_RATE) * block.minutes
        sustained = min_rate * minutes if minutes >= _MIN_SUSTAINED_MINUTES else 0.0
        score = min(max(clipped, sustained), departure) / limit  # asymmetric clipping alone would accumulate noise
        if score > residual.score:
            set_residual(residual, volume_m3, volume_m3 - sign * departure, sign * limit)
            residual.score = score


@leaf_kernel
def has_departure_stopped(blocks: Records, sign: float) -> bool:
    """Return whether the newest of `blocks` no longer depart in direction `sign` from the trend before the oldest."""
    if len(blocks) <= _STOP_BLOCK_COUNT:
        return False
    trend, total_rate = _compute_reference_trend(blocks[-1], sign), 0.0
    for index in range(_STOP_BLOCK_COUNT):
        total_rate += _compute_departure_rate(blocks[index], trend, sign)
    return total_rate < _STOP_BLOCK_COUNT * _MAX_STOPPED_RATE


@leaf_kernel
def _compute_reference_trend(block: Record, sign: float) -> float:
    """Return the trend before `block`, moved toward the recent trend if that would mask a departure of `sign`."""
    masking_rate = max(sign * (block.earlier_trend - block.earlier_recent_trend), 0.0)
    return block.earlier_trend - sign * _RECENT_TREND_WEIGHT * masking_rate


@leaf_kernel
def _compute_departure_rate(block: Record, trend: float, sign: float) -> float:
    return (sign * block.change_m3 - max(sign * block.flow_back_m3, 0.0)) / block.minutes - sign * trend
