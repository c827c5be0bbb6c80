"""Runs the warning stage over whole logs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.filters.drilling.warnings import WARNING_KINDS, WARNINGS, make_warning_stages, parse_warning_settings
from rigstate.filters.predictions import Predictions
from rigstate.filters.sensor_log import SensorLog
from rigstate.filters.stages import StageResults, run_stages

_load_default_model = cache(load_model)


def classify_live(log: SensorLog) -> Predictions:
    """Return the default model's live predictions for `log`."""
    return classify(_load_default_model(), replace(log, values=log.select(CHANNELS), columns=CHANNELS), live=True)


def run_warning_stages(
    log: SensorLog, predictions: Predictions | None = None, settings: Sequence[str] = ()
) -> StageResults:
    """Run the stage over `log` with the `--warn` entries `settings`. `predictions` default to the live ones."""
    return run_stages(make_warning_stages(parse_warning_settings(settings)), log, predictions or classify_live(log))


def detect_warnings(log: SensorLog, predictions: Predictions | None = None, settings: Sequence[str] = ()) -> np.ndarray:
    """As `run_warning_stages`, but return only the records of `WARNINGS`."""
    return run_warning_stages(log, predictions, settings).events[WARNINGS]


def is_kind(warnings: np.ndarray, *kinds: str) -> np.ndarray:
    """Return which of `warnings` are of any of `kinds`."""
    return np.isin(warnings["kind"], [WARNING_KINDS.index(kind) for kind in kinds])


def list_kinds(warnings: np.ndarray) -> list[str]:
    """Return the kind of each of `warnings`."""
    return [WARNING_KINDS[kind] for kind in warnings["kind"]]


def drop_channels(log: SensorLog, *names: str) -> SensorLog:
    """Return `log` with no values of the channels `names`."""
    return replace(log, values=np.where(np.isin(log.columns, names), np.nan, log.values))
