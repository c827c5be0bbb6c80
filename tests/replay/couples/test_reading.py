import random

import numpy as np
import pytest

from rigstate import couples
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.moderators import build_terms
from tests.support.couples_studies import generate_long_rows, simulate_study, write_rows

HEADER, *ROWS = generate_long_rows(simulate_study(5, 6, moderated=True))


@pytest.fixture
def read(tmp_path):
    def read(rows, header=HEADER, separator=",", **columns):
        defaults = {"couple": "couple", "partner": "partner", "time": "time", "value": "dial", "moderators": "bmi"}
        return couples.read(write_rows(tmp_path / "ratings.csv", [header, *rows], separator), **defaults | columns)

    return read


def assert_ratings_equal(left, right):
    assert [couple.name for couple in left.couples] == [couple.name for couple in right.couples]
    for one, other in zip(left.couples, right.couples, strict=True):
        np.testing.assert_array_equal(one.time, other.time)
        np.testing.assert_array_equal(one.values, other.values)
        assert list(one.moderators.values()) == list(other.moderators.values())


def edit_column(column, change):
    return [[*row[:column], change(row), *row[column + 1 :]] for row in ROWS]


def test_long_table_is_read(read):
    couple = read(ROWS).couples[0]
    assert couple.time.tolist() == [0, 1, 2, 3, 4, 5]
    assert couple.values.T.ravel().tolist() == [float(row[3]) for row in ROWS[:12]]
    assert couple.moderators == {"bmi": (float(ROWS[0][4]), float(ROWS[6][4]))}


@pytest.mark.parametrize(
    "rows",
    [
        edit_column(1, lambda row: "fm"[int(row[1])]),
        edit_column(1, lambda row: ("fm" if row[2] in "135" else "FM")[int(row[1])]),
        edit_column(1, lambda row: str(10 * int(row[0]) + 9 + int(row[1]))),
        edit_column(0, lambda row: row[0] + ".0" * (row[2] == "3")),
        edit_column(4, lambda row: row[4] if row[2] == "0" else ""),
        random.Random(0).sample(ROWS, len(ROWS)),
        [*ROWS, [""] * 5, *ROWS[:3]],
    ],
    ids=["f and m", "mixed case", "own ids", "decimal ids", "moderator given once", "shuffled", "repeats"],
)
def test_equivalent_tables_give_same_ratings(read, rows):
    assert_ratings_equal(read(rows), read(ROWS))


def test_csv_dialect_does_not_affect_ratings(read):
    rows = [[*(cell.replace(".", ",") for cell in row), "went well"] for row in ROWS]
    assert_ratings_equal(read(rows, ["Couple", "partner", "TIME", "Dial", "bmi", "remark"], ";"), read(ROWS))


def test_wide_table_equals_long_table(read):
    first, second = ([row for row in ROWS if row[1] == partner] for partner in "01")
    rows = [[a[0], a[2], a[3], b[3], a[4], b[4]] for a, b in zip(first, second, strict=True)]
    header = ["couple", "time", "her", "him", "her bmi", "his bmi"]
    assert_ratings_equal(
        read(rows, header, partner=None, value=["her", "him"], moderators="her bmi,his bmi"), read(ROWS)
    )


def test_unequal_lengths_equal_blank_ratings(read):
    def is_removed(row):
        return row[:2] == ["1", "0"] and row[2] > "3"

    shorter = read([row for row in ROWS if not is_removed(row)])
    assert np.isnan(shorter.couples[1].values[:, 0]).tolist() == [False] * 4 + [True] * 2
    assert_ratings_equal(shorter, read(edit_column(3, lambda row: "NA" if is_removed(row) else row[3])))


def test_ambiguous_clock_times_are_reported(read):
    ambiguous, unambiguous = (
        read(edit_column(2, lambda row, hours=hours: f"{hours}0{row[2]}:10")) for hours in ("", "0:")
    )
    assert [np.diff(each.couples[0].time)[0] for each in (ambiguous, unambiguous)] == [3600, 60]
    assert "write them as 0:00:10" in ambiguous.notes[0] and not unambiguous.notes


def test_clock_times_become_seconds(read):
    ratings = read(edit_column(2, lambda row: f"2024-03-01 10:0{row[2]}:00"))
    assert np.diff(ratings.couples[0].time).tolist() == [60] * 5


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([row for row in ROWS if row[:2] != ["2", "0"]], "person 1 has no partner"),
        (edit_column(4, lambda row: "" if row[:2] == ["2", "1"] else row[4]), "moderator bmi is missing for partner 1"),
        (
            edit_column(4, lambda row: "-999" if row[:2] == ["2", "1"] else row[4]),
            "moderator bmi is missing for partner 1",
        ),
        (edit_column(3, lambda row: "" if row[:2] == ["2", "0"] else row[3]), "partner 0 has no ratings"),
    ],
)
def test_unusable_couple_is_excluded_and_reported(read, rows, reason):
    ratings = read(rows)
    assert [couple.name for couple in ratings.couples] == ["0", "1", "3", "4"]
    assert ratings.notes == (f"couple 2 is left out: {reason}",)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (edit_column(4, lambda row: row[2]), "row 3: moderator bmi varies for one person of couple 0"),
        ([*ROWS, ["0", "0", "2", "9", ROWS[0][4]]], "couple 0 has two different ratings"),
        (edit_column(3, lambda row: "fine" if row is ROWS[5] else row[3]), "row 7: 'fine'"),
        (edit_column(1, lambda row: "female" if row[:2] == ["3", "1"] else "mf"[int(row[1])]), "should hold 2 roles"),
    ],
)
def test_ambiguous_table_is_rejected(read, rows, message):
    with pytest.raises(RigstateError, match=message):
        read(rows)


def test_moderators_become_means_and_differences(read):
    ratings = read(ROWS)
    first, second = ratings.couples[0].moderators["bmi"]
    mean, difference = (term.compute_values(ratings.couples)[0] for term in build_terms(ratings, False))
    assert (mean[0], difference[0]) == pytest.approx(((first + second) / 2, second - first))
    assert build_terms(ratings, True)[1].compute_values(ratings.couples)[0] == pytest.approx(
        [second - first, first - second]
    )


def test_categorical_moderator_becomes_indicator(read):
    grouped = read(edit_column(4, lambda row: "Therapy" if row[0] in "13" else "control"))
    (term,) = build_terms(grouped, False)
    assert (term.name, term.compute_values(grouped.couples)[:, 0].tolist()) == ("bmi=therapy:mean", [0, 1, 0, 1, 0])


def test_constant_moderator_is_rejected(read):
    with pytest.raises(RigstateError, match="bmi is the same for every couple"):
        couples.fit(read(edit_column(4, lambda row: "7")))


@pytest.mark.parametrize("code", ["-999", "-9999.00"])
def test_null_code_is_missing_rating(read, code):
    coded, blank = (
        read(edit_column(3, lambda row, cell=cell: cell if row is ROWS[5] else row[3])) for cell in (code, "")
    )
    assert_ratings_equal(coded, blank)
    assert coded.notes == ("1 rating(s) with a code such as -999 are taken as missing, from row 7",)
