"""The operation layer: the rows of a crew's daily report, derived from the activities.

Frames are summarized into segments of a few minutes (`frames`, `segments`). Each segment gets an operation from the
segments that follow it (`rules`, `legs`, `casing`), and consecutive ones of an operation form an entry (`entries`).
"""

from rigstate.filters.drilling.operations.sections import SECTION_DTYPE, SECTION_ORIGINS, find_sections
from rigstate.filters.drilling.operations.stage import OperationStage, get_current_operations, get_open_entries
from rigstate.filters.drilling.operations.time_log import OPERATIONS, TIME_LOG

__all__ = [
    "OPERATIONS",
    "SECTION_DTYPE",
    "SECTION_ORIGINS",
    "TIME_LOG",
    "OperationStage",
    "find_sections",
    "get_current_operations",
    "get_open_entries",
]
