"""The `couples` commands, and `replay` with a couples model."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from rigstate import couples
from rigstate.cli import build_app
from rigstate.core.errors import RigstateError
from tests.support.couples_studies import generate_long_rows, simulate_study, write_rows

COLUMNS = ["--couple", "couple", "--partner", "partner", "--time", "time", "--value", "dial", "--moderator", "bmi"]
UNSAFE_NAME = "=</script><b>7"
HEADER, *ROWS = generate_long_rows(simulate_study(moderated=True))


def run_command(*arguments):
    return CliRunner().invoke(build_app(("couples", "replay")), list(map(str, arguments)), catch_exceptions=False)


def read_ratings(path):
    return couples.read(path, couple="couple", partner="partner", time="time", value="dial", moderators="bmi")


def read_records(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def get_numbers(records, name):
    return np.array([float(record[name] or "nan") for record in records])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds the input and the outputs of a drifting fit that is too short to converge."""
    directory = tmp_path_factory.mktemp("couples")
    rows = [[UNSAFE_NAME if row[0] == "7" else row[0], *row[1:]] for row in ROWS]
    table = write_rows(directory / "ratings.csv", [HEADER, *rows])
    names = {"--out": "model.json", "--posterior": "draws.nc", "--report": "fit.html", "--per-couple": "couples.csv"}
    outputs = [f"{option}={directory / name}" for option, name in names.items()]
    result = run_command("couples", "fit", table, *COLUMNS, "--drift", "--draws", 12, *outputs)
    (directory / "stdout").write_text(result.stdout)
    return directory


@pytest.fixture
def replay_first_couple(directory, tmp_path):
    def replay(rows):
        table = write_rows(tmp_path / "new.csv", [HEADER, *rows])
        run_command("replay", table, "--model", directory / "model.json", "--out", tmp_path / "out.csv")
        return [record for record in read_records(tmp_path / "out.csv") if record["couple"] == "0"]

    return replay


@pytest.mark.parametrize("text", ["period [0]", "coupling [1]", "bmi:diff", "length scale", "Prior", "NOT converged"])
def test_fit_prints_estimates_and_convergence(directory, text):
    assert text in (directory / "stdout").read_text()


def test_fit_json_reflects_prior_and_moderate_options(directory):
    options = ["--moderate", "level", "--prior-effect", "level [1]=0.01", "--draws", 10, "--json"]
    document = json.loads(run_command("couples", "fit", directory / "ratings.csv", *COLUMNS, *options).stdout)
    assert set(document) == {"converged", "r_hat", "effective_samples", "doubtful", "couples", "estimates", "notes"}
    bounds = {each["parameter"]: each["prior_upper"] for each in document["estimates"] if each["term"] == "bmi:mean"}
    assert set(bounds) == {"level [0]", "level [1]"}
    assert bounds["level [1]"] / bounds["level [0]"] == pytest.approx(0.01, rel=0.1)


def test_per_couple_table_has_interval_for_each_parameter(directory):
    records = read_records(directory / "couples.csv")
    assert len({(record["couple"], record["parameter"]) for record in records}) == len(records) == 8 * 16
    assert records[-1]["couple"] == "'" + UNSAFE_NAME
    assert (np.diff([get_numbers(records, name) for name in ("lower", "median", "upper")], axis=0) > 0).all()


def test_arviz_opens_posterior(directory):
    posterior = pytest.importorskip("arviz").from_netcdf(directory / "draws.nc").posterior
    assert posterior["damping [1] bmi:mean"].shape == (4, 12)


