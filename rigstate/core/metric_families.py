"""Prometheus metrics that have one value for each rig."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers

type Series = tuple[dict[str, str], Floats | Booleans]
"""The labels other than `rig`, and a value for each rig. NaN omits that rig's series."""


class MetricFamily(NamedTuple):
    """A counter if `name` ends in `_total`, and otherwise a gauge."""

    name: str
    description: str
    series: Iterable[Series]


def make_metric(name: str, description: str, values: Floats | Booleans) -> MetricFamily:
    """Build the family `rigstate_<name>` with help text `description` from `values`, (rigs,)."""
    return MetricFamily(f"rigstate_{name}", description, [({}, values)])


def make_labelled_metric(
    label: str, label_values: Sequence[str], name: str, description: str, values: Floats | Booleans
) -> MetricFamily:
    """As `make_metric`, with a series for each of `label_values` of `label`. `values` is (rigs, label_values)."""
    series = [({label: text}, values[:, index]) for index, text in enumerate(label_values)]
    return MetricFamily(f"rigstate_{name}", description, series)


def make_category_metric(
    label: str, label_values: Sequence[str], name: str, description: str, codes: Floats | Integers
) -> MetricFamily:
    """As `make_labelled_metric`, with one series for each rig: 1 for its index in `codes`, where -1 is the last."""
    is_current = (codes % len(label_values))[:, None] == np.arange(len(label_values))
    return make_labelled_metric(label, label_values, name, description, np.where(is_current, 1.0, np.nan))
