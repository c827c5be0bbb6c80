"""The console in a real browser, against a real daemon."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.replay.readers import read_logs
from tests.support.daemon_clients import connect_client, encode_messages, reserve_endpoint, simulate_rig_log
from tests.support.daemon_process import DaemonProcess

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)

STUCK_AT = datetime(2013, 8, 22, 20, 2, tzinfo=UTC).timestamp()
MARKUP_NAME = '<img src=x onerror="alert(1)"> & #1'


@pytest.fixture(scope="module")
def section(real_data):
    """The messages of a real section until half an hour before its pipe stuck, and those from then until after."""
    [log] = read_logs(real_data / "sections/F-1A_8in.parquet", columns=ALL_CHANNELS)
    log = replace(log.rows((log.time > STUCK_AT - 10 * 3600) & (log.time < STUCK_AT + 600)), rig="F-1A")
    messages, split = encode_messages(log), log.time.searchsorted(STUCK_AT - 1800)
    return messages[:split], messages[split:]


@pytest.fixture(scope="module")
def fed_daemon(tmp_path_factory, section):
    with (
        DaemonProcess(tmp_path_factory.mktemp("console"), "--stale-after", 3600) as daemon,
        connect_client(daemon) as client,
    ):
        for name in ("Albatross", MARKUP_NAME):
            client.exchange(encode_messages(simulate_rig_log(name)))
        client.exchange(section[0] + section[1])
        yield daemon


@pytest.fixture
def page(browser):
    """At the end, the page must have raised no error, and requested nothing from another host."""
    page, problems = browser.new_page(timezone_id="America/Chicago"), []
    page.set_default_timeout(120_000)
    page.on("pageerror", problems.append)
    page.on("dialog", problems.append)
    page.on("request", lambda request: "http://127.0.0.1:" in request.url or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


def test_warning_appears_without_a_reload(tmp_path, page, section):
    with DaemonProcess(tmp_path) as daemon, connect_client(daemon) as client:
        client.exchange(section[0])
        page.goto(daemon.http)
        expect(page.locator("tbody tr")).to_contain_text("F-1A")
        expect(page.locator("tbody tr")).not_to_contain_text("Stuck pipe")
        client.exchange(section[1])
        expect(page.locator("tbody tr")).to_contain_text("Stuck pipe at 2,600 m")


def test_stopped_feed_turns_stale(tmp_path, page, section):
    with DaemonProcess(tmp_path, "--stale-after", 2) as daemon, connect_client(daemon) as client:
        page.goto(daemon.http)
        expect(page.locator("#fleet-table")).to_contain_text("No rig has sent a frame yet")
        client.exchange(section[0][:100])
        expect(page.locator("tbody tr.stale")).to_contain_text("Stale")
        page.click("text=F-1A")
        expect(page.locator("#rig-stale")).to_contain_text("Stale: no data for")


def test_lost_daemon_is_shown_and_a_restarted_one_is_picked_up(tmp_path, page, section):
    address = reserve_endpoint().removeprefix("tcp://")
    with DaemonProcess(tmp_path, "--metrics", address) as daemon, connect_client(daemon) as client:
        client.exchange(section[0])
        page.goto(f"{daemon.http}/#rig=F-1A")
        expect(page.locator("#rig-tiles")).to_contain_text("19:31")
    expect(page.locator("#banner")).to_contain_text("No contact with the daemon")
    with DaemonProcess(tmp_path, "--metrics", address) as daemon, connect_client(daemon) as client:
        client.exchange(section[1])
        expect(page.locator("#active-warnings")).to_contain_text("Stuck pipe")
        expect(page.locator("#banner")).to_be_hidden()
        expect(page.locator(".chart-caption")).to_contain_text("20:11")


def test_fleet_lists_trouble_first_and_names_stay_text(page, fed_daemon):
    page.goto(fed_daemon.http)
    expect(page.locator("tbody a")).to_have_text(["F-1A", MARKUP_NAME, "Albatross"])
    page.locator("tbody a").nth(1).click()
    expect(page.locator("#rig-name")).to_have_text(MARKUP_NAME)
    expect(page.locator("#connections tbody tr").first).to_be_visible()


def test_search_filters_the_fleet(page, fed_daemon):
    page.goto(fed_daemon.http)
    page.fill("#search", "ALBA")
    expect(page.locator("tbody a")).to_have_text(["Albatross"])


def test_rig_page_shows_every_channel_and_the_time_log(page, fed_daemon):
    page.goto(f"{fed_daemon.http}/#rig=F-1A")
    expect(page.locator("#tracks .panel-title")).to_have_count(10)
    expect(page.locator("#time-log")).to_contain_text("Circulating")


def test_warning_row_has_its_expected_range_and_leads_to_the_tracks(page, fed_daemon):
    page.goto(f"{fed_daemon.http}/#rig=F-1A")
    row = page.locator("#warnings tbody tr", has_text="Stuck pipe")
    expect(row.locator("td").last).to_contain_text(" to ")
    row.click()
    expect(page.locator(".chart-caption")).to_contain_text("2013-08-22 19:5")


def test_units_and_time_zone_can_be_chosen(page, fed_daemon):
    page.goto(f"{fed_daemon.http}/#rig=F-1A")
    page.select_option("#units", "field")
    page.select_option("#zone", "America/Chicago")
    expect(page.locator("#active-warnings")).to_contain_text("Stuck pipe at 8,530 ft")
    expect(page.locator("#rig-tiles")).to_contain_text("15:11")


def test_morning_report_downloads(page, fed_daemon):
    page.goto(f"{fed_daemon.http}/#rig=F-1A")
    expect(page.locator("#report-day")).to_have_value("2013-08-22")
    with page.expect_download() as download:
        page.click("text=Download morning report")
    assert "Stuck pipe at 2,600 m" in download.value.path().read_text()


@pytest.mark.parametrize("fragment", ["", "rig=F-1A"])
def test_page_fits_a_phone(page, fed_daemon, fragment):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{fed_daemon.http}/#{fragment}")
    expect(page.locator("main:visible .badge.high").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
