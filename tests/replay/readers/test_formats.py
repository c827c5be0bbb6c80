"""CSV, xlsx, Parquet and directories, as they are really saved."""

from datetime import date, time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rigstate.core.arrow import from_seconds
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import BIT_DEPTH, CHANNELS, HOOKLOAD
from rigstate.replay.readers import ReadOptions, read_logs, read_table
from rigstate.replay.readers.formats import streams
from tests.support import log_writers
from tests.support.log_writers import (
    TEN_O_CLOCK,
    assert_logs_equal,
    join_rows,
    make_random_log,
    make_rows,
    make_typed_rows,
    read_text,
    write_rows,
    write_workbook,
)


def use_decimal_commas(rows):
    return [rows[0], *([row[0], *(cell.replace(".", ",") for cell in row[1:])] for row in rows[1:])]


def group_thousands(rows):
    return [rows[0], *([row[0], *(f'"{float(cell):,.4f}"' for cell in row[1:])] for row in rows[1:])]


CSV_VARIANTS = {
    "semicolons and decimal commas": lambda rows: "sep=;\n" + join_rows(use_decimal_commas(rows), ";"),
    "thousands": lambda rows: join_rows(group_thousands(rows)),
    "byte-order mark and CRLF": lambda rows: "\ufeff" + join_rows(rows, end="\r\n"),
    "carriage returns": lambda rows: join_rows(rows, end="\r"),
    "padding": lambda rows: join_rows(rows, " , "),
    "titles": lambda rows: "Export, all channels\nWell:,A-1\nBit Depth:,2000\n\n" + join_rows(rows),
    "groups above the header": lambda rows: join_rows([["", "Depths", "", "Hoisting", *[""] * 6], *rows]),
    "empty rows": lambda rows: join_rows([*rows[:5], [""], [""] * 10, ["  "], *rows[5:], [""]]),
    "trailing separators": lambda rows: join_rows(rows[:1]) + join_rows(rows[1:], end=",,\n"),
    "no last line end": lambda rows: join_rows(rows).rstrip(),
    "header again": lambda rows: (
        join_rows([*rows[:30], rows[0], *rows[30:], ["Total", *rows[1][1:]]]) + "End of report"
    ),
    "a heading with no cells": lambda rows: join_rows([[*rows[0], "Memos"], *rows[1:]]).rstrip(),
    "memos": lambda rows: join_rows(
        [[*rows[0], "Memos"], [*rows[1], 'new 8 1/2" bit, no jar'], [*rows[2], '"two\nlines"'], *rows[3:]]
    ),
}


@pytest.mark.parametrize("format_text", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_csv_variant_equals_clean_csv(tmp_path, format_text):
    log = make_random_log()
    assert_logs_equal(read_text(tmp_path, format_text(make_rows(log))), log)


@pytest.mark.parametrize(
    "write", [log_writers.write_csv, log_writers.write_tsv_gz, log_writers.write_las, log_writers.write_witsml_141]
)
def test_result_does_not_depend_on_chunk_size(tmp_path, monkeypatch, write):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1500)
    log = make_random_log(400)
    assert_logs_equal(read_logs(write(tmp_path, log, "nov"))[0], log)


def test_invalid_cells_and_rows_are_counted_with_row_number(tmp_path):
    rows = make_rows(make_random_log())
    rows[4][4], rows[6][4], rows[8][0] = "#DIV/0!", "n/a", "soon"
    log = read_text(tmp_path, "A title\n\n" + join_rows(rows))
    assert len(log) == 59 and np.isnan(log.values[:, HOOKLOAD]).sum() == 2
    assert "1 row with no readable time dropped (first: row 11)." in log.notes
    assert "1 cell of column 'HKLA (KDN)' with no number, read as missing (first: row 7)." in log.notes


def test_one_long_row_is_dropped_and_many_are_rejected(tmp_path):
    rows = make_rows(make_random_log())
    rows[9][1] = "2,000.5"
    log = read_text(tmp_path, join_rows(rows))
    assert (len(log), log.notes) == (59, ("1 row with more cells than headings dropped (first: row 10).",))
    with pytest.raises(RigstateError, match="row 10"):
        read_table(tmp_path / "well.txt")
    with pytest.raises(RigstateError, match="row 2: there are more cells than the 10 headings"):
        read_text(tmp_path, join_rows(use_decimal_commas(rows)))


def test_unclosed_quote_is_rejected(tmp_path):
    rows = [[*row, "ok"] for row in make_rows(make_random_log())]
    rows[9][-1] = '"12 1/4 hole'
    with pytest.raises(RigstateError, match="row 10: a quote opens"):
        read_text(tmp_path, join_rows(rows))


def test_worksheets_are_read_as_fragments(tmp_path):
    log = make_random_log()
    header, *rows = make_typed_rows(log, "pason")
    sheets = {"Notes": [["Well", "A-1"]], "Empty": [], "Late": [["Title"], [], header, *rows[30:]]}
    sheets["Early"] = [[None, *row] for row in [header, *rows[:30]]]
    assert_logs_equal(read_logs(write_workbook(tmp_path / "well.xlsx", sheets))[0], log)


