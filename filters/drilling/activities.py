"""The codes of a rig's activity, and of the state of its machinery."""

ACTIVITIES = ("drilling", "connection", "tripping_in", "tripping_out", "other")
DRILLING, CONNECTION, TRIPPING_IN, TRIPPING_OUT, OTHER = range(5)

STATES = (
    "in_slips",
    "rotary_drilling",
    "slide_drilling",
    "reaming",  # off bottom, rotating and moving
    "circulating",  # off bottom and pumping, but not reaming
    "running_in",
    "pulling_out",
    "static",
)
IN_SLIPS, ROTARY_DRILLING, SLIDE_DRILLING, REAMING, CIRCULATING, RUNNING_IN, PULLING_OUT, STATIC = range(8)

UNKNOWN = -1
"""The code of an activity or a state that the data cannot support, and of a row with no label."""


def append_unknown(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return `names` extended so that `UNKNOWN` also indexes it."""
    return (*names, "unknown")
