"""WITSML 1.3.1 and 1.4.1, from files and from a store's replies."""

import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import ALL_CHANNELS, BIT_DEPTH, HOOKLOAD
from rigstate.replay.readers import ReadOptions, read_logs, read_witsml_document
from tests.support import log_writers
from tests.support.log_writers import (
    TEN_O_CLOCK,
    assert_logs_equal,
    format_log_141,
    format_witsml,
    make_random_log,
    read_text,
)


def format_log_131(before, first_index, rows):
    curve = "<logCurveInfo><mnemonic>{}</mnemonic><unit>{}</unit><columnIndex>{}</columnIndex></logCurveInfo>".format
    curves = map(curve, ["TIME", "DBTM", "HKLD"], ["s", "m", "kN"], range(first_index, 9), strict=False)
    return f"{before}{''.join(curves)}<logData>{''.join(f'<data>{row}</data>' for row in rows)}</logData>"


def read_reply(names, unit_list, rows, **options):
    return read_witsml_document(
        format_witsml(format_log_141(names, unit_list, rows)).encode(), "store", ReadOptions(**options)
    )


def test_witsml_units_and_nulls_come_from_the_curves(tmp_path):
    curve = "<logCurveInfo><mnemonic>{}</mnemonic><unit>{}</unit>{}</logCurveInfo>".format
    before = "<nullValue>-1</nullValue>" + curve("ROP", "m/h", "") + curve("DBTM", "ft", "")
    before += curve("HKLD", "kN", "<nullValue>-2</nullValue>")
    rows = ["2021-02-03T10:00:05Z,-1,-1", "\n  2021-02-03T10:00:00Z,-2,100\n"]
    log = read_text(tmp_path, format_witsml(format_log_141("TIME,HKLD,DBTM", ",,", rows, before)))
    np.testing.assert_allclose(log.values[:, [BIT_DEPTH, HOOKLOAD]], [[30.48, np.nan], [np.nan, -1]])


def test_logs_are_merged_by_well_name(tmp_path):
    def log(well, mnemonic, unit):
        return format_log_141(
            f"TIME,{mnemonic}", f"s,{unit}", ["2021-02-03T10:00:00Z,7"], f"<nameWell>{well}</nameWell>"
        )

    by_depth = format_log_141("DEPT,GR", "m,gAPI", ["1,2"], "<indexType>measured depth</indexType>")
    merged = read_text(tmp_path, format_witsml(log("A", "DBTM", "m"), by_depth, log("A", "HKLD", "kN")))
    assert merged.rig == "well" and merged.values[:, [BIT_DEPTH, HOOKLOAD]].tolist() == [[7, 7]]
    (tmp_path / "two.xml").write_text(format_witsml(log("A", "DBTM", "m"), log("B", "DBTM", "m")))
    assert [log.rig for log in read_logs(tmp_path / "two.xml")] == ["A", "B"]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ('<startIndex>10</startIndex><stepIncrement uom="s">5</stepIncrement>', [10, 15]),
        ('<stepIncrement uom="min" numerator="1" denominator="3">0.33</stepIncrement>', [0, 20]),
        (
            '<startDateTimeIndex>2021-02-03T10:00:00Z</startDateTimeIndex><stepIncrement uom="s">5</stepIncrement>',
            [TEN_O_CLOCK, TEN_O_CLOCK + 5],
        ),
    ],
)
def test_column_index_0_is_implied_by_the_step(tmp_path, index, expected):
    log = read_text(tmp_path, format_witsml(format_log_131(index, 0, ["100,700", "101,701"])))
    assert log.time.tolist() == expected
    assert log.values[:, [BIT_DEPTH, HOOKLOAD]].tolist() == [[100, 700], [101, 701]]


def test_implied_index_follows_a_decreasing_direction(tmp_path):
    index = '<startIndex>10</startIndex><stepIncrement uom="s">5</stepIncrement><direction>decreasing</direction>'
    log = read_text(tmp_path, format_witsml(format_log_131(index, 0, ["100,700", "101,701"])))
    assert (log.time.tolist(), log.values[:, BIT_DEPTH].tolist()) == ([5, 10], [101, 100])


def test_implied_index_without_a_step_is_rejected(tmp_path):
    with pytest.raises(RigstateError, match="no stepIncrement"):
        read_text(tmp_path, format_witsml(format_log_131("", 0, ["100,700"])))


def test_columns_numbered_from_0_with_all_their_cells_are_not_shifted(tmp_path):
    log = read_text(tmp_path, format_witsml(format_log_131("", 0, ["0,100,700"])))
    assert log.values[0, [BIT_DEPTH, HOOKLOAD]].tolist() == [100, 700]


def test_quotes_are_ordinary_characters(tmp_path):
    rows = ['0,"new bit,700', '5,8 1/2" hole,701', '10,",702']
    assert read_text(tmp_path, format_witsml(format_log_141("TIME,NOTE,HKLD", "s,,kN", rows))).values[
        :, HOOKLOAD
    ].tolist() == [700, 701, 702]


@pytest.mark.parametrize(
    ("wells", "expected"),
    [
        ([("1", ""), ("2", "")], ["1", "2"]),
        ([("1", "A"), ("2", "A")], ["A (1)", "A (2)"]),
        ([("1", "A"), ("1", ""), ("", "A")], ["well"]),
    ],
)
def test_wells_are_identified_by_uid(tmp_path, wells, expected):
    body = format_log_141("TIME,HKLD", "s,kN", ["0,700"])
    logs = "".join(f'<log uidWell="{uid}"><nameWell>{name}</nameWell>{body}</log>' for uid, name in wells)
    (tmp_path / "well.xml").write_text(f"<logs>{logs}</logs>")
    assert [log.rig for log in read_logs(tmp_path / "well.xml")] == expected


@pytest.mark.parametrize("index_type", ["<indexType>length</indexType>", "<indexType>other</indexType>", ""])
def test_index_of_lengths_is_rejected(tmp_path, index_type):
    log = format_log_141("X,HKLD", "m,kN", ["1,700"], f"{index_type}<indexCurve>X</indexCurve>")
    with pytest.raises(RigstateError, match="indexed by depth"):
        read_text(tmp_path, format_witsml(log))


def test_reply_equals_the_same_file(tmp_path):
    path = log_writers.write_witsml_141(tmp_path, make_random_log(), "nov")
    (log,), _ = read_witsml_document(path.read_bytes(), "store")
    assert_logs_equal(log, read_logs(path, columns=ALL_CHANNELS)[0])


def test_reply_without_rows_gives_no_logs():
    assert read_reply("TIME,HKLD", "s,kN", []) == ([], [])


def test_units_of_a_reply_do_not_depend_on_its_readings():
    row = "2021-02-03T10:00:00Z,1,9999,"
    (log,), _ = read_reply("TIME,HKLD,TQA,TFLO", ",,kN.m,L/min", [row], units="metric")
    np.testing.assert_array_equal(log.select(("hookload_kn", "torque_knm", "flow_in_lpm")), [[1, 9999, np.nan]])
    with pytest.raises(RigstateError, match="'HKLD' states no known unit"):
        read_reply("TIME,HKLD,TQA,TFLO", ",,kN.m,L/min", [row])


def test_truncated_reply_is_rejected():
    document = format_witsml(format_log_141("TIME,HKLD", "s,kN", ["0,700", "5,701"])).encode()
    with pytest.raises(RigstateError, match="truncated"):
        read_witsml_document(document[:-30], "store")
