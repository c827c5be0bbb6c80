import csv
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from rigstate.core.errors import RigstateError
from rigstate.core.output_files import check_output_path
from rigstate.replay.readers import read_logs, read_table
from rigstate.replay.tables import SUFFIXES, write_chunks, write_table

NAMES = ["=1+1", " @SUM(A1)", 'Rig "7", Å', "-x", "a-b"]
TABLE = pa.table(
    {
        "time": pa.array([0, 1, 2, 3, 86400], pa.timestamp("s", "UTC")),
        "rig": pa.array(NAMES).dictionary_encode(),
        "=name, too": NAMES,
        "depth": [-1.5, 0, 1, None, 3],
    }
)


def test_csv_has_iso_times_and_no_formulas(tmp_path):
    write_table(tmp_path / "t.CSV", TABLE)
    header, *rows = csv.reader((tmp_path / "t.CSV").read_text("utf-8").splitlines())
    assert header == ["time", "rig", "'=name, too", "depth"]
    assert rows[0] == ["1970-01-01T00:00:00Z", "'=1+1", "'=1+1", "-1.5"]
    assert [row[1] for row in rows] == ["'=1+1", "' @SUM(A1)", 'Rig "7", Å', "'-x", "a-b"]


def test_parquet_keeps_text_as_it_is(tmp_path):
    write_table(tmp_path / "t.parquet", TABLE)
    read = parquet.read_table(tmp_path / "t.parquet")
    assert read["rig"].type == pa.string() and read["rig"].to_pylist() == NAMES
    assert read["time"][4].as_py() == datetime(1970, 1, 2, tzinfo=UTC)


def test_an_empty_table_keeps_its_header(tmp_path):
    write_table(tmp_path / "t.csv", TABLE.select(["time", "rig"]).slice(0, 0))
    assert (tmp_path / "t.csv").read_text() == "time,rig\n"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def generate_chunks():
        yield from TABLE.to_batches()
        raise OSError("disk full")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_chunks(tmp_path / "t.csv", TABLE.schema, generate_chunks())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"t.csv": "old"}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.xlsx", "must end in"),
        ("absent/t.csv", "no directory"),
        ("directory.csv", "not a file"),
        ("well.csv", "is an input"),
        ("link.csv", "is an input"),
        ("directory.csv/t.csv", "inside the log"),
        ("monday.csv", "inside the log"),
    ],
)
def test_invalid_output_path_is_rejected(tmp_path, name, message):
    (tmp_path / "well.csv").touch()
    (tmp_path / "link.csv").symlink_to("well.csv")
    (tmp_path / "directory.csv").mkdir()
    (tmp_path / "monday.csv").touch()
    (tmp_path / "directory.csv/fragment.csv").symlink_to("../monday.csv")
    with pytest.raises(RigstateError, match=message):
        check_output_path(tmp_path / name, SUFFIXES, [tmp_path / "well.csv", tmp_path / "directory.csv"])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rig_names_survive_a_round_trip(tmp_path, suffix):
    names = [*NAMES, "null", "NULL", "NA", "-", "'-", "'quoted'", " A", "A ", "A", "A\u030asgard", "\u00c5sgard", "007"]
    times = pa.array(range(len(names)), pa.timestamp("s", "UTC"))
    path = tmp_path / f"rigs{suffix}"
    write_table(path, pa.table({"time": times, "rig": names, "bit_depth_m": [1.0] * len(names)}))
    assert [log.rig for log in read_logs(path)] == sorted(names)
    assert read_table(path).get_rig_names("rig") == names


def test_control_characters_do_not_reach_a_csv(tmp_path):
    write_table(tmp_path / "t.csv", pa.table({"a\x1bb": ["x\x00y", "\t=1", "two\r\nlines", "\x9b2J"]}))
    assert (tmp_path / "t.csv").read_bytes() == b'a?b\n"x?y"\n"?=1"\n"two??lines"\n"?2J"\n'
