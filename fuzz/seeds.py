"""Writes small sound files into each fuzzer's corpus, for it to start from."""

import io
import json
import re
from pathlib import Path

import numpy as np
import safetensors.numpy

HERE = Path(__file__).parent
FIXTURES = HERE.parent / "tests" / "fixtures"


def arrays() -> list[bytes]:
    logits, labels = np.array([[0.5, -1.5], [2.25, 0.125]]), np.array([0, 1])
    files = [io.BytesIO() for _ in range(5)]
    np.save(files[0], logits)
    np.save(files[1], np.asfortranarray(logits.astype(">f2")))
    np.save(files[2], labels)
    np.savez(files[3], logits=logits, labels=labels)
    np.savez_compressed(files[4], logits=logits, sigma=logits[None])
    bundle = safetensors.numpy.save({"logits": logits, "labels": labels})
    return [bundle, *(it.getvalue() for it in files)]


def spellings(*texts: str) -> list[bytes]:
    european = [it.replace(",", ";").replace(".", ",").replace("\n", "\r\n") for it in texts]
    spaced = ["# A title\n\n" + it.replace(",", " ") for it in texts]
    return [it.encode() for it in [*texts, *european, *spaced]] + [texts[0].encode("utf-16")]


def pages() -> list[bytes]:
    html = (FIXTURES / "report-format-1.html").read_text()
    report = json.loads(re.findall(r'id="flatlab-report"[^>]*>(.*?)</script>', html)[0])
    saved = {it.stem: json.loads(it.read_text()) for it in FIXTURES.glob("dynamics-*-1/*.json")}
    dynamics = [
        {"orbits": [saved["orbit"]]},
        {"diagrams": [saved["bifurcation"]]},
        {"linear": [saved["linear"]]},
        {"series": saved["stability"]["series"]},
    ]
    reports = [report | {"runs": report["runs"][:count]} for count in (1, 3)]
    reports += [report | {"runs": [], "dynamics": it} for it in dynamics]
    return [json.dumps(it).encode() for it in reports]


SEEDS = {
    "logits": arrays() + spellings(",cat,dog,label\n0,0.5,-inf,0\n1,2.5,1e-3,1\nTotal,3.0,1.5,1\n"),
    "columns": arrays()
    + spellings(
        "epoch,run0,run1\n0,1.5,2.5\n1,0.7,1.25\n2,0.9,1.5\n3,0.4,0.8\n4,0.5,\n",
        "x0,x1,y\n0.5,1.5,1\n2.5,-0.5,0\n",
    ),
    "table": spellings(
        "model,method,seed,status,test_accuracy,train_accuracy,sharpness\n"
        "a,sgd,0,ok,61.5%,99%,2.5\na,sgd,1,ok,62.5%,98%,3.5\na,sam,0,ok,64%,99%,1.5\n"
        "a,sam,1,ok,66%,97%,NA\nb,fsfp,0,diverged,,,\nMean,,,,63%,98%,2.5\n",
        'method,acc\nsgd,1.5\nsgd,2.5\n"<script>",3.5\n"<script>",5.5\n',
    ),
    "page": pages(),
}

for target, seeds in SEEDS.items():
    corpus = HERE / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
