"""The report's plots, as plotly dicts. A member has the same colour in all of them."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from rigstate.core.arrays import Floats
from rigstate.core.web.page import COLORS, escape_plot_text
from rigstate.filters.couples.forecast import compute_impulse_response
from rigstate.filters.couples.population import Population
from rigstate.filters.couples.ratings import get_series_names
from rigstate.filters.couples.results import Band, Forecast, QuantileBand
from rigstate.filters.couples.setup import Setup
from rigstate.filters.couples.structure import CoupleStructure

type PlotlyDict = dict[str, Any]

_MODERATOR_OFFSET = 1.5  # standard deviations
_MAX_BAND_DRAWS = 400
_LEGEND = {"x": 0.5, "xanchor": "center"}  # between the title and the toolbar


def build_forecast_figure(setup: Setup, forecast: Forecast, measure: int) -> PlotlyDict:
    """Plot the ratings, fit and `forecast` of the measure at index `measure` of `setup`."""
    couple, traces = forecast.couple, []
    for member, name in enumerate(setup.members):
        series = measure * len(setup.members) + member
        traces += _build_band_traces(couple.time, forecast.ratings, series, name, member)
        markers = {"mode": "markers", "marker": {"color": COLORS[member], "size": 4}, "showlegend": False}
        traces.append(_build_line_trace(couple.time, couple.values[:, series], name, member) | markers)
    layout = {
        "title": _build_title(f"Couple {couple.name}"),
        "height": 280,
        "legend": _LEGEND,
        "xaxis": {"title": {"text": "time"}},
        "yaxis": {"title": {"text": escape_plot_text(setup.measures[measure])}},
        "shapes": [_shade_forecast_period(forecast, 0)],
    }
    return {"data": traces, "layout": layout}


def build_drift_figure(structure: CoupleStructure, forecast: Forecast) -> PlotlyDict:
    """Plot the parameters of `forecast` over time, with a panel for each parameter name of `structure`."""
    parameters = structure.system.parameters
    names = list(dict.fromkeys(parameter.name for parameter in parameters))
    # The last knot is the nearest one to any later time.
    time = np.append(forecast.knot_time, max(forecast.knot_time[-1], forecast.couple.time[-1]))
    band = QuantileBand(*(np.vstack([paths, paths[-1]]) for paths in astuple(forecast.parameters)))
    traces = [
        trace | _get_panel_axes(names.index(parameter.name)) | {"showlegend": False}
        for index, parameter in enumerate(parameters)
        for trace in _build_band_traces(time, band, index, structure.format_label(parameter), parameter.member)
    ]
    layout = _build_panel_layout(f"Drift of couple {forecast.couple.name}", ["time"] * len(names), names, 220)
    layout["shapes"] = [_shade_forecast_period(forecast, panel) for panel in range(len(names))]
    return {"data": traces, "layout": layout}


def build_moderator_figure(structure: CoupleStructure, draws: Population, term_index: int) -> PlotlyDict:
    """Plot the paper's Figure 3 for term `term_index` of `structure`, with credible bands over posterior `draws`."""
    setup = structure.setup
    term, names = setup.terms[term_index], get_series_names(setup.members, setup.measures)
    step_count = int(np.clip(12 / setup.decay_rate, 10, max(10, setup.span)))
    coefficients = draws.coefficients.reshape(*draws.coefficients.shape[:2], -1)[structure.groups]
    coefficients = coefficients[..., :: -(-coefficients.shape[-1] // _MAX_BAND_DRAWS)]
    direction = np.ones((len(structure.parameters), 1))
    if term.kind == "others":  # the members' differences sum to zero
        direction[[parameter.member > 0 for parameter in structure.parameters]] = -1 / (len(setup.members) - 1)
    traces, x_titles = [], []
    for panel, offset in enumerate((-_MODERATOR_OFFSET, _MODERATOR_OFFSET)):
        values = coefficients[:, 0] + offset * direction * coefficients[:, 1 + term_index]
        band = compute_impulse_response(structure, values, step_count)
        for series, name in enumerate(names):
            area, line = _build_band_traces(np.arange(step_count) * setup.time_step, band, series, name, series)
            traces += [area | _get_panel_axes(panel), line | _get_panel_axes(panel) | {"showlegend": not panel}]
        x_titles.append(f"time, with {term.name} = {term.centre + offset * term.scale:.3g}")
    layout = _build_panel_layout(f"Low and high {term.name}", x_titles, [", ".join(setup.measures), ""], 300)
    layout["yaxis2"]["matches"] = "y"
    return {"data": traces, "layout": layout}


def _shade_forecast_period(forecast: Forecast, panel: int) -> PlotlyDict:
    time, axes = forecast.couple.time, _get_panel_axes(panel)
    bounds = {"x0": time[forecast.seen - 1], "x1": time[-1], "y0": 0, "y1": 1}
    style = {"type": "rect", "fillcolor": "#eef1f4", "line": {"width": 0}, "layer": "below"}
    return bounds | style | {"xref": axes["xaxis"], "yref": "paper"}


def _build_band_traces(
    time: Floats, band: Band | QuantileBand, column: int, name: str, colour_index: int
) -> list[PlotlyDict]:
    outline = np.concatenate([band.lower[:, column], band.upper[::-1, column]])
    fill = {"fill": "toself", "fillcolor": COLORS[colour_index], "opacity": 0.15, "line": {"width": 0}}
    area = _build_line_trace(np.concatenate([time, time[::-1]]), outline, name, colour_index) | fill
    line = _build_line_trace(time, band.mean[:, column], name, colour_index)
    return [area | {"showlegend": False, "hoverinfo": "skip"}, line]


def _build_line_trace(x: Floats, y: Floats, name: str, colour_index: int) -> PlotlyDict:
    return {
        "x": x.tolist(),
        "y": [float(f"{value:.4g}") for value in y],
        "name": escape_plot_text(name),
        "legendgroup": str(colour_index),
        "mode": "lines",
        "line": {"color": COLORS[colour_index], "width": 1.5},
    }


def _get_panel_axes(panel: int) -> PlotlyDict:
    return {"xaxis": f"x{_get_axis_suffix(panel)}", "yaxis": f"y{_get_axis_suffix(panel)}"}


def _build_panel_layout(title: str, x_titles: Sequence[str], y_titles: Sequence[str], height: int) -> PlotlyDict:
    grid = {"rows": 1, "columns": len(x_titles), "pattern": "independent", "xgap": 0.25}
    layout: PlotlyDict = {"title": _build_title(title), "height": height, "grid": grid, "legend": _LEGEND}
    for axis, titles in (("xaxis", x_titles), ("yaxis", y_titles)):
        for panel, text in enumerate(titles):
            layout[axis + _get_axis_suffix(panel)] = {"title": {"text": escape_plot_text(text)}}
    return layout


def _get_axis_suffix(panel: int) -> str:
    return str(panel + 1) if panel else ""


def _build_title(text: str) -> PlotlyDict:
    return {"text": escape_plot_text(text), "x": 0, "xref": "paper", "font": {"size": 14}}
