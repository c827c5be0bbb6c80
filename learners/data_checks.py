"""Checks training data before a fit: an error for what cannot be learned, and a note for what the user should know."""

from collections.abc import Iterator, Sequence

import numpy as np

from rigstate.core.arrays import Integers
from rigstate.core.errors import RigstateError
from rigstate.learners.dlcm.training_set import LabelledSequence, build_training_set

MIN_ROW_COUNT, MIN_ROWS_PER_CLASS = 10, 30
MAX_COLUMN_COUNT, MIN_STD, MAX_STD = 1000, 1e-8, 1e9


def check_labels(labels: Sequence[Integers], classes: tuple[str, ...]) -> list[str]:
    """Return a note for each of `classes` that is rare in `labels` or absent from them."""
    codes = np.concatenate(labels)
    counts = np.bincount(codes[codes >= 0], minlength=len(classes))
    return [
        f"The labels have {name!r} on only {count} row(s)." if count else f"The labels have no example of {name!r}."
        for name, count in zip(classes, counts, strict=True)
        if count < MIN_ROWS_PER_CLASS and counts.any()
    ]


def check_columns(sequences: Sequence[LabelledSequence], columns: tuple[str, ...]) -> Iterator[str]:
    """Yield a note for each of `columns` that is constant or empty in `sequences`, and reject data past the limits."""
    if len(columns) > MAX_COLUMN_COUNT:
        raise RigstateError(f"a model reads at most {MAX_COLUMN_COUNT} columns, got {len(columns)}")
    with np.errstate(over="ignore", invalid="ignore"):
        data = build_training_set(sequences)
    is_present = ~np.isnan(data.observations)
    if (row_count := np.count_nonzero(is_present.any(axis=1))) < MIN_ROW_COUNT:
        raise RigstateError(f"only {row_count} row(s) hold a number, and training needs at least {MIN_ROW_COUNT}")
    for name, std, values, mask in zip(columns, data.std, data.observations.T, is_present.T, strict=True):
        if not MIN_STD <= std <= MAX_STD:
            raise RigstateError(
                f"column {name!r} has a standard deviation of {std:.1g}: rescale it to between {MIN_STD:g} and "
                f"{MAX_STD:g}, or omit it"
            )
        if not mask.any() or np.ptp(values[mask]) == 0:
            yield f"Column {name!r} is {'constant' if mask.any() else 'empty'}, so it cannot separate the classes."
