"""Parses the section titles and header lines of a LAS file."""

import re
from typing import NamedTuple

from rigstate.filters.drilling.units import is_unit
from rigstate.replay.readers.cells import classify_cell
from rigstate.replay.readers.sheet import CellType

MAIN_DEFINITION = "log_definition"


class LasItem(NamedTuple):
    """A header line: MNEMONIC.UNIT VALUE : DESCRIPTION {FORMAT}."""

    mnemonic: str = ""
    unit: str = ""  # or the date format, if the line has one
    value: str = ""
    description: str = ""


class LasHeader:
    """The header sections read so far."""

    def __init__(self) -> None:
        self.definitions: dict[str, list[LasItem]] = {}  # the curves of each definition section
        self._items: dict[str, LasItem] = {}

    def add_section(self, title: str, text: str) -> None:
        """Parse the `text` of a section that holds no data. `title` is in lower case, without the tilde."""
        lines = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith("#")]
        if name := _get_definition_name(title):
            self.definitions[name] = list(map(_parse_item, lines))
        elif not re.match(r"o(?!\w*_)", title):  # ~Other is free text
            items = {item.mnemonic.upper(): item for item in map(_parse_item, reversed(lines))}
            is_run_parameters = title.startswith("log_parameter[")
            self._items = self._items | items if is_run_parameters else items | self._items

    def get_item(self, mnemonic: str) -> LasItem:
        """Return the item called `mnemonic`, or an empty one."""
        return self._items.get(mnemonic, LasItem())

    def find_curves(self, name: str) -> list[LasItem]:
        """Return the curves of the definition `name`, or of the one that all its runs share; empty if there is none."""
        return self.definitions.get(name) or self.definitions.get(name.partition("[")[0], [])

    def get_start_time(self) -> str:
        """Return the date and time from which elapsed time counts; empty if there is none."""
        start, date = map(_put_year_first, (self.get_item("STRT"), self.get_item("DATE")))
        candidates = (start, f"{date} {self.get_item('TIME').value}".strip(), date)
        return next((text for text in candidates if classify_cell(text) in (CellType.TIMESTAMP, CellType.DATE)), "")


def find_data_definition(title: str) -> str | None:
    """Return the name of the definition of the data section `title`; None if the section holds no data.

    LAS 3.0 names it after a vertical bar. Without one, ~ASCII goes with ~Curve, and ~X_Data with ~X_Definition.
    """
    name, _, association = (part.strip() for part in title.partition("|"))
    if re.search(r"_(definition|parameter)", name.partition(" ")[0]):
        return None
    if data_name := re.match(r"(\w+?)_data(\S*)", name):
        return _get_definition_name(association) or association or f"{data_name[1]}_definition{data_name[2]}"
    if name.startswith("a") or re.match(r"log\b", name):
        return _get_definition_name(association) or MAIN_DEFINITION
    return None


def _get_definition_name(title: str) -> str | None:
    name = re.sub(r"\s+(?=\[)", "", title).partition("|")[0].strip().partition(" ")[0]
    if "_definition" in name:
        return name
    return MAIN_DEFINITION if re.match(r"c(?!\w*_param)", name) else None


def _parse_item(line: str) -> LasItem:
    """Times put colons in the unit, the value and the description, so a colon beside a space is preferred."""
    colon = re.search(r"\s:|:\s|:$", line) or re.search(r":(?=[^:]*$)|$", line)
    assert colon
    mnemonic, _, rest = line[: colon.start()].partition(".")
    unit, _, value = rest.replace("\t", " ").partition(" ")
    if is_unit(unit + value):  # as in "1000 lbf"
        unit, value = f"{unit} {value.strip()}".strip(), ""
    description = re.sub(r"^\d+\s+|[{|].*", "", line[colon.end() :].strip()).strip()
    date_format = re.search(r"\{([DMY]{2}[^}]*)\}", line, re.IGNORECASE)
    return LasItem(mnemonic.strip(), date_format[1] if date_format else unit, value.strip(), description)


def _put_year_first(item: LasItem) -> str:
    """Return the value of `item`, with a numeric date rewritten unambiguously if the item gives its format."""
    date_format = re.match(r"([dmy])+\W([dmy])+\W([dmy])+", item.unit.lower())
    date = re.match(r"(\d+)\W(\d+)\W(\d+)(.*)", item.value)
    if not date_format or not date or set(date_format.groups()) != set("dmy"):
        return item.value
    year, month, day = (date[date_format.groups().index(letter) + 1] for letter in "ymd")
    return f"{year if len(year) > 2 else (int(year) + 30) % 100 + 1970}-{month}-{day}{date[4]}"
