"""Warnings, the time log, the morning report, corrected labels and units, through the command."""

import csv
from datetime import datetime

import numpy as np
import pyarrow.compute as pc
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import Classifier
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.warnings import WARNINGS
from rigstate.filters.events import drop_superseded
from rigstate.filters.pipeline import Pipeline
from rigstate.replay.exports import TABLES
from rigstate.replay.readers import read_logs
from rigstate.replay.tables import write_table
from tests.support.replay_command import convert_to_table, replay_tables, run_replay, simulate_table, write_logs
from tests.support.scripted_analyses import simulate_log


@pytest.fixture
def well(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "well.csv", convert_to_table(simulate_log(has_trouble=True)))
    return tmp_path / "well.csv"


def write_labels(rows):
    with open("labels.csv", "w", newline="") as file:  # noqa: PTH123
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return "labels.csv"


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("warnings", "rig start end kind severity bit_depth_m channel observed expected message"),
        ("time_log", "rig start end operation duration_s start_bit_depth_m end_bit_depth_m drilled_m"),
        ("weights", "rig time bit_depth_m pick_up_kn slack_off_kn rotating_kn off_bottom_torque_knm"),
        ("sections", "rig well section origin start end drilled_m on_bottom_m_per_h"),
    ],
)
def test_table_has_its_documented_columns(well, name, columns):
    assert set(columns.split()) <= replay_tables([name], well)[name][0].keys()


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_warnings_equal_the_daemons(well, options):
    (log,) = read_logs(well, columns=ALL_CHANNELS)
    pipeline = Pipeline(Classifier(load_model()))
    events = pipeline.update(pipeline.initialize(1), np.zeros(len(log), np.int64), log.time, log.values).events
    expected = WARNINGS.to_rows(drop_superseded(WARNINGS, events[WARNINGS]))
    rows = replay_tables(["warnings"], well, *options)["warnings"]
    assert [(datetime.fromisoformat(row["start"]), row["kind"], row["message"]) for row in rows] == [
        (row["start"], row["kind"], row["message"]) for row in expected
    ]
    assert {"pack_off", "overpull"} <= {row["kind"] for row in rows}


def test_warn_settings_combine(well):
    rows = replay_tables(["warnings"], well, "--warn", "off", "--warn", "overpull=1")["warnings"]
    assert {row["kind"] for row in rows} == {"overpull"}


def test_tours_total_the_time_log(well):
    tables = replay_tables(["time_log", "tours"], well, "--tour-start", "07:00")
    for operation in {row["operation"] for row in tables["time_log"]}:
        seconds = sum(float(row["duration_s"]) for row in tables["time_log"] if row["operation"] == operation)
        hours = sum(float(row[f"operation_{operation}_h"]) for row in tables["tours"])
        assert hours * 3600 == pytest.approx(seconds, abs=1)


@pytest.mark.parametrize(
    ("name", "metric_column", "field_column", "factor"),
    [
        ("connections", "hole_depth_m", "hole_depth_ft", 0.3048),
        ("stands", "gross_speed_m_per_h", "gross_speed_ft_per_h", 0.3048),
        ("weights", "pick_up_kn", "pick_up_klbf", 4.44822),
        ("weights", "off_bottom_torque_knm", "off_bottom_torque_kft_lbf", 1.35582),
    ],
)
def test_field_unit_tables_rename_and_convert_columns(well, name, metric_column, field_column, factor):
    metric, field = (replay_tables([name], well, "--table-units", units)[name] for units in ("metric", "field"))
    expected = [float(row[metric_column]) / factor for row in metric if row[metric_column]]
    assert expected and metric_column not in field[0]
    assert [float(row[field_column]) for row in field if row[field_column]] == pytest.approx(expected, abs=0.03)


def test_field_unit_warning_names_the_unit_of_its_values(well):
    metric, field = (replay_tables(["warnings"], well, "--table-units", u)["warnings"][0] for u in ("metric", "field"))
    assert (metric["channel"], field["channel"]) == ("standpipe_pressure_kpa", "standpipe_pressure_psi")
    assert float(field["observed"]) == pytest.approx(float(metric["observed"]) / 6.89476, rel=1e-4)
    assert " psi" in field["message"]


@pytest.mark.parametrize(("options", "unit"), [([], "ft/h"), (["--show", "metric"], "m/h")])
def test_summary_and_report_follow_the_logs_units_and_tables_do_not(well, options, unit):
    table = simulate_table(0)
    for name in ("bit_depth", "hole_depth", "block_position"):
        table = table.append_column(f"{name} (ft)", pc.divide(table[f"{name}_m"], 0.3048)).drop([f"{name}_m"])
    write_table(well, table)
    summary = run_replay(well, "--report", "report.html", "--tours", "tours.csv", *options).stdout
    assert f" {unit} on bottom" in summary and f"On bottom ({unit})" in well.with_name("report.html").read_text("utf-8")
    assert "drilled_m" in well.with_name("tours.csv").read_text()


def test_unchanged_labels_change_no_table(well):
    tables = replay_tables([*TABLES, "out"], well)
    assert replay_tables([*TABLES, "out"], well, "--labels", write_labels(tables["spells"])) == tables


def test_relabelled_connection_leaves_every_table(well):
    names = ["spells", "connections", "tours", "warnings", "out"]
    original = replay_tables(names, well)
    slips_set = original["connections"][-1]["slips_set"]
    interval = next(row for row in original["spells"] if row["activity"] == "connection" and row["end"] > slips_set)
    corrected = replay_tables(names, well, "--labels", write_labels([interval | {"activity": "other"}]))

    assert [row["start"] for row in corrected["connections"]] == [row["start"] for row in original["connections"][:-1]]
    seconds = (datetime.fromisoformat(interval["end"]) - datetime.fromisoformat(interval["start"])).total_seconds()
    assert float(corrected["tours"][0]["other_s"]) == float(original["tours"][0]["other_s"]) + seconds
    frames = [row for row in corrected["out"] if interval["start"] <= row["time"] < interval["end"]]
    assert {(row["activity"], row["p_other"]) for row in frames} == {("other", "1")}
    assert corrected["warnings"] == original["warnings"]


def test_labels_apply_to_their_own_rig_of_a_fleet_and_are_part_of_the_cache_key(well, tmp_path, monkeypatch):
    monkeypatch.setattr("rigstate.replay.result_cache.get_result_directory", lambda: tmp_path / "cache")
    paths, row = write_logs(tmp_path, 2), {"start": "2026-03-01T06:00Z", "end": "2026-03-01T10:00Z", "rig": "rig-1"}
    for activity in ("other", "drilling"):
        rows = replay_tables(["spells"], *paths, "--labels", write_labels([row | {"activity": activity}]))["spells"]
        assert [row["activity"] for row in rows if row["rig"] == "rig-1"] == [activity] and len(rows) > 5


def test_morning_report_takes_its_day_from_an_archive(well, tmp_path):
    (tmp_path / "archive").mkdir()
    write_table(tmp_path / "archive" / "frames.parquet", simulate_table(0, rig="Gannet"))
    run_replay("archive", "--morning-report", "day.html", "--day", "2026-02-28", "--tour-start", "07:00")
    html = (tmp_path / "day.html").read_text("utf-8")
    assert "Gannet · Morning report, 2026-02-28" in html and "2026-03-01 06:00 to 2026-03-01 07:00 UTC" in html


def test_rig_option_matches_a_name_with_decomposed_accents(well):
    assert run_replay(well.rename("A\u030asgard.csv"), "--rig", "\u00c5sgard").exit_code == 0
