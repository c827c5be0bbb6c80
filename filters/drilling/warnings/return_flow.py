"""Follows the ratio of flow out to flow in. Flow-out sensors are too erratic to warn by, so it only corroborates."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import FLOW_OUT, FLOW_OUT_PERCENT
from rigstate.filters.drilling.warnings.readings import is_channel_live

_MIN_BLOCK_COUNT = 5
_MEMORY_BLOCKS = 30
_MIN_CHANGE = 0.1  # relative
_SCATTER_FACTOR = 5.0

RETURN_FLOW = make_record_dtype("out_total", "in_total", "block_count", "ratio", "scatter")


@leaf_kernel
def accumulate_return_flow(state: Record, readings: Record, flow_in: float, elapsed_s: float) -> None:
    """Add `elapsed_s` of `flow_in`, and of whichever flow out is in `readings`, to the open block of `state`."""
    state.out_total += elapsed_s * readings.value[FLOW_OUT if is_channel_live(readings, FLOW_OUT) else FLOW_OUT_PERCENT]
    state.in_total += elapsed_s * flow_in


@leaf_kernel
def compare_return_flow(state: Record, is_steady: bool) -> int:
    """Close the block of `state`. Return 1 if its returns are unusually high, -1 if low, and otherwise 0."""
    ratio = state.out_total / state.in_total
    state.out_total = state.in_total = 0.0
    if not (is_steady and ratio >= 0):
        state.block_count = 0.0
        return 0
    error, limit = ratio - state.ratio, max(_MIN_CHANGE * state.ratio, _SCATTER_FACTOR * state.scatter)
    is_unusual = state.block_count >= _MIN_BLOCK_COUNT and abs(error) > limit
    state.block_count = min(state.block_count + 1, _MEMORY_BLOCKS)
    if is_unusual:
        state.ratio += error / _MEMORY_BLOCKS
        return 1 if error > 0 else -1
    state.ratio += error / state.block_count
    state.scatter += (abs(ratio - state.ratio) - state.scatter) / state.block_count
    return 0
