"""`sharpness`, against dense Hessians, closed forms and the trainer."""

import copy

import numpy as np
import pytest
import small_networks as nets
import torch
from pytest import approx
from safetensors.torch import load_file
from small_networks import batches, loss_function, make
from torch import nn
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

import flatlab
from flatlab import _core, sharpness
from flatlab.twin.resnet import resnet

WITH_RADIUS = ["absolute", "normalized", "adaptive", "worst-case"]
EVERY = [*WITH_RADIUS, "hessian", "slice", "surface", "flips"]


def normals(purpose, number, count):
    draws = np.frombuffer(_core.normals(0, purpose, number, 0, count), np.float32)
    return torch.tensor(draws).double()


def dense_hessian(loss, w):
    """By differences of gradients, which owe nothing to PyTorch's second derivatives."""

    def gradient(w):
        return torch.autograd.grad(loss(w), w)[0]

    steps = 1e-6 * torch.eye(len(w), dtype=float)
    return torch.stack([gradient(w + step) - gradient(w - step) for step in steps]) / 2e-6


@pytest.mark.parametrize(
    "network",
    [
        nets.mlp,
        nets.convolutional,
        nets.transformer,
        nets.recurrent,
        nets.pruned,
        nets.partly_frozen,
        nets.adapting,
    ],
)
def test_measures_equal_those_of_a_dense_hessian_whatever_the_batches(network):
    w, loss = loss_function(*make(network))
    dense = dense_hessian(loss, w)
    spectrum = torch.linalg.eigvalsh(dense)
    signs = [normals("TraceProbe", number, len(w)).sign() for number in range(20)]
    moved = [loss(w + 0.01 * normals("WeightNoise", it, len(w))).item() for it in range(20)]
    model, x, y = make(network)
    for size in (4, nets.COUNT):
        found = sharpness(model, batches(x, y, size), ["hessian", "absolute"], samples=20)
        assert (found["examples"], found["parameters"]) == (nets.COUNT, len(w))
        assert found["base_loss"] == approx(loss(w).item())
        assert found["absolute"]["losses"] == approx(moved)
        assert found["absolute"]["value"] == approx(max(moved) - loss(w).item())
        hessian = found["hessian"]
        assert hessian["converged"]
        assert hessian["top_eigenvalue"] == approx(spectrum[-1].item(), rel=1e-3)
        assert hessian["least_eigenvalue"] == approx(spectrum[0].item(), rel=1e-2)
        assert hessian["trace_samples"] == approx([(it @ dense @ it).item() for it in signs])
        assert abs(hessian["trace"] - dense.trace()) < 4 * hessian["trace_error"]


@pytest.mark.parametrize("network", [nets.mlp, nets.convolutional, nets.transformer])
def test_a_spectrum_is_that_of_a_dense_hessian(network):
    w, loss = loss_function(*make(network))
    dense = dense_hessian(loss, w)
    model, x, y = make(network)
    found = sharpness(model, batches(x, y), "spectrum", samples=20)["spectrum"]
    expected = torch.linalg.eigvalsh(dense)
    assert found["converged"]
    assert found["eigenvalues"] == approx(expected.flip(0)[:10].tolist(), rel=1e-2)
    signs = [normals("TraceProbe", number, len(w)).sign() for number in range(20)]
    assert found["trace"] == approx(np.mean([it @ dense @ it for it in signs]))
    assert sum(it["trace"] for it in found["layers"]) == approx(found["trace"])
    nodes, weights = (np.array(found["density"][key]) for key in ("eigenvalues", "weights"))
    assert weights.sum() == approx(1)
    assert expected[0] - 1e-6 <= nodes.min() and nodes.max() <= expected[-1] + 1e-6


def of_function(function, weights, measures, **settings):
    model = nn.ParameterList([torch.tensor(weights, dtype=float)])
    return sharpness(
        model,
        [torch.zeros(1)],
        measures,
        forward=lambda model, _: (model[0], None),
        loss=lambda w, _: function(w),
        **settings,
    )


def test_a_large_negative_eigenvalue_is_not_taken_for_the_top_one():
    spectrum = torch.cat([torch.linspace(-1, 1, 200), torch.tensor([-50, 3])]).double()
    found = of_function(lambda w: spectrum @ w**2 / 2, [1] * 202, "hessian")["hessian"]
    assert (found["least_eigenvalue"], found["top_eigenvalue"]) == approx((-50, 3), rel=1e-3)
    assert found["trace"] == approx(-47)


def test_a_linear_loss_has_no_curvature_and_is_worst_at_a_corner():
    found = of_function(lambda w: w.sum(), [3, -4], ["adaptive", "hessian"], radius=0.1)
    assert found["adaptive"]["value"] == approx(0.7)
    assert found["hessian"]["top_eigenvalue"] == found["hessian"]["trace"] == 0


def test_the_worst_case_is_that_of_a_slope_and_of_a_bowl():
    def worst(function, weights):
        return of_function(function, weights, "worst-case", radius=0.1)["worst-case"]["value"]

    assert worst(lambda w: 3 * w[0] - 4 * w[1], [1, 2]) == approx(0.5)
    curvatures = torch.tensor([1, 2, 9]).double()
    assert worst(lambda w: curvatures @ w**2 / 2, [0, 0, 0]) == approx(9 * 0.1**2 / 2, rel=1e-3)


