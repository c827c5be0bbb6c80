"""Scripts trips, and the surface work between two runs."""

from rigstate.replay.simulator.operations import ScriptBuilder

STICK_UP_M = 1.0  # the block's height when it holds a joint that sits in the slips
ASSEMBLY_M = 150.0  # the collars and tools above the bit, which are slow to handle


def trip_to_depth(rig: ScriptBuilder, depth: float, wet: bool = False, stand_m: float | None = None) -> None:
    """Pull or run to `depth` in stands of `stand_m`. A `wet` trip pumps, and may ream, each stand."""
    kind = rig.kind
    stand_m = stand_m or kind.tripping_stand_m
    stand_duration_s = rig.sample_lognormal(kind.tripped_stand_s, 0.2) * (1.5 if wet else 1)
    speed = (
        rig.sample_lognormal(0.13, 0.5)
        if wet
        else kind.tripping_stand_m / (stand_duration_s * rig.sample_uniform(0.25, 0.55))
    )
    flow = kind.flow_lpm * rig.sample_uniform(0.3, 1)
    rpm = rig.sample_bernoulli(0.6) * (not kind.kelly) * kind.rotary_speed_rpm * rig.sample_uniform(0.4, 1)
    is_tripping_in, next_fill = depth > rig.bit, rig.bit + rig.sample_uniform(600, 2000)
    rig.stop_rotary()
    rig.stop_pumps()
    while abs(depth - rig.bit) > 0.1:
        rig.pull_slips()
        if wet:
            rig.set_flow(flow)
            rig.set_rotary_speed(rpm)
        elif rig.bit > next_fill:
            next_fill += rig.sample_uniform(600, 2000)
            _fill_pipe(rig)
        top = STICK_UP_M + rig.sample_lognormal(stand_m, 0.01)
        clearance_m = max(0.0, rig.block - STICK_UP_M if is_tripping_in else top - rig.block)
        _run_stand(rig, max(-clearance_m, min(clearance_m, depth - rig.bit)), speed)
        if abs(depth - rig.bit) > 0.1:
            rig.stop_pumps()
            rig.set_slips()
            _handle_stand(rig, top if is_tripping_in else STICK_UP_M, stand_duration_s)


def wait_in_slips(rig: ScriptBuilder, duration_s: float) -> None:
    """Stay in slips for `duration_s`. The empty block may move, and the pumps may run."""
    rig.stop_pumps()
    rig.set_slips()
    height, end_time = rig.block, rig.time + duration_s
    if rig.sample_bernoulli(0.25):
        rig.set_flow(rig.kind.flow_lpm * rig.sample_uniform(0.2, 0.8))
    moves_block = rig.sample_bernoulli(0.6)
    while rig.time < end_time:
        rig.advance(min(rig.sample_lognormal(400, 1), end_time - rig.time))
        if moves_block:
            rig.move_block_to(rig.sample_uniform(0, rig.kind.tripping_stand_m), rig.sample_lognormal(0.3, 0.5))
    rig.stop_pumps()
    rig.move_block_to(height, 0.4)


def _run_stand(rig: ScriptBuilder, distance_m: float, speed: float) -> None:
    speed = rig.sample_lognormal(speed, 0.15) * (0.5 if rig.bit < ASSEMBLY_M else 1)
    if abs(distance_m) > 8 and rig.sample_bernoulli(0.02):
        before = distance_m * rig.sample_uniform(0.4, 0.9)
        rig.move_string(before, speed)
        _work_tight_spot(rig, before * rig.sample_uniform(0.2, 0.7))
        distance_m -= before
    rig.move_string(distance_m, speed)


def _work_tight_spot(rig: ScriptBuilder, retreat_m: float) -> None:
    for _ in range(rig.rng.randint(1, 4)):
        rig.advance(rig.sample_lognormal(10), drag=rig.drag * rig.sample_uniform(1.5, 3))
        rig.move_string(-retreat_m, rig.sample_lognormal(0.2))
        rig.move_string(retreat_m, rig.sample_lognormal(0.15))


def _handle_stand(rig: ScriptBuilder, height: float, stand_duration_s: float) -> None:
    """In the slips: rack a stand or fetch one, while the empty block travels to `height`."""
    duration_s = rig.sample_lognormal(0.5 * stand_duration_s, 0.2) * (
        rig.sample_lognormal(2.5, 0.9) if rig.bit < ASSEMBLY_M else 1
    )
    travel = min(0.5 * duration_s, rig.sample_lognormal(45))
    before = (duration_s - travel) * (0.7 if height < rig.block else 0.2)
    rig.advance(before)
    rig.move_block_to(height, max(abs(height - rig.block), 1) / travel)
    rig.advance(duration_s - travel - before)
    if rig.sample_bernoulli(0.03):  # a flow check, a change of tools, a meal
        rig.advance(rig.sample_lognormal(*rig.rng.choice([(120, 0.8), (120, 0.8), (1500, 0.5)])))


def _fill_pipe(rig: ScriptBuilder) -> None:
    """Fill the pipe, and in half of cases circulate to test or cool the tools."""
    rig.set_flow(rig.kind.flow_lpm * rig.sample_uniform(0.25, 0.9))
    rig.advance(rig.sample_lognormal(rig.rng.choice([150, 1500]), 0.5))
    rig.stop_pumps()
