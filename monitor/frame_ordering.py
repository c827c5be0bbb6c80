"""Sorts each rig's frames into live, late and duplicate ones, and keeps the live frames' time increasing.

A frame that is not after the rig's last is late: it is archived, and does not reach the pipeline. Consecutive late
frames in increasing time form a run. A run is back-fill or a resend unless there is evidence that the clock changed.
If it did, an offset continues the rig's monotonic time from where it was.
"""

from typing import Any, NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.state_tables import StateSchema, rename_fields
from rigstate.monitor.fingerprints import FINGERPRINTS, compare_fingerprints, compute_fingerprint, store_fingerprint
from rigstate.monitor.wire import CLIENT, IS_RECORDED, STREAM, STREAM_OFFSET, FrameBatch

# Statuses. Those before LATE are classified, and those before REPEATED are written to the journal.
LIVE = 0
AFTER_JUMP = 1  # live, but far enough ahead to be a stray: the caller takes a snapshot of the rig first
ROLLED_BACK = 2  # shows that the jump was a stray: the caller restores the snapshot first
AFTER_STRAY = 3  # likewise, with no snapshot
CLOCK_SET_BACK, CLOCK_SET_FORWARD = 4, 5
LATE, LATE_DUPLICATE = 6, 7
REPEATED = 8  # has the timestamp of the rig's last frame
RESENT = 9  # has a stream offset that the rig has passed

MIN_RUN_FRAMES = 20  # of a run that is taken for a new clock
MIN_REAL_TIME_RUN_S = 120.0  # wall time for which a run must arrive in real time, if there is no other evidence
MIN_JUMP_S = 900.0
GAP_STEPS = 2.5  # without sequence numbers, a step of this many typical steps is a gap

_MAX_STRAY_FRAMES, _MAX_FUTURE_STRAY_FRAMES = 3, 100
_MAX_DEPTH_CHANGES_M = (15.0, 3.0)  # of the bit and the hole, across a clock change
_MAX_RESTARTED_SEQ = 48  # a lower number may be that of a sender that restarted
_MAX_FIRST_STEP_S = 300.0
_MAX_OFFSET_CHANGES = 16

CLOCK = make_record_dtype(
    *("frames", "gaps", "missed", "clock_resets"),
    *("first_time", "time", "received_at", "typical_step", "offset", "seq"),
    *("stream", "stream_offset", "owner"),
    *("abandoned_time", "abandoned_offset"),  # where the clock that was followed before this one ended
    *(
        "jump_from",
        "jump_frames",
        "jump_is_future",
        "has_snapshot",
    ),  # the last gap, and the frames since; 0 if there is none
    *("run_frames", "run_start", "run_time", "run_received_at"),
    *("run_is_old", "run_is_continuous", "run_follows_seq", "run_undoes_jump"),
    "run_evidence",  # stored frames that the run matches, less those that it contradicts
    depths=(np.float64, 2),
    has_depths=(np.float64, 2),
    change_times=(np.float64, _MAX_OFFSET_CHANGES),  # monotonic times at which `offset` changed, latest first
    previous_offsets=(np.float64, _MAX_OFFSET_CHANGES),
    fingerprints=FINGERPRINTS,
)
_REMOVED_IN_VERSION_2 = dict.fromkeys(("time_before", "landmarks", "run_frames", "run_time", "run_is_known"))
CLOCK_SCHEMA = StateSchema("clocks", CLOCK, (rename_fields({"usual_step": "typical_step", **_REMOVED_IN_VERSION_2}),))


class Ordering(NamedTuple):
    """What `order_frames` found for each frame. The times are valid for the frames that are classified."""

    status: Integers  # (frames,) LIVE to RESENT
    timestamps: Floats  # (frames,) monotonic for each rig
    steps_s: Floats  # (frames,) monotonic time since the rig's previous frame; 0 for its first
    previous_times: Floats  # (frames,) the timestamp that the rig's previous frame carried


