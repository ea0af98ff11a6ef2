"""What the parity fixture lacks: VGG-16, and ResNets with a max-pool or no projections."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import cross_entropy, pad

from flatlab.twin.resnet import resnet
from flatlab.twin.vgg import vgg16


class Padded(nn.Module):
    def forward(self, x):
        return pad(x[:, :, ::2, ::2], (0, 0, 0, 0, x.shape[1] // 2, x.shape[1] // 2))


def network(name):
    torch.manual_seed(0)
    if name == "vgg16":
        return vgg16(4, 100)
    model = resnet("resnet8", 4, 100)
    if name == "pooled":
        model.conv1 = nn.Conv2d(3, 4, 7, 2, 3, bias=False)
        model.relu = nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    else:
        model.layer2[0].downsample = model.layer3[0].downsample = Padded()
    return model


@pytest.mark.parametrize("name", ["vgg16", "pooled", "padded"])
def test_a_step_moves_each_tensor_as_pytorch_does(flatlab, records, inputs, name):
    model = network(name)
    torch.save(model.state_dict(), "start.pt")
    flatlab("train --device cpu --data data --init start.pt --epochs 1 --weight-decay 0 --out run")
    ours = load_file("run/model.safetensors")

    model.double()
    cross_entropy(model(inputs.double()), torch.tensor(records[:, 1]).long()).backward()
    # VGG's convolutions have biases, which batch norm cancels.
    moved = [(key, it) for key, it in model.named_parameters() if it.grad.norm() > 1e-9]
    assert len(moved) == len(list(model.parameters())) - 13 * (name == "vgg16")
    for key, tensor in moved:
        assert ((tensor - ours[key]) / 0.1 - tensor.grad).norm() < 0.01 * tensor.grad.norm(), key


def test_vgg_crosses_to_pytorch_and_back_with_its_biases(flatlab, records, inputs):
    flatlab(
        "train --device cpu --data data --model vgg16 --width 4 --epochs 40 --lr 0.01 --out run"
    )
    model = vgg16(4, 100)
    model.load_state_dict(load_file("run/model.safetensors"), strict=True)
    before = model.eval()(inputs).detach()
    model.features[3].bias.data.normal_()
    after = model(inputs).detach()
    assert before.std(0).mean() > 0.01 and (after - before).abs().max() > 0.01
    torch.save({"net": nn.DataParallel(model).state_dict()}, "biased.pt")
    for source, expected in [("run", before), ("biased.pt", after)]:
        flatlab(f"eval {source} --device cpu --data data --save-logits logits.npy")
        np.testing.assert_allclose(np.load("logits.npy"), expected, atol=1e-4)
