"""Builds a script of keyframes from the driller's basic actions."""

import math
from random import Random
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.replay.simulator.kinds import RigKind

MAX_BLOCK_SPEED_M_PER_S = 1.5


class Keyframes(NamedTuple):
    """The machinery's state at a series of timestamps. Every field is linear between two keyframes."""

    time: Floats  # s
    bit: Floats  # m
    hole: Floats  # m
    block: Floats  # m above where a stand is drilled down
    load_fraction: Floats  # of the string's weight on the hook; the slips hold the rest
    drag: Floats  # 1 is the mean drag in pulling, -1 that in running in; more in a tight spot
    sheaves: Floats  # 1 after hoisting, -1 after lowering
    weight_on_bit: Floats  # kN
    rpm: Floats
    flow: Floats  # L/min
    make_up: Floats  # kN.m put on a tool joint
    sliding: Floats  # 1 while the mud motor alone turns the bit

    def interpolate(self, time: Floats) -> Keyframes:
        """Return the state at each of `time`."""
        position = np.interp(time, self.time, np.arange(len(self.time)))
        before = np.minimum(position.astype(np.intp), len(self.time) - 2)
        fraction = position - before
        return Keyframes(time, *(column[before] + fraction * np.diff(column)[before] for column in self[1:]))

    @property
    def in_slips(self) -> Booleans:
        """Whether the slips hold most of the weight at each keyframe."""
        return self.load_fraction < 0.45


class ScriptBuilder:
    """Appends keyframes for a rig of `kind`. Starts with the string hanging still at depth `bit`."""

    def __init__(self, kind: RigKind, rng: Random, bit: float, block: float) -> None:
        self.kind, self.rng = kind, rng
        self._current = dict.fromkeys(Keyframes._fields, 0.0)
        self._current.update(bit=bit, hole=kind.start_depth_m, block=block, load_fraction=1.0)
        self._keyframes = [tuple(self._current.values())]

    def __getattr__(self, name: str) -> float:
        """Return the current value of the `Keyframes` field `name`."""
        return self._current[name]

    def to_keyframes(self) -> Keyframes:
        """Return the script so far."""
        return Keyframes(*np.array(self._keyframes).T.copy())

    def sample_lognormal(self, median: float, sigma: float = 0.25) -> float:
        """Draw a value with `median`, whose logarithm has standard deviation `sigma`."""
        return median * math.exp(self.rng.gauss(0, sigma))

    def sample_uniform(self, low: float, high: float) -> float:
        """Draw a value between `low` and `high`."""
        return self.rng.uniform(low, high)

    def sample_bernoulli(self, probability: float) -> bool:
        """Return True with `probability`."""
        return self.rng.random() < probability

    def advance(self, duration_s: float, **targets: float) -> None:
        """Append a keyframe `duration_s` later, at which the fields in `targets` have reached their values."""
        self._current.update(targets)
        self._current["time"] += max(duration_s, 0.01)
        self._current["hole"] = max(self._current["hole"], self._current["bit"])
        self._keyframes.append(tuple(self._current.values()))

    def lower_block(self, distance_m: float, duration_s: float, **targets: float) -> None:
        """Lower the block by `distance_m` (hoist if negative) in `duration_s`, with the string unless in slips."""
        self.advance(
            duration_s, block=self.block - distance_m, bit=self.bit + distance_m * (self.load_fraction > 0), **targets
        )

    def move_string(self, distance_m: float, speed: float) -> None:
        """Accelerate to `speed`, lower by `distance_m` and stop. Drag opposes the motion; rotation reduces it."""
        if abs(distance_m) < 0.01:
            return
        duration_s, upward = abs(distance_m) / min(speed, MAX_BLOCK_SPEED_M_PER_S), -math.copysign(1, distance_m)
        ramp = min(0.25 * duration_s, 6.0)
        drag = upward * (0.2 if self.rpm > 5 else 1.0)
        ramp_distance_m = distance_m * ramp / (2 * (duration_s - ramp))
        self.lower_block(
            ramp_distance_m, ramp, drag=drag * self.sample_lognormal(1.1, 0.1), sheaves=upward, weight_on_bit=0
        )
        self.lower_block(
            distance_m - 2 * ramp_distance_m, duration_s - 2 * ramp, drag=drag * self.sample_lognormal(1, 0.1)
        )
        self.lower_block(ramp_distance_m, ramp, drag=0.7 * drag)

    def move_block_to(self, height: float, speed: float) -> None:
        """Move the block to `height` at `speed`, in m/s."""
        self.move_string(self.block - height, speed)

    def set_slips(self) -> None:
        """Stop rotating, and transfer the load to the slips."""
        if self.load_fraction:
            self.stop_rotary()
            self.advance(self.sample_lognormal(self.kind.slips_ramp_s), load_fraction=0, sheaves=-1)

    def pull_slips(self) -> None:
        """Transfer the load to the hook."""
        if not self.load_fraction:
            self.advance(
                self.sample_lognormal(self.kind.slips_ramp_s),
                load_fraction=1,
                sheaves=1,
                drag=self.sample_uniform(0.3, 1.2),
            )

    def set_rotary_speed(self, rpm: float) -> None:
        """Ramp the rotary speed to `rpm`."""
        self.advance(self.sample_lognormal(12), rpm=rpm, drag=0, sliding=0)

    def stop_rotary(self) -> None:
        """Ramp the rotary speed to zero."""
        if self.rpm:
            self.advance(self.sample_lognormal(8), rpm=0)

    def set_flow(self, flow: float) -> None:
        """Ramp the pumps to `flow`. From rest they may be staged, to break the mud's gel."""
        ramp = self.sample_lognormal(self.kind.pump_ramp_s)
        if not self.flow and self.sample_bernoulli(0.6):
            self.advance(0.3 * ramp, flow=flow * self.sample_uniform(0.2, 0.6))
            self.advance(self.sample_lognormal(ramp, 0.6))
        if flow != self.flow:
            self.advance(0.7 * ramp, flow=flow)

    def stop_pumps(self) -> None:
        """Ramp the flow to zero."""
        if self.flow:
            self.advance(self.sample_lognormal(0.5 * self.kind.pump_ramp_s), flow=0)

    def turn_joint(self, duration_s: float, torque: float) -> None:
        """Make up a joint with `torque`, or break it out if negative, in `duration_s`."""
        rpm = self.sample_lognormal(22)
        spin, wrench = [{"rpm": rpm}, {"rpm": rpm}, {"rpm": 0.0}], [{"make_up": torque}, {"make_up": 0.0}]
        for targets in spin + wrench if torque > 0 else wrench + spin:
            self.advance(duration_s / 5, **targets)
