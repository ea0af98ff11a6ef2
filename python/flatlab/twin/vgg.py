"""flatlab's VGG-16 at any width, from torchvision's own layers and under its tensor names."""

from collections import OrderedDict

from torch import nn
from torchvision.models.vgg import cfgs, make_layers


def vgg16(width: int, classes: int) -> nn.Module:
    """A network that loads a run's `model.safetensors`. It starts from PyTorch's defaults."""
    sizes = [size if size == "M" else size * width // 64 for size in cfgs["D"]]
    return nn.Sequential(
        OrderedDict(
            features=make_layers(sizes, batch_norm=True),
            flatten=nn.Flatten(),
            classifier=nn.Linear(8 * width, classes),
        )
    )
