"""The user's changes to the detectors' sensitivity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rigstate.core.errors import RigstateError
from rigstate.filters.drilling.warnings.kinds import KIND_COUNT, WARNING_KINDS

MIN_SENSITIVITY, MAX_SENSITIVITY = 0.1, 4.0


@dataclass(frozen=True)
class WarningSettings:
    """A sensitivity for each of `WARNING_KINDS`. It divides that detector's limit, and 0 turns the detector off."""

    sensitivities: tuple[float, ...] = (1.0,) * KIND_COUNT

    def __post_init__(self) -> None:
        if len(self.sensitivities) != KIND_COUNT:
            raise RigstateError(f"sensitivities must have {KIND_COUNT} values, got {len(self.sensitivities)}")


def parse_warning_settings(entries: Sequence[str]) -> WarningSettings:
    """Parse `entries` of the form `VALUE` or `KIND=VALUE`, where a value is a sensitivity or `off`.

    An entry that names a kind overrides one that does not, in any order.
    """
    default, by_kind = 1.0, {}
    for entry in map(str, entries):
        kind, separator, text = (part.strip() for part in entry.rpartition("="))
        if not separator:
            default = _parse_sensitivity(text, entry)
        elif kind in WARNING_KINDS:
            by_kind[kind] = _parse_sensitivity(text, entry)
        else:
            raise RigstateError(f"warning setting {entry!r}: the kind must be one of {', '.join(WARNING_KINDS)}")
    return WarningSettings(tuple(by_kind.get(kind, default) for kind in WARNING_KINDS))


def _parse_sensitivity(text: str, entry: str) -> float:
    if text == "off":
        return 0.0
    try:
        sensitivity = float(text)
    except ValueError:
        sensitivity = math.nan
    if not MIN_SENSITIVITY <= sensitivity <= MAX_SENSITIVITY:
        raise RigstateError(
            f"warning setting {entry!r}: expected VALUE or KIND=VALUE, where VALUE is off or a sensitivity "
            f"from {MIN_SENSITIVITY:g} to {MAX_SENSITIVITY:g}"
        )
    return sensitivity
