import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from rigstate.learners.dlcm.validation import count_labels, count_steps, sample_blocks, split_folds


def make_sequences(*all_labels):
    """Each row's observation is its index over all sequences."""
    rows = np.split(np.arange(float(sum(map(len, all_labels))))[:, None], np.cumsum(list(map(len, all_labels)))[:-1])
    return list(zip(rows, map(np.array, all_labels), strict=True))


def list_rows(sequences):
    return sorted(row for observations, _ in sequences for row in observations[:, 0])


def test_whole_sequences_are_held_out_with_every_class_in_each_fold():
    folds, is_by_sequence = split_folds(make_sequences(*[[0] * 50] * 3, *[[1] * 40] * 3), 2)
    assert is_by_sequence
    assert [count_labels(fold.validation, 2).tolist() for fold in folds] == [[50, 40]] * 3


def test_blocks_are_held_out_if_each_class_has_one_sequence():
    folds, is_by_sequence = split_folds(make_sequences([0] * 60, [1] * 60, [2] * 60), 3)
    assert not is_by_sequence
    assert all(count_labels(fold.training, 3).all() for fold in folds)


@given(st.lists(st.lists(st.integers(-1, 2), min_size=8, max_size=40), min_size=1, max_size=6))
def test_folds_partition_the_rows_and_validate_each_label_once(all_labels):
    sequences = make_sequences(*all_labels)
    assume(count_labels(sequences, 3).sum() >= 12)
    folds, _ = split_folds(sequences, 3)
    for training, validation in folds:
        assert list_rows(training + validation) == list_rows(sequences)
        assert count_labels(training, 3).any()
    assert (sum(count_labels(fold.validation, 3) for fold in folds) == count_labels(sequences, 3)).all()


def test_sample_includes_a_rare_class():
    sample = sample_blocks(make_sequences([0] * 50_000 + [1] * 5), 3000, seed=0)
    assert count_steps(sample) < 4000
    assert count_labels(sample, 2)[1] == 5
