"""Scripts drilling a stand, cleaning it and adding the next."""

from rigstate.replay.simulator.operations import ScriptBuilder

MIN_JOINT_LENGTH_M = 9.0
HEADROOM_M = 8.0  # how far the block can go above a stand's length


def drill_stand(rig: ScriptBuilder, penetration_m_per_h: float, end_time: float) -> None:
    """Drill at `penetration_m_per_h`, rotating or sliding, until the stand is down or until `end_time`."""
    kind = rig.kind
    while rig.hole - rig.bit > rig.block - 0.3:
        rig.move_block_to(min(rig.block, 0.5), rig.sample_lognormal(0.1))
        add_stand(rig)
    while rig.block - (rig.hole - rig.bit) > 0.05 and rig.time < end_time:
        sliding = rig.sample_bernoulli(kind.slide_share)
        distance_m = (
            rig.sample_uniform(2, 12) if sliding else rig.sample_uniform(0.3, 2 if kind.slide_share else 9) * 28
        )
        stop_time = min(end_time, rig.time + 60 + rig.rng.expovariate(kind.pick_ups_per_h / 3600))
        _tag_bottom(rig, sliding)
        _drill_interval(rig, min(distance_m, rig.block), penetration_m_per_h * (0.45 if sliding else 1), stop_time)
        if rig.block > 0.05:
            _pick_up(rig)


def make_connection(rig: ScriptBuilder) -> None:
    """Script a connection from the end of drilling, up to but excluding the return to bottom."""
    kind = rig.kind
    off_bottom = min(
        rig.sample_lognormal(kind.connection_off_bottom_m, 0.1 if kind.kelly else 0.25), kind.tripping_stand_m
    )
    _finish_stand(rig, lift=min(off_bottom, 2.0))
    if kind.reaming_s and rig.sample_bernoulli(0.9):
        ream_stand(rig, rig.sample_lognormal(kind.reaming_s, 0.4))
    rig.move_string(rig.hole - off_bottom - rig.bit, rig.sample_lognormal(0.2))
    if rig.sample_bernoulli(0.12):  # wait for the next stand or for the logging tools, with the pumps slowed
        rig.set_flow(rig.flow * rig.sample_uniform(0.15, 0.7))
        rig.set_rotary_speed(rig.sample_bernoulli(0.5) * rig.sample_uniform(5, 40))
        rig.advance(rig.sample_lognormal(300, 0.7))
    survey, survey_first = rig.sample_bernoulli(kind.survey_share), rig.sample_bernoulli(0.4)
    if survey and survey_first:
        _take_survey(rig)
    add_stand(rig)
    if rig.sample_bernoulli(kind.second_slips_share):
        _reset_slips(rig)
    if survey and not survey_first:
        _take_survey(rig)


def add_stand(rig: ScriptBuilder) -> None:
    """Set the slips, make up a stand and pull the slips."""
    kind = rig.kind
    rig.stop_rotary()
    pumps_first = rig.sample_bernoulli(0.5)
    if pumps_first:
        rig.stop_pumps()
        rig.advance(rig.sample_lognormal(15, 0.8))
    rig.set_slips()
    rig.stop_pumps()
    duration_s = rig.sample_lognormal(kind.connection_s, 0.2) * (
        rig.sample_uniform(1.5, 4) if rig.sample_bernoulli(0.05) else 1
    )
    clearance_m = kind.tripping_stand_m + HEADROOM_M - rig.block
    added = rig.sample_lognormal(max(MIN_JOINT_LENGTH_M, min(kind.drilling_stand_m, clearance_m)), 0.01)
    height, torque = rig.block + added, rig.sample_lognormal(35) * (not kind.kelly)
    rig.advance(duration_s * rig.sample_uniform(0.03, 0.15))
    rig.turn_joint(0.12 * duration_s, -torque * rig.sample_bernoulli(0.5))
    if kind.kelly:  # it goes down to the joint in the mousehole
        rig.move_string(min(2.0, rig.block), 2.0 / (0.1 * duration_s))
    rig.move_block_to(height + 0.5, added / min(0.25 * duration_s, rig.sample_lognormal(55)))
    rig.advance(duration_s * rig.sample_uniform(0.2, 0.45))
    rig.move_block_to(height, 0.1)
    rig.turn_joint(0.12 * duration_s, torque)
    rig.advance(duration_s * rig.sample_uniform(0.03, 0.12))
    if rig.sample_bernoulli(0.3):
        rig.set_flow(kind.flow_lpm * rig.sample_uniform(0.3, 1))
    rig.pull_slips()
    rig.move_string(-rig.sample_uniform(0, 0.7), 0.06)


def ream_stand(rig: ScriptBuilder, duration_s: float) -> None:
    """Reciprocate for `duration_s` while rotating and pumping, and end at the initial depth."""
    kind = rig.kind
    rig.set_flow(rig.flow or kind.flow_lpm)
    rig.set_rotary_speed(rig.sample_lognormal(kind.rotary_speed_rpm * 0.8))
    end_time, speed = rig.time + duration_s, rig.sample_lognormal(0.14, 0.5)
    while end_time - rig.time > 10:
        clearance_m = min(kind.drilling_stand_m + 2 - rig.block, rig.bit - 5)
        stroke = min(clearance_m * rig.sample_uniform(0.6, 1), speed * (end_time - rig.time) / 2)
        if stroke < 2:  # the block is at the top of the derrick, so the stroke is downward
            stroke = -max(0.0, min(rig.block, rig.hole - rig.bit - 1, speed * (end_time - rig.time) / 2))
        rig.move_string(-stroke, rig.sample_lognormal(speed))
        rig.advance(rig.sample_lognormal(10, 1))
        rig.move_string(stroke, rig.sample_lognormal(1.2 * speed))


