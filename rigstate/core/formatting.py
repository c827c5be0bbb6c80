"""Formats numbers, durations, columns and untrusted text for display."""

import math
from collections.abc import Iterator, Sequence


def make_printable(text: str) -> str:
    """Replace each control character in `text` with "?", so that it cannot start a line or command a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def format_number(value: float, decimals: int | None = None) -> str:
    """Format `value` with `decimals` decimal places: by default one below 100, and none above. NaN gives "-"."""
    if math.isnan(value):
        return "-"
    return f"{value:z,.{int(abs(value) < 100) if decimals is None else decimals}f}"


def format_duration(seconds: float) -> str:
    """Format `seconds` in s, min or h, whichever is the largest unit that it reaches."""
    if seconds < 60:
        return f"{seconds:.0f} s"
    return f"{format_number(seconds / 60)} min" if seconds < 3600 else f"{format_number(seconds / 3600)} h"


def format_count(count: int, noun: str) -> str:
    """Format `count` followed by `noun`, pluralized with "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def align_columns(rows: Sequence[Sequence[str]], sides: str = "<") -> Iterator[str]:
    """Yield one padded line for each of `rows`. `sides` has < or > for the first columns; the rest align right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, sides.ljust(len(widths), ">"), widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
