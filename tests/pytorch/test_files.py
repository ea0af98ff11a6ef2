"""Files cross between flatlab and the real torchvision, torch and pickle."""

import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file

from flatlab.twin.resnet import resnet


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_trained_model_loads_strictly_into_torchvision(flatlab, records, inputs, name):
    flatlab(f"train --device cpu --data data --model {name} --lr 0.001 --epochs 3 --out run")
    scores = flatlab("eval run --device cpu --save-logits logits.npy")

    model = torchvision.models.get_model(name, num_classes=100)
    model.conv1 = torch.nn.Conv2d(3, 64, 3, padding=1, bias=False)
    model.maxpool = torch.nn.Identity()
    model.load_state_dict(load_file("run/model.safetensors"), strict=True)
    logits = model.eval()(inputs).detach()

    assert logits.std(0).mean() > 0.003, "the logits should depend on the image"
    np.testing.assert_allclose(np.load("logits.npy"), logits, rtol=0, atol=1e-3)
    nll = torch.nn.functional.cross_entropy(logits, torch.tensor(records[:, 1]).long())
    assert scores["nll"] == pytest.approx(nll.item(), abs=1e-4)


WRAPPERS = {
    "plain": lambda state: state,
    "parallel": lambda state: {f"module.{name}": it for name, it in state.items()},
    "checkpoint": lambda state: {"state_dict": state, "epoch": 3, "rng": torch.get_rng_state()},
    "both": lambda state: {"net": WRAPPERS["parallel"](state), "acc": torch.tensor(0.5)},
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_pytorchs_checkpoints_give_pytorchs_logits(flatlab, inputs, wrapper):
    torch.manual_seed(0)
    model = resnet("resnet20", 4, 100).to(memory_format=torch.channels_last)
    model(inputs)
    torch.save(WRAPPERS[wrapper](model.state_dict()), "model.pth")
    flatlab("eval model.pth --device cpu --data data --save-logits logits.npy")
    np.testing.assert_allclose(np.load("logits.npy"), model.eval()(inputs).detach(), atol=1e-4)


def test_a_checkpoint_with_two_networks_names_both(flatlab, records):
    torch.save({key: resnet("resnet8", 2, 100).state_dict() for key in ("ema", "net")}, "two.pt")
    assert "`ema`, `net`" in flatlab("eval two.pt --data data", status=2)["error"]


def test_a_checkpoint_with_objects_that_cannot_be_read_says_what_to_save(flatlab, records):
    weights = resnet("resnet8", 2, 100).state_dict()
    torch.save({"net": weights, "history": defaultdict(list, loss=[1.0])}, "more.pt")
    assert "model.state_dict()" in flatlab("eval more.pt --data data", status=2)["error"]


def test_probing_a_model_says_how_to_get_its_logits(flatlab, records):
    torch.save(resnet("resnet8", 2, 100).state_dict(), "model.pt")
    for path in ("model.pt", "data"):
        assert "--save-logits" in flatlab(f"probe {path}", status=2)["error"]


def test_a_small_file_that_views_as_a_huge_tensor_is_refused(flatlab, records):
    torch.save({"conv1.weight": torch.zeros(1).half().expand(2**31 + 1)}, "view.pt")
    assert "limit is 8 GiB" in flatlab("eval view.pt --data data", status=2)["error"]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_cifar_pickled_again_by_python_3_reads_the_same(flatlab, records, protocol, order):
    batch = {"data": records[:, 2:].copy(order), "fine_labels": records[:, 1].tolist()}
    Path("python").mkdir()
    for name in ("train", "test"):
        Path("python", name).write_bytes(pickle.dumps(batch, protocol))
    assert flatlab("data info python")["digest"] == flatlab("data info data")["digest"]
