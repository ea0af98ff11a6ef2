"""`sharpness` takes users' models, losses and loaders, and hands them back as they were."""

import copy
import random
import time
from collections import UserDict
from types import SimpleNamespace

import numpy as np
import pytest
import small_networks as nets
import torch
from pytest import approx
from small_networks import batches, make
from torch import nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import cross_entropy, mse_loss, one_hot
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

from flatlab import sharpness

MODEL, X, Y = make(nets.mlp)
LOADER = batches(X, Y)


def figures(model=MODEL, loader=LOADER, **options):
    measures = ["absolute", "adaptive", "hessian"]
    found = sharpness(model, loader, measures, samples=2, iterations=4, **options)
    curvature = [found["hessian"][key] for key in ("top_eigenvalue", "trace")]
    return [found["base_loss"], found["absolute"]["value"], found["adaptive"]["value"], *curvature]


@pytest.fixture(scope="module")
def plain():
    return approx(figures(loader=[(X, Y)]))


class Wrapper(nn.Module):
    def __init__(self, inner=MODEL):
        super().__init__()
        self.inner = inner


class OwnLoss(Wrapper):
    def forward(self, features=None, labels=None):
        logits = self.inner(features)
        return SimpleNamespace(loss=cross_entropy(logits, labels), logits=logits)


class TwoInputs(Wrapper):
    def forward(self, left, right):
        return {"logits": self.inner(torch.cat([left, right], 1))}


@pytest.mark.parametrize(
    ("model", "batch"),
    [
        (MODEL, lambda x, y: {"image": x, "label": y, "index": y, "path": ["a"] * len(y)}),
        (MODEL, lambda x, y: [x, y[:, None].int()]),
        (MODEL, lambda x, y: (x, one_hot(y, 3).double())),
        (OwnLoss(), lambda x, y: UserDict(features=x, labels=y)),
        (TwoInputs(), lambda x, y: (x.chunk(2, 1), y)),
        (TwoInputs(), lambda x, y: {"right": x[:, 2:], "left": x[:, :2], "target": y}),
    ],
)
def test_batches_of_the_usual_forms_give_the_same_figures(model, batch, plain):
    assert figures(model, [batch(x, y) for x, y in LOADER]) == plain


def test_any_other_batch_takes_a_forward_function(plain):
    loader = (SimpleNamespace(x=x, y=y) for x, y in LOADER)
    assert figures(loader=loader, forward=lambda model, it: (model(it.x), it.y)) == plain


def test_a_language_models_own_loss_counts_each_next_token_once():
    class Causal(Wrapper):
        def forward(self, input_ids, labels):
            logits = self.inner(input_ids)
            loss = cross_entropy(logits[:, :-1].transpose(1, 2), labels[:, 1:])
            return {"loss": loss, "logits": logits}

    inner, tokens, labels = make(nets.transformer)
    model = Causal(inner).eval()
    # The last batch has no next token at all.
    loader = [{"input_ids": x, "labels": y} for x, y in batches(tokens, labels, 5)]
    assert sharpness(model, loader, samples=1)["base_loss"] == approx(
        model(tokens, labels)["loss"].item()
    )


@pytest.mark.parametrize(
    ("loss", "targets", "divisor"),
    [
        (mse_loss, X[:, :3], 1),
        (lambda outputs, targets: (outputs - targets) ** 4, X[:, :3], 1),
        (nn.MSELoss(reduction="sum"), X[:, :3], nets.COUNT),
        (nn.CrossEntropyLoss(torch.tensor([1, 5, 0.1]).double()), Y, 1),
        (nn.CrossEntropyLoss(ignore_index=1, label_smoothing=0.1), Y, 1),
    ],
)
def test_another_loss_is_that_of_all_the_data_and_is_named(loss, targets, divisor):
    uneven = figures(loader=batches(X, targets), loss=loss)
    assert uneven == approx(figures(loader=[(X, targets)], loss=loss))
    assert uneven[0] == approx(
        loss(copy.deepcopy(MODEL).eval()(X), targets).mean().item() / divisor
    )
    found = sharpness(MODEL, [(X, targets)], loss=loss, samples=1)
    assert found["absolute"]["settings"]["loss"] == found["loss"] != "cross-entropy"


