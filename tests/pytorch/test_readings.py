"""Checkpoints whose forward pass their tensors do not show, against that pass in PyTorch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate, pad

from flatlab.twin.resnet import resnet

Flatlab = Callable[..., dict[str, Any]]
Change = Callable[[Any], None]

EVAL = "eval model.pt --device cpu --data data --save-logits logits.npy"
LABELS = torch.arange(160) % 10


def pictures() -> Tensor:
    """Bytes with detail at every scale, as photographs have, and a pattern for each class."""
    torch.manual_seed(0)
    scales = [torch.randn(160, 3, side, side) for side in (2, 4, 8, 16, 32)]
    scales.append(torch.randn(10, 3, 4, 4)[LABELS])
    mixed = torch.stack([interpolate(it, 32, mode="bilinear") for it in scales]).sum(0)
    return (torch.tensor([140, 110, 80]).view(3, 1, 1) + 26 * mixed).clamp(0, 255).byte()


PIXELS = pictures()
SCALED = PIXELS / 255
STD, MEAN = torch.std_mean(SCALED, (0, 2, 3), correction=0, keepdim=True)


def own(x: Tensor) -> Tensor:
    return (x - MEAN) / STD


def imagenet(x: Tensor) -> Tensor:
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    return (x - mean) / std


def cropped(x: Tensor) -> Tensor:
    padded, corners = pad(x, [4] * 4), torch.randint(9, (len(x), 2))
    return torch.stack([padded[i, :, a : a + 32, b : b + 32] for i, (a, b) in enumerate(corners)])


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def usual(_: Any) -> None:
    pass


def pooled(pool: nn.Module) -> Change:
    return lambda net: net.add_module("relu", nn.Sequential(nn.ReLU(), pool))


def imagenet_stem(net: Any) -> None:
    net.conv1 = nn.Conv2d(3, 8, 7, 2, 3, bias=False)
    pooled(nn.MaxPool2d(3, 2, 1))(net)


def biased_and_strided(net: Any) -> None:
    net.conv1 = nn.Conv2d(3, 8, 3, 2, 1)


def plain(net: Any) -> None:
    for (block,) in (net.layer1, net.layer2, net.layer3):
        block.downsample = Apply(lambda _: torch.zeros(()))


def appended(net: Any) -> None:
    for (block,) in (net.layer2, net.layer3):
        block.downsample = Apply(lambda x: torch.cat([x, 0 * x], 1)[:, :, ::2, ::2])


def activated(activation: nn.Module) -> Change:
    def change(net: Any) -> None:
        for module in (net, *net.layer1, *net.layer2, *net.layer3):
            module.relu = activation

    return change


def save_data() -> None:
    Path("data").mkdir()
    rows = np.column_stack([LABELS, PIXELS.flatten(1)]).astype(np.uint8)
    for name in ("data_batch_1.bin", "test_batch.bin"):
        rows.tofile(Path("data", name))


def trained(
    change: Change,
    prepare: Callable[[Tensor], Tensor],
    augment: Callable[[Tensor], Tensor] = torch.clone,
) -> nn.Module:
    """Leaves its checkpoint and its data in the working folder."""
    save_data()
    torch.manual_seed(0)
    net = resnet("resnet8", 8, 10)
    change(net)
    sgd = torch.optim.SGD(net.parameters(), 0.05, 0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(sgd, 100)
    for batch in torch.cat([torch.randperm(160) for _ in range(20)]).split(32):
        sgd.zero_grad()
        cross_entropy(net(prepare(augment(SCALED[batch]))), LABELS[batch]).backward()
        sgd.step()
        schedule.step()
    torch.save(net.state_dict(), "model.pt")
    return net.eval().requires_grad_(False)


READINGS: dict[str, tuple[Change, Callable[[Tensor], Tensor]]] = {
    "max-pool": (pooled(nn.MaxPool2d(3, 2, 1)), own),
    "average pool": (pooled(nn.AvgPool2d(3, 2, 1)), own),
    "stride and bias": (biased_and_strided, imagenet),
    "no shortcuts": (plain, own),
    "appended zeros": (appended, own),
    "gelu": (activated(nn.GELU()), own),
    "silu": (activated(nn.SiLU()), own),
    "leaky": (activated(nn.LeakyReLU(0.2)), own),
    "unnormalised": (usual, torch.clone),
    "bytes": (usual, lambda x: 255 * x),
    "bgr": (usual, lambda x: own(x).flip(1)),
    "64 pixels": (imagenet_stem, lambda x: interpolate(imagenet(x), 64, mode="bilinear")),
}


@pytest.mark.parametrize("name", READINGS)
def test_a_common_reading_gives_pytorchs_logits(flatlab: Flatlab, name: str) -> None:
    change, prepare = READINGS[name]
    net = trained(change, prepare)
    assert flatlab(EVAL)["reading"]["basis"] == "statistics"
    np.testing.assert_allclose(np.load("logits.npy"), net(prepare(SCALED)), atol=1e-3)


def test_black_padding_in_training_is_not_taken_for_other_constants(flatlab: Flatlab) -> None:
    trained(usual, imagenet, cropped)
    assert flatlab(EVAL)["reading"]["constants"] == "ImageNet's"


def test_a_bottlenecks_stride_is_found_in_its_first_convolution(flatlab: Flatlab) -> None:
    save_data()
    torch.manual_seed(0)
    net: Any = resnet("resnet50", 4, 10).requires_grad_(False)
    for block, *_ in (net.layer2, net.layer3, net.layer4):
        block.conv1.stride, block.conv2.stride = (2, 2), (1, 1)
    for batch in torch.cat([torch.randperm(160) for _ in range(20)]).split(32):
        net(own(SCALED[batch]))
    torch.save(net.state_dict(), "model.pt")
    assert flatlab(EVAL)["reading"]["structure"]["strided-conv"] == 1
    np.testing.assert_allclose(np.load("logits.npy"), net.eval()(own(SCALED)), atol=1e-3)


def test_the_misfit_is_that_of_pytorchs_training_mode(flatlab: Flatlab) -> None:
    net = trained(usual, own)
    stored = [it for it in net.modules() if isinstance(it, nn.BatchNorm2d)]
    for index, norm in enumerate(stored):
        norm.get_buffer("running_var").mul_(1.1 + index / 100)
    torch.save(net.state_dict(), "model.pt")
    misfits: list[float] = []

    def measure(norm: Any, inputs: tuple[Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        shift = (mean - norm.running_mean).abs() / norm.running_var.sqrt()
        misfits.append((shift + (variance / norm.running_var).log().abs() / 2).quantile(0.5).item())

    for norm in stored:
        norm.register_forward_pre_hook(measure)
    net.train()(own(SCALED))
    found = flatlab(EVAL)["reading"]["misfit"]
    assert found["input"] == pytest.approx(misfits[0], abs=0.005)
    assert found["later"] == pytest.approx(np.mean(misfits[1:]), abs=0.005)


@pytest.mark.parametrize(
    ("change", "prepare", "place"),
    [(activated(nn.Tanh()), own, "later"), (usual, lambda x: 8 * x - 7, "at the input")],
)
def test_a_reading_that_is_not_common_is_refused_where_it_starts(
    flatlab: Flatlab, change: Change, prepare: Callable[[Tensor], Tensor], place: str
) -> None:
    trained(change, prepare)
    assert f"the misfit starts {place}" in flatlab(EVAL, status=2)["error"]


def test_readings_that_fit_alike_and_predict_otherwise_are_refused(flatlab: Flatlab) -> None:
    # The first stage passes nothing on, and the last shortcut feeds no batch norm.
    save_data()
    torch.manual_seed(0)
    net: Any = resnet("resnet8", 8, 20).requires_grad_(False)
    appended(net)
    net.layer1[0].bn2.bias.fill_(-100)
    net.layer2[0].bn2.bias.uniform_(0, 4)
    net.fc.weight.normal_()
    for _ in range(100):
        net(imagenet(SCALED))
    torch.save(net.state_dict(), "model.pt")
    refusal = flatlab(f"{EVAL} --image-size 32", status=2)["error"]
    assert "--shortcuts padded" in refusal and "--shortcuts appended" in refusal
    flatlab(f"{EVAL} --image-size 32 --shortcuts appended")
    np.testing.assert_allclose(np.load("logits.npy"), net.eval()(imagenet(SCALED)), atol=1e-2)


@pytest.mark.parametrize("is_zipped", [True, False])
def test_a_training_checkpoint_is_read_whatever_its_name(flatlab: Flatlab, is_zipped: bool) -> None:
    net = trained(usual, own).requires_grad_(True)
    adam = torch.optim.Adam(net.parameters(), lr=0)
    net(own(SCALED)).sum().backward()
    adam.step()
    saved = {"model": net.state_dict(), "adam": adam.state_dict(), "rng": torch.get_rng_state()}
    torch.save(saved, "last.safetensors", _use_new_zipfile_serialization=is_zipped)
    found = flatlab(EVAL.replace("model.pt", "last.safetensors"))
    assert found["reading"]["left_out"] == ["adam", "rng"]
    np.testing.assert_allclose(np.load("logits.npy"), net(own(SCALED)).detach(), atol=1e-3)
