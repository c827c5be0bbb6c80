"""Collects notes on what the readers assumed, dropped, merged or moved."""

from dataclasses import dataclass, field
from typing import SupportsInt

import numpy as np

from rigstate.core.arrays import Floats, Integers


@dataclass
class ReadNotes:
    """Notes in order of first occurrence. A repeated note is kept once, and its counts are added up."""

    _counts: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add_note(self, sentence: str) -> None:
        """Add `sentence`, which has no final period."""
        self._counts[sentence] = 0, ""

    def add_count(self, count: SupportsInt, description: str, first_location: str = "") -> None:
        """Add `count` to `description`, such as "repeated row(s) dropped". `first_location` locates one of them."""
        if count:
            total, first_location = self._counts.get(description, (0, first_location))
            self._counts[description] = total + int(count), first_location

    def add_rows(self, rows: Integers, description: str) -> None:
        """Count the row numbers `rows` under `description`."""
        if len(rows):
            self.add_count(len(rows), description, f"row {rows[0]}")

    def add_times(self, timestamps: Floats, description: str) -> None:
        """Count `timestamps` under `description`."""
        if len(timestamps):
            self.add_count(len(timestamps), description, format_time(timestamps[0]))

    def merge(self, other: ReadNotes) -> None:
        """Add all the notes of `other`."""
        for description, (count, first_location) in other._counts.items():
            if count:
                self.add_count(count, description, first_location)
            else:
                self.add_note(description)

    def format_notes(self) -> tuple[str, ...]:
        """Return one sentence for each note."""
        return tuple(_format_note(description, *entry) for description, entry in self._counts.items())


def describe_incomplete_row(location: str) -> str:
    """Return the note for a file at `location` that ends in the middle of a row."""
    return f"{location} is truncated or still being written, and is read up to its last complete row"


def format_time(seconds: float) -> str:
    """Format `seconds` since 1970 as a date and time."""
    return str(np.datetime64(int(np.clip(np.nan_to_num(seconds // 1), -1e15, 1e15)), "s")).replace("T", " ")


def _format_note(description: str, count: int, first_location: str) -> str:
    text = f"{count:,} {description.replace('(s)', '' if count == 1 else 's', 1)}" if count else description
    return f"{text} (first: {first_location})." if first_location else f"{text}."
