"""Writes small sound files into each fuzzer's corpus, for it to start from."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch

HERE = Path(__file__).parent
FIXTURES = HERE.parent / "tests" / "fixtures"
PRESETS = HERE.parent / "trainer" / "presets"
RUN = FIXTURES / "study-format-1" / "runs" / "sgd-seed0"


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


def workbooks() -> list[bytes]:
    """An .xlsx and an .ods file, as `src/workbook.rs` takes them apart."""
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="a" Type="{}" Target="{}"/></Relationships>'
    xlsx = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": link.format(f"{kind}/officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": link.format(f"{kind}/worksheet", "worksheets/a.xml"),
        "xl/workbook.xml": '<workbook><sheets><sheet name="a" r:id="a"/></sheets></workbook>',
        "xl/sharedStrings.xml": '<sst uniqueCount="1"><si><t>sgd</t></si></sst>',
        "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>',
        "xl/worksheets/a.xml": '<worksheet><dimension ref="A1:B2"/><sheetData><row r="1">'
        '<c r="A1" t="s"><v>0</v></c><c t="inlineStr"><is><t>sam</t></is></c></row>'
        '<row><c><v>0.5</v></c><c r="B2"><f>1</f><v>1.5</v></c></row>'
        '<row r="4"><c t="e"><v>#N/A</v></c><c s="1"><v>2</v></c></row></sheetData></worksheet>',
    }
    ods = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<a/>",
        "content.xml": '<table:table table:name="a"><table:table-row>'
        '<table:table-cell office:value-type="string"><text:p>a<text:s text:c="2"/></text:p>'
        "<office:annotation>b</office:annotation></table:table-cell></table:table-row>"
        '<table:table-row table:number-rows-repeated="2">'
        '<table:table-cell table:number-columns-repeated="2" office:value="1.5"/>'
        "</table:table-row></table:table>",
    }
    return ["\0".join(text for part in it.items() for text in part).encode() for it in (xlsx, ods)]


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


def folders() -> list[bytes]:
    """Studies of up to two runs, as `src/folder.rs` takes them apart."""

    def joined(study: str, runs: list[Path], measures: list[Path]) -> bytes:
        manifest = FIXTURES / study / "study.json"
        plan = json.loads(manifest.read_text()) if study else None
        for entry, name in zip(plan["runs"] if plan else [], "ab", strict=False):
            entry["run"] = name
        files = [runs[0] / it for it in ("config.toml", "metrics.jsonl", "arm.json")]
        files += [*measures, runs[0] / "predictions.json", runs[0] / "diverged.json"]
        files += [runs[1] / it for it in ("config.toml", "metrics.jsonl", "arm.json")]
        contents = [it.read_bytes() if it.exists() else b"" for it in files]
        return b"\0".join([json.dumps(plan).encode() if plan else b"", *contents])

    measures = sorted((RUN / "measures").iterdir())
    endings = sorted((FIXTURES / "endings-format-1").iterdir())
    leaving_out = sorted((FIXTURES / "dynamics-format-1" / "study" / "runs").iterdir())
    return [
        *(joined("study-format-1", [RUN, endings[1]], [measures[0], it]) for it in measures[1:]),
        joined("dynamics-format-1/study", leaving_out, measures[:2]),
        joined("", endings, measures[:2]),
        joined("", endings[::-1], measures[:2]),
    ]


def state_dicts() -> list[dict[str, torch.Tensor]]:
    plain = safetensors.torch.load_file(RUN / "model.safetensors")
    return [plain, {f"module.{name}": tensor.half() for name, tensor in plain.items()}]


def pytorch_files() -> list[bytes]:
    plain, wrapped = state_dicts()
    view = {"conv1.weight": torch.arange(12.0).reshape(3, 4).t()[1:]}
    files = [io.BytesIO() for _ in range(4)]
    torch.save(plain, files[0])
    torch.save({"epoch": 3, "state_dict": wrapped}, files[1], _use_new_zipfile_serialization=False)
    torch.save(view, files[2])
    torch.save(view, files[3], _use_new_zipfile_serialization=False)
    beside = {"temperature": torch.ones(1), "optimizer.state.0.step": torch.ones(1)}
    return [it.getvalue() for it in files] + [
        (RUN / "model.safetensors").read_bytes(),
        safetensors.torch.save(wrapped | beside),
    ]


def cifar_batches() -> list[bytes]:
    image = np.arange(3072).astype(np.uint8)
    images = np.stack([image, image])
    batches = [
        {b"labels": [3], b"data": images[:1]},
        {"fine_labels": [42, 7], "data": np.asfortranarray(images)},
    ]
    pickles = [pickle.dumps(it, protocol) for it in batches for protocol in (2, 4, 5)]
    return [b"\3" + image.tobytes(), b"\3\52" + image.tobytes(), *pickles]


SEEDS = {
    "logits": arrays()
    + spellings(
        ",cat,dog,label\n0,0.5,-inf,0\n1,2.5,1e-3,1\nTotal,3.0,1.5,1\n",
        "id,logit,prob,label\nb,0.5,0.62,-100\na,-1.5,0.18,0\n",
        "id,p0,p1,label\nb,0.25,0.75,dog\na,0.5,0.5,cat\n",
    ),
    "columns": arrays()
    + spellings(
        "epoch,run0,run1\n0,1.5,2.5\n1,0.7,1.25\n2,0.9,1.5\n3,0.4,0.8\n4,0.5,\n",
        "run,step,lr,val_loss\na,0,0.1,1.5\nb,0,0.1,2.5\na,1,,\nb,1,0.1,0.5\n",
        "x0,x1,y\n0.5,1.5,1\n2.5,-0.5,0\n",
    ),
    "table": spellings(
        "model,method,seed,status,test_accuracy,train_accuracy,sharpness\n"
        "a,sgd,0,ok,61.5%,99%,2.5\na,sgd,1,ok,62.5%,98%,3.5\na,sam,0,ok,64%,99%,1.5\n"
        "a,sam,1,ok,66%,97%,NA\nb,fsfp,0,diverged,,,\nMean,,,,63%,98%,2.5\n",
        'method,acc\nsgd,1.5\nsgd,2.5\n"<script>",3.5\n"<script>",5.5\n',
        "Name,epoch,step,lr,rho,acc\nsgd-seed0,0,4,0.1,,0.5\nsgd-seed0,1,9,0.01,,nan\n"
        "sam-seed0,0,4,0.1,1,0.6\nsam-seed0,,9,0.1,1,0.7\n",
        "Step,sgd - acc,sam - acc,sam - acc__MIN\n0,0.5,0.6,0.6\n1,0.7,,\n",
    ),
    "workbook": workbooks(),
    "page": pages(),
    "folder": folders(),
    "weights": [safetensors.torch.save(it) for it in state_dicts()],
    "pytorch": pytorch_files(),
    "checkpoint": [(RUN / "checkpoint.safetensors").read_bytes()],
    "cifar": cifar_batches(),
    "study": [it.read_bytes() for it in sorted(PRESETS.glob("*.toml"))],
}

for target, seeds in SEEDS.items():
    corpus = HERE / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed{number}").write_bytes(seed)
