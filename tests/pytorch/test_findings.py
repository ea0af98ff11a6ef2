"""Every figure on the two studies' pages, and in the README's lines on them, is what `compare` or
`report` makes of the committed runs."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from product import report_in

ROOT = Path(__file__).parents[2]
FULL, SMALL, PILOTS = (ROOT / "findings" / it for it in ("cifar100-full", "cifar100", "pilots"))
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
SMALL_METRICS = list(METRICS)
METRICS |= {
    "worst_case_sharpness": ("Worst-case sharpness", 1, 4),
    "top_eigenvalue": ("Top eigenvalue", 1, 0),
    "hessian_trace": ("Hessian trace", 1, 0),
    "final_train_accuracy": ("Final training accuracy, %", 100, 2),
}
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


def bold_if_real(text, test):
    return f"**{text}**" if test["holm_p"] < 0.05 else text


def paper_gain(metric, method):
    return PAPER[metric][list(ARMS).index(method)] - PAPER[metric][0]


def summary(found, metric, method):
    return next(it for it in found["arms"] if it["method"] == method)["metrics"][metric]


def assert_only(text, phrases):
    """The text has each of the phrases, and no figure beside them."""
    text = " ".join(re.sub(r"```.*?```", "", text, flags=re.DOTALL).split())
    assert [it for it in phrases if it not in text] == []
    for phrase in sorted(phrases, key=len, reverse=True):
        text = text.replace(phrase, "")
    assert re.findall(r".{0,30}\d.{0,30}", re.sub(NO_RESULTS, "", text)) == []


def runs_of(flatlab, study):
    flatlab(f"report {study}")
    return report_in("report.html")["runs"]


def main_rows(found, metric):
    for arm in found["arms"][1:]:
        it = difference(found, metric, arm["method"])
        p = f"{it['holm_p']:.3f}" if it["holm_p"] >= 0.001 else "<0.001"
        yield arm["method"], [ARMS[arm["method"]], it["text"], it["least"], p]


def means(found):
    """The cells of a row on scale: this study's, and the paper's."""
    own = {it: [summary(found, it, method)["mean"] for method in list(ARMS)[:3]] for it in PAPER}
    return [
        [", ".join(shown(metric, it) for it in values) for metric, values in source.items()]
        for source in (own, PAPER)
    ]


def shared_phrases(found, runs):
    accuracy, nll = (difference(found, it, "fsfp") for it in PAPER)
    yield f"{accuracy['text']} points"
    yield f"{nll['text']} nats"
    yield f"more than {shown(NLL, -nll['interval'][0])} nats"
    curves = [it["curves"] for it in runs if it["method"] == "fsfp"]
    for epoch in (0, len(curves[0]["tie_share"]) // 2, len(curves[0]["tie_share"]) - 1):
        names = ("gradient_ratio", "flip_rate", "tie_share")
        yield row(epoch, *(f"{np.mean([it[name][epoch] for it in curves]):.2%}" for name in names))
    tested = int(re.search(r"flips: (\d+) test", " ".join(found["notes"]))[1])
    yield f"all {tested:,} test images"
    yield f"All {sum(it['status'] == 'finished' for it in runs)} runs finished"
    yield f"seeds {min(it['seed'] for it in runs)} to {max(it['seed'] for it in runs)}"
    (commit,) = {origin["commit"] for it in runs for origin in it["origins"]}
    yield f"commit {commit}"
    note = next(it for it in found["notes"] if it.startswith("Measure absolute"))
    images, draws, radius = re.findall(r"\d[\d.]*\d", note)
    yield f"{draws} draws at radius {radius}, on {images} training images"


def full_phrases(found, against_fsfp, runs):
    for metric in PAPER:
        for method, cells in main_rows(found, metric):
            yield row(*cells, shown(metric, paper_gain(metric, method), "+"))
        share = paper_gain(metric, "fsfp") / paper_gain(metric, "sam")
        scaled = share * difference(found, metric, "sam")["difference"]
        low, high = difference(found, metric, "fsfp")["interval"]
        assert not low < paper_gain(metric, "fsfp") < high
        verdict = "That lies just inside" if low < scaled < high else "That is ruled out"
        size = f"{shown(metric, abs(scaled))} {'points' if metric == ACCURACY else 'nats'}"
        yield f"{share:.0%} of SAM's gain, which here would be {size}. {verdict}"
    for metric in list(METRICS)[2:]:
        pairs = [(found, "fsfp"), (found, "sam"), (against_fsfp, "sam")]
        tests = [difference(source, metric, method) for source, method in pairs]
        sgd = shown(metric, summary(found, metric, "sgd")["mean"])
        yield row(METRICS[metric][0], sgd, *(bold_if_real(it["text"], it) for it in tests))
    yield f"SAM less SGD is {difference(found, ACCURACY, 'sam')['text']}"
    yield f"the paper reports {shown(ACCURACY, paper_gain(ACCURACY, 'fsfp'), '+')}"
    yield f"more than {shown(ACCURACY, difference(found, ACCURACY, 'fsfp')['interval'][1])} points"
    yield f"all {training_images(FULL):,} training images"
    own, paper = means(found)
    sizes = [runs[0]["settings"][it] for it in ("width", "epochs", "weight-decay")]
    yield row("This study", *sizes, *own)
    yield row("The paper, Table 6", 64, 200, 0.0005, *paper)
    yield f"{difference(against_fsfp, ACCURACY, 'sam')['text']} points"


def small_phrases(found, against_fsfp, runs):
    for metric in PAPER:
        yield from (row(*cells) for _, cells in main_rows(found, metric))
        yield f"the paper's {shown(metric, abs(paper_gain(metric, 'fsfp')))}"
    for metric in SMALL_METRICS:
        cells = []
        for method in ARMS:
            it = summary(found, metric, method)
            cell = f"{shown(metric, it['mean'])} ± {shown(metric, it['sd'])}"
            is_tested = method != "sgd"
            cells += [bold_if_real(cell, difference(found, metric, method)) if is_tested else cell]
        yield row(METRICS[metric][0], *cells)
    yield "{} points or {} nats".format(*(difference(found, it, "fsfp")["least"] for it in PAPER))
    for method in ("fsfp-random", "logit-noise"):
        yield row(ARMS[method], *(difference(against_fsfp, it, method)["text"] for it in PAPER))
    own, paper = means(found)
    sizes = [f"{int(runs[0]['settings'][it]):,}" for it in ("width", "train-limit", "epochs")]
    yield row("This study", *sizes, *own)
    yield row("The paper, Table 6", 64, "50,000", 200, *paper)
    yield f"at least {min(it['metrics']['final_train_accuracy'] for it in runs):.1%} of"


def training_images(study):
    """Each run's flips were counted on its whole training split."""
    arms = [json.loads(it.read_text()) for it in study.glob("runs/*/arm.json")]
    flips = [it for arm in arms for it in arm["measured"] if it["measure"] == "flips"]
    (count,) = {it["examples"] for it in flips if it["split"] == "train"}
    return count


