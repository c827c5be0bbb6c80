"""Names and units: every vendor in every format, ambiguous headings, and real exports."""

import numpy as np
import pytest

from rigstate.api.read_logs import read_path
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import (
    ALL_CHANNELS,
    BIT_DEPTH,
    CHANNELS,
    FLOW,
    HOLE_DEPTH,
    HOOKLOAD,
    ROTARY_SPEED,
    TORQUE,
)
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.readers.names import recognize_heading
from tests.support.log_writers import VENDORS, WRITERS, assert_logs_equal, make_random_log, make_rows, write_rows


def read_columns(tmp_path, columns, **options):
    """A log of three rows, from headings and their cells."""
    rows = [["time", *columns], *([f"2021-02-03 10:00:0{i}", *(str(c[i]) for c in columns.values())] for i in range(3))]
    return read_logs(write_rows(tmp_path / "well.csv", rows), ReadOptions(**options))[0]


@pytest.mark.parametrize("vendor", VENDORS)
@pytest.mark.parametrize("write", WRITERS)
def test_every_vendor_in_every_format_gives_the_same_log(tmp_path, write, vendor):
    log = make_random_log()
    log.values[7, HOOKLOAD] = np.nan
    (read,) = read_logs(write(tmp_path, log, vendor))
    assert read.rig == "well"
    assert_logs_equal(read, log)


def test_volve_csv_equals_its_parquet_copy(real_data):
    (exported,) = read_logs(real_data / "as-saved" / "volve-F-4.csv")
    assert_logs_equal(exported, read_logs(real_data / "volve" / "F-4_4s.parquet")[0])


def test_the_volve_fragments_are_one_log_of_mean_channels(real_data):
    (log,), sources = read_path(real_data / "as-saved" / "volve-F-9-witsml", ReadOptions())
    assert [source.heading for source in sources] == ["Time", *VENDORS["baker-hughes"][0]]
    assert (len(log), log.notes) == (19_999, ("1 repeated row dropped.",))
    np.testing.assert_allclose(log.values[0, :4], [2, 1206, 0, 646.5755])


def test_forge_export_is_read_in_field_units_and_rejects_metric(real_data):
    path = real_data / "as-saved" / "forge-16A-2020-12-13.csv"
    with pytest.raises(RigstateError, match="do not confirm --units metric"):
        read_logs(path, ReadOptions(units="metric"))
    (log,) = read_logs(path, ReadOptions(units="field"))
    assert_logs_equal(read_logs(path)[0], log)
    assert len(log) == 8588 and np.median(np.diff(log.time)) == 10
    assert np.isnan(log.values[:, BIT_DEPTH]).all()
    assert log.values[0, [HOLE_DEPTH, TORQUE]] == pytest.approx([2752.895, 14.488], abs=1e-3)


@pytest.mark.parametrize("heading", ["{} {}", "{}.{}", "{}_{}", "{}[{}]", "{}, {}", "  '{} ({})' ", "{}({}).1"])
@pytest.mark.parametrize("vendor", ["pason", "schlumberger", "volve"])
def test_unit_may_follow_name_after_any_separator(tmp_path, vendor, heading):
    log = make_random_log()
    rows = make_rows(log, vendor, heading=heading)
    assert_logs_equal(
        read_logs(write_rows(tmp_path / "well.csv", [[name.upper() for name in rows[0]], *rows[1:]]))[0], log
    )


@pytest.mark.parametrize(
    "heading",
    [
        *("Hole Depth (TVD)", "Hole Depth (TVD) m", "Depth Hole TVD", "TRPM"),
        *("Bit RPM", "Downhole Torque", "HKLD_MIN", "WOB_MIN", "Differential Pressure", "Pump 1 strokes/min", "PUMP2"),
        *("On Bottom", "Bit Size (in)", "Lag Depth", "Torque (downhole)", "Time On Bottom", "Pump rpm", "Bit (m)"),
    ],
)
def test_similar_heading_is_not_recognized(heading):
    assert recognize_heading(heading) is None


