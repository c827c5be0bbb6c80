"""The shipped model on rigs outside its training set. `benchmarks/accuracy.py` measures the rest."""

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.activities import (
    ACTIVITIES,
    CONNECTION,
    DRILLING,
    IN_SLIPS,
    OTHER,
    TRIPPING_IN,
    TRIPPING_OUT,
)
from rigstate.filters.drilling.intervals import find_intervals
from rigstate.learners.scoring import compute_score
from rigstate.replay.readers import ReadOptions, read_logs
from rigstate.replay.simulator import HELD_OUT_KINDS, simulate

MODEL = load_model()


def test_model_has_latent_dynamics_and_mixtures():
    for parameters in (MODEL.live, MODEL.hindsight):
        assert parameters.latents > 0
        assert (parameters.dynamics > 0.1).all()
    assert ((MODEL.live.mixing > 0).sum(axis=1) > 1).all()


@pytest.mark.slow
@pytest.mark.parametrize(("live", "accuracy"), [(True, 0.95), (False, 0.97)])
def test_accuracy_on_held_out_simulated_kinds(live, accuracy):
    logs = [simulate(seed, 24, kind).log for kind in HELD_OUT_KINDS.values() for seed in range(10_000, 10_020)]
    result = compute_score([(log.time, log.labels, classify(MODEL, log, live).activity) for log in logs], ACTIVITIES)
    assert result.accuracy >= accuracy
    assert result.f1["connection"] >= 0.9


@pytest.fixture(scope="module", params=["live", "hindsight"])
def forge(request, real_data):
    """A day on a land rig with no bit depth: the hour of each frame, the predictions, and the recorder's own flags."""
    path = real_data / "as-saved" / "forge-16A-2020-12-13.csv"
    (log,) = read_logs(path, ReadOptions(units="field"))
    (flags,) = read_logs(path, columns=("Slips Set", "On Bottom"))
    return log.time % 86_400 / 3600, classify(MODEL, log, request.param == "live"), flags.values.T > 0


@pytest.mark.parametrize(
    ("start", "end", "reported", "fraction", "also_allowed"),
    [
        (0, 0.9, DRILLING, 0.85, {OTHER}),
        (2.4, 5.6, TRIPPING_OUT, 0.95, {OTHER}),
        (7.3, 11.4, TRIPPING_IN, 0.5, {OTHER}),  # with two stops to circulate
        (12, 18, DRILLING, 0.7, {OTHER, CONNECTION}),
        (18.85, 19.05, TRIPPING_OUT, 0.85, {OTHER}),  # five stands
        (20.2, 24, DRILLING, 0.8, {OTHER, CONNECTION}),
    ],
)
def test_forge_day_matches_crew_report(forge, start, end, reported, fraction, also_allowed):
    hour, predictions, _ = forge
    activity = predictions.activity[(hour >= start) & (hour < end)]
    assert np.mean(activity == reported) >= fraction
    assert np.mean(np.isin(activity, [reported, *also_allowed])) >= 0.99


def test_forge_day_matches_recorder_flags(forge):
    _, predictions, (slips_set, on_bottom) = forge
    heavy = predictions.bit_depth_m > 400
    assert heavy.mean() > 0.85
    assert np.mean(((predictions.state == IN_SLIPS) == slips_set)[heavy]) >= 0.95
    assert np.mean(((predictions.activity == DRILLING) == on_bottom)[heavy]) >= 0.95


def test_forge_day_has_four_connection_intervals(forge):
    hour, predictions, _ = forge
    assert np.count_nonzero(find_intervals(3600 * hour, predictions.activity).activity == CONNECTION) == 4
