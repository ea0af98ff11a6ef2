"""The wide, pre-activation and transformer networks, and each setting of a recipe, against PyTorch.

Each planted fault is a run of PyTorch's that flatlab must be told apart from.
"""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy import stats
from streams import CUTOUT, MIXUP, probe_noise, uniforms
from torch import nn
from torch.nn.functional import cross_entropy, one_hot

from flatlab.twin.fsfp import fsfp_loss
from flatlab.twin.networks import network
from flatlab.twin.preact import Block
from flatlab.twin.vit import vit_tiny

WIDTHS = {"wrn16-2": 3, "wrn10-1": 4, "preact-resnet18": 3, "vit-tiny": 12}
USUAL = {"seed": 3, "epochs": 3, "batch-size": 4, "lr": 1e-3, "weight-decay": 0.5}
GIVEN = "--device cpu --data data"


def scrambled(name):
    """No tensor is constant, so that no two roles can be mixed up unseen."""
    torch.manual_seed(0)
    model = network(name, WIDTHS[name], 100)
    for key, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            tensor.normal_(0, tensor[0].numel() ** -0.5)
        elif key.endswith(("weight", "var")):
            tensor.uniform_(0.5, 1.0)
        elif tensor.ndim:
            tensor.uniform_(-0.2, 0.2)
    return model


def raw_shortcut(block, x):
    y = block.conv2(block.bn2(block.conv1(block.bn1(x).relu())).relu())
    return y + (block.get_submodule(block._projection)(x) if block._projection else x)


def planted(model, fault):
    model = copy.deepcopy(model).double()
    for module in model.modules():
        if fault == "raw shortcut" and isinstance(module, Block):
            module.forward = partial(raw_shortcut, module)
        elif fault == "tanh GELU" and isinstance(module, nn.GELU):
            module.approximate = "tanh"
        elif fault == "four heads" and isinstance(module, nn.MultiheadAttention):
            module.num_heads, module.head_dim = 4, module.embed_dim // 4
    return model


def optimiser_of(model, recipe, fault):
    name = recipe.get("optimizer", "sgd")
    given = {"lr": recipe["lr"], "weight_decay": recipe["weight-decay"]}
    if name == "adamw":
        kind = torch.optim.Adam if fault == "coupled decay" else torch.optim.AdamW
        return kind(model.parameters(), **given, betas=(0.8 if fault == "beta" else 0.9, 0.999))
    nesterov = name == "nesterov" and fault != "heavy ball"
    return torch.optim.SGD(model.parameters(), **given, momentum=0.9, nesterov=nesterov)


def rate(recipe, step, steps, fault):
    warmup, epoch = recipe.get("warmup", 0), step // steps
    if epoch < warmup:
        return (epoch + 1) / warmup if fault == "warm-up by epoch" else (step + 1) / steps / warmup
    return (1 + np.cos(np.pi * (epoch - warmup) / (recipe["epochs"] - warmup))) / 2


