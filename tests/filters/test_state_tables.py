import numpy as np
import pytest

from rigstate.core.records import flatten_fields, make_record_dtype
from rigstate.filters.state_tables import IncompatibleStateError, StateSchema, StoredTable, rename_fields, restore_rows

OLD = make_record_dtype("frames", slips=make_record_dtype("count", "total_s"), history=(np.float64, (2,)))


def store_old_table(version=1, fingerprint=""):
    return StoredTable(version, fingerprint, flatten_fields(np.arange(1.0, 11.0).view(OLD)))


def restore_into(schema, stored):
    table = schema.initialize(3)
    restore_rows(schema, stored, table, np.array([2, 0]))
    return table


def test_added_renamed_and_grown_fields_lose_nothing():
    dtype = make_record_dtype("added", "frames", history=(np.float64, (3,)), held=make_record_dtype("seconds", "count"))
    schema = StateSchema("test", dtype, (rename_fields({"slips": "held", "slips.total_s": "held.seconds"}),))
    table = restore_into(schema, store_old_table())
    assert table[2:].view(np.float64).tolist() == [0, 1, 4, 5, 0, 3, 2]
    assert table[:1].view(np.float64).tolist() == [0, 6, 9, 10, 0, 8, 7]


def test_only_newer_migrations_run():
    migrations = rename_fields({"frames": None}), rename_fields({"slips": None, "history": None})
    table = restore_into(StateSchema("test", make_record_dtype("frames"), migrations), store_old_table(version=2))
    assert table["frames"].tolist() == [6, 0, 1]


def test_field_renamed_without_migration_is_an_error():
    dtype = make_record_dtype("frame_count", slips=OLD["slips"], history=OLD["history"])
    with pytest.raises(IncompatibleStateError, match="'frames'"):
        restore_into(StateSchema("test", dtype), store_old_table())


def test_newer_version_is_an_error():
    with pytest.raises(IncompatibleStateError, match="version 2"):
        restore_into(StateSchema("test", OLD), store_old_table(version=2))


def test_state_of_another_model_is_reset():
    table = restore_into(StateSchema("test", OLD, fingerprint="new"), store_old_table(fingerprint="old"))
    assert not table.view(np.float64).any()
