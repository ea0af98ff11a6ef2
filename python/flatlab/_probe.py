"""`flatlab probe`, for tensors and arrays."""

import json
from collections.abc import Mapping
from html import escape
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from . import _core
from ._messages import naming_arguments
from ._result import Result, image, table
from ._values import array, npy, whole

if TYPE_CHECKING:
    from torch import Tensor


class Probed(Result):
    """It also has what a page draws of the logits, for `Run.add`."""

    predictions: object


def probe(
    logits: "Tensor | ArrayLike",
    labels: "Tensor | ArrayLike | None" = None,
    *,
    noise: float | None = None,
    trials: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    sigma: "Tensor | ArrayLike | None" = None,
    probabilities: bool | None = None,
    fragile: int = 10,
    progress: bool = True,
) -> Result:
    """How many predictions noise on the logits flips; with labels, also their calibration.

    Args:
        logits: Rows × classes, on any device and of any float type. The work is done in float64.
        labels: Each row's class, from 0. A label of -100 leaves its row unscored.
        noise, trials, batch_size: As in training with FSFP: by default 0.1, 20 and 128.
        seed: Fixes the draws.
        sigma: Draws to use instead, trials × rows × classes, with all rows as one batch.
        probabilities: Whether the values are probabilities. By default, that is found from them.
        fragile: How many of the rows that are likeliest to flip are listed.
        progress: Whether a call that takes over two seconds shows a bar.

    Returns:
        The JSON of `flatlab probe`, with keys such as `expected_flips`, `r_flat` and `ece`.
    """
    given = {"noise": noise, "trials": trials, "batch-size": batch_size}
    if probabilities not in (None, True, False):
        raise TypeError(f"`probabilities` must be True, False or None, not {probabilities!r}")
    options = SimpleNamespace(
        settings={key: f"{value}" for key, value in given.items() if value is not None},
        seed=whole("seed", seed),
        fragile=whole("fragile", fragile),
        probabilities=None if probabilities is None else bool(probabilities),
    )
    values = array("logits", logits)
    classes = None if labels is None else npy(array("labels", labels))
    draws = None if sigma is None else npy(array("sigma", sigma))
    rows = len(values) if values.ndim else None
    bar = tqdm(desc="probing", total=rows, unit="row", delay=2, leave=False, disable=not progress)
    with bar, naming_arguments():
        found, text, svg, predictions = _core.probe(
            npy(values), classes, draws, options, bar.update
        )
    data = json.loads(found)
    result = Probed(data, text, _html(data) + image(svg, "Flip rate by noise; reliability"))
    result.predictions = json.loads(predictions)
    return result


def _html(data: Mapping[str, Any]) -> str:
    figures = {
        "Flip rate": (data["expected_flips"] / data["rows"], ".2%"),
        "Median margin": (data["median_margin"], ".4g"),
        "R_flat": (data["r_flat"], ".4g"),
        "Accuracy": (data.get("accuracy"), ".2%"),
        "NLL": (data.get("nll"), ".4g"),
        "ECE": (data.get("ece"), ".4g"),
    }
    shown = {name: format(*pair) for name, pair in figures.items() if pair[0] is not None}
    lead = (
        f"<p><strong>Noise of {data['noise']:g} on the logits flips {data['expected_flips']:,.1f} "
        f"of {data['rows']:,} predictions</strong>, on average.</p>"
    )
    notes = "".join(f'<p class="soft">Note: {escape(note)}.</p>' for note in data["notes"])
    return lead + table([list(shown), list(shown.values())], text_columns=0)[1] + notes