def augmented(images, labels, recipe, epoch, step, rows, fault):
    images, targets = images[rows].clone(), one_hot(labels[rows], 100).double()
    if size := recipe.get("cutout"):
        draws = uniforms(recipe["seed"], CUTOUT, 0 if fault == "one square" else epoch, 8).T[rows]
        for image, (top, left) in zip(images, (draws * 32).astype(int) - size // 2, strict=True):
            image[:, max(top, 0) : top + size, max(left, 0) : left + size] = 0
    if alpha := recipe.get("mixup"):
        share = stats.beta.ppf(uniforms(recipe["seed"], MIXUP, step, 1)[0, 0], alpha, alpha)
        images = images.lerp(images.roll(1, 0), share)
        targets = targets.lerp(targets.roll(1, 0), 0 if fault == "own labels" else share)
    return images, targets


def gradient_of(model, images, targets, recipe, step, fault):
    """With the loss, and the running statistics after one pass."""
    smoothing = 0 if fault == "no smoothing" else recipe.get("label-smoothing", 0)

    def passed(model):
        logits = model(images)
        fit = loss = cross_entropy(logits, targets, label_smoothing=smoothing)
        if recipe.get("method") == "fsfp":
            sigma = 0.7 * torch.tensor(probe_noise(recipe["seed"], step, (20, *logits.shape)))
            any_labels = targets.argmax(1)
            loss = fit + fsfp_loss(logits, any_labels, lambda_=30, sigma=sigma)
            loss = loss - cross_entropy(logits, any_labels)
        return fit.item(), torch.autograd.grad(loss, list(model.parameters()))

    model = copy.deepcopy(model)
    loss, gradient = passed(model)
    buffers = [it.clone() for it in model.buffers()]
    if recipe.get("method") == "sam":
        norm = torch.cat([it.flatten() for it in gradient]).norm()
        for weight, part in zip(model.parameters(), gradient, strict=True):
            weight.data += 0.05 * part / norm
        _, gradient = passed(model)
    return [torch.tensor(loss), *gradient, *buffers]


def trained(model, images, labels, recipe, fault):
    """The state dict at the end, and the last epoch's loss."""
    model, size = planted(model, fault).train(), recipe["batch-size"]
    optimiser, steps = optimiser_of(model, recipe, fault), len(images) // size
    part = size if fault == "whole batch" else recipe.get("sam-batch", size)
    losses = []
    for step in range(recipe["epochs"] * steps):
        rows = slice(step % steps * size, (step % steps + 1) * size)
        batch = augmented(images.double(), labels, recipe, step // steps, step, rows, fault)
        parts = zip(*(it.split(part) for it in batch), strict=True)
        found = [gradient_of(model, *it, recipe, step, fault) for it in parts]
        loss, *means = (sum(it) / len(found) for it in zip(*found, strict=True))
        losses.append(loss.item())
        for weight in model.parameters():
            weight.grad = means.pop(0)
        for buffer in model.buffers():
            buffer.copy_(means.pop(0))
        if "clip-norm" in recipe and fault != "no clipping":
            nn.utils.clip_grad_norm_(model.parameters(), recipe["clip-norm"])
        optimiser.param_groups[0]["lr"] = recipe["lr"] * rate(recipe, step, steps, fault)
        optimiser.step()
    return model.state_dict(), np.mean(losses[-steps:])


def update(state, start, key):
    """Softmax ignores the keys' bias, so its gradient is rounding, which Adam would blow up."""
    change = (state[key] - start[key]).flatten()
    return change.view(3, -1)[::2].flatten() if key.endswith("in_proj_bias") else change


def distance(ours, theirs, start):
    """The worse of the weights' and the statistics' relative errors, in their updates."""
    errors = []
    for is_statistic in {"running" in key for key in start}:
        keys = [key for key, it in start.items() if it.ndim and ("running" in key) == is_statistic]
        a, b = (torch.cat([update(it, start, key) for key in keys]) for it in (ours, theirs))
        errors.append(((a - b).norm() / b.norm()).item())
    return max(errors)


EVERYTHING = {"warmup": 1, "cutout": 9, "mixup": 0.4, "label-smoothing": 0.2, "clip-norm": 2}
FSFP = {"method": "fsfp", "lambda": 30, "noise": 0.7}
CASES = [
    ("wrn16-2", {}, ["raw shortcut"]),
    ("wrn10-1", {"optimizer": "nesterov"}, ["heavy ball", "raw shortcut"]),
    ("preact-resnet18", {"method": "sam"}, ["raw shortcut"]),
    ("vit-tiny", {}, ["four heads"]),
    ("vit-tiny", {"optimizer": "adamw", "method": "sam"}, ["coupled decay", "beta", "four heads"]),
    ("wrn10-1", {"optimizer": "adamw", "lr": 1e-4}, ["coupled decay", "beta"]),
    ("wrn10-1", {"warmup": 2}, ["warm-up by epoch"]),
    ("wrn10-1", {"cutout": 16}, ["one square"]),
    ("wrn10-1", {"mixup": 1.0}, ["own labels"]),
    ("wrn10-1", {"label-smoothing": 0.2}, ["no smoothing"]),
    ("wrn10-1", {"clip-norm": 0.3}, ["no clipping"]),
    ("wrn10-1", {"method": "sam", "sam-batch": 2}, ["whole batch"]),
    ("wrn16-2", EVERYTHING | FSFP, ["own labels", "no smoothing"]),
    ("vit-tiny", EVERYTHING | {"method": "sam", "sam-batch": 2}, ["whole batch", "one square"]),
]
TOLERANCE = 1e-3


@pytest.mark.parametrize(("name", "settings", "faults"), CASES, ids=str)
def test_updates_are_pytorchs_and_no_planted_faults(
    flatlab, records, inputs, name, settings, faults
):
    model, recipe, labels = scrambled(name), USUAL | settings, torch.tensor(records[:, 1]).long()
    start = model.state_dict()
    torch.save(start, "start.pt")
    flags = " ".join(f"--{key} {value}" for key, value in recipe.items())
    last = flatlab(f"train {GIVEN} --init start.pt --unchecked --no-shuffle {flags} --out run")
    ours = load_file("run/model.safetensors")
    theirs, loss = trained(model, inputs, labels, recipe, "")
    print(f"off by {distance(ours, theirs, start):.1e}")
    assert distance(ours, theirs, start) < TOLERANCE
    assert last["train_loss"] == pytest.approx(loss, rel=1e-4)
    for fault in faults:
        wrong, _ = trained(model, inputs, labels, recipe, fault)
        assert distance(ours, wrong, start) > 2 * TOLERANCE, f"{fault} would pass"


@pytest.mark.parametrize("name", WIDTHS)
def test_weights_cross_both_ways_with_their_logits(flatlab, inputs, name):
    fault = "tanh GELU" if name == "vit-tiny" else "raw shortcut"
    model = scrambled(name).eval()
    torch.save({"net": nn.DataParallel(model).state_dict()}, "theirs.pt")
    flatlab(f"eval theirs.pt {GIVEN} --unchecked --save-logits theirs.npy")
    right, wrong = (planted(model, it)(inputs.double()).detach() for it in ("", fault))
    np.testing.assert_allclose(np.load("theirs.npy"), right, atol=1e-5)
    assert (right - wrong).abs().max() > 5e-5, "the test should have power"

    flatlab(f"train {GIVEN} --model {name} --width {WIDTHS[name]} --epochs 9 --lr 0.03 --out run")
    model.load_state_dict(load_file("run/model.safetensors"), strict=True)
    flatlab("eval run --device cpu --save-logits ours.npy")
    assert np.load("ours.npy").std(0).max() > 0.01
    np.testing.assert_allclose(np.load("ours.npy"), model(inputs).detach(), atol=1e-4)


@pytest.mark.parametrize("name", ["wrn10-1", "preact-resnet18"])
def test_the_reading_of_a_bare_state_dict_is_found_from_its_statistics(flatlab, name):
    data = "--device cpu --data fashion"
    stated = "--mean 0.5 --std 0.5 --activation gelu"
    flatlab(f"train {data} --model {name} --width 4 --epochs 4 --lr 0.01 {stated} --out run")
    torch.save(load_file("run/model.safetensors"), "bare.pt")
    found = flatlab(f"eval bare.pt {data}")
    assert found["reading"]["basis"] == "statistics"
    assert found["nll"] == flatlab("eval run --device cpu")["nll"]


def test_a_pre_activation_resnet_may_lack_its_last_batch_norm(flatlab, inputs):
    model = scrambled("preact-resnet18").eval()
    model.bn = model.relu = nn.Identity()
    torch.save(model.state_dict(), "model.pt")
    found = flatlab(f"eval model.pt {GIVEN} --unchecked --save-logits logits.npy")
    assert "no last batch norm" in found["reading"]["model"]
    np.testing.assert_allclose(np.load("logits.npy"), model(inputs).detach(), atol=1e-5)


def test_a_transformer_starts_as_torchvisions_does(flatlab, records):
    flatlab(f"train {GIVEN} --model vit-tiny --epochs 1 --lr 1e-30 --out run")
    ours, theirs = load_file("run/model.safetensors"), vit_tiny(192, 100).state_dict()
    assert {key: it.shape for key, it in ours.items()} == {k: it.shape for k, it in theirs.items()}
    for key, tensor in theirs.items():
        for power in (2, 4):
            found, expected = (
                it.double().pow(power).mean() ** (1 / power) for it in (ours[key], tensor)
            )
            error = 5 / tensor.numel() ** 0.5
            assert found == pytest.approx(expected, rel=error, abs=1e-20), key


def test_a_transformer_with_other_heads_is_noticed_by_its_loss(flatlab, tmp_path):
    torch.manual_seed(0)
    pixels, labels = torch.randint(256, (40, 3, 32, 32), dtype=torch.uint8), torch.arange(40) % 10
    np.savez("data.npz", x_train=pixels, y_train=labels, x_test=pixels, y_test=labels)
    model, images = vit_tiny(12, 10, heads=1), (pixels / 255 - 0.5) / 0.25
    # Sharp attention, which depends on the heads.
    for layer in model.encoder.layers:
        layer.self_attention.in_proj_weight.data *= 2
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(100):
        optimiser.zero_grad()
        cross_entropy(model(images), labels).backward()
        optimiser.step()
    torch.save(model.state_dict(), "model.pt")
    line = "eval model.pt --device cpu --data data.npz --mean 0.5 --std 0.25"
    assert "with --heads 1" in flatlab(line, status=2)["error"]
    found = flatlab(f"{line} --heads 1")
    assert found["nll"] == pytest.approx(cross_entropy(model(images), labels).item(), abs=1e-3)
