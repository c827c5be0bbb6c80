"""The hindsight features: a subset of the live ones, and others that look ahead.

Live, a trip cannot be distinguished from working the pipe until it is long, nor a connection from a wait until drilling
resumes. Hindsight features are computed over a window of samples, and are final once no later frame can change them.
`replay` and the daemon slide such a window along each rig's frames.
"""

import math

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.core.records import Record, Records, make_record_dtype
from rigstate.filters.drilling.features import FEATURES, TRAJECTORY_FIELDS
from rigstate.filters.drilling.scaling import ramp
from rigstate.filters.drilling.tracking.legs import MIN_TRAVEL_M, MIN_TRIP_M
from rigstate.filters.feature_extractor import FeatureBatch

_LIVE_FEATURES = ("on_bottom", "making_hole", "penetration", "pumping", "load", "in_slips")
CONTEXT_FEATURES = ("since_drilling", "off_bottom", "rotating", "block_weight")  # for corrections, not for the dLCM
HINDSIGHT_FEATURES = (*_LIVE_FEATURES, "progress", "drilling", "connecting", "trip_in", "trip_out", *CONTEXT_FEATURES)
_ON_BOTTOM, _, _, _PUMPING, _, _IN_SLIPS, _PROGRESS, _DRILLING, _CONNECTING, _TRIP_IN, _TRIP_OUT = range(11)

PROGRESS_WINDOW_S = 120.0  # new hole is measured over this long before and after a frame
_MAX_SLIPS_S = 3000.0
_MAX_DRILLING_BREAK_S = 11_500.0
_CERTAIN_TRIP_M = MIN_TRIP_M + 20

_LIVE_INDICES = tuple(map(FEATURES.index, _LIVE_FEATURES + CONTEXT_FEATURES[:-1]))
_BLOCK_WEIGHT = TRAJECTORY_FIELDS.index("block_weight")
_TRAVEL, _DRILLED, _OFF_BOTTOM, _LEG, _LEG_START, _LEG_DIRECTION, _PAUSE = map(
    TRAJECTORY_FIELDS.index, ("travel", "drilled", "off_bottom", "leg", "leg_start", "leg_direction", "pause")
)
_BOTTOM_CONTACT = TRAJECTORY_FIELDS.index("bottom_contact")

# Single precision where it suffices, since the daemon buffers up to an hour of samples for each rig.
SAMPLE = np.dtype(
    [
        *((name, "f8") for name in ("time", "drilled_m")),
        ("live_features", "f4", (len(_LIVE_FEATURES + CONTEXT_FEATURES),)),
        *(
            (name, "f4")
            for name in ("travel_m", "off_bottom_m", "leg_number", "leg_start_m", "bit_depth_m", "hole_depth_m")
        ),
        ("channels", "f4", (5,)),  # what the daemon's confirmed stages read; see `confirmation.py`
        ("missing_channels", "i2"),
        *((name, "i1") for name in ("leg_direction", "state_off_bottom", "state_drilling")),
        *((name, "?") for name in ("supported", "is_paused", "is_drilling")),
    ]
)

HISTORY = make_record_dtype(
    "has_started",
    "start_time",  # of the rig's first sample
    "last_free_time",  # of the last sample out of slips, before the window
    "last_drilling_time",  # likewise; -inf if there has been none
    "last_trip_time",  # likewise, with the bit a trip's length off bottom
)
"""What the features need to know of the samples that have left the window."""


