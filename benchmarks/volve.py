"""The Volve logs, for the benchmarks that need real data."""

from pathlib import Path

from rigstate.replay.readers import read_logs

VOLVE_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "volve"


def read_volve_logs():
    return [log for path in sorted(VOLVE_DIRECTORY.glob("*.parquet")) for log in read_logs(path, label="activity")]


def get_well_name(log):
    """Sidetracks such as F-9A belong to their well."""
    return log.rig.split("_")[0].rstrip("ABC")