def pilots(flatlab):
    for path in PILOTS.glob("*.toml"):
        plan = tomllib.loads(path.read_text())
        images = plan.get("train-limit") or 50_000 - plan["validation"]
        sizes = f"{images:,} images, {plan['epochs']} epochs"
        if not path.with_suffix(".csv").exists():
            yield row(sizes, "Lost", "", "")
            continue
        for run in flatlab(f"compare {path.with_suffix('.csv')}")["runs"]:
            figures = [shown(it, run["metrics"][it]) for it in PAPER]
            if "validation" in plan:
                held_out = (run["metrics"][it.replace("test", "validation")] for it in PAPER)
                figures = [*map(shown, PAPER, held_out), *figures]
            yield row(sizes, f"{ARMS[run['method']]}, seed {run['seed']}", *figures)


@pytest.mark.parametrize(
    ("study", "page", "phrases"),
    [(FULL, ROOT / "docs/findings.md", full_phrases), (SMALL, SMALL / "README.md", small_phrases)],
    ids=["full", "small"],
)
def test_the_page_has_the_figures_of_the_runs_and_no_others(flatlab, study, page, phrases):
    found, against_fsfp = (flatlab(f"compare {study} --baseline {it}") for it in ("sgd", "fsfp"))
    runs = runs_of(flatlab, study)
    expected = [*shared_phrases(found, runs), *phrases(found, against_fsfp, runs)]
    assert_only(page.read_text(), [*map(spaced, expected)])


