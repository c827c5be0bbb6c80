"""The gradient of the log-probability that the collapse filter gives to the true classes, in closed form.

It is backpropagated through the regimes' weights from step to step, while each step's parent Gaussians are held
constant. What remains is the gradient of each hypothesis's log-likelihood. By Fisher's identity that is linear in the
posterior's first two moments, so a regime's collapsed Gaussian serves for all its hypotheses at once.
"""

import math
from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.jit import kernel
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.parameters import Parameters

PROBABILITY_FIELDS = ("initial", "transition", "mixing")
LOG_SCALE_FIELDS = (*PROBABILITY_FIELDS, "latent_variance", "noise")
"""The gradient is with respect to the logarithms of these, with the probabilities normalized afterwards."""

_MIN_ADJOINT = 1e-4


def compute_gradient(
    collapse: CollapseFilter, sequences: Sequence[tuple[Floats, Integers]], weights: Floats
) -> tuple[Parameters, Floats]:
    """Return the sum of the gradients of `sequences` under `collapse` times `weights`, and each sequence's loss.

    The gradients of `initial` and `dynamics` are zero.
    """
    parameters, regimes = collapse.parameters, collapse.regimes
    transition_adjoints = np.zeros_like(regimes.log_transition)
    losses = np.empty(len(sequences))
    significant = []
    for index, ((observations, labels), weight) in enumerate(zip(sequences, weights, strict=True)):
        trace = collapse.trace(observations)
        log_weights = np.ascontiguousarray(collapse.get_log_weights(trace.beliefs))
        adjoints, losses[index] = _backpropagate(
            log_weights, trace.parentage, regimes.classes, labels, weight, transition_adjoints
        )
        steps = np.abs(adjoints).max(axis=1) > _MIN_ADJOINT
        adjoints[np.abs(adjoints) <= _MIN_ADJOINT] = 0.0
        significant.append((observations[steps], trace.beliefs[steps], weight * adjoints[steps]))

    gradients = Parameters(*(np.zeros_like(array) for array in parameters))
    np.add.at(gradients.transition, (regimes.classes, regimes.classes[:, None]), transition_adjoints)
    gradients.mixing[regimes.classes, regimes.components] = transition_adjoints.sum(axis=1)
    for gradient, probabilities in (
        (gradients.transition, parameters.transition),
        (gradients.mixing, parameters.mixing),
    ):
        gradient -= probabilities * gradient.sum(axis=1, keepdims=True)

    observations, beliefs, adjoints = (np.concatenate(part) for part in zip(*significant, strict=True))
    means, covariances = collapse.get_gaussians(beliefs)
    for regime, (label, component) in enumerate(zip(regimes.classes, regimes.components, strict=True)):
        rows = np.flatnonzero(adjoints[:, regime])
        posterior = means[rows, regime], covariances[rows, regime]
        _add_likelihood_gradients(
            gradients, parameters, label, component, observations[rows], posterior, adjoints[rows, regime]
        )
    return gradients, losses


@kernel
def _backpropagate(
    log_weights: Floats,
    parentage: Floats,
    classes: Integers,
    labels: Integers,
    weight: float,
    transition_adjoints: Floats,
) -> tuple[Floats, float]:
    """The objective's derivative by each regime's unnormalized log weight at each step, and the loss.

    `weight` times its derivative by each log transition between regimes is added to `transition_adjoints`.
    """
    steps, regimes = log_weights.shape
    adjoints = np.zeros((steps, regimes))
    loss = 0.0
    for step in range(steps - 1, -1, -1):
        gradient = adjoints[step]
        max_log_weight, total = -math.inf, 0.0
        for regime in range(regimes):
            if classes[regime] == labels[step]:
                max_log_weight = max(max_log_weight, log_weights[step, regime])
        if max_log_weight > -math.inf:
            for regime in range(regimes):
                if classes[regime] == labels[step]:
                    total += math.exp(log_weights[step, regime] - max_log_weight)
            loss -= max_log_weight + math.log(total)
            for regime in range(regimes):
                gradient[regime] -= math.exp(log_weights[step, regime])
                if classes[regime] == labels[step]:
                    gradient[regime] += math.exp(log_weights[step, regime] - max_log_weight) / total
        for regime in range(regimes if step else 0):
            for parent in range(regimes):
                parent_adjoint = gradient[regime] * parentage[step, regime, parent]
                adjoints[step - 1, parent] += parent_adjoint
                transition_adjoints[regime, parent] += weight * parent_adjoint
    return adjoints, loss


def _add_likelihood_gradients(
    gradients: Parameters,
    parameters: Parameters,
    label: int,
    component: int,
    observations: Floats,
    posterior: tuple[Floats, Floats],
    adjoints: Floats,
) -> None:
    mean, covariance = posterior
    loadings = parameters.loadings[component]
    is_present = ~np.isnan(observations)
    precision = is_present / parameters.noise[component]
    residual = np.where(is_present, observations - parameters.offsets[component] - mean @ loadings.T, 0.0)
    scaled_residual = residual * precision
    cross = loadings @ covariance  # (steps, channels, latents)
    explained = np.einsum("scl,cl->sc", cross, loadings)
    gradients.offsets[component] += adjoints @ scaled_residual
    gradients.loadings[component] += (scaled_residual.T * adjoints) @ mean - np.einsum(
        "sc,scl->cl", precision * adjoints[:, None], cross
    )
    gradients.noise[component] += adjoints @ ((residual**2 + explained) * precision - is_present) / 2

    latent_score = scaled_residual @ loadings
    information = (loadings.T * precision[:, None, :]) @ loadings
    curvature = np.einsum("sll->sl", information - information @ covariance @ information)
    gradients.latent_offset[label] += adjoints @ latent_score
    gradients.latent_variance[label] += (
        parameters.latent_variance[label] * (adjoints @ (latent_score**2 - curvature)) / 2
    )
