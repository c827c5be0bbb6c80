"""Widens the interval of a moderator's effect to the sandwich estimate of its sampling error, clustered by couple.

The model takes a couple's parameters to be independent, and real ones are correlated. The posterior of an effect is
then too narrow. The influence of one couple on a posterior mean is the posterior covariance with that couple's
log-likelihood (the infinitesimal jackknife), which is linearized here in the coefficients.
"""

import numpy as np

from rigstate.core.arrays import Floats


def estimate_interval_factor(draws: Floats, coefficients: Floats, couple_gradients: Floats) -> float:
    """Return the sandwich standard error of the mean of `draws` (chains, draws) over their deviation, at least 1.

    `coefficients` is (groups, 1 + terms, chains, draws). `couple_gradients` (couples, groups, 1 + terms, chains) is the
    posterior mean gradient of each couple's log-likelihood by them.
    """
    influences = []
    # Each half of the chains gives an independent estimate, so Monte Carlo error does not bias their product.
    for chains in (slice(0, None, 2), slice(1, None, 2)):
        centred = draws[chains] - draws[chains].mean()
        covariance = np.tensordot(coefficients[:, :, chains], centred / centred.size)
        influence = np.tensordot(couple_gradients[..., chains].mean(axis=-1), covariance)
        influences.append(influence - influence.mean())
    couple_count, _, term_count, _ = couple_gradients.shape
    variance = influences[0] @ influences[1] * couple_count / max(1, couple_count - term_count)
    return float(np.sqrt(variance / draws.var())) if variance > draws.var() else 1.0
