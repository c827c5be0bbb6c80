import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.monitor.frame_ordering import (
    AFTER_JUMP,
    AFTER_STRAY,
    CLOCK,
    CLOCK_SET_BACK,
    CLOCK_SET_FORWARD,
    LATE,
    LATE_DUPLICATE,
    LIVE,
    MIN_REAL_TIME_RUN_S,
    MIN_RUN_FRAMES,
    REPEATED,
    RESENT,
    ROLLED_BACK,
    convert_to_rig_time,
    order_frames,
)
from rigstate.monitor.wire import IS_RECORDED, STREAM, STREAM_OFFSET, FrameBatch, make_origins

START = 1e9
YEAR_S = 3e7


class Rig:
    """Frame i is due 5 s after frame i - 1. Its hookload is pseudo-random, and the hole deepens by `step_m` a frame."""

    def __init__(self, step_m=0.0):
        self.clocks, self.step_m = np.zeros(1, CLOCK), step_m

    def __getitem__(self, field):
        return self.clocks[field][0]

    def send(self, indices, shift_s=0.0, seq=np.nan, now=YEAR_S, stream=0, is_recorded=False, was_late=None):
        indices = np.array(indices, float)
        count, depths = len(indices), 1000 + self.step_m * indices
        values = np.column_stack([depths, depths, 800 + 300 * np.sin(indices**2)])
        origins = make_origins(count)
        origins[:, STREAM], origins[:, STREAM_OFFSET], origins[:, IS_RECORDED] = stream, indices, is_recorded
        frames = FrameBatch([], START + 5 * indices + shift_s, np.full(count, seq, float), values, [], origins)
        return order_frames(self.clocks, np.zeros(count, np.int64), frames, np.full(count, START + now), True, was_late)

    def get_statuses(self, *arguments, **options):
        return self.send(*arguments, **options).status.tolist()


def test_late_and_repeated_frames_do_not_affect_later_ones():
    assert Rig().get_statuses([0, 1, 1, 3, 2, 4]) == [LIVE, LIVE, REPEATED, LIVE, LATE, LIVE]


@pytest.mark.parametrize("shift_s", [-3600, -3602, -YEAR_S])
@pytest.mark.parametrize("step_m", [0, 0.05])
def test_clock_set_back_is_followed_with_monotonic_time(shift_s, step_m):
    rig = Rig(step_m)
    before, after = rig.send(range(1440)), rig.send(range(1440, 1520), shift_s)
    assert after.status.tolist() == [LATE] * (MIN_RUN_FRAMES - 1) + [CLOCK_SET_BACK] + [LIVE] * (80 - MIN_RUN_FRAMES)
    assert set(np.diff(np.r_[before.timestamps, after.timestamps[after.status < LATE]])) == {5.0}
    assert rig["clock_resets"] == 1


def test_restarted_sender_with_earlier_clock_is_followed():
    rig = Rig()
    rig.send(range(1000), seq=np.arange(1000))
    assert rig.get_statuses(range(1000, 1200), -3000, np.arange(200)).count(LATE) == MIN_RUN_FRAMES - 1


@pytest.mark.parametrize("is_recorded", [False, True])
def test_run_in_real_time_is_a_new_clock_unless_it_is_recorded(is_recorded):
    rig, indices = Rig(step_m=0.05), np.arange(2000, 2100)
    rig.send(range(1000), seq=np.arange(1000))
    statuses = rig.get_statuses(indices, -YEAR_S, indices - 2000, YEAR_S + 5 * indices, is_recorded=is_recorded)
    assert statuses.count(LATE) == (len(indices) if is_recorded else MIN_REAL_TIME_RUN_S / 5)


@pytest.mark.parametrize("first", [0, 3_001, 16_019, 19_500])
@pytest.mark.parametrize("step_m", [0, 0.05])
def test_overlap_of_any_length_is_not_a_new_clock(first, step_m):
    rig = Rig(step_m)
    rig.send(range(20_000))
    statuses = rig.get_statuses(range(first, 20_001))
    assert set(statuses[:-2]) <= {LATE, LATE_DUPLICATE} and statuses[-3:] == [LATE_DUPLICATE, REPEATED, LIVE]


