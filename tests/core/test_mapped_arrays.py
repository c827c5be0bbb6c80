import mmap

import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.core.mapped_arrays import ArrayBuilder, get_column, is_file_backed, iterate_slices, set_column
from tests.support.spilling import spill_early


def build_array(table):
    builder = ArrayBuilder()
    for chunk in np.array_split(table, 7):
        builder.append(chunk)
    return builder.finish()


@pytest.mark.parametrize("rows", [0, 50, 51, 5000])
def test_built_array_has_its_rows_and_keeps_writes(monkeypatch, rows):
    spill_early(monkeypatch)
    expected = np.random.default_rng(0).random((rows, 3))
    table = build_array(expected)
    assert is_file_backed(table[1:, 2]) == (rows > 50)
    set_column(table, 1, get_column(table, 2))
    np.testing.assert_array_equal(table, expected[:, [0, 2, 2]])


def test_a_callers_own_mapping_is_not_released():
    table = np.ndarray((1000, 1), float, mmap.mmap(-1, 8000, mmap.MAP_PRIVATE))
    table[:] = 1
    assert len(list(iterate_slices(table, rows=100))) == 10
    assert table.all()


def test_unwritable_temporary_directory_gives_a_clear_error(monkeypatch, tmp_path):
    spill_early(monkeypatch)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(RigstateError, match=r"needs space in .*gone.*TMPDIR"):
        build_array(np.zeros(100))
