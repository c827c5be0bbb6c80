"""What the daemon tells Prometheus: of itself, and of each rig."""
