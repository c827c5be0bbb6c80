import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.filters.drilling import activities as a
from rigstate.filters.drilling.kpis.connections import CONNECTIONS
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.events import drop_superseded
from rigstate.filters.predictions import Predictions
from rigstate.filters.stages import ClassifiedBatch
from tests.support.scripted_predictions import START, build_predictions, connect, drill, gap, slips, stand, work

STAGE = KpiStage()


def update(states, rig_indices, time, predictions):
    return [
        *STAGE.update(
            states, ClassifiedBatch(rig_indices, time, np.full((len(time), 12), np.nan), predictions)
        ).values()
    ]


def run_script(script, **options):
    time, predictions = build_predictions(script, **options)
    states = STAGE.initialize(1)
    return *update(states, np.zeros(len(time), np.int64), time, predictions), states["totals"][0]


def get_phases(connections):
    return connections[["weight_to_slip_s", "slip_to_slip_s", "slip_to_weight_s", "weight_to_weight_s"]].tolist()


@pytest.mark.parametrize("step", [0.5, 2, 10])
def test_connection_spans_break_in_drilling(step):
    connections, stands, _ = run_script([drill(600, 9), *connect(50, 200, 70), drill(600, 9)], step=step)
    assert get_phases(connections) == [(50, 200, 70, 320)]
    assert connections[["start", "slips_set", "end"]].tolist() == [(START + 600, START + 650, START + 920)]
    assert connections["hole_depth_m"] == pytest.approx(1009)
    assert not len(stands)


def test_two_slips_cycles_and_tag_are_one_connection():
    script = [drill(600, 9), work(50), slips(100), work(30), drill(10), work(20), slips(80), work(40), drill(600, 9)]
    connections, _, _ = run_script(script)
    assert get_phases(connections) == [(50, 180, 100, 330)]
    assert connections["slips_cycles"].tolist() == [2]


def test_reaming_classified_as_trip_keeps_connection():
    reaming = [(120, a.TRIPPING_OUT, a.REAMING, -28), work(120, 28)]
    assert get_phases(run_script([drill(600, 9), *reaming, *connect(50, 200, 70), drill(600, 9)])[0]) == [
        (290, 200, 70, 560)
    ]


def test_delayed_activity_does_not_shorten_slip_to_slip():
    connections, _, _ = run_script(
        [drill(600), slips(30, a.DRILLING), slips(40, a.OTHER), slips(100), work(20), drill(60, 1)]
    )
    assert get_phases(connections) == [(0, 170, 20, 190)]


@pytest.mark.parametrize(
    "steps",
    [
        [work(600)],
        [work(60), slips(20), work(60)],
        [work(60), slips(100), gap(900), slips(100), work(60)],
        [work(60), slips(200), work(4 * 3600)],
        [work(60), slips(3600), work(60)],
        [*stand(-28) * 3, *stand(28) * 3],
        stand(0.1) * 10,
    ],
    ids=["no slips", "brief slips", "a gap", "hours", "a wait", "a short trip", "a trip with a frozen depth"],
)
def test_other_breaks_in_drilling_are_not_connections(steps):
    assert not len(run_script([drill(600, 9), *steps, drill(600, 9)])[0])


def test_stand_spans_consecutive_slips():
    _, stands, totals = run_script(
        [*stand(-28) * 3, slips(3600, a.OTHER), work(60, 30), *stand(12, 30, 20) * 2, slips(60)]
    )
    found = stands[["activity", "length_m", "in_slips_s", "moving_s"]].tolist()
    assert found == [(a.TRIPPING_OUT, 28, 60, 40)] * 3 + [(a.TRIPPING_IN, 12, 30, 20)] * 2
    assert totals[["tripped_out_m", "moving_out_s", "tripped_in_m", "moving_in_s"]].tolist() == (84, 120, 24, 40)


def test_brief_state_error_does_not_split_stand():
    out, pull = a.TRIPPING_OUT, a.PULLING_OUT
    script = [slips(30, out), (2, out, pull, 0), slips(28, out), (20, out, pull, -14), slips(2, out)]
    _, stands, _ = run_script([*script, (20, out, pull, -14), slips(30, out)], step=2)
    assert stands[["length_m", "in_slips_s", "moving_s"]].tolist() == [(28, 58, 44)]


