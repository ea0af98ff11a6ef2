"""The command line's measures, with its draws and its keys."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from .curvature import curvature, spectrum, spectrum_cost
from .landscape import FORM_COST, GRADIENT_COST, PRODUCT_COST, Landscape, Vector
from .settings import Outcome, Settings, normals

ASCENT_STEPS = 20
# The length of the first step towards the worst case, in radii.
REACH = 4


class Measure(NamedTuple):
    # Those of the settings on which its outcome depends.
    settings: tuple[str, ...]
    # The most work that it does, in evaluations of the loss.
    cost: Callable[[Settings], int]
    take: Callable[[Landscape, Settings], Outcome]


def _with_norms(draws: Tensor, like: Tensor, rows: int = 1) -> Tensor:
    """`draws`, scaled so that each of its `rows` has the norm of that of `like`."""
    draws, like = draws.reshape(rows, -1), like.reshape(rows, -1)
    ratios = like.square().sum(1, keepdim=True) / draws.square().sum(1, keepdim=True)
    return draws * ratios.sqrt()


def _rise(losses: list[float | None], base: float, unit: float = 1.0) -> Outcome:
    finite = [loss for loss in losses if loss is not None]
    rise = max([base, *finite]) - base
    value = 0.0 if rise == 0 else rise / unit if unit else None
    return {"value": value if len(finite) == len(losses) else None, "losses": losses}


def _worst_draw(landscape: Landscape, settings: Settings, *, normalized: bool) -> Outcome:
    """The FSFP paper's Algorithms 2-4: the worst rise of the loss over random perturbations."""
    losses = []
    for number in range(settings.samples):
        noise = normals(landscape, settings.seed, "WeightNoise", number)
        landscape.move(
            settings.radius * (_with_norms(draws, centre).view_as(draws) if normalized else draws)
            for draws, centre in zip(noise, landscape.centre(), strict=True)
        )
        losses.append(landscape.loss())
    return _rise(losses, landscape.base_loss, abs(landscape.base_loss) if normalized else 1.0)


def _adaptive(landscape: Landscape, settings: Settings) -> Outcome:
    """Projected ascent along the gradient's signs. A weight may move by radius x its size."""
    losses, (_, gradient) = [], landscape.loss_and_gradient()
    for left in range(ASCENT_STEPS, 0, -1):
        for weight, centre in zip(landscape.weights, landscape.centre(), strict=True):
            reach = settings.radius * centre.abs()
            weight.addcmul_(gradient.pop(0).sign().nan_to_num(), reach, value=left / ASCENT_STEPS)
            weight.clamp_(centre - reach, centre + reach)
        loss, gradient = landscape.loss_and_gradient() if left > 1 else (landscape.loss(), [])
        losses.append(loss)
    return _rise(losses, landscape.base_loss)


def _norm(vector: Vector) -> float:
    return math.hypot(*torch.stack([it.norm().to(vector[0].device) for it in vector]).tolist())


def _worst_case(landscape: Landscape, settings: Settings) -> Outcome:
    """Projected ascent within a Euclidean ball. The first step is SAM's own."""
    losses, (_, gradient) = [], landscape.loss_and_gradient()
    offsets = [torch.zeros_like(part) for part in gradient]
    if _norm(gradient) == 0:
        gradient = list(normals(landscape, 0, "WeightNoise", 0))
    for left in range(ASCENT_STEPS, 0, -1):
        length = REACH * settings.radius * (left / ASCENT_STEPS) ** 2
        if (steepness := _norm(gradient)) > 0:
            torch._foreach_add_(offsets, gradient, alpha=length / steepness)
        if (distance := _norm(offsets)) > settings.radius:
            torch._foreach_mul_(offsets, settings.radius / distance)
        landscape.move(offsets)
        loss, gradient = landscape.loss_and_gradient() if left > 1 else (landscape.loss(), [])
        losses.append(loss)
    return _rise(losses, landscape.base_loss)


def _path(landscape: Landscape, settings: Settings) -> Outcome:
    """The loss on the way to a second model, and its height above the line between the ends'."""
    offsets = [point / (settings.points - 1) for point in range(settings.points)]
    losses = [landscape.loss_on_path(share) for share in offsets]
    finite, barrier = [loss for loss in losses if loss is not None], None
    if len(finite) == len(losses):
        chord = ((1 - share) * finite[0] + share * finite[-1] for share in offsets)
        barrier = max(loss - level for loss, level in zip(finite, chord, strict=True))
    return {"offsets": offsets, "losses": losses, "barrier": barrier}


def _direction(landscape: Landscape, seed: int, number: int) -> Vector:
    """Each filter has the norm of the model's (Li et al. 2018). Biases and norm layers stay put."""
    noise = normals(landscape, seed, "SliceDirection", number)
    return [
        _with_norms(draws, centre, len(centre)).view_as(draws) if draws.ndim > 1 else draws.zero_()
        for draws, centre in zip(noise, landscape.centre(), strict=True)
    ]


def _scan(landscape: Landscape, settings: Settings, *, is_surface: bool) -> Outcome:
    middle = settings.points // 2
    offsets = [(point - middle) / middle * settings.span for point in range(settings.points)]
    across = _direction(landscape, settings.seed, 0)
    up = _direction(landscape, settings.seed, 1) if is_surface else across
    losses = []
    for y in offsets if is_surface else [0.0]:
        for x in offsets:
            landscape.move(y * second + x * first for first, second in zip(across, up, strict=True))
            losses.append(landscape.loss())
    return {"offsets": offsets, "losses": losses}


_DRAWS, _SCANS = ("samples", "radius", "seed"), ("points", "span", "seed")

# `flips` is not among these, since it reads the first pass's logits and no landscape.
MEASURES = {
    "absolute": Measure(_DRAWS, lambda it: it.samples, partial(_worst_draw, normalized=False)),
    "normalized": Measure(_DRAWS, lambda it: it.samples, partial(_worst_draw, normalized=True)),
    "adaptive": Measure(("radius",), lambda _: ASCENT_STEPS * GRADIENT_COST + 1, _adaptive),
    "worst-case": Measure(("radius",), lambda _: ASCENT_STEPS * GRADIENT_COST + 1, _worst_case),
    "hessian": Measure(
        ("samples", "iterations", "seed"),
        lambda it: it.iterations * PRODUCT_COST + it.samples * FORM_COST,
        curvature,
    ),
    "spectrum": Measure(("samples", "iterations", "seed"), spectrum_cost, spectrum),
    "slice": Measure(_SCANS, lambda it: it.points, partial(_scan, is_surface=False)),
    "surface": Measure(_SCANS, lambda it: it.points**2, partial(_scan, is_surface=True)),
    "path": Measure(("points",), lambda it: it.points, _path),
}
