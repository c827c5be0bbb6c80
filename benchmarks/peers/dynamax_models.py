"""dynamax's Rao-Blackwellised particle filter and its EM for a linear-Gaussian model: jitted, in float64."""

from functools import partial
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.linear_gaussian_ssm import LinearGaussianSSM
from dynamax.slds import inference
from dynamax.slds.inference import DiscreteParamsSLDS, LGParamsSLDS, ParamsSLDS

jax.config.update("jax_enable_x64", True)


def make_particle_filter(parameters, particles, observations):
    """A function that gives the class probabilities. Each (class, component) pair is one of dynamax's states."""
    classes, components = np.nonzero(parameters.mixing)
    mixing, states, latents = parameters.mixing[classes, components], len(classes), parameters.latents
    transition = parameters.transition[np.ix_(classes, classes)] * mixing
    diagonal = jax.vmap(jnp.diag)
    linear = LGParamsSLDS(
        initial_mean=np.zeros((states, latents)),
        initial_cov=diagonal(np.full((states, latents), 1e-9)),
        dynamics_weights=diagonal(parameters.dynamics[classes]),
        dynamics_cov=diagonal(parameters.latent_variance[classes]),
        dynamics_bias=parameters.latent_offset[classes],
        dynamics_input_weights=np.zeros((states, latents, 1)),
        emission_weights=parameters.loadings[components],
        emission_cov=diagonal(parameters.noise[components]),
        emission_bias=parameters.offsets[components],
        emission_input_weights=np.zeros((states, parameters.channels, 1)),
    )
    chain = DiscreteParamsSLDS(parameters.initial[classes] * mixing, transition, transition)
    model = jax.tree.map(jnp.asarray, ParamsSLDS(chain, linear))
    membership = jax.nn.one_hot(classes, parameters.classes)

    # dynamax draws its first particles in a Python loop that takes minutes to compile. So that loop runs once, here,
    # and only the scan over the steps that follows it is compiled and timed.
    with mock.patch.object(inference, "lax") as lax:
        lax.scan.return_value = None, None
        inference.rbpfilter_optimal(particles, model, jnp.asarray(observations))

    @jax.jit
    def compute_class_probabilities(first, steps):
        _, filtered = jax.lax.scan(lax.scan.call_args.args[0], first, steps)
        return jnp.einsum("tp,tpc->tc", filtered["weights"], membership[filtered["states"]])

    return lambda: np.asarray(compute_class_probabilities(*lax.scan.call_args.args[1:]))


def em(latents, channels, passes):
    """A function that runs so many passes over observations, compiled once: `fit_em` would compile at each call."""
    model = LinearGaussianSSM(latents, channels)
    start, properties = model.initialize(jax.random.PRNGKey(0))

    @jax.jit
    def run_one_pass(parameters, observations):
        sums, _ = jax.vmap(partial(model.e_step, parameters))(observations[None])
        return model.m_step(parameters, properties, sums, None)[0]

    def fit(observations):
        parameters = start
        for _ in range(passes):
            parameters = run_one_pass(parameters, observations)
        return jax.block_until_ready(parameters)

    return fit
