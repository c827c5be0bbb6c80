"""The user's options for the prior, and the prior that they give for some ratings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.structure import NOISE, TREND, CoupleStructure
from rigstate.learners.couples.prior import ConjugatePrior, IndependentPrior, PopulationPrior

_DEFAULT_SPREAD, _DEFAULT_SPREAD_WIDTH, _DEFAULT_EFFECT = 0.3, 1.0, 1.0
# Fast drift and noise can explain the same few jumps. Under a wide prior, each explanation is a separate mode.
_DRIFT_SPREAD_WIDTH, _DRIFT_NOISE_SPREAD_WIDTH = 0.4, 0.15
_MIN_LENGTH_SCALE = 2  # knots; at the knots' own spacing, drift fits single jumps in the ratings, as another mode
_MIN_OPTION, _MAX_OPTION = 0.001, 10.0
_SOFTPLUS_UNIT = 0.1  # in reference scales
_TREND_SCALE = 1.5  # standard deviations of the ratings, over the longest couple
_PAPER_MAX_LENGTH_SCALE = 10  # times the longest couple

type PriorOption = float | Mapping[str, float] | None


@dataclass(frozen=True)
class Prior:
    """Options of the default model's prior, in each parameter's reference scale (see docs/couples.md).

    Each is None for its default, one number, or numbers by parameter name, in which "" names all the others.
    """

    spread: PriorOption = None  # median of the standard deviation between couples
    spread_width: PriorOption = None  # standard deviation of its logarithm
    effect: PriorOption = None  # standard deviation of a standardized moderator's effect

    def __post_init__(self) -> None:
        for name, option in vars(self).items():
            for value in _to_mapping(option).values():
                if not _MIN_OPTION <= value <= _MAX_OPTION:
                    raise RigstateError(f"the prior's {name} must be {_MIN_OPTION} to {_MAX_OPTION:g}, got {value:g}")


def compute_reference_scales(structure: CoupleStructure) -> tuple[Floats, Floats]:
    """Return an initial value for each group of `structure`, and its reference scale: the size of a large change."""
    parameters = [structure.parameters[index] for index in structure.representatives]
    scale = np.array([structure.setup.decay_rate**parameter.order for parameter in parameters], float)
    scale[structure.get_extra_groups(TREND)] = _TREND_SCALE / structure.setup.span
    is_positive = np.array([parameter.positive for parameter in parameters])
    is_logarithmic = structure.is_logarithmic[structure.representatives]
    initial = np.where(is_positive, scale / 2, 0.0)
    return np.log(initial, out=initial, where=is_logarithmic & is_positive), np.where(is_logarithmic, 1.0, scale)


def create_prior(structure: CoupleStructure, options: Prior | None = None) -> PopulationPrior:
    """Return the prior for `structure`, with `options` or the defaults."""
    setup, mean = structure.setup, np.zeros(structure.coefficient_mask.shape)
    # Between these bounds, the paper's InverseGamma(0.001, 0.001) is log-uniform to within 1%.
    min_length, max_length = np.outer([setup.knot_spacing, setup.span], np.ones(structure.drifting_group_count))
    if setup.paper:
        if options:
            raise RigstateError("--paper uses the paper's prior, which has no options")
        rate = np.full((len(mean), 1), 1e-4)
        return ConjugatePrior(
            mean, min_length, _PAPER_MAX_LENGTH_SCALE * max_length, variance=100.0, shape=1e-4, rate=rate
        )
    options = options or Prior()
    mean[:, 0], scale = compute_reference_scales(structure)
    effect = _expand_option(structure, options.effect, _DEFAULT_EFFECT)
    std = np.column_stack([scale, *[effect * scale] * len(setup.terms)])
    spread = _expand_option(structure, options.spread, _DEFAULT_SPREAD) * scale
    default_width = np.full(len(scale), _DEFAULT_SPREAD_WIDTH)
    if setup.drift:
        default_width[: structure.drifting_group_count] = _DRIFT_SPREAD_WIDTH
        default_width[structure.get_extra_groups(NOISE)] = _DRIFT_NOISE_SPREAD_WIDTH
    width = _expand_option(structure, options.spread_width, default_width)[:, None]
    min_length = np.minimum(_MIN_LENGTH_SCALE * min_length, max_length / 2)
    return IndependentPrior(mean, min_length, max_length, std, spread, width, _SOFTPLUS_UNIT * scale)


def _expand_option(structure: CoupleStructure, option: PriorOption, default: Floats | float) -> Floats:
    """Return one value for each group. A longer name, such as `damping [f]`, overrides a shorter one."""
    by_name = _to_mapping(option)
    values = np.full(len(structure.labels), default)
    for name in sorted(by_name, key=len):
        values[structure.select_groups([name] if name else [])] = by_name[name]
    return values


def _to_mapping(option: PriorOption) -> Mapping[str, float]:
    return option if isinstance(option, Mapping) else {} if option is None else {"": option}
