import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ttest_rel

import flatlab

FIXTURES = Path(__file__).parents[2] / "tests/fixtures"


def difference(found, metric="test_accuracy"):
    (only,) = [each for each in found["comparisons"] if each["metric"] == metric]
    return only


def page_data(path="report.html"):
    element = r'<script id="flatlab-report"[^>]*>(.*?)</script>'
    return json.loads(re.search(element, Path(path).read_text())[1])


def frame_of(study):
    rows = [(name, seed, value) for name in study for seed, value in enumerate(study[name])]
    return pd.DataFrame(rows, columns=["method", "seed", "test_accuracy"])


def test_logged_runs_are_paired_at_their_last_epoch(study, command):
    found = flatlab.compare("runs")
    assert found == command("compare", "runs")
    assert found["metrics"] == ["train_accuracy", "test_accuracy", "gap", "seconds_per_epoch"]
    expected = ttest_rel(study["sam"], study["sgd"]).pvalue
    assert difference(found)["paired"]["p"] == pytest.approx(expected)
    assert found["runs"][0]["metrics"]["seconds_per_epoch"] == 3


def test_the_page_equals_the_commands(study, command):
    wrote = flatlab.report("runs", out="ours.html", baseline="sam")
    theirs = command("report", "runs", "--out=theirs.html", "--baseline=sam")
    assert wrote == theirs | {"path": "ours.html"}
    assert Path("ours.html").read_bytes() == Path("theirs.html").read_bytes()


def test_a_dataframe_equals_its_file_under_the_same_options(study, command):
    frame = frame_of(study).rename(columns={"method": "arm"}).assign(noise=np.arange(8) / 3)
    frame.to_csv("DataFrame", index=False)
    flags = ["--method-column=arm", "--ignore=noise", "--baseline=sam"]
    options = {"method_column": "arm", "ignore": "noise", "baseline": "sam"}
    expected = command("compare", "DataFrame", *flags)
    assert flatlab.compare(frame, **options) == expected
    assert flatlab.compare(Path("DataFrame"), **options) == expected
    assert flatlab.compare(frame.set_index(["arm", "seed"]), **options) == expected
    assert flatlab.report(frame, **options)["runs"] == 8


def test_a_dataframe_may_be_sorted_and_hold_tensors_or_a_loss_of_nan(study):
    frame = frame_of(study).sort_values("test_accuracy")
    expected = difference(flatlab.compare("runs"))
    tensors = [torch.tensor(value, dtype=torch.float64) for value in frame["test_accuracy"]]
    held = frame.assign(test_accuracy=pd.Series(tensors, index=frame.index, dtype=object))
    assert difference(flatlab.compare(held))["holm_p"] == pytest.approx(expected["holm_p"])
    lost = flatlab.compare(frame.assign(train_loss=[np.nan, *np.linspace(0.1, 0.2, 7)]))
    assert [run["status"] for run in lost["runs"]].count("diverged") == 1


def test_no_mean_spans_settings_but_bookkeeping_parts_nothing(write):
    for seed in range(2):
        for name, method, own in [("a", "sgd", {}), ("b", "SAM", {}), ("c", "sam", {"rho": 0.1})]:
            folder = f"runs/{name}/{seed}"
            settings = {"seed": seed, "out_dir": folder, "device": f"cuda:{seed}", **own}
            write(method, seed, 0.5 + seed / 10, settings, folder)
    found = flatlab.compare("runs")
    arms = {arm["method"]: (arm["runs"]["finished"], arm["baseline"]) for arm in found["arms"]}
    assert arms == {"sgd": (2, None), "sam-rho=none": (2, "sgd"), "sam-rho=0.1": (2, "sgd")}
    assert "`device` and `out_dir`" in str(found["inferred"])
    assert len(flatlab.compare("runs", ignore=["rho"])["arms"]) == 2
    assert flatlab.compare("runs", metrics=["test*"])["metrics"] == ["test_accuracy"]


def test_a_path_that_alone_tells_runs_apart_is_a_setting_and_stays_off_the_page(write):
    for name in ["small", "large"]:
        for seed in range(2):
            settings = {"weights_path": f"/home/ann/models/{name}.pt"}
            write("sgd", seed, 0.5 + seed / 10, settings, f"runs/{name}{seed}")
    with pytest.raises(OSError), flatlab.Run("runs/lost", method="sam"):
        open("/home/ann/missing.pt").close()
    flatlab.report("runs")
    assert "/home/ann" not in Path("report.html").read_text()
    methods = {run["method"] for run in page_data()["runs"]}
    assert methods == {"sam", "sgd-weights_path=small.pt", "sgd-weights_path=large.pt"}


