"""Chooses a unit for each column that states none, or finds that several fit."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Booleans, Floats
from rigstate.filters.drilling.channels import CHANNELS, TORQUE
from rigstate.filters.drilling.units import get_unit_factor
from rigstate.replay.readers.units.conventions import (
    align_to_axis,
    compute_neutral_prior,
    compute_prior,
    get_candidates,
    get_system_weights,
)
from rigstate.replay.readers.units.evidence import measure_rig
from rigstate.replay.readers.units.physics import MAX_READINGS, compute_likelihood

MIN_POSTERIOR = 0.95
MIN_TORQUE_POSTERIOR = 0.85  # kN.m and kft.lbf are only 36% apart
MIN_NEUTRAL_POSTERIOR = 0.3  # a convention may break a tie, but not overrule the readings
MIN_DECLARED_POSTERIOR, MIN_DECLARED_NEUTRAL_POSTERIOR = 0.6, 0.1  # the same, for the unit that --units gives
EQUIVALENCE_TOLERANCE = 0.03  # t and kdaN, or kgf and daN, count as one unit


class UnitEstimate(NamedTuple):
    """The inference for one column."""

    units: list[str]  # those that fit, most probable first; "" to omit the column
    is_certain: bool


def infer_units(
    sample: Floats,
    stated: Mapping[str, str],
    high_readings: Mapping[str, float],
    system: str | None,
    has_wits_loads: bool,
) -> dict[str, UnitEstimate]:
    """Return an estimate for each channel in `high_readings`, which has its `measure_high_reading`.

    `sample` is as in `measure_rig`, `stated` has the units that are known, and `system` is the value of --units.
    `has_wits_loads` says that the loads have WITS mnemonics. Once the first unit of each uncertain estimate is
    stated, the other estimates are certain.
    """
    posterior = _UnitPosterior(sample, stated, high_readings, system, has_wits_loads)
    unknown = [index for index, name in enumerate(CHANNELS) if name in high_readings]
    estimates: dict[str, UnitEstimate] = {}
    while doubtful := {
        index: posterior.rank_units(index) for index in unknown if not posterior.find_certain_unit(index)
    }:
        for index, units in doubtful.items():  # one at a time, so that the first units are consistent with each other
            best = posterior.rank_units(index)[0]
            estimates[CHANNELS[index]] = UnitEstimate(list(dict.fromkeys([best, *units])), False)
            posterior.condition_on(index, best)
            unknown.remove(index)
    return estimates | {CHANNELS[index]: UnitEstimate([posterior.find_certain_unit(index)], True) for index in unknown}


class _UnitPosterior:
    """The joint distribution of all channels' units, under the conventions and under the neutral prior."""

    def __init__(
        self,
        sample: Floats,
        stated: Mapping[str, str],
        high_readings: Mapping[str, float],
        system: str | None,
        has_wits_loads: bool,
    ) -> None:
        self._system, self._has_wits_loads = system, has_wits_loads
        self._units, self._factors, self._fits = [], [], []
        for index, name in enumerate(CHANNELS):
            units = [_name_candidate(index, stated[name])] if name in stated else get_candidates(index)
            factors = align_to_axis([get_unit_factor(name, unit) or math.nan for unit in units], index)
            self._units.append(units)
            self._factors.append(factors)
            self._fits.append(~(factors * high_readings.get(name, 0) > MAX_READINGS[name]))
        with np.errstate(all="ignore"):
            likelihood = compute_likelihood(measure_rig(sample), self._factors)
            likelihood = np.nan_to_num(likelihood / likelihood.max()) + 1e-60
        likelihood = likelihood * math.prod(np.where(fits, 1, 1e-12) for fits in self._fits)
        priors = compute_prior(self._units, system, has_wits_loads), compute_neutral_prior(self._units)
        self._joints = [likelihood * prior for prior in priors]

    def find_certain_unit(self, channel: int) -> str:
        """Return the unit of `channel`; empty if it is in doubt."""
        posterior, pooled, neutral = self._compute_marginals(channel)
        best = np.lexsort((posterior, pooled.round(9)))[-1]
        unit = self._units[channel][best]
        weight = get_system_weights(self._system, channel, self._has_wits_loads).get(unit) if self._system else 0
        if weight == 1:
            is_certain = pooled[best] >= MIN_DECLARED_POSTERIOR and neutral[best] >= MIN_DECLARED_NEUTRAL_POSTERIOR
        else:
            threshold = MIN_TORQUE_POSTERIOR if channel == TORQUE else MIN_POSTERIOR
            is_certain = weight is not None and pooled[best] >= threshold and neutral[best] >= MIN_NEUTRAL_POSTERIOR
        return unit if is_certain and self._fits[channel].flat[best] else ""

    def rank_units(self, channel: int) -> list[str]:
        """Return the units that fit `channel`, by the readings above all, with one of each set of equivalents."""
        posterior, pooled, neutral = self._compute_marginals(channel)
        is_listed = self._fits[channel].ravel() & (np.maximum(pooled, neutral) > 0.01)
        equivalent, ranked = self._find_equivalents(channel), list[int]()
        for index in np.lexsort((-posterior, -(pooled**0.3 * neutral).round(12))):
            if is_listed[index] and not equivalent[index, ranked].any():
                ranked.append(index)
        return [self._units[channel][index] for index in ranked] or [""]

    def condition_on(self, channel: int, unit: str) -> None:
        """Take `unit` as that of `channel`."""
        weights = align_to_axis([1 if other == unit else 1e-30 for other in self._units[channel]], channel)
        self._joints = [joint * (weights / joint.max()) for joint in self._joints]

    def _compute_marginals(self, channel: int) -> tuple[Floats, Floats, Floats]:
        """Return the posterior of each unit; that of it or an equivalent; and the latter under the neutral prior."""
        posterior, neutral = (np.einsum(joint, range(len(CHANNELS)), [channel]) for joint in self._joints)
        equivalent = self._find_equivalents(channel)
        return posterior, equivalent @ posterior / posterior.sum(), equivalent @ neutral / neutral.sum()

    def _find_equivalents(self, channel: int) -> Booleans:
        factors = self._factors[channel].ravel()
        return (np.abs(np.log(factors[:, None] / factors)) < EQUIVALENCE_TOLERANCE) | np.eye(len(factors), dtype=bool)


def _name_candidate(channel: int, unit: str) -> str:
    """Return the candidate that `unit` is a spelling of, or else `unit`."""
    factor = get_unit_factor(CHANNELS[channel], unit)
    return next((name for name in get_candidates(channel) if get_unit_factor(CHANNELS[channel], name) == factor), unit)
