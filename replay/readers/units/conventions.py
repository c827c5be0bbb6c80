"""The prior probability of each combination of units, from conventions.toml.

Functions take `units`, a list of candidate units for each of `CHANNELS`, and return an array with an axis for each.
"""

import math
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.drilling.channels import (
    BIT_DEPTH,
    BLOCK_POSITION,
    CHANNELS,
    FLOW,
    HOLE_DEPTH,
    HOOKLOAD,
    PRESSURE,
    ROTARY_SPEED,
    TORQUE,
    WEIGHT_ON_BIT,
)

type Candidates = Sequence[Sequence[str]]
type Weights = Mapping[str, float]

DEVIATION_PROBABILITY = 0.2  # that one quantity departs from its rig's convention
WRONG_SYSTEM_PROBABILITY = 0.1  # that --units does not describe the file

_TABLE = tomllib.loads(Path(__file__).with_name("conventions.toml").read_text(encoding="utf-8"))
_QUANTITIES = ("length", "length", "length", "force", "force", "rotation", "torque", "pressure", "flow")
_INDEPENDENT_CHANNELS = (BIT_DEPTH, HOOKLOAD, PRESSURE, FLOW)
_TIED_CHANNELS = ((HOLE_DEPTH, BIT_DEPTH, 0.002), (BLOCK_POSITION, BIT_DEPTH, 0.02), (WEIGHT_ON_BIT, HOOKLOAD, 0.003))
"""A channel, the channel whose unit it normally shares, and the probability of each other unit."""


def get_candidates(channel: int) -> list[str]:
    """Return the units that may be inferred for the channel at index `channel`."""
    return _TABLE["candidates"][_QUANTITIES[channel]]


def get_system_weights(system: str, channel: int, has_wits_loads: bool) -> Weights:
    """Return the units that `--units system` allows for `channel`; its own have weight 1. WITS loads are in kdaN."""
    weights = _TABLE["systems"][system][_QUANTITIES[channel]]
    is_wits_load = has_wits_loads and system == "metric" and _QUANTITIES[channel] == "force"
    return weights | {"kdaN": 1} if is_wits_load else weights


def align_to_axis(values: Sequence[float] | Floats, channel: int) -> Floats:
    """Return `values` shaped to lie along the axis of `channel`."""
    return np.reshape(values, [-1 if axis == channel else 1 for axis in range(len(CHANNELS))]).astype(float)


def compute_neutral_prior(units: Candidates) -> Floats:
    """Return the prior of `units` if lengths, loads, pressure and flow were in unrelated units."""
    frequencies = (_look_up(_get_frequencies(channel), units, channel) for channel in _INDEPENDENT_CHANNELS)
    return math.prod(frequencies) * _compute_ties(units) * _compute_rotary_prior(units)


def compute_prior(units: Candidates, system: str | None, has_wits_loads: bool) -> Floats:
    """Return the prior of `units` under the rigs' conventions, or under `--units system` if that was given."""
    prior = sum(entry["weight"] * _compute_convention_prior(entry, units) for entry in _TABLE["conventions"])
    prior = prior * _compute_rotary_prior(units)
    if has_wits_loads:
        prior = prior * (1 + 10 * _look_up({"kdaN": 1}, units, HOOKLOAD, default=0))
    if system:
        declared = math.prod(
            _look_up(get_system_weights(system, channel, has_wits_loads), units, channel) + 1e-3
            for channel in (*_INDEPENDENT_CHANNELS, ROTARY_SPEED, TORQUE)
        )
        prior = declared / np.sum(declared) + WRONG_SYSTEM_PROBABILITY * prior / np.sum(prior)
    return prior * _compute_ties(units)


def _compute_convention_prior(convention: Mapping[str, Any], units: Candidates) -> Floats:
    prior = np.ones([1] * len(CHANNELS))
    for channel in _INDEPENDENT_CHANNELS:
        conforming = (1 - DEVIATION_PROBABILITY) * _look_up(convention[_QUANTITIES[channel]], units, channel)
        prior = prior * (conforming + DEVIATION_PROBABILITY * _look_up(_get_frequencies(channel), units, channel))
    return prior


def _get_frequencies(channel: int) -> Weights:
    """Square roots, because a rare unit is less rare in a file that follows no convention."""
    frequencies = {
        unit: math.sqrt(
            sum(entry["weight"] * entry[_QUANTITIES[channel]].get(unit, 0) for entry in _TABLE["conventions"])
        )
        for unit in get_candidates(channel)
    }
    return {unit: frequency / sum(frequencies.values()) for unit, frequency in frequencies.items()}


def _compute_rotary_prior(units: Candidates) -> Floats:
    """Of the units of torque and rotary speed, given that of the loads."""
    prior = sum(
        _look_up({force: 1}, units, HOOKLOAD, default=1 / len(_TABLE["torque"])) * _look_up(weights, units, TORQUE)
        for force, weights in _TABLE["torque"].items()
    )
    has_field_pumps = _look_up({"psi": 1}, units, PRESSURE, default=0) * _look_up(
        {"gal/min": 1}, units, FLOW, default=0
    )
    has_tonnes = _look_up({"t": 1, "kgf": 1, "kdaN": 1}, units, HOOKLOAD, default=0)
    is_field_torque = _look_up({"kft.lbf": 1, "ft.lbf": 1}, units, TORQUE, default=0)
    in_newtons = _look_up({"N": 1}, units, HOOKLOAD, default=0)
    speeds = in_newtons * _look_up({"rpm": 0.3, "rev/s": 0.7}, units, ROTARY_SPEED)
    speeds = speeds + (1 - in_newtons) * _look_up({"rpm": 1, "rev/s": 0.005}, units, ROTARY_SPEED)
    return speeds * prior * (1 + 8 * has_field_pumps * has_tonnes * is_field_torque)


def _compute_ties(units: Candidates) -> Floats:
    prior = np.ones([1] * len(CHANNELS))
    for channel, parent, probability in _TIED_CHANNELS:
        is_same = sum(
            _look_up({unit: 1}, units, channel, default=0) * _look_up({unit: 1}, units, parent, default=0)
            for unit in get_candidates(channel)
        )
        prior = prior * np.maximum(is_same, probability)
    return prior


def _look_up(weights: Weights, units: Candidates, channel: int, default: float = 1) -> Floats:
    """A stated unit that is no candidate gets `default`, and so says nothing about the convention."""
    candidates = get_candidates(channel)
    return align_to_axis([weights.get(unit, 0) if unit in candidates else default for unit in units[channel]], channel)
