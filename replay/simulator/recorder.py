"""Models a rig's data recorder: its systematic errors and its intermittent faults."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.arrays import Booleans, Floats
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
from rigstate.replay.simulator.kinds import RigKind
from rigstate.replay.simulator.labelling import find_spans
from rigstate.replay.simulator.operations import Keyframes
from rigstate.replay.simulator.physics import compute_string_weight

DAY_S = 86_400.0
NOISE_STDS = np.array([0, 0, 0.002, 2.5, 0, 0.4, 0.08, 25, 5])  # standard deviations, in each channel's unit
SPIKE_AMPLITUDES = np.array([3000, 3000, 60, 2500, 1500, 400, 900, 40_000, 6000])
RESOLUTIONS = np.array([np.nan, np.nan, 0.01, 0.1, 0.1, 1, 0.01, 1, 0.1])  # the depths' are the kind's


class Recorder:
    """Samples `script` from `start` to `end`. Faults are drawn in time, so they are the same at any sample period."""

    def __init__(self, kind: RigKind, script: Keyframes, start: float, end: float, rng: np.random.Generator) -> None:
        self.kind, self.script, self.time_range = kind, script, (start, end)
        self.fault_rng, self.noise_rng = rng.spawn(2)
        ticks = np.arange(np.ceil((end - start) / kind.period))
        delays = kind.jitter * self.noise_rng.random(len(ticks))
        self.sampled = script.interpolate(start + np.round(kind.period * (ticks + delays), 3))
        self.is_unlabelled = np.zeros(len(ticks), bool)  # frames that cannot support a label
        self.is_recorded = np.ones(len(ticks), bool)  # frames that reach the log

    def record(self, true_values: Floats) -> Floats:
        """Return `true_values` as the recorder would write them."""
        values = true_values.copy()
        self._add_noise_and_offsets(values)
        self._compute_weight_on_bit(values)
        self._add_depth_errors(values)
        self._round_and_hold(values)
        self._add_sensor_faults(values)
        values[:, [CHANNELS.index(name) for name in self.kind.dead]] = 0
        values[:, [CHANNELS.index(name) for name in self.kind.absent]] = np.nan
        return values

    def _add_noise_and_offsets(self, values: Floats) -> None:
        kind = self.kind
        scale = np.tile(kind.noise * NOISE_STDS, (len(values), 1))
        pulse_channels = [ROTARY_SPEED, FLOW]  # from pulses, so a machine at rest reads exactly zero
        scale[:, pulse_channels] *= np.minimum(1, values[:, pulse_channels] / 20)
        values += scale * self.noise_rng.standard_normal(values.shape)
        values[:, BLOCK_POSITION] += kind.block_zero_m
        values[:, TORQUE] += kind.torque_offset_knm
        values[:, PRESSURE] = (values[:, PRESSURE] + kind.pressure_offset_kpa) * kind.pressure_gain
        values[:, FLOW] += kind.idle_flow_lpm * ((self.sampled.flow == 0) & (self.sampled.hole - self.sampled.bit > 60))

    def _compute_weight_on_bit(self, values: Floats) -> None:
        """The driller tares the hookload once a stand, with an error, and not on a trip."""
        kind, sampled = self.kind, self.sampled
        free_hanging = kind.block_weight_kn + compute_string_weight(kind, self._get_hole_depth_at_last_slips())
        tare = free_hanging * (1 - kind.sheave_friction) + self._sample_stand_errors(kind.tare_error_kn)
        reading = tare - values[:, HOOKLOAD]
        masks_by_style: dict[str, Booleans | bool] = {
            "tared": True,
            "zero_in_slips": ~sampled.in_slips,
            "never_negative": reading > 0,
            "on_bottom_only": (reading > 0) & (sampled.hole - sampled.bit < 0.3),
        }
        values[:, WEIGHT_ON_BIT] = np.where(masks_by_style[kind.bit_weight_style], reading, 0)

    def _add_depth_errors(self, values: Floats) -> None:
        """Bit depth is the block's travel, summed while the recorder takes the string to be on the hook."""
        kind, script, sampled = self.kind, self.script, self.sampled
        for first, last in find_spans(script.in_slips):
            if self.fault_rng.random() < kind.follows_block_share:
                start, end = script.time[[first, last]]
                missed = self._get_frame_slice(start, start + (end - start) * self.fault_rng.uniform(0.4, 1.1))
                values[missed, BIT_DEPTH] -= sampled.block[missed] - script.block[first]
        for episode in self._sample_episodes(1200):  # stands are miscounted on a trip
            values[episode, BIT_DEPTH] += self.fault_rng.normal(0, 10) * (sampled.hole - sampled.bit > 100)[episode]
        trailing = kind.bit_trails_m * (1 + 0.4 * np.sin(sampled.hole / 7))
        values[:, BIT_DEPTH] = np.clip(values[:, BIT_DEPTH] - trailing, 0, values[:, HOLE_DEPTH])
        values[:, [BIT_DEPTH, HOLE_DEPTH]] += self._sample_stand_errors(kind.tally_error_m)[:, None]
        for episode in self._sample_episodes(60):  # both depths are corrected at a random time
            values[episode.start :, [BIT_DEPTH, HOLE_DEPTH]] += self.fault_rng.normal(0, 1.2)
        for episode in self._sample_episodes(120, rate_divisor=3):  # a wrong bit depth is typed in, and corrected
            values[episode, BIT_DEPTH] *= self.fault_rng.choice([0, self.fault_rng.uniform(0.5, 0.98)])
            self.is_unlabelled[episode] = True

    def _round_and_hold(self, values: Floats) -> None:
        kind, time = self.kind, self.sampled.time
        resolution = RESOLUTIONS.copy()
        resolution[[BIT_DEPTH, HOLE_DEPTH]] = kind.depth_resolution_m, kind.hole_depth_step_m
        values[:] = np.round(np.round(values / resolution) * resolution, 4)
        updated = np.searchsorted(time, time - time % kind.held_s)
        for name in kind.held:
            values[:, CHANNELS.index(name)] = values[updated, CHANNELS.index(name)]

    def _add_sensor_faults(self, values: Floats) -> None:
        for episode in self._sample_episodes(1, rate_divisor=0.2):
            channel = self.fault_rng.integers(len(CHANNELS))
            spike = self.fault_rng.choice([0, self.fault_rng.uniform(-1, 1)]) * SPIKE_AMPLITUDES[channel]
            values[episode.start : episode.start + 1, channel] = spike
        for episode in self._sample_episodes(200):  # a sensor freezes
            channel = self.fault_rng.integers(len(CHANNELS))
            values[episode, channel] = values[episode, channel][:1]
        for episode in self._sample_episodes(400):  # a sensor drops out
            values[episode, self.fault_rng.integers(len(CHANNELS))] = np.nan
        for episode in self._sample_episodes(120, rate_divisor=2):  # all sensors drop out
            values[episode] = np.nan
            self.is_unlabelled[episode] = True
        for episode in self._sample_episodes(300, rate_divisor=2):  # the recorder itself is off
            self.is_recorded[episode] = False
        if self.kind.blank_share:
            values[self.noise_rng.random(values.shape) < self.kind.blank_share] = np.nan

    def _get_hole_depth_at_last_slips(self) -> Floats:
        script = self.script
        depths = np.maximum.accumulate(np.where(script.in_slips, script.hole, self.kind.start_depth_m))
        return depths[np.searchsorted(script.time, self.sampled.time, side="right") - 1]

    def _sample_stand_errors(self, size: float) -> Floats:
        """Return an error of standard deviation `size`, redrawn when the slips are set on a deeper hole."""
        errors = size * self.fault_rng.standard_normal(64)
        return errors[self._get_hole_depth_at_last_slips().astype(int) % len(errors)]

    def _sample_episodes(self, median_s: float, rate_divisor: float = 1.0) -> Iterator[slice]:
        """Yield the frames of each fault of one type, whose median duration is `median_s`."""
        first, last = self.time_range
        for _ in range(self.fault_rng.poisson(self.kind.faults_per_day / rate_divisor * (last - first) / DAY_S)):
            start = self.fault_rng.uniform(first, last)
            yield self._get_frame_slice(start, start + self.fault_rng.lognormal(np.log(median_s), 0.9))

    def _get_frame_slice(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.sampled.time, [start, end]))
