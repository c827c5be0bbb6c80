"""Gaussian collapse in JAX: one jitted scan, vectorised over every hypothesis, in float64."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp

jax.config.update("jax_enable_x64", True)


def condition_by_channel(mean, covariance, loadings, residual, noise):
    """Condition on one channel at a time."""
    log_likelihood = 0.0
    for loading, value, channel_noise in zip(loadings, residual, noise, strict=True):
        cross = (covariance * loading).sum(axis=1)
        variance = (loading * cross).sum() + channel_noise
        innovation = value - (loading * mean).sum()
        gain = cross / variance
        mean, covariance = mean + gain * innovation, covariance - jnp.outer(gain, cross)
        log_likelihood -= 0.5 * (jnp.log(2 * jnp.pi * variance) + innovation**2 / variance)
    return mean, covariance, log_likelihood


def condition_by_cholesky(mean, covariance, loadings, residual, noise):
    """Condition on all channels at once."""
    cross = loadings @ covariance
    root = jnp.linalg.cholesky(cross @ loadings.T + jnp.diag(noise), symmetrize_input=False)
    whitened = solve_triangular(root, jnp.column_stack([cross, residual - loadings @ mean]), lower=True)
    cross, innovation = whitened[:, :-1], whitened[:, -1]
    log_likelihood = -0.5 * (innovation @ innovation + len(noise) * jnp.log(2 * jnp.pi)) - jnp.log(jnp.diag(root)).sum()
    return mean + innovation @ cross, covariance - cross.T @ cross, log_likelihood


@partial(jax.jit, static_argnames="condition")
def compute_class_probabilities(parameters, classes, components, observations, condition):
    """`classes` and `components` list the pairs that can occur."""
    mixing = parameters.mixing[classes, components]
    log_transition = jnp.log(parameters.transition[classes][:, classes] * mixing).T
    regimes = (
        *(array[classes] for array in (parameters.dynamics, parameters.latent_offset, parameters.latent_variance)),
        *(array[components] for array in (parameters.loadings, parameters.offsets, parameters.noise)),
    )

    def step(belief, observation):
        log_prior, means, covariances = belief

        def collapse(log_prior, dynamics, latent_offset, latent_variance, loadings, offsets, noise):
            predicted = jnp.outer(dynamics, dynamics) * covariances + jnp.diag(latent_variance)
            mean, covariance, log_likelihood = jax.vmap(condition, (0, 0, None, None, None))(
                dynamics * means + latent_offset, predicted, loadings, observation - offsets, noise
            )
            total = logsumexp(log_prior + log_likelihood)
            fraction = jnp.exp(log_prior + log_likelihood - total)
            deviation = mean - fraction @ mean
            return total, fraction @ mean, jnp.tensordot(fraction, covariance, 1) + (fraction * deviation.T) @ deviation

        log_weights, means, covariances = jax.vmap(collapse)(log_prior, *regimes)
        log_weights -= logsumexp(log_weights)
        return (log_transition + log_weights, means, covariances), log_weights

    count, latents = len(classes), parameters.latents
    first = jnp.log(parameters.initial[classes] * mixing / count)[:, None] + jnp.zeros(count)
    start = (first, jnp.zeros((count, latents)), jnp.zeros((count, latents, latents)))
    _, log_weights = jax.lax.scan(step, start, observations)
    return jnp.exp(log_weights) @ jax.nn.one_hot(classes, parameters.classes)
