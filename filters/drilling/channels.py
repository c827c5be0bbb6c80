"""The sensor channels, by the names that frames and files use. Each name ends in its unit."""

CHANNELS = (
    "bit_depth_m",
    "hole_depth_m",
    "block_position_m",
    "hookload_kn",
    "weight_on_bit_kn",
    "rotary_speed_rpm",
    "torque_knm",
    "standpipe_pressure_kpa",
    "flow_in_lpm",
)
"""What the classifier reads."""

OPTIONAL_CHANNELS = ("pit_volume_m3", "flow_out_lpm", "flow_out_percent")
"""What only the warnings read. A rig without them is not reported as missing a channel."""

ALL_CHANNELS = (*CHANNELS, *OPTIONAL_CHANNELS)
BIT_DEPTH, HOLE_DEPTH, BLOCK_POSITION, HOOKLOAD, WEIGHT_ON_BIT, ROTARY_SPEED, TORQUE, PRESSURE, FLOW = range(9)
PIT_VOLUME, FLOW_OUT, FLOW_OUT_PERCENT = range(9, 12)


def get_channel_names(mask: int) -> list[str]:
    """Return the channels whose bits are set in `mask`, where bit i stands for `ALL_CHANNELS[i]`."""
    return [name for bit, name in enumerate(ALL_CHANNELS) if mask >> bit & 1]
