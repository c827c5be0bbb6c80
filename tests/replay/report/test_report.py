"""The full report in a real browser, whose own time zone must not matter."""

import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from rigstate.filters.drilling.channels import FLOW, HOOKLOAD, ROTARY_SPEED
from rigstate.filters.drilling.tours import Calendar
from rigstate.replay.display import DisplayOptions
from rigstate.replay.report.full import write_report
from tests.support.operation_scripts import script_two_sections
from tests.support.report_pages import (
    PHONE,
    get_caption,
    get_tracks,
    locate_fraction,
    open_report,
    print_pages,
    read_table,
    read_tooltip,
)
from tests.support.scripted_analyses import DRILLED_STAND, DRILLING_DAY, analyze_operations, replay_log, simulate_log
from tests.support.scripted_predictions import START, analyze_script, drill, slips, stand, work

METRIC, OSLO = DisplayOptions(), DisplayOptions(calendar=Calendar(ZoneInfo("Europe/Oslo")))


@pytest.fixture
def show_report(browser, tmp_path):
    def show_report(analyses, display=METRIC, failures=(), **context_options):
        write_report(tmp_path / "report.html", analyses, display, "", failures)
        return stack.enter_context(open_report(browser, tmp_path / "report.html", **context_options))

    with ExitStack() as stack:
        yield show_report


@pytest.fixture(scope="module")
def day():
    return analyze_script(DRILLING_DAY)


@pytest.fixture(scope="module")
def troubled():
    return replay_log(simulate_log(has_trouble=True))


def get_section(page, heading):
    return page.locator(f"section:has(> h2:text-is('{heading}'))").first


def test_report_uses_field_units_and_local_time(show_report, day):
    page = show_report([day], OSLO._replace(unit_system="field"))
    expect(get_caption(page)).to_contain_text("2023-11-14 23:13:20 to")
    assert read_tooltip(page, 0.02)["Hookload"] == "269.8 klbf"
    text = page.inner_text("body")
    assert all(part in text for part in ("Hookload (klbf)", "1,841 ft", "5.3 min", "No data for 1.0 h from"))


def test_tooltip_has_every_channel_with_its_unit(show_report):
    log = simulate_log()
    log.values[:, FLOW], log.values[:, ROTARY_SPEED] = 2078.2, 21.04
    tooltip = read_tooltip(show_report([replay_log(log)], DisplayOptions("field")), 0.5)
    assert (tooltip["Flow in"], tooltip["Rotary speed"]) == ("549 gal/min", "21 rpm")
    assert re.fullmatch(r"[\d,]+ psi", tooltip["Standpipe pressure"])
    assert re.fullmatch(r"-?\d+\.\d kft.lbf", tooltip["Torque"])
    assert {"Operation", "Activity", "Bit depth", "Hole depth", "Block position", "Weight on bit"} < tooltip.keys()


@pytest.fixture(scope="module")
def blanked():
    """Hookload is blank from 07:10 to 07:50, which is the middle of the log."""
    log = simulate_log()
    log.values[np.abs(log.time - log.time[0] - 5400) <= 1200, HOOKLOAD] = np.nan
    return replay_log(log)


def test_blank_channel_has_a_break_and_no_value(show_report, blanked):
    page = show_report([blanked])
    tooltip = read_tooltip(page, 0.5)
    assert tooltip["Hookload"] == "no data" and tooltip["Torque"] != "no data"
    paths = [page.locator(f"[data-title={name}] .trace").get_attribute("d") for name in ("Hookload", "Torque")]
    assert [path.count("M") for path in paths] == [2, 1]


def test_data_fault_is_linked_from_the_top_and_leads_to_the_tracks(show_report, blanked):
    page = show_report([blanked])
    page.get_by_role("link", name=re.compile(r"Data quality \(\d notes?\)")).click()
    expect(get_section(page, "Data quality")).to_be_in_viewport()
    get_section(page, "Data quality").locator("li", has_text="Hookload is missing").get_by_role("link").click()
    expect(get_caption(page)).to_have_text(re.compile("2026-03-01 07:0.* to 2026-03-01 07:59"))
    expect(page.locator(".band").first).to_be_in_viewport()