def order_frames(
    clocks: Records,
    rig_indices: Integers,
    frames: FrameBatch,
    received_at: Floats,
    has_depths: bool,
    was_late: Booleans | None = None,
) -> Ordering:
    """Give each of `frames` a status, in order, and update the rows `rig_indices` of `clocks`.

    `received_at` is each frame's wall time of arrival. If `has_depths`, the first two columns are the bit's and the
    hole's depth. For frames from the journal, `was_late` is what was decided when they arrived.
    """
    count = len(rig_indices)
    ordering = Ordering(np.empty(count, np.int8), np.zeros(count), np.zeros(count), np.zeros(count))
    forced = np.full(count, -1, np.int8) if was_late is None else was_late.astype(np.int8)
    arrays = frames.time, frames.seq, frames.values, frames.origins, received_at, forced
    _order(clocks, rig_indices, arrays, 2 * has_depths, tuple(ordering))
    return ordering


def convert_to_rig_time(clocks: Records, rig_indices: Integers | int, timestamps: Floats) -> Floats:
    """Convert the monotonic `timestamps` of the rows `rig_indices` of `clocks` to what each rig's clock showed then."""
    offsets = clocks["offset"][rig_indices]
    change_times, previous_offsets = clocks["change_times"][rig_indices].T, clocks["previous_offsets"][rig_indices].T
    for change_time, previous_offset in zip(change_times, previous_offsets, strict=True):
        if not change_time.any():
            break
        offsets = np.where(timestamps < change_time, previous_offset, offsets)
    return np.subtract(timestamps, offsets)


@kernel
def _order(
    clocks: Records, rig_indices: Integers, arrays: tuple[Any, ...], depth_count: int, outputs: tuple[Any, ...]
) -> None:
    times, seqs, values, origins, received_at, forced = arrays
    statuses, timestamps, steps_s, previous_times = outputs
    for index in range(len(rig_indices)):
        clock, origin = clocks[rig_indices[index]], origins[index]
        time, seq, now = times[index], seqs[index], received_at[index]
        if forced[index] < 0 and clock.frames:
            if origin[STREAM] and origin[STREAM] == clock.stream and origin[STREAM_OFFSET] <= clock.stream_offset:
                statuses[index] = RESENT
                continue
            if time == clock.time:
                statuses[index] = REPEATED
                continue
        status = LIVE
        if clock.frames and time <= clock.time:
            status = _extend_run(clock, time, seq, values[index], depth_count, origin, now)
            if forced[index] == 0 and status >= LATE:
                status = CLOCK_SET_BACK
        if forced[index] == 1:
            status = LATE
        if status < LATE:
            previous_times[index], previous_offset = clock.time, clock.offset
            status, steps_s[index] = _advance_clock(clock, status, time, seq, now, origin[IS_RECORDED])
            timestamps[index] = time + clock.offset
            if clock.offset != previous_offset:
                _store_offset_change(clock, timestamps[index], previous_offset)
            _store_frame(clock, time, seq, values[index], depth_count, now)
        elif origin[STREAM] or seq == clock.seq + 1:
            clock.seq = seq  # the number was used, so the next live frame does not count it as missed
        clock.stream, clock.stream_offset = origin[STREAM], origin[STREAM_OFFSET]
        clock.owner = origin[CLIENT] or clock.owner
        statuses[index] = status


@leaf_kernel
def _get_max_step(clock: Record) -> float:
    return GAP_STEPS * max(clock.typical_step, 1.0)


