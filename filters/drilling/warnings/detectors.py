"""One rig's detector state, and the order in which a frame updates it."""

from typing import Any

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.warnings.baselines import WORKSPACE
from rigstate.filters.drilling.warnings.context import CONTEXT, update_context
from rigstate.filters.drilling.warnings.drag import DRAG, detect_drag, update_drag_baselines
from rigstate.filters.drilling.warnings.episodes import EPISODE, update_episode, write_warning
from rigstate.filters.drilling.warnings.event_types import TIGHT_SPOTS, WARNINGS, WEIGHTS
from rigstate.filters.drilling.warnings.kinds import (
    KIND_COUNT,
    OVERPULL,
    PACK_OFF,
    SET_DOWN,
    STALL,
    WASHOUT,
)
from rigstate.filters.drilling.warnings.pack_off import PACK_OFF_STATE, detect_pack_off
from rigstate.filters.drilling.warnings.pits import PITS, detect_pit_change
from rigstate.filters.drilling.warnings.readings import READINGS, update_readings
from rigstate.filters.drilling.warnings.residuals import RESIDUAL
from rigstate.filters.drilling.warnings.stall import STALL_STATE, detect_stall
from rigstate.filters.drilling.warnings.stuck_pipe import STUCK_PIPE_STATE, detect_stuck_pipe
from rigstate.filters.drilling.warnings.tight_spots import TIGHT_SPOT_STATE, record_tight_spot, scan_tight_spots
from rigstate.filters.drilling.warnings.washout import WASHOUT_STATE, detect_washout
from rigstate.filters.drilling.warnings.weights import STAND_WEIGHTS, accumulate_weights, complete_stand

DETECTOR_STATE = make_record_dtype(
    disabled_mask=np.int64,  # kinds that were turned off at the last frame
    readings=READINGS,
    context=CONTEXT,
    drag=DRAG,
    stall=STALL_STATE,
    pack_off=PACK_OFF_STATE,
    stuck_pipe=STUCK_PIPE_STATE,
    washout=WASHOUT_STATE,
    pits=PITS,
    episodes=np.dtype((EPISODE, (KIND_COUNT,))),
    tight_spots=TIGHT_SPOT_STATE,
    stand=STAND_WEIGHTS,
)


_BUFFER_ROWS = 24
BUFFERS = make_record_dtype(
    warning_count=np.int64,
    notice_count=np.int64,
    weight_count=np.int64,
    warnings=np.dtype((WARNINGS.dtype, (_BUFFER_ROWS,))),
    notices=np.dtype((TIGHT_SPOTS.dtype, (_BUFFER_ROWS,))),
    weights=np.dtype((WEIGHTS.dtype, (_BUFFER_ROWS,))),
    residuals=np.dtype((RESIDUAL, (KIND_COUNT,))),
    workspace=WORKSPACE,
)
"""The output rows and the scratch space of one call of `run_detectors`, in one allocation."""


@leaf_kernel
def run_detectors(
    states: Records, frames: tuple[Any, ...], first_frame: int, sensitivities: Floats, buffers: Records
) -> tuple[int, int, int, int]:
    """Update `states` with `frames` from `first_frame` on, until they end or the outputs are nearly full.

    `buffers` is one zeroed `BUFFERS`, and `sensitivities` is by kind. Returns the index of the next frame, and the
    numbers of warnings, notices and weights written.
    """
    rig_indices, timestamps, values, machine_states, missing_channels, bit_depths, hole_depths = frames
    output: Record = buffers[0]
    frame = first_frame
    while frame < len(timestamps) and _has_capacity(output):
        rig: Record = states[rig_indices[frame]]
        timestamp, was_in_slips = timestamps[frame], rig.context.in_slips
        update_readings(rig.readings, timestamp, values[frame], missing_channels[frame])
        update_context(
            rig.context, rig.readings, timestamp, machine_states[frame], bit_depths[frame], hole_depths[frame]
        )
        _compute_residuals(rig, output.workspace, output.residuals)
        _emit_warnings(rig, rig_indices[frame], sensitivities, output)
        if scan_tight_spots(rig.tight_spots, rig.context, output.notices[output.notice_count]):
            output.notices[output.notice_count].rig = rig_indices[frame]
            output.notice_count += 1
        if output.residuals[OVERPULL].score < 1 and rig.drag.deepest_dip.score < 1:
            accumulate_weights(rig.stand, rig.context, rig.readings)
        has_set_slips = rig.context.in_slips and not was_in_slips
        if has_set_slips and complete_stand(rig.stand, timestamp, output.weights[output.weight_count]):
            output.weights[output.weight_count].rig = rig_indices[frame]
            output.weight_count += 1
        frame += 1
    return frame, output.warning_count, output.notice_count, output.weight_count


@leaf_kernel
def write_open_warnings(states: Records, rows: Records) -> None:
    """Fill `rows`, which has one record of `WARNINGS` for each open episode in `states`."""
    row_count = 0
    for rig_index in range(len(states)):
        rig: Record = states[rig_index]
        for kind in range(KIND_COUNT):
            if rig.episodes[kind].is_open and row_count < len(rows):
                write_warning(rig.episodes[kind], rig_index, kind, rows[row_count])
                row_count += 1


@leaf_kernel
def _has_capacity(output: Record) -> bool:
    return max(output.warning_count + KIND_COUNT, output.notice_count + 1, output.weight_count + 1) <= _BUFFER_ROWS


@leaf_kernel
def _emit_warnings(rig: Record, rig_index: int, sensitivities: Floats, output: Record) -> None:
    rig.disabled_mask = 0
    for kind in range(KIND_COUNT):
        episode, residual = rig.episodes[kind], output.residuals[kind]
        rig.disabled_mask |= (sensitivities[kind] == 0) << kind
        if update_episode(episode, kind, residual, sensitivities[kind], rig.context):
            write_warning(episode, rig_index, kind, output.warnings[output.warning_count])
            output.warning_count += 1
        if kind in (OVERPULL, SET_DOWN) and episode.is_open and episode.exceeded_at == rig.context.timestamp:
            record_tight_spot(rig.tight_spots, rig.context, kind, residual)


@leaf_kernel
def _compute_residuals(rig: Record, workspace: Record, residuals: Records) -> None:
    context, readings = rig.context, rig.readings
    for kind in range(KIND_COUNT):
        residuals[kind].score = 0.0
    detect_drag(rig.drag, context, readings, residuals[OVERPULL], residuals[SET_DOWN])
    update_drag_baselines(rig.drag, workspace, context, readings, rig.stuck_pipe.evidence >= 1)
    detect_stall(rig.stall, context, readings, residuals[STALL])
    detect_pack_off(rig.pack_off, workspace, context, readings, residuals[PACK_OFF])
    detect_stuck_pipe(rig.stuck_pipe, context, readings, residuals)
    detect_washout(rig.washout, context, readings, residuals[WASHOUT])
    detect_pit_change(rig.pits, context, readings, rig.episodes, residuals)
