"""flatlab's `vit-tiny` at any width, which is torchvision's own transformer."""

from torch import nn
from torchvision.models import VisionTransformer


def vit_tiny(width: int, classes: int, heads: int | None = None) -> nn.Module:
    """A network that loads a run's `model.safetensors`."""
    model: nn.Module = VisionTransformer(
        image_size=32,
        patch_size=4,
        num_layers=12,
        num_heads=heads or next(it for it in (3, 4, 2, 1) if width % it == 0),
        hidden_dim=width,
        mlp_dim=4 * width,
        num_classes=classes,
    )
    return model
