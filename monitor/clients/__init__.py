"""Programs that connect to a daemon: the feeder and the watcher."""
