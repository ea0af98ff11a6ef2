"""Run folders with the shape of the FSFP paper's ResNet-18 study, and figures that are made up.

They stand in for weeks of training where only a page's size, speed or arithmetic is in question.
"""

import base64
import json
from pathlib import Path

import numpy as np

CLASSES, TEST_IMAGES, SAMPLED_ROWS, BINS, DRAWS = 100, 10_000, 256, 15, 50
CIFAR100_DIGEST = "229983d817ebe2537823325afe179d664ac50597c5cbf7b454c244cb1acb3dff"
SETTINGS: dict[str, object] = {
    "format": 1,
    "data": "cifar100",
    "data-digest": CIFAR100_DIGEST,
    "classes": CLASSES,
    "mean": [0.5, 0.5, 0.5],
    "std": [0.25, 0.25, 0.25],
    "model": "resnet18",
    "width": 64,
    "version": "0.1.0",
    "commit": "made-up",
    "device": "no device",
    "threads": 1,
}


def epoch_line(epoch: int, method: str, rng: np.random.Generator) -> str:
    names = ["train_loss", "train_accuracy", "test_accuracy", "test_nll", "test_ece"]
    names += ["flip_rate", "r_flat", "tie_share", "gradient_ratio"] * (method == "fsfp")
    rising = 0.8 * (epoch + 1) / (epoch + 20)
    figures = {
        name: (rising if "accuracy" in name else 0.9 - rising) + rng.uniform(0, 0.05)
        for name in names
    }
    return json.dumps({"epoch": epoch, "lr": 0.1, "seconds": rng.uniform(40, 50), **figures})


def predictions(rng: np.random.Generator) -> dict[str, object]:
    logits = rng.normal(0, 3, (SAMPLED_ROWS, CLASSES)).astype("<f4")
    bins = [
        {
            "low": index / BINS,
            "high": (index + 1) / BINS,
            "examples": int(rng.integers(600, 700)),
            "confidence": (index + rng.uniform(0.4, 0.6)) / BINS,
            "accuracy": (index + rng.uniform()) / (BINS + 2),
        }
        for index in range(BINS)
    ]
    values = base64.b64encode(logits.tobytes()).decode()
    sample = {"out_of": TEST_IMAGES, "classes": CLASSES, "values": values}
    return {"reliability": bins, "logits": sample}


def write_measures(run: Path, rng: np.random.Generator) -> list[dict[str, object]]:
    """Returns the variants, as `arm.json` lists them."""
    scores = {"examples": 50_000, "accuracy": rng.uniform(0.99, 1), "nll": 0.01, "ece": 0.01}
    settings = {"samples": DRAWS, "radius": 0.01, "seed": 0}
    variants: list[dict[str, object]] = []
    (run / "measures").mkdir()
    for measure in ["absolute", "normalized"]:
        rises = rng.lognormal(size=DRAWS)
        request = {"measure": measure, "split": "train", "settings": settings}
        taken = {
            "format": 1,
            **request,
            "model_digest": "made-up",
            "data_digest": CIFAR100_DIGEST,
            "own_data": True,
            "device": "no device",
            "scores": scores,
            "outcome": {"value": rises.max(), "losses": list(rises + 0.01)},
        }
        (run / "measures" / f"{measure}.json").write_text(json.dumps(taken))
        variants.append({**request, "examples": scores["examples"]})
    return variants


def write(folder: Path, lambdas: list[float], seeds: int = 5, epochs: int = 200) -> Path:
    """SGD, SAM, and FSFP at each of `lambdas`."""
    rng = np.random.default_rng(0)
    arms = [("sgd", 0.5), *(("fsfp", weight) for weight in lambdas), ("sam", 0.5)]
    for method, weight in arms:
        arm = f"fsfp-lambda={weight}" if method == "fsfp" and len(lambdas) > 1 else method
        for seed in range(seeds):
            run = folder / "runs" / f"{arm}-seed{seed}"
            run.mkdir(parents=True)
            own = {"method": method, "lambda": weight, "seed": seed, "epochs": epochs}
            lines = [f"{key} = {json.dumps(value)}" for key, value in (SETTINGS | own).items()]
            (run / "config.toml").write_text("\n".join(lines))
            lines = [epoch_line(epoch, method, rng) for epoch in range(epochs)]
            (run / "metrics.jsonl").write_text("\n".join(lines))
            (run / "predictions.json").write_text(json.dumps(predictions(rng)))
            place = {"format": 1, "arm": arm, "family": method, "error": None, "measuring": []}
            measured = {"measured": write_measures(run, rng)}
            (run / "arm.json").write_text(json.dumps(place | measured))
    return folder