@pytest.mark.parametrize("generator", [None, torch.Generator()])
def test_a_loader_that_shuffles_gives_the_same_figures(generator, plain):
    before = (generator or torch.default_generator).get_state()
    loader = DataLoader(TensorDataset(X, Y), 4, shuffle=True, generator=generator)
    assert figures(loader=loader) == plain
    assert torch.equal((generator or torch.default_generator).get_state(), before)


def test_augmentation_is_drawn_once_from_the_seed_and_is_not_taken_for_sharpness():
    class Augmenting:
        def __iter__(self):
            for x, y in LOADER:
                yield x + torch.randn_like(x) + random.random() + np.random.rand(), y

    class Noisy(Wrapper):
        def forward(self, x):
            return self.inner(x.add_(torch.randn_like(x)))

    first, other, again = (sharpness(Noisy(), Augmenting(), radius=0, seed=it) for it in (1, 2, 1))
    assert first["absolute"]["losses"] == approx([first["base_loss"]] * 50, rel=1e-12)
    assert first == again and first["base_loss"] != other["base_loss"]


def test_max_batches_ends_an_endless_loader_and_the_count_stands_beside_each_figure():
    found = sharpness(MODEL, iter(lambda: LOADER[0], None), max_batches=2, samples=1)
    assert found["examples"] == found["absolute"]["examples"] == 8
    assert all(line.endswith(" 8") for line in repr(found).splitlines()[1:])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.DataParallel,
        torch.jit.script,
        lambda model: torch.compile(model, backend="aot_eager"),
        lambda model: Wrapping(torch.compile(model, backend="aot_eager")),
        lambda model: nets.Checkpointed(*model),
        lambda model: model.requires_grad_(False),
    ],
)
def test_a_wrapped_or_frozen_model_gives_the_same_figures(wrap, plain):
    assert figures(wrap(copy.deepcopy(MODEL))) == plain


class Wrapping(Wrapper):
    def forward(self, x):
        return self.inner(x)


def test_the_callers_modes_and_half_precision_weights_round_nothing():
    narrow, images, labels = make(nets.convolutional)
    narrow, images = narrow.bfloat16(), images.bfloat16()
    model, loader = copy.deepcopy(narrow).float(), [(images.float(), labels)]
    expected = figures(model, loader)
    assert figures(narrow, [(images, labels)]) == expected
    for mode in (torch.no_grad(), torch.inference_mode(), torch.autocast("cpu")):
        with mode:
            assert figures(model, loader) == expected


def test_tf32_is_off_while_it_measures():
    def switches():
        return torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32

    def loss(outputs, targets):
        seen.add((*switches(), torch.backends.cudnn.conv.fp32_precision))
        return cross_entropy(outputs, targets)

    seen = set()
    torch.set_float32_matmul_precision("high")
    try:
        figures(loss=loss)
        assert (seen, switches()) == ({("highest", False, "ieee")}, ("high", True))
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("calls_before_failure", [None, 0, 4, 10, 75, 85])
def test_the_model_is_left_exactly_as_it_was(calls_before_failure):
    model, x, y = make(nets.partly_frozen)
    model.head[1].eval()
    model.register_buffer("calls", torch.zeros(()), persistent=False)
    calls = []

    def meddle(module, *_):
        module.calls += 1
        module.cache = len(calls)
        calls.append(None)
        if len(calls) - 1 == calls_before_failure:
            raise KeyboardInterrupt

    cross_entropy(model(x), y).backward()
    model.register_forward_hook(meddle)

    def state():
        tensors = [*model.parameters(), *model.buffers()]
        facts = [(id(it), it.data_ptr(), it._version, it.requires_grad) for it in tensors]
        facts += [(it.training, sorted(vars(it))) for it in model.modules()]
        facts += [random.getstate(), np.random.get_state()[1].tolist(), torch.is_grad_enabled()]
        facts += [torch.backends.mha.get_fastpath_enabled(), torch.backends.cudnn.allow_tf32]
        values = [*tensors, *(it.grad for it in tensors), torch.get_rng_state()]
        return facts, [None if it is None else it.clone() for it in values]

    before = state()
    if calls_before_failure is None:
        figures(model, batches(x, y))
    else:
        with pytest.raises(KeyboardInterrupt):
            figures(model, batches(x, y))
    assert state()[0] == before[0]
    assert_close(state()[1], before[1], rtol=0, atol=0)


