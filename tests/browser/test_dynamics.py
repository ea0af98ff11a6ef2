"""Result pages of orbits, loss series, linearised models and curvature."""

import itertools
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from browser import settle
from playwright.sync_api import expect
from pytest import approx
from reading import PHONE, column, download, painted, sections, table

MARKUP = "<img src=x onerror=alert(1)>"
RATES, RUN_UP = [0.3, 0.8], 100
STUDY = """
data = "fashion"
train-limit = 30
test-limit = 20
model = "resnet8"
width = 2
batch-size = 15
epochs = 6
run-up = 1
lr = 0.05
schedule = "constant"
device = "cpu"
methods = ["sgd", "sam"]
label-noise = [0, 0.2]
leave-one-out = 3
curvature-every = 3
curvature-examples = 15
measures = []
"""


def series(rate):
    """Five runs of AR(1) noise around levels of their own, as epochs × runs."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.05, (1100, 5))
    for epoch in range(1, len(values)):
        values[epoch] += rate * values[epoch - 1]
    return values + 1 + rate * rng.normal(0, 0.1, 5)


def pairs(cells):
    return np.array([list(map(float, it.split(", "))) for it in cells])


@pytest.fixture(scope="module")
def toys(flatlab, tmp_path_factory):
    """A page without runs, and the JSON that it was made from."""
    folder = tmp_path_factory.mktemp("dynamics")
    files = [folder / "fast.csv", folder / f"{MARKUP}.csv"]
    for path, rate in zip(files, RATES, strict=True):
        np.savetxt(path, series(rate), delimiter=",", header="a,b,c,d,e", comments="")
    bound = f"--run-up {RUN_UP} --train-loss 0.5,0.25 --examples 100 --loss-cap 4"
    commands = {
        "cycle": "orbit --s 4 --lr 0.015 --start 0.3",
        "escape": "orbit --s 4 --lr 0.04 --start 0.3",
        "diagram": "bifurcation --s 4 --lr-min 0.005 --lr-max 0.04 --rates 71 --starts 20",
        "linear": "linear --model linear",
    }
    found = {name: flatlab("dynamics", *it.split()) for name, it in commands.items()}
    flags = [*files, "--label-noise", "0,0.25", *bound.split()]
    found["stability"] = flatlab("dynamics", "stability", *flags)
    for name, it in found.items():
        (folder / f"{name}.json").write_text(json.dumps(it))
    flatlab("report", *(folder / f"{it}.json" for it in found), "--out", folder / "page.html")
    return folder / "page.html", found


@pytest.fixture(scope="module")
def study(flatlab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("leave-one-out")
    (folder / "study.toml").write_text(STUDY)
    flatlab("study", folder / "study.toml", "--out", folder / "s")
    return folder / "s"


def test_loss_series_are_drawn_as_numpy_finds_them(read, toys):
    page = read(toys[0])
    kept = [series(rate)[RUN_UP:] for rate in RATES]
    betas = [np.mean([abs(a - b) for a, b in itertools.combinations(it.mean(0), 2)]) for it in kept]
    drawn = table(page, "β of each series")
    assert MARKUP in drawn["series"][1] and page.locator("img").count() == 0
    assert column(page, "β of each series", "β") == approx(betas, rel=1e-3)
    intervals = [it["beta_interval"] for it in toys[1]["stability"]["sets"]]
    assert pairs(drawn["95% interval"]) == approx(np.array(intervals), rel=1e-3)
    assert column(page, "β by label noise", "label noise") == [0, 0.25]
    assert column(page, "β by label noise", "β") == approx(betas, rel=1e-3)

    name = drawn["series"][0]
    averages = table(page, f"Running averages: {name}")
    epochs = np.array(averages["epochs trained"], int)
    running = np.cumsum(kept[0], 0) / np.arange(1, 1001)[:, None]
    ends = np.stack([running.min(1), running.max(1)], axis=1)[epochs - RUN_UP - 1]
    assert epochs[-1] == 1100 and pairs(averages[f"{name}, range"]) == approx(ends, rel=1e-3)

    centred = kept[0] - kept[0].mean(0)
    lags = [((centred[:-it] * centred[it:]).sum(0) / (centred**2).sum(0)).mean() for it in (1, 2)]
    assert column(page, "Autocorrelation", name)[:3] == approx([1, *lags], rel=1e-3)
    rates = np.array(column(page, "The mixing rate of each series", "λ"))
    assert rates == approx(RATES, abs=0.04)
    title = "β against 1/(1 − λ)"
    assert column(page, title, "1/(1 − λ), in epochs") == approx(1 / (1 - rates), rel=2e-3)
    assert column(page, title, name) == approx(betas[:1], rel=1e-3)

    title = "The gap beside Theorem 1\\'s bound"
    gaps = [kept[0].mean() - 0.5, kept[1].mean() - 0.25]
    bounds = [it + (2 * it + (8 - it) / 100) * np.sqrt(50 * np.log(40)) for it in betas]
    assert column(page, title, "gap") == approx(gaps, rel=1e-3)
    assert column(page, title, "bound") == approx(bounds, rel=1e-3)
    assert column(page, title, "vacuous from") == [3.5, 3.75]


def test_orbits_the_diagram_and_the_linear_regime_are_drawn(read, toys):
    page = read(toys[0])
    last = column(page, "Cobweb: s = 4, η = 0.015, from 0.3", "Weight now")[-2:]
    assert sorted(last) == approx([0.2641915, 0.3606100], abs=1e-6)
    columns = painted(page.locator("#bifurcations canvas"))
    cycle = [0.2641915, 0.3606100, 0.6393900, 0.7358085]
    assert columns[20] == approx(cycle, abs=1 / 600) and columns[-1] == []
    drawing = ElementTree.fromstring(download(page, "Save as SVG: Bifurcation diagram, s = 4"))
    [image] = drawing.findall("{*}image")
    picture = page.locator("#bifurcations canvas").evaluate("it => it.toDataURL()")
    assert picture in image.attrib.values()
    exponents = table(page, "Lyapunov exponents among the starts, s = 4")
    place = exponents["Learning rate"].index("0.01500")
    assert float(exponents["least"][place]) == approx(-0.738094, rel=1e-3)

    linear = toys[1]["linear"]
    losses, spectrum = page.locator("#linear figcaption").all_inner_texts()
    for name, key in [("predicted", "predicted"), ("gradient descent", "measured")]:
        assert column(page, losses, name) == approx(linear[key]["losses"], rel=1e-3)
    drawn = column(page, spectrum.replace("'", "\\'"), "eigenvalue")
    assert drawn == approx(linear["spectrum"][: linear["rank"]], rel=1e-3)


@pytest.mark.parametrize("options", [{}, {**PHONE, "color_scheme": "dark"}], ids=["wide", "phone"])
def test_a_page_without_runs_shows_only_what_it_has_and_passes_axe(read, toys, axe, options):
    page = read(toys[0], **options)
    assert " ".join(sections(page)) == "stability averages mixing bound orbits bifurcations linear"
    expect(page.locator("#picks, #missing, #answer h2")).to_have_count(0)
    expect(page.locator("#data button:visible")).to_have_text(["Everything, as JSON"])
    expect(page.locator("#dynamics")).to_contain_text("a cycle of period 2")
    assert not re.search("NaN|inf", "".join(it.inner_html() for it in page.locator("svg").all()))
    assert axe(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_repeated_charts_are_numbered_and_damaged_data_is_named(
    read, visit, toys, flatlab, tmp_path
):
    flatlab("report", *[toys[0].with_name("cycle.json"), toys[0]], "--out", tmp_path / "twice.html")
    titles = read(tmp_path / "twice.html").locator("#orbits figcaption").all_inner_texts()
    assert len(set(titles)) == 6

    (tmp_path / "cut.html").write_text(toys[0].read_text().replace('"rates":71', '"rates":72'))
    page = visit("", base=(tmp_path / "cut.html").as_uri())
    expect(page.get_by_role("alert")).to_contain_text("columns do not match its window")


def test_a_study_shows_beta_by_method_and_curvature_against_the_edge(read, study, flatlab):
    page, found = read(study / "report.html"), flatlab("dynamics", "stability", study)
    assert sections(page)[:4] == ["stability", "averages", "mixing", "bound"]
    betas = {it["name"]: it["beta"] for it in found["sets"]}
    for method in ["sgd", "sam"]:
        own = [beta for name, beta in betas.items() if name.startswith(method)]
        assert column(page, "β by label noise", method.upper()) == approx(own, rel=1e-3)
    expect(page.locator("#averages figcaption")).to_contain_text(["0% label", "20% label"])

    arm, title = list(betas)[-1], "Top Hessian eigenvalue"
    runs = [(it / "metrics.jsonl").read_text() for it in study.glob(f"runs/{arm}-*")]
    tops = [[json.loads(it)["top_eigenvalue"] for it in run.splitlines()[2::3]] for run in runs]
    assert column(page, title, "epochs trained") == [3, 6] and len(runs) == 3
    name = "SAM (label noise = 0.2)"
    assert column(page, title, name) == approx(np.mean(tops, axis=0), rel=1e-3)
    assert column(page, title, "edge of stability") == approx([2 * 1.9 / 0.05] * 2)
    expect(page.locator("#curves")).not_to_contain_text("eigenvalue", ignore_case=True)

    page.get_by_role("checkbox", name=name, exact=True).uncheck()
    settle(page)
    assert column(page, "β of each series", "β") == approx(list(betas.values())[:-1], rel=1e-3)
