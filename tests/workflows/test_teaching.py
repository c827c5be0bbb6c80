"""The commands that teach and score a model, run as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rigstate.api.model_files import load_model
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import ACTIVITIES, append_unknown
from rigstate.filters.model import to_dict
from rigstate.replay.simulator import RigKind, simulate
from tests.support.command_line import run_rigstate


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_score(arguments):
    return json.loads(run_rigstate(f"score {arguments} --json").stdout)


def to_table(log):
    table = pd.DataFrame(log.values, columns=log.columns)
    table.insert(0, "time", pd.to_datetime(log.time, unit="s", utc=True))
    return table.assign(activity=np.array(append_unknown(ACTIVITIES))[log.labels])


def test_repeated_correction_carries_over_to_another_day():
    """The corrections count the reaming before a connection as drilling."""
    for day, seed in ("monday", 1), ("tuesday", 2):
        log = simulate(seed, 12, RigKind(reaming_s=900, period=10, drilling_run_h=100, pick_ups_per_h=0.01)).log
        to_table(log).drop(columns="activity").to_csv(f"{day}.csv", index=False)
        run_rigstate(f"replay {day}.csv --spells {day}-spells.csv")
        assert run_score(f"{day}.csv --labels {day}-spells.csv")["accuracy"] == 1

        intervals = pd.read_csv(f"{day}-spells.csv", parse_dates=["start", "end"])
        before_connection = (intervals.activity == "other") & (intervals.activity.shift(-1) == "connection")
        intervals.loc[before_connection, "activity"] = "Drilling"
        intervals.to_csv(f"{day}-corrected.csv", index=False, sep=";", date_format="%m/%d/%Y %H:%M:%S")

    report = run_rigstate("learn monday.csv --labels monday-corrected.csv --start-from default --out ours.json").stdout

    assert "Hindsight: learned other -> drilling" in report
    assert "Live, simulated wells" in report
    for mode in "", "--live":
        before = run_score(f"tuesday.csv --labels tuesday-corrected.csv {mode}")
        after = run_score(f"tuesday.csv --labels tuesday-corrected.csv {mode} --model ours.json")
        assert 1 - after["accuracy"] < 0.7 * (1 - before["accuracy"])
        assert after["f1"]["connection"] > 0.9


def test_uncorrected_intervals_leave_the_model_unchanged():
    to_table(simulate(0, 3, showcase=True).log).drop(columns="activity").to_csv("well.csv", index=False)
    run_rigstate("replay well.csv --spells spells.csv")
    run_rigstate("learn well.csv --labels spells.csv --start-from default --out ours.json")
    assert to_dict(load_model(Path("ours.json"))) == to_dict(load_model())


@pytest.mark.parametrize("options", ["", "--live", "--live --method particle --particles 20"])
def test_score_counts_the_predictions_of_replay(options):
    table = to_table(simulate(0, 3, showcase=True).log)
    table.to_csv("well.csv", index=False)
    run_rigstate(f"replay well.csv --out predictions.csv {options}")
    labelled = table.activity != "unknown"
    is_correct = (pd.read_csv("predictions.csv").activity == table.activity)[labelled]

    result = run_score(f"well.csv {options}")

    assert (result["frames"], result["accuracy"]) == (len(is_correct), pytest.approx(is_correct.mean()))
    assert f"Accuracy  {is_correct.mean():.1%}" in run_rigstate(f"score well.csv {options}").stdout


def test_generic_model_is_scored_by_class_name():
    condition = np.repeat(["dry", "sound", "worn"] * 4, 50)
    level = pd.Series(condition).map({"dry": -8, "sound": 0, "worn": 8})
    pump = pd.DataFrame({"vibration": level + np.random.default_rng(0).normal(size=600), "condition": condition})
    pump.to_csv("pump.csv", index=False)
    pump[condition == "worn"].replace("worn", "Worn").to_csv("later.csv", index=False)
    run_rigstate("learn pump.csv --label condition --latents 0 --components 1 --out pump.json")

    result = run_score("later.csv --model pump.json --label condition")

    assert result["confusion"]["worn"] == {"dry": 0, "sound": 0, "worn": 200, "unknown": 0}
    assert (result["macro_f1"], result["delay_median_s"]) == (1, None)
    assert "nan" not in run_rigstate("score later.csv --model pump.json --label condition").stdout


def test_log_without_labels_is_rejected():
    to_table(simulate(0, 0.1).log).drop(columns="activity").to_csv("well.csv", index=False)
    with pytest.raises(RigstateError, match=r"no frame has a label in a column called 'activity'.*--labels"):
        run_rigstate("score well.csv")
