"""Plain tables, labels, and logs of a user's own columns."""

import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.core.arrow import from_strings
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import ACTIVITIES, DRILLING, TRIPPING_IN, UNKNOWN
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.replay.readers import ReadOptions, read_logs, read_table
from rigstate.replay.readers.cells import parse_numbers
from tests.support.log_writers import WRITERS, make_random_log, make_rows, write_rows, write_workbook


def write_text(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return tmp_path / "table.csv"


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from(".,"), st.sampled_from(["", " ", "'", None]))
def test_numbers_are_parsed_in_any_notation(thousandths, mark, gap):
    numbers = [value / 1000 for value in thousandths]
    gap = {".": ",", ",": "."}[mark] if gap is None else gap
    texts = [f" {number:_.3f}".replace(".", mark).replace("_", gap).replace("-", "\u2212") for number in numbers]
    read, invalid = parse_numbers(from_strings([*texts, "NA", "7 m", "(5)"]), mark)
    np.testing.assert_array_equal(read, [*numbers, np.nan, np.nan, -5])
    assert invalid.tolist() == [len(texts) + 1]


def test_table_with_title_and_decimal_commas_is_read(tmp_path):
    ratings = read_table(write_text(tmp_path, "Study 2\n\nCouple;Sex;Dial\n1;m;2,5\n;;\n1; f ;NA\n2;m;1.234\n"))
    assert ratings.names == ("Couple", "Sex", "Dial") and ratings.rows.tolist() == [4, 6, 7]
    assert ratings.get_texts("sex") == ["m", "f", "m"]
    np.testing.assert_array_equal(ratings.parse_numbers("dial"), [2.5, np.nan, 1234])
    with pytest.raises(RigstateError, match="row 4: 'm' in column 'sex' is not a number"):
        ratings.parse_numbers("sex")
    with pytest.raises(RigstateError, match="no column is called 'Dail'; the nearest are 'Dial'"):
        ratings.parse_numbers("Dail")


def test_columns_of_times_share_one_order_of_day_and_month(tmp_path):
    intervals = read_table(write_text(tmp_path, "start,end\n12/02/2021 23:00,13/02/2021 01:00\n12/02/2021 20:00,\n"))
    start, end = intervals.parse_times("start", "end", options=ReadOptions(timezone="Europe/Oslo"))
    assert start[0] == datetime(2021, 2, 12, 22, tzinfo=UTC).timestamp()
    np.testing.assert_array_equal(end - start, [7200, np.nan])


def test_of_several_sheets_the_one_with_the_columns_is_read(tmp_path):
    sheets = {"Codes": [["code", "meaning"], *[[1, "x"]] * 9], "Data": [["couple", "dial"], [1, 2.5]]}
    ratings = read_table(write_workbook(tmp_path / "study.xlsx", sheets), columns=("couple", "dial"))
    assert (ratings.get_texts("couple"), ratings.parse_numbers("dial").tolist()) == (["1"], [2.5])


def test_labels_of_a_rig_log_must_be_activities(tmp_path):
    def read_labelled(*labels):
        rows = [[*row, label] for row, label in zip(make_rows(make_random_log(4)), ["Activity", *labels], strict=True)]
        return read_logs(write_rows(tmp_path / "well.csv", rows), label="activity")[0]

    log = read_labelled("Drilling", "", "tripping in", "Unknown")
    assert log.classes == ACTIVITIES and log.labels.tolist() == [DRILLING, UNKNOWN, TRIPPING_IN, UNKNOWN]
    assert read_logs(tmp_path / "well.csv", label="absent")[0].labels is None
    with pytest.raises(RigstateError, match="row 3: 'driling' is not one of"):
        read_labelled("drilling", "driling", "", "")


@pytest.mark.parametrize("columns", [None, ("torque", "Speed")])
def test_user_defined_columns_are_not_converted(tmp_path, columns):
    path = write_text(tmp_path, "torque,Speed,mode,remark\n9000,1,walk,x\n\n9001,2,run,y\n9002,,,z\n")
    (log,) = read_logs(path, columns=columns, label="mode")
    assert (log.columns, log.classes, log.labels.tolist()) == (("torque", "Speed"), ("run", "walk"), [1, 0, UNKNOWN])
    np.testing.assert_array_equal(
        np.column_stack([log.time, log.values]), [[0, 9000, 1], [1, 9001, 2], [2, 9002, np.nan]]
    )


def test_all_columns_of_a_rig_log_start_with_the_channels(tmp_path):
    rows = [[*row, cell] for row, cell in zip(make_rows(make_random_log(2)), ["Gas", "1", "2"], strict=True)]
    assert read_logs(write_rows(tmp_path / "well.csv", rows), columns=None)[0].columns == (*CHANNELS, "Gas")


def test_reading_imports_no_heavy_library(tmp_path):
    paths = []
    for write_log in WRITERS:
        (directory := tmp_path / write_log.__name__).mkdir()
        paths.append(str(write_log(directory, make_random_log(), "pason")))
    script = "import sys, rigstate.replay.readers as r; [r.read_logs(p) for p in sys.argv[1:]]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    assert not {"pandas", "scipy", "numba", "rich"} & set(modules.stdout.split())


def test_reading_does_not_change_the_csv_field_size_limit(tmp_path):
    script = (
        "import csv, sys; limit = csv.field_size_limit(); "
        "import rigstate.replay.readers as r; r.read_logs(sys.argv[1]); sys.exit(csv.field_size_limit() != limit)"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", script, write_rows(tmp_path / "a.csv", make_rows(make_random_log()))]
        ).returncode
        == 0
    )


def test_short_last_cell_of_a_typed_table_is_kept(tmp_path):
    assert read_table(write_text(tmp_path, "id,dial\n1,2.5\n2,3.5\n3,1.5\n4,2")).parse_numbers("dial")[-1] == 2


def test_table_with_a_truncated_last_row_is_rejected(tmp_path):
    with pytest.raises(RigstateError, match="truncated"):
        read_table(write_text(tmp_path, "id,sex,dial\n1,m,2.5\n2,f"))
