"""Running counts and durations of completed connections and stands, for the metrics."""

from collections.abc import Iterator

import numpy as np

from rigstate.core.metric_families import MetricFamily, make_labelled_metric, make_metric
from rigstate.core.records import Records, make_record_dtype
from rigstate.filters.drilling.activities import TRIPPING_OUT

_CONNECTION_PHASES = ("weight_to_slip", "slip_to_slip", "slip_to_weight", "weight_to_weight")
_STAND_PHASES = ("in_slips", "moving")
_DIRECTIONS = ("in", "out")

COUNTERS = make_record_dtype(
    "connections",
    connection_s=(np.float64, (len(_CONNECTION_PHASES),)),
    last_connection_s=(np.float64, (len(_CONNECTION_PHASES),)),
    stands=(np.float64, (len(_DIRECTIONS),)),
    stand_s=(np.float64, (len(_DIRECTIONS), len(_STAND_PHASES))),
)


def count_events(counters: Records, connections: Records, stands: Records) -> None:
    """Add completed `connections` and `stands` to their rigs' rows of `counters`."""
    for connection in connections:
        rig, seconds = counters[connection["rig"]], [connection[f"{phase}_s"] for phase in _CONNECTION_PHASES]
        rig["connections"] += 1
        rig["connection_s"] += seconds
        rig["last_connection_s"] = seconds
    for stand in stands:
        rig, direction = counters[stand["rig"]], int(stand["activity"] == TRIPPING_OUT)
        rig["stands"][direction] += 1
        rig["stand_s"][direction] += [stand[f"{phase}_s"] for phase in _STAND_PHASES]


def collect_event_metrics(counters: Records) -> Iterator[MetricFamily]:
    """Yield the metrics of connections and stands in `counters`."""
    last_connection_s = np.where(counters["connections"][:, None], counters["last_connection_s"], np.nan)
    yield make_metric("connections_total", "Connections completed.", counters["connections"])
    for name, description, values in (
        ("connection_seconds_total", "Time taken by completed connections.", counters["connection_s"]),
        ("last_connection_seconds", "Time taken by the last connection.", last_connection_s),
    ):
        yield make_labelled_metric("phase", _CONNECTION_PHASES, name, description, values)
    yield make_labelled_metric("direction", _DIRECTIONS, "stands_total", "Stands tripped.", counters["stands"])
    stand_seconds = [
        ({"direction": direction, "phase": phase}, counters["stand_s"][:, direction_index, phase_index])
        for direction_index, direction in enumerate(_DIRECTIONS)
        for phase_index, phase in enumerate(_STAND_PHASES)
    ]
    yield MetricFamily("rigstate_stand_seconds_total", "Time taken by the stands tripped.", stand_seconds)
