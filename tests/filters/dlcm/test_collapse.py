import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rigstate.api.model_files import load_model
from rigstate.core.errors import RigstateError
from rigstate.filters.classifier import Classifier
from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from rigstate.filters.drilling.channels import ALL_CHANNELS
from rigstate.replay.simulator import simulate
from tests.support import dlcm_reference
from tests.support.dlcm_reference import assert_positive_definite, make_problem, run_filter

EXACT = dlcm_reference.make_exact_problems()


def assert_equals_reference(parameters, observations):
    forward = CollapseFilter(parameters, skip=0)
    belief = np.zeros(forward.width)
    probabilities, log_likelihood = run_filter(forward, observations, belief)
    expected_probabilities, expected_log_likelihood, gaussians = dlcm_reference.collapse(parameters, observations)
    assert_allclose(probabilities, expected_probabilities, rtol=0, atol=1e-9)
    assert_allclose(log_likelihood, expected_log_likelihood, rtol=0, atol=1e-9)
    for actual_value, expected_value in zip(forward.get_gaussians(belief), zip(*gaussians, strict=True), strict=True):
        assert_allclose(actual_value, expected_value, rtol=0, atol=1e-9)


@given(st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(0, 6), st.integers(1, 14)), st.integers(0, 2**32))
def test_any_sizes_equal_the_reference(sizes, seed):
    assert_equals_reference(*make_problem(sizes, 5, seed))


@pytest.mark.parametrize("classes", [2, 5])
def test_the_papers_sizes_equal_the_reference(classes):
    assert_equals_reference(*make_problem((classes, 2, 16, 9), 40, stay=0.95))


def test_owned_components_equal_the_reference():
    parameters, observations = make_problem((3, 6, 3, 4), 20)
    assert_equals_reference(parameters._replace(mixing=np.repeat(np.eye(3), 2, axis=1) / 2), observations)


@pytest.mark.parametrize("case", [*EXACT, "two steps"])
def test_equals_every_path_enumerated_where_collapse_is_exact(case):
    parameters, observations = EXACT.get(case) or make_problem((3, 2, 3, 4), 2)
    actual = run_filter(CollapseFilter(parameters, skip=0), observations)
    for actual_value, exact in zip(actual, dlcm_reference.filter_by_enumeration(parameters, observations), strict=True):
        assert_allclose(actual_value, exact, rtol=0, atol=1e-9)


@pytest.mark.parametrize("classes", [2, 5])
def test_skipping_moves_accuracy_by_under_a_tenth_of_a_point(classes):
    rng = np.random.default_rng(classes)
    parameters = sample_parameters(classes, 2, 16, 9, rng)
    truth = sample_sequence(parameters, 20_000, rng)
    skipping, full = (
        np.mean(run_filter(forward, truth.observations)[0].argmax(axis=1) == truth.classes)
        for forward in (CollapseFilter(parameters), CollapseFilter(parameters, skip=0))
    )
    assert full > 0.9
    assert abs(skipping - full) < 0.001


def test_a_trace_is_the_same_pass_and_labels_fix_the_class():
    parameters, observations = make_problem((3, 2, 2, 4), 30)
    forward = CollapseFilter(parameters)
    assert_allclose(forward.trace(observations).log_likelihood, run_filter(forward, observations)[1])

    labels = np.resize([2, -1, 0], 30)
    trace = forward.trace(observations, labels)
    weights = np.exp(forward.get_log_weights(trace.beliefs))
    in_labelled_class = (weights * (forward.regimes.classes == labels[:, None])).sum(axis=1)
    assert_allclose(in_labelled_class[labels >= 0], 1)
    assert_allclose(trace.parentage.sum(axis=2)[weights > 0], 1)


def test_tiny_likelihoods_keep_their_ratio():
    parameters, observations = make_problem((2, 1, 1, 2), 1, missing=0)
    assert_equals_reference(parameters, observations + 60)


@pytest.mark.parametrize("missing", [0, 0.3, 0.9])
@pytest.mark.parametrize("defect", ["none", "zero column", "equal columns", "nearly equal columns"])
def test_collapsed_observations_equal_the_reference(missing, defect):
    parameters, observations = make_problem((3, 2, 3, 25), 20, missing=missing)
    loadings = parameters.loadings
    replacements = {"zero column": 0.0, "equal columns": loadings[..., 0]}
    replacements["nearly equal columns"] = loadings[..., 0] + 1e-9 * loadings[..., 1]
    loadings[..., 1] = replacements.get(defect, loadings[..., 1])
    assert_equals_reference(parameters, observations)


def test_default_model_equals_the_reference():
    classifier, log = Classifier(load_model()), simulate(0, 2, showcase=True).log
    _, batch = classifier.update(classifier.initialize(1), np.zeros(len(log), int), log.time, log.select(ALL_CHANNELS))
    assert_equals_reference(classifier.model.live, batch.features[::10].copy())


def make_one_latent_model(variance, noise):
    parameters, _ = make_problem((1, 1, 1, 1), 1)
    return parameters._replace(
        latent_variance=np.full((1, 1), variance), loadings=np.ones((1, 1, 1)), noise=np.full((1, 1), noise)
    )


def test_a_prior_too_diffuse_for_its_noise_is_rejected():
    with pytest.raises(RigstateError, match="raise the noise"):
        CollapseFilter(make_one_latent_model(1e12, 1e-6))


def test_the_most_diffuse_prior_allowed_leaves_the_right_variance():
    forward = CollapseFilter(make_one_latent_model(1e4, 1.01e-6))
    _, covariances = forward.get_gaussians(forward.trace(np.ones((5, 1))).beliefs)
    assert_allclose(covariances, 1.01e-6, rtol=1e-4)


@pytest.mark.slow
def test_a_million_steps_leave_every_covariance_finite_and_positive():
    parameters, _ = make_problem((2, 2, 6, 3), 1, stay=0.99)
    parameters.dynamics[:, :2] = 0.9999
    parameters = parameters._replace(noise=1e-4 * parameters.noise)
    observations = sample_sequence(parameters, 20_000, np.random.default_rng(0)).observations
    observations[5000:6000], observations[::7, 1], observations[9000] = np.nan, np.nan, 1e4
    forward, belief = CollapseFilter(parameters), None
    for _ in range(50):
        trace = forward.trace(observations, belief=belief)
        belief = trace.beliefs[-1]
        assert np.isfinite(trace.log_likelihood).all()
        np.linalg.cholesky(forward.get_gaussians(trace.beliefs)[1])
    assert_positive_definite(forward.get_gaussians(belief)[1])
