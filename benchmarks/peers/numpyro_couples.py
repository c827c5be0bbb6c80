"""The couple models in NumPyro: non-centred, vectorised over couples, and with the states integrated out.

For couples of two oscillators at even times. It has rigstate's priors and, to rounding, its likelihood.
"""

import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import MCMC, NUTS, init_to_value

numpyro.enable_x64()

LOADINGS = np.eye(2, 4)


def multiply(left, right):
    """Matrices are (rows, columns, couples). XLA runs this many times as fast as a batch of tiny `matmul`s."""
    return (left[:, :, None] * right[None]).sum(axis=1)


def exponentiate_matrix(matrix, squarings=5):
    small, identity = matrix / 2**squarings, jnp.eye(4).reshape(4, 4, *[1] * (matrix.ndim - 2))
    result = identity + small / 6
    for divisor in range(5, 0, -1):
        result = identity + multiply(small, result) / divisor
    for _ in range(squarings):
        result = multiply(result, result)
    return result


def build_oscillator_matrix(stiffness, damping, coupling):
    zero, one = jnp.zeros_like(damping[0]), jnp.ones_like(damping[0])
    return jnp.array(
        [
            [zero, zero, one, zero],
            [zero, zero, zero, one],
            [-stiffness[0] - coupling[0], coupling[0], -damping[0], zero],
            [coupling[1], -stiffness[1] - coupling[1], zero, -damping[1]],
        ]
    )


class NumpyroModel:
    def __init__(self, likelihood, prior):
        self.structure, self.prior, self.design = likelihood.structure, prior, likelihood.design
        steps, self.knot_count = likelihood.steps, likelihood.knot_count
        lengths = np.diff(steps.starts)
        self.ratings = np.full((lengths.max(), 2, len(lengths)), np.nan)
        for couple, series in enumerate(np.split(steps.ratings, steps.starts[1:-1])):
            self.ratings[: len(series), :, couple] = series
        positions = steps.knot_positions[steps.starts[lengths.argmax()] :][1 : lengths.max()]
        self.knot_weights = np.maximum(0, 1 - np.abs(positions[:, None] - np.arange(self.knot_count)))

    def model(self):
        prior, setup, couples = self.prior, self.structure.setup, len(self.design)

        def sample_normal(name, *shape):
            return numpyro.sample(name, distributions.Normal().expand(shape))

        if setup.paper:
            spread = jnp.sqrt(numpyro.sample("variance", distributions.InverseGamma(prior.shape, prior.rate[:, 0])))
            scale = spread[:, None] * np.sqrt(prior.variance)
        else:
            variance = distributions.LogNormal(2 * np.log(prior.spread_median), 2 * prior.log_spread_std[:, 0])
            spread, scale = jnp.sqrt(numpyro.sample("variance", variance)), prior.std
        coefficients = numpyro.sample("coefficients", distributions.Normal(prior.mean, scale))
        mean = jnp.einsum("cpt,pt->pc", self.design, coefficients)[:, None]
        paths = sample_normal("paths", 6, self.knot_count, couples)
        if setup.drift:
            bounds = distributions.LogUniform(prior.min_length_scale, prior.max_length_scale)
            length = numpyro.sample("length_scale", bounds) / setup.knot_spacing
            apart = np.subtract.outer(np.arange(self.knot_count), np.arange(self.knot_count)) / length[:, None, None]
            paths = jnp.linalg.cholesky(0.9999 * jnp.exp(-0.5 * apart**2) + 1e-4 * np.eye(self.knot_count)) @ paths
        extras = None if setup.paper else mean[6:, 0] + spread[6:, None] * sample_normal("extras", 8, couples)
        numpyro.factor("ratings", self.compute_log_likelihood(mean[:6] + spread[:6, None, None] * paths, extras).sum())

    def compute_log_likelihood(self, paths, extras):
        """Of each couple, from (6, knot_count, couples) and (8, couples)."""
        setup, couples = self.structure.setup, paths.shape[-1]
        stiffness, damping, coupling = jnp.split(paths, 3)
        if setup.paper:
            levels, trends, noise, shocks = 0.0, 0.0, (0.5 / np.array(setup.scale)) ** 2, 0.0
        else:
            stiffness, damping = jnp.exp(stiffness), jnp.exp(damping)
            coupling = stiffness * jnp.expm1(coupling) / 2
            levels, trends, noise = extras[:2], extras[2:4], jnp.exp(2 * extras[4:6]) + 0.03**2
            shocks = np.eye(4)[..., None] * jnp.concatenate([jnp.zeros((2, couples)), jnp.exp(2 * extras[6:])])
        matrices = build_oscillator_matrix(stiffness, damping, coupling)
        constant = None if setup.drift else exponentiate_matrix(matrices[:, :, 0])
        drifting = jnp.moveaxis(exponentiate_matrix(self.knot_weights @ matrices), 2, 0) if setup.drift else None

        def condition(mean, covariance, total, rated, ratings):
            for series in range(2):
                cross, variance = covariance[:, series], covariance[series, series] + noise[series]
                error, gain = ratings[series] - mean[series], rated[series] * cross / variance
                mean, covariance = mean + gain * error, covariance - gain[:, None] * cross
                total -= 0.5 * rated[series] * (jnp.log(2 * np.pi * variance) + error**2 / variance)
            return mean, covariance, total

        def step(carry, inputs):
            mean, covariance, total = carry
            transition = inputs[2] if setup.drift else constant
            covariance = multiply(multiply(transition, covariance + shocks), transition.swapaxes(0, 1))
            return condition((transition * mean).sum(axis=1), covariance, total, *inputs[:2]), None

        rated, elapsed = np.isfinite(self.ratings) * 1.0, np.arange(len(self.ratings))[:, None, None]
        ratings = np.nan_to_num(self.ratings) - levels - elapsed * trends
        first = np.diag(self.structure.initial_variance)[..., None] * jnp.ones(couples)
        carry = condition(jnp.zeros((4, couples)), first, jnp.zeros(couples), rated[0], ratings[0])
        return jax.lax.scan(step, carry, (rated[1:], ratings[1:], drifting))[0][2]

    def sample(self, start, warm_up, draws, chains=1):
        """Return draws of the population (size, chains, draws) from `start`, and CPU seconds without compiling."""
        coefficients, spread, length_scale = start
        couples = len(self.design)
        values = {"coefficients": coefficients, "variance": spread**2, "length_scale": length_scale}
        values |= {"paths": np.zeros((6, self.knot_count, couples)), "extras": np.zeros((8, couples))}

        def run(key):
            kernel = NUTS(self.model, init_strategy=init_to_value(values=values))
            chain = MCMC(kernel, num_warmup=warm_up, num_samples=draws, progress_bar=False)
            chain.run(key)
            return chain.get_samples()

        compiled = jax.jit(run).lower(jax.random.PRNGKey(0)).compile()
        start_time = time.process_time()
        runs = [jax.device_get(compiled(jax.random.PRNGKey(chain))) for chain in range(chains)]
        seconds = time.process_time() - start_time
        vectors = [
            np.hstack(
                [
                    run["coefficients"].reshape(draws, -1),
                    np.sqrt(run["variance"]),
                    run.get("length_scale", np.empty((draws, 0))),
                ]
            ).T
            for run in runs
        ]
        return np.stack(vectors, axis=1), seconds
