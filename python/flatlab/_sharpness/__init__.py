"""`flatlab sharpness`, for any module, loss and loader."""

import json
import numbers
from collections.abc import Iterable, Mapping, Sized
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset
from tqdm.auto import tqdm

from .. import _core
from .._probe import probe
from .._result import Result
from .._values import whole
from .batches import Batches
from .borrow import borrowed, measured_parameters, seeded, unwrapped
from .criterion import CROSS_ENTROPY, Criterion, Loss, Predictions
from .forward import Forward, usual_forward
from .landscape import Landscape, end_of_path
from .measures import MEASURES
from .settings import Outcome, Settings
from .summary import summarised

NAMES = (*MEASURES, "flips")
BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"


def sharpness(
    model: nn.Module,
    loader: Iterable[Any],
    measures: str | Iterable[str] = ("absolute", "normalized"),
    *,
    loss: Loss | None = None,
    forward: Forward = usual_forward,
    split: Literal["train", "test"] = "train",
    max_batches: int | None = None,
    samples: int | None = None,
    radius: float | None = None,
    sweep: Iterable[float] = (),
    iterations: int | None = None,
    points: int | None = None,
    span: float | None = None,
    to: nn.Module | Mapping[str, Tensor] | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Result:
    """Measures the mean loss over `loader` around the model's weights, in evaluation mode.

    The model and the global generators are left exactly as they were.

    Args:
        model: On any device. Its trainable parameters are perturbed, or all if none trains.
        loader: Gives batches of (inputs, targets), or dicts. It is read once.
        measures: Any of absolute, normalized, adaptive, worst-case, hessian, spectrum, slice,
            surface, path and flips.
        loss: From outputs and targets to the batch's mean loss. By default the loss that the model
            returns, or else cross-entropy.
        forward: From the model and a batch to (outputs, targets), for batches of another form.
        split: What `loader` holds, which names the figures in a comparison.
        max_batches: Reads no more than these.
        samples: Random perturbations, and probes of the Hessian's trace: by default 50.
        radius: The size of a perturbation: by default 0.01.
        sweep: Further radii, at which the measures that have one are repeated.
        iterations: The most Lanczos iterations: by default 50.
        points, span: A slice's points along each axis, and how far it reaches: by default 21 and 1.
        to: The model, or its state dict, at which `path` ends.
        seed: Fixes every draw, the loader's among them.
        progress: Whether a call that takes over two seconds shows a bar.

    Returns:
        The JSON of `flatlab sharpness`, such as `found["hessian"]["top_eigenvalue"]`.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"`model` must be an nn.Module, not {type(model).__name__}")
    if split not in ("train", "test"):
        raise ValueError(f"`split` must be 'train' or 'test', not {split!r}")
    given = {"samples": samples, "iterations": iterations, "points": points, "span": span}
    settings = _settings(given | {"radius": radius, "seed": seed})
    names = _names(measures)
    if not isinstance(sweep, Iterable):
        raise TypeError(f"`sweep` must be a list of radii, not {sweep!r}")
    swept = [_settings(settings._asdict() | {"radius": it}) for it in sweep]
    with_radius = [it for it in names if it in MEASURES and "radius" in MEASURES[it].settings]
    if swept and not with_radius:
        raise ValueError("`sweep` needs a measure with a radius, such as absolute or worst-case")
    if to is not None and "path" not in names:
        raise ValueError("`to` is where a path ends, and `measures` has no path")
    wanted = [(name, settings) for name in names if name in MEASURES]
    wanted = list(dict.fromkeys(wanted + [(name, it) for it in swept for name in with_radius]))
    model, criterion = unwrapped(model), Criterion(loss)
    parameters = measured_parameters(model)
    end = end_of_path(model, to) if "path" in names else {}
    device = next(model.parameters()).device
    new_bar = partial(tqdm, delay=2, leave=False, disable=not progress)

    with closing(Batches(device)) as batches:
        with seeded(settings.seed, [device], loader), torch.inference_mode(False):
            _read(loader, max_batches, batches, new_bar)
        work = len(batches) * (1 + sum(MEASURES[name].cost(it) for name, it in wanted))
        with (
            borrowed(model, parameters) as weights,
            new_bar(desc="loss", total=work, bar_format=BAR, smoothing=0.05) as bar,
        ):
            landscape = Landscape(
                model, parameters, weights, batches, forward, criterion, settings.seed, bar.update
            )
            landscape.end = end
            logits: list[Tensor] = []
            landscape.survey(partial(_keep_logits, logits) if "flips" in names else lambda _: None)
            outcomes = {}
            for name, it in wanted:
                bar.set_description_str(name, refresh=False)
                landscape.move()
                outcomes[name, it] = MEASURES[name].take(landscape, it)
    if logits:
        outcomes["flips", settings] = _flips(torch.cat(logits), settings.seed, progress)

    # Figures share a column of a comparison only if their settings are equal.
    departures = {} if criterion.name == CROSS_ENTROPY else {"loss": criterion.name}
    if any(it.is_floating_point() and not it.requires_grad for it in model.parameters()):
        departures |= {"parameters": "trainable"} if parameters[0].requires_grad else {}

    def entry(name: str, settings: Settings) -> Outcome:
        own: dict[str, object] = {"seed": settings.seed}
        if name in MEASURES:
            own = {key: getattr(settings, key) for key in MEASURES[name].settings} | departures
        return outcomes[name, settings] | {"examples": landscape.examples, "settings": own}

    found: dict[str, Any] = {
        "split": split,
        "examples": landscape.examples,
        "base_loss": landscape.base_loss,
        "loss": criterion.name,
        "parameters": sum(parameter.numel() for parameter in parameters),
        **{name: entry(name, settings) for name in names},
    }
    if swept:
        found["sweep"] = [
            {"radius": it.radius, **{name: entry(name, it) for name in with_radius}}
            for it in sorted({settings, *swept})
        ]
    return summarised(found, names)


def _names(measures: str | Iterable[str]) -> list[str]:
    given = measures.split(",") if isinstance(measures, str) else list(measures)
    names = [str(name).strip().lower().replace("ised", "ized").replace("_", "-") for name in given]
    if not names or not set(names) <= set(NAMES):
        raise ValueError(f"`measures` must be some of {', '.join(NAMES)}, not {given}")
    return list(dict.fromkeys(names))


def _settings(given: dict[str, Any]) -> Settings:
    """With the command's defaults, and within its limits."""
    plain: dict[str, float] = {}
    for name, value in given.items():
        if value is not None and Settings.__annotations__[name] is int:
            plain[name] = whole(name, value)
        elif value is not None:
            number = value.item() if isinstance(value, Tensor) else value
            if not isinstance(number, numbers.Real) or not abs(float(number)) < float("inf"):
                raise ValueError(f"`{name}` must be a finite number, not {value!r}")
            plain[name] = float(number)
    return Settings(**json.loads(_core.measure_settings(json.dumps(plain))))


def _read(loader: Iterable[Any], most: int | None, batches: Batches, new_bar: Any) -> None:
    if not isinstance(loader, Iterable):
        advice = ": put it in a DataLoader" if isinstance(loader, Dataset) else ""
        raise TypeError(f"`loader` must give batches, but is a {type(loader).__name__}{advice}")
    most = None if most is None else whole("max_batches", most)
    if most == 0:
        raise ValueError("`max_batches` must be 1 or more")
    for batch in new_bar(
        islice(loader, most), desc="reading", total=_total(loader, most), unit="batch"
    ):
        batches.append(batch)
    if not batches:
        raise ValueError("`loader` gave no batches; if it is an iterator, it may be used up")


def _total(loader: object, most: int | None) -> int | None:
    try:
        return min(len(loader), most or len(loader)) if isinstance(loader, Sized) else most
    except TypeError:  # A DataLoader over a stream has a `__len__`, but no length.
        return most


def _keep_logits(logits: list[Tensor], predictions: Predictions | None) -> None:
    if predictions is None:
        raise ValueError("`flips` needs a classifier: logits, and a class for each row of them")
    logits.append(predictions.logits.to("cpu", copy=True))


def _flips(logits: Tensor, seed: int, progress: bool) -> Outcome:
    found = probe(logits, seed=seed, probabilities=False, progress=progress)
    return {
        "flip_rate": found["expected_flips"] / found["rows"],
        "median_margin": found["median_margin"],
        "r_flat": found["r_flat"],
    }