def test_totals_exclude_gaps_and_depth_resets():
    unknown = (100, a.UNKNOWN, a.UNKNOWN, 0)
    script = [drill(1800, 15), drill(10, 400), drill(900, 3, a.SLIDE_DRILLING), unknown, work(20), gap(999), work(20)]
    totals = run_script(script)[2]
    assert totals["seconds"].tolist() == [2710, 0, 0, 0, 20, 100]
    assert totals["drilled_m"] == pytest.approx(18)
    assert totals["sliding_s"] == 900


@pytest.mark.parametrize(("correction", "drilled"), [(-2.0, 54), (1.5, 57.5), (8.0, 56)])
def test_footage_includes_tally_correction_but_not_reset(correction, drilled):
    time, predictions = build_predictions([drill(1800, 28), *connect(), drill(1800, 28), work(20)])
    hole = predictions.hole_depth_m + correction * (time > START + 1900)
    states = STAGE.initialize(1)
    update(states, np.zeros(len(time), np.int64), time, predictions._replace(hole_depth_m=hole))
    assert states["totals"]["drilled_m"][0] == pytest.approx(drilled)


@pytest.mark.parametrize("corrected_at_s", [1780, 1900, 2200], ids=["before", "during", "after"])
def test_connection_depth_follows_tally_correction(corrected_at_s):
    time, predictions = build_predictions([drill(1800, 28), *connect(), drill(1800, 28)])
    hole = predictions.hole_depth_m - 2.0 * (time > START + corrected_at_s)
    states = STAGE.initialize(1)
    connections, _ = update(states, np.zeros(len(time), np.int64), time, predictions._replace(hole_depth_m=hole))
    assert drop_superseded(CONNECTIONS, connections)["hole_depth_m"] == pytest.approx([1026], abs=0.2)
    assert states["counters"]["connections"] == 1


def test_resting_on_bottom_does_not_end_connection():
    script = [drill(600, 9), work(300), drill(60), slips(200), drill(100), work(100), drill(600, 9)]
    assert get_phases(run_script(script)[0]) == [(360, 200, 200, 760)]


def test_footage_is_split_into_slide_and_rotary():
    totals = run_script([drill(900, 15), drill(900, 3, a.SLIDE_DRILLING), work(20)])[2]
    assert totals[["rotary_m", "slide_m"]].tolist() == pytest.approx((15, 3))


def test_hole_depth_noise_adds_no_footage():
    time, predictions = build_predictions([drill(3600, 0)])
    noisy = predictions._replace(
        hole_depth_m=predictions.hole_depth_m + np.random.default_rng(0).normal(0, 0.05, len(time))
    )
    states = STAGE.initialize(1)
    update(states, np.zeros(len(time), np.int64), time, noisy)
    assert states["totals"]["drilled_m"][0] < 0.3


@given(st.integers(0, 1000), st.integers(1, 60))
def test_results_are_independent_of_batching_and_other_rigs(seed, batches):
    scripts = [
        [drill(300, 5), *connect(), drill(300, 5), *stand(-28) * 3],
        [*stand(28) * 4, drill(60, 1), *connect()] * 2,
    ]
    logs = [build_predictions(script) for script in scripts]
    rng = np.random.default_rng(seed)
    rigs = rng.permutation(np.repeat([0, 1], [len(time) for time, _ in logs]))
    order = np.argsort(np.argsort(rigs, kind="stable"))
    time = np.concatenate([time for time, _ in logs])[order]
    columns = [np.concatenate(pair)[order] for pair in zip(logs[0][1], logs[1][1], strict=True)]

    states = STAGE.initialize(2)
    batches_rows = np.split(np.arange(len(time)), np.sort(rng.integers(0, len(time), batches)))
    events = [update(states, rigs[rows], time[rows], Predictions(*(c[rows] for c in columns))) for rows in batches_rows]

    for rig, script in enumerate(scripts):
        *single_rig_events, totals = run_script(script)
        assert states["totals"][rig] == totals
        for expected, mixed in zip(single_rig_events, map(np.concatenate, zip(*events, strict=True)), strict=True):
            expected["rig"] = rig
            assert len(expected) and mixed[mixed["rig"] == rig].tolist() == expected.tolist()