def test_a_long_call_shows_its_progress_and_the_time_left(capsys, monkeypatch):
    # Each reading of the clock finds it a second later.
    monkeypatch.setattr("tqdm.std.time", iter(range(int(time.time()), 2**40)).__next__)
    figures(progress=False)
    assert capsys.readouterr().err == ""
    figures()
    shown = capsys.readouterr().err
    assert all(word in shown for word in ("absolute:", "hessian: 100%", " left"))


def test_a_layer_without_second_derivatives_is_named_and_not_taken_for_flat():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        @once_differentiable
        def backward(ctx, gradient):
            return 2 * ctx.saved_tensors[0] * gradient

    def forward(model, batch):
        return Square.apply(model(batch[0])), batch[1]

    with pytest.raises(ValueError, match="SquareBackward has none"):
        sharpness(MODEL, LOADER, "hessian", forward=forward)
    assert sharpness(MODEL, LOADER, "adaptive", forward=forward)["adaptive"]["value"] > 0


def diverged():
    model = copy.deepcopy(MODEL)
    model[3].bias.data[0] = torch.nan
    return model


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model": MODEL.state_dict()}, "must be an nn.Module"),
        ({"model": nn.ReLU()}, "no floating-point parameters"),
        ({"model": nn.LazyLinear(3)}, "no values yet"),
        ({"model": diverged()}, "3.bias is not finite"),
        ({"loader": []}, "no batches"),
        ({"loader": TensorDataset(X, Y)}, "put it in a DataLoader"),
        ({"loader": (X, Y)}, "A loader of one batch"),
        ({"loader": [(X, Y + 1)]}, "a label is 3, but the model has 3 classes"),
        ({"loader": [(X, Y[:5])]}, r"shape \(5,\)"),
        ({"loader": [(X, X[:, :3])]}, "Give the loss"),
        ({"loader": [(X, Y * 0 - 100)]}, "every target"),
        ({"loader": [(X * torch.nan, Y)]}, "batch 0 is nan"),
        ({"loader": [{"a": X, "b": X, "label": Y}]}, "cannot tell which"),
        ({"loader": [(X, X[:, :3])], "loss": mse_loss, "measures": "flips"}, "a classifier"),
        ({"loss": nn.MSELoss}, "must be a function"),
        ({"loss": lambda *_: 1.0}, "must return a tensor"),
        ({"loss": lambda *_: torch.ones(()), "measures": "hessian"}, "no gradient"),
        ({"forward": lambda model, batch: model(batch[0])}, r"\(outputs, targets\)"),
        ({"measures": ["sharp"]}, "some of absolute"),
        ({"measures": "hessian", "sweep": [0.1]}, "a measure with a radius"),
        ({"sweep": True}, "list of radii"),
        ({"samples": 0}, "samples"),
        ({"samples": 1.5}, "samples"),
        ({"radius": -1}, "radius"),
        ({"radius": float("nan")}, "radius"),
        ({"points": 4}, "odd"),
        ({"seed": -1}, "seed"),
        ({"split": "val"}, "split"),
        ({"max_batches": 0}, "max_batches"),
    ],
)
def test_bad_input_is_named(changes, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        sharpness(**{"model": MODEL, "loader": LOADER} | changes)