def test_workbook_date_and_time_cells_are_combined(tmp_path):
    rows = [
        [],
        ["Date", "Time", "bit_depth_m"],
        [date(2021, 2, 3), time(10), 1.234],
        [date(2021, 2, 3), time(10, 0, 5), "x"],
    ]
    rows.append([date(2021, 2, 3), time(10, 0, 10), "2,5"])
    (log,) = read_logs(write_workbook(tmp_path / "well.xlsx", {"Data": rows}))
    assert (log.time - TEN_O_CLOCK).tolist() == [0, 5, 10]
    np.testing.assert_array_equal(log.values[:, BIT_DEPTH], [1.234, np.nan, 2.5])
    assert any("(first: row 4)" in note for note in log.notes)


def test_parquet_directory_gives_a_log_for_each_rig(tmp_path):
    log = make_random_log(6)
    columns = {"time": pa.array((log.time * 1e6).astype(int), pa.timestamp("us", "UTC")), "rig": ["b", "a"] * 3}
    full_table = pa.table(columns | dict(zip(CHANNELS, log.values.T, strict=True)))
    (tmp_path / "day").mkdir()
    pq.write_table(full_table[:0], tmp_path / "0-columns.parquet")
    pq.write_table(full_table[:4], tmp_path / "day" / "1.parquet")
    pq.write_table(full_table[4:].append_column("RPM", [[7, 8]]), tmp_path / "day" / "2.parquet")
    (tmp_path / "_checkpoint").write_bytes(b"\0\1")
    first, second = read_logs(tmp_path)
    assert (first.rig, second.rig, first.notes) == ("a", "b", ())
    assert_logs_equal(first, log.rows(slice(1, None, 2)))
    np.testing.assert_array_equal(read_logs(tmp_path, columns=None)[0].select(("RPM",)).T, [[np.nan, np.nan, 8]])


def test_fragments_may_differ_in_format_and_units(tmp_path):
    log = make_random_log()
    log_writers.write_las(tmp_path, log.rows(slice(20, None)), "nov")
    write_rows(tmp_path / "z.csv", make_rows(log.rows(slice(25)), "volve"))
    (tmp_path / "readme.txt").write_text("Exported for the morning meeting.\n")
    (actual,) = read_logs(tmp_path)
    assert_logs_equal(actual, log)
    assert any("skipped" in note and "readme.txt" in note for note in actual.notes)


@pytest.mark.parametrize("quote", ['"', ""])
def test_r_row_names_do_not_shift_columns(tmp_path, quote):
    log = make_random_log()
    header, *rows = make_rows(log)
    named_rows = [[f"{quote}{number}{quote}", *row] for number, row in enumerate(rows, 1)]
    assert_logs_equal(read_text(tmp_path, join_rows([header, *named_rows], "\t")), log)


def test_only_row_may_lack_its_line_end(tmp_path):
    assert read_text(tmp_path, "time,bit_depth_m\n0,7").values[0, BIT_DEPTH] == 7


def test_padding_and_no_break_spaces_do_not_split_a_rig(tmp_path):
    assert read_text(tmp_path, "time,rig,bit_depth_m\n0,Rig A,7\n5, Rig\u00a0A ,8\n").rig == "Rig A"


def test_unnamed_last_column_is_not_taken_for_row_names(tmp_path):
    with pytest.raises(RigstateError, match="more cells than the 2 headings"):
        read_text(tmp_path, "time,bit_depth_m\n1,100,7\n2,101,7\n3,102,7\n")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "utf-8-sig"])
@pytest.mark.parametrize("write", [log_writers.write_csv, log_writers.write_las, log_writers.write_witsml_141])
def test_encoding_applies_to_every_text_format(tmp_path, write, encoding):
    log = make_random_log()
    path = write(tmp_path, log, "baker-hughes")
    path.write_text(path.read_text().replace("m3/s", "m\u00b3/s"), encoding)
    assert_logs_equal(read_logs(path, ReadOptions(encoding=encoding))[0], log)


@pytest.mark.parametrize("write", [log_writers.write_xlsx, log_writers.write_parquet])
def test_encoding_does_not_apply_to_binary_formats(tmp_path, write):
    log = make_random_log()
    assert_logs_equal(read_logs(write(tmp_path, log, "wits"), ReadOptions(encoding="utf-16"))[0], log)


@pytest.mark.parametrize(("encoding", "message"), [("ascii", "not ascii text"), ("base64", "not a text encoding")])
def test_wrong_encoding_is_rejected(tmp_path, encoding, message):
    with pytest.raises(RigstateError, match=message):
        read_text(tmp_path, "time,bit_depth_m,\u00e9\n0,1,2\n", encoding=encoding)


def test_names_with_a_leading_underscore_are_not_fragments(tmp_path):
    log = make_random_log()
    (tmp_path / "_cache").mkdir()
    write_rows(tmp_path / "1.csv", make_rows(log))
    for name in ("_events.csv", "_cache/2.csv"):
        write_rows(tmp_path / name, make_rows(make_random_log(start=0)))
    assert_logs_equal(read_logs(tmp_path)[0], log)


def test_back_filled_archive_rows_are_sorted_and_not_shifted(tmp_path):
    log = make_random_log(rows=1440)
    late = np.arange(1, 720, 2)  # they arrive an hour late, as after a clock reset
    rows = np.concatenate([np.setdiff1d(np.arange(720), late), late, np.arange(720, 1440)])
    columns = {"time": from_seconds(log.time[rows]), **dict(zip(CHANNELS, log.values[rows].T, strict=True))}
    pq.write_table(pa.table(columns), tmp_path / "archive.parquet")
    assert_logs_equal(read_logs(tmp_path)[0], log)
