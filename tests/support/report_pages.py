"""Opens reports in a browser, and reads what they show on screen and on paper."""

import subprocess
from contextlib import contextmanager

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@contextmanager
def open_report(browser, path, **context_options):
    """Yield the page of the report at `path`, which must request nothing and raise nothing."""
    errors = []
    page = browser.new_page(timezone_id="America/Chicago", offline=True, **context_options)
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and errors.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector("body.ready")
    yield page
    page.close()
    assert not errors


def get_tracks(page):
    """Return the drawing of the first visible tracks chart of `page`, scrolled to the top of the viewport."""
    tracks = page.locator(".tracks > svg:has(.trace)").filter(visible=True).first
    tracks.evaluate("svg => svg.scrollIntoView()")
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    return tracks


def get_caption(page):
    """Return the locator of the time range under the first visible tracks chart of `page`."""
    return page.locator(".chart-caption").filter(visible=True).first


def locate_fraction(page, fraction):
    """Return the viewport coordinates of `fraction` of the time axis of the tracks of `page`."""
    box = get_tracks(page).locator(".frame").first.bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2


def read_tooltip(page, fraction):
    """Hover at `fraction` of the time axis of the tracks of `page`, and return the tooltip's values by name."""
    page.mouse.move(*locate_fraction(page, fraction))
    tooltip = page.locator(".tracks .chart-tooltip").filter(visible=True)
    names, values = tooltip.locator("span:not(.wide)").all_inner_texts(), tooltip.locator("b").all_inner_texts()
    return dict(zip(names, values, strict=True)) | {"headings": tooltip.locator(".wide").all_inner_texts()}


def read_table(locator):
    """Return the text of each cell in each body row of the first table within `locator`."""
    script = "table => [...table.tBodies[0].rows].map(row => [...row.cells].map(cell => cell.textContent))"
    return locator.locator("table").first.evaluate(script)


def print_pages(page, paper, pdftotext):
    """Print `page` on `paper`, and return the text of each page as the program `pdftotext` extracts it."""
    command = [pdftotext, "-layout", "-", "-"]
    text = subprocess.run(command, input=page.pdf(format=paper), capture_output=True, check=True).stdout.decode()
    return text.split("\f")[:-1]
