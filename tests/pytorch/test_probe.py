"""`probe` on files that NumPy, pandas and PyTorch really wrote, against SciPy."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from scipy import integrate, optimize, special, stats

# Eighths are exact in every float type, so each file holds the same numbers.
LOGITS = np.random.default_rng(0).integers(-24, 24, size=(40, 5)) / 8
LABELS = np.where(np.arange(40) % 3, LOGITS.argmax(1), np.arange(40) % 5)
FRAME = pd.DataFrame(LOGITS)
NAMED = FRAME.add_prefix("class ")


def as_safetensors(dtype):
    return lambda it: it.write(safetensors.torch.save({"z": torch.tensor(LOGITS).to(dtype)}))


WRITERS = {
    **{
        f"npy {dtype} {order}": lambda it, dtype=dtype, order=order: np.save(
            it, LOGITS.astype(dtype, order=order)
        )
        for dtype in ["<f2", ">f2", "<f4", ">f4", ">f8", "longdouble"]
        for order in "CF"
    },
    "npz": lambda it: np.savez(it, LOGITS),
    "npz compressed": lambda it: np.savez_compressed(it, other=LOGITS.T, logits=LOGITS),
    "safetensors f32": as_safetensors(torch.float32),
    "safetensors bf16": as_safetensors(torch.bfloat16),
    "savetxt": lambda it: np.savetxt(it, LOGITS, header="my logits"),
    "savetxt csv": lambda it: np.savetxt(it, LOGITS, delimiter=","),
    "pandas": FRAME.to_csv,
    "pandas without index": lambda it: FRAME.to_csv(it, index=False),
    "pandas german": lambda it: NAMED.to_csv(it, sep=";", decimal=",", encoding="utf-8-sig"),
    "pandas utf-16": lambda it: NAMED.to_csv(it, sep="\t", index=False, encoding="utf-16"),
    "pandas printed": lambda it: it.write(FRAME.to_string().encode()),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_writer_gives_the_same_probe(flatlab, kind):
    np.save("clean.npy", LOGITS)
    with open("logits", "wb") as file:
        WRITERS[kind](file)
    found, clean = (flatlab(f"probe {name}") | {"notes": None} for name in ("logits", "clean.npy"))
    assert found == clean


def test_algorithm_1_equals_numpys_on_given_draws(flatlab):
    sigma = np.random.default_rng(1).normal(0, 0.5, (7, *LOGITS.shape))
    np.save("logits.npy", LOGITS)
    np.save("sigma.npy", sigma)
    found = flatlab("probe logits.npy --sigma sigma.npy")
    flips = ((LOGITS + sigma).argmax(2) != LOGITS.argmax(1)).sum(1)
    correlations = abs((sigma[flips.argmin()] * special.softmax(LOGITS, 1)).mean(0))
    assert (found["flips"], found["selected_trial"]) == (flips.tolist(), flips.argmin())
    assert found["correlations"] == pytest.approx(correlations)
    assert found["r_flat"] == pytest.approx(correlations.max())


def test_flip_probabilities_equal_scipys_integral(flatlab):
    def stays(u, row):
        others = np.delete(row, row.argmax())
        return stats.norm.pdf(u) * stats.norm.cdf(u + (row.max() - others) / 0.7).prod()

    np.save("logits.npy", LOGITS)
    found = flatlab("probe logits.npy --noise 0.7")
    expected = [1 - integrate.quad(stays, -10, 10, args=(row,))[0] for row in LOGITS]
    assert found["flip_probabilities"] == pytest.approx(expected, abs=1e-7)
    assert found["expected_flips"] == pytest.approx(sum(expected), abs=1e-5)


def test_temperature_scaling_finds_scipys_least_loss(flatlab):
    def nll(temperature):
        return -special.log_softmax(LOGITS / temperature, 1)[np.arange(40), LABELS].mean()

    NAMED.assign(label=LABELS).to_csv("logits.csv")
    found = flatlab("probe logits.csv")
    best = optimize.minimize_scalar(nll, bounds=(0.01, 100))
    assert found["nll"] == pytest.approx(nll(1))
    assert found["accuracy"] == pytest.approx(np.mean(LOGITS.argmax(1) == LABELS))
    assert found["scaled"]["temperature"] == pytest.approx(best.x, rel=1e-3)
    assert found["scaled"]["nll"] == pytest.approx(best.fun)


def test_an_archive_that_would_inflate_past_the_limit_is_refused(flatlab):
    header = {"descr": "<f4", "fortran_order": False, "shape": (2_000_000, 1000)}
    with zipfile.ZipFile("big.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("logits.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(member, header)
            member.write(bytes(1 << 20))
        archive.getinfo("logits.npy").file_size = 8_000_000_128
    assert "limit" in flatlab("probe big.npz", status=2)["error"]


def test_row_numbers_and_labels_that_numpy_saved_as_floats_are_noticed(flatlab):
    np.savetxt("logits.txt", np.c_[np.arange(40), LOGITS, LABELS])
    assert "--label-column" in flatlab("probe logits.txt", status=2)["error"]
    found = flatlab("probe logits.txt --label-column 6")
    assert (found["classes"], found["accuracy"]) == (5, np.mean(LOGITS.argmax(1) == LABELS))
