"""Computes the optional channels: pit volume and flow out."""

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.replay.simulator.kinds import RigKind
from rigstate.replay.simulator.operations import Keyframes

_INITIAL_VOLUME_M3 = 150.0
_HOLE_M3_PER_M = 0.037  # of an 8 1/2 in hole
_STEEL_M3_PER_M = 0.004
_SURFACE_LINES_M3_PER_LPM = 0.004  # which drain into the pits when the pumps stop
_RETURN_LAGS_S = np.array([10.0, 30.0, 60.0, 100.0, 160.0, 260.0])
_PADDLE_PERCENT = 60.0  # at the rig's drilling flow
_NOISE_STDS = np.array([0.03, 15.0, 0.5])


def compute_optional_channels(
    kind: RigKind, script: Keyframes, sampled: Keyframes, influx: tuple[Floats, Floats], rng: np.random.Generator
) -> Floats:
    """Return (frames, OPTIONAL_CHANNELS) at `sampled`. `influx` is the volume in m3 and rate in L/min by frame."""
    returns = np.mean([np.interp(sampled.time - lag, script.time, script.flow) for lag in _RETURN_LAGS_S], axis=0)
    new_hole_m3 = _HOLE_M3_PER_M * (sampled.hole - kind.start_depth_m)
    displaced_m3 = _STEEL_M3_PER_M * (sampled.bit - kind.start_depth_m)
    volume = _INITIAL_VOLUME_M3 - new_hole_m3 + displaced_m3 - _SURFACE_LINES_M3_PER_LPM * returns + influx[0]
    flow_out = returns + influx[1]
    values = np.column_stack([volume, flow_out, _PADDLE_PERCENT * flow_out / kind.flow_lpm])
    return np.maximum(values + kind.noise * _NOISE_STDS * rng.standard_normal(values.shape), 0).round(2)
