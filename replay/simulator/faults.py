"""Adds hole trouble to a simulated rig. The crew does not react: apart from a stall or a stuck string, work goes on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import HOOKLOAD, PRESSURE
from rigstate.filters.drilling.warnings.kinds import WARNING_KINDS
from rigstate.replay.simulator.kinds import RigKind
from rigstate.replay.simulator.labelling import find_spans
from rigstate.replay.simulator.operations import Keyframes
from rigstate.replay.simulator.physics import compute_drag_depth_factor, compute_string_weight

_GRID_S = 2.0
_OFF_BOTTOM_RANGE_M = 60.0, 120.0  # of a tight spot, which even a short trip passes in both directions
_TIGHT_SPOT_HALF_LENGTH_M = 9.0
_TIGHT_SPOT_FRACTION = 0.5  # of the string's weight, as is the next
_STUCK_PULL_FRACTION = 0.5
_STALL_TORQUE_KNM = 30.0
_PACK_OFF_PROFILE = (0.0, 120.0, 240.0, 300.0), (0.0, 0.4, 0.4, 0.0)  # seconds, and relative pressure
_WASHOUT_PROFILE = (0.0, 3600.0), (0.0, -0.15)
_PIT_CHANGE_M3, _PIT_CHANGE_S = 3.0, 1200.0
_HOLD_S = {"stall": 90.0, "stuck_pipe": 900.0}


class Fault(NamedTuple):
    """Hole trouble of `kind`, one of the warning kinds, at the first suitable time after `after_s` into the log."""

    kind: str
    after_s: float = 0.0


class ScheduledFault(NamedTuple):
    """A fault with its start in the script's time, and the bit's depth then."""

    kind: str
    start: float
    bit_depth_m: float


SHOWCASE_FAULTS = (Fault("pack_off", 600.0), Fault("overpull"))
"""Faults that fit a showcase of three hours."""


def schedule_faults(
    faults: Sequence[Fault], kind: RigKind, script: Keyframes, start: float, end: float
) -> tuple[Keyframes, list[ScheduledFault]]:
    """Find a time for each of `faults` in the log from `start` to `end`. Also returns `script` with any stalls."""
    placed: list[ScheduledFault] = []
    for fault in sorted((Fault(*fault) for fault in faults), key=lambda fault: fault.after_s):
        if fault.kind not in WARNING_KINDS:
            raise RigstateError(f"fault kind must be one of {', '.join(WARNING_KINDS)}, got {fault.kind!r}")
        time = _find_start(fault, script, start, end)
        placed.append(ScheduledFault(fault.kind, time, float(np.interp(time, script.time, script.bit))))
        if fault.kind in _HOLD_S:
            script, delay_s = _insert_hold(kind, script, placed[-1])
            placed = [item._replace(start=item.start + delay_s * (item.start > time)) for item in placed]
    return script, placed


def add_fault_signals(faults: Sequence[ScheduledFault], kind: RigKind, sampled: Keyframes, values: Floats) -> None:
    """Add tight spots, pack-offs and washouts among `faults` to `values`, the true channels at `sampled`."""
    for fault in faults:
        elapsed_s = sampled.time - fault.start
        if fault.kind in ("overpull", "set_down"):  # the spot stays, for every later pass in that direction
            sign = 1.0 if fault.kind == "overpull" else -1.0
            proximity = np.clip(2 - 2 * np.abs(sampled.bit - fault.bit_depth_m) / _TIGHT_SPOT_HALF_LENGTH_M, 0, 1)
            is_affected = (elapsed_s > -120) & (sign * sampled.sheaves > 0)
            load = _TIGHT_SPOT_FRACTION * compute_string_weight(kind, sampled.bit) * sampled.load_fraction
            values[:, HOOKLOAD] += sign * load * proximity * is_affected
        elif fault.kind in ("pack_off", "washout"):
            profile = _PACK_OFF_PROFILE if fault.kind == "pack_off" else _WASHOUT_PROFILE
            values[:, PRESSURE] *= 1 + np.interp(elapsed_s, *profile)


def compute_influx(faults: Sequence[ScheduledFault], time: Floats) -> tuple[Floats, Floats]:
    """Return the volume in m3 that `faults` have added to the mud by each of `time`, and its rate in L/min."""
    volume, rate = np.zeros(len(time)), np.zeros(len(time))
    for fault in faults:
        change = {"pit_gain": _PIT_CHANGE_M3, "pit_loss": -_PIT_CHANGE_M3}.get(fault.kind, 0.0)
        progress = (time - fault.start) / _PIT_CHANGE_S
        volume += change * np.clip(progress, 0, 1)
        rate += 60_000 * change / _PIT_CHANGE_S * ((progress > 0) & (progress < 1))
    return volume, rate


def _find_start(fault: Fault, script: Keyframes, start: float, end: float) -> float:
    grid = script.interpolate(np.arange(start, end, _GRID_S))
    is_suitable, lead_s, duration_s = _get_conditions(fault.kind, grid)
    for first, last in grid.time[find_spans(is_suitable)]:
        time = max(first + lead_s, start + fault.after_s)
        if time + duration_s <= last:
            return float(time)
    raise RigstateError(f"the simulated log has no suitable time for {fault.kind} after {fault.after_s:g} s")


def _get_conditions(fault_kind: str, grid: Keyframes) -> tuple[Booleans, float, float]:
    """Return where on `grid` the fault can occur, and for how many seconds that must hold before and after."""
    is_pumping = (grid.flow > 0) & (np.diff(grid.flow, prepend=math.nan) == 0) & ~grid.in_slips
    if fault_kind in ("overpull", "set_down"):
        travel = np.diff(grid.bit, prepend=math.nan) * (-1 if fault_kind == "overpull" else 1)
        is_suitable = travel > 0
        for first, last in find_spans(is_suitable):  # leave the middle of each stroke that is long enough
            stroke = grid.bit[first : last + 1]
            margin = np.minimum(np.abs(stroke - stroke[0]), np.abs(stroke - stroke[-1]))
            is_suitable[first : last + 1] = margin > 0.8 * _TIGHT_SPOT_HALF_LENGTH_M
        min_distance_m, max_distance_m = _OFF_BOTTOM_RANGE_M
        off_bottom_m = grid.hole - grid.bit
        return is_suitable & (off_bottom_m > min_distance_m) & (off_bottom_m < max_distance_m), 0.0, 0.0
    if fault_kind in _HOLD_S:
        return is_pumping & (grid.rpm > 30) & (grid.weight_on_bit > 0), 240.0, 0.0
    if fault_kind == "pack_off":
        return is_pumping & (grid.weight_on_bit > 0), 300.0, 240.0
    return is_pumping, 900.0, 2400.0 if fault_kind == "washout" else _PIT_CHANGE_S


def _insert_hold(kind: RigKind, script: Keyframes, fault: ScheduledFault) -> tuple[Keyframes, float]:
    """Stop the rotation at high torque, and pull on a stuck string. Returns the script and the time inserted."""
    free = script.interpolate(np.array([fault.start]))
    stalled = free._replace(rpm=np.zeros(1), make_up=np.full(1, _STALL_TORQUE_KNM) + 2e-3 * free.bit)
    held = stalled
    if fault.kind == "stuck_pipe":
        drag = _STUCK_PULL_FRACTION / (kind.drag * compute_drag_depth_factor(free.bit))
        held = stalled._replace(block=free.block + 1.0, drag=drag, weight_on_bit=np.zeros(1), sheaves=np.ones(1))
    duration_s = _HOLD_S[fault.kind]
    steps = ((0, free), (5, stalled), (40, held), (duration_s - 20, held), (duration_s, free))
    inserted = np.hstack([np.array(keyframe._replace(time=free.time + offset_s)) for offset_s, keyframe in steps])
    columns, index = np.array(script), int(np.searchsorted(script.time, fault.start))
    columns[0, index:] += duration_s + 0.01
    extended = Keyframes(*np.hstack([columns[:, :index], inserted, columns[:, index:]]))
    # The noise is drawn along the whole script, so its length must not change.
    end = script.time[-1]
    return extended.interpolate(np.append(extended.time[extended.time < end], end)), duration_s
