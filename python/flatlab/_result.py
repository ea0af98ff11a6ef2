"""What the package's functions return: a command's JSON, which draws itself."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

# Colours are left to the notebook, so that its dark theme works too.
STYLE = """<style>
.flatlab { max-width: 60em; line-height: 1.45 }
.flatlab table { border-collapse: collapse; margin: .7em 0; font-variant-numeric: tabular-nums }
.flatlab caption { caption-side: top; text-align: left; font-weight: 600; color: inherit }
.flatlab table th, .flatlab table td { padding: .25em .7em; text-align: right }
.flatlab table tr > :first-child, .flatlab table tr > .words { text-align: left }
.flatlab thead { border-bottom: 1px solid }
.flatlab img { max-width: 100% }
.flatlab .scroll { overflow-x: auto }
.flatlab .soft { opacity: .75; font-size: .9em }
</style>"""


class Result(dict[str, Any]):
    """A dict with the keys of the command's JSON. It prints as text, and a notebook draws it."""

    def __init__(self, data: Mapping[str, Any], text: str, html: str) -> None:
        super().__init__(data)
        self._text, self._html = text, html

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f'{STYLE}<div class="flatlab">{self._html}</div>'


def image(svg: str, description: str) -> str:
    """HTML for a chart, if there is one. Notebooks strip inline SVG, but keep an image."""
    address = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return f'<div><img alt="{escape(description)}" src="{address}"></div>' if svg else ""


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> tuple[str, str]:
    """Text and HTML for `rows`, of which the first is the header. Numbers follow the text."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        sides = ["<" if place < text_columns else ">" for place in range(len(row))]
        return "   ".join(map("{:{}{}}".format, row, sides, widths)).rstrip()

    def cells(tag: str, row: Sequence[str]) -> str:
        kinds = [' class="words"' if place < text_columns else "" for place in range(len(row))]
        each = (f"<{tag}{k}>{escape(cell)}</{tag}>" for k, cell in zip(kinds, row, strict=True))
        return f"<tr>{''.join(each)}</tr>"

    head, body = cells("th", rows[0]), "".join(cells("td", row) for row in rows[1:])
    html = f'<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    return "\n".join(map(line, rows)), html
