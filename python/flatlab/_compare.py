"""`flatlab compare` and `flatlab report`, for folders, files and DataFrames."""

import io
import json
import os
import sys
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from html import escape
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict
from urllib.parse import quote

from typing_extensions import Unpack

from . import _core
from ._messages import naming_arguments, note, with_arguments
from ._result import Result, image
from ._values import array, is_tensor

if TYPE_CHECKING:
    from pandas import DataFrame

Source: TypeAlias = "str | os.PathLike[str] | DataFrame | Iterable[Source]"
Format: TypeAlias = Literal["table", "json", "csv", "runs", "markdown", "latex", "svg"]


class Reading(TypedDict, total=False):
    """The command's flags on how to read tables. A list may also be one string, with commas."""

    method_column: str
    step_column: str
    metrics: Sequence[str]
    settings: Sequence[str]
    ignore: Sequence[str]
    sheet: str
    header: bool


class Comparison(Result):
    """The JSON of `flatlab compare`. It prints, and draws, as the verdict with one table."""

    def __init__(self, forms: Mapping[str, str]) -> None:
        self._forms = dict(forms)
        super().__init__(json.loads(forms["json"]), with_arguments(forms["table"]), _html(forms))
        del self._forms["html"]

    def text(self, format: Format = "table") -> str:
        """As `flatlab compare --format` prints it; `svg` is the chart of `--plot`."""
        if format not in self._forms:
            raise ValueError(f"there is no format {format!r}; choose from {', '.join(self._forms)}")
        return self._forms[format]


def compare(
    *sources: Source, baseline: str | None = None, **reading: Unpack[Reading]
) -> Comparison:
    """Tests each method against the baseline, in every metric; paired by seed where it can.

    Args:
        sources: Runs, folders of runs, studies, tables, pandas DataFrames, or lists of those.
        baseline: The method that the others are held against. By default the study's, else `sgd`.
        reading: `method_column`, `step_column`, `metrics`, `settings`, `ignore`, `sheet` and
            `header`, as the command's flags.

    Returns:
        The JSON of `flatlab compare`, with `comparisons`, `arms`, `correlations` and `runs`.
    """
    with naming_arguments():
        return Comparison(_core.compare(_gathered(sources, baseline, reading)))


def report(
    *sources: Source,
    out: str | os.PathLike[str] = "report.html",
    baseline: str | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Writes one interactive page, which opens offline. It replaces no file but an earlier page.

    It takes what `compare` takes, and also files of logits, loss series and earlier pages.

    Returns:
        The JSON of `flatlab report`: `path`, `bytes` and `runs`.
    """
    gathered = _gathered(sources, baseline, reading)
    with naming_arguments():
        forms = _core.report(gathered, Path(out).expanduser(), _template(), note)
    data = json.loads(forms["json"])
    link = f'<a href="{quote(data["path"])}" target="_blank">{escape(data["path"])}</a>'
    wrote = f"Wrote {{}} ({data['bytes'] / 2**20:.1f} MiB). It opens in a browser, offline."
    return Result(data, wrote.format(data["path"]), f"<p>{wrote.format(link)}</p>{_html(forms)}")


def _html(forms: Mapping[str, str]) -> str:
    return with_arguments(forms["html"]) + image(forms["svg"], "The differences between methods")


def _template() -> str:
    with tarfile.open(fileobj=io.BytesIO(_core.viewer())) as archive:
        file = archive.extractfile("viewer.html")
        return file.read().decode() if file else ""


def _gathered(sources: Sequence[Source], baseline: object, reading: Mapping[str, Any]) -> object:
    """The value that the compiled module knows as `Sources`."""
    if unknown := reading.keys() - Reading.__annotations__:
        known = ", ".join(Reading.__annotations__)
        raise TypeError(f"there is no option `{min(unknown)}`; choose from baseline, {known}")
    gathered = SimpleNamespace(paths=[], tables=[], baseline=_name("baseline", baseline))
    for key in ("method_column", "step_column", "sheet"):
        setattr(gathered, key, _name(key, reading.get(key)))
    for key in ("metrics", "settings", "ignore"):
        names = reading.get(key)
        names = names.split(",") if isinstance(names, str) else () if names is None else names
        setattr(gathered, key, [str(name) for name in names])
    gathered.header = reading.get("header")
    if not isinstance(gathered.header, bool | None):
        raise TypeError(f"`header` must be True or False, not {gathered.header!r}")
    for source in sources:
        _add(gathered, source)
    if not gathered.paths and not gathered.tables:
        raise ValueError("there is nothing to read: give a folder, a file or a DataFrame")
    return gathered


def _name(key: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise TypeError(f"`{key}` must be a name, not {value!r}")
    return value


def _add(gathered: SimpleNamespace, source: object) -> None:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        path.stat()
        gathered.paths.append(path)
    elif "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame):
        number = f" {len(gathered.tables) + 1}" if gathered.tables else ""
        gathered.tables.append((f"DataFrame{number}", _csv(source)))
    elif isinstance(source, list | tuple | Set | Iterator):
        for each in source:
            _add(gathered, each)
    else:
        kind = f"{type(source).__module__}.{type(source).__name__}".removeprefix("builtins.")
        raise TypeError(f"a source must be a path or a pandas DataFrame, not {kind}")


def _csv(frame: "DataFrame") -> str:
    """A named index becomes columns. A number that is NaN stays so, since a loss may be."""
    if frame.columns.nlevels > 1:
        raise ValueError("the DataFrame's columns have several levels: give each one name")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame.copy()
    for place, (name, column) in enumerate(frame.items()):
        if column.dtype.kind != "f":
            cells = column.astype(object).where(column.notna(), "")
            frame.isetitem(place, cells.map(lambda cell, name=name: _cell(str(name), cell)))
    return str(frame.to_csv(index=False, na_rep="NaN"))


def _cell(name: str, cell: object) -> object:
    """A loop often leaves tensors among its records."""
    return str(array(name, cell).squeeze()) if is_tensor(cell) else cell