def test_depth_fills_the_missing_depth_channel(tmp_path):
    depths = {"Depth (m)": [1, 2, 3]}
    assert read_columns(tmp_path, depths | {"BITDEP (m)": [7, 8, 9]}).values[0, :2].tolist() == [7, 1]
    assert read_columns(tmp_path, depths | {"Hole Depth (m)": [7, 8, 9]}).values[0, :2].tolist() == [1, 7]
    with pytest.raises(RigstateError, match=r"'Depth \(m\)' may be the bit's depth or the hole's.*--map"):
        read_columns(tmp_path, depths | {"HKLD (kN)": [7, 8, 9]})


def test_varying_and_mean_columns_are_preferred(tmp_path):
    columns = {
        "Rotary RPM": [0, 0, 0],
        "Top Drive RPM": [0, 60, 61],
        "HKLD_MAX kN": [7, 8, 9],
        "HKLD_AVG kN": [1, 2, 3],
    }
    log = read_columns(tmp_path, columns)
    assert log.values[1, [ROTARY_SPEED, HOOKLOAD]].tolist() == [60, 2]
    assert any("'Top Drive RPM' is used" in note for note in log.notes)


def test_of_duplicate_headings_the_live_one_is_used(tmp_path):
    rows = [["time", "RPM", "RPM"], ["2021-02-03 10:00:00", "", "50"], ["2021-02-03 10:00:05", "", "60"]]
    assert read_logs(write_rows(tmp_path / "well.csv", rows))[0].values[:, ROTARY_SPEED].tolist() == [50, 60]


def test_units_option_does_not_override_stated_units(tmp_path):
    log = read_columns(tmp_path, {"Bit Depth (m)": [1, 2, 3], "Hookload": [100, 101, 102]}, units="field")
    assert log.values[0, [BIT_DEPTH, HOOKLOAD]] == pytest.approx([1, 444.822])


@pytest.mark.parametrize("torque", [[10, 11, 12], [10_000, 11_000, 12_000]])
def test_field_torque_unit_follows_its_magnitude(tmp_path, torque):
    assert read_columns(tmp_path, {"Torque": torque}, units="field").values[0, TORQUE] == pytest.approx(13.55818)


@pytest.mark.parametrize("heading", ["Hookload (ton)", "Hookload tons", "Hookload (psi)"])
def test_ambiguous_or_invalid_unit_is_rejected(tmp_path, heading):
    with pytest.raises(RigstateError, match="--map 'hookload_kn="):
        read_columns(tmp_path, {heading: [1, 2, 3]}, units="metric")


def test_stated_unit_beyond_any_rig_is_not_used(tmp_path):
    with pytest.raises(RigstateError, match="beyond any rig"):
        read_columns(tmp_path, {"HKLD (klbf)": [2e5, 3e5, 4e5]})
    log = read_columns(tmp_path, {"RPM": [1, 2, 3], "TQA (kN.m)": [9e3, 8e3, 7e3], "Flow In (%)": [1, 2, 3]})
    assert np.isnan(log.values[:, [TORQUE, FLOW]]).all()
    assert sum("left out" in note for note in log.notes) == 2


@pytest.mark.parametrize("entry", ["hookload_kn=Load [t]", "hookload=load", "Hookload_kn = Load [t]:tonnes"])
def test_map_names_a_column_and_its_unit(tmp_path, entry):
    log = read_columns(tmp_path, {"HKLD (kN)": [7, 8, 9], "Load [t]": [100, 101, 102]}, map=[entry])
    assert log.values[0, HOOKLOAD] == pytest.approx(980.665)


def test_map_with_no_column_leaves_a_channel_out(tmp_path):
    log = read_columns(tmp_path, {"RPM": [1, 2, 3], "Hookload": [1, 2, 3]}, map=["hookload_kn="])
    assert np.isnan(log.values[:, HOOKLOAD]).all()


