"""Detects `pit_gain` and `pit_loss`: at steady pumping, the pit volume departs from the trend that it had before.

This module averages the volume in blocks of a minute and learns the trend; `pit_departures` tests the blocks.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.channels import FLOW, PIT_VOLUME, PRESSURE
from rigstate.filters.drilling.scaling import update_average
from rigstate.filters.drilling.warnings.context import MIN_FLOW_LPM
from rigstate.filters.drilling.warnings.kinds import PIT_GAIN, PIT_LOSS
from rigstate.filters.drilling.warnings.pit_departures import PIT_BLOCK, find_pit_departure, has_departure_stopped
from rigstate.filters.drilling.warnings.readings import is_channel_live
from rigstate.filters.drilling.warnings.return_flow import RETURN_FLOW, accumulate_return_flow, compare_return_flow

WINDOW_MINUTES = 20
_BLOCK_S = 59.0
_MAX_STEP_M3 = 1.0  # between two samples, with the next; more is a switch of pits
_MAX_STEP_M3_PER_S = 2.0 / 60

# Rates are in m3 a minute.
_MAX_TREND_INNOVATION = 0.02
_MIN_TREND = -0.25
_MAX_TREND = 0.02  # new hole takes mud, but a lasting gain never becomes normal
_MAX_LEARNING_RATE = 0.2  # a faster change is never part of the trend
_MAX_LEARNING_FLOW_BACK = 0.05
_TREND_MEMORY_MINUTES = 25.0
_RECENT_TREND_MEMORY_S = 870.0
_MAX_RECENT_DEPARTURE = 0.1  # of the recent trend from the trend

_FILL_MINUTES, _DRAIN_MINUTES = 7.0, 3.0  # time constants of the surface lines after a change of flow
_FLOW_LAG_S = 180.0
_FLOW_TOLERANCE = 0.03
_PRESSURE_TOLERANCE = 0.06  # of a flow estimated from the pressure
_MIN_PRESSURE_KPA = 1500.0

PITS = make_record_dtype(
    "volume_m3",  # the last reading
    "level_m3",  # the volume without its steps
    "block_s",
    "level_total",  # integrals over the open block
    "flow_total",
    "last_level_m3",  # mean of the last block
    "lagged_flow_lpm",
    "flow_back_rate",  # measured in the last unsteady block, and decayed since
    "trend",
    "recent_trend",
    "trend_minutes",
    "block_count",  # consecutive steady ones in `blocks`
    return_flow=RETURN_FLOW,
    window_lengths=(np.int64, (2,)),  # blocks to test for a gain and for a loss
    blocks=np.dtype((PIT_BLOCK, (WINDOW_MINUTES,))),  # newest first
)


@leaf_kernel
def detect_pit_change(pits: Record, context: Record, readings: Record, episodes: Records, residuals: Records) -> None:
    """Update `pits`, and set its two `residuals` after each steady block. Those and `episodes` are by kind."""
    volume, has_flow = readings.value[PIT_VOLUME], is_channel_live(readings, FLOW)
    step, pits.volume_m3 = volume - pits.volume_m3, volume
    flow = readings.value[FLOW] if has_flow else _estimate_flow(readings.value[PRESSURE])
    if math.isnan(step + flow) or not context.elapsed_s:
        pits.block_count = pits.block_s = pits.level_total = pits.flow_total = 0.0
        return
    pits.level_m3 += step if abs(step) < _MAX_STEP_M3 + _MAX_STEP_M3_PER_S * context.elapsed_s else 0.0
    pits.block_s += context.elapsed_s
    pits.level_total += context.elapsed_s * pits.level_m3
    pits.flow_total += context.elapsed_s * flow
    accumulate_return_flow(pits.return_flow, readings, flow, context.elapsed_s)
    if pits.block_s < _BLOCK_S:
        return
    _complete_block(pits, _FLOW_TOLERANCE if has_flow else _PRESSURE_TOLERANCE, context.is_suspended)
    direction = compare_return_flow(pits.return_flow, pits.block_count > 0)
    for index in range(2):
        kind, sign = (PIT_LOSS, -1.0) if index else (PIT_GAIN, 1.0)
        length = min(pits.window_lengths[index] + 1, int(pits.block_count))
        if episodes[kind].is_open and has_departure_stopped(pits.blocks[:length], sign):
            length = 0  # so that the episode ends, and a later departure raises a new one
        pits.window_lengths[index] = length
        find_pit_departure(pits.blocks[:length], sign, direction == sign, volume, residuals[kind])


@leaf_kernel
def _estimate_flow(pressure_kpa: float) -> float:
    """Return a typical flow at `pressure_kpa`, in L/min. Only its changes matter."""
    return 0.0 if pressure_kpa < _MIN_PRESSURE_KPA else 15.0 * math.sqrt(pressure_kpa)


@leaf_kernel
def _complete_block(pits: Record, flow_tolerance: float, is_suspended: bool) -> None:
    minutes, level, flow = pits.block_s / 60, pits.level_total / pits.block_s, pits.flow_total / pits.block_s
    change, pits.last_level_m3 = level - pits.last_level_m3, level
    pits.block_s = pits.level_total = pits.flow_total = 0.0
    pits.lagged_flow_lpm = update_average(pits.lagged_flow_lpm, flow, 60 * minutes, _FLOW_LAG_S)
    if is_suspended or flow < MIN_FLOW_LPM or abs(flow - pits.lagged_flow_lpm) > flow_tolerance * flow:
        pits.block_count, pits.flow_back_rate = 0.0, change / minutes - pits.trend
        return
    pits.flow_back_rate *= math.exp(-minutes / (_FILL_MINUTES if pits.flow_back_rate < 0 else _DRAIN_MINUTES))
    for index in range(WINDOW_MINUTES - 1, 0, -1):
        pits.blocks[index] = pits.blocks[index - 1]
    block = pits.blocks[0]
    block.minutes, block.change_m3, block.flow_back_m3 = minutes, change, pits.flow_back_rate * minutes
    block.earlier_trend, block.earlier_recent_trend = pits.trend, pits.recent_trend
    pits.block_count = min(pits.block_count + 1, WINDOW_MINUTES)
    _update_trends(pits, change / minutes, minutes)


@leaf_kernel
def _update_trends(pits: Record, rate: float, minutes: float) -> None:
    """Update both trends of `pits` with a steady block of `minutes`, in which the volume changed at `rate`."""
    recent_rate = pits.trend + _clip_magnitude(rate - pits.flow_back_rate - pits.trend, _MAX_RECENT_DEPARTURE)
    pits.recent_trend = update_average(pits.recent_trend, recent_rate, 60 * minutes, _RECENT_TREND_MEMORY_S)
    if abs(pits.flow_back_rate) < _MAX_LEARNING_FLOW_BACK and abs(rate) < _MAX_LEARNING_RATE:
        pits.trend_minutes = min(pits.trend_minutes + minutes, _TREND_MEMORY_MINUTES)
        innovation = _clip_magnitude(rate - pits.trend, _MAX_TREND_INNOVATION)
        pits.trend = min(max(pits.trend + innovation * minutes / pits.trend_minutes, _MIN_TREND), _MAX_TREND)


@leaf_kernel
def _clip_magnitude(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)
