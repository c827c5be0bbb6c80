"""What is computed from the training couples before sampling: the units of time and of rating, and the terms."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from rigstate.core.errors import RigstateError
from rigstate.filters.couples.moderators import Term, build_terms
from rigstate.filters.couples.ratings import Couple, Ratings

_KNOT_SPACING = 5.0
_MAX_KNOT_INTERVALS = 40  # longer series get a wider spacing

_Positive = Annotated[float, msgspec.Meta(gt=0)]


class Variant(msgspec.Struct, frozen=True):
    """The options that select a model."""

    drift: bool = False
    paper: bool = False  # as published: no levels, trends or shocks, and noise fixed at 0.5
    indistinguishable: bool = False
    moderate: tuple[str, ...] = ()  # see `build_terms`


class Setup(Variant, frozen=True, kw_only=True):
    """A variant with the statistics of its training ratings. Model files store these fields."""

    members: tuple[str, ...]
    measures: tuple[str, ...]
    terms: tuple[Term, ...]
    time_step: _Positive  # the median gap between one person's ratings, which is the models' unit of time
    span: _Positive  # duration of the longest couple, in time steps
    decay_rate: _Positive = msgspec.field(name="pace")  # of the ratings' autocovariance, per time step
    centre: tuple[float, ...]  # of each series; a measure's members share it, as they do the next three
    scale: tuple[_Positive, ...]
    minimum: tuple[float, ...] = msgspec.field(name="lowest")
    maximum: tuple[float, ...] = msgspec.field(name="highest")
    interpolates_knots: bool = (
        True  # linearly; otherwise a step uses the nearest knot, and shares its transition matrix
    )

    @property
    def horizon(self) -> int:
        """The default number of time steps to forecast."""
        return max(1, round(self.span / 5))

    @property
    def knot_spacing(self) -> float:
        """The number of time steps between the knots of a drifting parameter."""
        return max(min(_KNOT_SPACING, self.span / 2), self.span / _MAX_KNOT_INTERVALS)


def create_setup(ratings: Ratings, variant: Variant) -> Setup:
    """Return the setup of `variant` for the training `ratings`."""
    couples, member_count = ratings.couples, len(ratings.members)
    by_measure = np.concatenate([couple.values for couple in couples]).reshape(-1, len(ratings.measures), member_count)
    centre, scale, minimum, maximum = (
        tuple(np.repeat(statistic(by_measure, axis=(0, 2)), member_count).tolist())
        for statistic in (np.nanmean, np.nanstd, np.nanmin, np.nanmax)
    )
    if not all(np.less(minimum, maximum)):
        raise RigstateError("the ratings are constant, so there is nothing to fit")
    gaps = np.concatenate(
        [np.diff(couple.time[np.isfinite(series)]) for couple in couples for series in couple.values.T]
    )
    if not len(gaps):
        raise RigstateError("no person has more than one rating; check the time column")
    time_step = float(np.median(gaps))
    return Setup(
        **msgspec.structs.asdict(variant),
        members=ratings.members,
        measures=ratings.measures,
        terms=build_terms(ratings, variant.indistinguishable, variant.moderate),
        time_step=time_step,
        span=max(float(np.ptp(couple.time)) for couple in couples) / time_step,
        decay_rate=_estimate_decay_rate(couples, scale),
        centre=centre,
        scale=scale,
        minimum=minimum,
        maximum=maximum,
        interpolates_knots=variant.paper,
    )


def _estimate_decay_rate(couples: Sequence[Couple], scale: tuple[float, ...]) -> float:
    """Return 1 / the lag at which the autocovariance is half of that at lag 1, which noise does not affect."""
    covariance = np.zeros(max(len(couple.time) for couple in couples) + 2)
    for couple in couples:
        for series in (couple.values / scale).T:
            observed = series[np.isfinite(series)]
            if len(observed):
                power = np.abs(np.fft.rfft(observed - observed.mean(), 2 * len(observed))) ** 2
                covariance[: len(observed)] += np.fft.irfft(power)[: len(observed)]
    return 1.0 / (1 + int(np.argmax(covariance[1:] <= covariance[1] / 2)))
