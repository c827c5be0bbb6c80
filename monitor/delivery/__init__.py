"""Acknowledged delivery: the protocol, and the daemon's decision on which source may send each rig."""
