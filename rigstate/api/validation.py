"""Converts callers' arrays, data frames and labels to what the filters take, and rejects those that do not fit."""

import math
from collections.abc import Sequence
from types import NoneType
from typing import Any

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.core.labels import is_missing_label
from rigstate.filters.drilling.activities import UNKNOWN


def convert_observations(table: Any, columns: tuple[str, ...] | None = None) -> tuple[Floats, tuple[str, ...]]:
    """Return `table` as (rows, columns) numbers, and their names.

    `columns` are selected from a data frame by name, and from an array by position.
    """
    keys = {str(name): name for name in getattr(table, "column_names", getattr(table, "columns", ()))}
    if keys and columns != _make_column_names(len(keys)):
        columns = columns or tuple(keys)
        if missing := [name for name in columns if name not in keys]:
            raise RigstateError(f"the model reads {', '.join(map(repr, missing))}, which the data lack")
        values = np.column_stack([_convert_numbers(table[keys[name]], f"column {name!r}") for name in columns])
    else:
        values = _convert_numbers(table, "the data")
        values = values[:, None] if values.ndim == 1 else values
        if values.ndim != 2 or not values.shape[1]:
            raise RigstateError(f"the data must have shape (rows, columns), got {values.shape}")
        columns = columns or _make_column_names(values.shape[1])
    if values.shape[1] != len(columns):
        raise RigstateError(f"the data have {values.shape[1]} column(s), where {len(columns)} are expected")
    return np.ascontiguousarray(np.where(np.isfinite(values), values, np.nan)), columns


def convert_frame(frame: Any, columns: tuple[str, ...]) -> Floats:
    """Return `frame` as (1, columns): numbers in the order of `columns`, or a mapping that may omit some of them."""
    if hasattr(frame, "keys"):
        by_name = {str(name): value for name, value in frame.items()}
        if by_name and by_name.keys().isdisjoint(columns) and "time" not in by_name:
            raise RigstateError(f"the frame has none of the model's columns: {', '.join(columns)}")
        frame = list(map(by_name.get, columns))
        if set(map(type, frame)) <= {float, NoneType}:  # the usual frame, at a fifth of the cost
            return np.array([[value if value is not None and math.isfinite(value) else math.nan for value in frame]])
    return convert_observations([frame], columns)[0]


def format_label(label: Any) -> str:
    """Return the class name of `label`. 1.0 is "1", because a gap turns a column of integers into floats."""
    if not isinstance(label, float | np.floating) or np.isnan(label):
        return str(label)
    if not label.is_integer():
        raise RigstateError(f"the label {label} is not an integer: labels are class names, not measurements")
    return str(int(label))


def encode_labels(
    labels: Any, row_count: int, classes: tuple[str, ...] | None, allows_new_classes: bool = False
) -> tuple[Integers, tuple[str, ...]]:
    """Return the index in the classes of each of `row_count` `labels`, or UNKNOWN if it is missing, and the classes.

    They are `classes` if given, extended by other labels if `allows_new_classes`; else the distinct labels, sorted.
    As in scikit-learn, -1 is a missing label, unless it is in `classes` or the labels are just -1 and 1.
    """
    cells = np.asarray(labels, object)
    if cells.shape != (row_count,):
        raise RigstateError(f"there must be one label for each of the {row_count} rows, got shape {cells.shape}")
    distinct, inverse = np.unique([format_label(cell) for cell in cells], return_inverse=True)
    names = distinct.tolist()
    new_names = [name for name in names if name not in (*(classes or ()), "-1") and not is_missing_label(name)]
    if classes is None:
        classes = tuple(map(str, np.sort(parse_classes(names if names == ["-1", "1"] else new_names))))
    elif new_names and not allows_new_classes:
        raise RigstateError(f"the label {new_names[0]!r} is not one of the classes: {', '.join(classes)}")
    else:
        classes = (*classes, *new_names)
    codes = {name: code for code, name in enumerate(classes)}
    return np.array([codes.get(name, UNKNOWN) for name in names], np.int64)[inverse], classes


def parse_classes(classes: Sequence[str]) -> np.ndarray:
    """Return the names `classes` as booleans or integers if they all are, and else as text."""
    if all(name in ("False", "True") for name in classes):
        return np.array(classes) == "True"
    if all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes):
        return np.array(list(map(int, classes)))
    return np.array(classes)


def split_rows(lengths: Sequence[int] | None, row_count: int) -> list[slice]:
    """Return the slices of `row_count` rows that hold sequences of `lengths`, or one sequence for None."""
    if lengths is None:
        return [slice(0, row_count)]
    if sum(lengths) != row_count or min(lengths, default=0) < 1:
        raise RigstateError(f"lengths must be positive and add up to the {row_count} rows, got {sum(lengths)}")
    return [slice(end - length, end) for length, end in zip(lengths, np.cumsum(lengths), strict=True)]


def _make_column_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def _convert_numbers(cells: Any, description: str) -> Floats:
    try:
        if np.asarray(cells).dtype.kind in "Mmc":
            raise TypeError("times and complex numbers are not sensor values")
        return np.asarray(cells, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise RigstateError(f"{description} must hold only numbers ({error})") from None
