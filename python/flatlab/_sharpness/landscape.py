"""A model's loss over all its batches, at weights near its own."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..twin.state import SavedBuffers
from .batches import Batches
from .borrow import seeded, unwrapped
from .criterion import Criterion, Predictions
from .forward import Forward

# One tensor for each parameter, on that parameter's device.
Vector = list[Tensor]

# About how many evaluations of the loss a gradient costs, and Hv, and vᵀHv.
GRADIENT_COST, PRODUCT_COST, FORM_COST = 3, 8, 4


class Landscape:
    """The loss of a borrowed model. A loss that overflows is `None`.

    Attributes:
        weights: The copies that the model runs on.
        examples: How many there are in all the batches.
        base_loss: The loss at the model's own weights.
        end: The state dict at which a path ends, if there is one.
        advance: Is told of work done, in evaluations of one batch's loss.
    """

    def __init__(
        self,
        model: nn.Module,
        originals: Vector,
        weights: Vector,
        batches: Batches,
        forward: Forward,
        criterion: Criterion,
        seed: int,
        advance: Callable[[float], object],
    ) -> None:
        self.model, self.weights, self.advance = model, weights, advance
        self._originals, self._batches, self._seed = originals, batches, seed
        self._forward, self._criterion = forward, criterion
        self._buffers = SavedBuffers(model)
        # The batches that count, each with the factor on its loss.
        self.shares: dict[int, float] = {}
        self.examples, self.base_loss = 0, math.nan
        self.end: Mapping[str, Tensor] = {}

    def survey(self, observe: Callable[[Predictions | None], object]) -> None:
        """The first pass, which checks every batch and finds how much it counts."""
        weights, total, divisor = {}, 0.0, 0.0
        for index in range(len(self._batches)):
            batch = self._batches[index]
            outputs, targets = self._run(batch, index)
            examples = _length(targets) or _length(batch) or _length(outputs) or 1
            found = self._criterion.assess(outputs, targets, examples)
            self.examples += examples
            self.advance(1)
            if found.divisor == 0:
                continue
            if not math.isfinite(found.loss):
                raise ValueError(f"the model's loss on batch {index} is {found.loss}")
            observe(found.predictions)
            weights[index] = found.weight
            total, divisor = total + found.weight * found.loss, divisor + found.divisor
        if not weights:
            raise ValueError("every target is one that the loss ignores")
        self.shares = {index: weight / divisor for index, weight in weights.items()}
        self.base_loss = total / divisor

    def names(self) -> list[str]:
        """Those of the weights."""
        names = {id(tensor): name for name, tensor in self.model.named_parameters()}
        return [names[id(weight)] for weight in self.weights]

    def centre(self) -> Iterator[Tensor]:
        """The model's own weights, which nothing may write to."""
        for original, weight in zip(self._originals, self.weights, strict=True):
            yield original.detach().to(weight.dtype)

    def move(self, offsets: Iterable[Tensor] | None = None) -> None:
        """To the model's own weights, plus `offsets`."""
        for weight, centre in zip(self.weights, self.centre(), strict=True):
            weight.copy_(centre)
        if offsets is not None:
            for weight, offset in zip(self.weights, offsets, strict=True):
                weight.add_(offset)

    def loss(self) -> float | None:
        losses = []
        for index in self.shares:
            losses.append(self.batch_loss(index))
            self.advance(1)
        return self._total(losses)

    def loss_on_path(self, share: float) -> float | None:
        """At a `share` of the way to `end`. Frozen parameters and running statistics move too."""
        self._buffers.restore_values()
        state = self.model.state_dict(keep_vars=True)
        # A tensor that several modules share moves once.
        moving = {id(it): name for name, it in state.items() if _is_real(it)}.values()
        starts, buffers = {name: state[name].clone() for name in moving}, self._buffers
        for name, start in starts.items():
            state[name].copy_(start.lerp(self.end[name].to(start), share))
        self._buffers = SavedBuffers(self.model)
        loss = self.loss()
        self._buffers = buffers
        for name, start in starts.items():
            state[name].copy_(start)
        return loss

    def loss_and_gradient(self) -> tuple[float | None, Vector]:
        losses, total = [], [torch.zeros_like(weight) for weight in self.weights]
        for index, share in self.shares.items():
            with torch.enable_grad():
                loss = self.batch_loss(index)
            torch._foreach_add_(total, self.gradient_of(loss), alpha=share)
            losses.append(loss.detach())
            self.advance(GRADIENT_COST)
        return self._total(losses), total

    def batch_loss(self, index: int) -> Tensor:
        return self._criterion(*self._run(self._batches[index], index))

    def gradient_of(self, loss: Tensor, create_graph: bool = False) -> Vector:
        if not loss.requires_grad:
            raise ValueError("the loss has no gradient: the model or the loss detaches it")
        parts = torch.autograd.grad(
            loss, self.weights, create_graph=create_graph, allow_unused=True
        )
        return [
            torch.zeros_like(weight) if part is None else part.to_dense()
            for part, weight in zip(parts, self.weights, strict=True)
        ]

    def _run(self, batch: Any, index: int) -> tuple[Any, Any]:
        """A batch meets the same buffers and draws in every pass, even if the model is random."""
        self._buffers.restore_values()
        # An autocast inside the model would reuse its casts of the weights from before they moved.
        torch.clear_autocast_cache()
        with seeded((self._seed + index) % 2**64, {weight.device for weight in self.weights}):
            found = self._forward(self.model, batch)
        if not isinstance(found, tuple) or len(found) != 2:
            raise TypeError(f"forward must return (outputs, targets), not {type(found).__name__}")
        return found

    def _total(self, losses: list[Tensor]) -> float | None:
        pairs = zip(torch.stack(losses).tolist(), self.shares.values(), strict=True)
        total: float = sum(loss * share for loss, share in pairs)
        return total if math.isfinite(total) else None


def _is_real(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def end_of_path(model: nn.Module, end: object) -> Mapping[str, Tensor]:
    """The state dict of `end`, which must have the tensors of `model`."""
    state = unwrapped(end).state_dict() if isinstance(end, nn.Module) else end
    if not isinstance(state, Mapping):
        raise TypeError(f"`path` needs `to`: a second model or its state dict, not {end!r:.40}")
    if end is model:
        raise ValueError("`to` is the model itself")
    for name, own in model.state_dict().items():
        if _is_real(own) and not (_is_real(state.get(name)) and state[name].shape == own.shape):
            raise ValueError(f"`to` is another network: it has no {name} of shape {[*own.shape]}")
    return state


def _length(value: Any) -> int:
    """That of the first tensor in it, or 0."""
    if isinstance(value, Tensor):
        return len(value) if value.ndim else 0
    parts = value.values() if isinstance(value, Mapping) else value
    is_container = isinstance(value, Mapping | tuple | list)
    return next(filter(None, map(_length, parts)), 0) if is_container else 0