@leaf_kernel
def _extend_run(
    clock: Record, time: float, seq: float, values: Floats, depth_count: int, origin: Floats, now: float
) -> int:
    """Add a frame that is not after the rig's last to the run, and return its status."""
    is_same_stream = origin[STREAM] == clock.stream
    if not (clock.run_frames and time >= clock.run_time and is_same_stream):
        _start_run(clock, time, seq, values, depth_count, is_same_stream, now)
        if origin[IS_RECORDED] and not is_same_stream:  # another export, perhaps with other channels or another period
            clock.run_is_old = True
    previous_time = clock.run_time if time - clock.run_time <= _get_max_step(clock) else time
    clock.run_evidence += compare_fingerprints(clock.fingerprints, previous_time, time, compute_fingerprint(values))
    clock.run_frames += not clock.run_frames or time > clock.run_time
    clock.run_time = time
    if clock.run_evidence > 0:
        return LATE_DUPLICATE
    if _follows_stray(clock):
        return AFTER_STRAY
    return CLOCK_SET_BACK if _is_new_clock(clock, now, origin[IS_RECORDED]) else LATE


@leaf_kernel
def _start_run(
    clock: Record, time: float, seq: float, values: Floats, depth_count: int, is_same_stream: bool, now: float
) -> None:
    max_step_s = _get_max_step(clock)
    resumes_back_fill = not clock.run_frames and 0 < time - clock.run_time <= max_step_s
    has_old_seq = is_same_stream and _MAX_RESTARTED_SEQ <= seq <= clock.seq and time >= clock.first_time
    clock.run_is_old = resumes_back_fill or has_old_seq
    clock.run_follows_seq = is_same_stream and not seq <= clock.seq
    clock.run_is_continuous = True
    for index in range(depth_count):
        if clock.has_depths[index] and abs(values[index] - clock.depths[index]) > _MAX_DEPTH_CHANGES_M[index]:
            clock.run_is_continuous = False
    continues_before_jump = 0 < time - clock.jump_from <= (clock.jump_frames + 1) * max_step_s
    clock.run_undoes_jump = continues_before_jump or (clock.jump_is_future and abs(time - now) <= MIN_JUMP_S)
    clock.run_frames = clock.run_evidence = 0.0
    clock.run_start, clock.run_time, clock.run_received_at = time, time, now


@leaf_kernel
def _follows_stray(clock: Record) -> bool:
    """Whether the frames since the last gap had wrong timestamps. If they did not, the run is that gap's back-fill."""
    if not (clock.jump_frames and clock.run_undoes_jump):
        return False
    if clock.jump_is_future:
        return clock.jump_frames <= _MAX_FUTURE_STRAY_FRAMES
    if clock.jump_frames > _MAX_STRAY_FRAMES or clock.run_is_old:
        return False
    is_far = clock.time - clock.run_start > MIN_JUMP_S
    return bool((is_far and clock.run_is_continuous) or clock.run_frames >= MIN_RUN_FRAMES)


@leaf_kernel
def _is_new_clock(clock: Record, now: float, is_recorded: float) -> bool:
    """A new clock moves neither the bit nor the hole, and gives new values at timestamps that already have some."""
    if clock.run_frames < MIN_RUN_FRAMES:
        return False
    precedes_history = clock.run_start < clock.first_time and clock.run_follows_seq
    if clock.run_is_continuous and not clock.run_is_old and (clock.run_evidence < 0 or precedes_history):
        return True
    wall_s, frame_s = now - clock.run_received_at, clock.run_time - clock.run_start
    return bool(not is_recorded and wall_s >= MIN_REAL_TIME_RUN_S and wall_s / 2 <= frame_s <= 2 * wall_s)


