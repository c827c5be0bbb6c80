"""The stage that writes the time log, live and in replay."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.metric_families import MetricFamily, make_labelled_metric, make_metric
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.channels import BLOCK_POSITION, FLOW, HOOKLOAD, PRESSURE, ROTARY_SPEED
from rigstate.filters.drilling.footage import FOOTAGE, update_footage
from rigstate.filters.drilling.intervals import MAX_STEP_S
from rigstate.filters.drilling.operations.casing import CASING, update_casing
from rigstate.filters.drilling.operations.entries import ENTRIES, append_segment, close_entries
from rigstate.filters.drilling.operations.frames import LAST_FRAME, ClassifiedFrame, store_frame
from rigstate.filters.drilling.operations.rules import CONTEXT, UNDECIDED, choose_operation
from rigstate.filters.drilling.operations.segments import (
    MAX_SEGMENT_S,
    MIN_SEGMENT_S,
    QUEUE,
    QUEUE_CAPACITY,
    add_step,
    get_segment,
    open_segment,
    pop_segment,
)
from rigstate.filters.drilling.operations.time_log import OPERATIONS, TIME_LOG, Operation
from rigstate.filters.events import Events
from rigstate.filters.stages import ClassifiedBatch, Stage
from rigstate.filters.state_tables import StateSchema

_MAX_ROWS_PER_FRAME = QUEUE_CAPACITY + 4  # every queued segment, a gap and the open entries
_ROW_BUFFER_SIZE = 256


class OperationStage(Stage):
    """Emits each entry of the time log once, when it is confirmed. A rig's entries tile its time."""

    schema = StateSchema(
        "operations",
        make_record_dtype(
            last=LAST_FRAME, footage=FOOTAGE, casing=CASING, context=CONTEXT, entries=ENTRIES, queue=QUEUE
        ),
    )
    event_types = (TIME_LOG,)

    def update(self, states: Records, batch: ClassifiedBatch) -> Events:
        """Update `states` in place with `batch`, and return the entries that it confirms."""
        predictions = batch.predictions
        codes = predictions.activity, predictions.state, predictions.missing_channels
        depths = predictions.bit_depth_m, predictions.hole_depth_m
        arguments = states, batch.rig_indices, batch.timestamps, batch.values, codes, depths
        return {TIME_LOG: _collect_rows(_update_rigs, arguments, len(batch.timestamps))}

    def finish(self, states: Records) -> Events:
        """Return the entries not yet confirmed, as if the data ended here. They are removed from `states`."""
        return {TIME_LOG: _collect_rows(_finish_rigs, (states,), len(states))}

    def collect_metrics(self, states: Records) -> Iterable[MetricFamily]:
        """Return the seconds of each operation so far, and the current operation, for each row of `states`."""
        seconds = states["entries"]["seconds"].copy()
        codes = ", ".join(f"{code} {name}" for code, name in enumerate(OPERATIONS))
        return (
            make_labelled_metric("operation", OPERATIONS, "operation_seconds_total", "Confirmed time.", seconds),
            make_metric("operation", f"The provisional operation: {codes}.", get_current_operations(states) * 1.0),
        )


def get_open_entries(states: Records) -> Records:
    """Return the provisional `TIME_LOG` entries that follow each rig's confirmed ones. `states` is not modified."""
    return OperationStage().finish(states.copy())[TIME_LOG]


def get_current_operations(states: Records) -> Integers:
    """Return the provisional operation at the last frame of each row of `states`, as an index into `OPERATIONS`."""
    operations = np.full(len(states), Operation.UNKNOWN, np.int64)
    entries = get_open_entries(states)
    is_last = np.diff(entries["rig"], append=-1) != 0
    operations[entries["rig"][is_last]] = entries["operation"][is_last]
    return operations


def _collect_rows(function: Any, arguments: tuple[Any, ...], item_count: int) -> Records:
    """Call a kernel that stops when its row buffer is nearly full, until it has processed `item_count` items."""
    chunks: list[Records] = []
    index = 0
    while index < item_count or not chunks:
        rows = np.empty(_ROW_BUFFER_SIZE, TIME_LOG.dtype)
        index, count = function(*arguments, index, rows)
        chunks.append(rows[:count])
    return chunks[0].copy() if len(chunks) == 1 else np.concatenate(chunks)


