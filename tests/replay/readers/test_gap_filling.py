"""A second column of a channel fills the periods in which the preferred one is empty."""

import numpy as np
import pytest

from rigstate.filters.drilling.channels import BIT_DEPTH
from tests.support.log_writers import join_rows, read_text

DEPTH = 1000 + np.arange(100.0)


def read_depths(tmp_path, preferred, fallback, heading="GS_DBTM (m)"):
    rows = (
        [str(5 * row), str(first), str(second)]
        for row, (first, second) in enumerate(zip(preferred, fallback, strict=True))
    )
    return read_text(tmp_path, join_rows([["Time (s)", "DBTM (m)", heading], *rows]))


def blank_rows(rows):
    depth = DEPTH.copy()
    depth[rows] = np.nan
    return depth


@pytest.mark.parametrize("gap", [slice(30), slice(40, 70), slice(70, None)])
def test_long_gap_is_filled_in_the_unit_of_the_second_column(tmp_path, gap):
    log = read_depths(tmp_path, blank_rows(gap), DEPTH / 0.3048, "GS_DBTM (ft)")
    assert log.values[:, BIT_DEPTH] == pytest.approx(DEPTH)
    assert any("'GS_DBTM (ft)' gives bit_depth_m where" in note and "30 readings between" in note for note in log.notes)


@pytest.mark.parametrize("gap", [slice(40, 45), np.arange(100) % 15 > 0], ids=["short", "slow sensor"])
def test_rows_between_samples_are_not_filled(tmp_path, gap):
    np.testing.assert_array_equal(
        read_depths(tmp_path, blank_rows(gap), DEPTH + 1).values[:, BIT_DEPTH], blank_rows(gap)
    )


@pytest.mark.parametrize("fallback", [DEPTH / 0.3048, np.full(100, 1000.0)], ids=["other unit", "constant"])
def test_column_that_disagrees_is_not_used(tmp_path, fallback):
    log = read_depths(tmp_path, blank_rows(slice(30)), fallback, "GS_DBTM")
    assert np.isnan(log.values[:30, BIT_DEPTH]).all()
