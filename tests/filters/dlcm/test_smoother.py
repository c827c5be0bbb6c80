import numpy as np
import pytest
from numpy.testing import assert_allclose

from rigstate.filters.dlcm import windows
from rigstate.filters.dlcm.smoother import smooth
from tests.support.dlcm_reference import enumerate_paths, make_exact_problems, make_problem

EXACT = make_exact_problems()


@pytest.mark.parametrize("case", EXACT)
def test_equals_every_path_enumerated_where_collapse_is_exact(case):
    exact, smoothed = enumerate_paths(*EXACT[case]), smooth(*EXACT[case], skip=0)
    assert_allclose(smoothed.probabilities, exact.probabilities, rtol=0, atol=1e-9)
    assert_allclose(smoothed.latents, exact.latents, rtol=0, atol=1e-9)
    assert smoothed.log_likelihood.sum() == pytest.approx(exact.log_likelihood, abs=1e-9)


def test_over_two_steps_the_classes_are_exact():
    case = make_problem((3, 2, 3, 4), 2)
    assert_allclose(smooth(*case, skip=0).probabilities, enumerate_paths(*case).probabilities, rtol=0, atol=1e-9)


def test_smoother_is_close_to_enumeration_where_inexact():
    cases = [make_problem((2, 1, 3, 2), 7, seed) for seed in range(8)]
    pairs = [(smooth(*case), enumerate_paths(*case)) for case in cases]
    assert np.mean([abs(actual.probabilities - exact.probabilities) for actual, exact in pairs]) < 0.015
    assert np.mean([abs(actual.latents - exact.latents) for actual, exact in pairs]) < 0.03


def test_window_size_does_not_change_the_result(monkeypatch):
    case = make_problem((3, 2, 4, 4), 3000, stay=0.98)
    whole = smooth(*case)
    monkeypatch.setattr(windows, "MAX_WINDOW_STEPS", 128)
    for cut, uncut in zip(smooth(*case), whole, strict=True):
        assert_allclose(cut, uncut, atol=1e-4)