def test_other_models_and_the_trainers_runs_are_never_tested_against(write):
    for seed in range(2):
        write("sgd", seed, 0.5 + seed / 10, {"model": "vit"})
        write("sam", seed, 0.7 + seed / 9, {"model": "resnet"})
    assert flatlab.compare("runs")["comparisons"] == []
    found = flatlab.compare("runs", FIXTURES / "study-format-1")
    assert found["comparisons"] and all(not each["group"] for each in found["comparisons"])


def test_a_column_holds_only_measures_that_were_taken_alike(write):
    for seed, radius in enumerate([0.05, 0.05, 0.1]):
        settings = {"radius": radius, "seed": seed}
        entry = {"value": seed + 1.0, "losses": [2.0], "examples": 9, "settings": settings}
        swept = entry | {"value": 0.0, "settings": {"radius": 0.01, "seed": seed}}
        found = {"base_loss": 1, "absolute": entry, "sweep": [{"radius": 0.01, "absolute": swept}]}
        write("sgd", seed, 0.5, found=found)
    found = flatlab.compare("runs")
    assert found["arms"][0]["metrics"]["absolute_sharpness"]["values"] == [1, 2]
    assert "other settings" in found["runs"][2]["problem"]


def test_a_copy_counts_once_and_a_short_or_damaged_run_is_named(study):
    shutil.copytree("runs/sgd-seed0", "runs/backup")
    with flatlab.Run("runs/sgd-seed9", method="sgd", seed=9) as run:
        run.log(epoch=0, test_accuracy=0.2)
    Path("runs/sam-seed0/metrics.jsonl").write_text('{"epoch": 0}\n{"epoch\n')
    Path("runs/sam-seed1/metrics.jsonl").write_text('{"epoch": 0, "test_accuracy": 0.99}\n')
    runs = flatlab.compare("runs")["runs"]
    problems = {run["run"]: run["problem"] for run in runs if run["problem"]}
    assert len(runs) == 9 and len(problems) == 3
    assert "cut short" in problems["sam-seed1"]
    assert "in line 2" in problems["sam-seed0"] and "before epoch 1" in problems["sgd-seed9"]


def test_a_page_replaces_only_a_page(study):
    Path("mine.html").write_text("<p>mine</p>")
    with pytest.raises(ValueError, match="would overwrite"):
        flatlab.report("runs", out="mine.html")
    assert Path("mine.html").read_text() == "<p>mine</p>"
    assert flatlab.report("runs") == flatlab.report(Path("runs").iterdir())


def test_names_stay_text_in_a_notebook(write):
    for seed in range(2):
        write("sgd", seed, 0.5 + seed / 10)
        write("<img src=x>", seed, 0.7 + seed / 9, folder=f"runs/{seed}")
    for found in [flatlab.compare("runs"), flatlab.report("runs", out='"><i>.html')]:
        html = found._repr_html_()
        assert "&lt;img src=x&gt;" in html and "<img src=x>" not in html and "<i>" not in html


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: flatlab.compare(), ValueError, "nothing to read"),
        (lambda: flatlab.compare("rnus"), FileNotFoundError, "rnus"),
        (lambda: flatlab.compare({"sgd": [1]}), TypeError, "not dict"),
        (lambda: flatlab.compare(pd.DataFrame()), ValueError, "DataFrame"),
        (lambda: flatlab.compare("runs", baseline="adam"), ValueError, "choose from sam, sgd"),
        (lambda: flatlab.compare("runs", metrics=["bleu"]), ValueError, "`bleu`"),
        (lambda: flatlab.compare("runs", basline="sam"), TypeError, "`basline`"),
        (lambda: flatlab.compare("runs").text("pdf"), ValueError, "choose from"),
        (lambda: flatlab.report("runs", out="results.pdf"), ValueError, r"\.html"),
    ],
)
def test_bad_input_is_named(study, call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_comparing_does_not_import_pytorch(study):
    code = "import flatlab, sys; flatlab.compare('runs'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
