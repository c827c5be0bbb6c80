"""Reads the logs and tables that rigs and their crews save.

Every format yields sheets of named columns (`formats`). The rest is shared: columns are found by name (`roles`,
`columns`), cells are parsed as numbers (`cells`) and times (`times`), units are inferred and converted (`units`,
`channels`), and rows are sorted (`ordering`).
"""

from rigstate.replay.readers.logs import (
    ReadResult,
    has_sensor_columns,
    read_fragments,
    read_logs,
    read_witsml_document,
)
from rigstate.replay.readers.options import ReadOptions
from rigstate.replay.readers.table import Table, read_table

__all__ = [
    "ReadOptions",
    "ReadResult",
    "Table",
    "has_sensor_columns",
    "read_fragments",
    "read_logs",
    "read_table",
    "read_witsml_document",
]
