"""Checkpoints that PyTorch trained and saved, measured by both."""

import contextlib
import copy
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from huggingface_hub import hf_hub_download
from product import BINARY
from safetensors.torch import load_file
from scipy import stats
from scipy.sparse.linalg import LinearOperator, eigsh
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from flatlab.twin.resnet import resnet

MODEL = "model.pt --device cpu --data data --mean 0.5 --std 0.25"
LABELS = torch.arange(40) % 10
PIXELS = np.random.default_rng(0).integers(160, size=(40, 3, 32, 32), dtype=np.uint8)
PIXELS += np.random.default_rng(1).integers(96, size=(10, 3, 1, 1), dtype=np.uint8)[LABELS]
IMAGES = torch.tensor((PIXELS / 255 - 0.5) / 0.25)


def untrained(stem):
    torch.manual_seed(0)
    model = resnet("resnet8", 4, 10)
    if stem == 7:
        model.conv1 = nn.Conv2d(3, 4, 7, 2, 3, bias=False)
        model.relu = nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    return model


@pytest.fixture(scope="module", params=[3, 7])
def trained(request):
    model = untrained(request.param)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for _ in range(60):
        optimiser.zero_grad()
        cross_entropy(model(IMAGES.float()), LABELS).backward()
        optimiser.step()
    return model.eval()


@pytest.fixture
def model(trained, flatlab):
    """The trained network in float64, with its checkpoint and its data in the working folder."""
    Path("data").mkdir()
    rows = np.column_stack([LABELS, PIXELS.reshape(40, -1)]).astype(np.uint8)
    for name in ("data_batch_1.bin", "test_batch.bin"):
        rows.tofile(Path("data", name))
    torch.save(trained.state_dict(), "model.pt")
    return copy.deepcopy(trained).double()


@torch.no_grad()
def loss_after(model, shift):
    moved = {name: it + shift(it) for name, it in model.named_parameters()}
    return cross_entropy(torch.func.functional_call(model, moved, IMAGES), LABELS).item()


def test_perturbed_losses_follow_pytorchs_distribution(flatlab, model):
    def absolute(tensor, radius):
        return radius * torch.randn_like(tensor)

    def normalized(tensor, radius):
        noise = torch.randn_like(tensor)
        return radius * tensor.norm() * noise / noise.norm()

    before = Path("model.pt").read_bytes()
    found = flatlab(f"sharpness {MODEL} --samples 150 --radius 0.03")
    assert Path("model.pt").read_bytes() == before
    base = loss_after(model, torch.zeros_like)
    assert found["base_loss"] == pytest.approx(base, abs=1e-4)
    torch.manual_seed(1)
    for shift, unit in [(absolute, 1), (normalized, base)]:
        ours = found[shift.__name__]
        right, wrong = (
            [loss_after(model, lambda it, s=shift, r=radius: s(it, r)) for _ in range(150)]
            for radius in (0.03, 0.06)
        )
        assert stats.ks_2samp(ours["losses"], right).pvalue > 0.001
        assert stats.ks_2samp(ours["losses"], wrong).pvalue < 0.001, "the test should have power"
        assert ours["value"] == pytest.approx((max(ours["losses"]) - base) / unit, rel=1e-3)


def hessian_of(model):
    weights = list(model.parameters())
    loss = cross_entropy(model(IMAGES), LABELS)
    gradient = parameters_to_vector(torch.autograd.grad(loss, weights, create_graph=True))

    def times(vector):
        parts = torch.autograd.grad(gradient, weights, torch.tensor(vector), retain_graph=True)
        return torch.cat([it.flatten() for it in parts]).numpy()

    return LinearOperator((len(gradient), len(gradient)), times, dtype=float)


def test_the_tracked_curvature_is_that_of_pytorchs_training_mode(flatlab, model):
    found = flatlab(f"train --init {MODEL} --epochs 1 --lr 0.01 --curvature-every 1 --out run")
    model.load_state_dict(load_file("run/model.safetensors"))
    training, evaluation = (
        eigsh(hessian_of(copy.deepcopy(model).train(mode)), 1, which="LA", tol=1e-3)[0][0]
        for mode in (True, False)
    )
    assert found["top_eigenvalue"] == pytest.approx(training, rel=0.02)
    assert evaluation != pytest.approx(training, rel=0.2), "the test should have power"


