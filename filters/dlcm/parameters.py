"""The dLCM's parameters.

At each step there is a class c, a mixture component m, latents z and an observation y:

    c | previous c      ~ transition[previous c]
    m | c               ~ mixing[c]
    z | previous z, c   ~ N(dynamics[c] * previous z + latent_offset[c], diag(latent_variance[c]))
    y | z, m            ~ N(loadings[m] @ z + offsets[m], diag(noise[m]))

The first class is drawn from `initial`, and the latents before the first step are zero.
"""

from typing import Any, NamedTuple

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError

MIN_VARIANCE, MAX_VARIANCE = 1e-20, 1e20
MAX_SIGNAL_TO_NOISE = 1e10
"""Of a channel's variance from the latents to its noise. Beyond it, float64 cannot keep a covariance positive."""


class Parameters(NamedTuple):
    """In the paper's letters: dynamics A, latent_variance Sigma, loadings L, offsets Phi, noise Theta."""

    initial: Floats  # (classes,)
    transition: Floats  # (classes, classes); each row sums to 1
    mixing: Floats  # (classes, components); each row sums to 1, and a zero costs no time
    dynamics: Floats  # (classes, latents)
    latent_offset: Floats  # (classes, latents); zero in the paper's final model
    latent_variance: Floats  # (classes, latents)
    loadings: Floats  # (components, channels, latents)
    offsets: Floats  # (components, channels)
    noise: Floats  # (components, channels), variances

    @property
    def classes(self) -> int:
        """The number of classes."""
        return self.mixing.shape[0]

    @property
    def components(self) -> int:
        """The number of components."""
        return self.mixing.shape[1]

    @property
    def latents(self) -> int:
        """The number of latents."""
        return self.dynamics.shape[1]

    @property
    def channels(self) -> int:
        """The number of channels."""
        return self.offsets.shape[1]


def to_dict(parameters: Parameters) -> dict[str, Any]:
    """Convert `parameters` to nested lists, by field name."""
    return {name: array.tolist() for name, array in parameters._asdict().items()}


def from_dict(document: dict[str, Any]) -> Parameters:
    """Build and validate the parameters in `document`, as `to_dict` returned it."""
    try:
        parameters = Parameters(**{name: np.array(document[name], dtype=np.float64) for name in Parameters._fields})
    except (KeyError, TypeError, ValueError) as error:
        raise RigstateError(f"the model's parameters are incomplete or not numbers ({error})") from None
    check_parameters(parameters)
    return parameters


def check_parameters(parameters: Parameters) -> None:
    """Raise `RigstateError` if `parameters` are not a dLCM, or if the filter would be unstable on them in float64."""
    _check_shapes(parameters)
    for name, array in parameters._asdict().items():
        if not np.isfinite(array).all():
            raise RigstateError(f"the model's {name} must be finite")
    for name in ("initial", "transition", "mixing"):
        array = getattr(parameters, name)
        if (array < 0).any() or not np.allclose(array.sum(axis=-1), 1):
            raise RigstateError(f"the model's {name} must be probabilities that sum to 1")
    for name in ("latent_variance", "noise"):
        array = getattr(parameters, name)
        if (array < MIN_VARIANCE).any() or (array > MAX_VARIANCE).any():
            raise RigstateError(f"the model's {name} must lie between {MIN_VARIANCE:g} and {MAX_VARIANCE:g}")
    if (np.abs(parameters.dynamics) > 1).any():
        raise RigstateError("the model's dynamics must lie between -1 and 1, or its latents would grow without bound")
    signal = parameters.loadings**2 @ parameters.latent_variance.max(axis=0)
    if (signal > MAX_SIGNAL_TO_NOISE * parameters.noise).any():
        raise RigstateError(
            f"the model's latents have over {MAX_SIGNAL_TO_NOISE:g} times its noise's variance: raise the noise"
        )


def _check_shapes(parameters: Parameters) -> None:
    if not parameters.mixing.ndim == parameters.dynamics.ndim == parameters.offsets.ndim == 2:
        raise RigstateError("the model's mixing, dynamics and offsets must be tables")
    classes, components = parameters.mixing.shape
    latents, channels = parameters.latents, parameters.channels
    shapes = [(classes,), (classes, classes), (classes, components), *[(classes, latents)] * 3]
    shapes += [(components, channels, latents), *[(components, channels)] * 2]
    for name, array, shape in zip(Parameters._fields, parameters, shapes, strict=True):
        if array.shape != shape:
            raise RigstateError(f"the model's {name} has shape {array.shape}, where its sizes call for {shape}")
