"""What the benchmarks share: one core, best-of timing, and a table that names the processor."""

import os
import platform
import re
import time
from itertools import chain
from pathlib import Path


def pin_to_one_core():
    """Call before NumPy or JAX is imported, so that their thread pools see one core."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def measure_best_seconds(*jobs, repeats=5):
    """The shortest time of each job, after a run to warm it. Jobs take turns, so a slow period affects them all."""
    best = [float("inf")] * len(jobs)
    for repeat in range(repeats + 1):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            if repeat:
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def describe_processor():
    description = Path("/proc/cpuinfo")
    if not description.exists():
        return platform.processor()
    text = description.read_text()
    name = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    return f"{name[1] if name else platform.processor()} ({vectors})"


def print_table(title, header, rows):
    """As Markdown, ready for the docs."""
    print(f"\n{title}, on {describe_processor()}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(_cell(value) for value in row) + " |", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
