"""The sample files that the manual's examples read."""

from pathlib import Path

import numpy as np
import pandas as pd

from rigstate.filters.drilling.activities import ACTIVITIES, append_unknown
from rigstate.replay.simulator import simulate

ROOT = Path(__file__).parents[2]


def write_samples(folder):
    log = simulate(0, 4, showcase=True).log
    well = pd.DataFrame(log.values, columns=log.columns).assign(
        activity=np.array(append_unknown(ACTIVITIES))[log.labels]
    )
    well.insert(0, "time", pd.to_datetime(log.time, unit="s", utc=True))
    well.to_csv(folder / "well.csv", index=False)

    random = np.random.default_rng(0)
    people = [
        pd.DataFrame({"couple": couple, "partner": partner, "time": range(30), "love": random.normal()}).assign(
            rating=2.5 + np.sin(np.arange(30) / 3 + random.uniform(0, 6)) + random.normal(0, 0.3, 30)
        )
        for couple in range(9)
        for partner in "fm"
    ]
    pd.concat(people).to_csv(folder / "couples.csv", index=False)
