"""Rank-normalized split R-hat and bulk effective sample size (Vehtari and others, 2021).

These equal those of `arviz-stats`, whose import takes seconds of CPU time when xarray is installed.
"""

import numpy as np
from scipy.special import ndtri

from rigstate.core.arrays import Floats


def compute_r_hat(draws: Floats) -> float:
    """Return the R-hat of `draws` (chains, draws): the larger of the bulk's and the tails'."""
    halves = _split_chains(draws)
    ratios = []
    for values in (halves, np.abs(halves - np.median(halves))):
        within, total = _compute_variances(_to_normal_scores(values))
        ratios.append(total / within if within else np.inf)
    return float(np.sqrt(max(ratios)))


def compute_effective_sample_size(draws: Floats) -> float:
    """Return the bulk effective sample size of `draws` (chains, draws)."""
    scores = _to_normal_scores(_split_chains(draws))
    length = scores.shape[1]
    within, total = _compute_variances(scores)
    if not within:
        return 1.0
    power = np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(power)[:, :length].mean(axis=0) / length
    correlation = 1 - (within - covariance) / total
    correlation[0] = 1.0
    pair_sums = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    correlation_time = 2 * np.minimum.accumulate(pair_sums).clip(min=0).sum() - 1  # Geyer's initial monotone sequence
    return float(scores.size / max(correlation_time, 1 / np.log10(scores.size)))


def _split_chains(draws: Floats) -> Floats:
    half_length = draws.shape[1] // 2
    return np.concatenate([draws[:, :half_length], draws[:, -half_length:]])


def _to_normal_scores(draws: Floats) -> Floats:
    _, indices, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[indices].reshape(draws.shape)
    return ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))


def _compute_variances(draws: Floats) -> tuple[float, float]:
    """Return the variance within chains, and the estimate of the posterior's."""
    within, length = draws.var(axis=1, ddof=1).mean(), draws.shape[1]
    return float(within), within * (length - 1) / length + draws.mean(axis=1).var(ddof=1)
