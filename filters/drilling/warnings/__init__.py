"""Warnings of hole trouble: each channel is predicted given what the rig is doing, and the residual is tested."""

from rigstate.filters.drilling.warnings.event_types import TIGHT_SPOTS, WARNINGS, WEIGHTS
from rigstate.filters.drilling.warnings.kinds import SEVERITIES, WARNING_KINDS
from rigstate.filters.drilling.warnings.settings import WarningSettings, parse_warning_settings
from rigstate.filters.drilling.warnings.stage import (
    get_active_warnings,
    list_inactive_detectors,
    make_warning_stages,
)

__all__ = [
    "SEVERITIES",
    "TIGHT_SPOTS",
    "WARNINGS",
    "WARNING_KINDS",
    "WEIGHTS",
    "WarningSettings",
    "get_active_warnings",
    "list_inactive_detectors",
    "make_warning_stages",
    "parse_warning_settings",
]
