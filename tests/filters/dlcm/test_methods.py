"""What both methods promise."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.methods import METHODS, filter_sequence, make_filter, smooth_sequence
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from tests.support.dlcm_reference import make_problem, run_filter

both_methods = pytest.mark.parametrize("method", METHODS)


@both_methods
def test_batching_other_streams_and_a_restart_change_nothing(method):
    parameters, observations = make_problem((3, 2, 3, 4), 90)
    streams = np.random.default_rng(0).integers(3, size=90)
    beliefs = np.zeros((3, make_filter(parameters, method, 10).width + 2))
    beliefs[:, -2:] = 7
    results = []
    for rows in np.split(np.arange(90), [1, 1, 20, 63]):
        beliefs = beliefs.copy()
        results.append(make_filter(parameters, method, 10).advance(beliefs, streams[rows], observations[rows])[0])
    for stream in range(3):
        alone, _ = filter_sequence(parameters, observations[streams == stream], method, 10)
        assert_array_equal(np.concatenate(results)[streams == stream], alone)
    assert (beliefs[:, -2:] == 7).all()


@both_methods
def test_with_nothing_observed_the_classes_follow_the_chain(method):
    parameters, _ = make_problem((3, 2, 2, 4), 1)
    probabilities, log_likelihood = filter_sequence(parameters, np.full((3, 4), np.nan), method)
    assert_allclose(probabilities[2], parameters.initial @ parameters.transition @ parameters.transition, atol=0.01)
    assert_allclose(log_likelihood, 0, atol=0.02)


@both_methods
def test_hindsight_finds_classes_and_latents_better_than_the_past_alone(method):
    rng = np.random.default_rng(3)
    parameters = sample_parameters(3, 2, 4, 5, rng)
    truth = sample_sequence(parameters, 5000, rng)
    live, log_likelihood = filter_sequence(parameters, truth.observations, method, 40)
    smoothed = smooth_sequence(parameters, truth.observations, method, 40)
    live_errors, errors = (np.sum(each.argmax(axis=1) != truth.classes) for each in (live, smoothed.probabilities))
    assert errors < 0.6 * live_errors
    assert np.mean((smoothed.latents - truth.latents) ** 2) < 0.3 * truth.latents.var()
    assert_allclose(smoothed.probabilities.sum(axis=1), 1)
    assert_array_equal(smoothed.log_likelihood, log_likelihood)


@both_methods
@pytest.mark.parametrize("steps", [0, 1, 40])
@pytest.mark.parametrize("latents", [0, 3])
def test_short_streams_and_spikes_give_probabilities(method, steps, latents):
    parameters, observations = make_problem((2, 2, latents, 3), steps)
    observations[20:21] = 1e5
    smoothed = smooth_sequence(parameters, observations, method, 7)
    assert smoothed.latents.shape == (steps, latents)
    assert all(np.isfinite(part).all() for part in smoothed)
    assert_allclose(smoothed.probabilities.sum(axis=1), 1)


@both_methods
def test_working_memory_does_not_grow_with_the_stream(method):
    parameters, observations = make_problem((2, 2, 2, 3), 10_000)

    def measure_working_bytes(stream):
        tracemalloc.start()
        results = smooth_sequence(parameters, stream, method, 4)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak - sum(part.nbytes for part in results)

    smooth_sequence(parameters, observations[:2], method, 4)
    assert measure_working_bytes(np.tile(observations, (10, 1))) < 1.1 * measure_working_bytes(observations)


def test_an_unknown_method_is_rejected():
    parameters, observations = make_problem((2, 1, 1, 1), 1)
    with pytest.raises(RigstateError, match="collapse or particle"):
        run_filter(make_filter(parameters, "exact"), observations)
