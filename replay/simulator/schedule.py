"""Schedules drilling runs, and the trips, waits and hole cleaning between them."""

from random import Random

from rigstate.replay.simulator.drilling import circulate_mud, drill_stand, make_connection, ream_stand
from rigstate.replay.simulator.kinds import RigKind
from rigstate.replay.simulator.operations import Keyframes, ScriptBuilder
from rigstate.replay.simulator.tripping import trip_to_depth, wait_in_slips

HOUR_S = 3600.0
SURFACE_M = 2.0
CASING_JOINT_M = 12.0


def plan_operations(kind: RigKind, rng: Random, duration_s: float) -> Keyframes:
    """Script `duration_s` on a rig of `kind`. The first operation is random, so that short logs cover them all."""
    opening = rng.choices(["trip in", "wait", "drilling", "interlude"], [2.5, 0.7, 5, 2])[0]
    off_bottom = opening in ("trip in", "wait")
    bit = kind.start_depth_m * rng.uniform(0.05, 0.8) if off_bottom else kind.start_depth_m - 2
    rig = ScriptBuilder(kind, rng, bit, block=rng.uniform(3, kind.drilling_stand_m))
    if opening == "wait":
        wait_in_slips(rig, rig.sample_lognormal(4 * HOUR_S, 0.4))
    if off_bottom:
        _return_to_bottom(rig)
    elif opening == "interlude":
        _interrupt_drilling(rig)
    while rig.time < duration_s:
        _drill_until(rig, rig.time + rig.sample_lognormal(kind.drilling_run_h * HOUR_S, 0.6))
        _interrupt_drilling(rig)
    return rig.to_keyframes()


def plan_showcase(kind: RigKind, rng: Random, duration_s: float) -> Keyframes:
    """Script `duration_s` on a rig of `kind` that alternates a few drilled stands with a short trip."""
    rig = ScriptBuilder(kind, rng, bit=kind.start_depth_m - 1, block=rng.uniform(4, 8))
    while rig.time < duration_s:
        drill_stand(rig, kind.penetration_m_per_h, end_time=duration_s)
        make_connection(rig)
        drill_stand(rig, kind.penetration_m_per_h, end_time=rig.time + rig.sample_lognormal(0.2 * HOUR_S))
        _leave_bottom(rig, rig.sample_lognormal(120))
        trip_to_depth(rig, max(SURFACE_M, rig.hole - rig.sample_uniform(150, 200)))
        circulate_mud(rig, rig.sample_lognormal(120))
        _return_to_bottom(rig)
        drill_stand(rig, kind.penetration_m_per_h, end_time=duration_s)
        make_connection(rig)
    return rig.to_keyframes()


def _drill_until(rig: ScriptBuilder, end_time: float) -> None:
    while True:
        drill_stand(rig, rig.sample_lognormal(rig.kind.penetration_m_per_h, 0.3), end_time)
        if rig.time >= end_time:
            return
        make_connection(rig)


def _interrupt_drilling(rig: ScriptBuilder) -> None:
    weights = {_round_trip: 2.0, _wiper_trip: 3.0, _clean_hole: 2.5, _wait_near_bottom: 2.0, _run_casing: 0.3}
    rig.rng.choices(list(weights), list(weights.values()))[0](rig)


def _leave_bottom(rig: ScriptBuilder, cleaning_s: float) -> None:
    rig.move_string(min(0.0, rig.hole - rig.sample_uniform(1, 5) - rig.bit), rig.sample_lognormal(0.1))
    (ream_stand if rig.sample_bernoulli(0.6) else circulate_mud)(rig, cleaning_s)


