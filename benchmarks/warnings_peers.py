"""Anomaly scores that ignore the activity, to compare the warnings with."""

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

PERIOD_S = 10
CLEARING_S = 300.0
TESTED_CHANNELS = ["hookload_kn", "torque_knm", "standpipe_pressure_kpa"]
FOREST_CHANNELS = [*TESTED_CHANNELS, "rotary_speed_rpm", "flow_in_lpm"]
MIN_STDS = np.array([10.0, 0.5, 100.0])  # so that the noise of an idle sensor is no anomaly


def score_rolling_z(log):
    """Return timestamps, and the largest absolute z-score of `log`'s tested channels against the hour before."""
    table = _resample(log)[TESTED_CHANNELS]
    history = table.shift().rolling(3600 // PERIOD_S, min_periods=60)
    scores = ((table - history.mean()) / np.maximum(history.std(), MIN_STDS)).abs().max(axis=1)
    return table.index.to_numpy(), scores.to_numpy()


def score_isolation_forest(log):
    """Return timestamps and anomaly scores, from a forest that is fitted to the whole of `log`, future included."""
    table = _resample(log)[FOREST_CHANNELS]
    features = pd.concat([table, table.rolling(6).std()], axis=1).dropna()
    forest = IsolationForest(random_state=0).fit(features.to_numpy())
    return features.index.to_numpy(), -forest.score_samples(features.to_numpy())


def find_starts(timestamps, scores, limit):
    """Return each of `timestamps` at which `scores` passes `limit` after at least `CLEARING_S` under it."""
    exceeded = timestamps[scores > limit]
    return exceeded[np.diff(exceeded, prepend=-np.inf) > CLEARING_S]


def _resample(log):
    """The median of three periods removes spikes."""
    table = pd.DataFrame(log.values, columns=log.columns).groupby((log.time // PERIOD_S + 1) * PERIOD_S).median()
    return table.rolling(3).median()
