import numpy as np
import pyarrow as pa
import pytest

from rigstate.core.arrow import from_codes, from_numpy, from_seconds, from_strings, to_numpy, to_seconds


@pytest.mark.parametrize("kind", ["float64", "float32", "int64", "int8", "uint16", "bool"])
def test_a_slice_with_nulls_round_trips(kind):
    values, missing = (np.arange(20) % 3).astype(kind), np.arange(20) % 7 == 0
    column = from_numpy(values, missing)
    assert column.equals(pa.array(values, mask=missing))
    np.testing.assert_array_equal(to_numpy(column[3:17]), np.where(missing, np.nan, values)[3:17])
    assert len(to_numpy(pa.chunked_array([], column.type))) == 0


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_times_round_trip_to_the_millisecond(unit):
    seconds = np.array([1_613_255_400.123, np.nan, 0])
    np.testing.assert_allclose(to_seconds(from_seconds(seconds).cast(pa.timestamp(unit))), seconds, atol=1e-6, rtol=0)


def test_strings_and_codes_are_converted():
    assert from_strings(["", "Åsgard"]).to_pylist() == ["", "Åsgard"]
    assert from_codes(np.array([0, -1], np.int8), ["drilling", "unknown"]).to_pylist() == ["drilling", "unknown"]
