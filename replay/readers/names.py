"""Recognizes a column by its heading, from the vendors' names in names.toml."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.filters.drilling.units import SYSTEMS, get_unit_factor, is_unit
from rigstate.replay.readers.times.columns import TIME_UNITS

_NO_UNIT = ("", "unitless", "none", "euc", "na", "unknown", "null", "nounit", "nounits")
AMBIGUOUS_UNITS = ("ton", "tons")  # metric, short or long: the column is recognized, so that the user is asked
_BRACKETED = re.compile(r"(.+)[(\[{]([^(\[{]*)[)\]}]")
_OTHER_MEASUREMENT = re.compile(r"(?i)tvd|vert|^min|down|out|mwd|set|limit")  # as in "Hole Depth (TVD)"
_TABLE = tomllib.loads(Path(__file__).with_name("names.toml").read_text(encoding="utf-8"))
_IGNORED, _LAST_RESORT = set(_TABLE.pop("ignored")), set(_TABLE.pop("last_resort"))


class ColumnMeaning(NamedTuple):
    """What a column holds, according to its heading."""

    role: str  # a channel, "time", "date", "rig" or "either_depth"
    rank: int  # among the role's names, from 0 for the canonical name
    unit: str  # as the heading states it, or empty


def normalize_name(name: str) -> str:
    """Return `name` without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def parse_unit_cell(text: str) -> str:
    """Return the unit in `text`, without brackets; empty if `text` says that there is none."""
    unit = unicodedata.normalize("NFKC", text).strip("()[]{}'\" ")
    return "" if normalize_name(unit) in _NO_UNIT and unit != "%" else unit


@lru_cache(maxsize=4096)
def recognize_heading(heading: str) -> ColumnMeaning | None:
    """Return the meaning of `heading`. A unit may follow the name in brackets, or after a separator."""
    if len(heading) > 100:
        return None
    heading = _clean_heading(heading)
    if meaning := _look_up_name(heading, ""):
        return meaning
    for name, unit in _list_splits(heading):
        if (meaning := _look_up_name(name, unit)) and _is_unit_of(unit, meaning.role):
            return meaning
    bracketed = _BRACKETED.fullmatch(heading)
    if bracketed and not _OTHER_MEASUREMENT.search(bracketed[2]):
        return _look_up_name(bracketed[1], parse_unit_cell(bracketed[2]))
    return None


def get_role(heading: str) -> str | None:
    """Return the role of `heading`, as in `ColumnMeaning`; None if it is not recognized."""
    meaning = recognize_heading(heading)
    return meaning.role if meaning else None


def apply_unit(meaning: ColumnMeaning, unit: str) -> ColumnMeaning:
    """Return `meaning` with `unit` from a units row, unless `unit` is invalid and the heading has its own."""
    keep_heading_unit = not unit or (meaning.unit and not _is_unit_of(unit, meaning.role))
    return meaning if keep_heading_unit else meaning._replace(unit=unit)


def extract_unit(heading: str) -> str:
    """Return the unit at the end of `heading`, whether or not the name is recognized."""
    if meaning := recognize_heading(heading):
        return meaning.unit
    heading = _clean_heading(heading)
    known = (unit for _, unit in _list_splits(heading) if is_unit(unit) or _is_unit_of(unit, "time"))
    bracketed = _BRACKETED.fullmatch(heading)
    return next(known, parse_unit_cell(bracketed[2]) if bracketed else "")


def _clean_heading(heading: str) -> str:
    """Remove quotes, and the .1 that marks a duplicate."""
    return re.sub(r"[.:]\d$", "", unicodedata.normalize("NFKC", heading[:200]).strip("'\" "))


def _list_splits(heading: str) -> list[tuple[str, str]]:
    """List the ways to split `heading` into a name and a unit, longest unit first."""
    separators = re.finditer(r"[\s.,_:(\[{]+", heading)
    return [(heading[: separator.start()], parse_unit_cell(heading[separator.end() :])) for separator in separators]


def _is_unit_of(unit: str, role: str) -> bool:
    if role == "time":
        return unit.lower() in TIME_UNITS
    channel = ALL_CHANNELS[0] if role == "either_depth" else role
    if role == "flow_out_lpm" and get_unit_factor("flow_out_percent", unit):
        return True
    return channel in ALL_CHANNELS and (get_unit_factor(channel, unit) is not None or unit.lower() in AMBIGUOUS_UNITS)


def _look_up_name(name: str, unit: str) -> ColumnMeaning | None:
    if channel := _CANONICAL_NAMES.get(normalize_name(name)):
        return ColumnMeaning(channel, 0, unit or SYSTEMS["metric"][channel])
    words = _split_words(name)
    for key in _make_keys(words):
        if key in _NAMES:
            role, rank = _NAMES[key]
            return ColumnMeaning(role, rank + 1000 * bool(_LAST_RESORT.intersection(words)), unit)
    return None


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|%", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def _make_keys(words: list[str]) -> list[str]:
    """Return the lookup keys of a name's `words`, from the strictest to the loosest."""
    significant = [word for word in words if word not in _IGNORED and word not in _LAST_RESORT]
    return ["".join(words), " ".join(sorted(words)), "".join(significant), " ".join(sorted(significant))]


def _index_names() -> dict[str, tuple[str, int]]:
    names = [
        (_make_keys(_split_words(name)), role, rank)
        for role, entry in _TABLE.items()
        for rank, name in enumerate(chain(*entry.values()) if isinstance(entry, dict) else entry, start=1)
    ]
    index: dict[str, tuple[str, int]] = {}
    for level in range(4):
        for keys, role, rank in names:
            # "Bit MD" without its ignored word is "Bit", which names nothing.
            if level < 2 or keys[level] not in ("", "bit", "hole"):
                index.setdefault(keys[level], (role, rank))
    return index


_CANONICAL_NAMES = {normalize_name(channel): channel for channel in ALL_CHANNELS}
_NAMES = _index_names()