@pytest.mark.parametrize("study", [FULL, SMALL], ids=["full", "small"])
def test_the_runs_are_those_of_the_plan(flatlab, study):
    plan, runs = tomllib.loads(study.with_suffix(".toml").read_text()), runs_of(flatlab, study)
    planned = {(method, seed) for method in plan["methods"] for seed in plan["seeds"]}
    assert sorted((it["method"], it["seed"]) for it in runs) == sorted(planned)
    assert training_images(study) == plan.get("train-limit", 50_000)
    for key in ("model", "width", "epochs", "batch-size", "lr", "weight-decay", "momentum"):
        assert {it["settings"][key] for it in runs} == {str(plan[key])}
    for key in ("lambda", "noise", "trials", "rho"):
        assert {it["settings"].get(key) for it in runs} - {None} == {str(plan[key])}
    piloted = [tomllib.loads(it.read_text())["seeds"] for it in PILOTS.glob("*.toml")]
    assert set(plan["seeds"]).isdisjoint(seed for seeds in piloted for seed in seeds)


def test_the_verdicts_in_words_are_those_of_the_runs(flatlab):
    found, against_fsfp = (flatlab(f"compare {FULL} --baseline {it}") for it in ("sgd", "fsfp"))

    def real(source, method):
        tests = {it: difference(source, it, method) for it in METRICS}
        return {
            name: np.sign(it["difference"]) for name, it in tests.items() if it["holm_p"] < 0.05
        }

    assert real(found, "fsfp") == {}
    assert real(against_fsfp, "sgd") == {"normalized_sharpness": -1}
    own, sgd = (summary(found, "normalized_sharpness", it)["values"] for it in ("fsfp", "sgd"))
    assert np.greater(own, sgd).all()
    higher = [ACCURACY, "test_flip_rate"]
    lower = [NLL, "absolute_sharpness", "hessian_trace", "test_median_margin", "test_ece"]
    both = dict.fromkeys(higher, 1) | dict.fromkeys([*lower, "final_train_accuracy"], -1)
    assert real(found, "sam") == both
    assert real(against_fsfp, "sam") == both | {"normalized_sharpness": -1, "top_eigenvalue": -1}


def test_the_lessons_results_are_those_of_the_runs(flatlab):
    stored, found = json.loads((FULL / "results.json").read_text()), flatlab(f"compare {FULL}")
    assert stored["runs"] == found["runs"]
    for ours, theirs in zip(stored["comparisons"], found["comparisons"], strict=True):
        for key in ("metric", "method", "difference", "interval", "detectable", "holm_p"):
            assert ours[key] == pytest.approx(theirs[key], rel=1e-9, abs=1e-15)


def test_the_record_has_every_pilot(flatlab):
    record = (ROOT / "findings/README.md").read_text()
    # The one run whose files were not kept.
    noted = "90.0% on the training images, and 58.06% with an NLL of 1.524"
    assert_only(record.partition("## Every other run")[2], [noted, *map(spaced, pilots(flatlab))])


def test_the_readme_has_the_main_figures(flatlab):
    found = flatlab(f"compare {FULL}")
    (lines,) = re.findall(r"^- \*\*FSFP.*\n  .*", (ROOT / "README.md").read_text(), re.MULTILINE)
    fsfp, sam = (difference(found, ACCURACY, it)["text"] for it in ("fsfp", "sam"))
    paper = shown(ACCURACY, paper_gain(ACCURACY, "fsfp"), "+")
    phrases = [f"accuracy by {fsfp} points", f"SAM by {sam}", f"the paper reports {paper}"]
    assert_only(lines, [*phrases, f"all {training_images(FULL):,} "])
