"""The units that rigs record in, and their conversion factors to the channels' own units."""
# ruff: noqa: RUF001 (Cyrillic spellings)

import math
import re
import unicodedata

from rigstate.filters.drilling.channels import ALL_CHANNELS

FOOT = 0.3048  # m
_INCH = FOOT / 12
_POUND_FORCE = 4.4482216152605e-3  # kN
_TONNE_FORCE = 9.80665  # kN
_PSI = _POUND_FORCE / _INCH**2  # kPa
_GALLON = 3.785411784  # L
_UK_GALLON = 4.54609  # L
_BARREL = 42 * _GALLON
_CUBIC_FOOT = 1000 * FOOT**3  # L

# For each quantity, a conversion factor and then the spellings of its unit. Case, spaces and punctuation are ignored,
# so MN, MPa and Mg always mean mega: no rig records in mN, mPa or mg.
_LENGTH = {
    1.0: "m meter meters metre metres mtr м метр метры 米",
    FOOT: "ft f feet foot ftUS ft[US] фут 英尺",
    1000.0: "km км",
    0.1: "dm",
    0.01: "cm см",
    0.001: "mm мм",
    _INCH: "in inch inches",
    3 * FOOT: "yd",
}
_FORCE = {
    1.0: "kN кН 千牛",
    0.001: "N newton newtons Н",
    0.01: "daN",
    10.0: "kdaN KDN 1000daN 10kN",
    1000.0: "MN",
    _TONNE_FORCE: "t tf kkgf kkg Mg Mgf tonne tonnes tonnef mton mtons mt 1000kgf 1000kg metricton metrictons tonm "
    "т тс тн тонн 吨",
    _TONNE_FORCE / 1000: "kgf kg кг кгс",
    _POUND_FORCE: "lbf lb lbs lbm pounds",
    _POUND_FORCE * 1000: "klbf klb klbs klbm kip kips 1000lbf 1000lb 1000lbs 1000lbm kpounds",
    _POUND_FORCE * 2000: "tonfUS tonUS shortton",
    _POUND_FORCE * 2240: "tonfUK tonUK longton",
}
_ROTATION = {
    1.0: "rpm r/min rev/min c/min 1/min tr/min tr/mn об/мин 1/мин 转/分 转/分钟",
    60.0: "c/s rev/s r/s rps Hz 1/s об/с",
    30 / math.pi: "rad/s",
    1 / 6: "dega/s deg/s",
    1 / 360: "dega/min deg/min",
    1 / 21_600: "dega/h",
}
_TORQUE = {
    1.0: "kN.m m.kN kJ 1000N.m кН.м 千牛米",
    0.001: "N.m m.N J Н.м",
    0.01: "daN.m m.daN",
    10.0: "kdaN.m",
    _TONNE_FORCE: "t.m tf.m kkgf.m т.м тс.м",
    _TONNE_FORCE / 1000: "kgf.m kg.m m.kgf m.kg кг.м кгс.м",
    _POUND_FORCE * _INCH: "lbf.in in.lbf lb.in in.lb in.lbs",
    _POUND_FORCE * FOOT: "ft.lbf ft.lb ft.lbs lbf.ft lb.ft lbs.ft FLB f-p f-b foot.pounds",
    _POUND_FORCE * FOOT * 1000: "kft.lbf kft.lb kft.lbs klbf.ft klb.ft klbs.ft ft.klbf ft.klb ft.klbs KFLB f-kp "
    "kip.ft ft.kip ft.kips 1000ft.lbf 1000ft.lb 1000ft.lbs 1000lbf.ft",
    _POUND_FORCE * FOOT * 2000: "tonfUS.ft",
}
_PRESSURE = {
    1.0: "kPa kPag kPaa kN/m2 кПа 千帕",
    0.001: "Pa N/m2 Па",
    0.1: "hPa mbar",
    1000.0: "MPa MPag N/mm2 МПа 兆帕",
    100.0: "bar bars barg bara бар",
    101.325: "atm атм",
    98.0665: "kgf/cm2 kg/cm2 at кгс/см2 кг/см2 ат",
    _PSI: "psi psig psia lbf/in2",
    _PSI * 1000: "kpsi ksi 1000psi",
    _PSI / 144: "lbf/ft2",
}
_LITRES = {
    1.0: "L dm3 lt ltr liter liters litre litres л 升",
    1000.0: "m3 м3 куб.м 立方米 方",
    _GALLON: "gal galUS USgal gallon gallons",
    _UK_GALLON: "galUK",
    _BARREL: "bbl bbls barrel barrels",
    _CUBIC_FOOT: "ft3",
}
_MINUTES = {1 / 60: "s sec с сек 秒", 1.0: "min m mn мин 分", 60.0: "h hr ч час", 1440.0: "d day сут"}
_FLOW = {1.0: "lpm", 60.0: "lps", _GALLON: "gpm USgpm", _BARREL: "bpm", _BARREL / 60: "bph"}
_VOLUME = {litres / 1000: spellings for litres, spellings in _LITRES.items()}
_PERCENT = {1.0: "% percent pct %flow"}

