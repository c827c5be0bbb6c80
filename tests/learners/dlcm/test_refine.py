import numpy as np
import pytest

from rigstate.filters.dlcm.collapse import CollapseFilter
from rigstate.filters.dlcm.sampling import sample_parameters, sample_sequence
from rigstate.learners.dlcm.gradient import LOG_SCALE_FIELDS, PROBABILITY_FIELDS, compute_gradient
from rigstate.learners.dlcm.refine import refine_parameters


def compute_loss(parameters, observations, labels):
    collapse = CollapseFilter(parameters, skip=0)
    beliefs, streams = np.zeros((1, collapse.width)), np.zeros(len(labels), np.int64)
    probabilities = collapse.advance(beliefs, streams, observations)[0]
    return -np.log(probabilities[labels >= 0, labels[labels >= 0]]).sum()


@pytest.mark.parametrize(
    "name", ["transition", "mixing", "latent_offset", "latent_variance", "loadings", "offsets", "noise"]
)
def test_the_gradient_is_exact_where_parents_do_not_matter(name):
    rng = np.random.default_rng(1)
    parameters = sample_parameters(3, 2, 2, 4, rng, stay=0.7)
    parameters = parameters._replace(dynamics=np.zeros((3, 2)), latent_offset=rng.normal(size=(3, 2)))
    observations, labels, *_ = sample_sequence(parameters, 40, rng)
    observations[rng.random(observations.shape) < 0.2] = np.nan
    labels[::7] = -1
    observations[0] = np.nan  # the first step's weights come from `initial`, which has no gradient

    gradients, losses = compute_gradient(CollapseFilter(parameters, skip=0), [(observations, labels)], np.ones(1))
    assert losses[0] == pytest.approx(compute_loss(parameters, observations, labels))

    def compute_perturbed_loss(perturbation):
        array = getattr(parameters, name)
        array = array * np.exp(perturbation) if name in LOG_SCALE_FIELDS else array + perturbation
        array = array / array.sum(axis=-1, keepdims=True) if name in PROBABILITY_FIELDS else array
        return compute_loss(parameters._replace(**{name: array}), observations, labels)

    direction = 1e-5 * rng.normal(size=getattr(parameters, name).shape)
    measured = (compute_perturbed_loss(-direction) - compute_perturbed_loss(direction)) / 2
    assert (getattr(gradients, name) * direction).sum() == pytest.approx(measured, rel=0.01)


def test_refinement_repairs_a_misspecified_model_in_any_units():
    rng = np.random.default_rng(2)
    truth = sample_parameters(3, 2, 2, 4, rng)
    truth = truth._replace(loadings=truth.loadings * 1e3, offsets=truth.offsets * 1e3, noise=truth.noise * 1e6)
    misspecified = truth._replace(offsets=truth.offsets[::-1].copy())
    training, held_out = (sample_sequence(truth, 3000, rng)[:2] for _ in range(2))
    refined = refine_parameters(misspecified, [training], steps=150)
    assert compute_loss(refined, *held_out) < 0.5 * compute_loss(misspecified, *held_out)
    assert not refined.latent_offset.any()
    np.testing.assert_array_equal(refine_parameters(misspecified, [training], steps=150).offsets, refined.offsets)
