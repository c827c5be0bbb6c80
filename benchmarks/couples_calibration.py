"""Simulation-based calibration of the couples' sampler: python -m benchmarks.couples_calibration [--quick]

Draw a population from the prior and couples from it, then sample. If the sampler is correct, the truth's rank among the
draws is uniform. One that ignored the ratings would pass that too, so its error must also beat the prior's.
"""

import sys

from benchmarks.timing import print_table
from tests.support.couples_calibration import run_calibration

VARIANTS = ({}, {"drift": True}, {"paper": True}, {"paper": True, "drift": True})


def main():
    replicate_count = 5 if "--quick" in sys.argv else 100
    rows = [(", ".join(variant) or "default", *run_calibration(replicate_count, **variant)) for variant in VARIANTS]
    header = ("Model", "Uniform ranks, p", "90% intervals cover", "Squared error / prior variance")
    print_table(f"Calibration on {replicate_count} simulated studies each", header, rows)


if __name__ == "__main__":
    main()
