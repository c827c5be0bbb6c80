"""Decides which rig each row belongs to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from rigstate.core.arrays import Integers
from rigstate.replay.readers.cells import encode_texts
from rigstate.replay.readers.sheet import Sheet, Well

FORMULA_PATTERN = r"^('*\s*[=+\-@])"
"""Text that a spreadsheet would evaluate. `write_table` escapes it with an apostrophe, which reading removes."""


class RowOwner(NamedTuple):
    """The rig and the well of a row, as far as the file states them."""

    rig: str
    well: Well


def decode_rig_names(cells: pa.Array, sheet: Sheet) -> tuple[Integers, list[str]]:
    """Return an index for each of `cells` of `sheet`, and the distinct rig names. A blank is the empty name."""
    codes, names = encode_texts(cells, strip=not sheet.has_exact_names)
    if not sheet.has_exact_names:
        names = [re.sub("[\u00a0\u202f]", " ", name) for name in names]  # no-break spaces
    if sheet.escapes_formulas:
        names = [name[1:] if name.startswith("'") and re.match(FORMULA_PATTERN, name) else name for name in names]
    return codes, names


def name_rigs(owners: Sequence[RowOwner], default: str) -> list[str]:
    """Return the rig name for each of `owners`.

    A row with no rig belongs to its well if there are several wells; else to the only named rig; else to `default`.
    """
    rigs = {owner.rig for owner in owners} - {""}
    well_names = _name_wells({owner.well for owner in owners})
    has_several_wells = len(set(well_names.values()) - {""}) > 1
    fallback = min(rigs) if len(rigs) == 1 else default
    return [owner.rig or (has_several_wells and well_names[owner.well]) or fallback for owner in owners]


def _name_wells(wells: set[Well]) -> dict[Well, str]:
    """A uid identifies a well. It is added to the name only where two wells share one."""
    names_by_uid = {well.uid: well.name for well in sorted(wells) if well.uid}
    names = list(names_by_uid.values())

    def format_name(well: Well) -> str:
        name = names_by_uid.get(well.uid, well.name)
        return f"{name} ({well.uid})" if name and well.uid and names.count(name) > 1 else name or well.uid

    return {well: format_name(well) for well in wells}
