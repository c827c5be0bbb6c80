"""The coupled linear oscillator. For each series x, with each other series y that it is coupled to:

    x'' = -stiffness x - damping x' + sum of coupling (y - x)

The paper's f and d are minus the stiffness and minus the damping. A series is coupled to the same measure of the other
members, and to its own member's other measures. The state is every position, then every velocity.

Coupling is learned relative to stiffness. It may be negative, but is bounded so that the equilibrium is stable.
"""

from functools import partial
from typing import Any

import numpy as np

from rigstate.filters.couples.system import Parameter, System

STIFFNESS = "stiffness"


def oscillator(members: tuple[str, ...] = ("a", "b"), measures: tuple[str, ...] = ("rating",)) -> System:
    """Return the system with one oscillator for each of `measures` of each of `members`."""
    series = [(measure, member) for measure in measures for member in range(len(members))]
    series_count = len(series)

    def qualify_name(name: str, measure: str) -> str:
        return f"{name} of {measure}" if len(measures) > 1 else name

    parameters = [
        Parameter(qualify_name(name, measure), member, order, positive=True)
        for name, order in ((STIFFNESS, 2), ("damping", 1))
        for measure, member in series
    ]
    coupled_pairs = []
    for target, (measure, member) in enumerate(series):
        for source, (other_measure, other) in enumerate(series):
            if (measure == other_measure) == (member == other):
                continue
            name = qualify_name("coupling", measure) + f" to own {other_measure}" * (member == other)
            detail = f"to {members[other]}" if len(members) > 2 and member != other else ""
            parameters.append(Parameter(name, member, 2, relative_to=target, detail=detail))
            coupled_pairs.append((target, source))
    return System(
        parameters,
        partial(_build_matrix, series_count, coupled_pairs),
        np.eye(series_count, 2 * series_count),
        range(series_count, 2 * series_count),
    )


def _build_matrix(series_count: int, coupled_pairs: list[tuple[int, int]], *values: Any) -> list[list[Any]]:
    rows: list[list[Any]] = np.eye(2 * series_count, k=series_count).tolist()
    for target in range(series_count):
        rows[series_count + target][target] = -values[target]
        rows[series_count + target][series_count + target] = -values[series_count + target]
    for (target, source), coupling in zip(coupled_pairs, values[2 * series_count :], strict=True):
        rows[series_count + target][source] = coupling
        rows[series_count + target][target] = rows[series_count + target][target] - coupling
    return rows
