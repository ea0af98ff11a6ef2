"""The twin of a network, by the name that `--model` gives it."""

from torch import nn

from .preact import preact_resnet18, wide_resnet
from .resnet import resnet
from .vgg import vgg16
from .vit import vit_tiny


def network(name: str, width: int, classes: int) -> nn.Module:
    """One that loads the `model.safetensors` of a run with that model and width."""
    if name.startswith("wrn"):
        depth, factor = name.removeprefix("wrn").split("-")
        return wide_resnet(int(depth), int(factor), width, classes)
    if name == "preact-resnet18":
        return preact_resnet18(width, classes)
    if name == "vit-tiny":
        return vit_tiny(width, classes)
    return vgg16(width, classes) if name == "vgg16" else resnet(name, width, classes)
