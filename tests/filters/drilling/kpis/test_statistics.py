import numpy as np
import pytest

from rigstate.filters.drilling.activities import SLIDE_DRILLING
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.kpis import statistics
from tests.support.scripted_predictions import analyze_script, connect, drill, slips, stand


def test_quantiles_are_p10_median_and_p90():
    assert statistics.compute_quantiles(np.arange(101.0)) == (10, 50, 90)


def test_quantiles_of_no_values_are_nan():
    assert np.isnan(statistics.compute_quantiles(np.empty(0))).all()


def test_only_overruns_are_lost():
    seconds = np.array([100.0, 200, 500])
    assert statistics.compute_lost_seconds(seconds).tolist() == [0, 0, 300]
    assert statistics.compute_lost_seconds(seconds, 150).tolist() == [0, 50, 350]


def test_rates_of_penetration():
    analysis = analyze_script([drill(2700, 25), *connect(100, 600, 200), drill(900, 5, SLIDE_DRILLING), slips(10)])
    assert statistics.compute_on_bottom_rop(analysis.tours.totals) == pytest.approx(30)
    assert statistics.compute_gross_rop(analysis.tours.totals, analysis.events.connections) == pytest.approx(24)
    assert statistics.compute_slide_fraction(analysis.tours.totals) == 0.25


def test_speeds_and_lost_time_of_stands():
    stands = analyze_script(
        [*stand(-30, 60, 60) * 2, *stand(-30, 120, 60), *stand(30, 300, 60), slips(20)]
    ).events.stands
    assert statistics.compute_gross_speed(stands) == pytest.approx([900, 900, 600, 300])
    assert statistics.compute_running_speed(stands) == pytest.approx([1800] * 4)
    assert statistics.compute_lost_seconds_in_slips(stands).tolist() == [0, 0, 60, 0]


@pytest.mark.parametrize("routine_count", [1, 8])
def test_hours_of_circulating_are_not_connection_time(routine_count):
    routine = [*connect(300, 200, 100), drill(600, 9)]
    script = [drill(600, 9), *routine * routine_count, *connect(7000, 260, 100), drill(600, 9)]
    connections = analyze_script(script).events.connections
    assert statistics.compute_net_connection_seconds(connections).tolist() == [600] * routine_count + [660]


@pytest.mark.parametrize(
    ("step_s", "missing", "expected"),
    [
        (5, [], set()),
        (30, ["bit_depth_m", "torque_knm"], set()),
        (5, ["hookload_kn"], {"connection_phases", "stand_phases"}),
        (
            5,
            ["hookload_kn", "block_position_m", "standpipe_pressure_kpa", "flow_in_lpm"],
            {"connections", "connection_phases", "stands", "stand_phases"},
        ),
        (5, ["rotary_speed_rpm", "torque_knm"], {"sliding"}),
        (60, [], {"stand_phases"}),
        (60, ["block_position_m"], {"stands", "stand_phases"}),
        (180, [], {"connections", "connection_phases", "stands", "stand_phases"}),
    ],
)
def test_unsupported_figures_depend_on_period_and_channels(step_s, missing, expected):
    mask = sum(1 << CHANNELS.index(name) for name in missing)
    reasons = statistics.find_unsupported_figures(step_s, np.array([mask, mask, 0]))
    assert {figures for figures, reason in reasons._asdict().items() if reason} == expected
