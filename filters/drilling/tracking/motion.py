"""The bit's speed, and whether it is moving at all, down to the few metres an hour of slow reaming."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.scaling import update_average

MIN_SPEED_M_PER_S = 0.015  # that shows within seconds, despite noise
_INCREMENT_M = 0.25  # slower motion shows as consecutive increments in one direction
_MAX_INCREMENT_S = 300.0
_MAX_DRILLING_MEAN_SPEED_M_PER_S = 60 / 3600

MOTION = make_record_dtype(
    "speed_m_per_s",  # positive downwards, over the last seconds
    "mean_speed_m_per_s",  # over the last minutes
    "increment_m",  # travel since the last full increment
    "increment_s",
    "direction",  # of the last full increment
    "timeout_s",  # the value of `increment_s` at which slow motion has stopped
)


@leaf_kernel
def update_motion(motion: Record, bit_step_m: float, is_drilling: bool, elapsed_s: float) -> None:
    """Update `motion` with `bit_step_m`. Travel while the rig `is_drilling` does not count as slow motion."""
    if elapsed_s > 0:
        speed = bit_step_m / elapsed_s
        motion.speed_m_per_s = update_average(motion.speed_m_per_s, speed, elapsed_s, 10.0)
        motion.mean_speed_m_per_s = update_average(motion.mean_speed_m_per_s, speed, elapsed_s, 200.0)
    if is_drilling:  # so that fast hole does not resemble a trip
        motion.mean_speed_m_per_s = min(motion.mean_speed_m_per_s, _MAX_DRILLING_MEAN_SPEED_M_PER_S)
    motion.increment_m += bit_step_m
    motion.increment_s += elapsed_s
    if is_drilling or abs(motion.increment_m) >= _INCREMENT_M:
        is_steady = motion.increment_m * motion.direction > 0 and motion.increment_s < _MAX_INCREMENT_S
        motion.timeout_s = 2 * motion.increment_s if is_steady and not is_drilling else 0.0
        motion.direction, motion.increment_m, motion.increment_s = motion.increment_m, 0.0, 0.0


@leaf_kernel
def is_moving_slowly(motion: Record) -> bool:
    """Return whether `motion` shows steady travel in one direction, at any speed above about 3 m/h."""
    return motion.increment_s < motion.timeout_s
