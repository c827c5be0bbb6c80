"""The live side: the daemon, its wire format, publisher, metrics and archive."""
