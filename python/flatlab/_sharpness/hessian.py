"""Exact products with a landscape's Hessian, by differentiating twice, one batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode

from .lanczos import finite_sum
from .landscape import FORM_COST, PRODUCT_COST, Landscape, Vector
from .layers import Convolution, Purpose, QuadraticForm, quick_second_derivatives


class Hessian:
    """That of the loss at the landscape's present weights."""

    def __init__(self, landscape: Landscape, purpose: Purpose) -> None:
        self._landscape, self._purpose = landscape, purpose
        # A lone batch's gradient keeps its graph for every product.
        self._lone = self._gradient(*landscape.shares) if len(landscape.shares) == 1 else None

    def times(self, vector: Vector) -> Vector:
        total: dict[int, Tensor] = {}
        for index in self._landscape.shares:
            product = self._product(self._lone or self._gradient(index), vector, bool(self._lone))
            while product:
                place, part = product.popitem()
                # Autograd may hand back a view, or one tensor for two parameters.
                total[place] = total[place].add_(part) if place in total else part.clone()
            self._landscape.advance(PRODUCT_COST)
        return [total[at] if at in total else torch.zeros_like(it) for at, it in enumerate(vector)]

    def quadratic_forms(self, signs: list[Vector]) -> list[float]:
        """vᵀHv for each vector of `signs`. They share each batch's first two passes."""

        def of_batch(gradient: Vector) -> list[float]:
            return [self._quadratic_form(gradient, vector) for vector in signs]

        batches = [of_batch(self._lone or self._gradient(it)) for it in self._landscape.shares]
        return [sum(parts) for parts in zip(*batches, strict=True)]

    def _quadratic_form(self, gradient: Vector, signs: Vector) -> float:
        vector = [it.to(part.dtype) for it, part in zip(signs, gradient, strict=True)]
        form = self._purpose.form = QuadraticForm()
        rest = self._product(gradient, vector, retain_graph=True)
        self._purpose.form = None
        self._landscape.advance(FORM_COST)
        return finite_sum(form.terms + [(vector[at] * part).sum() for at, part in rest.items()])

    def _gradient(self, index: int) -> Vector:
        with torch.enable_grad():
            loss = self._landscape.shares[index] * self._landscape.batch_loss(index)
            _require_second_derivatives(loss)
            self._purpose.is_first_of_two = True
            gradient = self._landscape.gradient_of(loss, create_graph=True)
            self._purpose.is_first_of_two = False
            return gradient

    def _product(self, gradient: Vector, vector: Vector, retain_graph: bool) -> dict[int, Tensor]:
        """Its parts by their places, without those that are zero."""
        varying = [place for place, part in enumerate(gradient) if part.requires_grad]
        parts = torch.autograd.grad(
            [gradient[place] for place in varying],
            self._landscape.weights,
            [vector[place] for place in varying],
            retain_graph=retain_graph,
            allow_unused=True,
        )
        return {place: part.to_dense() for place, part in enumerate(parts) if part is not None}


@contextmanager
def hessian_of(landscape: Landscape) -> Iterator[Hessian]:
    # Fused attention has no second derivatives.
    with (
        sdpa_kernel(SDPBackend.MATH),
        _PlainWeightNorm(),
        quick_second_derivatives(landscape.model) as purpose,
    ):
        yield Hessian(landscape, purpose)


class _PlainWeightNorm(TorchFunctionMode):
    """PyTorch's fused weight norm has wrong second derivatives: they hold the norm constant."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_weight_norm if func is torch._weight_norm else func)(*args, **(kwargs or {}))


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    return v * (g / torch.norm_except_dim(v, 2, dim))


def _require_second_derivatives(loss: Tensor) -> None:
    """Autograd would take a custom function's opaque backward pass for a constant, in silence."""
    waiting: list[Any] = [loss.grad_fn]
    seen: set[Any] = {None}
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        waiting += [before for before, _ in node.next_functions]
        if isinstance(node, BackwardCFunction) and not isinstance(node, Convolution._backward_cls):
            node.register_hook(_refusing_opaque(type(node).__name__))


def _refusing_opaque(name: str) -> Callable[[Any, Any], None]:
    def check(results: list[Tensor | None], given: list[Tensor | None]) -> None:
        sources = [it.grad_fn for it in results if it is not None]
        is_cut = all(it is None or it.name() == "torch::autograd::Error" for it in sources)
        if sources and is_cut and torch.is_grad_enabled():
            raise ValueError(
                f"the Hessian needs second derivatives, and {name} has none. "
                "Use a plain version of that layer, or another measure"
            )

    return check