@leaf_kernel
def write_sample(sample: Record, time: float, batch: FeatureBatch, frame: int) -> None:
    """Fill `sample` from row `frame` of `batch`, which has all live features, at `time`."""
    trajectory = batch.trajectory
    sample.time, sample.drilled_m = time, trajectory[frame, _DRILLED]
    for index in range(len(_LIVE_INDICES)):
        sample.live_features[index] = batch.features[frame, _LIVE_INDICES[index]]
    sample.live_features[len(_LIVE_INDICES)] = trajectory[frame, _BLOCK_WEIGHT]
    sample.live_features[_ON_BOTTOM] = trajectory[frame, _BOTTOM_CONTACT]  # later frames show whether it makes hole
    sample.travel_m, sample.off_bottom_m = trajectory[frame, _TRAVEL], trajectory[frame, _OFF_BOTTOM]
    sample.leg_number, sample.leg_start_m = trajectory[frame, _LEG], trajectory[frame, _LEG_START]
    sample.leg_direction, sample.is_paused = trajectory[frame, _LEG_DIRECTION], trajectory[frame, _PAUSE] > 0
    sample.bit_depth_m, sample.hole_depth_m = batch.bit_depth_m[frame], batch.hole_depth_m[frame]
    sample.state_off_bottom, sample.state_drilling = batch.state_off_bottom[frame], batch.state_drilling[frame]
    sample.missing_channels, sample.supported = batch.missing_channels[frame], batch.supported[frame]


@kernel
def compute_window_features(samples: Records, history: Record, first_new: int, features: Floats) -> int:
    """Fill `features` for `samples`, as if the log ended with them, and return how many rows are final.

    The samples before `first_new` are context, at least `PROGRESS_WINDOW_S` of it: their features are approximate.
    `history` describes the samples before those.
    """
    if not history.has_started:
        history.has_started, history.last_drilling_time, history.last_trip_time = True, -math.inf, -math.inf
        history.start_time = history.last_free_time = samples[0].time
    final_count = _compute_drilling(samples, first_new, features)
    final_count = _compute_connecting(samples, history, final_count, features)
    return min(final_count, _compute_trips(samples, features))


@kernel
def drop_samples(samples: Records, history: Record, first_new: int, context_count: int) -> int:
    """Fold into `history` the leading `samples` that are no longer context, and return their number.

    `first_new` is the next sample to be output. At least `context_count` samples before it stay.
    """
    last_output = max(first_new - 1, 0)
    drop_count = max(first_new - context_count, 0)
    while drop_count > 0 and samples[drop_count].time > samples[last_output].time - 2 * PROGRESS_WINDOW_S:
        drop_count -= 1
    for index in range(drop_count):
        if not samples[index].live_features[_IN_SLIPS] > 0:
            history.last_free_time = samples[index].time
        if samples[index].is_drilling:
            history.last_drilling_time = samples[index].time
        if _is_on_trip(samples[index]):
            history.last_trip_time = samples[index].time
    return drop_count


@leaf_kernel
def _compute_drilling(samples: Records, first_new: int, features: Floats) -> int:
    """Returns the number of samples that have `PROGRESS_WINDOW_S` of data after them."""
    far_before = near_before = near_after = far_after = final_count = 0
    for index in range(len(samples)):
        sample, time = samples[index], samples[index].time
        for column in range(_PROGRESS):
            features[index, column] = sample.live_features[column]
        for column in range(len(CONTEXT_FEATURES)):
            features[index, _TRIP_OUT + 1 + column] = sample.live_features[_PROGRESS + column]
        far_start, far_before = _interpolate_drilled(samples, time - PROGRESS_WINDOW_S, far_before)
        far_end, far_after = _interpolate_drilled(samples, time + PROGRESS_WINDOW_S, far_after)
        near_start, near_before = _interpolate_drilled(samples, time - 10.0, near_before)
        near_end, near_after = _interpolate_drilled(samples, time + 10.0, near_after)
        advancing = ramp(near_end - near_start, 0.05, 0.15) * (sample.off_bottom_m < 1.0)
        pumping = 1.0 if math.isnan(features[index, _PUMPING]) else features[index, _PUMPING]
        features[index, _PROGRESS] = progress = ramp(far_end - far_start, 0.01, 0.04)
        features[index, _DRILLING] = drilling = max(features[index, _ON_BOTTOM], advancing) * progress * pumping
        features[index, _ON_BOTTOM] *= progress
        if index >= first_new:
            sample.is_drilling = drilling > 0.5 and far_end - far_start > 0.025
        final_count += time + PROGRESS_WINDOW_S <= samples[-1].time
    return final_count


