"""Writes the morning report that the console offers, from the daemon's archive."""

from datetime import date, datetime, time, tzinfo

from rigstate.api.model_files import load_model
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.tours import Calendar
from rigstate.filters.drilling.warnings import parse_warning_settings
from rigstate.monitor.settings import Settings
from rigstate.monitor.storage.rig_frames import read_rig_frames

# The detectors learn their baselines from the days before, and hindsight needs the hours after.
_CONTEXT_BEFORE_S, _CONTEXT_AFTER_S = 7 * 86400, 30 * 3600


def render_console_report(settings: Settings, rig: str, day: date, zone: tzinfo, unit_system: str) -> str:
    """Return the HTML of the morning report of `rig` for `day` in `zone`, in `unit_system`.

    `settings` are the daemon's, and give the data directory, the model and the warnings' sensitivities.
    """
    from rigstate.replay.display import DisplayOptions
    from rigstate.replay.report.morning import render_morning_report

    start = datetime.combine(day, time(), zone).timestamp()
    log = read_rig_frames(settings.data, rig, start - _CONTEXT_BEFORE_S, start + _CONTEXT_AFTER_S, ALL_CHANNELS, ())
    display = DisplayOptions(unit_system, Calendar(zone))
    return render_morning_report(log, load_model(settings.model), day, parse_warning_settings(settings.warn), display)
