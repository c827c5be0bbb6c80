import os
import socket
import threading
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.channels import CHANNELS
from rigstate.monitor.wits import links, read_wits
from rigstate.monitor.wits.frames import FrameAssembler, make_item_table
from rigstate.monitor.wits.packets import MAX_PACKET_BYTES, PacketSplitter
from tests.support.daemon_clients import reserve_endpoint
from tests.support.log_writers import make_random_log
from tests.support.wits_recorder import encode_packet, encode_packets, make_sender, serve_recorder

LOG = make_random_log(12, start=datetime(2007, 10, 23, 23, 59, 30, tzinfo=UTC).timestamp())


def take_frames(frames, count):
    with closing(frames):
        return list(islice(frames, count))


def decode_packets(*received, units="metric", zone=None, mapping=(), previous_time=None):
    splitter, assembler = PacketSplitter(), FrameAssembler(make_item_table(units, mapping), zone, previous_time)
    frames = [frame for data in received for parsed in splitter.split(data) for frame in assembler.add_packet(parsed)]
    return [*frames, *assembler.finish_frame()]


def assert_frames_equal_log(frames, log=LOG):
    assert [frame["time"] for frame in frames] == log.time.tolist()
    np.testing.assert_allclose([[frame[channel] for channel in CHANNELS] for frame in frames], log.values, rtol=1e-8)


@pytest.mark.parametrize("units", ["metric", "field"])
def test_tcp_client_reads_frames(units):
    with serve_recorder(make_sender(b"".join(encode_packets(LOG, units)))) as url:
        assert_frames_equal_log(take_frames(read_wits(url, units), len(LOG)))


def test_lost_link_reconnects_and_discards_partial_packet():
    sent = encode_packets(LOG, "metric")
    with serve_recorder(
        make_sender(b"".join(sent[:5]) + sent[5][:35]), make_sender(b"7\r\n!!\r\n" + b"".join(sent[5:]))
    ) as url:
        assert_frames_equal_log(take_frames(read_wits(url, "metric"), len(LOG)))


def test_silent_link_reconnects(monkeypatch):
    monkeypatch.setattr(links, "SILENCE_TIMEOUT_S", 0.5)
    with serve_recorder(
        lambda connection: connection.recv(1), make_sender(b"".join(encode_packets(LOG, "metric")))
    ) as url:
        assert_frames_equal_log(take_frames(read_wits(f"{url}?poll=0", "metric"), len(LOG)))


def test_listener_accepts_successive_connections():
    port, sent = int(reserve_endpoint().rpartition(":")[2]), encode_packets(LOG, "field")

    def connect_and_send():
        while sent:
            with socket.socket() as connection:
                if connection.connect_ex(("127.0.0.1", port)) == 0:
                    connection.sendall(b"".join(sent[:6]))
                    del sent[:6]
            time.sleep(0.05)

    threading.Thread(target=connect_and_send, daemon=True).start()
    assert_frames_equal_log(take_frames(read_wits(f"wits+listen://127.0.0.1:{port}", "field"), len(LOG)))


def make_pason_reply(depth):
    header = "1984PASON/EDR"
    loads = encode_packet(header, "0115100.00", "0117-9999.00", "0119-8888", "011312.5")
    return encode_packet(header, f"0108{depth}") + encode_packet(header, "0708123") + loads


def test_pason_is_polled_and_its_packets_are_merged():
    def pason(connection):
        for depth in (1000, 1001, 1002):
            assert connection.recv(100) == b"&&\r\n0111-9999\r\n!!\r\n"
            connection.sendall(make_pason_reply(depth))

    before = time.time()
    with serve_recorder(pason) as url:
        frames = take_frames(read_wits(f"{url}?poll=0.1", "field"), 3)
    times = [frame.pop("time") for frame in frames]
    assert before < times[0] < times[1] < times[2] < time.time()
    assert frames[2] == pytest.approx({"bit_depth_m": 305.4096, "hookload_kn": 444.82216, "wits_0113": 12.5})


def test_serial_line_reads_frames():
    recorder, device = os.openpty()

    def reply_to_poll():
        os.read(recorder, 100)  # the poll shows that the port is open
        os.write(recorder, b"\xff\x00noise" + b"".join(encode_packets(LOG, "metric")))

    threading.Thread(target=reply_to_poll, daemon=True).start()
    try:
        frames = read_wits(f"wits+serial://{os.ttyname(device)}?baud=19200&poll=0.1", "metric")
        assert_frames_equal_log(take_frames(frames, len(LOG)))
    finally:
        os.close(recorder)
        os.close(device)


