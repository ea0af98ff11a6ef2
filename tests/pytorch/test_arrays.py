"""Images and labels as NumPy saves them must give the same data as CIFAR's own files."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

RNG = np.random.default_rng(0)
IMAGES = RNG.integers(256, size=(30, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(30) % 10
SPLITS = [(IMAGES[:20], LABELS[:20]), (IMAGES[20:], LABELS[20:])]


@pytest.fixture
def digest(flatlab):
    Path("cifar").mkdir()
    for name, (images, labels) in zip(("data_batch_1", "test_batch"), SPLITS, strict=True):
        planes = images.transpose(0, 3, 1, 2).reshape(len(labels), -1)
        np.column_stack([labels, planes]).astype(np.uint8).tofile(f"cifar/{name}.bin")
    return flatlab("data info cifar")["digest"]


def same(array):
    return array


FORMS = {
    "as CIFAR-C": (same, lambda y: y.astype(np.uint8)),
    "channels first": (lambda x: x.transpose(0, 3, 1, 2).copy(), lambda y: y[:, None]),
    "transposed in place": (np.asfortranarray, lambda y: y.astype(">i4")),
    "from 0 to 1": (lambda x: (x / 255).astype(np.float16), lambda y: y.astype(float)),
    "floats to 255": (lambda x: x.astype(np.float32), lambda y: np.eye(10)[y]),
    "with alpha": (lambda x: np.concatenate([x, x[..., :1]], 3), same),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_type_gives_the_same_images(flatlab, digest, form):
    arrays = [change(it) for split in SPLITS for change, it in zip(FORMS[form], split, strict=True)]
    np.savez_compressed(
        "a.npz", **dict(zip(["x_train", "y_train", "x_test", "y_test"], arrays, strict=True))
    )
    assert flatlab("data info a.npz")["digest"] == digest


@pytest.mark.parametrize(
    "names",
    [
        "train_images train_labels test_images test_labels",
        "X_Train Y_Train X_Test Y_Test",
        "trainX trainY testX testY",
        "training-data training-targets testing-data testing-targets",
        "train train_labels test test_labels",
    ],
)
def test_any_common_names_pair_in_a_folder_and_in_one_file(flatlab, digest, names):
    arrays = dict(zip(names.split(), [it for split in SPLITS for it in split], strict=True))
    Path("folder").mkdir()
    for name, array in arrays.items():
        np.save(f"folder/{name}.npy", array)
    np.savez("one.npz", **arrays, val_images=IMAGES[:3], val_labels=LABELS[:3], names=["a", "b"])
    assert {flatlab(f"data info {it}")["digest"] for it in ("folder", "one.npz")} == {digest}


def test_a_file_for_each_split_pairs_within_each(flatlab, digest):
    Path("folder").mkdir()
    np.savez("folder/cifar102_train.npz", images=SPLITS[0][0], labels=SPLITS[0][1])
    np.savez("folder/cifar102_test.npz", *SPLITS[1])
    assert flatlab("data info folder")["digest"] == digest


def test_grey_images_of_another_size_train(flatlab):
    grey = IMAGES[:, :28, :28, 0]
    np.savez("grey.npz", x_train=grey, y_train=LABELS, x_test=grey[..., None], y_test=LABELS)
    assert flatlab("data info grey.npz")["mean"] == pytest.approx([grey.mean() / 255] * 3)
    line = "train --device cpu --data grey.npz --model resnet8 --width 2 --epochs 1 --out run"
    assert flatlab(line)["test_nll"] == flatlab("eval run --device cpu --split train")["nll"]


def test_cifar_c_and_cifar_10_1_are_test_splits_as_they_come(flatlab, digest):
    own = flatlab("train --device cpu --data cifar --model resnet8 --width 2 --epochs 9 --out run")
    (images, labels), fogs = SPLITS[1], RNG.integers(256, size=(40, 32, 32, 3), dtype=np.uint8)
    for folder in ("CIFAR-10-C", "new"):
        Path(folder).mkdir()
    np.save("CIFAR-10-C/fog.npy", np.concatenate([fogs[:10], images, fogs[10:]]))
    np.save("CIFAR-10-C/snow.npy", np.tile(images, (5, 1, 1, 1)))
    np.save("CIFAR-10-C/labels.npy", np.tile(labels, 5).astype(np.uint8))
    for version, order in [("v4", labels[::-1]), ("v6", labels)]:
        np.save(f"new/cifar10.1_{version}_data.npy", images)
        np.save(f"new/cifar10.1_{version}_labels.npy", order)

    def score(data, status=0):
        return flatlab(f"eval run --device cpu --data {data}", status)

    for data in [
        "CIFAR-10-C/fog.npy --severity 2",
        "CIFAR-10-C/snow.npy",
        "new/cifar10.1_v6_data.npy",
    ]:
        assert score(data)["nll"] == pytest.approx(own["test_nll"], rel=1e-6)
    for data in ["CIFAR-10-C/fog.npy", "new/cifar10.1_v4_data.npy"]:
        assert score(data)["nll"] != pytest.approx(own["test_nll"], rel=1e-4)
    assert score("CIFAR-10-C/fog.npy")["data_reading"]["arrays"] == "fog.npy labelled by labels.npy"
    for data, cause in {
        "CIFAR-10-C": "several sets of images: fog.npy",
        "CIFAR-10-C/fog.npy --split train": "no training split",
        "CIFAR-10-C/labels.npy": "holds no images",
        "new/cifar10.1_v6_data.npy --severity 1": "labels repeat 5 times",
    }.items():
        assert cause in score(data, status=2)["error"]
    for command in ["train --out other", "sharpness run", "bounds run", "rescale run"]:
        refusal = flatlab(f"{command} --device cpu --data CIFAR-10-C/fog.npy", status=2)
        assert "no training split" in refusal["error"]


def test_shifted_images_never_lend_a_weights_file_their_own_normalisation(flatlab, digest):
    flatlab("train --device cpu --data cifar --model resnet8 --width 2 --epochs 1 --out run")
    torch.save(load_file("run/model.safetensors"), "bare.pt")
    np.savez("contrast.npz", IMAGES // 4, LABELS)
    line = "--device cpu --data contrast.npz --unchecked"
    assert "Give --mean and --std" in flatlab(f"eval bare.pt {line}", status=2)["error"]
    own = flatlab("data info cifar")
    stated = " ".join(f"--{it} {','.join(map(str, own[it]))}" for it in ("mean", "std"))
    assert flatlab(f"eval bare.pt {line} {stated}")["nll"] == flatlab(f"eval run {line}")["nll"]


def test_a_limit_on_cifar_c_does_not_pick_the_mildest_images_unasked(flatlab, digest):
    flatlab("train --device cpu --data cifar --model resnet8 --width 2 --epochs 1 --out run")
    np.savez("fog.npz", np.zeros((50_000, 8, 8), np.uint8), np.arange(50_000) % 10)
    line = "eval run --device cpu --data fog.npz --test-limit 10"
    assert "only the mildest" in flatlab(line, status=2)["error"]
    assert flatlab(f"{line} --severity 5")["examples"] == 10


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": IMAGES}, "has no labels"),
        ({"x": IMAGES, "y": LABELS[:9]}, "30 images, but `y` in a.npz has 9 labels"),
        ({"x": IMAGES, "y": LABELS, "labels": LABELS}, "could be the labels"),
        ({"x": IMAGES / 128 - 1, "y": LABELS}, "before any normalisation"),
        ({"x": IMAGES / 64, "y": LABELS}, "before any normalisation"),
        ({"x": np.where(IMAGES, IMAGES, np.nan), "y": LABELS}, "run from -inf"),
        ({"x": IMAGES[:, :20], "y": LABELS}, "must be square"),
        ({"x": IMAGES[..., :2], "y": LABELS}, "its shape is [30, 32, 32, 2]"),
        ({"x": IMAGES.reshape(30, -1), "y": LABELS}, "holds no images"),
        ({"x": IMAGES[:0], "y": LABELS[:0]}, "is empty"),
        ({"x": IMAGES, "y": LABELS - 1}, "image 0 has label -1"),
        ({"x": IMAGES, "y": LABELS / 2}, "image 1 has label 0.5"),
        ({"x": IMAGES, "y": np.ones((30, 10))}, "not one-hot"),
        ({"x": IMAGES, "y": np.zeros((30, 100_001), np.uint8)}, "the limit is 100000 classes"),
        ({"x": IMAGES, "y": LABELS * 0}, "at least 2 classes"),
        ({"x": IMAGES, "y": LABELS.astype(str)}, "has no labels"),
    ],
)
def test_arrays_that_are_no_data_set_are_refused_by_name(flatlab, arrays, cause):
    np.savez("a.npz", **arrays)
    assert cause in flatlab("data info a.npz", status=2)["error"]


def test_a_file_that_is_cut_off_is_refused(flatlab):
    np.savez("a.npz", IMAGES, LABELS)
    np.save("images.npy", IMAGES)
    np.save("labels.npy", LABELS)
    for name in ("a.npz", "images.npy"):
        whole = Path(name).read_bytes()
        for length in (0, 5, 100, len(whole) - 1):
            Path(name).write_bytes(whole[:length])
            assert name in flatlab(f"data info {name}", status=2)["error"]
