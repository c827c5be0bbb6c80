"""Columns of ids and roles, in which `M` equals `m` and `1.0` equals `1`."""

import math
from dataclasses import dataclass

import numpy as np

from rigstate.core.arrays import Integers
from rigstate.replay.readers import Table
from rigstate.replay.readers.cells import BLANKS, parse_number


@dataclass(frozen=True)
class CategoricalColumn:
    """A dictionary-encoded column."""

    names: list[str]  # sorted: numbers by value, then text case-insensitively
    codes: Integers  # each row's index in `names`, or -1 for a blank


def read_categorical_column(table: Table, column: str) -> CategoricalColumn:
    """Return `column` of `table`. Each category is named by its first spelling."""
    cells = table.get_texts(column)
    normalized = {text: _strip_zero_decimals(text) for text in dict.fromkeys(cells) if text not in BLANKS}
    first_spellings = {name.casefold(): name for name in reversed(normalized.values())}
    keys = sorted(first_spellings, key=_get_sort_key)
    indices = {key: index for index, key in enumerate(keys)}
    codes = {text: indices[name.casefold()] for text, name in normalized.items()}
    return CategoricalColumn([first_spellings[key] for key in keys], np.array([codes.get(text, -1) for text in cells]))


def _strip_zero_decimals(text: str) -> str:
    integer, _, decimals = text.replace(",", ".").partition(".")
    return integer if integer.lstrip("-").isdigit() and decimals in ("0", "00") else text


def _get_sort_key(key: str) -> tuple[float, str]:
    number = parse_number(key, ".")
    return math.inf if number is None else number, key
