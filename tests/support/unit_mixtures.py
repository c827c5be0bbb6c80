"""Writes logs with no units stated, in random mixtures of units, and checks how they are read."""

import shlex
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from rigstate.core.arrow import from_seconds
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import PRESSURE
from rigstate.replay.readers import ReadOptions, read_logs

HEADINGS = ("DBTM", "DMEA", "BPOS", "HKLD", "SWOB", "RPM", "TQA", "SPPA", "TFLO")
TOLERANCE = 0.03  # tonnes and kdaN differ by 2%, which no reading can show

# Factors are stated here independently of the product's.
LENGTHS = {"m": 1, "ft": 0.3048}
FORCES = {"kN": 1, "t": 9.80665, "kdaN": 10, "klbf": 4.448222, "lbf": 4.448222e-3, "N": 1e-3}
ROTATIONS = {"rpm": 1, "rev/s": 60}
TORQUES = {"kN.m": 1, "N.m": 1e-3, "kft.lbf": 1.355818, "ft.lbf": 1.355818e-3}
PRESSURES = {"kPa": 1, "bar": 100, "MPa": 1000, "psi": 6.894757, "Pa": 1e-3}
FLOWS = {"L/min": 1, "gal/min": 3.785412, "m3/min": 1000, "L/s": 60, "m3/s": 60_000}
FACTORS = LENGTHS | FORCES | ROTATIONS | TORQUES | PRESSURES | FLOWS


class Outcome(NamedTuple):
    """How a log was read."""

    stopped: bool
    misread: list[str]  # headings; after a stop, with the suggested command as it stands


def draw_mixture(rng):
    """Draw each quantity's unit independently. Torque is in pounds if loads are, and only SI logs have rev/s."""
    length, force, pressure, flow = (str(rng.choice(list(units))) for units in (LENGTHS, FORCES, PRESSURES, FLOWS))
    torques = ["kft.lbf", "ft.lbf"] if "lbf" in force else ["N.m"] if force == "N" else ["kN.m"]
    rotation = str(rng.choice(list(ROTATIONS))) if force == "N" else "rpm"
    return length, length, length, force, force, rotation, str(rng.choice(torques)), pressure, flow


def write_unitless_log(path, log, units):
    """Write `log` to the Parquet file `path` in `units`, under headings that do not state them."""
    values = log.values / [FACTORS[unit] for unit in units]
    columns = {"TIME": from_seconds(log.time), **dict(zip(HEADINGS, values.T, strict=True))}
    parquet.write_table(pa.table(columns), path, compression="none", use_dictionary=False)
    return path


def get_suggested_map(error):
    """Return the --map entries of the command that `error` ends with."""
    words = shlex.split(str(error).rpartition("run: ")[2])
    return tuple(words[index + 1] for index, word in enumerate(words) if word == "--map")


def check_reading(path, expected, system=None):
    """Read `path` with `--units system`, follow any suggested command, and compare with the log `expected`."""
    options, stopped = ReadOptions(units=system), False
    try:
        (log,) = read_logs(path, options)
    except RigstateError as error:
        (log,), stopped = read_logs(path, replace(options, map=get_suggested_map(error))), True
    is_right = np.isclose(log.values, expected.values, rtol=TOLERANCE, atol=1e-9, equal_nan=True)
    is_null_code = np.isnan(log.values) & (expected.values < 0)  # as -0.999 kN is when it is written in N
    is_right = (is_right | is_null_code).all(axis=0)
    return Outcome(stopped, [heading for heading, right in zip(HEADINGS, is_right, strict=True) if not right])


def read_real_logs(data_directory):
    """Yield the Volve and section logs, with the pressure of F-12_4s restored.

    That sensor reads ten times too low, which no reader can tell from another unit: in bar, it is the truth in MPa.
    """
    for path in sorted([*data_directory.glob("volve/*.parquet"), *data_directory.glob("sections/*.parquet")]):
        (log,) = read_logs(path)
        if path.stem == "F-12_4s":
            log.values[:, PRESSURE] *= 10
        yield log
