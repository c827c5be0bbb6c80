import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from pyarrow import parquet

from rigstate.api.model_files import load_model, save_model, write_model_file
from rigstate.core.errors import RigstateError
from rigstate.filters.classifier import classify
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.drilling.activities import ACTIVITIES, append_unknown
from rigstate.filters.model import Model
from rigstate.replay.labels import apply_labels
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.tables import write_table
from tests.support.connection_agreement import compute_connection_agreement
from tests.support.replay_command import read_csv_rows, run_replay, simulate_table, write_logs


@pytest.fixture
def well(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_logs(tmp_path, 1, hours=6)[0]


@pytest.mark.parametrize("live", [False, True])
def test_out_has_the_prediction_of_each_frame(well, live):
    run_replay(well, "--out", "out.parquet", *["--live"] * live)
    (log,) = read_logs(well)
    predictions, table = classify(load_model(), log, live), parquet.read_table("out.parquet")
    assert table.column_names == ["time", "rig", "activity", "state", *(f"p_{name}" for name in ACTIVITIES)]
    assert [time.timestamp() for time in table["time"].to_pylist()] == log.time.tolist()
    assert table["activity"].to_pylist() == [append_unknown(ACTIVITIES)[code] for code in predictions.activity]
    np.testing.assert_allclose(table["p_drilling"], predictions.probabilities[:, 0], atol=1e-7)
    assert set(table["rig"].to_pylist()) == {"rig-0"}


def test_from_and_to_cut_the_predictions_of_the_whole_log(well, tmp_path):
    run_replay(well, "--out", "all.csv")
    run_replay(
        well, "--out", "part.csv", "--from", "2026-03-01 08:00", "--to", "2026-03-01T08:30Z", "--timezone", "CET"
    )
    expected = [
        row for row in read_csv_rows(tmp_path / "all.csv") if "2026-03-01T07:00" < row["time"] < "2026-03-01T08:30"
    ]
    assert len(expected) > 100 and read_csv_rows(tmp_path / "part.csv") == expected


def test_log_that_a_glob_puts_after_an_option_is_not_overwritten(tmp_path):
    first, second = write_logs(tmp_path, 2, hours=1)
    before = first.read_bytes()
    with pytest.raises(RigstateError, match="would overwrite this log"):
        run_replay("--connections", first, second)
    assert first.read_bytes() == before


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_second_run_replaces_outputs(well, tmp_path, suffix):
    names = ("out", "spells", "connections", "stands", "tours")
    options = [part for name in names for part in (f"--{name}", name + suffix)]
    run_replay(well, *options, "--report", "report.html")
    full_size = (tmp_path / f"out{suffix}").stat().st_size
    run_replay(well, *options, "--report", "report.html", "--to", "2026-03-01T07:00")
    assert (tmp_path / f"out{suffix}").stat().st_size < full_size


def test_intervals_read_back_as_labels(well, tmp_path):
    run_replay(well, "--spells", "spells.csv")
    assert list(read_csv_rows(tmp_path / "spells.csv")[0]) == ["start", "end", "activity", "rig"]
    (log,) = apply_labels(read_logs(well), "spells.csv", ReadOptions())
    assert (log.labels == classify(load_model(), log).activity).all()


def test_intervals_are_in_local_time_and_need_the_logs_zone(well, tmp_path):
    well.write_text(well.read_text().replace('Z"', '"'))
    run_replay(well, "--spells", "spells.csv", "--timezone", "europe/oslo")
    assert read_csv_rows(tmp_path / "spells.csv")[0]["start"] == "2026-03-01T06:00:00+01:00"
    options = ReadOptions(timezone="Europe/Oslo")
    (log,) = apply_labels(read_logs(well, options), "spells.csv", options)
    assert (log.labels == classify(load_model(), log).activity).all()
    with pytest.raises(RigstateError, match=r"1\.0 h before rig-0 does; give the same --timezone"):
        apply_labels(read_logs(well), "spells.csv", ReadOptions())


def test_connections_stands_and_tours_add_up(well, tmp_path):
    tables = [part for name in ("connections", "stands", "tours") for part in (f"--{name}", f"{name}.csv")]
    summary = run_replay(well, *tables, "--tour-start", "8:00", "--target-connection", 60).stdout
    connections, stands, tours = (read_csv_rows(tmp_path / name) for name in tables[1::2])
    assert f"{len(connections)} connections" in summary and stands
    for row in connections:
        duration_s = (datetime.fromisoformat(row["end"]) - datetime.fromisoformat(row["start"])).total_seconds()
        phase_sum_s = sum(float(row[part]) for part in ("weight_to_slip_s", "slip_to_slip_s", "slip_to_weight_s"))
        assert phase_sum_s == duration_s == float(row["weight_to_weight_s"]) == float(row["lost_s"]) + 60
    assert [(row["day"], row["tour"]) for row in tours] == [
        ("2026-02-28", "20:00-08:00"),
        ("2026-03-01", "08:00-20:00"),
    ]
    assert [sum(float(row[name]) for name in row if name.endswith("_s")) for row in tours] == [7200, 14400]


def test_summary_names_the_channels_that_a_prediction_needs(well, tmp_path):
    write_table(tmp_path / "partial.csv", simulate_table(0).select(["time", "torque_knm", "flow_in_lpm"]))
    summary = run_replay("partial.csv", "--connections", "connections.csv", "--report", "partial.html").stdout
    assert "The activity is unknown for 3.0 h from 2026-03-01 06:00, with no bit depth" in summary
    assert read_csv_rows(tmp_path / "connections.csv") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out rig-0.csv", "is an input"),
        ("--out a.csv --spells ./a.csv", "a file each"),
        ("--out a.csv --report absent/a.html", "there is no"),
        ("--out a.csv --rig B", "no rig is called 'B'; the logs hold 'rig-0'"),
        ("--out a.csv --from 2030-01-01", "the logs run from 2026-03-01 06:00"),
        ("--from 03/01/2026", "year first"),
        ("--from 2026-03-02 --to 2026-03-01", "must be before"),
        ("--morning-report a.html --day 2026-03-09", "no selected frame lies in 2026-03-09; the logs run from"),
        ("--morning-report a.html --day 9/3/26", "not a date"),
        ("--morning-report a.html --report a.html", "a file each"),
        ("--report a.html --day 2026-03-01", "--day selects the day of --morning-report"),
        ("--warn kick=2", "the kind must be one of"),
        ("--tour-start 25:00", "not a time of day"),
        ("--target-connection nan", "above 0"),
    ],
)
def test_invalid_option_is_named_and_nothing_is_written(well, tmp_path, options, message):
    before = well.read_bytes()
    with pytest.raises(RigstateError, match=message):
        run_replay(well, *options.split())
    assert list(tmp_path.iterdir()) == [well] and well.read_bytes() == before


