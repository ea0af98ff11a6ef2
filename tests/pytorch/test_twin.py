"""The PyTorch twin itself: its loss, its fixture and its benchmark."""

import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from flatlab.twin.fsfp import fsfp_loss, probe
from make_fixture import SMALL, write_fixture


def test_the_loss_gives_the_values_computed_with_numpy():
    logits = torch.tensor([[2, 1.9, 0], [0, 1, 0.95], [1, 0, 3]], requires_grad=True)
    sigma = torch.tensor(
        [
            [[-0.1, 0.1, 0], [0, -0.1, 0.1], [0.1, 0, 0]],
            [[0.1, 0, -0.1], [0.2, 0.1, 0], [0, -0.1, -0.3]],
            [[0, 0.05, 0.1], [0.1, 0.1, 0], [0, 0, 0.2]],
        ]
    )
    labels = torch.tensor([0, 1, 2])
    assert probe(logits, sigma).flips.tolist() == [2, 0, 0]
    penalty = fsfp_loss(logits, labels, lambda_=1, sigma=sigma) - fsfp_loss(logits, labels, lambda_=0)
    penalty.backward()
    assert penalty.item() == pytest.approx(0.0865906, abs=1e-6)
    assert logits.grad[2].tolist() == pytest.approx([-0.0096357, -0.0035448, 0.0131805], abs=1e-6)


def test_the_committed_fixture_is_what_pytorch_computes(tmp_path):
    write_fixture(tmp_path, SMALL)
    committed = Path(__file__).parents[1] / "fixtures" / "parity"
    names = sorted(path.name for path in tmp_path.glob("*.safetensors"))
    assert names == sorted(path.name for path in committed.glob("*.safetensors"))
    for name in names:
        fresh, kept = load_file(tmp_path / name), load_file(committed / name)
        torch.testing.assert_close(fresh, kept, rtol=1e-5, atol=1e-10)


def test_bench_times_pytorch_in_the_same_run(flatlab):
    size = "--model resnet8 --batch-size 4 --steps 2"
    report = flatlab(f"bench --device cpu {size} --method fsfp,asam --pytorch {sys.executable}")
    assert torch.__version__ in report["pytorch"]
    for result in report["results"]:
        ratio = result["images_per_second"] / result["pytorch_images_per_second"]
        assert result["speed_relative_to_pytorch"] == pytest.approx(ratio)
