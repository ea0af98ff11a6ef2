"""Every figure on the findings page, and in the README's lines on it, is what `compare` or `report`
makes of the committed runs."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from product import report_in

ROOT = Path(__file__).parents[2]
STUDY, PILOTS = ROOT / "findings/cifar100", ROOT / "findings/pilots"
PAGE = (ROOT / "docs/findings.md").read_text()
ARMS = {"sgd": "SGD", "fsfp": "FSFP", "sam": "SAM"}
ARMS |= {it: f"`{it}`" for it in ("fsfp-random", "logit-noise")}
# Each metric's title, the scale at which it is shown, and its decimals.
METRICS = {
    "test_accuracy": ("Test accuracy, %", 100, 2),
    "test_nll": ("Test NLL", 1, 3),
    "test_ece": ("ECE", 1, 3),
    "absolute_sharpness": ("Absolute sharpness", 1, 3),
    "normalized_sharpness": ("Normalised sharpness", 1, 4),
    "test_flip_rate": ("Test flip rate, %", 100, 2),
    "test_median_margin": ("Test median margin", 1, 3),
    "test_r_flat": ("Test R_flat × 1,000", 1000, 3),
}
ACCURACY, NLL = list(METRICS)[:2]
# The means of SGD, FSFP and SAM in the paper's Table 6.
PAPER = {ACCURACY: [0.6269, 0.6446, 0.6773], NLL: [1.7395, 1.5724, 1.3421]}
# Names, and the plan's own conventions.
NO_RESULTS = r"CIFAR-100|cifar100|ResNet-18|Table 6|95%|below 0\.05|\]\([^)]*\)|`[^`]*`"


def shown(metric, value, sign=""):
    _, scale, decimals = METRICS[metric]
    return f"{scale * value:{sign}.{decimals}f}".replace("-", "−")


def spaced(text):
    return " ".join(text.split())


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def difference(found, metric, method):
    (it,) = (t for t in found["comparisons"] if (t["metric"], t["method"]) == (metric, method))
    size, low, high = (shown(metric, x, "+") for x in [it["difference"], *it["interval"]])
    return it | {"text": f"{size} ({low} to {high})", "least": shown(metric, it["detectable"])}


def summary(found, metric, method):
    return next(it for it in found["arms"] if it["method"] == method)["metrics"][metric]


def assert_only(text, phrases):
    """The text has each of the phrases, and no figure beside them."""
    text = " ".join(re.sub(r"```.*?```", "", text, flags=re.DOTALL).split())
    assert [it for it in phrases if it not in text] == []
    for phrase in sorted(phrases, key=len, reverse=True):
        text = text.replace(phrase, "")
    assert re.findall(r".{0,30}\d.{0,30}", re.sub(NO_RESULTS, "", text)) == []


@pytest.fixture
def found(flatlab):
    return flatlab(f"compare {STUDY}")


@pytest.fixture
def runs(flatlab):
    flatlab(f"report {STUDY}")
    return report_in("report.html")["runs"]


def results(found):
    for metric in (ACCURACY, NLL):
        for method in list(ARMS)[1:]:
            it = difference(found, metric, method)
            yield row(ARMS[method], it["text"], it["least"], f"{it['holm_p']:.3f}")
    for metric, (title, *_) in METRICS.items():
        cells = []
        for method in ARMS:
            it = summary(found, metric, method)
            is_real = method != "sgd" and difference(found, metric, method)["holm_p"] < 0.05
            cell = f"{shown(metric, it['mean'])} ± {shown(metric, it['sd'])}"
            cells.append(f"**{cell}**" if is_real else cell)
        yield row(title, *cells)
    accuracy, nll = (difference(found, it, "fsfp") for it in (ACCURACY, NLL))
    yield f"{accuracy['text']} points"
    yield f"{nll['text']} nats"
    yield f"{accuracy['least']} points or {nll['least']} nats"
    yield f"more than {shown(NLL, -nll['interval'][0])} nats"
    yield f"the paper's {shown(NLL, PAPER[NLL][0] - PAPER[NLL][1])}"
    yield f"the paper's {shown(ACCURACY, PAPER[ACCURACY][1] - PAPER[ACCURACY][0])}"


def mechanism(against_fsfp, runs):
    for method in ("fsfp-random", "logit-noise"):
        yield row(ARMS[method], *(difference(against_fsfp, it, method)["text"] for it in PAPER))
    curves = [it["curves"] for it in runs if it["method"] == "fsfp"]
    for epoch in (0, len(curves[0]["tie_share"]) // 2, len(curves[0]["tie_share"]) - 1):
        names = ("gradient_ratio", "flip_rate", "tie_share")
        yield row(epoch, *(f"{np.mean([it[name][epoch] for it in curves]):.2%}" for name in names))


def scale(found, runs):
    def means(values):
        return [", ".join(shown(metric, it) for it in values(metric)) for metric in PAPER]

    settings = runs[0]["settings"]
    sizes = [f"{int(settings[it]):,}" for it in ("width", "train-limit", "epochs")]
    own = means(lambda metric: [summary(found, metric, it)["mean"] for it in list(ARMS)[:3]])
    yield row("This study", *sizes, *own)
    yield row("The paper, Table 6", 64, "50,000", 200, *means(PAPER.get))
    yield f"at least {min(it['metrics']['final_train_accuracy'] for it in runs):.1%} of"
    tested = int(re.search(r"flips: (\d+) test", " ".join(found["notes"]))[1])
    yield f"all {tested:,} test images"
    yield f"All {sum(it['status'] == 'finished' for it in runs)} runs finished"
    yield f"seeds {min(it['seed'] for it in runs)} to {max(it['seed'] for it in runs)}"
    yield f"commit {runs[0]['origins'][0]['commit']}"
    note = next(it for it in found["notes"] if it.startswith("Measure absolute"))
    images, draws, radius = re.findall(r"\d[\d.]*\d", note)
    yield f"{draws} draws at radius {radius}, on {images} training images"


def pilots(flatlab):
    for path in PILOTS.glob("*.toml"):
        plan = tomllib.loads(path.read_text())
        sizes = f"{plan['train-limit']:,} images, {plan['epochs']} epochs"
        if not path.with_suffix(".csv").exists():
            yield row(sizes, "Lost", "", "")
            continue
        for run in flatlab(f"compare {path.with_suffix('.csv')}")["runs"]:
            figures = (shown(it, run["metrics"][it]) for it in PAPER)
            yield row(sizes, f"{ARMS[run['method']]}, seed {run['seed']}", *figures)


def test_the_lessons_results_are_those_of_the_runs(found):
    stored = json.loads((STUDY / "results.json").read_text())
    assert stored["runs"] == found["runs"]
    for ours, theirs in zip(stored["comparisons"], found["comparisons"], strict=True):
        for key in ("metric", "method", "difference", "interval", "detectable", "holm_p"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-9, abs=1e-15)


def test_the_runs_are_those_of_the_plan(runs):
    plan = tomllib.loads(STUDY.with_suffix(".toml").read_text())
    planned = {(method, seed) for method in plan["methods"] for seed in plan["seeds"]}
    assert sorted((it["method"], it["seed"]) for it in runs) == sorted(planned)
    for key in ("train-limit", "model", "width", "epochs", "batch-size", "lr", "weight-decay"):
        assert {it["settings"][key] for it in runs} == {str(plan[key])}


def test_the_page_has_the_figures_of_the_runs_and_no_others(flatlab, found, runs):
    against_fsfp = flatlab(f"compare {STUDY} --baseline fsfp")
    parts = [results(found), mechanism(against_fsfp, runs), scale(found, runs)]
    assert_only(PAGE, [spaced(phrase) for part in parts for phrase in part])


def test_the_record_has_every_pilot(flatlab):
    record = (ROOT / "findings/README.md").read_text()
    assert_only(record.partition("## Every other run")[2], [*map(spaced, pilots(flatlab))])


def test_the_readme_has_them_too(found, runs):
    (lines,) = re.findall(r"^- \*\*FSFP.*\n  .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    accuracy, nll = (difference(found, it, "fsfp")["text"] for it in (ACCURACY, NLL))
    images = f"{int(runs[0]['settings']['train-limit']):,} CIFAR-100 images"
    sam = f"SAM by {difference(found, NLL, 'sam')['text']}"
    assert_only(lines, [f"{accuracy} points", f"NLL by {nll}", images, sam])
