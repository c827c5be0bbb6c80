"""What the operation layer reads from each frame: depths, pumps, rotation and recent motion."""

import math
from typing import NamedTuple

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import CIRCULATING, PULLING_OUT, REAMING, RUNNING_IN, STATIC

MIN_FLOW_LPM = 200.0
MIN_PRESSURE_KPA = 500.0  # less is a pump that only fills the hole
MIN_PRESSURE_WITHOUT_FLOW_KPA = 1500.0
MIN_ROTARY_SPEED_RPM = 8.0
MIN_REAMING_ROTARY_SPEED_RPM = 30.0  # going down fast; less only breaks the friction
MAX_WASHING_SPEED_M_PER_S = 180 / 3600
MAX_REAMING_SPEED_M_PER_S = 900 / 3600
MIN_MOVE_M = 3.0  # of the bit or the block, to show that something is being handled
MAX_BIT_REST_S, MAX_BLOCK_REST_S = 2 * 3600.0, 30 * 60.0

_MOTION = make_record_dtype("moved_at", anchor_m=np.float32)
LAST_FRAME = make_record_dtype(
    "time",
    "bit_depth_m",
    "hole_depth_m",
    "position_m",
    bit_motion=_MOTION,
    block_motion=_MOTION,
    step_s=np.float32,  # the last step that was no gap
    speed_m_per_s=np.float32,  # of the bit, downward; smoothed
    rotary_speed_rpm=np.float32,
    activity=np.int16,
    exists=np.bool_,
    is_pumping=np.bool_,
    has_flow_sensor=np.bool_,  # whether flow in has ever shown pumping
    has_pressure_sensor=np.bool_,
)


class ClassifiedFrame(NamedTuple):
    """What the operation layer reads of one classified frame."""

    time: float
    activity: int
    state: int
    missing_channels: int
    bit_depth_m: float
    hole_depth_m: float
    block_position_m: float
    hookload_kn: float
    rotary_speed_rpm: float
    pressure_kpa: float
    flow_lpm: float


@leaf_kernel
def store_frame(last: Record, frame: ClassifiedFrame) -> None:
    """Make `frame` the `last` one. A depth that it lacks keeps its previous value."""
    if not (last.exists and math.isnan(frame.bit_depth_m)):
        last.bit_depth_m = frame.bit_depth_m
    if not (last.exists and math.isnan(frame.hole_depth_m)):
        last.hole_depth_m = frame.hole_depth_m
    last.exists, last.time, last.activity = True, frame.time, frame.activity
    _update_motion(last.bit_motion, last.position_m, frame.time)
    _update_motion(last.block_motion, frame.block_position_m, frame.time)
    last.is_pumping = _detect_pumping(last, frame)
    is_inferred = frame.state == REAMING and not frame.rotary_speed_rpm > 0  # from the torque
    last.rotary_speed_rpm = np.inf if is_inferred else frame.rotary_speed_rpm


@leaf_kernel
def is_reaming(last: Record) -> bool:
    """Whether the bit's travel at the frame `last` is reaming.

    Crews report washing down as reaming, but pumping out of the hole, or filling pipe as it runs, as a trip.
    """
    speed = last.speed_m_per_s
    is_rotating = last.rotary_speed_rpm > (MIN_REAMING_ROTARY_SPEED_RPM if speed > 0 else MIN_ROTARY_SPEED_RPM)
    is_washing = 0 <= speed < MAX_WASHING_SPEED_M_PER_S
    return last.is_pumping and (is_washing or (is_rotating and abs(speed) < MAX_REAMING_SPEED_M_PER_S))


@leaf_kernel
def is_handling(last: Record) -> bool:
    """Whether the bit and the block have moved recently enough before the frame `last` to show work on the string."""
    bit_rest_s, block_rest_s = last.time - last.bit_motion.moved_at, last.time - last.block_motion.moved_at
    return bit_rest_s < MAX_BIT_REST_S and min(bit_rest_s, block_rest_s) < MAX_BLOCK_REST_S


@leaf_kernel
def _update_motion(motion: Record, position_m: float, timestamp: float) -> None:
    if abs(position_m - motion.anchor_m) > MIN_MOVE_M:
        motion.anchor_m, motion.moved_at = position_m, timestamp


@leaf_kernel
def _detect_pumping(last: Record, frame: ClassifiedFrame) -> bool:
    """Some states tell whether the pumps run. In the others, every sensor that is known to work must agree."""
    last.has_flow_sensor |= frame.flow_lpm > MIN_FLOW_LPM
    last.has_pressure_sensor |= frame.pressure_kpa > MIN_PRESSURE_WITHOUT_FLOW_KPA
    if not (last.has_flow_sensor or last.has_pressure_sensor):  # a string is seldom turned without circulation
        return frame.state == CIRCULATING or frame.rotary_speed_rpm > MIN_ROTARY_SPEED_RPM
    if frame.state in (CIRCULATING, STATIC, RUNNING_IN, PULLING_OUT):
        return frame.state == CIRCULATING
    if not last.has_flow_sensor or math.isnan(frame.flow_lpm):
        return frame.pressure_kpa > MIN_PRESSURE_WITHOUT_FLOW_KPA
    return frame.flow_lpm > MIN_FLOW_LPM and not (last.has_pressure_sensor and frame.pressure_kpa < MIN_PRESSURE_KPA)
