"""The second half of EM's E-step: along one path of regimes the model is linear, and is smoothed exactly.

The steps are cut into chunks, and each lane of the bank takes one. A chunk that begins within a sequence starts from a
diffuse Gaussian, so no information crosses a cut.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.jit import kernel, leaf_kernel
from rigstate.filters.dlcm.pairs import Pairs, allocate_pairs, predict_pairs, select_dynamics, select_pair
from rigstate.filters.dlcm.parameters import Parameters
from rigstate.filters.dlcm.regimes import Regimes
from rigstate.filters.kalman.backward import correct_covariance, correct_mean, factorise, whiten
from rigstate.filters.kalman.forward import condition, count_bank_rows, get_covariance_row, pack_gaussian
from rigstate.filters.kalman.simd import LANES, load, store
from rigstate.learners.dlcm.training_set import TrainingSet

CHUNK_LENGTH = 512


class Statistics(NamedTuple):
    """Expectations summed over steps. Moments are 1 and then, packed as a bank's rows, z and z z'."""

    moments: Floats  # (components, 1 + bank_rows)
    missing_moments: Floats  # (components, channels, 1 + bank_rows): the moments of the steps that lack the channel
    products: Floats  # (components, channels, 1 + latents): y and y z
    squares: Floats  # (components, channels): y y
    dynamics_moments: Floats  # (classes, 6, latents): 1, z, z z, previous, previous x previous, previous x z


class _Path(NamedTuple):
    observations: Floats
    is_first: Booleans
    regimes: Integers
    is_counted: Booleans


def compute_statistics(
    parameters: Parameters, regimes: Regimes, data: TrainingSet, path: Integers, is_counted: Booleans
) -> Statistics:
    """Sum the sufficient statistics over the steps of `data` in `is_counted`, given that `regimes` follow `path`."""
    components, channels, latents = parameters.loadings.shape
    size = 1 + count_bank_rows(latents)
    statistics = Statistics(
        np.zeros((components, size)),
        np.zeros((components, channels, size)),
        np.zeros((components, channels, 1 + latents)),
        np.zeros((components, channels)),
        np.zeros((parameters.classes, 6, latents)),
    )
    _accumulate_statistics(
        regimes, _Path(data.observations, data.is_first, path, is_counted), _build_diffuse_prior(parameters), statistics
    )
    return statistics


def _build_diffuse_prior(parameters: Parameters) -> Floats:
    """A bank that covers the stationary distribution of the latents in every class."""
    decay_rate = np.maximum(1 - np.abs(parameters.dynamics), 1 / CHUNK_LENGTH**2)
    stationary_mean = parameters.latent_offset / np.maximum(1 - parameters.dynamics, decay_rate)
    variance = (parameters.latent_variance / (decay_rate * (2 - decay_rate)) + stationary_mean**2).max(axis=0)
    return pack_gaussian(np.zeros(parameters.latents), np.diag(variance))[:, None].repeat(LANES, axis=1)


@kernel
def _accumulate_statistics(regimes: Regimes, path: _Path, start: Floats, statistics: Statistics) -> None:
    latents = regimes.dynamics.shape[1]
    pairs = allocate_pairs(latents)
    pairs.parents[:] = np.arange(LANES)
    banks = np.empty((CHUNK_LENGTH + 1, len(start), LANES))  # before the first step, and after each
    for first_step in range(0, len(path.regimes), CHUNK_LENGTH * LANES):
        steps = min(CHUNK_LENGTH, len(path.regimes) - first_step)
        _copy_bank(banks[0], start)
        _filter_chunks(regimes, path, first_step, pairs, banks[: steps + 1])
        _smooth_chunks(regimes, path, first_step, pairs, banks[: steps + 1], statistics)


@kernel
def _filter_chunks(regimes: Regimes, path: _Path, first_step: int, pairs: Pairs, banks: Floats) -> None:
    _, channels, latents, _ = regimes.loadings.shape
    loadings, cross = np.empty((channels, latents, LANES)), np.zeros((2, latents, LANES))
    offsets, noise = np.empty((channels, LANES)), np.empty((channels, LANES))
    zeros, likelihood = np.zeros(channels), np.empty(LANES)
    for step in range(len(banks) - 1):
        _select_regimes(regimes, path, first_step + step, pairs)
        predict_pairs(pairs, banks[step], banks[step + 1])
        select_pair(loadings, regimes.loadings, pairs.regimes, pairs.offsets)
        select_pair(offsets, regimes.offsets, pairs.regimes, pairs.offsets)
        select_pair(noise, regimes.noise, pairs.regimes, pairs.offsets)
        _subtract_observations(path.observations, first_step + step, loadings, offsets)
        condition(banks[step + 1], cross, zeros, loadings, offsets, noise, likelihood)


@kernel
def _smooth_chunks(
    regimes: Regimes, path: _Path, first_step: int, pairs: Pairs, banks: Floats, statistics: Statistics
) -> None:
    latents, rows = len(pairs.point), banks.shape[1]
    change, lagged = np.empty((rows, LANES)), np.empty((latents, LANES))
    scratch, moments = np.empty((3, latents, latents, LANES)), np.ones(1 + rows)
    for step in range(len(banks) - 2, -1, -1):
        before, after = banks[step], banks[step + 1]
        _select_regimes(regimes, path, first_step + step, pairs)
        predict_pairs(pairs, before, pairs.predicted)
        for row in range(rows):
            store(change, row, load(after, row) - load(pairs.predicted, row))
        factorise(pairs.predicted, pairs.point)
        _copy_bank(pairs.point, after)
        whiten(pairs.predicted, pairs.point)
        correct_mean(before, pairs.dynamics, pairs.predicted, pairs.point)
        correct_covariance(before, pairs.dynamics, pairs.predicted, change, scratch, lagged)

        for lane in range(LANES):
            index, regime = first_step + step + lane * CHUNK_LENGTH, pairs.regimes[lane]
            if index < len(path.regimes) and path.is_counted[index]:
                _read_moments(after, lane, latents, moments)
                _add_observation(statistics, regimes.components[regime], moments, path.observations[index])
                _add_dynamics_moments(
                    statistics.dynamics_moments[regimes.classes[regime]],
                    moments,
                    before,
                    lagged,
                    lane,
                    path.is_first[index],
                )


@leaf_kernel
def _copy_bank(target: Floats, source: Floats) -> None:
    for row in range(len(target)):
        store(target, row, load(source, row))


@leaf_kernel
def _select_regimes(regimes: Regimes, path: _Path, step: int, pairs: Pairs) -> None:
    """Zero dynamics separate a sequence from the previous one, and the last from the steps that pad its lane."""
    last_step = len(path.regimes) - 1
    for lane in range(LANES):
        pairs.regimes[lane] = path.regimes[min(step + lane * CHUNK_LENGTH, last_step)]
    select_dynamics(pairs, regimes)
    for lane in range(LANES):
        if step + lane * CHUNK_LENGTH > last_step or path.is_first[step + lane * CHUNK_LENGTH]:
            for i in range(len(pairs.dynamics)):
                pairs.dynamics[i, lane] = 0.0


@leaf_kernel
def _subtract_observations(observations: Floats, step: int, loadings: Floats, offsets: Floats) -> None:
    """The bank takes one observation for all lanes, so each lane's is subtracted from its offsets."""
    for lane in range(LANES):
        observation = observations[min(step + lane * CHUNK_LENGTH, len(observations) - 1)]
        for channel, value in enumerate(observation):
            if np.isnan(value):
                for i in range(loadings.shape[1]):
                    loadings[channel, i, lane] = 0.0
            else:
                offsets[channel, lane] -= value