@pytest.mark.parametrize(("live_count", "late_count"), [(1, 1), (1, 4), (3, 10), (5, 50), (30, 600)])
def test_back_fill_between_live_frames_is_late(live_count, late_count):
    rig = Rig(step_m=0.05)
    rig.send(range(500))
    for block in range(600 // late_count):
        assert set(rig.get_statuses(1100 + block * live_count + np.arange(live_count))) <= {LIVE, AFTER_JUMP}
        assert set(rig.get_statuses(500 + block * late_count + np.arange(late_count))) == {LATE}


@pytest.mark.parametrize("late_count", [1, 30])
def test_back_fill_taken_for_end_of_stray_costs_no_live_frame(late_count):
    """On an idle rig, one live frame before the back-fill looks like a stray until the second arrives."""
    rig = Rig()
    rig.send(range(500))
    for block in range(20):
        assert rig.get_statuses([1100 + block])[0] < LATE
        statuses = rig.get_statuses(500 + block * late_count + np.arange(late_count))
        assert not block or set(statuses) == {LATE}
    assert rig["clock_resets"] == 0


@pytest.mark.parametrize("stray_count", [1, 2])
def test_stray_timestamps_cost_no_other_frame(stray_count):
    rig = Rig(step_m=0.05)
    rig.send(range(100))
    rig.send(100 + np.arange(stray_count), shift_s=17 * 3600)
    assert rig.get_statuses(100 + stray_count + np.arange(3)) == [ROLLED_BACK, LIVE, LIVE]


def test_timestamps_ahead_of_wall_clock_leave_no_gap():
    rig = Rig(step_m=0.05)
    chunks = [(np.arange(100), 0), (np.arange(100, 110), 17 * 3600), (np.arange(110, 120), 0)]
    status, timestamps, *_ = np.hstack([rig.send(indices, shift_s, now=5 * indices) for indices, shift_s in chunks])
    assert status[status != LIVE].tolist() == [CLOCK_SET_FORWARD, AFTER_STRAY] and set(np.diff(timestamps)) == {5.0}


def test_another_export_on_another_grid_is_not_a_new_clock():
    rig = Rig()
    rig.send(range(1000), stream=1, is_recorded=True)
    assert set(rig.get_statuses(np.arange(500.5, 900), stream=2, is_recorded=True)) == {LATE}


def test_monotonic_times_convert_with_offset_of_their_own_time():
    rig, indices = Rig(), np.arange(1500)
    shifts_s = np.select([indices < 700, indices < 1100], [0, -1800], -2700)
    status, timestamps, *_ = rig.send(indices, shifts_s)
    actual = convert_to_rig_time(rig.clocks, np.zeros(len(indices), np.int64), timestamps)
    assert rig["clock_resets"] == 2 and (actual == START + 5 * indices + shifts_s)[status < LATE].all()


def test_stream_resent_across_clock_change_is_dropped():
    rig, indices = Rig(), np.arange(1000)
    shifts_s = np.where(indices < 900, 0, -3600)
    rig.send(indices, shifts_s, stream=7)
    assert set(rig.get_statuses(indices[800:], shifts_s[800:], stream=7)) == {RESENT}


def test_gaps_are_counted_by_sequence_number_or_else_by_time():
    numbered, unnumbered = Rig(), Rig()
    numbered.send([0, 1, 2, 100, 50, 101], seq=[1, 2, 3, 4, 5, 10])
    unnumbered.send([0, 1, 2, 100, 101])
    assert (numbered["gaps"], numbered["missed"], unnumbered["gaps"], unnumbered["missed"]) == (1, 4, 1, 0)


@given(st.lists(st.tuples(st.integers(-3000, 3000), st.integers(1, 30)), max_size=8))
def test_monotonic_time_increases_and_journal_reproduces_state(chunks):
    shifts_s = np.repeat([shift_s for shift_s, _ in chunks], [count for _, count in chunks])
    indices, live, recovered = np.arange(len(shifts_s)), Rig(), Rig()
    ordering = live.send(indices, shifts_s)
    status, timestamps = (column[ordering.status < LATE] for column in ordering[:2])
    assert (np.diff(timestamps)[status[1:] != ROLLED_BACK] > 0).all()
    mask = ordering.status < REPEATED
    recovered.send(indices[mask], shifts_s[mask], was_late=ordering.status[mask] >= LATE)
    assert recovered.clocks.tobytes() == live.clocks.tobytes()
