"""The step between two frames of a rig, which is what the KPIs count. A frame's prediction holds until the next."""

from typing import NamedTuple

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import CONNECTION, DRILLING, IN_SLIPS, TRIPPING_IN, TRIPPING_OUT, UNKNOWN

MIN_DRILLING_S = 20.0  # less is a tag of the bottom, or a misclassification
MIN_DRILLED_M = 0.03
MAX_RESTING_S = 240.0  # for which a bit that only rests on bottom can be classified as drilling
MIN_SLIPS_S = 10.0
MAX_STAND_LENGTH_M = 55.0

LAST_FRAME = make_record_dtype(
    "exists",
    "time",
    "activity",
    "state",
    "bit_depth_m",
    "hole_depth_m",
    "string_length_m",  # bit depth plus block position, which changes only when pipe is added or removed
)
RUNS = make_record_dtype("drilling_s", "drilled_m", "slips_s")
"""How long each condition has lasted without a break, and the gain in hole depth over the current run of drilling."""


class Step(NamedTuple):
    """A step's duration, and the values of the frame that ends it."""

    duration_s: float
    end_time: float
    bit_depth_m: float
    hole_depth_m: float
    string_length_m: float
    activity: int
    state: int


@leaf_kernel
def update_runs(runs: Record, last: Record, step: Step) -> None:
    """Extend or reset `runs` for the `step` that starts at the frame `last`."""
    is_drilling = last.activity == DRILLING and last.state != IN_SLIPS
    runs.drilling_s = runs.drilling_s + step.duration_s if is_drilling else 0.0
    gain_m = step.hole_depth_m - last.hole_depth_m
    runs.drilled_m = max(0.0, runs.drilled_m + gain_m) if is_drilling else 0.0
    runs.slips_s = runs.slips_s + step.duration_s if is_in_slips(last.activity, last.state) else 0.0


@leaf_kernel
def has_drilled(runs: Record) -> bool:
    """Return whether the current run of drilling in `runs` is more than a tag of the bottom or a rest on it."""
    return runs.drilling_s >= (MIN_DRILLING_S if runs.drilled_m > MIN_DRILLED_M else MAX_RESTING_S)


@leaf_kernel
def compute_new_slips_seconds(runs: Record, step_s: float) -> float:
    """Return the time in slips that a step of `step_s` adds: 0 until `runs` has `MIN_SLIPS_S`, then all so far."""
    if runs.slips_s < MIN_SLIPS_S:
        return 0.0
    return runs.slips_s if runs.slips_s - step_s < MIN_SLIPS_S else step_s


@leaf_kernel
def is_in_slips(activity: float, state: float) -> bool:
    """Return whether a frame with `activity` and `state` is in slips."""
    return state == IN_SLIPS or (state == UNKNOWN and activity == CONNECTION)


@leaf_kernel
def is_tripping(activity: float) -> bool:
    """Return whether `activity` is a trip in either direction."""
    return activity in (TRIPPING_IN, TRIPPING_OUT)
