"""Makes small logs take the code path of long ones."""

from rigstate.core import mapped_arrays


def spill_early(monkeypatch, rows=50):
    monkeypatch.setattr(mapped_arrays, "MAX_ROWS_IN_MEMORY", rows)
    monkeypatch.setattr(mapped_arrays, "ROWS_PER_SLICE", rows + 7)
