"""Simulates a labelled log from a seed: script, true sensor values, labels, and recorder errors."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import UNKNOWN
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.simulator import physics, schedule
from rigstate.replay.simulator.faults import Fault, add_fault_signals, compute_influx, schedule_faults
from rigstate.replay.simulator.kinds import RigKind, sample_rig_kind
from rigstate.replay.simulator.labelling import MAX_DRILLING_BREAK_S, label_activities
from rigstate.replay.simulator.mud_system import compute_optional_channels
from rigstate.replay.simulator.operations import Keyframes
from rigstate.replay.simulator.recorder import Recorder

FIRST_TIMESTAMP = 1_772_344_800.0  # 2026-03-01T06:00:00Z
MAX_LEAD_IN_S = 4 * 3600
LABEL_PERIOD_S = 2.0
MAX_HOURS = 24 * 366


class Simulation(NamedTuple):
    """A simulated log, its true machine states and its kind of rig."""

    log: SensorLog  # labelled with the activities
    states: Integers  # (frames,) index into STATES: the true machine state
    kind: RigKind


def simulate(
    seed: int,
    hours: float,
    kind: RigKind | None = None,
    showcase: bool = False,
    *,
    faults: Sequence[Fault] = (),
    optional_channels: bool = False,
) -> Simulation:
    """Simulate `hours` of a rig of `kind`, or of a random kind, starting in the middle of some operation.

    The same `seed` gives the same operations whatever the kind's recorder, its sample period included.
    A `showcase` is a fast rig with a fault-free recorder, on which every activity appears within two hours.
    `faults` adds hole trouble. `optional_channels` adds pit volume and flow out, as does a fault of the pits.
    """
    if not 0 < hours <= MAX_HOURS:
        raise RigstateError(f"cannot simulate {hours} hours: hours must be over 0 and at most {MAX_HOURS}")
    kind_rng, script_rng, physics_rng, recorder_rng, mud_rng = np.random.default_rng(seed).spawn(5)
    kind = kind or (_sample_showcase_kind if showcase else sample_rig_kind)(kind_rng)

    start = 0.0 if showcase else float(script_rng.integers(MAX_LEAD_IN_S))
    end = start + 3600 * hours
    plan = schedule.plan_showcase if showcase else schedule.plan_operations
    script = plan(kind, Random(script_rng.bytes(16)), end + MAX_DRILLING_BREAK_S)  # labels look that far ahead

    script, scheduled_faults = schedule_faults(faults, kind, script, start, end)

    recorder = Recorder(kind, script, start, end, recorder_rng)
    sampled = recorder.sampled
    true_values = physics.compute_channels(kind, script, sampled, physics_rng)
    add_fault_signals(scheduled_faults, kind, sampled, true_values)
    values = recorder.record(true_values)
    if optional_channels or any(fault.kind in ("pit_gain", "pit_loss") for fault in scheduled_faults):
        influx = compute_influx(scheduled_faults, sampled.time)
        values = np.hstack([values, compute_optional_channels(kind, script, sampled, influx, mud_rng)])
    labels = _compute_labels(script, sampled.time)
    labels[recorder.is_unlabelled] = UNKNOWN
    log = SensorLog(
        f"sim-{seed}", FIRST_TIMESTAMP + (sampled.time - start), values, ALL_CHANNELS[: values.shape[1]], labels
    )
    return Simulation(
        log.rows(recorder.is_recorded), physics.compute_states(script, sampled)[recorder.is_recorded], kind
    )


def _compute_labels(script: Keyframes, time: Floats) -> Integers:
    """Labels are computed on a fixed grid, so that they do not depend on the sample period."""
    truth = script.interpolate(np.arange(0, script.time[-1], LABEL_PERIOD_S))
    labels = label_activities(
        truth.time, truth.bit, truth.hole, truth.flow > 50, truth.in_slips, truth.weight_on_bit > 0
    )
    return labels[np.rint(time / LABEL_PERIOD_S).astype(int)]


def _sample_showcase_kind(rng: np.random.Generator) -> RigKind:
    return RigKind(
        block_weight_kn=rng.uniform(150, 600),
        start_depth_m=rng.uniform(1200, 3500),
        penetration_m_per_h=rng.uniform(50, 90),
        connection_s=rng.uniform(150, 300),
        reaming_s=rng.uniform(60, 180),
        tripped_stand_s=rng.uniform(80, 140),
        slide_share=0.1,
        wet_trip_share=0,
    )
