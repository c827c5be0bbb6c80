"""Linear preconditioners, estimated from gradients during warm-up. They affect efficiency, never the target.

They correct what `whitening` leaves: dependence between its blocks, and likelihoods that are not Gaussian.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats

_MAX_RANK = 24


class CoupleMetric(NamedTuple):
    """Each couple's posterior covariance, as a low-rank update of the identity."""

    directions: Floats  # (couples, dimensions, rank) orthonormal, or zero
    shrinkage: Floats  # (couples, rank, 1) the posterior standard deviation along each, minus one

    def scale(self, vectors: Floats) -> Floats:
        """Multiply `vectors` (couples, dimensions, lanes) by the square root of the covariance."""
        return vectors + self.directions @ (self.shrinkage * self.project(vectors))

    def project(self, vectors: Floats) -> Floats:
        """Return the components of `vectors` along the directions."""
        return self.directions.mT @ vectors


class PopulationMetric(NamedTuple):
    """How the couples move with the population, and the population's covariance when they do."""

    response: Floats  # (couples, rank, size) Jacobian of the components along `CoupleMetric.directions`
    root: Floats  # (size, size) of the covariance


def estimate_couple_metric(gradients: Floats) -> CoupleMetric:
    """Estimate the metric from `gradients` (couples, dimensions, samples) of the log ratio to a standard normal.

    Where that ratio has curvature h, its gradient has posterior variance h ** 2 / (1 + h).
    """
    centred = (gradients - gradients.mean(axis=2, keepdims=True)) / np.sqrt(gradients.shape[2])
    directions, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    directions, variance = np.ascontiguousarray(directions[..., :_MAX_RANK]), singular_values[:, :_MAX_RANK] ** 2
    directions *= gradients.any(axis=2, keepdims=True) * (variance[:, None] > 1e-12)  # fixed dimensions stay fixed
    curvature = (variance + np.sqrt(variance**2 + 4 * variance)) / 2
    return CoupleMetric(directions, ((1 + curvature) ** -0.5 - 1)[..., None])


def estimate_population_metric(
    metric: CoupleMetric, by_whitened: Floats, by_local: Floats, local_jacobian: Floats, prior_curvature: Floats
) -> PopulationMetric:
    """Regress each couple's gradients `by_local` on those `by_whitened`, along the directions of `metric`.

    Both are (couples, dimensions, samples). The residuals, mapped through `local_jacobian` and added to
    `prior_curvature`, give the population's precision.
    """
    regressors, sample_count = metric.project(by_whitened), by_local.shape[2]
    gram = regressors @ regressors.mT
    gram += np.eye(gram.shape[1]) * (1.0 + 1e-9 * gram)
    response = -np.linalg.solve(gram, regressors @ by_local.mT)
    residuals = by_local + response.mT @ regressors
    information = np.tensordot(local_jacobian, residuals @ residuals.mT @ local_jacobian, ([0, 1], [0, 1]))
    precision = (information + 1e-9 * np.diag(np.diag(information))) / sample_count + np.diag(prior_curvature)
    return PopulationMetric(response @ local_jacobian, np.linalg.inv(np.linalg.cholesky(precision)).T)
