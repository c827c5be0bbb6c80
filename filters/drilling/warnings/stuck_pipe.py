"""Detects `stuck_pipe`: a string that stays at one depth under a pull, and cannot be rotated or lowered either."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.channels import HOOKLOAD
from rigstate.filters.drilling.warnings.kinds import OVERPULL, PACK_OFF, SET_DOWN, STALL, STUCK_PIPE
from rigstate.filters.drilling.warnings.readings import get_lower_reading

_MAX_STRETCH_M = 5.0  # block travel that a stuck string can absorb
_FREE_ROTATION_S = 60.0
_TIMEOUT_S = 1800.0  # without any sign of trouble
_MIN_PULL_FRACTION = 0.1  # of the string's weight, over the free hookload
_HARD_PULL_SCORE = 2.5

# The duration of each kind of evidence that raises the warning by itself.
_STALLED_PULL_S = 120.0
_CONFIRMED_OVERPULL_S = 180.0
_HARD_PULL_S = 300.0

STUCK_PIPE_STATE = make_record_dtype(
    "is_suspected",
    "evidence",  # 1 or more for a stuck string
    "is_confirmed",  # whether the string has also stalled, packed off or taken weight
    "offset_m",  # block travel since the first sign
    "free_load_kn",  # hookload before it
    "idle_s",  # since the last sign
    "rotated_s",
)


@leaf_kernel
def detect_stuck_pipe(state: Record, context: Record, readings: Record, residuals: Records) -> None:
    """Set the `stuck_pipe` element of `residuals` from the others. It stays set until the string is free."""
    overpull_score, is_stalled = residuals[OVERPULL].score, residuals[STALL].score >= 1
    has_other_sign = is_stalled or residuals[PACK_OFF].score >= 1 or residuals[SET_DOWN].score >= 1
    has_sign = has_other_sign or overpull_score >= 1
    state.offset_m += context.travel_m
    state.idle_s = 0.0 if has_sign else state.idle_s + context.elapsed_s
    state.rotated_s = state.rotated_s + context.elapsed_s if context.is_rotating and not is_stalled else 0.0
    is_free = abs(state.offset_m) > _MAX_STRETCH_M or state.rotated_s > _FREE_ROTATION_S
    if is_free or not state.is_suspected or state.idle_s > _TIMEOUT_S:
        state.offset_m = state.evidence = state.is_confirmed = 0.0
        state.is_suspected, state.free_load_kn = has_sign and not is_free, context.hanging_load_kn
        return

    state.is_confirmed = state.is_confirmed or has_other_sign
    hookload, min_pull = get_lower_reading(readings, HOOKLOAD), _MIN_PULL_FRACTION * context.string_weight_kn
    if is_stalled and hookload > state.free_load_kn + min_pull:
        state.evidence += context.elapsed_s / _STALLED_PULL_S
    elif overpull_score >= 1 and state.is_confirmed:
        state.evidence += context.elapsed_s / _CONFIRMED_OVERPULL_S
    elif overpull_score >= _HARD_PULL_SCORE:
        state.evidence += context.elapsed_s / _HARD_PULL_S
    stuck_pipe = residuals[STUCK_PIPE]
    stuck_pipe.score, stuck_pipe.limit, stuck_pipe.expected = state.evidence, min_pull, state.free_load_kn
    stuck_pipe.observed = hookload if hookload > state.free_load_kn else state.free_load_kn
