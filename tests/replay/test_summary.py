from dataclasses import replace

import numpy as np

from rigstate.filters.drilling.channels import BLOCK_POSITION, FLOW, HOOKLOAD, PRESSURE, ROTARY_SPEED, TORQUE
from rigstate.filters.drilling.warnings import parse_warning_settings
from rigstate.replay.display import DisplayOptions
from rigstate.replay.summary import format_summary
from tests.support.scripted_analyses import replay_log, simulate_log
from tests.support.scripted_predictions import analyze_script, connect, drill, gap, slips, stand, work

SHIFT = [drill(1000, 10), *connect(50, 200, 70)] * 10 + [drill(1000, 10), work(10)]


def summarize_without(*channels):
    log = simulate_log()
    log.values[:, channels] = np.nan
    return format_summary([replay_log(log)], DisplayOptions())


def test_summary_of_one_rig_in_field_units():
    analysis = analyze_script([*SHIFT, gap(600), *stand(-30.48, 60, 60) * 3, slips(60)])
    summary = format_summary([analysis], DisplayOptions("field", target_connection_s=260))
    for line in (
        "Operations\n  drilling ",
        "rotary_drilling  3.1 h",
        "Drilled 361 ft, sliding share 0%",
        "118 ft/h on bottom, 91.5 with connections",
        "weight to weight  median 5.3 min (P10 5.3, P90 5.3)",
        "lost time         10.0 min beyond 4.3 min",
        "3 stands tripping out, 30.0 an hour",
        "gross speed       median 3,000 ft/h",
        "running speed     median 6,000 ft/h",
        "Note: No data for 10.0 min from 2023-11-15 02:10.",
    ):
        assert line in summary


def test_rig_name_cannot_command_the_terminal():
    assert format_summary([analyze_script(SHIFT, "Rig\x1b[2J")], DisplayOptions()).startswith("Rig?[2J: ")


def test_long_circulating_is_not_lost_time():
    summary = format_summary([analyze_script([drill(1000, 10), *connect(3650), *SHIFT])], DisplayOptions())
    assert "lost time         0 s beyond" in summary and "1.0 h in 1 connection, not counted as lost" in summary


def test_warnings_and_inactive_detectors_are_listed():
    analysis = replay_log(simulate_log(has_trouble=True), warning_settings=parse_warning_settings(["stall=off"]))
    summary = format_summary([analysis], DisplayOptions())
    assert "1 pack_off" in summary and "Overpull" in summary
    assert "stall (turned off)" in summary and "pit_gain, pit_loss (no pit_volume_m3)" in summary


def test_frequent_warnings_do_not_hide_a_rare_kind():
    analysis = replay_log(simulate_log(has_trouble=True))
    warnings = np.repeat(analysis.events.warnings[:2], [1, 30])  # a pack-off, then overpulls
    warnings["severity"] = [0] + [2] * 30
    summary = format_summary([replace(analysis, events=analysis.events._replace(warnings=warnings))], DisplayOptions())
    assert (summary.count("Pack-off at"), summary.count("Overpull ")) == (1, 9)


def test_sliding_share_is_unknown_without_rotation_sensors():
    assert "sliding share unknown" in summarize_without(ROTARY_SPEED, TORQUE)


def test_slips_are_not_timed_without_hookload():
    summary = summarize_without(HOOKLOAD)
    assert "weight to weight  median" in summary and "Left out, because there is no hookload" in summary
    assert "slip to slip " not in summary and "running speed  " not in summary


def test_rate_with_connections_is_left_out_if_connections_cannot_be_seen():
    summary = summarize_without(HOOKLOAD, BLOCK_POSITION, PRESSURE, FLOW)
    assert "on bottom\n" in summary and "weight to weight" not in summary and "Left out, because" in summary


def test_fleet_summary_compares_rigs():
    slow = [step for minutes in range(1, 12) for step in (drill(100, 1), slips(60 * minutes))] + [drill(100, 1)]
    summary = format_summary([analyze_script(slow, "slow"), analyze_script([work(3600)], "idle")], DisplayOptions())
    rows = [line.split() for line in summary.splitlines()]
    assert ["slow", "1.4", "11.9", "36.0", "11", "2.0", "6.0", "10.0", "0", "-", "-", "-"] in rows
    assert ["idle", "1.0", "0.0", "-", "0", "-", "-", "-", "0", "-", "-", "-"] in rows
