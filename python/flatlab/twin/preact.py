"""flatlab's pre-activation networks at any width, under the common scripts' tensor names."""

from collections import OrderedDict

from torch import Tensor, nn


class Block(nn.Module):
    """Where the shape changes, the shortcut projects the activated input."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, is_wide: bool) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self._projection = None if inputs == outputs else "convShortcut" if is_wide else "shortcut"
        if self._projection:
            conv = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.add_module(self._projection, conv if is_wide else nn.Sequential(conv))

    def forward(self, x: Tensor) -> Tensor:
        activated = self.bn1(x).relu_()
        y: Tensor = self.conv2(self.bn2(self.conv1(activated)).relu_())
        return y.add_(self.get_submodule(self._projection)(activated) if self._projection else x)


def _stages(stem: int, widths: list[int], blocks: int, *, is_wide: bool) -> list[nn.Sequential]:
    return [
        nn.Sequential(
            Block(inputs, outputs, 2 if stage else 1, is_wide=is_wide),
            *(Block(outputs, outputs, 1, is_wide=is_wide) for _ in range(blocks - 1)),
        )
        for stage, (inputs, outputs) in enumerate(zip([stem, *widths], widths, strict=False))
    ]


def _network(
    stem: int, stages: dict[str, nn.Module], names: tuple[str, str], channels: int, classes: int
) -> nn.Module:
    norm, classifier = names
    layers = {
        "conv1": nn.Conv2d(3, stem, 3, padding=1, bias=False),
        **stages,
        norm: nn.BatchNorm2d(channels),
        "relu": nn.ReLU(inplace=True),
        "avgpool": nn.AdaptiveAvgPool2d(1),
        "flatten": nn.Flatten(),
        classifier: nn.Linear(channels, classes),
    }
    return nn.Sequential(OrderedDict(layers))


def wide_resnet(depth: int, factor: int, width: int, classes: int) -> nn.Module:
    """A `wrnD-K` whose stem has `width` channels. It starts from PyTorch's defaults."""
    widths = [factor * width << stage for stage in range(3)]
    stages: dict[str, nn.Module] = {
        f"block{number}": nn.Sequential(OrderedDict(layer=stage))
        for number, stage in enumerate(_stages(width, widths, (depth - 4) // 6, is_wide=True), 1)
    }
    return _network(width, stages, ("bn1", "fc"), widths[-1], classes)


def preact_resnet18(width: int, classes: int) -> nn.Module:
    """With a batch norm after the last block. It starts from PyTorch's defaults."""
    widths = [width << stage for stage in range(4)]
    stages: dict[str, nn.Module] = {
        f"layer{number}": stage
        for number, stage in enumerate(_stages(width, widths, 2, is_wide=False), 1)
    }
    return _network(width, stages, ("bn", "linear"), widths[-1], classes)
