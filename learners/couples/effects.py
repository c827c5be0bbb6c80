"""Converts draws to named estimates, in the table's units."""

from collections.abc import Sequence

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.filters.couples.oscillator import STIFFNESS
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.results import (
    LENGTH_SCALE,
    MAX_R_HAT,
    MIN_EFFECTIVE_SAMPLES,
    SPREAD,
    TYPICAL,
    CoupleEstimate,
    Estimate,
)
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.learners.couples.diagnostics import compute_effective_sample_size, compute_r_hat

_FINITE_DIFFERENCE_STEP = 1e-6
_QUANTILES = (0.5, 0.025, 0.975)

type NamedDraws = dict[tuple[str, str], Floats]


def name_draws(structure: CoupleStructure, population: Population, intercepts: Floats | None = None) -> NamedDraws:
    """Return the draws in `population` by parameter and term, each (chains, draws), in the units of `structure`.

    Effects and spreads are linearized at the typical couple, whose moderators are at their means; or, if given, at
    `intercepts` (groups,). That puts draws from a prior on the scale of a posterior.
    """
    setup, groups, representatives = structure.setup, structure.groups, structure.representatives
    typical = population.coefficients[groups, 0]
    centre = typical if intercepts is None else np.broadcast_to(intercepts[groups, None, None], typical.shape)

    def convert_values(values: Floats) -> Floats:
        return structure.to_table_units(structure.to_natural(values[None])[0].T).T[representatives]

    def differentiate(direction: Floats) -> Floats:
        step = _FINITE_DIFFERENCE_STEP * direction
        return (convert_values(centre + step) - convert_values(centre - step)) / (2 * _FINITE_DIFFERENCE_STEP)

    by_term = {TYPICAL: convert_values(typical)}
    for index, term in enumerate(setup.terms, 1):
        by_term[term.name] = differentiate(population.coefficients[groups, index]) / term.scale
    directions = (unit[:, None, None] * population.spread[groups] for unit in np.eye(len(groups)))
    by_term[SPREAD] = np.sqrt(sum(differentiate(direction) ** 2 for direction in directions))

    draws: NamedDraws = {}
    for group, (label, centre_value) in enumerate(zip(structure.labels, convert_values(centre), strict=True)):
        is_included = [*structure.coefficient_mask[group], True]
        rows = {term: by_term[term][group] for term, included in zip(by_term, is_included, strict=True) if included}
        if period_label := _get_period_label(structure, representatives[group], label, rows[TYPICAL]):
            derivative = -_to_period(centre_value) / (2 * centre_value)
            period = {term: derivative * values for term, values in rows.items()}
            period |= {TYPICAL: _to_period(rows[TYPICAL]), SPREAD: np.abs(period[SPREAD])}
            draws |= {(period_label, term): values for term, values in period.items()}
        if group < structure.drifting_group_count:
            rows[LENGTH_SCALE] = population.length_scale[group] * setup.time_step
        draws |= {(label, term): values for term, values in rows.items()}
    return draws


def summarize_draws(
    parameter: str, term: str, draws: Floats, prior_draws: Floats | None, interval_factor: float = 1.0
) -> Estimate:
    """Return the estimate of `term` of `parameter` from posterior `draws` (chains, draws), beside `prior_draws`.

    The interval is widened about the median by `interval_factor`.
    """
    median, lower, upper = np.quantile(draws, _QUANTILES).tolist()
    lower, upper = (median + interval_factor * (bound - median) for bound in (lower, upper))
    r_hat, effective_samples = compute_r_hat(draws), compute_effective_sample_size(draws)
    converged = r_hat <= MAX_R_HAT and effective_samples >= MIN_EFFECTIVE_SAMPLES
    is_effect = term not in (TYPICAL, SPREAD, LENGTH_SCALE)
    significant = is_effect and converged and lower * upper > 0
    prior = [None] * 3 if prior_draws is None else np.quantile(prior_draws, _QUANTILES).tolist()
    if is_effect and prior_draws is not None:
        half_width = float(np.quantile(np.abs(prior_draws), 0.95))  # the prior is symmetric about zero
        prior = [0.0, -half_width, half_width]
    return Estimate(parameter, term, median, lower, upper, r_hat, effective_samples, converged, significant, *prior)


def summarize_couples(structure: CoupleStructure, names: Sequence[str], values: Floats) -> list[CoupleEstimate]:
    """Return estimates for the couples in `names`, from draws of their `values` (couples, parameters, draws)."""
    converted = structure.to_table_units(structure.to_natural(values).mT).T  # (parameters, draws, couples)
    columns = []
    for index, (parameter, draws) in enumerate(zip(structure.parameters, converted, strict=True)):
        label, partner = structure.format_label(parameter), structure.setup.members[parameter.member]
        if period_label := _get_period_label(structure, index, label, draws):
            columns.append((period_label, partner, np.quantile(_to_period(draws), _QUANTILES, axis=0)))
        columns.append((label, partner, np.quantile(draws, _QUANTILES, axis=0)))
    return [
        CoupleEstimate(name, label, partner, *quantiles[:, couple].tolist())
        for couple, name in enumerate(names)
        for label, partner, quantiles in columns
    ]


def _get_period_label(structure: CoupleStructure, index: int, label: str, draws: Floats) -> str | None:
    """Return None unless parameter `index` is a stiffness, and all its `draws` are positive."""
    is_stiffness = label.partition(" ")[0] == STIFFNESS and structure.parameters[index].order == 2
    return label.replace(STIFFNESS, "period", 1) if is_stiffness and (draws > 0).all() else None


def _to_period(stiffness: Floats) -> Floats:
    """Of an oscillator with no damping and no coupling."""
    return 2 * np.pi / np.sqrt(stiffness)
