"""Detects `pack_off`: standpipe pressure above what this flow has needed, on bottom or off it.

Baselines are of the resistance, log(pressure) - FLOW_EXPONENT log(flow), which changes little with the flow.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.channels import FLOW, PRESSURE
from rigstate.filters.drilling.warnings.baselines import BASELINES, get_baseline, predict_baselines, update_baseline
from rigstate.filters.drilling.warnings.context import MIN_FLOW_LPM
from rigstate.filters.drilling.warnings.readings import get_lower_reading
from rigstate.filters.drilling.warnings.residuals import RESIDUAL, copy_residual, set_residual

FLOW_EXPONENT = 1.8  # of pressure loss in turbulent flow
_EXPONENT_ERROR = 0.4
_FLOW_TOLERANCE = 0.05
_LIMIT_FRACTIONS = (0.07, 0.12)  # of the expected pressure, off bottom and on it, where a mud motor adds to it
_MAX_MOTOR_FRACTION = 0.1
_MIN_LIMIT_KPA = 1200.0
_MIN_PRESSURE_KPA = 1000.0
_MIN_EXPECTED_KPA = 500.0  # a flow that needs less is for a test or a choke drill, not for circulation
_BLEED_OFF_S = 180.0  # for which pressure may stay up after the flow falls
_SETTLING_S = 30.0  # of steady flow, before pressure is tested
_PRIMING_S = 90.0  # of pressure, likewise
_FILLING_S = 900.0  # for which a drained string, or one full of a heavy slug, can keep the pressure low
_FLOW_DELAY_S = 20.0  # by which a flow computed from pump strokes can trail the pressure
_MIN_PENDING_SCORE = 0.15
_MAX_NORMAL_RISE_PER_S = 3e-5  # relative, as from weighting up the mud
_RAMP_SETTLING_S = 600.0
_NOISE = 0.03
_MAX_INNOVATION = 0.04
_DRIFT_PER_S = 1e-5
_DRIFT_PER_M = 2e-4
_LONG_RUN_VOLUME_M3 = 200.0

PACK_OFF_STATE = make_record_dtype(
    "pressurized_s",  # since the pumps started, or since an empty string filled
    "log_flow",  # follows the flow down only as far as the pressure does
    "long_run_resistance",  # mean over the last `pumped_m3`
    "pumped_m3",
    "absorbed_rise",  # by which the baseline has followed a pressure ramp at steady flow
    "pending_since",
    "pending_log_flow",
    pending=RESIDUAL,  # the highest one that waits to see whether the flow rises too
    baselines=BASELINES,  # off and on bottom
    baseline_log_flows=(np.float64, (2,)),  # at which each was last updated
)


@leaf_kernel
def detect_pack_off(state: Record, workspace: Record, context: Record, readings: Record, pack_off: Record) -> None:
    """Set the residual `pack_off` from `readings` in `context`, and update the baselines in `state`."""
    drift = _DRIFT_PER_S * context.elapsed_s + _DRIFT_PER_M * abs(context.depth_step_m)
    predict_baselines(state.baselines, 0.0, drift, bool(context.is_suspended))
    state.pumped_m3 *= not context.is_suspended
    flow, pressure = readings.value[FLOW], readings.value[PRESSURE]
    if not (flow > MIN_FLOW_LPM and pressure > _MIN_PRESSURE_KPA) or context.is_suspended:
        state.pressurized_s = state.log_flow = state.absorbed_rise = 0.0
        _confirm_rise(state, context, -math.inf, pack_off)
        return
    state.pressurized_s += context.elapsed_s
    regime = int(context.is_near_bottom)
    log_flow, log_pressure = math.log(flow), math.log(pressure)
    implied_log_flow = (log_pressure - get_baseline(state.baselines, regime)[0]) / FLOW_EXPONENT
    state.log_flow = min(state.log_flow, implied_log_flow) if implied_log_flow > log_flow else log_flow
    state.log_flow = max(state.log_flow, log_flow)
    is_settled = state.pressurized_s >= _PRIMING_S and context.steady_flow_s >= _SETTLING_S
    is_flow_doubtful = state.log_flow - log_flow > _FLOW_TOLERANCE and context.steady_flow_s < _BLEED_OFF_S
    if is_settled and not is_flow_doubtful and not context.in_slips:
        _compare_pressure(state, regime, get_lower_reading(readings, PRESSURE), pack_off)
        state.log_flow = log_flow
        _update_resistance(state, workspace, context, regime, log_pressure - FLOW_EXPONENT * log_flow)
    _confirm_rise(state, context, log_flow, pack_off)


@leaf_kernel
def _compare_pressure(state: Record, regime: int, pressure: float, pack_off: Record) -> None:
    resistance, error = get_baseline(state.baselines, regime)
    resistance -= max(state.absorbed_rise, 0.0)
    if state.pressurized_s < _FILLING_S and resistance < state.long_run_resistance:
        resistance = state.long_run_resistance
    expected = math.exp(resistance + FLOW_EXPONENT * state.log_flow)
    if not expected > _MIN_EXPECTED_KPA:
        return
    expected = max(expected, _MIN_PRESSURE_KPA)
    error += _EXPONENT_ERROR * abs(state.log_flow - state.baseline_log_flows[regime])
    margin = math.expm1(min(2.0 * (error + state.baselines.scatter[regime]), 5.0))
    limit = max(_LIMIT_FRACTIONS[regime] * expected, _MIN_LIMIT_KPA) + margin * expected
    set_residual(pack_off, pressure, expected, limit)


@leaf_kernel
def _update_resistance(state: Record, workspace: Record, context: Record, regime: int, resistance: float) -> None:
    flow_change = abs(state.log_flow - state.baseline_log_flows[regime])
    if flow_change > _FLOW_TOLERANCE:
        state.baselines.drift[regime] += _EXPONENT_ERROR * flow_change
        state.baseline_log_flows[regime] = state.log_flow
    earlier_mean = get_baseline(state.baselines, regime)[0]
    update_baseline(state.baselines, workspace, regime, resistance, context.elapsed_s / 60, _NOISE, _MAX_INNOVATION)
    rise = state.absorbed_rise + get_baseline(state.baselines, regime)[0] - earlier_mean
    excess = abs(rise) - _MAX_NORMAL_RISE_PER_S * context.elapsed_s
    is_ramp = context.steady_flow_s > _RAMP_SETTLING_S and excess > 0
    state.absorbed_rise = math.copysign(excess, rise) if is_ramp else 0.0
    _widen_other_baseline(state.baselines, regime)
    volume = context.lagged_flow_lpm * context.elapsed_s / 60_000
    state.pumped_m3 = min(state.pumped_m3 + volume, _LONG_RUN_VOLUME_M3)
    state.long_run_resistance += volume / state.pumped_m3 * (resistance - state.long_run_resistance)


@leaf_kernel
def _widen_other_baseline(baselines: Record, regime: int) -> None:
    """Only a mud motor separates the two baselines. If the unused one is lower still, the mud has changed since."""
    other_mean, other_error = get_baseline(baselines, 1 - regime)
    excess = get_baseline(baselines, regime)[0] - other_mean - _MAX_MOTOR_FRACTION * regime - other_error
    if excess > 0:
        baselines.drift[1 - regime] += excess


@leaf_kernel
def _confirm_rise(state: Record, context: Record, log_flow: float, pack_off: Record) -> None:
    """Withhold `pack_off` for `_FLOW_DELAY_S`, and discard it if the flow rises meanwhile."""
    pending = state.pending
    if pending.score and log_flow > state.pending_log_flow + _FLOW_TOLERANCE:
        pending.score = 0.0
    elif pending.score and context.timestamp - state.pending_since >= _FLOW_DELAY_S:
        copy_residual(pending, pack_off)
        pending.score = 0.0
        return
    if pack_off.score > max(pending.score, _MIN_PENDING_SCORE):
        if pack_off.score > 2.0 * pending.score or (pending.score < 1 <= pack_off.score):
            state.pending_since, state.pending_log_flow = context.timestamp, log_flow
        copy_residual(pack_off, pending)
    pack_off.score = 0.0
