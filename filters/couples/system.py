"""Any linear system, d state / dt = matrix(parameters) . state, whose parameters are to be learned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rigstate.core.arrays import Floats

_FINITE_DIFFERENCE_STEP = 1e-7


@dataclass(frozen=True)
class Parameter:
    """One parameter of a `System`. Indistinguishable members share one prior among the parameters of one `name`."""

    name: str
    member: int = 0  # index of the member that it belongs to
    order: float = 1  # its unit is 1 / time ** order
    positive: bool = False  # if so, the default model learns its logarithm
    relative_to: int | None = None  # index of a positive parameter; the default model bounds this by -0.5 times it
    detail: str = ""  # distinguishes one member's parameters of the same name


@dataclass(frozen=True, eq=False)
class System:
    """`matrix` takes one argument a parameter and returns a list of rows. It must work on arrays, entry by entry."""

    parameters: Sequence[Parameter]
    matrix: Callable[..., Sequence[Sequence[Any]]]
    loadings: ArrayLike  # (series, states): what each series of ratings measures
    shocked: Sequence[int]  # for each series, the state that its shocks are added to

    def build_matrices(self, values: Floats) -> Floats:
        """Return the matrices (..., states, states, lanes) for `values` (parameters, ..., lanes)."""
        rows = self.matrix(*values)
        matrices = np.empty((*values.shape[1:-1], len(rows), len(rows), values.shape[-1]))
        for i, row in enumerate(rows):
            for j, entry in enumerate(row):
                matrices[..., i, j, :] = entry
        return matrices

    def backpropagate_gradient(self, values: Floats, matrix_gradient: Floats) -> Floats:
        """Convert `matrix_gradient`, a gradient by `build_matrices(values)`, to one by `values`.

        Finite differences suffice: the gradient only generates proposals, whose acceptance test is exact.
        """
        parameter_count = len(values)
        offsets = _FINITE_DIFFERENCE_STEP * np.eye(parameter_count, parameter_count + 1).reshape(
            parameter_count, parameter_count + 1, *[1] * (values.ndim - 1)
        )
        gradient = np.zeros(values.shape)
        for i, row in enumerate(self.matrix(*(values[:, None] + offsets))):
            for j, entry in enumerate(row):
                if np.ndim(entry):
                    gradient += (entry[:-1] - entry[-1]) * matrix_gradient[..., i, j, :]
        return gradient / _FINITE_DIFFERENCE_STEP
