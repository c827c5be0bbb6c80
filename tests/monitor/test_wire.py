import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.activities import ACTIVITIES, DRILLING, UNKNOWN
from rigstate.filters.predictions import Predictions
from rigstate.monitor import wire

NOW = 1_800_000_000.0
VALID_BODY = b'{"time": 5, "hookload_kn": 800}'


def decode_bodies(*bodies):
    reasons = []
    decoder = wire.FrameDecoder(("hookload_kn", "flow_in_lpm"), lambda reason, *_: reasons.append(reason))
    return decoder.decode([b"frame/A/"] * len(bodies), list(bodies), NOW), reasons


@pytest.mark.parametrize(
    "time",
    [
        1772359205,
        1772359205.0,
        "2026-03-01T10:00:05Z",
        "2026-03-01t10:00:05z",
        "2026-03-01T11:00:05+01:00",
        "2026-03-01 10:00:05",
    ],
)
def test_time_is_epoch_seconds_or_iso_with_utc_default(time):
    assert decode_bodies(json.dumps({"time": time}).encode())[0].time.tolist() == [1772359205.0]


@pytest.mark.parametrize("flow", ["", ', "flow_in_lpm": null', ', "flow_in_lpm": NaN'])
def test_absent_null_and_nan_are_missing(flow):
    frames, reasons = decode_bodies(f'{{"time": 5, "hookload_kn": 800{flow}}}'.encode())
    np.testing.assert_array_equal(frames.values, [[800, np.nan]])
    assert not reasons and frames.extras == [b""]


def test_extra_keys_of_any_type_are_flattened():
    frames, reasons = decode_bodies(b'{"time": 5, "hookload_kn": 800, "pit": 3, "well": "F-1", "bha": {"bits": [1]}}')
    assert not reasons and frames.values[0, 0] == 800
    assert wire.decode_flat(frames.extras[0])["pit"] == 3


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "malformed"),
        (b"\xff\xfe", "malformed"),
        (b"[5]", "malformed"),
        (b'{"time": 5', "malformed"),
        (b'{"hookload_kn": 800}', "malformed"),
        (b'{"time": null}', "malformed"),
        (b'{"time": NaN}', "malformed"),
        (b'{"time": "noon"}', "malformed"),
        (b'{"time": "$[99]"}', "malformed"),
        (b'{"time": " at `$[99]`"}', "malformed"),
        (b'{"time": -1e300}', "malformed"),
        (b'{"time": "0001-01-01T00:00:00+14:00"}', "malformed"),
        (b'{"time": 5, "hookload_kn": "800"}', "malformed"),
        (b'{"time": 5, "hookload_kn": true}', "malformed"),
        (b'{"time": 5, "hookload_kn": [800]}', "malformed"),
        (b'{"time": 5, "\\ud800": NaN}', "malformed"),
        pytest.param(b'{"time": 5, "x": ' + b"[" * 30_000 + b"]" * 30_000 + b"}", "malformed", id="deep"),
        (b'{"time": 5, "hookload_kn": Infinity}', "infinite"),
        (b'{"time": 5, "pit": -1e999}', "infinite"),
        pytest.param(b'{"time": 5, "hookload_kn": ' + b"9" * 5000 + b"}", "infinite", id="long-integer"),
        (b'{"time": "2099-01-01T00:00:00Z"}', "future"),
        (b'{"time": 1772359205000}', "future"),
        pytest.param(VALID_BODY + b" " * wire.MAX_FRAME_BYTES, "oversized", id="long"),
        pytest.param(json.dumps({"time": 5, **dict.fromkeys(range(600), 1)}).encode(), "oversized", id="wide"),
    ],
)
def test_invalid_frame_is_rejected_by_reason_without_affecting_others(body, reason):
    frames, reasons = decode_bodies(VALID_BODY, body, VALID_BODY)
    assert reasons == [reason]
    assert frames.values[:, 0].tolist() == [800, 800] and len(frames.topics) == len(frames.extras) == 2


@pytest.mark.parametrize(("excess", "expected_reasons"), [(0, []), (1, ["malformed"])])
def test_nesting_limit_is_exact_and_ignores_brackets_in_strings(excess, expected_reasons):
    depth = wire.MAX_NESTING_DEPTH - 1 + excess
    body = b'{"time": 5, "note": "\\"%b", "x": %b%b}' % (b"[" * 500, b"[" * depth, b"]" * depth)
    assert decode_bodies(body)[1] == expected_reasons


JSON = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=4)


@given(st.lists(st.dictionaries(st.sampled_from(["time", "seq", "hookload_kn"]) | st.text(), JSON), max_size=4))
def test_every_frame_is_decoded_or_rejected(objects):
    frames, reasons = decode_bodies(*(json.dumps(frame).encode() for frame in objects))
    assert len(frames.time) + len(reasons) == len(objects)
    assert all(wire.decode_flat(extras) for extras in frames.extras if extras)


@given(st.floats(0, NOW), st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_round_trip_exactly(time, hookload):
    frames, _ = decode_bodies(wire.encode_frame({"time": time, "hookload_kn": hookload}, 7))
    assert (frames.time[0], frames.seq[0], frames.values[0, 0]) == (time, 7, hookload)


def test_only_unknown_prediction_lists_missing_channels():
    missing = np.full(2, np.nan)
    codes = np.array([DRILLING, UNKNOWN]), np.array([1, UNKNOWN])
    predictions = Predictions(*codes, np.eye(2, 5), missing, np.array([4, 9]), missing, missing)
    known, unknown = map(
        json.loads, wire.encode_predictions(ACTIVITIES, np.array([1772359205.0, 1772359205.25]), predictions)
    )
    assert known == {
        "time": "2026-03-01T10:00:05Z",
        "activity": "drilling",
        "state": "rotary_drilling",
        "probabilities": dict(zip(ACTIVITIES, [1, 0, 0, 0, 0], strict=True)),
    }
    assert (unknown["activity"], unknown["lacking"]) == ("unknown", ["bit_depth_m", "hookload_kn"])
    assert datetime.fromisoformat(unknown["time"]).timestamp() == 1772359205.25


@pytest.mark.parametrize("rig", ["15/9-F-10", "Mærsk Inspirer", 'a"b\\c'])
def test_rig_name_round_trips(rig):
    assert wire.parse_rig_name(wire.make_activity_topic(wire.make_frame_topic(rig))) == rig


@pytest.mark.parametrize("rig", ["", "a\nb", "x" * 129, "\udcff"])
def test_invalid_rig_name_is_rejected(rig):
    with pytest.raises(RigstateError, match="cannot name a rig"):
        wire.make_frame_topic(rig)
