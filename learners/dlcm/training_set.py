"""Sequences concatenated and standardized, as EM takes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.dlcm.parameters import Parameters

type LabelledSequence = tuple[Floats, Integers]
"""Observations (steps, channels) with NaN where missing, and labels (steps,) with -1 where there is none."""


class TrainingSet(NamedTuple):
    """The standardized steps of all sequences."""

    observations: Floats  # (steps, channels), minus `center` and divided by `std`
    labels: Integers  # (steps,)
    is_first: Booleans  # (steps,) whether a sequence begins here
    center: Floats  # (channels,)
    std: Floats  # (channels,)

    def list_sequence_slices(self) -> list[slice]:
        """Return the rows of each sequence."""
        starts = np.flatnonzero(self.is_first)
        return [slice(*ends) for ends in zip(starts, [*starts[1:], len(self.is_first)], strict=True)]

    def to_original_units(self, parameters: Parameters) -> Parameters:
        """Convert `parameters` from standard units to those of the data."""
        return _rescale(parameters, self.center, self.std)

    def to_standard_units(self, parameters: Parameters) -> Parameters:
        """Convert `parameters` from the units of the data to standard units."""
        return _rescale(parameters, -self.center / self.std, 1 / self.std)


def build_training_set(sequences: Sequence[LabelledSequence]) -> TrainingSet:
    """Concatenate and standardize `sequences`."""
    if not any(len(labels) for _, labels in sequences):
        raise RigstateError("there are no rows to learn from")
    observations = np.concatenate([observations for observations, _ in sequences], dtype=np.float64)
    labels = np.concatenate([labels for _, labels in sequences], dtype=np.int64)
    is_first = np.concatenate([np.arange(len(labels)) == 0 for _, labels in sequences])
    center, std = compute_moments(observations)
    is_constant = std < 1e-11 * np.abs(center) + 1e-300  # the variation is rounding error
    std = np.where(is_constant, np.maximum(1e-6 * np.abs(center), 1), std)
    observations -= center
    observations /= std
    return TrainingSet(np.ascontiguousarray(observations), labels, is_first, center, std)


def compute_moments(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each column of `values`, ignoring NaN; zero for an empty column."""
    is_present = ~np.isnan(values)
    count = np.maximum(is_present.sum(axis=0), 1)
    mean = np.where(is_present, values, 0).sum(axis=0) / count
    deviations = np.where(is_present, values - mean, 0)
    return mean, np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / count)


def _rescale(parameters: Parameters, shift: Floats, scale: Floats) -> Parameters:
    return parameters._replace(
        loadings=parameters.loadings * scale[:, None],
        offsets=parameters.offsets * scale + shift,
        noise=parameters.noise * scale**2,
    )
