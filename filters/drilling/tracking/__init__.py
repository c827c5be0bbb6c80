"""Tracks a rig frame by frame, from its past alone: its sensors, depths, slips and machinery.

Each module keeps its part of a rig's state in a record of float64 fields, and all zeros is a rig with no frames yet.
Windows are in seconds, never in rows, so that results do not depend on the sample period. Throughout, `elapsed_s` is
the time since the previous frame, and `pumping` and `rotating` run from 0 to 1, or are NaN with no sensor.
"""