@leaf_kernel
def _advance_clock(
    clock: Record, status: int, time: float, seq: float, now: float, is_recorded: float
) -> tuple[int, float]:
    """Move `clock` on to a frame that will be classified. Returns its final status, and the monotonic step to it."""
    is_future = time > now + MIN_JUMP_S
    if not clock.frames:
        clock.first_time, clock.jump_frames, clock.jump_is_future = time, is_future, is_future
        return LIVE, 0.0
    monotonic_time = clock.time + clock.offset
    clock.jump_frames += clock.jump_frames > 0
    if status == AFTER_STRAY and clock.has_snapshot and time > clock.jump_from:
        status, monotonic_time = ROLLED_BACK, clock.jump_from + clock.offset
    if status != LIVE:
        _abandon_clock(clock, status, time)
    elif time - clock.time > _get_max_step(clock):
        status = _follow_jump(clock, time, now, is_future, is_recorded)
    clock.has_snapshot *= 0 < clock.jump_frames <= _MAX_STRAY_FRAMES
    step_s = time + clock.offset - monotonic_time if status != LIVE else time - clock.time
    if step_s <= 0 or (status == CLOCK_SET_FORWARD and clock.jump_is_future):
        step_s = max(clock.typical_step, 1.0)
        clock.offset = monotonic_time + step_s - time
    _count_gap(clock, step_s, seq, status)
    typical_s = clock.typical_step or min(step_s, _MAX_FIRST_STEP_S)
    clock.typical_step = typical_s + 0.2 * (min(step_s, GAP_STEPS * typical_s) - typical_s)
    return status, step_s


@leaf_kernel
def _abandon_clock(clock: Record, status: int, time: float) -> None:
    clock.clock_resets += status == CLOCK_SET_BACK
    clock.first_time = min(clock.first_time, time)
    clock.abandoned_time = 0.0 if clock.jump_is_future and status != CLOCK_SET_BACK else clock.time
    clock.abandoned_offset = clock.offset
    clock.jump_frames = clock.jump_is_future = clock.run_time = 0.0


@leaf_kernel
def _follow_jump(clock: Record, time: float, now: float, is_future: bool, is_recorded: float) -> int:
    """Return the status of a frame that comes after a gap."""
    if 0 < time - clock.abandoned_time <= 4 * _get_max_step(clock):
        # The abandoned clock goes on, so what was followed meanwhile was back-fill.
        clock.run_time, clock.offset = clock.time, clock.abandoned_offset
        clock.abandoned_time = clock.jump_frames = clock.jump_is_future = 0.0
        return CLOCK_SET_FORWARD
    if clock.jump_is_future and 0 < clock.jump_frames <= _MAX_STRAY_FRAMES:  # one stray follows another
        return LIVE if is_recorded else CLOCK_SET_FORWARD
    step_s = time - clock.time
    clock.jump_from, clock.jump_frames = clock.time, 1.0
    clock.jump_is_future = is_future and step_s - (now - clock.received_at) > MIN_JUMP_S
    is_new_clock = clock.jump_is_future and not is_recorded
    clock.has_snapshot = step_s > MIN_JUMP_S and not is_new_clock
    return CLOCK_SET_FORWARD if is_new_clock else AFTER_JUMP if clock.has_snapshot else LIVE


@leaf_kernel
def _count_gap(clock: Record, step_s: float, seq: float, status: int) -> None:
    if seq > clock.seq and status <= AFTER_JUMP:
        clock.gaps += seq - clock.seq > 1
        clock.missed += max(seq - clock.seq - 1, 0.0)
    elif clock.typical_step:
        clock.gaps += step_s > GAP_STEPS * clock.typical_step


@leaf_kernel
def _store_offset_change(clock: Record, timestamp: float, previous_offset: float) -> None:
    for index in range(_MAX_OFFSET_CHANGES - 1, 0, -1):
        clock.change_times[index] = clock.change_times[index - 1]
        clock.previous_offsets[index] = clock.previous_offsets[index - 1]
    clock.change_times[0], clock.previous_offsets[0] = timestamp, previous_offset


@leaf_kernel
def _store_frame(clock: Record, time: float, seq: float, values: Floats, depth_count: int, now: float) -> None:
    store_fingerprint(clock.fingerprints, int(clock.frames), time, values)
    for index in range(depth_count):
        if not np.isnan(values[index]):
            clock.depths[index], clock.has_depths[index] = values[index], 1.0
    clock.frames += 1
    clock.time, clock.seq, clock.received_at, clock.run_frames = time, seq, now, 0.0