@leaf_kernel
def _interpolate_drilled(samples: Records, time: float, index: int) -> tuple[float, int]:
    """Returns the hole drilled by `time`, and the index of the last sample up to then, searching from `index`."""
    while index + 1 < len(samples) and samples[index + 1].time <= time:
        index += 1
    before = samples[index]
    if index + 1 == len(samples) or time <= before.time:
        return before.drilled_m, index
    after = samples[index + 1]
    fraction = (time - before.time) / (after.time - before.time)
    return before.drilled_m + fraction * (after.drilled_m - before.drilled_m), index


@leaf_kernel
def _compute_connecting(samples: Records, history: Record, final_count: int, features: Floats) -> int:
    """In slips near bottom for 1 to 45 minutes, within a break in drilling of under three hours with no trip.

    Returns `final_count`, less the samples from the first that may still turn out to be so.
    """
    count, end_time = len(samples), samples[-1].time
    last_free_time, last_drilling_time = history.last_free_time, history.last_drilling_time
    last_trip_time, next_free, next_drilling, next_trip, first_open = history.last_trip_time, 0, 0, 0, final_count
    for index in range(count):
        sample, features[index, _CONNECTING] = samples[index], 0.0
        last_drilling_time = sample.time if sample.is_drilling else last_drilling_time
        last_trip_time = sample.time if _is_on_trip(sample) else last_trip_time
        if not features[index, _IN_SLIPS] > 0:
            last_free_time = sample.time
            continue
        while next_free < count and (next_free < index or features[next_free, _IN_SLIPS] > 0):
            next_free += 1
        while next_drilling < count and (next_drilling < index or not samples[next_drilling].is_drilling):
            next_drilling += 1
        while next_trip < count and (next_trip < index or not _is_on_trip(samples[next_trip])):
            next_trip += 1
        if last_trip_time > last_drilling_time or next_trip < next_drilling:
            continue
        slips_s = (samples[next_free].time if next_free < count else end_time) - last_free_time
        resume_time = samples[next_drilling].time if next_drilling < count else end_time
        break_s = resume_time - max(last_drilling_time, history.start_time)
        possible = ramp(sample.off_bottom_m, 50.0, 40.0) * ramp(slips_s, _MAX_SLIPS_S, 2500.0)
        possible *= ramp(break_s, _MAX_DRILLING_BREAK_S, 10_100.0)
        is_bounded = next_drilling < count and last_drilling_time > -math.inf  # else an end of the log leaves doubt
        features[index, _CONNECTING] = possible * ramp(slips_s, 40.0, 80.0) * (1.0 if is_bounded else 0.4)
        if possible > 0 and (next_free == count or next_drilling >= final_count):
            first_open = min(first_open, index)
    return first_open


@leaf_kernel
def _is_on_trip(sample: Record) -> bool:
    """Requires a leg, since a corrected depth also moves the bit off bottom."""
    return sample.off_bottom_m > MIN_TRIP_M and abs(sample.travel_m - sample.leg_start_m) > MIN_TRIP_M


@leaf_kernel
def _compute_trips(samples: Records, features: Floats) -> int:
    """From the length that each leg reaches, over its samples from its first travel to its last.

    Returns the index of the first sample that the last leg, which is still under way, may change.
    """
    count = final_count = len(samples)
    first = first_unassigned = 0
    for index in range(count):
        features[index, _TRIP_IN] = features[index, _TRIP_OUT] = 0.0
    for end in range(1, count + 1):
        if end < count and samples[end].leg_number == samples[first].leg_number:
            continue
        direction, start_m = samples[first].leg_direction, samples[first].leg_start_m
        if direction:
            length_m, last, begin = 0.0, first, first
            for index in range(first, end):
                length_m = max(length_m, (samples[index].travel_m - start_m) * direction)
                last = last if samples[index].is_paused else index
            while begin > first_unassigned and (samples[begin - 1].travel_m - start_m) * direction >= MIN_TRAVEL_M:
                begin -= 1
            for index in range(begin, last + 1):
                column = _TRIP_IN if direction > 0 else _TRIP_OUT
                features[index, column] = ramp(length_m, MIN_TRIP_M - 5, _CERTAIN_TRIP_M)
            first_unassigned = last + 1
            if end == count:
                final_count = begin if length_m < _CERTAIN_TRIP_M else last + 1
        first = end
    return final_count