@given(
    st.lists(st.binary(max_size=30) | st.sampled_from([b"&&\r\n01089", b"!!\r\n", b"&"]), min_size=12),
    st.integers(1, 200),
)
def test_garbage_between_packets_is_skipped_for_any_chunk_size(garbage, size):
    stream = b"".join(junk + valid for junk, valid in zip(garbage, encode_packets(LOG, "metric"), strict=False))
    assert_frames_equal_log(decode_packets(*(stream[start : start + size] for start in range(0, len(stream), size))))


@given(st.lists(st.tuples(st.sampled_from(["0105", "0106", "0108", "0114"]), st.text("0123456789-.e", max_size=9))))
def test_arbitrary_items_give_finite_frames(items):
    frames = decode_packets(*(encode_packet(*map("".join, items[start : start + 3])) for start in range(len(items))))
    assert all(np.isfinite(list(frame.values())).all() for frame in frames)


def test_corrupt_packet_is_dropped_and_logged(caplog):
    sent = encode_packets(LOG, "metric")
    sent[3] = sent[3][:36] + b"\r\n\x07?" + sent[3][36:]
    sent[7] = sent[7].replace(b"0106", b"0106x")
    assert_frames_equal_log(decode_packets(*sent), LOG.rows(np.setdiff1d(np.arange(12), [3, 7])))
    assert "Corrupt WITS packets dropped so far: 1" in caplog.text and "time is unreadable" in caplog.text


def test_oversized_packet_is_not_buffered():
    splitter = PacketSplitter()
    splitter.split(b"&&\r\n")
    splitter.split(b"1" * 2 * MAX_PACKET_BYTES)
    assert splitter.split(b"\r\n!!\r\n" + encode_packet("01085")) == [{"0108": b"5"}]


def test_time_increases_when_daylight_saving_ends():
    sent = (encode_packet("0105211031", f"0106{clock}", "01081") for clock in ("25959", "20000", "20000", "20001"))
    times = [frame["time"] for frame in decode_packets(*sent, zone=ZoneInfo("Europe/Oslo"))]
    assert np.array(times) - datetime(2021, 10, 31, 1, tzinfo=UTC).timestamp() == pytest.approx(
        [-1, 0, 0.01, 1], abs=1e-5
    )


@pytest.mark.parametrize("fold", [0, 1])
def test_wall_clock_resolves_repeated_hour_at_first_start(monkeypatch, fold):
    zone = ZoneInfo("Europe/Oslo")
    expected = datetime(2021, 10, 31, 2, 20, tzinfo=zone, fold=fold).timestamp()
    monkeypatch.setattr(time, "time", lambda: expected + 2)
    (frame,) = decode_packets(encode_packet("0105211031", "010622000", "01081"), zone=zone)
    assert frame["time"] == expected


def test_pit_volume_and_flow_out_are_converted():
    (frame,) = decode_packets(encode_packet("01081", "0126100", "012835", "0129500"), units="field")
    actual = [frame[name] for name in ("pit_volume_m3", "flow_out_percent", "flow_out_lpm", "wits_0126")]
    assert actual == pytest.approx([15.89873, 35, 1892.706, 100])


def test_map_overrides_item_and_unit():
    (frame,) = decode_packets(encode_packet("011810", "01711000"), units="field", mapping=["torque_knm=0171:ft.lbf"])
    assert frame["torque_knm"] == pytest.approx(1.355818)


@pytest.mark.parametrize(
    ("url", "units", "expected_message"),
    [
        ("wits+tcp://127.0.0.1:1", None, "--units"),
        ("wits+tcp://127.0.0.1", "metric", "HOST:PORT"),
        ("wits+udp://127.0.0.1:1", "metric", "HOST:PORT"),
        ("wits+serial://{}/absent?parity=odd", "metric", "baud=N"),
        ("wits+serial://{}/absent", "metric", "absent"),
    ],
)
def test_invalid_url_or_units_raise_at_once(tmp_path, url, units, expected_message):
    with pytest.raises(RigstateError, match=expected_message):
        next(read_wits(url.format(tmp_path), units))
