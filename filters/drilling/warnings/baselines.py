"""A channel's normal level in each of a few regimes: a Kalman bank with one latent, and a lane for each regime.

    predict     mean += shift,  standard error += drift
    condition   on one regime's value, with variance noise^2 / weight

Drift adds to the standard error and not to the variance, because it is systematic: an error in weight per metre grows
with every metre. An observation's weight is its distance or duration, so the gain does not depend on the sample
period. The innovation is clipped, so that trouble does not become normal.
"""

import math

import numpy as np

from rigstate.core.jit import leaf_kernel
from rigstate.core.records import Record, make_record_dtype
from rigstate.filters.kalman.forward import condition
from rigstate.filters.kalman.simd import LANES

_MEAN, _VARIANCE = range(2)
_SCATTER_MEMORY = 20.0  # in units of weight
_BY_REGIME = (np.float64, (LANES,))

BASELINES = make_record_dtype(
    bank=(np.float64, (2, LANES)),
    drift=_BY_REGIME,  # standard error added since the regime was last observed
    evidence=_BY_REGIME,  # total weight of its observations, up to _SCATTER_MEMORY
    scatter=_BY_REGIME,  # their mean absolute innovation
)

WORKSPACE = make_record_dtype(
    observation=(np.float64, (1,)),
    cross=(np.float64, (2, 1, LANES)),
    loadings=(np.float64, (1, 1, LANES)),
    offsets=(np.float64, (1, LANES)),
    noise=(np.float64, (1, LANES)),
    log_likelihood=_BY_REGIME,
)
"""The arguments of `condition`. Starts as zeros, and holds nothing between calls."""


@leaf_kernel
def get_baseline(baselines: Record, regime: int) -> tuple[float, float]:
    """Return the mean of `regime` in `baselines`, NaN until it has a weight of 1, and its standard error."""
    mean = baselines.bank[_MEAN, regime] if baselines.evidence[regime] >= 1.0 else math.nan
    return mean, math.sqrt(baselines.bank[_VARIANCE, regime]) + baselines.drift[regime]


@leaf_kernel
def predict_baselines(baselines: Record, shift: float, drift: float, must_discard: bool) -> None:
    """Add `shift` to each mean in `baselines` and `drift` to its standard error, or discard it if `must_discard`."""
    for regime in range(LANES):
        baselines.bank[_MEAN, regime] += shift
        baselines.drift[regime] += drift
        baselines.evidence[regime] *= not must_discard


@leaf_kernel
def update_baseline(
    baselines: Record, workspace: Record, regime: int, value: float, weight: float, noise: float, max_innovation: float
) -> None:
    """Condition `regime` of `baselines` on `value`, whose standard deviation is `noise` at a `weight` of 1.

    The innovation is clipped to `max_innovation` plus twice the standard error. `workspace` is a `WORKSPACE`.
    """
    bank, error = baselines.bank, get_baseline(baselines, regime)[1]
    if baselines.evidence[regime] == 0:
        bank[_MEAN, regime], error = value, 10.0 * noise
    bank[_VARIANCE, regime], baselines.drift[regime] = error**2, 0.0
    bound = max_innovation + 2.0 * error
    workspace.observation[0] = min(max(value, bank[_MEAN, regime] - bound), bank[_MEAN, regime] + bound)
    for lane in range(LANES):
        workspace.loadings[0, 0, lane], workspace.noise[0, lane] = lane == regime, noise**2 / weight
        workspace.cross[0, 0, lane] = workspace.cross[1, 0, lane] = 0.0
    condition(
        bank,
        workspace.cross,
        workspace.observation,
        workspace.loadings,
        workspace.offsets,
        workspace.noise,
        workspace.log_likelihood,
    )
    baselines.evidence[regime] = min(baselines.evidence[regime] + weight, _SCATTER_MEMORY)
    residual = min(abs(workspace.observation[0] - bank[_MEAN, regime]), max_innovation)
    baselines.scatter[regime] += min(weight / baselines.evidence[regime], 1.0) * (residual - baselines.scatter[regime])
