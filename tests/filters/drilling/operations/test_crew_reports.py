"""The time log against the daily reports of real crews."""

import pandas as pd
import pytest

from rigstate.api.model_files import load_model
from rigstate.filters.classifier import classify
from rigstate.filters.drilling.operations import OPERATIONS, SECTION_ORIGINS, find_sections
from rigstate.replay.readers import read_logs
from tests.support.crew_reports import (
    SECTIONS,
    compare_with_report,
    compute_max_entries_per_day,
    compute_time_log,
    get_dominant_operation,
    read_forge_day,
    read_report,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def time_logs(real_data):
    logs = {name: read_logs(real_data / "sections" / f"{name}.parquet")[0] for name in SECTIONS}
    return {name: compute_time_log(log, classify(load_model(), log)) for name, log in logs.items()}


def test_time_log_agrees_with_92_percent_of_report_entries(time_logs, real_data):
    entries = pd.concat(
        compare_with_report(time_log, read_report(real_data / "sections" / f"{name}.report.csv"))
        for name, time_log in time_logs.items()
    )
    assert len(entries) == 122
    assert (entries.operation == entries.predicted).mean() >= 0.92


def test_no_day_has_over_20_entries(time_logs):
    assert max(map(compute_max_entries_per_day, time_logs.values())) <= 20


def test_casing_is_found_only_in_section_that_ran_it(time_logs):
    has_casing = {name: OPERATIONS.index("running_casing") in log["operation"] for name, log in time_logs.items()}
    assert has_casing == {"F-10_17in": True, "F-15A_8in": False, "F-1A_8in": False}
    origins = find_sections(time_logs["F-10_17in"])["origin"]
    assert [SECTION_ORIGINS[code] for code in origins] == ["start_of_data", "casing"]


def test_forge_day_matches_its_report(real_data):
    log, report = read_forge_day(real_data)
    time_log = compute_time_log(log, classify(load_model(), log))
    predicted = [get_dominant_operation(time_log, row.start, row.end) for row in report.itertuples()]
    assert predicted == report.operation.tolist()
    assert len(time_log) <= 20
