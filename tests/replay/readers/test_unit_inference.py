"""Units of columns that state none are inferred from the readings, or asked for once."""

import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import CHANNELS, HOOKLOAD, PRESSURE
from rigstate.filters.sensor_log import SensorLog
from rigstate.replay.readers import ReadOptions, read_logs
from tests.support.log_writers import START, read_text, write_rows
from tests.support.unit_mixtures import check_reading, draw_mixture, read_real_logs, write_unitless_log

METRIC = "m m m kN kN rpm kN.m kPa L/min"
FIELD = "ft ft ft klbf klbf rpm kft.lbf psi gal/min"
SI = "m m m N N rev/s N.m Pa m3/s"
TONNES_AND_BAR = "m m m t t rpm kN.m bar L/min"
METRES_AND_POUNDS = "m m m klbf klbf rpm ft.lbf psi gal/min"
DOUBTFUL = "Time (s),Hookload,Pump Pressure\n0,150,190\n5,151,191\n"


@pytest.fixture(scope="module")
def log():
    """A land rig that drills six stands of 28 m from 2,000 m, with a connection after each."""
    stand, row = np.divmod(np.arange(6 * 150), 150)
    is_drilling, progress = row < 120, np.minimum(row / 119, 1)
    depth = 2000 + 28 * (stand + progress)
    block = np.where(is_drilling, 30 - 28 * progress, 2 + 28 * (row - 119) / 30)
    working = is_drilling[:, None] * [640, 90, 110, 14, 17_000, 2200] + np.array([220, 0, 0, 0, 0, 0])
    noise = np.random.default_rng(0).normal(1, 0.01, working.shape)
    return SensorLog(
        "well", START + 10.0 * np.arange(len(row)), np.column_stack([depth, depth, block, working * noise])
    )


@pytest.mark.parametrize("units", [METRIC, FIELD, SI, TONNES_AND_BAR, METRES_AND_POUNDS, "m m m t t rpm kN.m MPa L/s"])
def test_common_unit_systems_need_no_option(tmp_path, log, units):
    assert check_reading(write_unitless_log(tmp_path / "a.parquet", log, units.split()), log) == (False, [])


def test_inferred_units_are_noted(tmp_path, log):
    (actual,) = read_logs(write_unitless_log(tmp_path / "a.parquet", log, TONNES_AND_BAR.split()))
    assert "'HKLD' as t" in actual.notes[0] and "'SPPA' as bar" in actual.notes[0]


@pytest.mark.parametrize(("units", "system"), [(METRIC, "metric"), (FIELD, "field"), (SI, "si")])
def test_correct_units_option_is_accepted_without_a_note(tmp_path, log, units, system):
    path = write_unitless_log(tmp_path / "a.parquet", log, units.split())
    assert check_reading(path, log, system) == (False, [])
    assert read_logs(path, ReadOptions(units=system))[0].notes == ()


def test_units_option_allows_other_units_of_its_family(tmp_path, log):
    assert check_reading(write_unitless_log(tmp_path / "a.parquet", log, TONNES_AND_BAR.split()), log, "metric") == (
        False,
        [],
    )


@pytest.mark.parametrize(
    ("units", "system"),
    [
        (FIELD, "metric"),
        (METRES_AND_POUNDS, "metric"),
        (METRIC.replace("kPa", "psi"), "metric"),
        (METRIC, "field"),
        (METRES_AND_POUNDS, "field"),
        (TONNES_AND_BAR, "field"),
        (FIELD, "si"),
    ],
)
def test_contradicted_units_option_stops_with_a_correct_command(tmp_path, log, units, system):
    assert check_reading(write_unitless_log(tmp_path / "a.parquet", log, units.split()), log, system) == (True, [])


def test_wits_mnemonics_have_loads_in_kdan(tmp_path):
    actual = read_text(tmp_path, "TIME (s),DBTM,HKLA,WOBA\n0,2000,90,8\n5,2000,91,9\n", units="metric")
    assert actual.select(("hookload_kn", "weight_on_bit_kn"))[0].tolist() == [900, 80]


def test_length_unit_sets_all_three_lengths(tmp_path):
    actual = read_text(tmp_path, "TIME (s),DBTM,DMEA,BPOS\n0,1000,2000,10\n", length_unit="ft")
    assert actual.values[0, :3] == pytest.approx([304.8, 609.6, 3.048])


def test_one_error_lists_every_doubtful_column_with_its_range_and_units(tmp_path):
    with pytest.raises(RigstateError) as raised:
        read_text(tmp_path, DOUBTFUL)
    assert raised.match(r"'Hookload' reads 150 to 151 and may be in .*klbf.*; 'Pump Pressure' reads 190 to 191 .*bar")


def test_one_error_asks_for_date_order_and_units(tmp_path):
    with pytest.raises(RigstateError, match=r"--date-order.*'Hookload' reads"):
        read_text(tmp_path, "Time,Hookload\n03/02/2021 10:00,150\n")


def test_suggested_command_runs_as_printed(tmp_path):
    (tmp_path / "rig's log.csv").write_text(DOUBTFUL)

    def run_command(arguments):
        return subprocess.run([sys.executable, "-m", *arguments], cwd=tmp_path, capture_output=True, text=True)

    arguments = ["rigstate", "inspect", "rig's log.csv", "--timezone", "Europe/Oslo"]
    suggested = shlex.split(run_command(arguments).stderr.rpartition("run: ")[2])
    assert suggested[: len(arguments)] == arguments
    assert run_command(suggested).returncode == 0


def test_short_fragments_share_the_units_of_their_directory(tmp_path, log):
    factors = np.array([1, 1, 1, 9.80665, 9.80665, 1, 1, 100, 1])
    headings = ["Time (s)", "DBTM", "DMEA", "BPOS", "HKLD", "SWOB", "RPM", "TQA", "SPPA", "TFLO"]
    for index, rows in enumerate(np.array_split(np.column_stack([log.time - START, log.values / factors]), 30)):
        write_rows(tmp_path / f"{index}.csv", [headings, *rows.astype(str)])
    np.testing.assert_allclose(read_logs(tmp_path)[0].values, log.values)


@pytest.mark.parametrize("channel", [HOOKLOAD, PRESSURE])
def test_spikes_do_not_change_the_inferred_units(tmp_path, log, channel):
    values = log.values.copy()
    values[::150, channel] *= 1000
    spiked = replace(log, values=values)
    assert not check_reading(write_unitless_log(tmp_path / "a.parquet", spiked, FIELD.split()), spiked).misread


@pytest.mark.parametrize("channel", range(len(CHANNELS)))
def test_missing_channel_causes_no_misread(tmp_path, log, channel):
    partial = replace(log, values=np.where(np.arange(len(CHANNELS)) == channel, np.nan, log.values))
    for units in (FIELD, TONNES_AND_BAR):
        assert not check_reading(write_unitless_log(tmp_path / "a.parquet", partial, units.split()), partial).misread


@pytest.mark.slow
def test_real_logs_in_random_unit_mixtures_are_never_misread(tmp_path, real_data):
    rng = np.random.default_rng(16)
    outcomes = [
        check_reading(write_unitless_log(tmp_path / "a.parquet", real_log, draw_mixture(rng)), real_log)
        for real_log in read_real_logs(real_data)
        for _ in range(8)
    ]
    assert len(outcomes) == 18 * 8
    assert [outcome for outcome in outcomes if outcome.misread] == []
    assert np.mean([not outcome.stopped for outcome in outcomes]) >= 0.75
