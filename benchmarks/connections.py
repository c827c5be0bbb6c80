"""Agreement between the connections that replay reports and the labelled ones."""

from benchmarks.timing import print_table
from tests.support.connection_agreement import compute_connection_agreement


def print_connections(title, model, logs):
    rows = []
    for name, live in (("hindsight", False), ("live", True)):
        result = compute_connection_agreement(model, logs, live)
        rows.append([name, *result[:2], f"{result.found:.1%}", f"{result.false:.1%}", result.error_samples])
    print_table(title, ["", "labelled", "reported", "found", "false", "median slip-to-slip error, samples"], rows)
