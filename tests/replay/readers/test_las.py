"""LAS 1.2 to 3.0."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rigstate.filters.drilling.channels import BIT_DEPTH, HOOKLOAD
from rigstate.replay.readers.formats import streams
from tests.support import log_writers
from tests.support.log_writers import (
    TEN_O_CLOCK,
    assert_logs_equal,
    format_cells,
    format_las,
    format_times,
    make_random_log,
    make_rows,
    read_text,
)

WITS_CURVES = list(map("{}.{} :".format, *log_writers.VENDORS["wits"], strict=False))
HEADER_3 = "~Version\nVERS. 3.0 :\nDLM. COMMA :\n~Well\nSTRT.S 0 :\n"
LOAD_CURVES = "TIME.S :\nHKLD.kN :\n"


def test_time_with_a_space_does_not_shift_columns(tmp_path):
    lines = ["03-Feb-2021 10:00:00 150 20", "03-Feb-2021 10:00:05 151 21", "03-Feb-2021 10:00:10 152 22"]
    log = read_text(tmp_path, format_las(["TIME.S :", "HKLD.kN :", "BPOS.m :"], lines))
    assert log.values[:, HOOKLOAD].tolist() == [150, 151, 152]
    assert (log.time - TEN_O_CLOCK).tolist() == [0, 5, 10]


def test_a_las_time_unit_gives_the_order_of_day_and_month(tmp_path):
    text = format_las(["TIME.DD/MM/YYYY-HH:MM:SS : Time", "HKLD.kN : Load"], ["03/02/2021-10:00:00 150"])
    assert read_text(tmp_path, text).time[0] == TEN_O_CLOCK


def test_common_null_codes_apply_beside_the_declared_one(tmp_path):
    lines = ["0 -999.2500", "5 999.25", "10 -999.0", "15 -77"]
    log = read_text(tmp_path, format_las(["TIME.s :", "DBTM.m :"], lines, well="NULL. -999.0 :"))
    np.testing.assert_array_equal(log.values[:, BIT_DEPTH], [np.nan, 999.25, np.nan, -77])


def test_las_elapsed_time_counts_from_the_header_and_descriptions_name_curves(tmp_path):
    curves = ["ETIM.s : 1 Elapsed", "C07 .1000 lbf : 2 Hook Load", "DEPT.m: Bit depth"]
    log = read_text(tmp_path, format_las(curves, ["0 100 7", "5 100 8"], well="DATE. 03-Feb-2021 10:00:00 : Began"))
    assert (log.time - TEN_O_CLOCK).tolist() == [0, 5]
    assert log.values[0, [BIT_DEPTH, HOOKLOAD]] == pytest.approx([7, 444.822])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    time_format=st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S+00:00", "%d %b %Y %I:%M:%S %p", '"%d/%m/%Y %H:%M:%S"', "%Y/%m/%d %H:%M:%S"]
    ),
    gap=st.sampled_from([" ", "     ", "\t", " \t "]),
    wrap=st.sampled_from([0, 2, 4, 9]),
    end=st.sampled_from(["\n", "\r\n", " \n", "\n\n", "\n# a comment\n"]),
    chunk=st.sampled_from([700, 1 << 20]),
)
def test_any_las_layout_is_read(tmp_path, monkeypatch, time_format, gap, wrap, end, chunk):
    monkeypatch.setattr(streams, "CHUNK_BYTES", chunk)
    log, lines = make_random_log(20), []
    for timestamp, row in zip(format_times(log, time_format), format_cells(log, "wits"), strict=True):
        lines += (
            [timestamp, *(gap.join(row[start : start + wrap]) for start in range(0, 9, wrap))]
            if wrap
            else [gap.join([timestamp, *row])]
        )
    text = format_las(["TIME. :", *WITS_CURVES], [end.join(lines)], version=f"WRAP. {'YES' if wrap else 'NO'} :")
    assert_logs_equal(read_text(tmp_path, text), log)


def test_las_with_separate_date_and_time_curves(tmp_path):
    log = make_random_log()
    rows = make_rows(log, times=format_times(log, "%H:%M:%S %d-%b-%y"))[1:]
    assert_logs_equal(read_text(tmp_path, format_las(["TIME. :", "DATE. :", *WITS_CURVES], map(" ".join, rows))), log)


def test_las_3_with_commas(tmp_path):
    log = make_random_log()
    text = format_las(["TIME. :", *WITS_CURVES], map(", ".join, make_rows(log)[1:]), version="DLM. COMMA :")
    text = text.replace("~Curve", "~Log_Definition").replace("~ASCII", "~Log_Data | Log_Definition")
    assert_logs_equal(read_text(tmp_path, text + "~Tops_Data\n1, 2\n"), log)


def test_a_las_line_that_lacks_a_value_is_dropped_and_counted(tmp_path):
    log = read_text(tmp_path, format_las(["TIME.s :", "DBTM.m :", "HKLD.kN :"], ["0 1 700", "5 700", "10 3 700"]))
    assert log.values[:, BIT_DEPTH].tolist() == [1, 3]
    assert "1 line with too few or too many values dropped (first: line 12)." in log.notes


@pytest.mark.parametrize(
    "sections",
    [
        f"~Rig_Definition_RT\n{LOAD_CURVES}~Rig_data_RT | Rig_Definition_RT\n0,700\n5,701\n",
        f"~Drilling_Definition\n{LOAD_CURVES}~Tops_Definition\nTOP.M :\n~Drilling_Data\n0,700\n5,701\n",
        f"~Core_Definition\nTOP.M :\n~Core_Data | Core_Definition\n9\n~Curve\n{LOAD_CURVES}~ASCII\n0,700\n5,701\n",
        f"~Curve\n{LOAD_CURVES}~Core_Parameter\n~Annulus_Definition\nOD.in :\n~Log_Data | Curve\n0,700\n5,701\n",
        f"~Log_Definition\n{LOAD_CURVES}~Log_Data[1] | Log_Definition\n0,700\n~Log_Data[2] | Log_Definition\n5,701\n",
        f"~Log_Definition[1]\n{LOAD_CURVES}~Log_Definition[2]\nTIME.S :\nBPOS.m :\nHKLD.kN :\n"
        "~Log_Data[1] | Log_Definition[1]\n0,700\n~Log_Data[2] | Log_Definition[2]\n5,20,701\n",
    ],
    ids=["named", "implied", "log last", "other sections between", "two runs", "two definitions"],
)
def test_data_sections_are_paired_with_their_definitions(tmp_path, sections):
    log = read_text(tmp_path, HEADER_3 + sections)
    assert (log.time.tolist(), log.values[:, HOOKLOAD].tolist()) == ([0, 5], [700, 701])


@pytest.mark.parametrize("date", ["03/02/2021 : {DD/MM/YYYY}", "02-03-21 : Date {MM-DD-YY}", "21/02/03 : {YY/MM/DD}"])
def test_start_date_follows_its_declared_format(tmp_path, date):
    log = read_text(tmp_path, f"{HEADER_3}DATE. {date}\n~Curve\n{LOAD_CURVES}~ASCII\n36000,700\n")
    assert log.time[0] == TEN_O_CLOCK


def test_geoservices_names_are_recognized(tmp_path):
    curves = ["ETIM.S :", "Weight_On_Bit_Driller.t :", "Flow_Pumps.L/s :"]
    log = read_text(tmp_path, format_las(curves, ["0 10 30"]))
    assert log.select(("weight_on_bit_kn", "flow_in_lpm"))[0] == pytest.approx([98.0665, 1800])
