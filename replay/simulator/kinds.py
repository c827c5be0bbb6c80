"""The parameters in which rigs, wells, crews and recorders differ."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.units import FOOT

type BitWeightStyle = Literal["tared", "zero_in_slips", "never_negative", "on_bottom_only"]
"""A recorder computes weight on bit as a tare less the hookload: large in slips, unless it is masked."""


@dataclass(frozen=True)
class RigKind:
    """The defaults are a top-drive land rig with a fault-free recorder. Times and speeds are medians."""

    # The rig
    block_weight_kn: float = 220.0
    drilling_stand_m: float = 28.5  # pipe added at a connection
    tripping_stand_m: float = 28.5
    kelly: bool = False
    sheave_friction: float = 0.02  # fraction of the load that the hookload sensor gains in hoisting
    heave_m: float = 0.0  # of a floating rig

    # The well
    start_depth_m: float = 2000.0
    pipe_weight_kn_per_m: float = 0.3  # in air
    assembly_weight_kn: float = 180.0  # of the bottom-hole assembly, in air
    mud_density_sg: float = 1.3
    kickoff_m: float = 1500.0  # below this the well is inclined
    inclination_deg: float = 35.0
    drag: float = 0.12  # fraction of the string's weight
    penetration_m_per_h: float = 25.0
    weight_on_bit_kn: float = 100.0
    rotary_speed_rpm: float = 110.0
    flow_lpm: float = 2200.0
    pressure_kpa: float = 18_000.0  # at that flow, on bottom
    slide_share: float = 0.2
    rocking_rpm: float = 0.0  # the pipe is turned to and fro while sliding

    # The crew
    connection_s: float = 240.0  # slip to slip
    connection_off_bottom_m: float = 1.5
    reaming_s: float = 180.0  # before each connection
    survey_share: float = 0.5  # of connections
    second_slips_share: float = 0.03  # of connections
    slips_ramp_s: float = 8.0  # for the load to pass between hook and slips
    pump_ramp_s: float = 40.0
    pick_ups_per_h: float = 0.4  # off bottom, in the middle of a stand
    tripped_stand_s: float = 150.0
    wet_trip_share: float = 0.2  # of trips, pumped or reamed through the stands nearest bottom
    drilling_run_h: float = 6.0  # between trips, waits and long reaming

    # The recorder
    period: float = 5.0  # seconds between samples
    jitter: float = 0.0  # fraction of the period
    noise: float = 1.0  # 1 is typical, 0 is none
    depth_resolution_m: float = 0.01
    hole_depth_step_m: float = 0.01  # some recorders advance it only by the foot
    block_zero_m: float = 1.0  # block position with a stand drilled down
    bit_weight_style: BitWeightStyle = "tared"
    tare_error_kn: float = 10.0
    torque_offset_knm: float = 0.0
    pressure_offset_kpa: float = 0.0
    pressure_gain: float = 1.0
    idle_flow_lpm: float = 0.0  # counted while a pump fills the hole on trips
    bit_trails_m: float = 0.0  # behind the hole depth while drilling
    tally_error_m: float = 0.0  # by about this much both depths are set to the pipe tally, once a stand
    follows_block_share: float = 0.0  # of intervals in slips, in which the bit depth goes with the empty block
    held: tuple[str, ...] = ()  # channels that update only every `held_s`
    held_s: float = 20.0
    blank_share: float = 0.0  # of values, lost one by one
    faults_per_day: float = 0.0  # of each type: spikes, dropouts, frozen sensors, gaps, depth corrections and resets
    absent: tuple[str, ...] = ()
    dead: tuple[str, ...] = ()  # channels that always read zero


def sample_rig_kind(rng: np.random.Generator) -> RigKind:
    """Draw a rig, well, crew and recorder with `rng`, from a kelly rig on land to a drillship."""

    def sample_choice[Choice](probabilities: dict[Choice, float]) -> Choice:
        weights = np.array(list(probabilities.values()))
        return list(probabilities)[rng.choice(len(probabilities), p=weights / weights.sum())]

    def sample_log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def keep_with_probability(probability: float, value: float) -> float:
        return value if rng.random() < probability else 0.0

    def sample_channels(probability: float, count: int) -> tuple[str, ...]:
        return tuple(rng.permutation(CHANNELS)[:count].tolist()) if rng.random() < probability else ()

    stands = {(9.5, 19.0): 1.0, (9.5, 28.5): 0.5, (12.5, 12.5): 1.5, (19.0, 19.0): 1, (28.5, 28.5): 5, (40.0, 40.0): 2}
    drilling_stand, tripping_stand = sample_choice(stands)
    kelly = drilling_stand < 10 and rng.random() < 0.7
    light_block, heavy_block = (60, 250) if tripping_stand < 20 else (120, 700)
    depth_resolution = sample_choice({0.001: 2, 0.01: 5, 0.03048: 2, 0.1: 1})
    bit_weight_styles: dict[BitWeightStyle, float] = {
        "tared": 3,
        "zero_in_slips": 2,
        "never_negative": 2,
        "on_bottom_only": 2,
    }
    absent = sample_channels(0.3, 1)
    return RigKind(
        block_weight_kn=sample_choice({rng.uniform(light_block, heavy_block): 9, rng.uniform(0, 40): 1}),
        drilling_stand_m=drilling_stand,
        tripping_stand_m=tripping_stand,
        kelly=kelly,
        sheave_friction=rng.uniform(0.003, 0.05),
        heave_m=keep_with_probability(0.15 * (tripping_stand > 20 and not kelly), rng.uniform(0.05, 0.5)),
        start_depth_m=sample_choice(
            {sample_log_uniform(60, 600): 1, rng.uniform(600, 3500): 3.5, rng.uniform(3500, 5500): 0.7}
        ),
        pipe_weight_kn_per_m=rng.uniform(0.2, 0.45),
        assembly_weight_kn=sample_log_uniform(70, 350),
        mud_density_sg=rng.uniform(1.0, 1.8),
        kickoff_m=rng.uniform(400, 3000),
        inclination_deg=rng.uniform(0, 90),
        drag=sample_log_uniform(0.02, 0.4),
        penetration_m_per_h=sample_choice(
            {sample_log_uniform(2, 10): 1, sample_log_uniform(10, 60): 3, sample_log_uniform(60, 150): 1}
        ),
        weight_on_bit_kn=sample_log_uniform(25, 250),
        rotary_speed_rpm=rng.uniform(40, 180),
        flow_lpm=sample_log_uniform(700, 4500),
        pressure_kpa=sample_log_uniform(4000, 30_000),
        slide_share=keep_with_probability(0.5, rng.uniform(0.05, 0.6)),
        rocking_rpm=keep_with_probability(0.35 * (not kelly), rng.uniform(8, 35)),
        connection_s=sample_log_uniform(90, 800),
        connection_off_bottom_m=rng.uniform(11, 14)
        if kelly
        else sample_choice({sample_log_uniform(0.5, 4): 3, sample_log_uniform(4, 20): 1}),
        reaming_s=keep_with_probability(0.75, sample_log_uniform(40, 1800)),
        survey_share=sample_choice({0.0: 1, 0.3: 1, 1.0: 1}),
        second_slips_share=sample_choice({0.03: 5, 0.3: 1, 0.9: 0.5}),
        slips_ramp_s=sample_log_uniform(3, 25),
        pump_ramp_s=sample_log_uniform(12, 120),
        pick_ups_per_h=sample_log_uniform(0.05, 1.5),
        tripped_stand_s=sample_log_uniform(60, 600) * min(1.0, tripping_stand / 28.5),
        wet_trip_share=rng.uniform(0, 0.5),
        drilling_run_h=sample_log_uniform(3, 14),
        period=sample_choice({0.5: 0.2, 1: 1, 2: 0.5, 4: 1, 5: 3, 10: 4, 15: 0.7, 20: 0.7, 30: 1.3, 60: 0.5}),
        jitter=keep_with_probability(0.3, rng.uniform(0.02, 0.4)),
        noise=sample_log_uniform(0.3, 2.5),
        depth_resolution_m=depth_resolution,
        hole_depth_step_m=sample_choice({depth_resolution: 9, 0.15: 0.5, FOOT: 0.5}),
        block_zero_m=rng.uniform(-3, 10),
        bit_weight_style=sample_choice(bit_weight_styles),
        tare_error_kn=sample_log_uniform(2, 80),
        torque_offset_knm=keep_with_probability(0.4, rng.uniform(-1, 2)),
        pressure_offset_kpa=keep_with_probability(0.6, rng.uniform(-100, 700)),
        pressure_gain=sample_choice({1.0: 24, 0.1: 1}),
        idle_flow_lpm=keep_with_probability(0.15, rng.uniform(50, 400)),
        bit_trails_m=keep_with_probability(0.15, sample_log_uniform(0.1, 2.5)),
        tally_error_m=keep_with_probability(0.25, sample_log_uniform(0.1, 1.2)),
        follows_block_share=keep_with_probability(0.3, sample_log_uniform(0.01, 0.2)),
        held=sample_channels(0.2, int(rng.integers(1, 6))),
        held_s=sample_log_uniform(8, 40),
        blank_share=keep_with_probability(0.3, sample_log_uniform(0.001, 0.15)),
        faults_per_day=keep_with_probability(0.8, sample_log_uniform(0.3, 3)),
        absent=absent,
        dead=tuple(name for name in sample_channels(0.15, 1) if not absent),
    )


HELD_OUT_KINDS = {
    "drillship": RigKind(
        block_weight_kn=850,
        drilling_stand_m=42,
        tripping_stand_m=42,
        heave_m=0.6,
        start_depth_m=6000,
        pipe_weight_kn_per_m=0.5,
        connection_s=850,
        connection_off_bottom_m=5,
        reaming_s=900,
        tripped_stand_s=260,
        slide_share=0,
        faults_per_day=1,
    ),
    "shale_pad": RigKind(
        start_depth_m=4200,
        kickoff_m=2200,
        inclination_deg=92,
        drag=0.45,
        penetration_m_per_h=160,
        rocking_rpm=40,
        connection_s=80,
        reaming_s=0,
        pump_ramp_s=10,
        tripped_stand_s=55,
        period=1,
        bit_weight_style="never_negative",
    ),
    "old_kelly": RigKind(
        block_weight_kn=50,
        drilling_stand_m=9.1,
        tripping_stand_m=18.2,
        kelly=True,
        start_depth_m=900,
        penetration_m_per_h=8,
        flow_lpm=600,
        pressure_kpa=3500,
        connection_off_bottom_m=15,
        period=20,
        noise=3,
        absent=("torque_knm", "flow_in_lpm"),
    ),
    "geothermal_singles": RigKind(
        block_weight_kn=0,
        drilling_stand_m=13.5,
        tripping_stand_m=13.5,
        penetration_m_per_h=4,
        weight_on_bit_kn=280,
        connection_s=600,
        second_slips_share=1,
        tripped_stand_s=200,
        bit_trails_m=3,
        period=10,
    ),
    "sticky_hole": RigKind(
        block_weight_kn=450,
        drag=0.45,
        connection_off_bottom_m=22,
        reaming_s=2100,
        pick_ups_per_h=2,
        wet_trip_share=0.9,
        tripped_stand_s=400,
        period=15,
    ),
    "poor_recorder": RigKind(
        period=30,
        jitter=0.45,
        noise=3,
        depth_resolution_m=0.15,
        hole_depth_step_m=0.5,
        tare_error_kn=120,
        torque_offset_knm=3,
        pressure_offset_kpa=900,
        follows_block_share=0.25,
        blank_share=0.2,
        faults_per_day=4,
        dead=("rotary_speed_rpm",),
    ),
}
"""Kinds that each lie outside several of `sample_rig_kind`'s ranges, to test a model outside its training data."""
