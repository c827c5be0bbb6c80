import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rigstate.filters.drilling.intervals import find_intervals, sum_seconds_by_activity


def test_intervals_are_contiguous_except_at_gap():
    intervals = find_intervals(np.array([0.0, 10, 20, 30, 1000, 1010]), np.array([0, 0, -1, 1, 1, 1]))
    assert np.transpose(intervals).tolist() == [[0, 20, 0], [20, 30, -1], [30, 40, 1], [1000, 1020, 1]]


def test_one_frame_gives_one_interval_and_no_frames_none():
    assert np.transpose(find_intervals(np.array([5.0]), np.array([2]))).tolist() == [[5, 6, 2]]
    assert not len(find_intervals(np.empty(0), np.empty(0, int)).start)


@given(
    st.lists(st.tuples(st.sampled_from([5, 5, 5, 5, 7, 400]), st.integers(-1, 2)), min_size=1, max_size=30),
    st.sets(st.integers(0, 1500), min_size=2),
)
def test_seconds_by_activity_equal_brute_force_count(frames, edges):
    steps, activity = np.transpose(frames)
    intervals = find_intervals(np.cumsum(steps * 2.0), activity)
    edges = np.array(sorted(edges), float)
    counted = np.zeros((len(edges) - 1, 4))
    for start, end, code in zip(*intervals, strict=True):
        counted[:, code] += np.histogram(np.arange(start, end) + 0.5, edges)[0]
    assert (sum_seconds_by_activity(intervals, 3, np.column_stack([edges[:-1], edges[1:]])) == counted).all()
