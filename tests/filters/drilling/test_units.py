import pytest

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.units import get_system_factor, get_unit_factor


@pytest.mark.parametrize(
    ("channel", "spellings", "factor"),
    [
        ("bit_depth_m", "feet ft F", 0.3048),
        ("hookload_kn", "klbs klb klbf", 4.448222),
        ("hookload_kn", "kDaN KDN", 10),
        ("weight_on_bit_kn", "kkgf Mgf t", 9.80665),
        ("torque_knm", "kft_lb kft.lbf kft-lb KFLB f-kp", 1.355818),
        ("torque_knm", "kN.m KNM kN·m", 1),
        ("torque_knm", "daN.m", 0.01),
        ("standpipe_pressure_kpa", "psi psig", 6.894757),
        ("standpipe_pressure_kpa", "MPa", 1000),
        ("flow_in_lpm", "gpm gal_per_min galUS/min", 3.785412),
        ("flow_in_lpm", "L/s", 60),
        ("flow_in_lpm", "m³/min m3_per_min", 1000),
        ("flow_in_lpm", "m3/d", 0.6944444),
        ("flow_in_lpm", "bbl/d", 0.1104078),
        ("flow_in_lpm", "bbl/hr bbl/h", 2.649788),
        ("flow_out_lpm", "L/h", 1 / 60),
        ("rotary_speed_rpm", "dega/s", 1 / 6),
        ("hookload_kn", "MN", 1000),
        ("hookload_kn", "Mg", 9.80665),
        ("standpipe_pressure_kpa", "N/m2 Pa", 0.001),
        ("torque_knm", "lbf.in", 1.1298483e-4),
        ("pit_volume_m3", "bbl bbls", 0.1589873),
    ],
)
def test_spellings_give_the_same_factor(channel, spellings, factor):
    assert [get_unit_factor(channel, unit) for unit in spellings.split()] == pytest.approx(
        [factor] * len(spellings.split())
    )


def test_invalid_or_ambiguous_unit_has_no_factor():
    assert {
        get_unit_factor("hookload_kn", "ton"),
        get_unit_factor("flow_in_lpm", "%"),
        get_unit_factor("bit_depth_m", "m/h"),
    } == {None}


def test_metric_factors_are_one():
    assert {get_system_factor(channel, "metric") for channel in ALL_CHANNELS} == {1}
