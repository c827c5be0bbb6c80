"""A rig's running totals: time by activity, footage, and the distance and time tripped."""

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.drilling.activities import (
    ACTIVITIES,
    CIRCULATING,
    DRILLING,
    REAMING,
    ROTARY_DRILLING,
    SLIDE_DRILLING,
    TRIPPING_IN,
    TRIPPING_OUT,
)
from rigstate.filters.drilling.kpis.steps import MAX_STAND_LENGTH_M, Step, is_in_slips

MAX_BIT_SPEED_M_PER_S = 2.0

TOTALS_RECORD = make_record_dtype(
    seconds=("f8", (len(ACTIVITIES) + 1,)),  # by activity, then unknown; gaps are not counted
    drilled_m="f8",
    sliding_s="f8",  # neither this nor `rotating_s` counts where no sensor shows rotation
    rotating_s="f8",
    tripped_in_m="f8",  # net travel, so that noise in the depth cancels
    tripped_out_m="f8",
    moving_in_s="f8",  # tripping, and out of slips
    moving_out_s="f8",
    slide_m="f8",  # this and `rotary_m` add up to `drilled_m`, where a sensor shows rotation
    rotary_m="f8",
)


@leaf_kernel
def update_totals(totals: Record, last: Record, step: Step, drilled_m: float) -> None:
    """Add to `totals` the `step` that starts at the frame `last`, in which `drilled_m` were drilled."""
    totals.seconds[int(last.activity)] += step.duration_s
    totals.drilled_m += drilled_m
    if last.activity == DRILLING:
        totals.sliding_s += step.duration_s * (last.state == SLIDE_DRILLING)
        totals.rotating_s += step.duration_s * (last.state == ROTARY_DRILLING)
    state = last.state if last.activity == DRILLING else step.state
    totals.slide_m += drilled_m * (state in (SLIDE_DRILLING, CIRCULATING))
    totals.rotary_m += drilled_m * (state in (ROTARY_DRILLING, REAMING))

    travel_m = step.bit_depth_m - last.bit_depth_m
    if not abs(travel_m) <= MAX_STAND_LENGTH_M + MAX_BIT_SPEED_M_PER_S * step.duration_s:
        travel_m = 0.0
    moving_s = 0.0 if is_in_slips(last.activity, last.state) else step.duration_s
    if last.activity == TRIPPING_IN:
        totals.tripped_in_m += travel_m
        totals.moving_in_s += moving_s
    elif last.activity == TRIPPING_OUT:
        totals.tripped_out_m -= travel_m
        totals.moving_out_s += moving_s
