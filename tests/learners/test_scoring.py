from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rigstate.core.errors import RigstateError
from rigstate.learners.scoring import compute_score, to_dict

CLASSES = ("a", "b", "c")


def make_run(label, predicted):
    """Letters for classes and `?` for unknown, 10 s apart."""
    codes = [np.array(["abc".find(letter) for letter in text], np.int8) for text in (label, predicted)]
    return 10.0 * np.arange(len(label)), *codes


def test_small_log_has_the_expected_scores():
    result = compute_score([make_run("aaabbbb?aabb", "aaaaab?caaaa")], CLASSES)
    assert result.confusion.tolist() == [[5, 0, 0, 0], [4, 1, 0, 1], [0, 0, 0, 0]]
    assert (result.accuracy, result.unknown_fraction) == (6 / 11, 1 / 11)
    assert result.f1 == {"a": 10 / 14, "b": 2 / 7}
    assert result.macro_f1 == pytest.approx(0.5)
    assert (result.delay_median_s, result.delay_p90_s, result.never_noticed_fraction) == (10, 18, 1 / 3)
    assert result.changes_per_true_change == 1
    assert to_dict(result)["confusion"]["b"] == {"a": 4, "b": 1, "c": 0, "unknown": 1}


def test_no_change_is_counted_between_logs():
    result = compute_score([make_run("aa", "aa"), make_run("??", "ab"), make_run("bb", "bb")], CLASSES)
    assert (result.true_changes, result.reported_changes) == (0, 0)
    assert np.isnan([result.changes_per_true_change, result.delay_median_s, result.never_noticed_fraction]).all()


def test_logs_without_labels_are_rejected():
    with pytest.raises(RigstateError, match="no frame has a label"):
        compute_score([make_run("??", "ab")], CLASSES)


@given(st.lists(st.tuples(st.sampled_from("abc?"), st.sampled_from("abc?")), min_size=1, max_size=40))
def test_scores_equal_a_naive_count(pairs):
    frames = [(10.0 * row, label, prediction) for row, (label, prediction) in enumerate(pairs) if label != "?"]
    assume(frames)
    intervals = [list(interval) for _, interval in groupby(frames, key=lambda frame: frame[1])]
    delays = [
        next((t - interval[0][0] for t, label, prediction in interval if label == prediction), np.nan)
        for interval in intervals[1:]
    ]

    result = compute_score([make_run(*zip(*pairs, strict=True))], CLASSES)

    assert result.accuracy == np.mean([label == prediction for _, label, prediction in frames])
    assert result.reported_changes == sum(before[2] != after[2] for before, after in pairwise(frames))
    np.testing.assert_array_equal(result.delays, delays)
