"""The morning report, on screen and on paper."""

from datetime import date, time
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from rigstate.api.model_files import load_model
from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import SLIDE_DRILLING
from rigstate.filters.drilling.tours import Calendar
from rigstate.filters.drilling.warnings import WarningSettings, parse_warning_settings
from rigstate.replay.analysis import TimeWindow
from rigstate.replay.display import DisplayOptions
from rigstate.replay.job import find_day_window
from rigstate.replay.report.morning import render_morning_report, write_morning_report
from tests.support.report_pages import PHONE, open_report, print_pages, read_table
from tests.support.scripted_analyses import simulate_log
from tests.support.scripted_predictions import START, analyze_script, connect, drill

MIDNIGHT = START + 6400
DAY = TimeWindow(MIDNIGHT, MIDNIGHT + 86400)
TWO_STANDS = [drill(3280, 28), *connect(), drill(3280, 14, SLIDE_DRILLING), *connect()]  # two hours
JOINT = [drill(580, 9), *connect()]  # a quarter of an hour


def write_day(directory, *analyses):
    write_morning_report(directory / "morning.html", analyses, DisplayOptions(), "")
    return directory / "morning.html"


def test_day_has_its_own_depths_and_footage_by_mode(browser, tmp_path):
    analysis = analyze_script([drill(6400, 50), *TWO_STANDS * 14], window=DAY)
    with open_report(browser, write_day(tmp_path, analysis)) as page:
        assert page.locator(".tile strong").all_inner_texts() == ["1,050 m", "1,554 m", "504 m", "24", "0"]
        assert read_table(page.locator("section", has_text="Totals"))[:2] == [
            ["Rotary", "336.0", "10.9", "30.7"],
            ["Slide", "168.0", "10.9", "15.4"],
        ]
        assert read_table(page.locator("section", has_text="Time log")) == [
            ["00:00", "00:00", "24.00", "Drilling", "1,050", "1,554", "504.0"]
        ]


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("context_options", [{}, PHONE], ids=["desktop", "phone"])
def test_day_of_96_connections_prints_on_two_pages(browser, find_program, tmp_path, paper, context_options):
    path = write_day(tmp_path, analyze_script(JOINT * 110, window=DAY))
    with open_report(browser, path, **context_options) as page:
        first_page, second_page = print_pages(page, paper, find_program("pdftotext"))
    assert "Time log" in first_page and "Whole day" in first_page
    assert second_page.count(" 5.3 ") == 96 and "advisory" in second_page


def test_each_rig_gets_two_pages_of_its_latest_day(browser, find_program, tmp_path):
    earlier = analyze_script(TWO_STANDS, "A", window=TimeWindow(end=MIDNIGHT))
    later = [analyze_script(TWO_STANDS * 2, rig, window=DAY) for rig in "AB"]
    with open_report(browser, write_day(tmp_path, *later, earlier)) as page:
        pages = print_pages(page, "A4", find_program("pdftotext"))
    assert [text.strip().splitlines()[0] for text in pages] == [f"{rig} · Morning report, 2023-11-15" for rig in "AABB"]


@pytest.mark.parametrize(("settings", "has_pack_off"), [([], True), (["pack_off=off"], False)])
def test_report_of_a_log_follows_the_warning_settings(settings, has_pack_off):
    log = simulate_log(has_trouble=True)
    html = render_morning_report(
        log, load_model(), date(2026, 3, 1), parse_warning_settings(settings), DisplayOptions()
    )
    assert ("Pack-off at" in html) == has_pack_off


@pytest.mark.parametrize("rows", [slice(0), slice(None)])
def test_day_without_frames_is_rejected(rows):
    with pytest.raises(RigstateError, match="no frame on 2026-03-05"):
        render_morning_report(
            simulate_log().rows(rows), load_model(), date(2026, 3, 5), WarningSettings(), DisplayOptions()
        )


@pytest.mark.parametrize(("hours", "expected_day"), [(3, 0), (24, 0), (30, 0), (47.5, 1), (50, 1)])
def test_default_day_is_the_last_complete_one(hours, expected_day):
    window = find_day_window(MIDNIGHT + np.arange(0, hours * 3600, 60.0), None, Calendar())
    assert window.start == MIDNIGHT + expected_day * 86400


def test_day_follows_the_tour_start_and_a_clock_change():
    calendar = Calendar(ZoneInfo("Europe/Oslo"), time(6))
    window = find_day_window(np.arange(1.77e9, 1.78e9, 3600), date(2026, 3, 28), calendar)
    assert (calendar.to_local_time(window.start).hour, window.end - window.start) == (6, 23 * 3600)


def test_charts_are_drawn_before_the_load_event(browser, tmp_path):
    page = browser.new_page()
    page.add_init_script("addEventListener('load', () => window.wasReady = document.body.classList.contains('ready'))")
    page.goto(write_day(tmp_path, analyze_script(TWO_STANDS * 2, window=DAY)).as_uri())
    assert page.evaluate("window.wasReady")
