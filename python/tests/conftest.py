import json
import os
import subprocess

import pytest

import flatlab


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["RANK", "WORLD_SIZE"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def command():
    """The JSON of the binary that FLATLAB names, with an `error` if it refuses."""

    def run(*words):
        flag = "--format=json" if words[0] == "compare" else "--json"
        done = subprocess.run([os.environ["FLATLAB"], *words, flag], capture_output=True)
        return json.loads(done.stdout)

    return run


@pytest.fixture
def write():
    """Logs a finished run of two epochs, which ends at `accuracy`."""

    def run(method, seed, accuracy, settings=None, folder=None, found=None):
        folder = folder or f"runs/{method}-seed{seed}"
        with flatlab.Run(folder, method=method, seed=seed, settings=settings) as run:
            run.log(epoch=0, lr=0.1, train_accuracy=0.3, test_accuracy=0.99, seconds=2)
            run.log(epoch=1, lr=0.01, train_accuracy=0.9, test_accuracy=accuracy, seconds=4)
            if found:
                run.add(found)

    return run


@pytest.fixture
def study(write):
    accuracies = {"sgd": [0.60, 0.63, 0.58, 0.61], "sam": [0.62, 0.66, 0.59, 0.635]}
    for method, values in accuracies.items():
        for seed, value in enumerate(values):
            write(method, seed, value, {"rho": 0.05} if method == "sam" else None)
    return accuracies