def circulate_mud(rig: ScriptBuilder, duration_s: float) -> None:
    """Pump for `duration_s` with the block still."""
    rig.set_flow(rig.kind.flow_lpm * rig.sample_uniform(0.6, 1.05))
    rig.set_rotary_speed(rig.sample_bernoulli(0.6) * rig.kind.rotary_speed_rpm * rig.sample_uniform(0.2, 1))
    rig.advance(duration_s)


def _tag_bottom(rig: ScriptBuilder, sliding: bool) -> None:
    kind = rig.kind
    if abs(rig.flow - kind.flow_lpm) > 0.1 * kind.flow_lpm:
        rig.set_flow(rig.sample_lognormal(kind.flow_lpm, 0.03))
    if sliding:
        rig.stop_rotary()
        rig.advance(rig.sample_lognormal(60, 0.7), sliding=1)  # orient the tool face
    else:
        rig.set_rotary_speed(rig.sample_lognormal(kind.rotary_speed_rpm, 0.1))
        rig.advance(rig.sample_lognormal(15, 1))
    rig.move_string(max(0.0, rig.hole - rig.bit - 0.7), rig.sample_lognormal(0.12, 0.4))
    rig.move_string(rig.hole - rig.bit, rig.sample_lognormal(0.018, 0.6))


def _drill_interval(rig: ScriptBuilder, distance_m: float, penetration_m_per_h: float, end_time: float) -> None:
    """The rate of penetration is a mean-reverting random walk."""
    weight = rig.sample_lognormal(rig.kind.weight_on_bit_kn, 0.2)
    rate, duration_s = penetration_m_per_h / 3600, rig.sample_lognormal(30, 0.5)
    while distance_m > 1e-6 and rig.time < end_time:
        rate = rig.sample_lognormal((rate * rate * penetration_m_per_h / 3600) ** (1 / 3), 0.22)
        drilled = min(distance_m, rate * duration_s)
        rig.lower_block(
            drilled, drilled / rate, weight_on_bit=rig.sample_lognormal(weight, 0.1), drag=-0.6 * rig.sliding
        )
        distance_m -= drilled
        duration_s = rig.sample_lognormal(120, 0.5)
    if rig.sample_bernoulli(0.015):  # a hard stringer, or a balled bit
        rig.advance(rig.sample_lognormal(600, 0.6))


def _finish_stand(rig: ScriptBuilder, lift: float) -> None:
    if rig.sample_bernoulli(0.6):  # let the bit drill the weight off
        rig.lower_block(0.02, rig.sample_lognormal(40, 0.7), weight_on_bit=0.3 * rig.weight_on_bit)
    if rig.sample_bernoulli(0.06):  # circulate the cuttings clear of the bit, without lifting it
        rig.advance(rig.sample_lognormal(20), weight_on_bit=0)
        rig.advance(rig.sample_lognormal(240, 0.7))
    rig.move_string(-lift, rig.sample_lognormal(0.08, 0.4))
    if rig.sample_bernoulli(0.2):  # the string takes an overpull before it breaks free
        rig.advance(rig.sample_lognormal(10), drag=rig.sample_uniform(1, 2.5))
        rig.advance(rig.sample_lognormal(10), drag=0.3)


def _pick_up(rig: ScriptBuilder) -> None:
    """Lift off bottom in the middle of a stand, to ream, survey, downlink or wait."""
    rig.move_string(-min(rig.sample_lognormal(1.2, 0.7), 5), rig.sample_lognormal(0.04, 0.7))
    if rig.sample_bernoulli(0.2):
        ream_stand(rig, rig.sample_lognormal(400, 0.7))
    elif rig.sample_bernoulli(0.2):
        _take_survey(rig)
    elif rig.sample_bernoulli(0.2):
        _send_downlink(rig)
    elif rig.sample_bernoulli(0.6):
        rig.advance(rig.sample_lognormal(120, 1))


def _take_survey(rig: ScriptBuilder) -> None:
    """The tool measures while the pumps are off and the pipe is still, then transmits by mud pulse."""
    rig.stop_rotary()
    rig.stop_pumps()
    rig.advance(rig.sample_lognormal(45, 0.5))
    rig.set_flow(rig.kind.flow_lpm)
    rig.advance(rig.sample_lognormal(130, 0.4))


def _send_downlink(rig: ScriptBuilder) -> None:
    """Commands to a steerable tool are encoded as dips in the flow."""
    flow = rig.flow
    for flow_fraction in [0.75, 1.0] * rig.rng.randint(4, 14):
        rig.advance(5, flow=flow_fraction * flow)
        rig.advance(rig.rng.choice([8, 16, 24]))


def _reset_slips(rig: ScriptBuilder) -> None:
    """Set the slips again, to add the stand's last joint or to remake one that leaks."""
    rig.advance(rig.sample_lognormal(40, 0.7))
    rig.move_string(rig.sample_uniform(0, 0.8) * (rig.hole - rig.bit), 0.1)
    rig.stop_pumps()
    rig.set_slips()
    rig.advance(rig.sample_lognormal(0.6 * rig.kind.connection_s, 0.4))
    rig.pull_slips()
