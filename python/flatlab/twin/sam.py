"""SAM (Foret et al. 2021) and ASAM (Kwon et al. 2021): descend the gradient found a way uphill."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from .state import SavedBuffers, SavedGenerators, copy_all

Closure = Callable[[], Tensor]
# A micro-batch's closure, and its share of the step's loss.
Part = tuple[Closure, float]

SETTINGS = ("rho", "adaptive", "shared", "clip_norm", "skipped_steps")


def norm(tensors: Sequence[Tensor]) -> Tensor:
    """One Euclidean norm over all `tensors`, in at least 32 bits."""
    return torch.nn.utils.get_total_norm([_widened(tensor) for tensor in tensors])


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to_dense().to(torch.promote_types(tensor.dtype, torch.float32))


class SAM(Optimizer):
    """Makes any optimiser sharpness-aware.

        sam = SAM(model, optimizer, rho=0.05)
        loss = sam.step(lambda: cross_entropy(model(x), y))

    It shares the optimiser's groups and state, so a scheduler may be given either of the two.

    Args:
        model: The module as the closures call it, in its `DistributedDataParallel` if it has one.
        optimizer: Takes the step. Its parameters are the ones that are perturbed.
        rho: The radius: by default 0.05, or 0.5 if `adaptive`.
        adaptive: ASAM, which scales each weight's perturbation by that weight's size.
        shared: Whether all micro-batches of a step, on all processes, share one perturbation.
            Otherwise each has its own, which is m-sharpness.
        scaler: A `GradScaler`, which `step` then scales by, unscales by and updates.
        clip_norm: The largest norm of the gradient that the optimiser is given.

    Attributes:
        skipped_steps: How many steps were left out because their gradient was not finite.
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer,
        rho: float | None = None,
        *,
        adaptive: bool = False,
        shared: bool = True,
        scaler: torch.amp.GradScaler | None = None,
        clip_norm: float | None = None,
    ) -> None:
        if not isinstance(model, nn.Module) or not hasattr(optimizer, "state"):
            raise TypeError("SAM takes a module and its optimiser: SAM(model, SGD(parameters, …))")
        if any(
            type(part).__name__.startswith(("FullySharded", "FSDP")) for part in model.modules()
        ):
            raise TypeError("SAM needs the whole gradient's norm, so it cannot take an FSDP model")
        if rho is not None and not 0 <= rho < math.inf:
            raise ValueError(f"rho must be finite and 0 or more, not {rho}")
        if clip_norm is not None and not clip_norm > 0:
            raise ValueError(f"clip_norm must be above 0, not {clip_norm}")
        self.model, self.optimizer = model, optimizer
        self.rho = (0.5 if adaptive else 0.05) if rho is None else rho
        self.adaptive, self.shared, self.clip_norm = adaptive, shared, clip_norm
        self.scaler = scaler or torch.amp.GradScaler("cpu", enabled=False)
        self.skipped_steps = 0
        self._gradients_left: list[tuple[int, int]] = []
        if not set(self._parameters()) & set(model.parameters()):
            raise ValueError("the optimiser holds none of this model's parameters")

    def step(  # type: ignore[override]
        self, closure: Closure | None = None, *more: Closure, sizes: Sequence[float] | None = None
    ) -> Tensor:
        """Takes one step, and returns the loss from before it.

        A closure returns its batch's mean loss, and leaves `zero_grad` and `backward` to this
        method. It is called twice, with the same dropout. Buffers move in the first call only.

        Args:
            closure, more: One closure, or for gradient accumulation one for each micro-batch.
            sizes: How many examples each micro-batch has, if they differ.
        """
        parts = _parts([closure, *more], sizes)
        self._warn_of_other_gradients()
        before = SavedBuffers(self.model)
        loss, uphill_loss = self._take_gradient(parts)
        if self._prepare_gradient():
            self._update(parts, uphill_loss)
        else:
            before.restore_values()
            self.skipped_steps += 1
            if not self.scaler.is_enabled():
                warnings.warn("SAM skipped a step whose gradient is not finite", stacklevel=2)
        self.scaler.update()
        torch.clear_autocast_cache()
        self._gradients_left = self._gradient_versions()
        return loss

    def perturbations(self, weights: list[Tensor], gradients: list[Tensor]) -> list[Tensor]:
        """rho g / |g|; or rho T²g / |Tg|, where T is |w| + 0.01 on weights and 1 on biases."""
        if not self.adaptive:
            return _with_length(self.rho, gradients)
        biases = {
            parameter
            for name, parameter in self.model.named_parameters()
            if name.endswith("bias") or name.rpartition(".")[2].startswith("bias")
        }
        scales = [
            gradient.new_ones(()) if weight in biases else _widened(weight).abs() + 0.01
            for weight, gradient in zip(weights, gradients, strict=True)
        ]
        scaled = _with_length(self.rho, list(torch._foreach_mul(gradients, scales)))
        return list(torch._foreach_mul(scaled, scales))

    def _take_gradient(self, parts: list[Part]) -> tuple[Tensor, Tensor]:
        """Leaves SAM's gradient in `.grad`. Returns the loss here, and that uphill."""
        groups = [parts] if self.shared else [[part] for part in parts]
        parameters = self._parameters()
        self.optimizer.zero_grad(set_to_none=True)
        here, uphill = [], []
        for group in groups:
            so_far = _swap_gradients(parameters, [None] * len(parameters))
            generators = SavedGenerators(parameter.device for parameter in parameters)
            here += self._backward(group, synchronise=self.shared)
            generators.restore()
            with self._uphill(parameters, _swap_gradients(parameters, so_far)):
                uphill += self._backward(group, synchronise=group is groups[-1])
        return torch.stack(here).sum(), torch.stack(uphill).sum()

    def _backward(self, parts: list[Part], synchronise: bool) -> list[Tensor]:
        """Adds up the parts' gradients, and averages them over processes at most once."""
        losses = []
        for number, (closure, share) in enumerate(parts, 1):
            is_local = not synchronise or number < len(parts)
            no_sync = getattr(self.model, "no_sync", nullcontext) if is_local else nullcontext
            with no_sync(), torch.enable_grad():
                loss = share * _loss_of(closure, self._parameters())
                torch.autograd.backward(self.scaler.scale(loss))
            losses.append(loss.detach())
        return losses

    @contextmanager
    def _uphill(self, parameters: list[Tensor], gradients: list[Tensor | None]) -> Iterator[None]:
        """Moves the weights up `gradients`. Afterwards they and the buffers are as they were."""
        used = {
            it: found for it, found in zip(parameters, gradients, strict=True) if found is not None
        }
        if not used:
            raise ValueError("the closure's loss depends on none of the optimiser's parameters")
        weights, buffers = list(used), SavedBuffers(self.model)
        # Subtracting the perturbation would not give the same bits back.
        originals = [torch.empty_like(weight) for weight in weights]
        copy_all(originals, weights)
        try:
            with torch.no_grad():
                torch._foreach_add_(
                    weights, self.perturbations(weights, [*map(_widened, used.values())])
                )
            # Their memory is free for the second pass.
            used.clear()
            gradients.clear()
            # Inside autocast, the second pass would reuse the first one's casts of the weights.
            torch.clear_autocast_cache()
            yield
        finally:
            copy_all(weights, originals)
            buffers.restore()
            torch.clear_autocast_cache()

    def _prepare_gradient(self) -> bool:
        """Unscales and clips it, and says whether it is finite. This is the one read-back."""
        self.scaler.unscale_(self.optimizer)
        gradients = self._gradients()
        size = norm(gradients)
        if self.clip_norm is not None:
            _scale(gradients, (self.clip_norm / (size + 1e-6)).clamp(max=1))
        return bool(size.isfinite())

    def _update(self, parts: list[Part], uphill_loss: Tensor) -> None:
        closure = inspect.signature(type(self.optimizer).step).parameters.get("closure")
        if closure is None or closure.default is not closure.empty:
            self.optimizer.step()
            return
        # L-BFGS asks for the loss and its gradient at weights of its own choosing.
        if self.scaler.is_enabled():
            raise ValueError("a GradScaler cannot serve an optimiser that needs a closure")
        known, buffers = [uphill_loss], SavedBuffers(self.model)

        def evaluate() -> Any:
            if not known:
                known.append(self._take_gradient(parts)[1])
                self._prepare_gradient()
                buffers.restore()
            return known.pop()

        self.optimizer.step(evaluate)

    def _parameters(self) -> list[Tensor]:
        groups = self.optimizer.param_groups
        return list(dict.fromkeys(parameter for group in groups for parameter in group["params"]))

    def _gradients(self) -> list[Tensor]:
        return [parameter.grad for parameter in self._parameters() if parameter.grad is not None]

    def _gradient_versions(self) -> list[tuple[int, int]]:
        return [(id(gradient), gradient._version) for gradient in self._gradients()]

    def _warn_of_other_gradients(self) -> None:
        if self._gradient_versions() not in ([], self._gradients_left) and norm(self._gradients()):
            warnings.warn(
                "SAM discards gradients that were taken outside its step. To accumulate, give it "
                "one closure for each micro-batch: sam.step(first, second)",
                stacklevel=3,
            )

    def zero_grad(self, set_to_none: bool = True) -> None:
        """As the optimiser's. `step` has no need of it."""
        self.optimizer.zero_grad(set_to_none)

    def state_dict(self) -> dict[str, Any]:
        """The optimiser's, with SAM's settings and the scaler's state under the key `sam`."""
        own = {name: getattr(self, name) for name in SETTINGS}
        return {**self.optimizer.state_dict(), "sam": own | {"scaler": self.scaler.state_dict()}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes what `state_dict` gave, or the state of the bare optimiser."""
        state = dict(state_dict)
        own = state.pop("sam", {})
        self.optimizer.load_state_dict(state)
        vars(self).update({name: own[name] for name in SETTINGS if name in own})
        if own.get("scaler"):
            self.scaler.load_state_dict(own["scaler"])

    def __getattr__(self, name: str) -> Any:
        """Groups, state and hooks are the optimiser's, which replaces them when it loads."""
        return getattr(vars(self).get("optimizer"), name)

    def __getstate__(self) -> dict[str, Any]:
        # A scheduler puts its own `step` here, which is bound to this very object.
        return {name: value for name, value in vars(self).items() if name != "step"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def _parts(closures: list[Any], sizes: Sequence[float] | None) -> list[Part]:
    if not all(map(callable, closures)):
        raise TypeError(
            "SAM takes the loss twice, so it needs a function that returns it: "
            "sam.step(lambda: cross_entropy(model(x), y))"
        )
    sizes = [1] * len(closures) if sizes is None else sizes
    if len(sizes) != len(closures) or not all(0 < size < math.inf for size in sizes):
        raise ValueError(f"sizes must be {len(closures)} positive numbers, not {sizes}")
    return [(closure, size / sum(sizes)) for closure, size in zip(closures, sizes, strict=True)]


def _loss_of(closure: Closure, parameters: list[Tensor]) -> Tensor:
    before = [parameter.grad for parameter in parameters]
    loss = closure()
    if any(it.grad is not gradient for it, gradient in zip(parameters, before, strict=True)):
        raise ValueError("the closure must only return the loss: SAM calls zero_grad and backward")
    if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.requires_grad:
        raise TypeError("the closure must return the loss, as one number that has a gradient")
    return loss.reshape(())


def _swap_gradients(parameters: list[Tensor], new: list[Tensor | None]) -> list[Tensor | None]:
    old = [parameter.grad for parameter in parameters]
    for parameter, gradient in zip(parameters, new, strict=True):
        parameter.grad = gradient
    return old


def _scale(tensors: list[Tensor], factor: Tensor) -> None:
    for device in {tensor.device for tensor in tensors}:
        torch._foreach_mul_([it for it in tensors if it.device == device], factor.to(device))


def _with_length(length: float, tensors: list[Tensor]) -> list[Tensor]:
    """Scales in place. What has overflowed becomes zero, so the second pass overflows alike."""
    _scale(tensors, length / (norm(tensors) + 1e-12))
    return [tensor.nan_to_num_(0.0, 0.0, 0.0) for tensor in tensors]