def test_a_path_between_two_wells_crosses_their_barrier():
    end = nn.ParameterList([torch.tensor([1.0], dtype=float)])
    for to in (end, end.state_dict()):
        found = of_function(lambda w: (w**2 - 1) ** 2 + w / 4 + 1, [-1], "path", to=to, points=5)
        assert found["path"]["losses"] == approx([0.75, 1.4375, 2, 1.6875, 1.25])
        assert found["path"]["barrier"] == approx(1)
    with pytest.raises(TypeError, match="`to`"):
        of_function(torch.sum, [1], "path")


def test_a_path_moves_the_running_statistics_and_gives_them_back():
    model, x, y = make(nets.convolutional)
    end = copy.deepcopy(model)
    end.train()(3 * x + 1)
    before = copy.deepcopy(model.state_dict())
    found = sharpness(model, batches(x, y), "path", to=end, points=3)["path"]
    expected = cross_entropy(end.eval()(x), y).item()
    assert found["losses"][2] == approx(expected) != found["losses"][0]
    assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_normalized_draw_moves_a_tensor_by_the_radius_times_its_norm():
    centre = torch.tensor([3, -4])
    found = of_function(lambda w: 2 + (w - centre).norm(), [3, -4], "normalized", radius=0.1)
    assert found["normalized"]["losses"] == approx([2.5] * 50)
    assert found["normalized"]["value"] == approx(0.25)


def test_a_loss_that_overflows_is_marked_and_the_rest_is_kept():
    found = of_function(
        lambda w: w.square().exp(), [[1]], ["slice", "absolute"], span=100, radius=99
    )
    losses = found["slice"]["losses"]
    assert (losses[0], losses[10], losses[20]) == (None, approx(np.e), None)
    assert found["absolute"]["value"] is None
    assert "overflowed" in repr(found) and "<img" in found._repr_html_()


def test_every_measure_equals_the_trainers_on_the_same_resnet(command, tmp_path):
    pixels = np.random.default_rng(0).integers(160, size=(20, 3, 32, 32), dtype=np.uint8)
    labels = torch.arange(20) % 10
    pixels += np.random.default_rng(1).integers(96, size=(10, 3, 1, 1), dtype=np.uint8)[labels]
    (tmp_path / "data").mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        np.column_stack([labels, pixels.reshape(20, -1)]).astype("u1").tofile(f"data/{name}")
    line = "train --model resnet8 --width 4 --epochs 30 --lr 0.03 --data data --out run"
    command(*line.split(), "--device=cpu")
    line = "sharpness run --seed 3 --samples 5 --points 3 --span 0.3 --sweep 0.03 --device cpu"
    theirs = command(*line.split(), "--measure", ",".join(EVERY))

    model = resnet("resnet8", 4, 10)
    model.load_state_dict(load_file("run/model.safetensors"))
    images = torch.tensor(pixels / 255).float()
    std, mean = torch.std_mean(images, (0, 2, 3), correction=0, keepdim=True)
    loader = batches((images - mean) / std, labels, 16)
    ours = sharpness(model, loader, EVERY, seed=3, samples=5, points=3, span=0.3, sweep=[0.03])

    for key in ("split", "examples", "base_loss"):
        assert ours[key] == approx(theirs[key], rel=1e-4)
    pairs = [(name, ours[name], theirs[name]) for name in EVERY]
    pairs += [(name, ours["sweep"][1][name], theirs["sweep"][1][name]) for name in WITH_RADIUS]
    for name, mine, other in pairs:
        assert mine.keys() == other.keys()
        # The trainer's products are differences of gradients, and an ascent magnifies rounding.
        tolerance = 1e-2 if name in ("hessian", "adaptive", "worst-case") else 1e-3
        for key in mine.keys() - {"top_residual", "least_residual", "iterations"}:
            assert mine[key] == approx(other[key], rel=tolerance), (name, key)


def test_measures_go_from_a_run_to_a_comparison_and_a_page(tmp_path):
    model, x, y = make(nets.mlp)
    found, options = {}, {"samples": 3, "points": 3, "sweep": [0.1]}
    for seed, method in enumerate(["sgd", "sam"] * 2):
        model[0].weight.data *= 1.2
        result = sharpness(model, batches(x, y), [*EVERY, "spectrum"], **options)
        found[method, seed // 2] = result["absolute"]["value"], result["hessian"]["top_eigenvalue"]
        with flatlab.Run(f"runs/{seed}", method=method, seed=seed // 2) as run:
            run.log(epoch=0, test_accuracy=0.5 + seed**2 / 100)
            run.add(result)
    runs = flatlab.compare("runs", baseline="sgd")["runs"]
    assert len(runs) == 4
    for run in runs:
        shown = run["metrics"]["absolute_sharpness"], run["metrics"]["top_eigenvalue"]
        assert shown == approx(found[run["method"], run["seed"]])
        assert run["metrics"]["spectrum_top_eigenvalue"] == approx(shown[1], rel=1e-2)
    flatlab.report("runs", out="page.html")
    assert repr(result["slice"]["losses"][0])[:5] in (tmp_path / "page.html").read_text()
