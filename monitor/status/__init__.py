"""What each rig is doing now, as `watch` and the console show it."""
