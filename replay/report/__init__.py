"""The HTML reports: the full one of a rig or a fleet, and the morning report of a day."""
