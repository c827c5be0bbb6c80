"""A system with its setup: the parameters, which of them share a prior, and the dynamics that they give.

`values` are (couples, size, LANES), on the scale on which parameters are normal between couples. They hold each
parameter of the system at each knot, and then the `EXTRAS`, which do not drift. Without drift there is one knot.
"""

from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.backward import SmoothedRatings, run_smoother
from rigstate.filters.couples.forward import Dynamics, FilteredRatings, run_filter
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.steps import RatingSteps
from rigstate.filters.couples.system import Parameter, System
from rigstate.filters.kalman.simd import LANES

LEVEL, TREND, NOISE, SHOCK = EXTRAS = "level", "trend", "noise", "shock"
PAPER_NOISE = 0.5
MAX_SERIES = 8
_MIN_NOISE_VARIANCE = 0.03**2  # standardized; it keeps the likelihood of a constant series finite


class CoupleStructure:
    """The parameters of `system` under `setup`. A group is a set of parameters that share a prior."""

    def __init__(self, system: System, setup: Setup) -> None:
        self.system, self.setup = system, setup
        self.loadings = np.array(system.loadings, dtype=float, order="C", ndmin=2)
        self._check_system()
        is_measured = np.count_nonzero(self.loadings, axis=0) > 0
        self.initial_variance = np.where(is_measured, 1.0, setup.decay_rate**2)
        self._shock_loadings = np.eye(len(is_measured))[:, list(system.shocked)]  # (states, series)

        self.system_parameter_count = count = len(system.parameters)
        extras = [] if setup.paper else self._create_extras([is_measured[state] for state in system.shocked])
        self.parameters = [*system.parameters, *extras]
        bases = {i: each.relative_to for i, each in enumerate(system.parameters) if each.relative_to is not None}
        self._base_indices = {} if setup.paper else bases
        self.is_positive = np.array([parameter.positive and not setup.paper for parameter in self.parameters])
        self.is_logarithmic = self.is_positive.copy()
        self.is_logarithmic[list(self._base_indices)] = True
        labels = [each.name if setup.indistinguishable else self.format_label(each) for each in self.parameters]
        if conflicts := sorted(set(labels[:count]) & set(labels[count:])):
            raise RigstateError(f"the model adds a parameter {conflicts[0]!r} of its own; rename the system's")
        self.labels = list(dict.fromkeys(labels))  # of the groups
        self.groups = np.array([self.labels.index(label) for label in labels])  # of the parameters
        self.representatives = np.unique(self.groups, return_index=True)[1]  # each group's first parameter
        self.drifting_group_count = int(self.groups[:count].max()) + 1 if setup.drift else 0
        masks = [self.select_groups(term.parameters) for term in setup.terms]
        self.coefficient_mask = np.column_stack([self.select_groups(()), *masks])  # (groups, 1 + terms)

    def format_label(self, parameter: Parameter) -> str:
        """Return the name of `parameter` with its member, such as `damping [f]`."""
        return f"{parameter.name} [{self.setup.members[parameter.member]} {parameter.detail}".rstrip() + "]"

    def select_groups(self, names: Sequence[str]) -> Booleans:
        """Return a mask of the groups in `names`, such as `damping` or `damping [f]`. No names select all groups."""
        aliases = [
            {label.casefold(), name.casefold(), name.casefold().partition(" of ")[0]}
            for label, name in zip(self.labels, (self.parameters[i].name for i in self.representatives), strict=True)
        ]
        for name in names:
            if not any(name.casefold() in group_aliases for group_aliases in aliases):
                valid_names = ", ".join(dict.fromkeys(parameter.name for parameter in self.parameters))
                raise RigstateError(f"the model has no parameter {name!r}; it has {valid_names}")
        return np.array([not names or bool(each & set(map(str.casefold, names))) for each in aliases])

    def get_extra_groups(self, extra: str) -> Integers:
        """Return the groups of `extra`, which is one of `EXTRAS`."""
        return self.groups[self.system_parameter_count :].reshape(len(EXTRAS), -1)[EXTRAS.index(extra)]

    def get_parameter_indices(self, knot_count: int) -> Integers:
        """Return the parameter of each element of a couple's values, given `knot_count`."""
        indices = np.arange(len(self.parameters))
        return np.repeat(indices, np.where(indices < self.system_parameter_count, knot_count, 1))

    def split_values(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return views of `values`: the paths (couples, system parameters, knots, ...) and the extras."""
        path_size = values.shape[1] - len(self.parameters) + self.system_parameter_count
        paths = values[:, :path_size].reshape(len(values), self.system_parameter_count, -1, *values.shape[2:])
        return paths, values[:, path_size:]

    def build_design(self, couples: Sequence[Couple]) -> Floats:
        """Return the standardized design matrix of `couples`, (couples, parameters, 1 + terms)."""
        terms = [(term.compute_values(couples) - term.centre) / term.scale for term in self.setup.terms]
        by_member = np.stack([np.ones((len(couples), len(self.setup.members))), *terms], axis=-1)
        return by_member[:, [parameter.member for parameter in self.parameters]] * self.coefficient_mask[self.groups]

    def to_natural(self, values: Floats) -> Floats:
        """Transform `values` (couples, size, ...) to the parameters' natural scale, still in standardized units."""
        natural = values.copy()
        paths, extras = self.split_values(natural)
        for parameter in np.flatnonzero(self.is_logarithmic[: self.system_parameter_count]).tolist():
            np.exp(paths[:, parameter], out=paths[:, parameter])
        is_logarithmic = self.is_logarithmic[self.system_parameter_count :]
        extras[:, is_logarithmic] = np.exp(extras[:, is_logarithmic])
        for parameter, base in self._base_indices.items():
            paths[:, parameter] = paths[:, base] * (paths[:, parameter] - 1) / 2
        return natural

    def to_table_units(self, natural: Floats) -> Floats:
        """Convert `natural` (..., parameters) to the table's own units of time and rating."""
        setup, count = self.setup, self.system_parameter_count
        unit = np.array([setup.time_step**-parameter.order for parameter in self.parameters])
        origin = np.zeros(len(unit))
        if not setup.paper:
            unit[count:] *= np.resize(setup.scale, len(unit) - count)
            origin[count : count + len(setup.centre)] = setup.centre
        return origin[: natural.shape[-1]] + unit[: natural.shape[-1]] * natural

    def build_dynamics(self, natural: Floats, paper_shock: float = 0.0) -> Dynamics:
        """Return the dynamics for `natural`. `paper_shock` is the shocks' standard deviation in the paper's model."""
        shape = (len(natural), len(self.loadings), LANES)
        matrices = self.system.build_matrices(self.split_values(natural)[0].swapaxes(0, 1))
        if self.setup.paper:
            shocks = self._shock_loadings @ np.full(shape, paper_shock**2)
            noise = np.ones(shape) * (PAPER_NOISE / np.array(self.setup.scale)[:, None]) ** 2
            return Dynamics(matrices, shocks, np.zeros(shape), np.zeros(shape), noise)
        levels, trends, noise, shocks = self._split_extras(natural)
        return Dynamics(matrices, self._shock_loadings @ shocks**2, levels, trends, noise**2 + _MIN_NOISE_VARIANCE)

    def backpropagate_gradient(self, natural: Floats, by_dynamics: Dynamics) -> Floats:
        """Convert `by_dynamics`, a gradient by `build_dynamics(natural)`, to one by the values."""
        gradient = np.empty(natural.shape)
        paths, (by_paths, by_extras) = self.split_values(natural)[0], self.split_values(gradient)
        by_paths[:] = self.system.backpropagate_gradient(paths.swapaxes(0, 1), by_dynamics.matrices).swapaxes(0, 1)
        if not self.setup.paper:
            *_, noise, shocks = self._split_extras(natural)
            by_shocks = 2 * shocks**2 * (self._shock_loadings.T @ by_dynamics.shocks)
            by_extras[:] = np.hstack(
                [by_dynamics.levels, by_dynamics.trends, 2 * noise**2 * by_dynamics.noise, by_shocks]
            )
        for parameter, base in self._base_indices.items():
            by_paths[:, base] += by_paths[:, parameter] * paths[:, parameter] / paths[:, base]
            by_paths[:, parameter] *= paths[:, parameter] + paths[:, base] / 2
        for parameter in np.flatnonzero(self.is_positive[: self.system_parameter_count]).tolist():
            by_paths[:, parameter] *= paths[:, parameter]
        return gradient

    def filter_ratings(self, steps: RatingSteps, dynamics: Dynamics) -> FilteredRatings:
        """Run the forward pass over `steps` under `dynamics`."""
        return run_filter(steps, dynamics, self.loadings, self.initial_variance)

    def smooth_ratings(self, steps: RatingSteps, dynamics: Dynamics) -> SmoothedRatings:
        """Run both passes over `steps` under `dynamics`."""
        return run_smoother(steps, dynamics, self.loadings, self.initial_variance)

    def _split_extras(self, natural: Floats) -> Floats:
        """Return (EXTRAS, couples, series, LANES)."""
        extras = self.split_values(natural)[1].reshape(len(natural), -1, len(self.loadings), LANES)
        return np.ascontiguousarray(extras.swapaxes(0, 1))

    def _create_extras(self, is_shocked_state_measured: Sequence[bool]) -> list[Parameter]:
        members, measures = self.setup.members, self.setup.measures
        series = [(f" of {name}" * (len(measures) > 1), member) for name in measures for member in range(len(members))]
        return [
            *(Parameter(LEVEL + suffix, member, 0) for suffix, member in series),
            *(Parameter(TREND + suffix, member, 1) for suffix, member in series),
            *(Parameter(NOISE + suffix, member, 0, positive=True) for suffix, member in series),
            *(
                Parameter(SHOCK + suffix, member, 0.5 if is_measured else 1.5, positive=True)
                for (suffix, member), is_measured in zip(series, is_shocked_state_measured, strict=True)
            ),
        ]

    def _check_system(self) -> None:
        """The kernels check no bounds."""
        system, series_count = self.system, len(self.setup.centre)
        if series_count > MAX_SERIES:
            raise RigstateError(f"members x measures is {series_count}, and the limit is {MAX_SERIES}")
        rows = system.matrix(*np.ones(len(system.parameters)))
        state_count = len(rows)
        if any(len(row) != state_count for row in rows) or self.loadings.shape != (series_count, state_count):
            raise RigstateError(f"the system needs a square matrix, and loadings of shape ({series_count}, states)")
        if len(system.shocked) != series_count or not set(system.shocked) <= set(range(state_count)):
            raise RigstateError(f"the system must name one shocked state for each of {series_count} series")
        if not {parameter.member for parameter in system.parameters} <= set(range(len(self.setup.members))):
            raise RigstateError(f"the system has parameters of more than {len(self.setup.members)} members")
