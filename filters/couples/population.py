"""The hierarchical prior: how a couple's parameters depend on its moderators, and how they drift.

    values = design . coefficients + spread x factor(length scale) . deviations

The deviations are standard normal. For a parameter that does not drift, the factor is 1.
"""

from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.filters.couples.drift import DriftFactors, FactorTable
from rigstate.filters.couples.structure import CoupleStructure


class Population(NamedTuple):
    """The population's parameters. Each array may have trailing axes: one for lanes, or two for chains and draws."""

    coefficients: Floats  # (groups, 1 + terms)
    spread: Floats  # (groups,) standard deviation between couples
    length_scale: Floats  # (drifting groups,) in time steps


class CouplePrior:
    """The distribution of couples' values, given a `population` with a lane axis.

    `design` is from `structure.build_design`, and `table` from `create_factor_table`, for the same couples.
    """

    def __init__(
        self, structure: CoupleStructure, population: Population, design: Floats, table: FactorTable | None
    ) -> None:
        self.structure = structure
        self._parameter_indices = structure.get_parameter_indices(table.knot_count if table else 1)
        self.mean = (design[:, :, None, :] @ population.coefficients[structure.groups])[:, :, 0]  # by parameter
        self.spread = population.spread[structure.groups[self._parameter_indices]]  # (size, LANES)
        self.factors: DriftFactors | None = None
        if table:
            length_scale = population.length_scale[structure.groups[: structure.system_parameter_count]]
            self.factors = table.interpolate_factors(length_scale / structure.setup.knot_spacing)

    def to_values(self, deviations: Floats) -> Floats:
        """Return the values for standard normal `deviations` (couples, size, LANES)."""
        return self.rescale(self.multiply_factors(deviations))

    def rescale(self, standardized: Floats) -> Floats:
        """Return the values for `standardized` values, which have mean 0 and variance 1."""
        return self.mean[:, self._parameter_indices] + self.spread * standardized

    def multiply_factors(self, vectors: Floats, transpose: bool = False) -> Floats:
        """Multiply the paths in `vectors` by the drift factors, or with `transpose` by their transposes."""
        if not self.factors:
            return vectors
        paths, extras = self.structure.split_values(vectors)
        return join_values(self.factors.multiply(paths, transpose), extras)


def create_factor_table(structure: CoupleStructure, knot_counts: Integers) -> FactorTable | None:
    """Return the table for couples with `knot_counts`, or None if `structure` has no drift."""
    return FactorTable(knot_counts) if structure.setup.drift else None


def join_values(paths: np.ndarray, extras: np.ndarray) -> np.ndarray:
    """Concatenate `paths` and `extras`: the inverse of `CoupleStructure.split_values`."""
    return np.concatenate([paths.reshape(len(paths), -1, *paths.shape[3:]), extras], axis=1)