@leaf_kernel
def _read_moments(bank: Floats, lane: int, latents: int, moments: Floats) -> None:
    for i in range(latents):
        mean, row = bank[i, lane], get_covariance_row(latents, i, 0)
        moments[np.uintp(1 + i)] = mean
        for j in range(i + 1):
            moments[np.uintp(1 + row + j)] = bank[np.uintp(row + j), np.uintp(lane)] + mean * moments[1 + j]


@leaf_kernel
def _add_observation(statistics: Statistics, component: int, moments: Floats, observation: Floats) -> None:
    _add_scaled(statistics.moments[component], 1.0, moments)
    for channel, value in enumerate(observation):
        if np.isnan(value):
            _add_scaled(statistics.missing_moments[component, channel], 1.0, moments)
        else:
            _add_scaled(statistics.products[component, channel], value, moments)
            statistics.squares[component, channel] += value * value


@leaf_kernel
def _add_dynamics_moments(
    dynamics_moments: Floats, moments: Floats, before: Floats, lagged: Floats, lane: int, is_first: bool
) -> None:
    latents = len(lagged)
    for i in range(latents):
        diagonal = get_covariance_row(latents, i, i)
        dynamics_moments[0, i] += 1.0
        dynamics_moments[1, i] += moments[1 + i]
        dynamics_moments[2, i] += moments[1 + diagonal]
        if not is_first:
            previous = before[i, lane]
            dynamics_moments[3, i] += previous
            dynamics_moments[4, i] += before[diagonal, lane] + previous * previous
            dynamics_moments[5, i] += lagged[i, lane] + previous * moments[1 + i]


@leaf_kernel
def _add_scaled(total: Floats, scale: float, values: Floats) -> None:
    for index in range(len(total)):
        total[index] += scale * values[index]