@kernel
def _update_rigs(
    states: Records,
    rig_indices: Integers,
    timestamps: Floats,
    values: Floats,
    codes: tuple[Integers, Integers, Integers],
    depths: tuple[Floats, Floats],
    index: int,
    rows: Records,
) -> tuple[int, int]:
    (activity, state, missing_channels), (bit_depth_m, hole_depth_m) = codes, depths
    count: Any = np.int64(0)  # a literal would compile each callee twice
    while index < len(timestamps) and count + _MAX_ROWS_PER_FRAME <= len(rows):
        frame = ClassifiedFrame(
            timestamps[index],
            activity[index],
            state[index],
            missing_channels[index],
            bit_depth_m[index],
            hole_depth_m[index],
            values[index, BLOCK_POSITION],
            values[index, HOOKLOAD],
            values[index, ROTARY_SPEED],
            values[index, PRESSURE],
            values[index, FLOW],
        )
        first, count = count, _update_rig(states[rig_indices[index]], frame, rows, count)
        for row in range(first, count):
            rows[row]["rig"] = rig_indices[index]
        index += 1
    return index, count


@kernel
def _finish_rigs(states: Records, index: int, rows: Records) -> tuple[int, int]:
    count: Any = np.int64(0)  # a literal would compile each callee twice
    while index < len(states) and count + _MAX_ROWS_PER_FRAME <= len(rows):
        first, count = count, _finish_rig(states[index], rows, count)
        for row in range(first, count):
            rows[row]["rig"] = index
        index += 1
    return index, count


@leaf_kernel
def _update_rig(rig: Record, frame: ClassifiedFrame, rows: Records, count: int) -> int:
    last, queue = rig.last, rig.queue
    if frame.time < last.time:  # the rig's clock was set back
        count = _finish_rig(rig, rows, count)
    step_s = frame.time - last.time if last.exists else np.inf
    drilled_m = update_footage(
        rig.footage, step_s, frame.hole_depth_m, frame.activity, frame.state, frame.missing_channels
    )
    update_casing(rig.casing, frame)
    if not last.exists:
        store_frame(last, frame)
        open_segment(queue, last)
        return count
    is_gap = step_s > MAX_STEP_S
    if is_gap:
        count = _flush_queue(rig, rows, count)
    segment = get_segment(queue, queue.closed_count)
    if is_gap:
        segment.is_gap, segment.duration_s = True, frame.time - segment.start
    else:
        add_step(segment, last, step_s, frame.bit_depth_m - last.bit_depth_m)
        segment.drilled_m += drilled_m
    is_complete = is_gap or segment.duration_s >= (MAX_SEGMENT_S if frame.activity == last.activity else MIN_SEGMENT_S)
    store_frame(last, frame)
    return _close_segment(rig, is_gap, rows, count) if is_complete else count


@kernel
def _finish_rig(rig: Record, rows: Records, count: int) -> int:
    if not rig.last.exists:
        return count
    count = _flush_queue(rig, rows, count)
    rig.last.exists = rig.context.exists = False
    return close_entries(rig.entries, get_segment(rig.queue, rig.queue.closed_count), rows, count)


@kernel
def _flush_queue(rig: Record, rows: Records, count: int) -> int:
    """Decide every segment without further lookahead. The last frame holds for one more step."""
    last, queue = rig.last, rig.queue
    step_s = last.step_s if last.step_s > 0 else 1.0
    add_step(get_segment(queue, queue.closed_count), last, step_s, 0.0)
    last.time += step_s
    return _close_segment(rig, True, rows, count)


@kernel
def _close_segment(rig: Record, is_forced: bool, rows: Records, count: int) -> int:
    """Close the open segment, and decide those that can be decided: all of them if `is_forced`."""
    queue = rig.queue
    queue.closed_count += 1
    while queue.closed_count:
        operation = choose_operation(queue, rig.context, is_forced or queue.closed_count == QUEUE_CAPACITY)
        if operation == UNDECIDED:
            break
        count = append_segment(rig.entries, rig.casing, get_segment(queue, 0), operation, rows, count)
        pop_segment(queue)
    open_segment(queue, rig.last)
    return count
