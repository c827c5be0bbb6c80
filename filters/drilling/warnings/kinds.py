"""The kinds of warning, and their severities."""

WARNING_KINDS = ("overpull", "set_down", "stall", "pack_off", "stuck_pipe", "washout", "pit_gain", "pit_loss")
OVERPULL, SET_DOWN, STALL, PACK_OFF, STUCK_PIPE, WASHOUT, PIT_GAIN, PIT_LOSS = range(8)
KIND_COUNT = len(WARNING_KINDS)

SEVERITIES = ("low", "medium", "high")
LOW, MEDIUM, HIGH = range(3)