def test_month_draws_few_points_and_zooms_by_dragging(show_report, tmp_path):
    page = show_report([analyze_script(DRILLED_STAND * 720, step=5)])
    hookload = get_tracks(page).locator("[data-title=Hookload] .trace")
    whole_range = get_caption(page).inner_text()
    assert (tmp_path / "report.html").stat().st_size < 3e6
    assert hookload.get_attribute("d").count("L") < 2 * page.viewport_size["width"]

    for _ in range(2):
        page.mouse.move(*locate_fraction(page, 0.5))
        page.mouse.down()
        page.mouse.move(*locate_fraction(page, 0.55))
        page.mouse.up()
    start, end = map(datetime.fromisoformat, get_caption(page).inner_text().removesuffix(" UTC").split(" to "))
    assert (end - start).total_seconds() == pytest.approx(30 * 86400 * 0.05**2, rel=0.05)

    page.mouse.dblclick(*locate_fraction(page, 0.5))
    expect(get_caption(page)).to_have_text(whole_range)


def test_connection_row_leads_to_the_tracks(show_report, day):
    page = show_report([day])
    page.get_by_text("Each connection").click()
    get_section(page, "Connections").get_by_role("link", name="2023-11-14 23:08").click()
    expect(get_caption(page)).to_have_text("2023-11-14 23:03:00 to 2023-11-14 23:18:20 UTC")


def test_connection_bar_leads_to_the_tracks_across_a_clock_change(show_report):
    delay = datetime.fromisoformat("2026-03-29T00:30Z").timestamp() - START
    page = show_report([analyze_script(DRILLING_DAY, delay=delay)], OSLO)
    expect(get_caption(page)).to_have_text(re.compile(r"2026-03-29 01:30:00 .*UTC\+01:00"))
    get_section(page, "Connections").locator(".series.bar").first.click(position={"x": 5, "y": 5})
    expect(get_caption(page)).to_have_text(re.compile(r"2026-03-29 03:19:40 .*UTC\+02:00"))


def test_each_tour_has_its_tripping_speed(show_report):
    script = [work(5200), *stand(-30, 60, 60) * 10, *stand(-30, 60, 120) * 10, slips(60)]  # midnight is between them
    page = show_report([analyze_script(script)])
    rows = read_table(page.locator("details", has_text="Tripping in each tour"))
    assert [(row[0], row[5], row[6]) for row in rows] == [
        ("2023-11-14 12:00-00:00", "900", "1,800"),
        ("2023-11-15 00:00-12:00", "600", "900"),
    ]


def test_warnings_are_listed_and_marked_on_the_tracks(show_report, troubled):
    page, warnings = show_report([troubled]), troubled.events.warnings
    messages = [row[3] for row in read_table(get_section(page, "Warnings"))]
    assert len(messages) == get_tracks(page).locator(".mark").count() == len(warnings) > 0
    fraction = (warnings["start"][0] - troubled.span.start) / (troubled.span.end - troubled.span.start)
    assert messages[0] in read_tooltip(page, fraction)["headings"]


def test_torque_and_drag_has_a_point_for_each_pick_up_weight(show_report, troubled):
    path = get_section(show_report([troubled]), "Torque and drag").locator(".series.up").get_attribute("d")
    assert path.count("M") == np.isfinite(troubled.events.weights["pick_up_kn"]).sum() > 0


def test_sections_are_compared_with_days_against_depth(show_report):
    section = get_section(show_report([analyze_operations(script_two_sections())]), "Wells and sections")
    assert [row[1:4] for row in read_table(section)] == [["1", "1", "Start of data"], ["1", "2", "Casing"]]
    assert section.locator(".series.line").get_attribute("d").count("L") > 5


