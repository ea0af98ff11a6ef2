"""What `sharpness` found, as a table and charts."""

import json
from collections.abc import Iterator
from typing import Any

from .. import _core
from .._result import Result, image, table
from .settings import Outcome


def summarised(found: dict[str, Any], names: list[str]) -> Result:
    rows = [("loss", f"{found['loss']}, in evaluation mode", found["base_loss"])]
    rows += [row for name in names for row in _rows(name, found[name])]
    header = ["measure", "", "value", f"{found['split']} examples"]
    body = [[name, how, _figure(value), f"{found['examples']:,}"] for name, how, value in rows]
    tables = [table([header, *body], text_columns=2)]
    if sweep := found.get("sweep"):
        swept = [name for name in names if name in sweep[0]]
        body = [
            [f"{it['radius']:g}", *(_figure(it[name]["value"]) for name in swept)] for it in sweep
        ]
        tables.append(table([["radius", *swept], *body], text_columns=0))
    texts, htmls = zip(*tables, strict=True)
    charts = image(_core.sharpness_charts(json.dumps(found)), "The loss as the weights move")
    return Result(found, "\n\n".join(texts), "".join(htmls) + charts)


def _rows(name: str, entry: Outcome) -> Iterator[tuple[str, str, float | None]]:
    """Each figure's name, how it was found, and its value."""
    settings = entry["settings"]
    if "value" in entry:
        how = f"the worst of {len(entry['losses'])} at radius {settings['radius']:g}"
        yield f"{name} sharpness", how, entry["value"]
    elif name == "path":
        how = f"above the line between the ends, at {len(entry['losses'])} points"
        yield "barrier", how, entry["barrier"]
    elif "offsets" in entry:
        how = f"the highest of {len(entry['losses'])} losses within {settings['span']:g}"
        yield name, how, None if None in entry["losses"] else max(entry["losses"])
    elif name in ("hessian", "spectrum"):
        state = "" if entry["converged"] else ", too few: raise iterations"
        for title, value, residual in _eigenvalues(entry):
            yield (
                title,
                f"residual {residual:.1e} after {entry['iterations']} iterations{state}",
                value,
            )
        error = "unknown" if entry["trace_error"] is None else _figure(entry["trace_error"])
        how = f"standard error {error} from {settings['samples']} probes"
        yield "Hessian trace", how, entry["trace"]
    else:
        for key in ("flip_rate", "median_margin", "r_flat"):
            yield key.replace("_", " "), "of the logits, as probe finds it", entry[key]


def _eigenvalues(entry: Outcome) -> list[tuple[str, float, float]]:
    """Each one's name, value and residual."""
    if "eigenvalues" in entry:
        pairs = zip(entry["eigenvalues"], entry["residuals"], strict=True)
        return [(f"eigenvalue {rank}", *pair) for rank, pair in enumerate(pairs, 1)]
    ends = ("top", "least")
    return [(f"{it} eigenvalue", entry[f"{it}_eigenvalue"], entry[f"{it}_residual"]) for it in ends]


def _figure(value: float | None) -> str:
    return "overflowed" if value is None else f"{value:.5g}"
