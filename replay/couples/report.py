"""The HTML reports of a fit and of an evaluation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from rigstate.core.web import page
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.results import Convergence, Estimate, Forecast
from rigstate.filters.couples.structure import CoupleStructure
from rigstate.replay.couples.figures import build_drift_figure, build_forecast_figure, build_moderator_figure
from rigstate.replay.couples.summary import ESTIMATES_LEGEND, TextRows, describe_variant, format_estimates

_COUPLES_LEGEND = (
    "Dots are ratings. Lines are the fit and, where shaded grey, the forecast; bands cover 90% of ratings."
)
_MODERATORS_LEGEND = (
    "The response of a typical couple after the first partner is raised by one standard deviation, with the moderator "
    "1.5 standard deviations below and above its mean. Bands are 90% credible intervals. Levels follow their trends, "
    "and there are no shocks."
)


def write_fit_report(
    path: Path,
    structure: CoupleStructure,
    draws: Population,
    estimates: Sequence[Estimate],
    forecasts: Sequence[Forecast],
    notes: Sequence[str],
) -> None:
    """Write to `path` the `notes`, `estimates` and `forecasts` of a fit of `structure`, and plots of its `draws`."""
    sections = [
        page.render_section(
            "Convergence", page.render_paragraph(str(Convergence.from_estimates(estimates))), page.render_bullets(notes)
        ),
        page.render_section(
            "Effects", page.render_paragraph(ESTIMATES_LEGEND), _build_table(format_estimates(estimates))
        ),
    ]
    if terms := structure.setup.terms:
        figures = (page.render_figure(build_moderator_figure(structure, draws, index)) for index in range(len(terms)))
        sections.append(page.render_section("Moderators", page.render_paragraph(_MODERATORS_LEGEND), *figures))
    _write_report(path, "Couple dynamics", structure, sections, forecasts)


def write_evaluation_report(
    path: Path, structure: CoupleStructure, scores: TextRows, forecasts: Sequence[Forecast], notes: Sequence[str]
) -> None:
    """Write to `path` the table of `scores`, the `notes` and the held-out `forecasts` of `structure`."""
    section = page.render_section("Errors", _build_table(scores), page.render_bullets(notes))
    _write_report(path, "Forecasts of held-out couples", structure, [section], forecasts)


def _write_report(
    path: Path, title: str, structure: CoupleStructure, sections: list[Markup], forecasts: Sequence[Forecast]
) -> None:
    couples = page.render_section(
        "Couples", page.render_paragraph(_COUPLES_LEGEND), *_generate_couple_figures(structure, forecasts)
    )
    page.write_page(path, title, [*sections, couples], f"{describe_variant(structure.setup)}; {len(forecasts)} couples")


def _generate_couple_figures(structure: CoupleStructure, forecasts: Sequence[Forecast]) -> Iterator[Markup]:
    for forecast in forecasts:
        for measure in range(len(structure.setup.measures)):
            yield page.render_figure(build_forecast_figure(structure.setup, forecast, measure))
        if structure.setup.drift:
            yield page.render_figure(build_drift_figure(structure, forecast))


def _build_table(rows: TextRows) -> Markup:
    return page.render_table(rows[0], rows[1:], scrolls=False)