@pytest.mark.parametrize(
    ("entry", "message"),
    [("hookload", CHANNELS[0]), ("load=RPM", CHANNELS[0]), ("torque=RMP", "nearest are 'RPM'"), ("rpm=RPM:kg", "'kg'")],
)
def test_invalid_map_is_rejected(tmp_path, entry, message):
    with pytest.raises(RigstateError, match=message):
        read_columns(tmp_path, {"RPM": [1, 2, 3]}, map=[entry])


def test_a_mapped_column_need_not_be_in_every_fragment(tmp_path):
    write_rows(tmp_path / "1.csv", [["time", "C7"], ["0", "700"]])
    write_rows(tmp_path / "2.csv", [["time", "hookload_kn"], ["5", "800"]])
    assert read_logs(tmp_path, ReadOptions(["hookload=C7:kN"]))[0].values[:, HOOKLOAD].tolist() == [700, 800]


@pytest.mark.parametrize(
    ("encoding", "headings"),
    [
        ("cp1251", "Дата и время;Положение долота, м;Вес на крюке, тс;Давление на входе, МПа;Расход на входе, л/с"),  # noqa: RUF001
        ("gbk", "时间;钻头位置(m);大钩负荷（吨）;立管压力(MPa);入口流量(L/s)"),  # noqa: RUF001
    ],
    ids=["Russian", "Chinese"],
)
def test_headings_in_other_scripts_are_recognized(tmp_path, encoding, headings):
    (tmp_path / "well.csv").write_text(f"{headings}\n2021-02-03 10:00:00;2000;100;18;30\n", encoding)
    (log,) = read_logs(tmp_path / "well.csv", ReadOptions(encoding=encoding))
    assert log.values[~np.isnan(log.values)] == pytest.approx([2000, 980.665, 18_000, 1800])


@pytest.mark.parametrize(("vendor", "expected"), [("pason", "field"), ("schlumberger", "metric")])
def test_unit_system_follows_the_depths(tmp_path, vendor, expected):
    assert read_logs(write_rows(tmp_path / "well.csv", make_rows(make_random_log(), vendor)))[0].unit_system == expected


def test_note_on_missing_bit_depth_names_its_effect(tmp_path):
    assert any("tripping speed, is estimated" in note for note in read_columns(tmp_path, {"DMEA (m)": [1, 2, 3]}).notes)


@pytest.mark.parametrize(
    ("heading", "reading", "options", "expected"),
    [
        ("TVA (bbl)", 500, {}, [79.4937, np.nan, np.nan]),
        ("Pit Volume", 500, {}, [79.4937, np.nan, np.nan]),
        ("MFOA", 490, {}, [np.nan, 1854.85, np.nan]),
        ("Flow", 40, {}, [np.nan, np.nan, 40]),
        ("Flow Out (%)", 40, {}, [np.nan, np.nan, 40]),
        ("Tank 3", 80, {"map": ["pit_volume_m3=Tank 3:m3"]}, [80, np.nan, np.nan]),
    ],
)
def test_optional_channels_are_converted(tmp_path, heading, reading, options, expected):
    rows = [["time", "Flow In (gpm)", heading], ["2021-02-03T10:00:00Z", "500", str(reading)]]
    (log,) = read_logs(write_rows(tmp_path / "well.csv", rows), ReadOptions(**options), ALL_CHANNELS)
    assert log.values[0, len(CHANNELS) :] == pytest.approx(expected, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(("heading", "reading"), [("Flow Out", 40), ("Flow", 500), ("TVA (ft)", 8), ("TVA", 9e6)])
def test_optional_channel_of_doubtful_unit_is_omitted_with_a_note(tmp_path, heading, reading):
    rows = [["time", "Flow In (gpm)", heading], ["2021-02-03T10:00:00Z", "500", str(reading)]]
    (log,) = read_logs(write_rows(tmp_path / "well.csv", rows), columns=ALL_CHANNELS)
    assert np.isnan(log.values[:, len(CHANNELS) :]).all()
    assert any(f"{heading!r} is left out" in note for note in log.notes)


def test_absent_optional_channels_get_no_note(tmp_path):
    assert (
        read_logs(write_rows(tmp_path / "well.csv", make_rows(make_random_log())), columns=ALL_CHANNELS)[0].notes == ()
    )