@pytest.fixture(scope="module")
def fleet(day):
    slow = analyze_script([drill(3280, 14), slips(600)] * 3 + [drill(600, 1)], "slow")
    return [replace(day, rig="fast"), analyze_script([work(600)], "idle"), slow]


def test_fleet_table_sorts_by_number_with_missing_values_last(show_report, fleet):
    section = get_section(show_report(fleet), "Drilling and invisible lost time")
    for expected in (["slow", "fast", "idle"], ["fast", "slow", "idle"]):
        section.get_by_text("On bottom").click()
        assert [row[0] for row in read_table(section)] == expected


def test_rig_name_leads_to_its_section_and_back(show_report, fleet):
    page = show_report(fleet)
    page.get_by_role("link", name="slow").first.click()
    expect(page.locator("#rig-2 .tiles")).to_be_in_viewport()
    expect(get_caption(page)).to_contain_text("to 2023-11-15 01:37:20")
    page.get_by_role("link", name="Back to the fleet").first.click()
    expect(page.locator("#fleet")).to_be_in_viewport()


def test_rig_names_and_failures_stay_text(show_report, day):
    name = '</script><img src="x">R&D {0}'
    page = show_report([replace(day, rig=name), analyze_script([work(600)], "idle")], failures=["<u>cut</u>.csv"])
    assert read_table(get_section(page, "Connections"))[0][:5] == [name, "20", "5.3", "5.3", "5.3"]
    assert name in get_section(page, "Days against depth").locator(".chart-legend").inner_text()
    assert "<u>cut</u>.csv" in page.inner_text("body") and not page.locator("img, u").count()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_printed_tracks_are_whole_on_the_first_page(show_report, find_program, troubled, paper):
    page = show_report([troubled])
    get_tracks(page)
    first_page = print_pages(page, paper, find_program("pdftotext"))[0]
    assert re.search(r"06:00 +06:30 +07:00 +07:30 +08:00 +08:30", first_page)
    assert "Bit depth (m)" in first_page and "Flow in (L/min)" in first_page and "Reset" not in first_page


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_printed_fleet_has_every_rig_and_folded_table(show_report, find_program, fleet, paper):
    page = show_report(fleet)
    text = "".join(print_pages(page, paper, find_program("pdftotext")))
    assert text.count("Hookload (kN)") == len(fleet)
    assert len(re.findall(r"0\.8 +3\.3 +1\.2 +5\.3 +0\.0\n", text)) == 20  # each connection, to its last column
    assert not page.locator("details[open]").count()


def test_phone_shows_every_cell_and_legend_within_the_screen(show_report, troubled, day):
    page = show_report([troubled, day], **PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(block => block.open = true)")
    get_tracks(page)
    list_clipped = """() => [...document.querySelectorAll('td, .chart-legend span, .chart-toolbar, .x-tick')]
        .filter(item => item.getBoundingClientRect().right > 390
            || item.matches('td') && item.scrollWidth > item.clientWidth)
        .map(item => item.textContent)"""
    page.wait_for_function(f"!({list_clipped})().length && document.querySelector('.cards')")
    legends, toolbar = (
        page.locator(selector).first.bounding_box() for selector in (".chart-header > div", ".chart-toolbar")
    )
    assert toolbar["y"] >= legends["y"] + legends["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_swipe_over_the_tracks_scrolls_and_does_not_zoom(show_report, troubled):
    page = show_report([troubled], **PHONE)
    x, y = locate_fraction(page, 0.5)
    whole_range, scroll_y = get_caption(page).inner_text(), page.evaluate("scrollY")
    session = page.context.new_cdp_session(page)
    session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [{"x": x, "y": y + 400}]})
    for step in range(1, 11):
        point = {"x": x + 4 * step, "y": y + 400 - 30 * step}
        session.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY > {scroll_y} + 100")
    assert get_caption(page).inner_text() == whole_range
