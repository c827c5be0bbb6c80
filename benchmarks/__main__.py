"""Runs every timing in turn, each in a process of its own. Leave the machine quiet for about an hour."""

import subprocess
import sys

TIMINGS = (
    "filter_core",
    "particles",
    "em",
    "readers",
    "commands",
    "release",
    "fleet",
    "couples_sampler",
    "daemon_throughput",
    "daemon_delivery",
    "daemon_fleet",
    "console",
)

failed = [name for name in TIMINGS if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
