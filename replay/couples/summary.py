"""Estimates and scores as rows of text, for both the terminal and the report."""

from collections.abc import Iterable, Mapping

from rigstate.filters.couples.results import TYPICAL, Estimate, ForecastScore, ModelComparison
from rigstate.filters.couples.setup import Variant

type TextRows = list[list[str]]

ESTIMATES_LEGEND = (
    "Typical is a couple with average moderators. A moderator's row is the change for one unit of it, starred if the "
    "interval excludes zero and the row has converged. Spread is the standard deviation between couples. A level is a "
    "person's equilibrium at the start, and a trend is its rate of change. A row whose interval resembles its prior "
    "was not determined by the ratings. Units are the table's own."
)
COMPARISON_LEGEND = (
    "A higher log score is better. Differences are from the first model, paired by couple, with standard errors. "
    "One within two standard errors of zero does not separate the models."
)
_BASELINE_NAMES = {
    "average": "Own average",
    "line": "Line",
    "mle_oscillator": "Maximum-likelihood oscillator",
    "last_value": "Last value",
    "grand_mean": "Grand mean",
    "ar1": "AR(1)",
}


def describe_variant(variant: Variant) -> str:
    """Return a title for `variant`."""
    model = "Coupled oscillator as published" if variant.paper else "Coupled oscillator with levels, trends and shocks"
    return model + ", drifting" * variant.drift + ", indistinguishable partners" * variant.indistinguishable


def format_estimates(estimates: Iterable[Estimate]) -> TextRows:
    """Return a header, and a row for each of `estimates`."""
    rows = [["Parameter", "Term", "Median", "95% interval", "Prior median (95%)", "R-hat", "Effective samples"]]
    for each in estimates:
        name, interval = each.parameter * (each.term == TYPICAL), f"{each.lower:.3g} to {each.upper:.3g}"
        prior = "vague"
        if each.prior_median is not None:
            prior = f"{each.prior_median:.2g} ({each.prior_lower:.2g} to {each.prior_upper:.2g})"
        diagnostics = f"{each.r_hat:.2f}", f"{each.effective_samples:.0f}"
        rows.append([name, each.term + " *" * each.significant, f"{each.median:.3g}", interval, prior, *diagnostics])
    return rows


def format_scores(score: ForecastScore, baselines: Mapping[str, ForecastScore]) -> TextRows:
    """Return a header, a row for the model's `score`, and one for each of `baselines`."""
    scores = {"This model": score, **{label: baselines[name] for name, label in _BASELINE_NAMES.items()}}
    return [
        ["RMSE", "Fit (first 80%)", "Forecast (last 20%)"],
        *([name, *format_score_cells(each)] for name, each in scores.items()),
    ]


def format_score_cells(score: ForecastScore) -> list[str]:
    """Return the fit error and the forecast error of `score`."""
    pairs = (score.fit_rmse, score.fit_standard_error), (score.predict_rmse, score.predict_standard_error)
    return [_format_with_error(*pair) for pair in pairs]


def describe_forecast_quality(coverage: float, log_score: float, standard_error: float) -> list[str]:
    """Return a sentence on the bands' `coverage`, and one on the `log_score` with its `standard_error`."""
    return [
        f"The 90% bands cover {coverage:.1%} of the held-out ratings.",
        f"The log score is {_format_with_error(log_score, standard_error)} for each held-out rating.",
    ]


def format_comparisons(comparisons: Iterable[ModelComparison]) -> TextRows:
    """Return a header, and a row for each of `comparisons`."""
    return [
        ["Model", "Couples", "Log score", "Difference", "Forecast RMSE", "Difference"],
        *(
            [
                each.model,
                str(each.couples),
                f"{each.log_score:.3f}",
                _format_with_error(each.log_score_difference, each.log_score_difference_standard_error),
                f"{each.predict_rmse:.3f}",
                _format_with_error(each.predict_rmse_difference, each.predict_rmse_difference_standard_error),
            ]
            for each in comparisons
        ),
    ]


def _format_with_error(value: float, standard_error: float) -> str:
    return f"{value:.3f} +/- {standard_error:.3f}" if abs(value) < 1e4 else f"{value:.1e}"
