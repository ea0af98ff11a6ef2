"""The measures of the Hessian: `hessian` and `spectrum`."""

import math
import re
import statistics
from collections import Counter, defaultdict

import torch

from .eigenvalues import top_eigenvalues
from .hessian import Hessian, hessian_of
from .lanczos import dot, lanczos
from .landscape import PRODUCT_COST, Landscape, Vector
from .settings import Outcome, Settings, normals

# At a byte for each sign, these take less memory than Lanczos's three vectors.
PROBES_PER_PASS = 8
EIGENVALUES, DENSITY_STARTS = 10, 2


def _start(landscape: Landscape, seed: int, number: int) -> Vector:
    return list(normals(landscape, seed, "LanczosStart", number))


def _signs(landscape: Landscape, seed: int, number: int) -> Vector:
    draws = normals(landscape, seed, "TraceProbe", number)
    return [1 - 2 * part.signbit().to(torch.int8) for part in draws]


def _trace(samples: list[float]) -> Outcome:
    error = statistics.stdev(samples) / math.sqrt(len(samples)) if len(samples) > 1 else None
    return {"trace": statistics.fmean(samples), "trace_error": error}


def _spare(landscape: Landscape, products: int) -> None:
    landscape.advance(products * len(landscape.shares) * PRODUCT_COST)


def curvature(landscape: Landscape, settings: Settings) -> Outcome:
    """The ends of the Hessian's spectrum (Lanczos), and its trace (Hutchinson)."""
    with hessian_of(landscape) as hessian:
        start = _start(landscape, settings.seed, 0)
        ends = lanczos(start, hessian.times, settings.iterations)
        start.clear()
        _spare(landscape, settings.iterations - ends.iterations)
        samples: list[float] = []
        for first in range(0, settings.samples, PROBES_PER_PASS):
            numbers = range(settings.samples)[first : first + PROBES_PER_PASS]
            samples += hessian.quadratic_forms(
                [_signs(landscape, settings.seed, number) for number in numbers]
            )
    return {
        "top_eigenvalue": ends.top.value,
        "top_residual": ends.top.residual,
        "least_eigenvalue": ends.least.value,
        "least_residual": ends.least.residual,
        "iterations": ends.iterations,
        "converged": ends.has_converged(),
        **_trace(samples),
        "trace_samples": samples,
    }


def _most_products(settings: Settings) -> int:
    """For the top eigenvalues."""
    return max(4 * settings.iterations, EIGENVALUES)


def spectrum_cost(settings: Settings) -> int:
    others = DENSITY_STARTS * settings.iterations + settings.samples
    return (_most_products(settings) + others) * PRODUCT_COST


def spectrum(landscape: Landscape, settings: Settings) -> Outcome:
    """The top eigenvalues, the density of all (Lanczos quadrature), and each layer's trace."""

    def draw(number: int) -> Vector:
        return _start(landscape, settings.seed, number)

    with hessian_of(landscape) as hessian:
        top = top_eigenvalues(EIGENVALUES, draw, hessian.times, _most_products(settings))
        _spare(landscape, _most_products(settings) - top.iterations)
        nodes: list[tuple[float, float]] = []
        for number in range(DENSITY_STARTS):
            found = lanczos(draw(number), hessian.times, settings.iterations, stops_early=False)
            nodes += found.quadrature
            _spare(landscape, settings.iterations - found.iterations)
        nodes.sort()
        return {
            "eigenvalues": [it.value for it in top.values],
            "residuals": [it.residual for it in top.values],
            "iterations": top.iterations,
            "converged": top.converged,
            "density": {
                "eigenvalues": [node for node, _ in nodes],
                "weights": [weight / DENSITY_STARTS for _, weight in nodes],
            },
            **_layer_traces(landscape, hessian, settings),
        }


def _layer_traces(landscape: Landscape, hessian: Hessian, settings: Settings) -> Outcome:
    """The layers share their probes, so their traces add up to the whole one."""
    places: dict[str, list[int]] = defaultdict(list)
    sizes: Counter[str] = Counter()
    for place, (name, weight) in enumerate(zip(landscape.names(), landscape.weights, strict=True)):
        layer = re.sub(r"[._](weight|bias)$", "", name)
        places[layer].append(place)
        sizes[layer] += weight.numel()
    samples: dict[str, list[float]] = {layer: [] for layer in places}
    for number in range(settings.samples):
        draws = zip(_signs(landscape, settings.seed, number), landscape.weights, strict=True)
        signs = [part.to(weight.dtype) for part, weight in draws]
        product = hessian.times(signs)
        for layer, own in places.items():
            samples[layer].append(dot([signs[at] for at in own], [product[at] for at in own]))
    layers = [{"name": it, "parameters": sizes[it], **_trace(samples[it])} for it in places]
    return {"layers": layers, **_trace([sum(it) for it in zip(*samples.values(), strict=True)])}
