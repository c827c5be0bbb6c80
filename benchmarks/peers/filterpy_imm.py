"""filterpy's interacting multiple models, with one Kalman filter for each (class, component) pair."""

import numpy as np
from filterpy.kalman import IMMEstimator, KalmanFilter


class _OffsetKalmanFilter(KalmanFilter):
    def update(self, z):
        super().update(z - self.offset)


def compute_class_probabilities(parameters, classes, components, observations):
    filters = []
    for label, component in zip(classes, components, strict=True):
        kalman = _OffsetKalmanFilter(parameters.latents, parameters.channels)
        kalman.offset = parameters.offsets[component]
        kalman.x, kalman.P = np.zeros(parameters.latents), np.zeros((parameters.latents,) * 2)
        kalman.F, kalman.Q = np.diag(parameters.dynamics[label]), np.diag(parameters.latent_variance[label])
        kalman.H, kalman.R = parameters.loadings[component], np.diag(parameters.noise[component])
        filters.append(kalman)
    mixing = parameters.mixing[classes, components]
    transition = parameters.transition[np.ix_(classes, classes)] * mixing
    estimator = IMMEstimator(filters, parameters.initial[classes] * mixing, transition)
    weights = np.empty((len(observations), len(classes)))
    for step, observation in enumerate(observations):
        estimator.predict()
        estimator.update(observation)
        weights[step] = estimator.mu
    return weights @ np.eye(parameters.classes)[classes]
