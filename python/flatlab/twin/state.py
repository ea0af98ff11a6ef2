"""What a forward pass changes on the side, saved so that it can be put back."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def copy_all(targets: list[Tensor], sources: list[Tensor]) -> None:
    """Copies in a few launches, where a loop would take one for each tensor."""
    if targets:
        with torch.no_grad():
            torch._foreach_copy_(targets, sources)


class SavedBuffers:
    """A model's buffers, such as batch norm's statistics."""

    def __init__(self, model: nn.Module) -> None:
        self._slots = [
            (module._buffers, name, buffer)
            for module in model.modules()
            for name, buffer in module._buffers.items()
        ]
        # Nothing can write to an expanded tensor, or to one that was made in inference mode.
        self._tensors = [
            buffer
            for buffer in model.buffers()
            if not nn.parameter.is_lazy(buffer)
            and buffer.layout == torch.strided
            and 0 not in buffer.stride()
            and not buffer.is_inference()
        ]
        self._values = [torch.empty_like(buffer) for buffer in self._tensors]
        copy_all(self._values, self._tensors)

    def restore_values(self) -> None:
        """Undoes what was written into them."""
        copy_all(self._tensors, self._values)

    def restore(self) -> None:
        """Also brings back those that a module has replaced with others."""
        self.restore_values()
        for buffers, name, buffer in self._slots:
            buffers[name] = buffer


class SavedGenerators:
    """PyTorch's global generators: the host's, and those of `devices`."""

    def __init__(self, devices: Iterable[torch.device]) -> None:
        self._host = torch.get_rng_state()
        self._others = {
            device: torch.get_device_module(device).get_rng_state(device)
            for device in set(devices)
            if device.type != "cpu"
        }

    def restore(self) -> None:
        torch.set_rng_state(self._host)
        for device, state in self._others.items():
            torch.get_device_module(device).set_rng_state(state, device)

    def seed(self, seed: int) -> None:
        """Seeds these and no others, unlike `torch.manual_seed`."""
        torch.default_generator.manual_seed(seed)
        for device in self._others:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
