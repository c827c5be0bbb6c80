import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rigstate import DLCM
from rigstate.api.model_files import load_model
from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from tests.support.command_line import run_rigstate
from tests.support.replay_command import simulate_table

SMALL = "--latents 2 --components 1"


@pytest.fixture(autouse=True)
def write_pump_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(5)
    truth = sample_parameters(2, 1, 2, 3, rng)
    for day in "monday", "tuesday":
        sample = sample_sequence(truth, 1500, rng)
        table = pd.DataFrame(sample.observations.round(3), columns=["heat", "hum", "shake"])
        table.insert(0, "time", pd.date_range("2026-03-01", periods=len(table), freq="s"))
        table.assign(activity=np.array(["idle", "run"])[sample.classes]).to_csv(f"{day}.csv", index=False)


def test_generic_model_is_learned_scored_and_replayed():
    report = run_rigstate(f"learn monday.csv --out pump.json {SMALL}").stdout
    assert "idle, run" in report
    assert re.search(r"Validation  accuracy 9\d\.\d% .* majority class \d+\.\d%", report)
    for options in "", "--live", "--method particle --particles 20":
        assert (
            json.loads(run_rigstate(f"score tuesday.csv --model pump.json --json {options}").stdout)["accuracy"] > 0.85
        )
    run_rigstate("replay tuesday.csv --model pump.json --out predictions.csv")
    assert pd.read_csv("predictions.csv").activity.eq(pd.read_csv("tuesday.csv").activity).mean() > 0.85


def test_model_does_not_depend_on_the_table_format():
    table = pd.read_csv("monday.csv").rename(columns={"activity": "Mode", "hum": "Hum"}).assign(serial=7)
    table.loc[900:, "Mode"] = table.Mode[900:].str.upper()
    table.to_csv("saved.csv", index=False, sep=";", decimal=",")
    run_rigstate(f"learn monday.csv --out a.json --column hum --column heat {SMALL}")
    run_rigstate(f"learn saved.csv --out b.json --column hum --column heat --label mode {SMALL}")
    assert Path("a.json").read_text() == Path("b.json").read_text().lower()


def test_start_from_keeps_the_structure_and_an_unlabelled_class():
    run_rigstate(f"learn monday.csv --out pump.json {SMALL}")
    pd.read_csv("tuesday.csv").replace("idle", "").to_csv("running.csv", index=False)
    assert "no example of 'idle'" in run_rigstate("learn running.csv --start-from pump.json --out next.json").stderr
    before, after = load_model("pump.json"), load_model("next.json")
    assert (after.classes, after.columns, after.live.latents) == (before.classes, before.columns, 2)
    assert json.loads(run_rigstate("score monday.csv --model next.json --json").stdout)["accuracy"] > 0.8


def test_start_from_keeps_the_starting_model_if_training_makes_it_worse():
    run_rigstate(f"learn monday.csv --out pump.json {SMALL}")
    table = pd.read_csv("tuesday.csv")
    start = np.flatnonzero(table.activity != table.activity[0])[0]
    table[max(start - 40, 0) : start + 40].to_csv("short.csv", index=False)
    assert "unchanged" in run_rigstate("learn short.csv --start-from pump.json --out next.json").stderr
    assert Path("next.json").read_text() == Path("pump.json").read_text()


@pytest.mark.parametrize("live", [False, True])
def test_replay_gives_the_calibrated_probabilities_of_the_estimator(live):
    table = pd.read_csv("monday.csv")
    model = DLCM(2, 1, passes=5).fit(table[["heat", "hum", "shake"]], table.activity)
    model.save("pump.json")
    run_rigstate(f"replay tuesday.csv --model pump.json --out predictions.parquet {'--live' * live}")
    actual = pd.read_parquet("predictions.parquet")[["p_idle", "p_run"]]
    np.testing.assert_allclose(actual, model.predict_proba(pd.read_csv("tuesday.csv"), live=live), atol=1e-6)


def test_correction_that_occurs_once_is_reported_and_not_learned():
    simulate_table(0, hours=1, activity="drilling").to_pandas()[:600].to_csv("rig.csv", index=False)
    report = run_rigstate("learn rig.csv --start-from default --out rig.json").stdout
    assert "Hindsight: unchanged, because no correction recurs" in report
    assert not load_model("rig.json").corrections


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("monday.csv --out monday.csv", "would be overwritten"),
        ("--out monday.csv tuesday.csv", "may be a log"),
        ("monday.csv --out nowhere/m.json", "nowhere"),
        ("monday.csv --out m.json --label mode", "'mode'"),
        ("monday.csv --out m.json --column hiss", "'hiss'"),
        ("monday.csv --out m.json --column activity", "holds the labels"),
        ("monday.csv --out m.json --latents 100", "0 to 64"),
        ("monday.csv --out m.json --start-from default --latents 2", "omit"),
        ("one.csv --out m.json", "two classes"),
        ("short.csv --out m.json", "at least 10"),
    ],
)
def test_invalid_options_are_rejected_and_write_no_model(options, message):
    table = pd.read_csv("monday.csv")
    table.assign(activity="run").to_csv("one.csv", index=False)
    table[:4].assign(activity=["a", "b"] * 2).to_csv("short.csv", index=False)
    with pytest.raises(RigstateError, match=message):
        run_rigstate(f"learn {options}")
    assert not Path("m.json").exists()


def test_unlabelled_log_is_named_and_skipped():
    run_rigstate(f"learn monday.csv --out pump.json {SMALL}")
    pd.read_csv("monday.csv").assign(rig="pump").to_csv("monday.csv", index=False)
    pd.read_csv("tuesday.csv").assign(rig="pump", activity="").to_csv("tuesday.csv", index=False)
    result = run_rigstate("score monday.csv tuesday.csv --model pump.json --json")
    assert "tuesday.csv: no frame of pump has a label here" in result.stderr
    assert json.loads(result.stdout)["frames"] == 1500


def test_a_log_that_is_given_twice_counts_once():
    assert "from 1,500 labelled" in run_rigstate(f"learn monday.csv ./monday.csv --out pump.json {SMALL}").stdout
