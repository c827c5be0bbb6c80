"""The rule for which label text means that a row is unlabelled, shared by the log readers and the Python API."""

_MISSING_VALUE_TEXTS = frozenset(
    ("", "nan", "NaN", "NAN", "NA", "<NA>", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", "--", "---", ".")
)


def is_missing_label(text: str) -> bool:
    """Return whether `text` is blank, a missing-value marker such as `NaN`, or `unknown` in any letter case.

    Markers are case-sensitive, because `none` and `Na` are plausible class names. `-1` is a class name too.
    """
    text = text.strip()
    return text in _MISSING_VALUE_TEXTS or text.lower() == "unknown"
