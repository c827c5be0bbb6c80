from dataclasses import replace

import numpy as np
import pytest

from rigstate import couples
from rigstate.core.errors import RigstateError
from tests.support.couples_studies import simulate_study

NONLINEAR_SYSTEM = couples.System(
    [couples.Parameter("time constant", member, order=-1, positive=True) for member in (0, 1)],
    lambda first, second: [[-1 / first, 0], [0, -1 / second]],
    loadings=np.eye(2),
    shocked=[0, 1],
)


def create_decay_system(name):
    parameters = [couples.Parameter(name, member, positive=True) for member in (0, 1)]
    return couples.System(parameters, lambda first, second: [[-first, 0], [0, -second]], np.eye(2), [0, 1])


@pytest.fixture(scope="module")
def fitted():
    ratings = simulate_study(20, 60, system=NONLINEAR_SYSTEM)
    return couples.fit(ratings, system=NONLINEAR_SYSTEM, effort=couples.Effort(warm_up=60, draws=40))


def test_nonlinear_parameter_is_recovered(fitted):
    assert np.median(fitted.draws["time constant [a]", "typical"]) == pytest.approx(1 / 0.3 / 2, rel=0.35)


def test_model_loads_only_with_its_system(fitted, tmp_path):
    couples.save(fitted.model, tmp_path / "model.json")
    loaded = couples.load(tmp_path / "model.json", NONLINEAR_SYSTEM)
    assert loaded.population.spread == pytest.approx(fitted.model.population.spread)
    with pytest.raises(RigstateError, match="custom system"):
        couples.load(tmp_path / "model.json")


def test_loadings_of_wrong_shape_are_rejected():
    with pytest.raises(RigstateError, match="square matrix"):
        couples.fit(simulate_study(), system=replace(NONLINEAR_SYSTEM, loadings=np.eye(2, 3)))


@pytest.mark.parametrize("name", ["trend of mood", "noise_decay", "stiffness"])
def test_parameter_name_does_not_affect_fit(name):
    ratings, effort = simulate_study(4, 10, system=create_decay_system("rate")), couples.Effort(warm_up=10, draws=5)
    actual, expected = (couples.fit(ratings, system=create_decay_system(x), effort=effort) for x in (name, "rate"))
    assert np.array_equal(list(actual.draws.values()), list(expected.draws.values()))


def test_reserved_parameter_name_is_rejected():
    with pytest.raises(RigstateError, match=r"adds a parameter 'noise \[a\]'"):
        couples.fit(simulate_study(), system=create_decay_system("noise"))
