"""Reads a page as a visitor would, and presses its buttons."""

from browser import figure, settle
from playwright.sync_api import expect
from pytest import approx

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


def number(text):
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def shown(page, name):
    return number(figure(page, name))


def close(expected):
    """Pages show four digits, and a browser's sums round differently from the native ones."""
    return approx(expected, rel=2e-3, abs=6e-5)


def open_tables(holder):
    """Opens the tables behind its charts. Each is drawn a moment after its click."""
    for details in holder.locator(".as-table").all():
        if details.get_attribute("open") is None:
            details.locator("summary").click()
        expect(details.locator("table")).to_be_visible()


def table(page, title):
    """The table behind a chart, as a column of cells for each heading."""
    holder = page.locator("figure").filter(has=page.locator(f"figcaption:text-is('{title}')"))
    open_tables(holder)
    rows = holder.locator("table").evaluate(
        "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {heading: cells for heading, *cells in zip(*rows, strict=True)}


def column(page, title, heading):
    return [number(cell) for cell in table(page, title)[heading] if cell]


def sections(page):
    return page.locator(".evidence > .fold > div").evaluate_all("all => all.map(it => it.id)")


def download(page, name):
    with page.expect_download() as event:
        page.get_by_role("button", name=name, exact=True).click()
    return event.value.path().read_text(encoding="utf-8")


def painted(canvas):
    """For each column of pixels, how far up each of the painted ones is, from 0 to 1."""
    return canvas.evaluate("""canvas => {
        const { width, height } = canvas;
        const copy = new OffscreenCanvas(width, height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, 0, width, height);
        const rows = [...Array(height).keys()].reverse();
        return [...Array(width).keys()].map(x =>
            rows.filter(y => data[4 * (y * width + x) + 3]).map(y => 1 - (y + 0.5) / height));
    }""")


def go(page, route):
    page.evaluate("route => { location.hash = '#/' + route }", route)
    settle(page)


def press(page, name, times=1):
    for _ in range(times):
        page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()
    settle(page)


def slide(page, name, *keys):
    for key in keys:
        page.get_by_role("slider", name=name).press(key)
    settle(page)
