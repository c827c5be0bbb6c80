"""Baseline classifiers of the same live features. Each `fit` returns a function that classifies a log's features."""

import lightgbm
import numpy as np
from hmmlearn.hmm import GaussianHMM

from rigstate.filters.drilling.activities import ACTIVITIES, CONNECTION, DRILLING, OTHER, TRIPPING_IN, TRIPPING_OUT
from rigstate.filters.drilling.features import FEATURES


def select_labelled_rows(sequences, every=1):
    features, labels = (np.concatenate(arrays)[::every] for arrays in zip(*sequences, strict=True))
    return features[labels >= 0], labels[labels >= 0]


def fit_rules(sequences):
    """A threshold for each rule, tuned by coordinate descent."""
    features, labels = select_labelled_rows(sequences, every=7)
    features = np.asfortranarray(features)
    thresholds = {"making_hole": 0.5, "connecting": 0.5, "as_usual": 0.0, "trip": 0.3, "setting_off": 0.5}
    for name in [*thresholds] * 2:
        candidates = [thresholds | {name: value} for value in np.linspace(0, 0.95, 20)]
        thresholds = max(candidates, key=lambda candidate: np.mean(_apply_rules(features, candidate) == labels))
    return lambda features: _apply_rules(features, thresholds)


def _apply_rules(features, thresholds):
    feature = dict(zip(FEATURES, features.T, strict=True))
    rules = {
        DRILLING: feature["making_hole"] > thresholds["making_hole"],
        CONNECTION: (feature["connecting"] > thresholds["connecting"])
        & (feature["as_usual"] >= thresholds["as_usual"]),
        TRIPPING_IN: (feature["trip_in"] > thresholds["trip"]) | (feature["setting_off"] > thresholds["setting_off"]),
        TRIPPING_OUT: (feature["trip_out"] > thresholds["trip"])
        | (-feature["setting_off"] > thresholds["setting_off"]),
    }
    return np.select(list(rules.values()), list(rules), OTHER)


def fit_hmm(sequences):
    """A full-covariance Gaussian for each activity, by maximum likelihood, and run forward only."""
    features, labels = select_labelled_rows(sequences)
    mean_features = np.nanmean(features, axis=0)
    features = np.where(np.isnan(features), mean_features, features)
    model = GaussianHMM(len(ACTIVITIES), "full")
    model.n_features = len(FEATURES)
    model.means_ = np.array([features[labels == code].mean(axis=0) for code in range(len(ACTIVITIES))])
    floor = 0.1 * np.diag(features.var(axis=0))
    model.covars_ = np.array([np.cov(features[labels == code].T) + floor for code in range(len(ACTIVITIES))])
    counts = np.ones((len(ACTIVITIES),) * 2)
    np.add.at(counts, (labels[:-1], labels[1:]), 1)
    transition = counts / counts.sum(axis=1, keepdims=True)

    def predict(features):
        log_likelihood = model._compute_log_likelihood(np.where(np.isnan(features), mean_features, features))
        belief, predictions = np.ones(len(ACTIVITIES)), []
        for likelihood in np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True)):
            belief = belief @ transition * likelihood
            belief /= belief.sum()
            predictions.append(belief.argmax())
        return np.array(predictions)

    return predict


def train_lightgbm(features, labels):
    """LightGBM's own defaults: 100 rounds of 31 leaves."""
    settings = {"objective": "multiclass", "num_class": len(ACTIVITIES), "verbose": -1, "seed": 0, "lambda_l2": 1}
    return lightgbm.train(settings, lightgbm.Dataset(features, labels))


def fit_lightgbm(sequences):
    booster = train_lightgbm(*select_labelled_rows(sequences, every=7))
    return lambda features: booster.predict(features).argmax(axis=1)
