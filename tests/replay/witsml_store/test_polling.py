"""Each row of a store becomes one frame, in order, whatever the store's quirks."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rigstate.core.errors import RigstateError
from rigstate.replay.readers import ReadOptions
from tests.support.daemon_clients import wait_until
from tests.support.witsml_polling import START, assert_next_frames, make_stored_log, open_frames
from tests.support.witsml_store import CURVES, NAMESPACES, PAGING_QUIRKS, QUIRKS, WitsmlStore, make_fault, make_response


def change_store_while_polling(store, change, frames, log, rows):
    """Call `change` once the client has polled in vain, and check that it then yields the `rows` of `log`."""
    request_count = len(store.requests)
    with ThreadPoolExecutor(1) as executor:
        reading = executor.submit(assert_next_frames, frames, log, rows)
        wait_until(lambda: len(store.requests) > request_count + 8 or reading.done())
        change()
        reading.result()


@pytest.mark.parametrize("version", NAMESPACES)
@pytest.mark.parametrize("quirks", [(), *zip(QUIRKS), PAGING_QUIRKS], ids=str)
def test_growing_log_is_read_once_in_order(version, quirks):
    log = make_stored_log(120)
    log.values[20:70, 3], log.row_count = np.nan, 100
    with WitsmlStore([log], version, quirks, max_rows=17) as store:
        frames = open_frames(store, max_hold_s=0.05)
        assert_next_frames(frames, log, slice(100))
        for row_count in (101, 120):
            rows, log.row_count = slice(log.row_count, row_count), row_count
            assert_next_frames(frames, log, rows)


@pytest.mark.parametrize("quirks", [(), ("omits_empty_log",)], ids=str)
def test_empty_log_is_polled_until_it_has_rows(quirks):
    log = make_stored_log()
    log.row_count = 0
    with WitsmlStore([log], quirks=quirks) as store:
        change_store_while_polling(store, lambda: setattr(log, "row_count", 100), open_frames(store), log, slice(None))


def test_start_is_inclusive():
    log = make_stored_log()
    with WitsmlStore([log]) as store:
        assert_next_frames(open_frames(store, start="2023-11-14T23:14:10+01:00"), log, slice(10, None))


def test_resuming_is_exclusive_and_overrides_start():
    log = make_stored_log()
    with WitsmlStore([log]) as store:
        assert_next_frames(open_frames(store, resume_after=log.time[49], start="now"), log, slice(50, None))


def test_outage_loses_no_row_and_is_logged_once(caplog):
    log = make_stored_log()
    with WitsmlStore([log], max_rows=30) as store:
        frames = open_frames(store)
        assert_next_frames(frames, log, slice(30))
        cut_off = 200, {"Content-Length": 10_000}, make_response("WMLS_GetFromStore", Result=1)[2]
        corrupt = make_response("WMLS_GetFromStore", Result=1, XMLout="<logs><log>")
        overloaded = make_response("WMLS_GetFromStore", Result=-1006)
        store.failures += [None, (503, {}, b""), (404, {}, b""), (200, {}, b"<html>"), make_fault("Down")]
        store.failures += [cut_off, corrupt, overloaded]
        assert_next_frames(frames, log, slice(30, None))
    assert [record.levelno for record in caplog.records].count(logging.WARNING) == 1


def test_backoff_doubles_up_to_limit(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with WitsmlStore([make_stored_log()]) as store:
        store.failures += [(503, {}, b"")] * 7
        next(open_frames(store, poll_interval_s=2, max_backoff_s=60))
    assert waits == [2, 4, 8, 16, 32, 60, 60]


@pytest.mark.parametrize("version", NAMESPACES)
def test_rows_wait_for_late_curve(version):
    log = make_stored_log(lags={"SPPA": 6})
    with WitsmlStore([log], version) as store:
        frames = open_frames(store, max_hold_s=600)
        assert_next_frames(frames, log, slice(94))
        change_store_while_polling(store, log.lags.clear, frames, log, slice(94, None))


def test_curve_that_stops_delays_rows_for_limited_time():
    log = make_stored_log()
    log.values[90:, 7] = np.nan
    with WitsmlStore([log]) as store:
        assert_next_frames(open_frames(store, max_hold_s=0.02), log)


@pytest.mark.parametrize("version", NAMESPACES)
def test_new_run_is_followed(version):
    first, second = make_stored_log(), make_stored_log(uid="run-2", first_row=95)
    with WitsmlStore([first], version) as store:
        frames = open_frames(store)
        assert_next_frames(frames, first)
        change_store_while_polling(store, lambda: store.logs.append(second), frames, second, slice(5, None))


def test_runs_are_read_in_order_and_other_logs_skipped():
    first, second = make_stored_log(), make_stored_log(uid="run-2", first_row=1000)
    depth_log = make_stored_log(2000, "depth", -10, index_type="measured depth")
    tool_log = make_stored_log(2000, "tool", -10, curves={"GR": "gAPI", "DBTM": "m"})
    with WitsmlStore([second, depth_log, tool_log, first], max_rows=30) as store:
        frames = open_frames(store)
        assert_next_frames(frames, first)
        assert_next_frames(frames, second)


def test_parallel_log_with_fewer_channels_is_not_mixed_in():
    log, other = make_stored_log(300), make_stored_log(220, "other", curves=dict(list(CURVES.items())[:4]))
    log.row_count = 200
    with WitsmlStore([other, log]) as store:
        frames = open_frames(store)
        assert_next_frames(frames, log, slice(200))
        change_store_while_polling(store, lambda: setattr(log, "row_count", 300), frames, log, slice(200, None))


def test_named_log_is_read_in_place_of_earlier_one():
    second = make_stored_log(uid="run-2", first_row=1000)
    with WitsmlStore([make_stored_log(), second]) as store:
        assert_next_frames(open_frames(store, log="run-2"), second)


def test_row_dated_far_ahead_hides_no_later_row_or_run():
    first, second = make_stored_log(), make_stored_log(uid="run-2", first_row=1000)
    first.time[49], first.row_count = time.time() + 1e8, 50
    with WitsmlStore([first]) as store:
        frames = open_frames(store)
        assert_next_frames(frames, first, slice(49))
        first.row_count = 100
        store.logs.append(second)
        assert_next_frames(frames, first, slice(50, None))
        assert_next_frames(frames, second)


def test_store_that_ignores_row_limit_is_asked_for_shorter_ranges():
    log = make_stored_log(1000)
    log.time[500:] += 20_000
    with WitsmlStore([log], quirks=["ignores_limit"]) as store:
        assert_next_frames(open_frames(store, max_reply_bytes=40_000), log)


def test_live_curve_stays_selected_in_page_where_it_is_constant():
    curves = {"SURF_RPM" if name == "RPM" else name: unit for name, unit in CURVES.items()}
    log = make_stored_log(curves=curves | {"RPMA": "rpm"})  # the preferred name, on a dead sensor
    log.values[:, 9], log.values[30:, 5] = 0.0, 120.0
    with WitsmlStore([log], max_rows=20) as store:
        assert_next_frames(open_frames(store), log)


def test_read_options_map_unknown_mnemonic():
    log = make_stored_log(curves={"X1" if name == "HKLD" else name: unit for name, unit in CURVES.items()})
    with WitsmlStore([log]) as store:
        assert_next_frames(open_frames(store, ReadOptions(map=("hookload_kn=X1",))), log)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({}, {"wellbore": "other"}, "there is no wellbore 'other' of well 'well-1'"),
        ({}, {"log": "other"}, "there is no log 'other' in wellbore"),
        ({}, {"start": "yesterday"}, "--from yesterday"),
        ({"index_type": "measured depth"}, {"log": "run-1"}, "indexed by measured depth"),
        ({"direction": "decreasing"}, {"log": "run-1"}, "its times decrease"),
    ],
)
def test_wrong_selection_is_rejected(fields, options, message):
    with WitsmlStore([make_stored_log(**fields)]) as store, pytest.raises(RigstateError, match=message):
        next(open_frames(store, **options))


def test_missing_rights_end_polling():
    with WitsmlStore([make_stored_log()], max_rows=1000) as store:
        frames = open_frames(store, resume_after=START + 490)
        next(frames)
        store.failures.append(make_response("WMLS_GetFromStore", Result=-414, SuppMsgOut="No rights"))
        with pytest.raises(RigstateError, match="error -414: No rights"):
            next(frames)
