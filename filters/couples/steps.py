"""The concatenated ratings of several couples, in filter steps of about one time unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rigstate.core.arrays import Floats, Integers
from rigstate.core.errors import RigstateError
from rigstate.filters.couples.ratings import Couple
from rigstate.filters.couples.setup import Setup

MAX_STEPS = 100_000  # of one couple
MAX_KNOTS = 400
MIN_KNOTS = 3


class RatingSteps(NamedTuple):
    """The input of the forward and backward passes."""

    starts: Integers  # (couples + 1,)
    gaps: Floats  # (steps,) since the previous step, in time steps; zero at a couple's first
    elapsed: Floats  # (steps,) since the couple's first step, capped at `Setup.span` so that trends are too
    knot_positions: Floats  # (steps,) the midpoint of the gap, in knots; zero without drift
    ratings: Floats  # (steps, series) standardized
    rows: Integers  # the step of each row of each couple
    rated_knot_counts: Integers  # (couples,) the number of knots up to the last rating
    knot_counts: Integers  # (couples,) and up to the last step

    def repeat(self, by_couple: Floats) -> Floats:
        """Repeat each element of `by_couple` for each step of that couple."""
        return np.repeat(by_couple, np.diff(self.starts), axis=0)

    def split(self, by_step: Floats) -> list[Floats]:
        """Return, for each couple, the elements of `by_step` at its rows."""
        return np.split(by_step[self.rows], np.searchsorted(self.rows, self.starts[1:-1]))


def build_steps(couples: Sequence[Couple], setup: Setup) -> RatingSteps:
    """Concatenate `couples`, in the units of `setup`."""
    gaps, positions, ratings, rows = zip(*(_build_couple_steps(couple, setup) for couple in couples), strict=True)
    starts = np.cumsum([0, *map(len, gaps)])

    def count_knots(knot_positions: Floats) -> int:
        return max(MIN_KNOTS, int(np.ceil(knot_positions.max(initial=0.0))) + 1) if setup.drift else 1

    return RatingSteps(
        starts,
        np.concatenate(gaps),
        np.minimum(np.concatenate([couple_gaps.cumsum() for couple_gaps in gaps]), setup.span),
        np.concatenate(positions),
        np.concatenate(ratings),
        np.concatenate([start + couple_rows for start, couple_rows in zip(starts, rows, strict=False)]),
        np.array([count_knots(x[np.isfinite(y).any(axis=1)]) for x, y in zip(positions, ratings, strict=True)]),
        np.array(list(map(count_knots, positions))),
    )


def _build_couple_steps(couple: Couple, setup: Setup) -> tuple[Floats, Floats, Floats, Integers]:
    """A long gap is divided into steps with missing ratings, so that shocks and drift continue through it."""
    row_gaps = np.diff(couple.time) / setup.time_step
    max_span = min(MAX_STEPS, MAX_KNOTS * setup.knot_spacing) if setup.drift else MAX_STEPS
    if row_gaps.sum() > max_span:
        raise RigstateError(
            f"couple {couple.name} spans {row_gaps.sum():,.0f} time steps of {setup.time_step:g}, "
            f"and the limit is {max_span:,.0f}; check its times, or average the ratings over longer intervals"
        )
    step_counts = np.maximum(1, np.rint(row_gaps)).astype(np.int64)
    # Rounding makes nearly equal gaps equal, so that they share a transition matrix.
    gaps = np.concatenate([[0.0], np.repeat((row_gaps / step_counts).round(6), step_counts)])
    rows = np.concatenate([[0], np.cumsum(step_counts)])
    ratings = np.full((len(gaps), couple.values.shape[1]), np.nan)
    ratings[rows] = (couple.values - setup.centre) / setup.scale
    positions = (np.cumsum(gaps) - gaps / 2) / setup.knot_spacing if setup.drift else np.zeros(len(gaps))
    return gaps, positions if setup.interpolates_knots else np.rint(positions), ratings, rows