_CHANNEL_UNITS = (  # metric, field, SI
    ("m", "ft", "m"),
    ("m", "ft", "m"),
    ("m", "ft", "m"),
    ("kN", "klbf", "N"),
    ("kN", "klbf", "N"),
    ("rpm", "rpm", "rev/s"),
    ("kN.m", "kft.lbf", "N.m"),
    ("kPa", "psi", "Pa"),
    ("L/min", "gal/min", "m3/s"),
    ("m3", "bbl", "m3"),
    ("L/min", "gal/min", "m3/s"),
    ("%", "%", "%"),
)
SYSTEMS = {
    system: dict(zip(ALL_CHANNELS, units, strict=True))
    for system, units in zip(("metric", "field", "si"), zip(*_CHANNEL_UNITS, strict=True), strict=True)
}
"""Each channel's unit in each system. The metric ones are the channels' own."""


def get_unit_factor(channel: str, unit: str) -> float | None:
    """Return the factor that converts `unit` to the unit of `channel`; None if `unit` measures another quantity."""
    return _FACTORS[channel].get(_normalize_unit(unit))


def get_system_factor(channel: str, system: str) -> float:
    """Return the factor of the unit of `channel` in `system`, a key of `SYSTEMS`. Divide by it to display a value."""
    return _FACTORS[channel][_normalize_unit(SYSTEMS[system][channel])]


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit of any channel."""
    return _normalize_unit(text) in _ALL_UNITS


def _normalize_unit(unit: str) -> str:
    return re.sub(r"per|[^\w%\ufffd]|_", "", unicodedata.normalize("NFKC", unit).lower())


def _index_spellings(quantity: dict[float, str]) -> dict[str, float]:
    return {_normalize_unit(unit): factor for factor, spellings in quantity.items() for unit in spellings.split()}


def _index_flow_spellings() -> dict[str, float]:
    """Return the abbreviations in `_FLOW`, and every volume over every duration."""
    volumes, durations = _index_spellings(_LITRES).items(), _index_spellings(_MINUTES).items()
    ratios = {volume + duration: litres / minutes for volume, litres in volumes for duration, minutes in durations}
    return ratios | _index_spellings(_FLOW)


def _index_factors() -> dict[str, dict[str, float]]:
    length, force, rotation, torque, pressure, volume, percent = map(
        _index_spellings, (_LENGTH, _FORCE, _ROTATION, _TORQUE, _PRESSURE, _VOLUME, _PERCENT)
    )
    flow = _index_flow_spellings()
    factors = (length, length, length, force, force, rotation, torque, pressure, flow, volume, flow, percent)
    return dict(zip(ALL_CHANNELS, factors, strict=True))


_FACTORS = _index_factors()
_ALL_UNITS = frozenset().union(*_FACTORS.values())