def _pull_out(rig: ScriptBuilder, depth: float) -> None:
    """Clean the hole, make a flow check and pull to `depth`. Only the first stands may be pumped out."""
    duration_scale = 0.05 if rig.sample_bernoulli(0.2) else 1.0  # some crews pull at once
    _leave_bottom(rig, rig.sample_lognormal(duration_scale * 1.3 * HOUR_S, 0.7))
    rig.stop_rotary()
    rig.stop_pumps()
    rig.advance(rig.sample_lognormal(duration_scale * 300, 0.8))
    if rig.sample_bernoulli(
        duration_scale * 0.5
    ):  # break off the top drive and rig up the floor, perhaps with a first stand racked back
        trip_to_depth(
            rig, max(depth, rig.bit - rig.sample_bernoulli(0.5) * rig.sample_uniform(5, rig.kind.tripping_stand_m))
        )
        wait_in_slips(rig, rig.sample_lognormal(400, 0.7))
    if rig.sample_bernoulli(rig.kind.wet_trip_share):
        trip_to_depth(rig, max(depth, rig.bit - rig.sample_lognormal(300, 0.6)), wet=True)
    trip_to_depth(rig, depth)


def _return_to_bottom(rig: ScriptBuilder) -> None:
    """`drill_stand` washes down the last metres; in a poor hole the last stands are washed down too."""
    depth = max(rig.bit, rig.hole - rig.sample_uniform(5, 10 + rig.kind.tripping_stand_m))
    wet_distance_m = rig.sample_bernoulli(rig.kind.wet_trip_share) * rig.sample_lognormal(120, 0.7)
    trip_to_depth(rig, max(rig.bit, depth - wet_distance_m))
    trip_to_depth(rig, depth, wet=True)
    rig.pull_slips()
    rig.set_flow(rig.kind.flow_lpm)


def _round_trip(rig: ScriptBuilder) -> None:
    _pull_out(rig, SURFACE_M)
    wait_in_slips(rig, rig.sample_lognormal(1.2 * HOUR_S, 0.7))
    if rig.sample_bernoulli(0.5):  # stop at the casing shoe, to test the tools or cut the drilling line
        trip_to_depth(rig, rig.hole * rig.sample_uniform(0.1, 0.8))
        (circulate_mud if rig.sample_bernoulli(0.6) else wait_in_slips)(rig, rig.sample_lognormal(0.6 * HOUR_S, 0.6))
    _return_to_bottom(rig)


def _wiper_trip(rig: ScriptBuilder) -> None:
    _pull_out(rig, max(SURFACE_M, rig.hole - rig.sample_lognormal(250, 0.7)))
    rig.rng.choice([circulate_mud, ream_stand, wait_in_slips])(rig, rig.sample_lognormal(600, 1.2))
    _return_to_bottom(rig)


def _run_casing(rig: ScriptBuilder) -> None:
    _pull_out(rig, SURFACE_M)
    wait_in_slips(rig, rig.sample_lognormal(2 * HOUR_S, 0.5))
    trip_to_depth(rig, rig.hole * rig.sample_uniform(0.3, 0.9), stand_m=CASING_JOINT_M)
    circulate_mud(rig, rig.sample_lognormal(HOUR_S, 0.5))
    _return_to_bottom(rig)


def _clean_hole(rig: ScriptBuilder) -> None:
    """Ream for hours with no new hole, and sometimes rack back a stand."""
    _leave_bottom(rig, rig.sample_lognormal(300))
    for _ in range(rig.rng.randint(1, 3)):
        ream_stand(rig, rig.sample_lognormal(HOUR_S, 0.6))
        if rig.sample_bernoulli(0.4):
            trip_to_depth(rig, max(SURFACE_M, rig.bit - rig.kind.tripping_stand_m), wet=True)


def _wait_near_bottom(rig: ScriptBuilder) -> None:
    _leave_bottom(rig, rig.sample_lognormal(400, 0.8))
    if rig.sample_bernoulli(0.3):
        rig.stop_rotary()
        rig.stop_pumps()
        rig.advance(rig.sample_lognormal(0.4 * HOUR_S, 0.8))
    else:
        wait_in_slips(rig, rig.sample_lognormal(1.3 * HOUR_S, 0.7))
        rig.pull_slips()
