"""The likelihood of a rig's measurements under each combination of units.

Densities are over the logarithm of a quantity, so a change of unit needs no Jacobian. Each has a heavy tail, so that
one faulty sensor cannot decide alone. Quantities are in the channels' own units.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.drilling.channels import ALL_CHANNELS, FLOW, HOOKLOAD, PRESSURE, ROTARY_SPEED, TORQUE
from rigstate.replay.readers.units.evidence import RigEvidence

MAX_READINGS = dict(
    zip(ALL_CHANNELS, (16e3, 16e3, 75.0, 25e3, 5e3, 600.0, 250.0, 105e3, 15e3, 2e3, 15e3, 150.0), strict=True)
)
"""A column that exceeds its limit in a tenth of its non-zero readings is in another unit."""

type Quantity = Floats | float


class _RigClass(NamedTuple):
    """Pairs are a median and the standard deviation of the logarithm."""

    probability: float
    depth: tuple[float, float]
    block_travel: tuple[float, float]
    block_weight: tuple[float, float]
    flow: tuple[float, float]  # except in a slim hole
    pipe_weight: float  # kN/m, in mud
    horizontal_probability: float  # that much of a deep string lies in a horizontal section
    stands: tuple[float, ...]  # probability of each of `_STAND_LENGTHS`


class _HoleSize(NamedTuple):
    weight_scale: float  # of the pipe that fits the hole
    torque_scale: float
    reference_flow: float
    flow: tuple[float, float] | None  # None for the rig's own


_STAND_LENGTHS = (9.5, 13.5, 19.0, 28.3, 39.5)  # joints of range 2 and 3, doubles, triples, and quads or long triples
_LIGHT = _RigClass(0.12, (1200, 0.8), (16, 0.3), (80, 0.65), (1400, 0.5), 0.2, 0.3, (0.3, 0.4, 0.28, 0.01, 0.01))
_LAND = _RigClass(0.5, (2600, 0.7), (30.5, 0.1), (200, 0.4), (2150, 0.35), 0.25, 0.4, (0.12, 0.01, 0.01, 0.85, 0.01))
_OFFSHORE = _RigClass(
    0.38, (2400, 0.7), (42, 0.17), (520, 0.35), (3000, 0.33), 0.29, 0.15, (0.06, 0.03, 0.01, 0.7, 0.2)
)
_ASSEMBLY_WEIGHT = 100.0  # kN more than the same length of drill pipe
_NORMAL_HOLE = _HoleSize(1, 1, 2500, None)
_SLIM_HOLE = _HoleSize(0.75, 0.5, 950, (900, 0.25))  # under 7 in


def compute_likelihood(evidence: RigEvidence, factors: Sequence[Floats]) -> Floats:
    """Return the likelihood of `evidence`, up to a constant, for every combination of `factors`.

    `factors` has the conversion factors of each channel's candidate units, along that channel's own axis. A torque
    factor of NaN stands for a column that is no torque, such as a motor's current.
    """
    bit, hole, block, hookload, weight, rotary, *_ = factors
    depth_factor, idle = bit if evidence.has_bit_depth else hole, evidence.idle_probability
    bit_to_hole = evidence.bit_to_hole * bit / hole
    likelihood = 0.7 * _lognormal(bit_to_hole, 1, 0.01) + 0.3 * _half_lognormal(bit_to_hole, 1.05, 1.2)
    likelihood = likelihood * _heavy_tailed(evidence.depth_to_block * depth_factor / block, 1, 0.08)
    likelihood = likelihood * _heavy_tailed(evidence.weight_to_hookload * weight / hookload, 1, 0.08)
    likelihood = likelihood * _working_or_idle(evidence.weight_on_bit * weight, (80, 0.8), 100, max(idle, 0.05))
    likelihood = likelihood * _working_or_idle(evidence.rotary_speed * rotary, (100, 0.55), 0.5, max(idle, 0.02))
    likelihood = likelihood * sum(
        rig.probability
        * _compute_geometry_likelihood(rig, evidence, depth_factor, block)
        * _compute_drilling_likelihood(rig, evidence, depth_factor, factors)
        for rig in (_LIGHT, _LAND, _OFFSHORE)
    )
    # A log that never sets the slips is short or idle, and may show nothing typical of its rig.
    return likelihood**0.7 if math.isnan(evidence.block_weight) else likelihood


def _compute_geometry_likelihood(
    rig: _RigClass, evidence: RigEvidence, depth_factor: Floats, block_factor: Floats
) -> Floats:
    travel, stand = evidence.block_travel * block_factor, evidence.stand_length * depth_factor
    partial = 0.03 if evidence.stand_length > 0 else 0.3  # probability that the block never covers its whole travel
    travels = (1 - partial) * _heavy_tailed(travel, *rig.block_travel)
    travels = travels + partial * _half_lognormal(travel, rig.block_travel[0], 2.0)
    stands = 0.05 * _lognormal(stand, 25, 1.0)
    for probability, length in zip(rig.stands, _STAND_LENGTHS, strict=True):
        stands = stands + 0.95 * probability * _lognormal(stand, length, 0.04)
    depth = evidence.depth * depth_factor
    return (0.9 * _heavy_tailed(depth, *rig.depth) + 0.1 * _lognormal(depth, 300, 1.0)) * travels * stands


def _compute_drilling_likelihood(
    rig: _RigClass, evidence: RigEvidence, depth_factor: Floats, factors: Sequence[Floats]
) -> Floats:
    """Of string weight, torque, flow and pressure, which all depend on the depth and on the size of the hole."""
    depth, idle = np.nan_to_num(evidence.depth * depth_factor, nan=2000.0), evidence.idle_probability
    torque, pressure, flow = (
        evidence.torque * factors[TORQUE],
        evidence.pressure * factors[PRESSURE],
        evidence.flow * factors[FLOW],
    )
    rotary_speed = evidence.rotary_speed * factors[ROTARY_SPEED]
    torque_idle = np.where(np.isnan(rotary_speed), np.clip(idle, 0.01, 0.5), np.where(rotary_speed < 5, 0.5, 0.01))
    not_torque = _lognormal(np.array(evidence.torque), 200, 1.2)

    def compute_for_hole(hole: _HoleSize) -> Floats:
        loads = _compute_load_likelihood(rig, evidence, factors[HOOKLOAD], depth, hole.weight_scale)
        torques = _working_or_idle(torque, (hole.torque_scale * (5 + 0.005 * depth), 0.5), 0.3, torque_idle)
        # Friction goes as flow to the 1.8, but nozzles are sized for the flow, which takes up much of that.
        flow_effect = np.nan_to_num(flow / hole.reference_flow, nan=1.0).clip(0.2, 2) ** 0.7
        expected_pressure = np.minimum(6000 + 5 * depth, 24_000) * flow_effect
        hydraulics = _working_or_idle(pressure, (expected_pressure, 0.4), 200, idle)
        hydraulics = hydraulics * _working_or_idle(flow, hole.flow or rig.flow, 20, idle)
        return loads * np.where(np.isnan(factors[TORQUE]), not_torque, torques) * hydraulics

    slim = np.clip((depth - 1500) / 10_000, 0.01, 0.3)
    return (1 - slim) * compute_for_hole(_NORMAL_HOLE) + slim * compute_for_hole(_SLIM_HOLE)


def _compute_load_likelihood(
    rig: _RigClass, evidence: RigEvidence, factor: Floats, depth: Floats, weight_scale: float
) -> Floats:
    hanging_load, block_weight = evidence.hanging_load * factor, evidence.block_weight * factor
    vertical_weight = weight_scale * (_ASSEMBLY_WEIGHT + rig.pipe_weight * depth)
    if math.isnan(evidence.block_weight):
        hanging = _heavy_tailed(hanging_load, rig.block_weight[0] + 0.9 * vertical_weight, 0.4)
        in_slips = min(10 * evidence.idle_probability, 0.5)
        return (1 - in_slips) * hanging + in_slips * _heavy_tailed(hanging_load, *rig.block_weight)
    string_weight = hanging_load - block_weight
    horizontal = rig.horizontal_probability * np.clip((depth - 1000) / 2500, 0.1, 1.5)
    string = (0.93 - horizontal) * _heavy_tailed(string_weight, vertical_weight, 0.27)
    string = string + horizontal * _lognormal(string_weight, 0.55 * vertical_weight, 0.3)
    string = string + 0.07 * _lognormal(string_weight, 1.8 * vertical_weight, 0.35)  # casing
    tared = 0.08 * _half_lognormal(block_weight, rig.block_weight[0], 3.0)
    return string * (0.92 * _heavy_tailed(block_weight, *rig.block_weight) + tared)


def _lognormal(quantity: Floats, median: Quantity, std: float) -> Floats:
    """Like every density here, 1 for a quantity that was not measured."""
    density = np.exp(-0.5 * (np.log(quantity / median) / std) ** 2) / (std * math.sqrt(2 * math.pi))
    return np.where(np.isnan(quantity), 1.0, density)


def _heavy_tailed(quantity: Floats, median: Quantity, std: float) -> Floats:
    tails = 0.07 * _lognormal(quantity, median, 2.2 * std) + 0.01 * _lognormal(quantity, median, 3.0)
    return 0.92 * _lognormal(quantity, median, std) + tails


def _half_lognormal(quantity: Floats, limit: float, std: float) -> Floats:
    """The lower half of a lognormal density whose median is `limit`."""
    return np.where(quantity > limit, 1e-3, 2.0 - np.isnan(quantity)) * _lognormal(quantity, limit, std)


def _working_or_idle(
    quantity: Floats, working: tuple[Quantity, float], noise: float, idle_probability: Quantity
) -> Floats:
    """`working` is the median and the spread while the machine runs, and `noise` the median while it is stopped."""
    idle = _lognormal(quantity, noise, 1.5)
    return (1 - idle_probability) * _heavy_tailed(quantity, *working) + idle_probability * idle
