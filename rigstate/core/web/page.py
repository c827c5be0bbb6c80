"""Builds one self-contained HTML page, which loads nothing from the network.

Every function here escapes a plain `str`, and passes `Markup` through, so users' text stays text.
"""

import html
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from rigstate.core.atomic_files import write_atomically
from rigstate.core.web.assets import read_assets

COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#000000")
"""Okabe and Ito's palette, whose colours stay distinct under colour blindness."""

_PAGE = Markup("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
{body}
<script>{script}</script>
</body>
</html>
""")


def render_page(title: str, body: Markup, script: str = "", style: str = "") -> str:
    """Return the document of `title` and `body`. The trusted `script` and `style` follow the page's own."""
    script, style = read_assets("page.js") + script, read_assets("page.css") + style
    return str(_PAGE.format(title=title, body=body, style=Markup(style), script=Markup(script)))


def render_body(title: str, subtitle: str, sections: Iterable[Markup]) -> Markup:
    """Return a header of `title` and `subtitle`, followed by `sections`."""
    return Markup("<header><h1>{}</h1><p>{}</p></header>\n<main>{}</main>").format(
        title, subtitle, join_blocks(sections)
    )


def write_html(path: Path, document: str) -> None:
    """Replace the file at `path` with `document`."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(document, encoding="utf-8")


def write_page(path: Path, title: str, sections: Iterable[Markup], subtitle: str = "") -> None:
    """Write a page of `title`, `subtitle` and `sections` to `path`. It embeds Plotly, which `figure` needs."""
    from plotly.offline import get_plotlyjs

    script = f"{get_plotlyjs()}\n;{read_assets('svg.js', 'plotly_figures.js')}"
    write_html(path, render_page(title, render_body(title, subtitle, sections), script))


def join_blocks(blocks: Iterable[str]) -> Markup:
    """Concatenate `blocks`."""
    return Markup("\n").join(blocks)


def render_section(heading: str, *blocks: str, anchor: str = "") -> Markup:
    """Return a section of `blocks` under `heading`, which a link to `anchor` leads to."""
    return Markup("<section{}><h2>{}</h2>{}</section>").format(_format_id(anchor), heading, join_blocks(blocks))


def render_paragraph(text: str) -> Markup:
    """Return a paragraph of `text`."""
    return Markup("<p>{}</p>").format(text)


def render_bullets(items: Iterable[str]) -> Markup:
    """Return a list of `items`."""
    return Markup("<ul>{}</ul>").format(_wrap_each("li", items))


def render_details(label: str, *blocks: str, anchor: str = "") -> Markup:
    """Return `blocks`, hidden until `label` or a link to `anchor` is clicked, or the page is printed."""
    return Markup("<details{}><summary>{}</summary>{}</details>").format(_format_id(anchor), label, join_blocks(blocks))


def render_link(text: str, anchor: str) -> Markup:
    """Return `text` as a link to `anchor` in this page."""
    return Markup('<a href="#{}">{}</a>').format(anchor, text)


def render_side_by_side(blocks: Iterable[str]) -> Markup:
    """Return `blocks` in as many columns as fit."""
    return Markup('<div class="columns">{}</div>').format(_wrap_each("div", blocks))


def render_tiles(headlines: Iterable[tuple[str, str, str]]) -> Markup:
    """Return a row of `headlines`, each a label, a value and a remark."""
    tile = Markup('<div class="tile"><span>{}</span><strong>{}</strong><small>{}</small></div>')
    return Markup('<div class="tiles">{}</div>').format(join_blocks(tile.format(*headline) for headline in headlines))


def render_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    scrolls: bool = True,
    footer: Sequence[object] = (),
    text_columns: Collection[int] = (),
) -> Markup:
    """Return a sortable table of `header`, `rows` and a `footer` row. A long one `scrolls` within the page.

    The first column names the row. The others are aligned as numbers, unless their index is in `text_columns`.
    """

    def format_row(tag: str, cells: Iterable[object]) -> Markup:
        templates = Markup(f"<{tag}>{{}}</{tag}>"), Markup(f'<{tag} class="text">{{}}</{tag}>')
        formatted = (templates[index in text_columns].format(cell) for index, cell in enumerate(cells))
        return Markup("<tr>{}</tr>").format(Markup().join(formatted))

    return Markup('<div class="table{}"><table><thead>{}</thead><tbody>{}</tbody>{}</table></div>').format(
        " scrolls" if scrolls else "",
        format_row("th", header),
        join_blocks(format_row("td", row) for row in rows),
        _wrap_each("tfoot", [format_row("td", footer)] if footer else []),
    )


def embed_json(text: str) -> Markup:
    """Return an element that holds the JSON `text` for a script to read."""
    return Markup('<script type="application/json">{}</script>').format(Markup(text.replace("<", "\\u003c")))


def render_figure(plot: Any) -> Markup:
    """Return `plot`, a Plotly figure or a dict of `data` and `layout`, in the page's style. See `plot_text`."""
    from plotly.io.json import to_json_plotly

    fields = plot if isinstance(plot, dict) else plot.to_dict()
    layout = {key: value for key, value in fields["layout"].items() if key != "template"}
    encoded = embed_json(to_json_plotly({"data": fields["data"], "layout": layout}))
    return Markup('<div class="figure" style="height:{}px">{}</div>').format(layout.get("height", 360), encoded)


def escape_plot_text(text: str) -> str:
    """Escape a user's `text` for a name or a label in a figure, where Plotly would otherwise interpret tags."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def _format_id(anchor: str) -> Markup:
    return Markup(' id="{}"').format(anchor) if anchor else Markup()


def _wrap_each(tag: str, items: Iterable[object]) -> Markup:
    return Markup().join(Markup("<{0}>{1}</{0}>").format(tag, item) for item in items)
