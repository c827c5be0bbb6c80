import re
from pathlib import Path

import numpy as np

from rigstate.filters.state_tables import StateSchema
from rigstate.monitor.rig_table import RigTable

RIG_COUNT = 1000


def read_resident_mb():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def test_zero_pages_are_released_and_values_are_kept():
    rigs = RigTable([StateSchema("buffer", np.dtype([("values", np.float64, (12_345,))]))], RIG_COUNT)
    for index in range(RIG_COUNT):
        rigs.add_rig(b"frame/%d/" % index)
    values = rigs.tables["buffer"]["values"]
    values[:] = 1
    values[:, 100:] = 0
    values[7, 5000] = -0.0
    resident_mb = read_resident_mb()

    for _ in range(50):
        rigs.release_zero_pages()

    assert resident_mb - read_resident_mb() > 80
    assert (values[:, :100] == 1).all()
    assert np.signbit(values[7, 5000])


def test_empty_table_has_no_pages_to_release():
    rigs = RigTable([StateSchema("counter", np.dtype([("count", np.int64)]))], RIG_COUNT)
    rigs.release_zero_pages()
    assert not rigs.tables["counter"]["count"].any()
