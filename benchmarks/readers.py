"""Reading a sixty-column log: CSV against pyarrow, LAS against lasio, and the memory that streaming takes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import lasio
import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import measure_best_seconds, print_table
from rigstate.replay.readers import read_logs

CHANNELS = {
    "DBTM.m": 2000,
    "DMEA.m": 2100,
    "BPOS.m": 20,
    "HKLD.klbf": 250,
    "SWOB.klbf": 20,
    "RPM.rpm": 120,
    "TQA.kft.lbf": 12,
    "SPPA.psi": 2600,
    "TFLO.gpm": 650,
}
COLUMNS = {"TIME.s": 0} | {
    name: magnitude
    for index, channel in enumerate(CHANNELS.items())
    for name, magnitude in (channel, *((f"AUX{other}.", 10 ** (other % 4)) for other in range(index, 50, 9)))
}
BLOCK_ROWS = 10_000
PEAK_MEMORY_SCRIPT = """
import re, sys
from rigstate.replay.readers import read_logs
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
before = peak()
(log,) = read_logs(sys.argv[1])
print(peak() - before, (log.values.nbytes + log.time.nbytes) / 1e6)
"""


def generate_lines(rows, separator, width=0, iso=True):
    """Yield `rows` lines: one block of readings, repeated with new times."""
    magnitudes = np.array(list(COLUMNS.values())[1:])
    readings = magnitudes * np.random.default_rng(0).uniform(0.5, 1.5, (BLOCK_ROWS, len(magnitudes)))
    block = [separator.join(f"{value:{width or ''}.2f}" for value in row) for row in readings.tolist()]
    seconds = 1_600_000_000 + np.arange(rows)
    for row, time in enumerate((seconds.astype("M8[s]") if iso else seconds).astype(str)):
        yield f"{time}{separator}{block[row % BLOCK_ROWS]}"


def write_lines(path, head, body, tail=""):
    with path.open("w") as file:
        file.write(f"{head}\n")
        file.writelines(f"{line}\n" for line in body)
        file.write(tail)
    return path


def write_las(path, rows):
    """Write times as numbers, which lets lasio use its faster engine."""
    curves = "\n".join(f"{name} :" for name in COLUMNS)
    head = f"~Version\nVERS. 2.0 :\nWRAP. NO :\n~Well\nNULL. -999.25 :\n~Curve\n{curves}\n~ASCII"
    return write_lines(path, head, generate_lines(rows, " ", width=10, iso=False))


def write_witsml(path, rows):
    names, _, units = map(",".join, zip(*(name.partition(".") for name in COLUMNS), strict=True))
    head = f"<logs><log><logData><mnemonicList>{names}</mnemonicList><unitList>{units}</unitList>"
    return write_lines(
        path, head, (f"<data>{line}</data>" for line in generate_lines(rows, ",")), "</logData></log></logs>"
    )


def measure_speed(name, path, rows, peer_name, peer, target):
    seconds_taken, peer_seconds = measure_best_seconds(lambda: read_logs(path), lambda: peer(path), repeats=3)
    return name, f"{rows:,}", seconds_taken, peer_name, peer_seconds, peer_seconds / seconds_taken, target


def measure_memory(name, path, rows):
    output = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, str(path)], capture_output=True, text=True, check=True
    )
    peak, result = map(float, output.stdout.split())
    return name, f"{rows:,}", path.stat().st_size / 1e6, result, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    rows = 100_000 if parser.parse_args().quick else 1_000_000
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        table = write_lines(directory / "log.csv", ",".join(COLUMNS), generate_lines(rows, ","))
        las = write_las(directory / "log.las", rows // 10)
        speeds = [
            measure_speed("CSV", table, rows, "pyarrow.csv.read_csv", csv.read_csv, "1.67 (0.6 of its time)"),
            measure_speed("LAS", las, rows // 10, "lasio.read", lasio.read, "8"),
        ]
        header = ("Format", "Rows", "Seconds", "Peer", "Its seconds", "Times as fast", "Target")
        print_table(f"Nine channels of sixty columns, {pa.cpu_count()} threads each", header, speeds)
        memory = [measure_memory("CSV", table, rows)]
        memory += [
            measure_memory("WITSML", write_witsml(directory / "log.xml", row_count), row_count)
            for row_count in (rows // 4, rows)
        ]
        print_table("Memory", ("Format", "Rows", "File, MB", "Result, MB", "Peak beyond imports, MB"), memory)


if __name__ == "__main__":
    main()
