"""Recognizes that a stuck string is being worked, so that its loads are not mistaken for slips or for drilling.

Pulling far above the free weight and then setting down resembles setting the slips, and the stretch of the pipe moves
the recorded bit depth past the hole depth. This only guards the tracker; the `stuck_pipe` warning is separate.
"""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.scaling import update_average
from rigstate.filters.drilling.tracking.hookload import HEAVY_STRING_KN

_MIN_OVERPULL_KN = 200.0
_MIN_OVERPULL_FRACTION = 0.3  # of the string's weight
_MIN_OVERPULL_S = 60.0  # drag at a pick-up lasts less
_MAX_STRETCH_M = 15.0
_STEADY_LOAD_KN = 50.0
_FREE_HOIST_M = 1.0
_FREE_NEW_HOLE_M = 4.0  # more than a set-down compresses the string
_FREE_DRILLING_S = 120.0  # longer than a set-down takes
_FREE_ROTATION_S = 120.0

OVERPULL = make_record_dtype(
    "is_stuck",
    "pick_up_kn",  # the hookload that last lifted the free string; 0 until known
    "steady_hookload_kn",  # at the start of the current hoist at a steady load
    "steady_hoist_m",
    "overpull_s",  # total, near one depth
    "start_travel_m",  # the bit's, when that began
    "start_drilled_m",
    "drilling_s",  # of new hole, since then
    "rotation_s",  # without a break
)


@leaf_kernel
def update_overpull(slips: Record, hookload_kn: float, depths: Record, rotating: float, elapsed_s: float) -> None:
    """Update `slips.overpull` from `hookload_kn` and `depths`."""
    overpull, weights = slips.overpull, slips.weights
    overpull.rotation_s = overpull.rotation_s + elapsed_s if rotating > 0.5 else 0.0
    is_hoisting = not slips.in_slips and _detect_free_hoist(overpull, hookload_kn, depths)
    has_moved = abs(depths.travel_m - overpull.start_travel_m) > _MAX_STRETCH_M
    overpull.drilling_s = overpull.drilling_s + elapsed_s * (depths.hole_step_m > 0) if overpull.overpull_s else 0.0
    drilled_m = depths.drilled_m - overpull.start_drilled_m
    has_drilled = drilled_m > _FREE_NEW_HOLE_M or overpull.drilling_s > _FREE_DRILLING_S
    if is_hoisting or has_moved or has_drilled or overpull.rotation_s > _FREE_ROTATION_S or slips.is_block_free:
        overpull.overpull_s = 0.0
    if is_hoisting or not weights.is_hanging_confirmed:
        overpull.pick_up_kn = hookload_kn if is_hoisting else 0.0
    if not overpull.overpull_s:
        overpull.start_travel_m, overpull.start_drilled_m = depths.travel_m, depths.drilled_m
        if 0 < overpull.pick_up_kn < weights.hanging_kn:  # the string gains weight as it goes in
            overpull.pick_up_kn = update_average(overpull.pick_up_kn, weights.hanging_kn, elapsed_s, 600.0)

    string_kn = overpull.pick_up_kn - (weights.block_kn if weights.block_evidence_s > 0 else 0.0)
    limit_kn = overpull.pick_up_kn + max(_MIN_OVERPULL_KN, _MIN_OVERPULL_FRACTION * string_kn)
    if overpull.pick_up_kn and string_kn > HEAVY_STRING_KN and hookload_kn > limit_kn:
        overpull.overpull_s += min(elapsed_s, _MIN_OVERPULL_S / 2)
    overpull.is_stuck = overpull.overpull_s >= _MIN_OVERPULL_S


@leaf_kernel
def _detect_free_hoist(overpull: Record, hookload_kn: float, depths: Record) -> bool:
    """A free string rises at a steady load, whereas stretching a stuck one takes over 100 kN for each metre."""
    overpull.steady_hoist_m += depths.block_step_m if depths.has_block else -depths.bit_step_m
    is_steady = abs(hookload_kn - overpull.steady_hookload_kn) < _STEADY_LOAD_KN
    is_free = is_steady and overpull.steady_hoist_m >= _FREE_HOIST_M
    if is_free or not is_steady or overpull.steady_hoist_m < 0:
        overpull.steady_hoist_m, overpull.steady_hookload_kn = 0.0, hookload_kn
    return is_free
