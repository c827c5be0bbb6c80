"""A real `rigstate serve` in a process of its own, on free ports."""

import os
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

RIGSTATE = (sys.executable, "-m", "rigstate")
FREE_PORTS = ("--listen", "tcp://127.0.0.1:*", "--publish", "tcp://127.0.0.1:*", "--metrics", "127.0.0.1:0")

_READY = re.compile(r"ready: frames on (.*), answers on (\S+), metrics on (\S+)/metrics")


def make_affinity_setter(cores):
    """For Popen's `preexec_fn`. The process's threads and children inherit the cores."""
    return (lambda: os.sched_setaffinity(0, cores)) if cores else None


class DaemonProcess:
    """Its data go to `directory`/data, and its log beside that. Later flags override the ones given here."""

    def __init__(self, directory, *flags, program=RIGSTATE, **popen):
        self.data = Path(directory, "data")
        self._log = Path(directory, f"serve-{time.monotonic_ns()}.log")
        with self._log.open("w") as log:
            command = [*program, "serve", *FREE_PORTS, "--data", self.data, *map(str, flags)]
            self.process = subprocess.Popen(command, stderr=log, **popen)

    def __enter__(self):
        try:
            while not (ready := _READY.search(self.log)):
                if self.process.poll() is not None:
                    raise RuntimeError(f"the daemon ended before it was ready:\n{self.log}")
                time.sleep(0.01)
        except BaseException:
            self.kill()
            raise
        self.frames, self.output, self.http = ready[1].split(", ")[-1], ready[2], ready[3]
        return self

    def __exit__(self, *exception):
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()

    def get(self, path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.http + path, timeout=30) as reply:
            return reply.read()

    def get_metric(self, name, **labels):
        """The sum of the series that have these labels; None if there is none."""
        families = text_string_to_metric_families(self.get("/metrics").decode())
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
        return sum(values) if values else None
