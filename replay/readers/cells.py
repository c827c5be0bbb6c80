"""Classifies text cells, and parses numbers in the notations that people and spreadsheets use."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.arrow import from_numpy, to_numpy
from rigstate.core.errors import RigstateError
from rigstate.replay.readers.sheet import CellType
from rigstate.replay.readers.times.timestamps import classify_time_cell

BLANKS = ("", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--", "---", ".")

_PLAIN_NUMBER = {mark: rf"^[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?$" for mark in ".,"}
_GROUPED_NUMBER = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, '\u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_ACCOUNTING_MINUS = re.compile(r"\(([\d., ]+)\)|([\d., ]+)-")


def classify_cell(cell: str) -> CellType:
    """Return the type of value that `cell` holds."""
    if cell in BLANKS:
        return CellType.EMPTY
    if any(parse_number(cell, mark) is not None for mark in ".,"):
        return CellType.NUMBER
    return classify_time_cell(cell)


def infer_column_types(rows: Sequence[Sequence[str]], width: int) -> list[CellType]:
    """Return the most common cell type in each of the first `width` columns of the sample `rows`."""
    columns = list(zip_longest(*rows, fillvalue=""))[:width]
    nonempty = ([cell for cell in column if cell not in BLANKS] for column in columns)
    counts = (Counter(map(classify_cell, cells[:: len(cells) // 7 + 1])) for cells in nonempty)
    cell_types = [count.most_common(1)[0][0] if count else CellType.EMPTY for count in counts]
    return cell_types + [CellType.EMPTY] * (width - len(cell_types))


def infer_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most `cells` require; None if, like 1,234, they parse with both."""
    votes = 0
    for cell in cells:
        if "," in cell or "." in cell:
            votes += (parse_number(cell, ".") is not None) - (parse_number(cell, ",") is not None)
            if abs(votes) > 20:
                break
    return None if votes == 0 else "." if votes > 0 else ","


def parse_numbers(cells: pa.Array, mark: str | None) -> tuple[Floats, Integers]:
    """Parse `cells` with decimal mark `mark`. Return the numbers, and the indices of the invalid cells.

    Blank and invalid cells are NaN.
    """
    no_indices = np.empty(0, np.intp)
    if not pa.types.is_string(cells.type):
        return to_numpy(cells.cast(pa.float64(), safe=False)), no_indices
    try:
        return _cast_to_floats(cells, mark), no_indices
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
    is_plain = to_numpy(pc.match_substring_regex(cells, _PLAIN_NUMBER[mark or "."]), False)
    numbers = np.full(len(cells), np.nan)
    numbers[is_plain] = _cast_to_floats(cells.filter(from_numpy(is_plain)), mark)
    irregular = np.flatnonzero(~is_plain)
    codes, texts = encode_texts(cells.take(from_numpy(irregular)))
    parsed = [_parse_irregular_number(text, mark) for text in texts]
    numbers[irregular] = np.array(parsed, dtype=float)[codes]
    return numbers, irregular[np.array([number is None for number in parsed])[codes]]


def encode_texts(cells: pa.Array, strip: bool = True) -> tuple[Integers, list[str]]:
    """Return an index for each of `cells`, and the distinct texts. A null is the empty text.

    Padding is removed if `strip`.
    """
    encoded = pc.dictionary_encode(cells.cast(pa.string()).view(pa.binary()))
    texts = [text.strip(b"\0").decode(errors="replace") for text in encoded.dictionary.to_pylist()]
    texts = [text.strip() if strip else text for text in texts]
    return to_numpy(encoded.indices, len(texts)), [*texts, ""]


def find_nonempty_rows(columns: list[pa.Array]) -> Booleans:
    """Return a mask of the rows that have a value in any of `columns`."""
    nonempty = np.zeros(len(columns[0]), bool)
    for cells in columns:
        text = pa.types.is_string(cells.type)
        nonempty |= (
            to_numpy(pc.binary_length(pc.ascii_trim_whitespace(cells)), 0) > 0 if text else to_numpy(cells.is_valid())
        )
    return nonempty


def _cast_to_floats(cells: pa.Array, mark: str | None) -> Floats:
    if mark == ",":  # a point becomes a letter, so that 1.234 fails here and takes the slow path
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "x"), ",", ".")
    return to_numpy(cells.cast(pa.float64()))


def _parse_irregular_number(cell: str, mark: str | None) -> float | None:
    if cell in BLANKS:
        return np.nan
    point, comma = parse_number(cell, "."), parse_number(cell, ",")
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if mark is None:
        raise RigstateError(f"{cell!r} may be {point:g} or {comma:g}; save the numbers without thousands separators")
    return point if mark == "." else comma


def parse_number(cell: str, mark: str) -> float | None:
    """Parse `cell` with decimal mark `mark`; None if it is not a number."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip("' ")
    if minus := _ACCOUNTING_MINUS.fullmatch(cell):
        cell = "-" + (minus[1] or minus[2])
    if _GROUPED_NUMBER[mark].fullmatch(cell):
        cell = re.sub(rf"[^-\d{mark}]", "", cell)
    return float(cell.replace(",", ".")) if len(cell) < 64 and re.match(_PLAIN_NUMBER[mark], cell) else None
