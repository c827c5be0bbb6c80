"""The results of fitting and forecasting, in the table's own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from rigstate.core.arrays import Floats
from rigstate.filters.couples.ratings import Couple

BAND_HALF_WIDTH = 1.6449  # of a 90% band, in standard deviations
MAX_R_HAT = 1.05
MIN_EFFECTIVE_SAMPLES = 100

TYPICAL, SPREAD, LENGTH_SCALE = "typical", "spread", "length scale"


class Estimate(msgspec.Struct, frozen=True):
    """A posterior median with its 95% credible interval, and the same for the prior."""

    parameter: str
    term: str  # "typical", a moderator's term (the change for one unit of it), "spread" or "length scale"
    median: float
    lower: float
    upper: float
    r_hat: float
    effective_samples: float
    converged: bool
    significant: bool  # a moderator's term that has converged, and whose interval excludes zero
    prior_median: float | None  # None for the paper's prior, whose quantiles overflow
    prior_lower: float | None
    prior_upper: float | None


class CoupleEstimate(msgspec.Struct, frozen=True):
    """The posterior median and 95% credible interval of one couple's parameter; with drift, of its time average."""

    couple: str
    parameter: str
    partner: str
    median: float
    lower: float
    upper: float


class Convergence(msgspec.Struct, frozen=True):
    """Whether the chains have converged, with the worst diagnostics of any estimate."""

    converged: bool
    r_hat: float
    effective_samples: float
    doubtful: tuple[str, ...]  # the estimates that have not converged, worst first

    @classmethod
    def from_estimates(cls, estimates: Sequence[Estimate]) -> Convergence:
        """Summarize the diagnostics of `estimates`."""
        ordered = sorted(estimates, key=lambda estimate: estimate.effective_samples)
        unconverged = tuple(f"{estimate.parameter} {estimate.term}" for estimate in ordered if not estimate.converged)
        max_r_hat = max(estimate.r_hat for estimate in estimates)
        return cls(not unconverged, max_r_hat, ordered[0].effective_samples, unconverged)

    def __str__(self) -> str:
        figures = f"R-hat is at most {self.r_hat:.3f}, with at least {self.effective_samples:.0f} effective samples"
        if self.converged:
            return f"The chains have converged: {figures}."
        return (
            f"The chains have NOT converged: {figures}, where {MAX_R_HAT} and {MIN_EFFECTIVE_SAMPLES} are "
            f"needed. The intervals of {len(self.doubtful)} estimates are unreliable, and the worst is "
            f"{self.doubtful[0]}. Raise --draws; if R-hat stays high, the chains are in different modes, so "
            "fit a simpler model."
        )


class ForecastScore(msgspec.Struct, frozen=True):
    """Root mean square errors, and their standard errors between couples."""

    predict_rmse: float
    fit_rmse: float
    predict_standard_error: float
    fit_standard_error: float


class CoupleScore(msgspec.Struct, frozen=True):
    """The errors of one held-out couple."""

    couple: str
    held_out_ratings: int
    log_score: float  # mean log density of those ratings under their forecasts
    predict_rmse: float
    fit_rmse: float
    average_predict_rmse: float  # of the baseline `average`, which depends only on the ratings


class ModelComparison(msgspec.Struct, frozen=True):
    """One model's mean scores. A difference is from the model with the best log score, paired by couple."""

    model: str
    couples: int
    log_score: float
    log_score_difference: float
    log_score_difference_standard_error: float
    predict_rmse: float
    predict_rmse_difference: float
    predict_rmse_difference_standard_error: float


@dataclass(frozen=True, eq=False)
class Band:
    """A mean and a standard deviation, with the 90% band of that Gaussian."""

    mean: Floats
    deviation: Floats

    @property
    def lower(self) -> Floats:
        """The 5% quantile."""
        return self.mean - BAND_HALF_WIDTH * self.deviation

    @property
    def upper(self) -> Floats:
        """The 95% quantile."""
        return self.mean + BAND_HALF_WIDTH * self.deviation


@dataclass(frozen=True, eq=False)
class QuantileBand:
    """A 90% band that need not be symmetric about its centre, `mean`: a geometric mean or a median if skewed."""

    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Forecast:
    """A couple's first `seen` rows are fitted, and the rest are forecast."""

    couple: Couple
    seen: int
    ratings: Band  # (rows, series), including noise
    knot_time: Floats  # (knots,) a single one without drift
    parameters: QuantileBand  # (knots, the system's parameters)
