"""Convolution and batch norm with quicker second derivatives than PyTorch's, of the same values.

A convolution y = x * w is linear in each argument, so its second derivatives are made of the three
kernels of its first. PyTorch instead convolves with kernels the size of the image. Below, dx, dw
and dy are how fast each changes as the weights move along the vector that meets the Hessian.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


@dataclass
class QuadraticForm:
    """The convolutions' terms of vᵀHv, which take half the work of their part of Hv.

    A gradient that would travel back from y only to meet v at the weights can meet dy instead.
    """

    terms: list[Tensor] = field(default_factory=list)
    dy: dict["Call", Tensor] = field(default_factory=dict)


@dataclass
class Purpose:
    """What the present backward pass is for. One that the model itself takes has no shortcuts."""

    is_first_of_two: bool = False
    form: QuadraticForm | None = None


@dataclass(eq=False)
class Call:
    """One use of a convolution in a forward pass."""

    # Stride, padding, dilation, whether it is transposed, output padding and groups.
    geometry: tuple[Any, ...]
    is_of_parameter: bool
    purpose: Purpose

    def convolve(self, x: Tensor, w: Tensor) -> Tensor:
        return torch.convolution(x, w, None, *self.geometry)

    def gradients(
        self, grad_y: Tensor, x: Tensor, w: Tensor, at_x: bool, at_w: bool
    ) -> tuple[Tensor | None, Tensor | None]:
        """That at the input needs only the values of `w`, and that at the weight those of `x`."""
        wanted = [at_x, at_w, False]
        found = torch.ops.aten.convolution_backward(grad_y, x, w, None, *self.geometry, wanted)
        return found[0] if at_x else None, found[1] if at_w else None


@contextmanager
def quick_second_derivatives(model: nn.Module) -> Iterator[Purpose]:
    """For a model in evaluation mode. Layers of any other kind stay PyTorch's."""
    purpose, usual = Purpose(), [kind._conv_forward for kind in CONVOLUTIONS]
    with ExitStack() as stack:

        def replace(module: nn.Module, name: str, method: Callable[..., Tensor]) -> None:
            if name not in vars(module):
                vars(module)[name] = partial(method, module)
                stack.callback(vars(module).pop, name)

        for module in model.modules():
            if getattr(type(module), "_conv_forward", None) in usual:
                replace(module, "_conv_forward", partial(_convolution, purpose))
            elif type(module) in BATCH_NORMS and module.running_var is not None:
                replace(module, "forward", _batch_norm)
        yield purpose


def _batch_norm(layer: nn.BatchNorm2d, input: Tensor) -> Tensor:
    """With running statistics, it is a scale and a shift for each channel."""
    assert layer.running_mean is not None and layer.running_var is not None
    scale = (layer.running_var + layer.eps).rsqrt()
    scale = scale if layer.weight is None else scale * layer.weight
    shift = -layer.running_mean * scale
    shift = shift if layer.bias is None else shift + layer.bias
    return (input * _by_channel(scale, input)).add_(_by_channel(shift, input)).to(input.dtype)


def _by_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 2))


def _convolution(
    purpose: Purpose, layer: nn.Conv2d, input: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    is_plain = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    if not is_plain or input.ndim != weight.ndim or torch.is_autocast_enabled(input.device.type):
        plain: Tensor = type(layer)._conv_forward(layer, input, weight, bias)
        return plain
    spacing = layer.stride, layer.padding, layer.dilation
    call = Call((*spacing, False, layer.output_padding, layer.groups), weight.is_leaf, purpose)
    output: Tensor = Convolution.apply(input, weight, call)  # type: ignore[no-untyped-call]
    return output if bias is None else output + _by_channel(bias, output)


class Convolution(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, call: Call) -> Tensor:
        ctx.save_for_backward(x, w)
        ctx.call = call
        ctx.set_materialize_grads(False)
        return call.convolve(x, w)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor | None) -> Any:
        (grad_y,), call, form = grad_outputs, ctx.call, ctx.call.purpose.form
        dy = form.dy.pop(call, None) if form else None
        if grad_y is None:
            return None, None, None
        if dy is not None:
            form.terms.append((grad_y * dy).sum())
            return None, None, None
        arguments = grad_y, *ctx.saved_tensors, *ctx.needs_input_grad[:2]
        if call.purpose.is_first_of_two:
            return *ConvolutionBackward.apply(*arguments, call), None  # type: ignore[no-untyped-call]
        return *call.gradients(*arguments), None


class ConvolutionBackward(Function):
    """The gradient that is to be differentiated. At a parameter only its derivative is ever used,
    so there its value is left at zero, which takes no time and no memory."""

    @staticmethod
    def forward(
        ctx: Any, grad_y: Tensor, x: Tensor, w: Tensor, at_x: bool, at_w: bool, call: Call
    ) -> tuple[Tensor | None, Tensor | None]:
        ctx.save_for_backward(grad_y, x, w)
        ctx.call = call
        ctx.set_materialize_grads(False)
        grad_x, grad_w = call.gradients(grad_y, x, w, at_x, at_w and not call.is_of_parameter)
        return grad_x, w.new_zeros(()).expand_as(w) if at_w and grad_w is None else grad_w

    @staticmethod
    def backward(ctx: Any, *tangents: Tensor | None) -> Any:
        (grad_y, x, w), (dx, dw), call = ctx.saved_tensors, tangents, ctx.call
        dy = None if dx is None else call.convolve(dx, w)
        if dw is not None:
            dy = call.convolve(x, dw) if dy is None else dy.add_(call.convolve(x, dw))
        form, second = call.purpose.form, (None, None)
        if form is None:
            operands = x if dx is None else dx, w if dw is None else dw
            _, at_x, at_w, *_ = ctx.needs_input_grad
            wanted = at_x and dw is not None, at_w and dx is not None
            second = call.gradients(grad_y, *operands, *wanted)
        elif dy is not None:
            form.dy[call] = dy
            if dx is not None and dw is not None:
                form.terms.append(2 * call.convolve(dx, dw).mul_(grad_y).sum())
        return dy, *second, None, None, None