@pytest.mark.parametrize("alpha", [1, 100, 0.01])
def test_the_hessian_is_that_of_pytorchs_double_backward(flatlab, model, alpha):
    for (block,) in (model.layer1, model.layer2, model.layer3):
        block.bn1.weight.data *= alpha
        block.bn1.bias.data *= alpha
        block.conv2.weight.data /= alpha
    torch.save(model.state_dict(), "model.pt")
    hessian, rng = hessian_of(model), np.random.default_rng(0)
    size = hessian.shape[0]
    least, top = eigsh(hessian, 2, which="BE", tol=1e-3, v0=rng.normal(size=size))[0]
    traces = [signs @ hessian.matvec(signs) for signs in rng.choice([-1.0, 1.0], (60, size))]

    found = flatlab(f"sharpness {MODEL} --measure hessian --iterations 150")["hessian"]
    assert found["converged"]
    assert found["top_eigenvalue"] == pytest.approx(top, rel=0.02)
    assert found["least_eigenvalue"] == pytest.approx(least, rel=0.05, abs=1e-3 * top)
    error = np.hypot(found["trace_error"], stats.sem(traces))
    assert abs(found["trace"] - np.mean(traces)) < 4 * error < np.mean(traces)


@torch.no_grad()
def test_bounds_use_pytorchs_norms(flatlab, model):
    def norm(convolution, batch_norm):
        gains = batch_norm.weight / (batch_norm.running_var + 1e-5).sqrt()
        return torch.linalg.matrix_norm(convolution.weight.flatten(1) * gains[:, None], 2)

    product = norm(model.conv1, model.bn1) * torch.linalg.matrix_norm(model.fc.weight, 2)
    for (block,) in (model.layer1, model.layer2, model.layer3):
        shortcut = norm(*block.downsample) if block.downsample else 1
        product *= shortcut + norm(block.conv1, block.bn1) * norm(block.conv2, block.bn2)
    prior = untrained(model.conv1.kernel_size[0])
    torch.save(prior.state_dict(), "prior.pt")
    moved = parameters_to_vector(model.parameters()) - parameters_to_vector(prior.parameters())

    found = flatlab(f"bounds {MODEL} --prior prior.pt --radius 0.02")
    assert found["kl"] == pytest.approx((moved @ moved).item() / (2 * 0.02**2), rel=1e-4)
    assert found["bounds"][0]["value"] == pytest.approx(product.item() / 40**0.5, rel=1e-3)
    assert found["bounds"][0]["vacuous"]


def test_a_terminal_sees_progress_with_the_time_left(model):
    screen, terminal = os.openpty()
    line = [BINARY, "sharpness", *MODEL.split(), "--measure", "surface"]
    with subprocess.Popen(line, stdout=terminal, stderr=terminal, env={"TERM": "xterm"}) as child:
        os.close(terminal)
        seen = b""
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while piece := os.read(screen, 4096):
                seen += piece
    assert child.returncode == 0
    assert re.search(r"surface .* \d+% \d+ \w+ left", seen.decode())


class PaddedShortcut(nn.Module):
    """He et al.'s option A: every other pixel, with zeros for the new channels."""

    def forward(self, x):
        return nn.functional.pad(x[:, :, ::2, ::2], [0] * 4 + [x.shape[1] // 2] * 2)


@pytest.mark.parametrize("shortcut", ["projection", "padded"])
def test_the_cifar_scripts_names_give_pytorchs_logits(flatlab, inputs, shortcut):
    torch.manual_seed(0)
    model = resnet("resnet20", 4, 100)
    if shortcut == "padded":
        model.layer2[0].downsample = model.layer3[0].downsample = PaddedShortcut()
    model(inputs)
    state = {
        name.replace("downsample", "shortcut").replace("fc.", "linear."): it
        for name, it in model.state_dict().items()
    }
    torch.save({"net": state}, "model.pth")
    flatlab("eval model.pth --device cpu --data data --save-logits logits.npy")
    np.testing.assert_allclose(np.load("logits.npy"), model.eval()(inputs).detach(), atol=1e-4)


def test_published_imagenet_weights_give_pytorchs_logits(flatlab, inputs):
    Path("timm.safetensors").symlink_to(
        hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    )
    model = torchvision.models.resnet18()
    model.load_state_dict(load_file("timm.safetensors"))
    given = "timm.safetensors --device cpu --data data"
    line = f"eval {given} --image-size 32 --save-logits logits.npy"
    assert "the misfit starts" in flatlab(line, status=2)["error"]
    assert flatlab(f"{line} --unchecked")["accuracy"] is None
    np.testing.assert_allclose(np.load("logits.npy"), model.eval()(inputs).detach(), atol=1e-3)
    for command in ("eval", "sharpness", "bounds", "rescale"):
        assert "has 1000 classes" in flatlab(f"{command} {given}", status=2)["error"]
