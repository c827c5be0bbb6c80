"""A fitted couple model, and its conversion to and from a dict of builtin types."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from rigstate.core.errors import RigstateError
from rigstate.filters.couples.oscillator import oscillator
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.ratings import RatingColumns, Ratings, create_member_names
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.filters.couples.system import System
from rigstate.filters.kalman.simd import LANES


@dataclass(frozen=True, eq=False)
class CoupleModel:
    """A point estimate of the population, which is the prior for new couples, as in the paper."""

    structure: CoupleStructure
    population: Population
    columns: RatingColumns | None = None
    widening: float = 1.0  # factor on forecast bands, so that they cover 90% of the training couples' last ratings

    def broadcast_population(self) -> Population:
        """Return the population repeated along a lane axis."""
        return Population(*(np.repeat(array[..., None], LANES, axis=-1) for array in self.population))

    def check_ratings(self, ratings: Ratings) -> None:
        """Raise unless `ratings` have the model's members, measures and moderators."""
        setup = self.structure.setup
        if (len(ratings.members), len(ratings.measures)) != (len(setup.members), len(setup.measures)):
            raise RigstateError(f"the model is for {len(setup.members)} members with {len(setup.measures)} measure(s)")
        has_roles = not setup.indistinguishable and setup.members != create_member_names(len(setup.members))
        if has_roles and list(map(str.casefold, ratings.members)) != list(map(str.casefold, setup.members)):
            raise RigstateError(
                f"the model's partners are {', '.join(setup.members)}, but these are {', '.join(ratings.members)}; "
                "use the same codes"
            )
        for term in setup.terms:
            if missing := [couple.name for couple in ratings.couples if term.moderator not in couple.moderators]:
                raise RigstateError(f"couple {missing[0]} has no moderator {term.moderator}, which the model needs")


class _CoupleModelDocument(msgspec.Struct):
    setup: Setup
    columns: RatingColumns | None
    widening: float
    oscillator: bool
    parameters: list[str]
    coefficients: list[list[float]]
    spread: list[float]
    length_scale: list[float]


def to_dict(model: CoupleModel) -> dict[str, Any]:
    """Return `model` as builtin types."""
    structure, setup = model.structure, model.structure.setup
    is_oscillator = _fingerprint_system(structure.system) == _fingerprint_system(
        oscillator(setup.members, setup.measures)
    )
    arrays = (array.tolist() for array in model.population)
    return msgspec.to_builtins(
        _CoupleModelDocument(setup, model.columns, model.widening, is_oscillator, structure.labels, *arrays)
    )


def from_dict(data: dict[str, Any], system: System | None = None) -> CoupleModel:
    """Return the model in `data`. A model file holds no code, so a custom `system` must be passed again."""
    try:
        document = msgspec.convert(data, _CoupleModelDocument)
        population = Population(*map(np.array, (document.coefficients, document.spread, document.length_scale)))
    except ValueError as error:
        raise RigstateError(f"the model is corrupt: {error}") from None
    if system is None and not document.oscillator:
        raise RigstateError("the model is of a custom system: open it from Python, with load(path, system)")
    setup = document.setup
    series_count = len(setup.members) * len(setup.measures)
    if {len(setup.centre), len(setup.scale), len(setup.minimum), len(setup.maximum)} != {series_count}:
        raise RigstateError("the model is corrupt: its scales do not match its series")
    structure = CoupleStructure(system or oscillator(setup.members, setup.measures), setup)
    group_count = len(structure.labels)
    expected_shapes = [(group_count, 1 + len(setup.terms)), (group_count,), (structure.drifting_group_count,)]
    if document.parameters != structure.labels or [array.shape for array in population] != expected_shapes:
        raise RigstateError("the model's parameters are not those of its system")
    return CoupleModel(structure, population, document.columns, document.widening)


def _fingerprint_system(system: System) -> tuple[Any, ...]:
    test_values = np.linspace(0.3, 0.9, len(system.parameters))[:, None]
    arrays = (system.build_matrices(test_values), system.loadings, system.shocked)
    return list(system.parameters), *(np.asarray(array).tolist() for array in arrays)
