"""Prometheus's text format, for series that come as arrays with one value for each rig.

prometheus-client spends microseconds of Python on each series, which for a large fleet would delay frames for
seconds. Arrow's kernels write the same lines without the interpreter lock.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rigstate.core import arrow
from rigstate.core.arrays import Floats
from rigstate.core.metric_families import MetricFamily


def render_metrics(rigs: list[str], families: Iterable[MetricFamily]) -> Iterator[bytes | pa.Buffer]:
    """Yield the text of `families` in chunks. Each series has a value for each of `rigs`."""
    rig_labels = arrow.from_strings([_escape_label(rig) for rig in rigs])
    for name, description, series in families:
        metric_type = "counter" if name.endswith("_total") else "gauge"
        yield f"# HELP {name} {description}\n# TYPE {name} {metric_type}\n".encode()
        for labels, values in series:
            other_labels = "".join(f',{label}="{_escape_label(text)}"' for label, text in labels.items())
            yield _render_lines(f'{name}{{rig="', rig_labels, f'"{other_labels}}} ', values.astype(np.float64))


def _render_lines(prefix: str, rig_labels: pa.Array, suffix: str, values: Floats) -> bytes | pa.Buffer:
    before, after, newline, separator = arrow.from_strings([prefix, suffix, "\n", ""])
    numbers = arrow.from_numpy(values, ~np.isfinite(values)).cast(pa.string())
    lines = pc.binary_join_element_wise(before, rig_labels, after, numbers, newline, separator)  # null where no number
    _, offsets, text = lines.buffers()
    return text[: int(np.frombuffer(offsets, np.int32)[len(lines)])] if len(lines) else b""


def _escape_label(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