def test_generic_model_has_intervals_and_no_kpis(well, tmp_path):
    ones, zeros = np.ones((2, 1)), np.zeros((2, 1))
    parameters = Parameters(
        np.full(2, 0.5),
        np.full((2, 2), 0.5),
        np.eye(2),
        zeros,
        zeros,
        ones,
        zeros[..., None],
        np.array([[0.0], [9]]),
        ones,
    )
    save_model(Model(("calm", "storm"), ("wind",), "plain", parameters, parameters), "wind.json")
    hours = "".join(f"2026-01-01T{hour:02}:00Z,{9 * (hour >= 18)}\n" for hour in range(24))
    (tmp_path / "mast.csv").write_text("time,wind\n" + hours)

    summary = run_replay("mast.csv", "--model", "wind.json", "--spells", "s.csv", "--report", "r.html").stdout
    assert [line.split() for line in summary.splitlines()[2:4]] == [
        ["calm", "18.0", "h", "75.0%"],
        ["storm", "6.0", "h", "25.0%"],
    ]
    assert [row["end"] for row in read_csv_rows(tmp_path / "s.csv")] == ["2026-01-01T18:00:00Z", "2026-01-02T00:00:00Z"]
    with pytest.raises(RigstateError, match="no connections"):
        run_replay("mast.csv", "--model", "wind.json", "--connections", "c.csv")


def test_couples_model_rejects_rig_options(well, tmp_path):
    write_model_file(tmp_path / "couples.json", "couples", {})
    with pytest.raises(RigstateError, match="--live does not apply"):
        run_replay(well, "--model", "couples.json", "--live")


def test_single_log_imports_no_heavy_library(well):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "rigstate",
        "replay",
        well,
        "--out",
        "o.csv",
        "--stands",
        "s.parquet",
    ]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    loaded = {line.rpartition(" ")[2] for line in imports.splitlines()}
    assert "numba" in loaded and not loaded & {"pandas", "plotly", "rich", "loky", "distributed"}


@pytest.mark.slow
@pytest.mark.parametrize("live", [False, True])
def test_volve_connections_are_found(real_data, live):
    logs = [log for path in real_data.glob("volve/*.parquet") for log in read_logs(path, label="activity")]
    result = compute_connection_agreement(load_model(), logs, live)
    assert result.labelled > 100
    assert result.found >= 0.95 and result.false < 0.05 and result.error_samples <= 2
