"""A file that is still being written is read up to its last complete row."""

import gzip

import pytest

from rigstate.replay.readers import read_logs
from tests.support import log_writers
from tests.support.log_writers import assert_logs_equal, make_random_log, make_rows, read_text, write_rows

TEXT_WRITERS = (
    log_writers.write_csv,
    log_writers.write_las,
    log_writers.write_witsml_131,
    log_writers.write_witsml_141,
)
HEAD = "time,bit_depth_m\n0,3162.51\n5,3162.57\n10,3162.62\n"


def has_truncation_note(log):
    return any("still being written" in note for note in log.notes)


@pytest.mark.parametrize("write", TEXT_WRITERS)
def test_file_cut_at_any_byte_gives_only_complete_rows(tmp_path, write):
    expected = make_random_log(12)
    expected.values[:, -1] = expected.values[:, -1] // 1 + 0.25  # as a recorder writes, with a fixed number of decimals
    path = write(tmp_path, expected, "wits")
    content = path.read_bytes()
    for size in range(len(content) - 130, len(content)):
        path.write_bytes(content[:size])
        (log,) = read_logs(path)
        assert len(log) >= 10
        assert_logs_equal(log, expected.rows(slice(len(log))))


@pytest.mark.parametrize("write", [*TEXT_WRITERS, log_writers.write_tsv_gz])
def test_truncation_is_noted(tmp_path, write):
    expected = make_random_log()
    path = write(tmp_path, expected, "wits")
    path.write_bytes(path.read_bytes()[:-45])
    (log,) = read_logs(path)
    assert has_truncation_note(log) and 57 <= len(log) < 60
    assert_logs_equal(log, expected.rows(slice(len(log))))


@pytest.mark.parametrize("last_line", ["1", "15,", "15,3", "15,3162", "15,3162.", "15,3162.6"])
def test_cut_last_cell_drops_its_row(tmp_path, last_line):
    log = read_text(tmp_path, HEAD + last_line)
    assert len(log) == 3 and has_truncation_note(log)


@pytest.mark.parametrize("last_line", ["15,3162.66", "15,999.5", "15,0"])
def test_complete_row_without_a_line_end_is_kept(tmp_path, last_line):
    log = read_text(tmp_path, HEAD + last_line)
    assert len(log) == 4 and not has_truncation_note(log)


def test_wrapped_las_is_read_up_to_its_last_complete_row(tmp_path):
    text = log_writers.format_las(
        ["TIME.s :", "DBTM.m :", "HKLD.kN :"], ["0", "1 700", "5", "2"], version="WRAP. YES :"
    )
    log = read_text(tmp_path, text)
    assert len(log) == 1 and has_truncation_note(log)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("2.csv", b""),
        ("2.csv", b"Time,DB"),
        ("2.csv.gz", gzip.compress(b"Time,DBTM\n")[:12]),
        ("2.las", b"~Version\nVERS. 2."),
        ("2.xml", b"<logs><log><logDa"),
        ("2.parquet", b"PAR1\x15\x04"),
        ("2.xlsx", b"PK\x03\x04\x14"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unfinished_fragment_does_not_stop_its_directory(tmp_path, name, content):
    expected = make_random_log()
    write_rows(tmp_path / "1.csv", make_rows(expected))
    (tmp_path / name).write_bytes(content)
    (log,) = read_logs(tmp_path)
    assert_logs_equal(log, expected)
    assert any(name in note for note in log.notes)
