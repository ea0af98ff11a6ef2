"""These tests run the binary that the FLATLAB variable names, in a scratch folder."""

import json
import subprocess

import numpy as np
import pytest
import torch
from product import BINARY


@pytest.fixture
def flatlab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        done = subprocess.run(
            [BINARY, *line.split(), "--json"], capture_output=True, text=True, timeout=300
        )
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def records(tmp_path):
    """Eight random records in CIFAR-100's binary layout, as both splits of `data`."""
    rows = np.random.default_rng(0).integers(256, size=(8, 3074), dtype=np.uint8)
    rows[:, 1] %= 100
    (tmp_path / "data").mkdir()
    for name in ("train.bin", "test.bin"):
        rows.tofile(tmp_path / "data" / name)
    return rows


@pytest.fixture
def inputs(records):
    images = torch.tensor(records[:, 2:] / 255).reshape(-1, 3, 32, 32)
    std, mean = torch.std_mean(images, (0, 2, 3), correction=0, keepdim=True)
    return ((images - mean) / std).float()