def test_missing_h5py_is_reported_before_reading_ratings(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(RigstateError, match="needs the package h5py"):
        run_command("couples", "fit", tmp_path / "absent.csv", *COLUMNS, "--posterior", tmp_path / "draws.nc")


def test_report_has_every_figure(directory):
    assert (directory / "fit.html").read_text().count('<div class="figure"') == 2 + 2 * 8


def test_report_escapes_names(directory):
    assert UNSAFE_NAME not in (directory / "fit.html").read_text()


def test_drift_band_of_positive_parameter_is_positive(directory):
    model = couples.load(directory / "model.json")
    model.population.spread[2:4] = 2.0
    band = couples.forecast(model, read_ratings(directory / "ratings.csv"))[0].parameters
    assert (band.lower[:, :4] > 0).all()
    assert ((band.lower < band.mean) & (band.mean < band.upper)).all()


def test_drift_band_widens_to_prior_after_last_rating(directory):
    model = couples.load(directory / "model.json")
    model.population.spread[:2], model.population.length_scale[:] = 1.5, 10.0
    bands = [each.parameters for each in couples.forecast(model, read_ratings(directory / "ratings.csv"), steps=40)]
    log_width = np.mean([np.log(band.upper[:, :2] / band.lower[:, :2]) for band in bands], axis=(0, 2))
    assert log_width[3] < log_width[5] < log_width[-1] == pytest.approx(2 * 1.645 * 1.5, rel=0.1)


def test_evaluate_prints_json(directory):
    result = run_command("couples", "evaluate", directory / "ratings.csv", *COLUMNS, "--folds", 2, "--json")
    document = json.loads(result.stdout)
    assert 0 < document["fit_rmse"] < document["predict_rmse"]
    assert set(document["baselines"]) == {"average", "line", "mle_oscillator", "last_value", "grand_mean", "ar1"}
    assert document["log_score"] == pytest.approx(np.mean([each["log_score"] for each in document["couple_scores"]]))


def test_compare_ranks_per_couple_scores(directory, tmp_path):
    paths = [tmp_path / "paper.csv", tmp_path / "default.parquet"]
    for path, flags in zip(paths, (["--paper"], []), strict=True):
        arguments = directory / "ratings.csv", *COLUMNS, *flags, "--folds", 2, "--per-couple", path
        run_command("couples", "evaluate", *arguments)
    models = json.loads(run_command("couples", "compare", *paths, "--json").stdout)["models"]
    assert {(each["model"], each["couples"]) for each in models} == {(str(path), 8) for path in paths}
    assert models[1]["log_score"] - models[0]["log_score"] == pytest.approx(models[1]["log_score_difference"])
    assert models[1]["log_score_difference"] < 0


def test_compare_rejects_table_of_parameters(directory):
    with pytest.raises(RigstateError, match="no column held_out_ratings"):
        run_command("couples", "compare", directory / "couples.csv", directory / "ratings.csv")


def test_encoding_option_decodes_table(tmp_path):
    rows = [[row[0], ("жена", "муж")[int(row[1])], *row[2:]] for row in ROWS]
    table = write_rows(tmp_path / "ratings.csv", [HEADER, *rows], encoding="koi8-r")
    result = run_command("couples", "fit", table, *COLUMNS, "--draws", 10, "--encoding", "koi8-r")
    assert "damping [муж]" in result.stdout


def test_saved_model_gives_same_forecast_in_new_process(directory, tmp_path):
    ratings = read_ratings(directory / "ratings.csv")
    model = couples.fit(ratings, moderate="damping", effort=couples.Effort(warm_up=20, draws=10)).model
    couples.save(model, tmp_path / "model.json")
    script = """
import sys
from rigstate import couples
from rigstate.replay.couples.reading import read_ratings
model = couples.load(sys.argv[1])
print(couples.forecast(model, read_ratings(sys.argv[2], model.columns))[0].ratings.upper.tolist())
"""
    command = [sys.executable, "-c", script, tmp_path / "model.json", directory / "ratings.csv"]
    assert json.loads(subprocess.check_output(command)) == couples.forecast(model, ratings)[0].ratings.upper.tolist()


def test_replay_uses_only_past_ratings_of_same_couple(replay_first_couple):
    _, *rows = generate_long_rows(simulate_study(3, 40, seed=5))
    expected = replay_first_couple(rows)
    actual = replay_first_couple([row for row in rows if row[0] == "0" and int(row[2]) < 10])
    assert get_numbers(actual, "state")[:20] == pytest.approx(get_numbers(expected, "state")[:20])
    assert get_numbers(actual, "forecast")[:22] == pytest.approx(get_numbers(expected, "forecast")[:22])


def test_replay_forecasts_past_last_rating_with_calibrated_bands(replay_first_couple):
    records = replay_first_couple(list(generate_long_rows(simulate_study(3, 40, seed=5)))[1:])
    assert len(records) == 2 * (40 + 4)
    rating, lower, upper = (get_numbers(records[:80], name) for name in ("rating", "forecast_lower", "forecast_upper"))
    assert 0.75 < np.mean((lower < rating) & (rating < upper)) < 1


def test_replay_reads_repeated_path_once(directory):
    table, options = directory / "ratings.csv", ("--model", directory / "model.json")
    assert run_command("replay", table, table, *options).stdout == run_command("replay", table, *options).stdout


@pytest.mark.parametrize("fields", [{"spread": [1.0]}, {"coefficients": [[1.0], []]}, {"setup": {}}])
def test_corrupt_model_is_rejected(directory, tmp_path, fields):
    (tmp_path / "model.json").write_text(json.dumps(json.loads((directory / "model.json").read_text()) | fields))
    with pytest.raises(RigstateError, match=r"model\.json"):
        couples.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out fit.html --report fit.html", "--out and --report"),
        ("--out more.csv", "may be a log"),
        ("--per-couple ratings.csv", "an input"),
        ("--prior-spread wide", "takes a number"),
    ],
)
def test_invalid_option_is_rejected(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    table, _ = (write_rows(tmp_path / name, [HEADER, *ROWS]) for name in ("ratings.csv", "more.csv"))
    with pytest.raises(RigstateError, match=message):
        run_command("couples", "fit", table, *COLUMNS, "--draws", 10, *options.split())


def test_control_characters_in_names_are_not_printed(tmp_path):
    rows = [[row[0], f"\x1b]0;{row[1]}\a", *row[2:]] for row in ROWS if row[:2] != ["2", "0"]]
    table, model = write_rows(tmp_path / "ratings.csv", [HEADER, *rows]), tmp_path / "model.json"
    fitted = run_command("couples", "fit", table, *COLUMNS, "--draws", 10, "--out", model)
    for output in fitted.output, run_command("replay", table, "--model", model).output:
        assert "person ?]0;1? has no partner" in output and "\x1b" not in output
