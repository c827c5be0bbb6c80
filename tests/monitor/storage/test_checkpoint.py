from dataclasses import replace

import numpy as np
import pytest

from rigstate.core.records import flatten_fields
from rigstate.filters.drilling.kpis.stage import KpiStage
from rigstate.filters.state_tables import IncompatibleStateError, rename_fields
from rigstate.monitor.storage import checkpoint
from tests.support.daemon_clients import simulate_rig_log
from tests.support.fleets import NOW, dump_state, make_fleet, make_frames


@pytest.fixture
def saved_fleet(tmp_path):
    fleet = make_fleet()
    for seed in range(30):
        fleet.update(make_frames(simulate_rig_log(f"rig-{seed}", seed=seed % 2)), NOW)
    list(checkpoint.write_slices(tmp_path / "checkpoint", fleet, lambda: 7))
    return fleet


def restore_fleet(tmp_path, **options):
    fleet = make_fleet(**options)
    assert {serial for _, serial in checkpoint.restore(tmp_path / "checkpoint", fleet)} == {7}
    return fleet


def test_every_table_is_restored_exactly(tmp_path, saved_fleet):
    assert dump_state(restore_fleet(tmp_path)) == dump_state(saved_fleet)


def test_more_rigs_than_the_limit_are_restored(tmp_path, saved_fleet):
    assert dump_state(restore_fleet(tmp_path, max_rigs=4)) == dump_state(saved_fleet)


def test_added_and_renamed_fields_lose_nothing(tmp_path, saved_fleet, monkeypatch):
    old = KpiStage.schema
    dtype = np.dtype(
        [("added", "f8"), *((name.replace("totals", "sums"), old.dtype[name]) for name in old.dtype.names)]
    )
    migrations = (*old.migrations, rename_fields({"totals": "sums"}))
    monkeypatch.setattr(KpiStage, "schema", replace(old, dtype=dtype, migrations=migrations))
    actual = flatten_fields(restore_fleet(tmp_path).rigs.tables["kpis"][:30])
    assert actual["sums.drilled_m"].all()
    for path, expected in flatten_fields(saved_fleet.rigs.tables["kpis"][:30]).items():
        np.testing.assert_array_equal(actual[path.replace("totals.", "sums.")], expected)


def test_later_format_is_not_taken_for_corruption(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"rigstate checkpoint 3\n")
    with pytest.raises(IncompatibleStateError, match="checkpoint 3"):
        restore_fleet(tmp_path)
