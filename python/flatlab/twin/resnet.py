"""flatlab's ResNets at any width, from torchvision's own blocks and under its tensor names."""

from collections import OrderedDict

from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck

STAGES: dict[str, tuple[int, ...]] = {
    "resnet8": (1, 1, 1),
    "resnet18": (2, 2, 2, 2),
    "resnet20": (3, 3, 3),
    "resnet50": (3, 4, 6, 3),
}


def resnet(name: str, width: int, classes: int) -> nn.Module:
    """A network that loads a run's `model.safetensors`. It starts from PyTorch's defaults."""
    block = Bottleneck if name == "resnet50" else BasicBlock
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, width, 3, padding=1, bias=False),
        bn1=nn.BatchNorm2d(width),
        relu=nn.ReLU(inplace=True),
    )
    channels = width
    for stage, count in enumerate(STAGES[name]):
        inner = width << stage
        outer = inner * block.expansion
        blocks: list[nn.Module] = []
        for index in range(count):
            stride = 2 if stage > 0 and index == 0 else 1
            projection = None
            if stride > 1 or channels != outer:
                convolution = nn.Conv2d(channels, outer, 1, stride, bias=False)
                projection = nn.Sequential(convolution, nn.BatchNorm2d(outer))
            blocks.append(block(channels, inner, stride, projection))
            channels = outer
        layers[f"layer{stage + 1}"] = nn.Sequential(*blocks)
    layers.update(
        avgpool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(channels, classes)
    )
    return nn.Sequential(layers)
