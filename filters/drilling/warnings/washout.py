"""Detects `washout`: standpipe pressure that keeps falling at one flow.

The log of the pressure is averaged in blocks. A block far from the last is skipped, as in a downlink. If the new
level lasts, the step to it counts only beside a larger, gradual fall.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import FLOW, PRESSURE
from rigstate.filters.drilling.warnings.pack_off import FLOW_EXPONENT
from rigstate.filters.drilling.warnings.residuals import set_residual

_BLOCK_S = 119.0
_BLOCK_COUNT = 36
_PLATEAU_BLOCK_COUNT = 5
_LIMIT_FRACTION = 0.07
_MAX_STEP = 0.03  # between blocks, growing by the next for each one left out
_MAX_STEP_GROWTH = 0.003
_MAX_SKIPPED_COUNT = 5
_MAX_GRADUAL_FALL = 0.006  # a block
_MIN_GRADUAL_FRACTION = 0.625  # of the whole fall
_MIN_PRESSURE_KPA = 1200.0
_SETTLING_S = 45.0
_FLOW_TOLERANCE = 0.04
_OTHER_FLOW_TIMEOUT_S = 240.0
_MIN_DEPTH_FRACTION = 0.95  # a shorter string needs less pressure

_BLOCK = np.dtype([(name, np.float32) for name in ("fall", "gradual_fall", "drilling_fraction")])
WASHOUT_STATE = make_record_dtype(
    "flow_lpm",  # at which the blocks were measured
    "max_bit_depth_m",
    "other_flow_s",  # of steady pumping at another flow
    "block_s",
    "block_drilling_s",
    "block_total",  # integral of the log of pressure, corrected to `flow_lpm`
    "block_count",
    "skipped_count",
    "last_mean",
    blocks=np.dtype((_BLOCK, (_BLOCK_COUNT,))),  # newest first, each with the fall from the one before it
)


@leaf_kernel
def detect_washout(state: Record, context: Record, readings: Record, washout: Record) -> None:
    """Update `state` from `readings` in `context`, and set the residual `washout` at the end of each block."""
    flow, pressure = readings.value[FLOW], readings.value[PRESSURE]
    state.block_count *= not context.is_suspended
    if context.is_suspended or context.steady_flow_s < _SETTLING_S or not pressure > _MIN_PRESSURE_KPA:
        return
    is_same_flow = abs(context.lagged_flow_lpm - state.flow_lpm) < _FLOW_TOLERANCE * flow
    state.other_flow_s = 0.0 if is_same_flow else state.other_flow_s + context.elapsed_s
    if state.other_flow_s > _OTHER_FLOW_TIMEOUT_S or context.bit_depth_m < _MIN_DEPTH_FRACTION * state.max_bit_depth_m:
        state.flow_lpm = context.lagged_flow_lpm
        state.block_s = state.block_drilling_s = state.block_total = 0.0
        state.other_flow_s = state.block_count = state.max_bit_depth_m = 0.0
        return
    if not is_same_flow:
        return
    if context.bit_depth_m > state.max_bit_depth_m:
        state.max_bit_depth_m = context.bit_depth_m
    state.block_s += context.elapsed_s
    state.block_drilling_s += context.elapsed_s * context.is_drilling
    state.block_total += context.elapsed_s * (math.log(pressure) - FLOW_EXPONENT * math.log(flow / state.flow_lpm))
    if state.block_s >= _BLOCK_S:
        mean = state.block_total / state.block_s
        if _append_block(state, mean, state.block_drilling_s / state.block_s):
            expected = math.exp(mean + _find_largest_fall(state))
            set_residual(washout, math.exp(mean), expected, -_LIMIT_FRACTION * expected)
        state.block_s = state.block_drilling_s = state.block_total = 0.0


@leaf_kernel
def _append_block(state: Record, mean: float, drilling_fraction: float) -> bool:
    """Store the fall to a block with `mean`, and return False if the block is left out."""
    fall = state.last_mean - mean if state.block_count else 0.0
    is_step = abs(fall) > _MAX_STEP + _MAX_STEP_GROWTH * state.skipped_count
    if is_step and state.skipped_count < _MAX_SKIPPED_COUNT:
        state.skipped_count += 1
        return False
    for index in range(_BLOCK_COUNT - 1, 0, -1):
        state.blocks[index] = state.blocks[index - 1]
    block, bound = state.blocks[0], 0.0 if is_step else _MAX_GRADUAL_FALL * (1 + state.skipped_count)
    block.fall, block.gradual_fall, block.drilling_fraction = fall, min(max(fall, -bound), bound), drilling_fraction
    state.block_count, state.last_mean, state.skipped_count = min(state.block_count + 1, _BLOCK_COUNT), mean, 0.0
    return True


@leaf_kernel
def _find_largest_fall(state: Record) -> float:
    """Return the largest gradual fall from a level that the pressure held for `_PLATEAU_BLOCK_COUNT` blocks.

    A level on bottom is no reference for one off bottom, where a mud motor takes less pressure.
    """
    fall = gradual_fall = step_fall = max_fall = 0.0
    for index in range(int(state.block_count) - _PLATEAU_BLOCK_COUNT):
        fall += state.blocks[index].fall
        gradual_fall += state.blocks[index].gradual_fall
        step_fall += 0.0 if state.blocks[index].gradual_fall else state.blocks[index].fall
        if state.blocks[index + 1].drilling_fraction > state.blocks[0].drilling_fraction + 0.1:
            continue
        earlier_fall = plateau_fall = fall
        for earlier in range(index + 1, index + _PLATEAU_BLOCK_COUNT):
            earlier_fall += state.blocks[earlier].fall
            plateau_fall = min(plateau_fall, earlier_fall)
        max_fall = max(max_fall, min(plateau_fall, min(gradual_fall, fall - step_fall) / _MIN_GRADUAL_FRACTION))
    return max_fall
