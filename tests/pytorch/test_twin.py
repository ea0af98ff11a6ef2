"""The PyTorch twin itself: its fixture and its benchmark."""

import sys
from pathlib import Path

import pytest
import torch
from make_fixture import SMALL, write_fixture
from safetensors.torch import load_file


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
