"""Computes error-free sensor values from keyframes."""

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.drilling import activities
from rigstate.replay.simulator.kinds import RigKind
from rigstate.replay.simulator.operations import Keyframes
from rigstate.replay.simulator.tripping import ASSEMBLY_M

STEEL_DENSITY_SG = 7.85
PRESSURE_LAGS_S = (2.0, 8.0, 20.0)  # the mud is compressible, so pressure follows the pumps late
ROCKING_PERIOD_S = 23.0
HEAVE_PERIODS_S = (9.3, 11.7)


def compute_channels(kind: RigKind, script: Keyframes, sampled: Keyframes, rng: np.random.Generator) -> Floats:
    """Return (frames, CHANNELS) for a rig of `kind`. `sampled` is `script` interpolated at each frame."""

    def sample_smooth_noise(duration_s: float) -> Floats:
        """Unit noise with knots `duration_s` apart along the script, so independent of the sample period."""
        knots = np.arange(0, script.time[-1] + duration_s, duration_s)
        return np.interp(sampled.time, knots, rng.standard_normal(len(knots)))

    weight = compute_string_weight(kind, sampled.bit)
    weight_on_bit = np.minimum(sampled.weight_on_bit * (1 + 0.07 * sample_smooth_noise(15)), 0.6 * weight)
    drag = sampled.drag * kind.drag * compute_drag_depth_factor(sampled.bit) * (1 + 0.12 * sample_smooth_noise(20))
    string_load = np.maximum(weight * (1 + drag) - weight_on_bit, 0.12 * weight)
    top_drive_load = (
        (1 - sampled.load_fraction) * 0.018 * kind.block_weight_kn * sample_smooth_noise(70)
    )  # the top drive leans on the pipe
    hookload = (kind.block_weight_kn + sampled.load_fraction * string_load + top_drive_load) * (
        1 + kind.sheave_friction * sampled.sheaves
    )

    bit_load = weight_on_bit / kind.weight_on_bit_kn
    rocking = sampled.sliding * (bit_load > 0) * np.sin(2 * np.pi * sampled.time / ROCKING_PERIOD_S)
    rpm = sampled.rpm * (1 + 0.015 * bit_load * sample_smooth_noise(6)) + kind.rocking_rpm * np.abs(rocking)
    wall_torque = 1 + sampled.bit / 1000 * (1.5 + 15 * kind.drag)
    rotation_factor = np.minimum(rpm / 10, 1) * np.maximum(sampled.load_fraction, 0.05)
    bit_torque = 0.05 * weight_on_bit * (1 - sampled.sliding) * (1 + 0.3 * sample_smooth_noise(5))
    torque = rotation_factor * (wall_torque * (1 + 0.05 * sample_smooth_noise(8)) + bit_torque) + sampled.make_up

    lagged_flow = np.mean([np.interp(sampled.time - lag, script.time, script.flow) for lag in PRESSURE_LAGS_S], axis=0)
    pressure_factor = (
        (2000 + sampled.bit) / (2000 + kind.start_depth_m) * (1 + 0.08 * bit_load + 0.008 * sample_smooth_noise(40))
    )
    pressure = kind.pressure_kpa * (lagged_flow / kind.flow_lpm) ** 1.8 * pressure_factor

    # The compensator keeps a drilling bit on bottom, so the block heaves and the bit does only when it hangs free.
    heave = kind.heave_m * np.mean([np.sin(2 * np.pi * sampled.time / period) for period in HEAVE_PERIODS_S], axis=0)
    bit = np.minimum(sampled.bit + heave * (sampled.hole - sampled.bit > 0.5), sampled.hole)
    block = sampled.block + heave * sampled.load_fraction
    return np.column_stack([bit, sampled.hole, block, hookload, weight_on_bit, rpm, torque, pressure, sampled.flow])


def compute_string_weight(kind: RigKind, bit: Floats) -> Floats:
    """Return the buoyed weight in kN at depth `bit`. Pipe in the inclined hole lies partly on its wall."""
    inclined = np.maximum(0, bit - kind.kickoff_m)
    vertical = bit - inclined * (1 - np.cos(np.radians(kind.inclination_deg)))
    in_air = kind.pipe_weight_kn_per_m * vertical + kind.assembly_weight_kn * np.minimum(1, bit / ASSEMBLY_M)
    return in_air * (1 - kind.mud_density_sg / STEEL_DENSITY_SG)


def compute_drag_depth_factor(bit: Floats) -> Floats:
    """Return the fraction of a rig's full drag that applies at depth `bit`."""
    return np.minimum(1, 0.2 + bit / 2500)


def compute_states(script: Keyframes, sampled: Keyframes) -> Integers:
    """Return an index into `STATES` for each frame of `sampled`, which is `script` interpolated."""
    step = np.searchsorted(script.time, sampled.time, side="right") - 1
    speed = (np.diff(script.bit) / np.diff(script.time))[step]
    moving, pumping = np.abs(speed) > 1e-3, sampled.flow > 50
    drilling = pumping & (sampled.weight_on_bit > 0) & (sampled.hole - sampled.bit < 1e-3)
    conditions_by_state = {
        activities.IN_SLIPS: sampled.in_slips,
        activities.SLIDE_DRILLING: drilling & (sampled.sliding > 0.5),
        activities.ROTARY_DRILLING: drilling,
        activities.REAMING: moving & (sampled.rpm > 2),
        activities.CIRCULATING: pumping,
        activities.RUNNING_IN: moving & (speed > 0),
        activities.PULLING_OUT: moving,
    }
    return np.select(list(conditions_by_state.values()), list(conditions_by_state), activities.STATIC).astype(np.int8)
