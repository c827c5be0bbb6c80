"""Files that are not logs, or are corrupt, raise a one-line error."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rigstate.core.errors import RigstateError
from rigstate.replay.readers import read_logs
from tests.support import log_writers
from tests.support.log_writers import format_las, format_log_141, format_witsml, make_random_log, make_rows, write_rows

FILE_WRITERS = log_writers.WRITERS[:-1]
MEASUREMENT_SCRIPT = """
import sys
from rigstate.replay.readers import read_logs
for path in sys.argv[1:]:
    try:
        read_logs(path)
    except ValueError as error:
        print(error)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def get_rejection_message(path):
    with pytest.raises(RigstateError) as raised:
        read_logs(path)
    message = str(raised.value)
    assert path.name in message and "\n" not in message and len(message) < 800
    return message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n\n", "not a table"),
        (b"time,bit_depth_m\n", "no rows"),
        (np.random.default_rng(0).bytes(5000), "not UTF-8 text"),
        ("time\tbit_depth_m\r\n0\t1\r\n".encode("utf-16"), "--encoding utf-16"),
        ("time,bit_depth_m\n0,1\n".encode("utf-16-be"), "--encoding utf-16"),
        ("~Version\r\nVERS. 2.0 :\r\n".encode("utf-16"), "--encoding utf-16"),
        (b"time,colour\n2021-02-03 10:00,7\n", "no rig channel is among its columns ('time', 'colour')"),
        (b"RPM,hookload_kn\n1,2\n", "--map time="),
        (b"time,hookload_kn\nsoon,2\n", "cannot read the times"),
        (b"time,hookload_kn\n0,2 kN\n", "'hookload_kn' is not numbers"),
        (b'time,hookload_kn\n0,"1,234"\n', "may be 1234 or 1.234"),
        (b"<html><body>Sign in</body></html>", "no rows of a WITSML"),
        (b'<!DOCTYPE logs [<!ENTITY a "b">]><logs>&a;</logs>', "entities"),
        (b"<a>" * 100, "nests deeper"),
        (b"~Version\nVERS. 2.0 :\n", "truncated"),
        (b"a," * 6000, "columns"),
        (b'time,bit_depth_m\n0,"' + b"7\n" * 500 + b"7" * 200_000, "a cell is too long"),
        (
            "\u0412\u0440\u0435\u043c\u044f;\u0417\u0430\u0431\u043e\u0439\n".encode("cp1251") + b"1000;2000\n" * 99,
            "--encoding cp1251",
        ),
        (b'[\n  {"header": {}, "curves": [], "data": [[0, 1]]}]', "JSON file, which is not supported"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "xls (Excel 97-2003) file"),
        (b"   1V1.00RECORD 8192", "DLIS file"),
        (b'<Log xmlns="http://www.energistics.org/energyml/data/witsmlv2"/>', "WITSML 2 file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_rejected_with_the_cause(tmp_path, content, message):
    (tmp_path / "well.csv").write_bytes(content)
    assert message in get_rejection_message(tmp_path / "well.csv")


def test_missing_file_and_empty_directory_are_rejected(tmp_path):
    assert "no such file" in get_rejection_message(tmp_path / "well.csv")
    assert "holds no" in get_rejection_message(tmp_path)


@pytest.mark.parametrize("write", [log_writers.write_xlsx, log_writers.write_parquet])
def test_truncated_binary_file_is_rejected(tmp_path, write):
    path = write(tmp_path, make_random_log(), "wits")
    path.write_bytes(path.read_bytes()[:-35])
    assert "truncated" in get_rejection_message(path)


def test_depth_indexed_log_is_rejected(tmp_path):
    (tmp_path / "a.las").write_text(format_las(["DEPT.M :", "WOB.klbf :"], ["100 5", "101 6"]))
    by_depth = format_log_141("MD,WOB", "m,kN", ["1,2"], "<indexType>measured depth</indexType>")
    (tmp_path / "b.xml").write_text(format_witsml(by_depth))
    write_rows(tmp_path / "c.csv", [["Depth (m)", "WOB (t)"], ["100", "5"]])
    timed = make_random_log()
    timed.values[:, 1] = 2000 + 0.5 * np.arange(60)
    timed.time[:] += np.random.default_rng(0).integers(20, 200, 60).cumsum()
    write_rows(tmp_path / "d.csv", make_rows(timed))
    for path in tmp_path.iterdir():
        assert "indexed by depth" in get_rejection_message(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_oversized_input_is_rejected_in_bounded_memory(tmp_path):
    header, row = b"time,bit_depth_m\n", b"2021-02-03 10:00:00,1\n"
    (tmp_path / "line.csv").write_bytes(header + row + b"7" * (20 << 20))
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(header + row) + gzip.compress(row * 500_000) * 200)
    (tmp_path / "text.xml").write_bytes(b"<logs><log><logData><data>" + b"7" * (20 << 20))
    (tmp_path / "attribute.xml").write_bytes(b'<logs a="' + b"7" * (20 << 20))
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (40 << 20))
    from openpyxl import Workbook

    sparse = Workbook()
    sparse.active["A1"], sparse.active["XFD1048576"] = "time", 1
    sparse.save(tmp_path / "sparse.xlsx")
    paths = sorted(map(str, tmp_path.iterdir()))
    output = subprocess.run(
        [sys.executable, "-c", MEASUREMENT_SCRIPT, *paths], capture_output=True, text=True, check=True
    )
    *messages, peak_kb = output.stdout.splitlines()
    assert [line.partition(":")[0] for line in messages] == paths
    assert int(peak_kb) < 400_000


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("write", FILE_WRITERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4)), min_size=1, max_size=3))
def test_corrupt_file_gives_a_valid_log_or_a_one_line_error(tmp_path, write, edits):
    path = write(tmp_path, make_random_log(8), "wits")
    content = bytearray(path.read_bytes())
    for fraction, length, replacement in edits:
        start = int(fraction * len(content))
        content[start : start + length] = replacement
    path.write_bytes(content)
    try:
        logs = read_logs(path)
    except RigstateError as error:
        assert "\n" not in str(error)
    else:
        assert all(np.all(np.diff(log.time) > 0) and not np.isinf(log.values).any() for log in logs)
