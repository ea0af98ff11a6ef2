"""Borrows a user's model: it runs on copies of its tensors, and is handed back as it was."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..twin.state import SavedGenerators


def unwrapped(model: nn.Module) -> nn.Module:
    """Without DDP's wrapper, which would wait for other processes, or `torch.compile`'s."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    inner = dict(model.named_children()).get("_orig_mod")
    return model if inner is None else unwrapped(inner)


def measured_parameters(model: nn.Module) -> list[Tensor]:
    """Those that train, each once. If the whole model is frozen, all of them."""
    for name, parameter in model.named_parameters():
        if nn.parameter.is_lazy(parameter) or parameter.is_meta:
            raise ValueError(f"the parameter {name} has no values yet")
        if parameter.is_complex():
            raise ValueError(f"the parameter {name} is complex, and the measures are of real ones")
        if not parameter.isfinite().all():
            raise ValueError(f"the parameter {name} is not finite: the model has diverged")
    real = [it for it in model.parameters() if it.is_floating_point() and it.numel()]
    if not real:
        raise ValueError("the model has no floating-point parameters to perturb")
    return [parameter for parameter in real if parameter.requires_grad] or [*real]


def widened(dtype: torch.dtype) -> torch.dtype:
    """Half precision would round a small perturbation away."""
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


@contextmanager
def borrowed(model: nn.Module, parameters: list[Tensor]) -> Iterator[list[Tensor]]:
    """Puts `model` in evaluation mode on copies, and yields the copies of `parameters`.

    The model's own tensors are never written to, so their gradients, hooks, optimiser and DDP
    buckets stay valid. A tensor that several modules share has one copy.
    """
    with ExitStack() as stack:
        stack.enter_context(_plain_pytorch(model, {it.device.type for it in parameters}))
        copies = {id(it): _copy(it) for it in [*model.parameters(), *model.buffers()]}
        for module in model.modules():
            stack.enter_context(_on_copies(module, copies))
        model.eval()
        # A `train` of the user's own may have left dropout on.
        for module in model.modules():
            module.training = False
        yield [copies[id(parameter)].requires_grad_() for parameter in parameters]


def _copy(tensor: Tensor) -> Tensor:
    copy = tensor.detach().to(widened(tensor.dtype), copy=True)
    return nn.Parameter(copy, requires_grad=False) if isinstance(tensor, nn.Parameter) else copy


@contextmanager
def _on_copies(module: nn.Module, copies: dict[int, Tensor]) -> Iterator[None]:
    """Also undoes what a pass assigns, such as a cache, or the weight that pruning computes."""
    attributes, training = dict(vars(module)), module.training
    tables: list[dict[str, Tensor | None]] = [module._parameters, module._buffers]  # type: ignore[list-item]
    contents = [dict(table.items()) for table in tables]
    try:
        for table in tables:
            for name, tensor in table.items():
                table[name] = None if tensor is None else copies[id(tensor)]
        for name, value in attributes.items():
            if type(value) in (list, tuple) and any(id(it) in copies for it in value):
                vars(module)[name] = type(value)(copies.get(id(it), it) for it in value)
        yield
    finally:
        for table, content in zip(tables, contents, strict=True):
            for name, _ in list(table.items()):
                if name in content:
                    table[name] = content[name]
                else:
                    del table[name]
        vars(module).clear()
        vars(module).update(attributes)
        module.training = training


@contextmanager
def _plain_pytorch(model: nn.Module, kinds: set[str]) -> Iterator[None]:
    """Sets aside the caller's modes, and the shortcuts that differ with and without gradients."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(_full_precision())
        for kind in filter(torch.amp.is_autocast_available, kinds):
            stack.enter_context(torch.autocast(kind, enabled=False))
        # Compiled code has no second derivatives. If the compiler is not loaded, there is none.
        if "torch._dynamo" in sys.modules:
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # Without gradients, a TransformerEncoder would give zeros at padded places.
        stack.callback(
            torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled()
        )
        torch.backends.mha.set_fastpath_enabled(False)
        # cuDNN's recurrent layers have no gradient in evaluation mode.
        if any(isinstance(module, nn.RNNBase) for module in model.modules()):
            stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            torch.backends.cudnn.enabled = False
        yield


@contextmanager
def _full_precision() -> Iterator[None]:
    """TF32, which cuDNN uses by default, rounds a weight by a twentieth of the usual radius."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    operations = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv]
    with ExitStack() as stack:
        for operation in operations:
            stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        # PyTorch has two sets of switches. It refuses to read the older one if they disagree.
        with suppress(RuntimeError):
            stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            stack.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
            cudnn.allow_tf32 = False
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


@contextmanager
def seeded(seed: int, devices: Iterable[torch.device], loader: object = None) -> Iterator[None]:
    """Seeds every global generator. Afterwards they, and `loader`'s own, are as they were."""
    batcher = getattr(loader, "batch_sampler", None)
    holders = [loader, getattr(loader, "sampler", None), getattr(batcher, "sampler", None)]
    with ExitStack() as stack:
        for holder in holders:
            if isinstance(own := getattr(holder, "generator", None), torch.Generator):
                stack.callback(own.set_state, own.get_state())
        generators = SavedGenerators(devices)
        stack.callback(generators.restore)
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        generators.seed(seed)
        random.seed(seed)
        np.random.seed(seed % 2**32)
        yield
