"""ZeroMQ sockets that are secure by default and reconnect by themselves: the daemon's, a feed's and a watcher's."""
