"""Result pages, opened from disk as a colleague would, and served live."""

import base64
import csv
import http.client
import io
import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import made_up_study
import numpy as np
import pytest
from browser import serve, settle
from conftest import BINARY
from playwright.sync_api import expect
from pytest import approx
from reading import PHONE, column, download, number, open_tables, sections, slide, table
from scipy import stats

FIXTURES = Path(__file__).parents[1] / "fixtures"
FINDINGS = FIXTURES.parents[1] / "findings/cifar100"
MARKUP = "</script><img src=x onerror=alert(1)>"
FORMULA = '=1+"a,b"&<!--data-->~1'
STUDY = """
data = "fashion"
train-limit = 100
test-limit = 60
model = "resnet8"
width = 2
batch-size = 20
epochs = 3
device = "cpu"
seeds = [0, 1, 2]
methods = ["sgd", "fsfp", "sam"]
lambda = [0.5, 4]
measures = ["absolute", "slice"]
samples = 3
measure-limit = 20

[arms.wild]
method = "sgd"
lr = 1e30
"""


@pytest.fixture(scope="module")
def study(flatlab, tmp_path_factory):
    """A real one, with a sweep, runs that diverge, and every kind of measure."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "study.toml").write_text(STUDY)
    flatlab("study", folder / "study.toml", "--out", folder / "s")
    more = "--device cpu --train-limit 20 --samples 3 --measure absolute,surface --points 3 --sweep"
    flatlab("sharpness", folder / "s/runs/sam-seed0", *more.split())
    flatlab("report", folder / "s", "--out", folder / "s/report.html")
    return folder / "s"


@pytest.fixture
def report(flatlab, read, tmp_path):
    def write_and_open(*paths, **options):
        flatlab("report", *paths, "--out", tmp_path / "page.html")
        return read(tmp_path / "page.html", **options)

    return write_and_open


def cells(holder):
    script = "it => [...it.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    return holder.evaluate(script)


def pick(page, name, value):
    page.get_by_role("combobox", name=name).select_option(value)
    settle(page)


def printed(*arguments):
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def assert_same_csv(found, expected):
    """The browser's logarithms may differ from the native ones in their last bits."""

    def value(cell):
        return float(cell) if re.fullmatch(r"-?\d+\.?\d*(e-?\d+)?", cell) else cell

    found, expected = (list(csv.reader(io.StringIO(it))) for it in (found, expected))
    for ours, theirs in zip(found, expected, strict=True):
        assert list(map(value, ours)) == approx(list(map(value, theirs)), rel=1e-9)


def test_its_figures_are_those_of_compare_against_any_baseline(read, study, flatlab):
    page = read(study / "report.html")
    for baseline in ["sgd", "sam"]:
        pick(page, "Baseline", baseline)
        compare = ["compare", study, "--baseline", baseline]
        markdown = printed(*compare, "--all", "--format", "markdown").replace("\\", "").splitlines()
        main, *tables = [cells(it) for it in page.locator("#means table, #tables table").all()]
        shown = {f"| {' | '.join(row)} |" for rows in tables for row in rows}
        assert shown == {line for line in markdown if line.startswith("| ")}
        exported = download(page, "The statistics, as CSV")
        assert_same_csv(exported, printed(*compare, "--format", "csv"))

        tests = flatlab(*compare)["comparisons"]
        headline = [it for it in tests if it["metric"] == "test_accuracy" and it["interval"]]
        found = [[it[4], *it[5].split(" to "), it[7]] for it in main[1:] if it[5] != "–"]
        expected = [[it["difference"], *it["interval"], it["detectable"]] for it in headline]
        assert np.array(found, float) == approx(100 * np.array(expected), abs=0.0051) and found
        tests = [it for it in tests if it["metric"] == "test_nll" and it["interval"]]
        drawn = table(page, f"Test NLL: difference from {baseline.upper()}")
        assert [it.split()[0].lower() for it in drawn["Method"]] == [
            it["method"].split("-")[0] for it in tests
        ]
        assert len(tests) == 3
        for ends, it in zip(drawn["95% interval"], tests, strict=True):
            assert list(map(float, ends.split(" to "))) == approx(it["interval"], rel=5e-3)
        for name, format in [("LaTeX", "latex"), ("Markdown", "markdown")]:
            saved = download(page, f"The table, as {name}")
            assert saved.strip() == printed(*compare, "--format", format).strip()
    assert download(page, "Every run, as CSV") == printed("compare", study, "--format", "runs")
    assert [it for it in page.requests if not it.startswith("blob:")] == [page.url.split("#")[0]]


def test_the_answer_reads_without_scripts_and_prints(browser, read, study):
    live = read(study / "report.html")
    still = browser.new_page(java_script_enabled=False)
    still.goto((study / "report.html").as_uri())
    for heading in still.locator(".fold:not([open]) > summary").element_handles():
        heading.click()
    for part in ["#answer", "#means", "#provenance"]:
        assert still.locator(part).inner_text() == live.locator(part).inner_text()
    text = still.locator("main").inner_text()
    for expected in ["12 of 15 runs finished (3 diverged)", "wild, seed 2: diverged", "Holm p"]:
        assert expected in text
    config = (study / "runs/sam-seed0/config.toml").read_text()
    for key in ["data-digest", "commit", "device"]:
        assert re.search(f'{key} = "(.*)"', config)[1] in text
    still.close()

    live.set_viewport_size({"width": 673, "height": 1000})  # A4, within its margins
    live.emulate_media(media="print")
    expect(live.locator("button:visible, select:visible")).to_have_count(0)
    widths = "all => all.map(it => it.scrollWidth - it.clientWidth)"
    assert max(live.locator(".scroll").evaluate_all(widths)) == 0


@pytest.mark.parametrize("options", [{}, {**PHONE, "color_scheme": "dark"}], ids=["wide", "phone"])
def test_every_section_is_there_fits_and_passes_axe(read, study, axe, options):
    page = read(study / "report.html", **options)
    expected = "seeds differences curves reliability probe diagnostics draws radii slices gap cost"
    assert sections(page) == [*expected.split(), "sweeps"]
    expect(page.locator("#slices figcaption")).to_contain_text(["Along a line", "Over a plane"])
    open_tables(page.locator(":has(> .as-table)").first)
    assert axe(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.parametrize("options", [{}, PHONE], ids=["wide", "phone"])
def test_a_tuned_study_shows_its_choice_and_its_measures(report, flatlab, axe, options):
    study = FIXTURES / "tuned-format-1"
    page, found = report(study, **options), flatlab("compare", study)
    assert {"selection", "ascent", "spectrum", "paths"} <= set(sections(page))
    sweep = page.locator("#selection")
    open_tables(sweep)
    shown = [cell for it in sweep.locator("table").all() for row in cells(it) for cell in row]
    shown = [it for cell in shown for it in cell.split(", ")]
    shown = [number(it) for it in shown if re.fullmatch(r"[\d.]+", it)]
    swept = [run for run in found["runs"] if run["method"] in found["selections"][0]["arms"]]
    assert len(swept) == 4
    for run in swept:
        assert approx(run["metrics"]["validation_nll"], rel=1e-3) in shown
    assert axe(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@pytest.mark.parametrize("options", [{}, PHONE], ids=["wide", "phone"])
def test_the_first_screen_has_the_verdict_the_size_and_the_chart(report, options):
    page = report(FINDINGS, is_folded=True, **options)
    for part, words in [
        (".verdict", "no detectable difference from SGD in test accuracy"),
        (".size", "3,000 training"),
        (".charts svg:visible", "SAM (ρ = 0.05)"),
    ]:
        expect(page.locator(part)).to_contain_text(words)
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator("#curves .chart")).to_have_count(0)
    page.get_by_role("button", name="Unfold all").click()
    expect(page.locator("#curves .chart").first).to_be_visible()


def test_long_names_that_differ_in_the_middle_keep_that_part_on_a_phone(report, tmp_path):
    names = ["sgd", *(f"a-very-long-name-of-{it}-with-a-very-long-tail" for it in ("one", "two"))]
    rows = [
        f"{it},{seed},0.{50 + len(it) + seed * n}"
        for n, it in enumerate(names)
        for seed in range(3)
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["method,seed,accuracy", *rows]))
    chart = report(tmp_path / "runs.csv", **PHONE).locator(".charts svg:visible")
    expect(chart.locator("text")).to_contain_text(["one", "two"])


def test_choices_live_in_the_address(read, study):
    page = read(study / "report.html")
    first = page.locator("main").inner_text()
    pick(page, "Metric", "absolute_sharpness")
    pick(page, "Baseline", "sam")
    page.get_by_role("checkbox", name="SGD", exact=True).uncheck()
    page.get_by_role("checkbox", name="Generalisation gap", exact=True).check()
    slide(page, "Noise", "End")
    expect(page).to_have_url(re.compile("baseline=sam.*hide=sgd.*noise=10"))
    expect(page.locator(".findings")).to_contain_text(re.compile("SAM in absolute sharpness"))
    assert "SGD" not in table(page, "Generalisation gap of each run")["Method"]
    page.locator(".as-table[open] summary").click()

    again = read(study / "report.html", page.url.split("#/")[1])
    assert again.locator("main").inner_text() == page.locator("main").inner_text() != first
    expect(again.get_by_role("combobox", name="Baseline")).to_have_value("sam")
    while "?" in page.url:
        page.go_back()
    expect(page.locator("main")).to_have_text(first, use_inner_text=True)
    expect(page.get_by_role("checkbox", name="SGD", exact=True)).to_be_checked()
    for query, message in [("?baseline=adam", "no baseline “adam”"), ("?noise=-1", "damaged")]:
        page.evaluate("query => { location.hash = '#/' + query }", query)
        expect(page.get_by_role("alert")).to_contain_text(message)


def test_the_pointer_names_a_run_and_its_value(read, study, flatlab):
    page = read(study / "report.html")
    run = flatlab("compare", study)["runs"][0]
    dots = page.locator("#seeds .chart").first.locator("path[stroke=none]").first
    dots.scroll_into_view_if_needed()
    x, y = map(float, re.match(r"M(\S+) ([\d.]+)", dots.get_attribute("d")).groups())
    page.locator("#seeds .frame").first.hover(position={"x": x + 4.5, "y": y})
    value = f"{run['metrics']['test_accuracy']:.2%}"
    expect(page.locator(".tip")).to_have_text(f"SGD, Runs (seed 0): {value}")


def test_the_probe_follows_its_slider_as_the_command_would(read, study, flatlab, tmp_path):
    page, logits = read(study / "report.html"), tmp_path / "logits.npy"
    flatlab("eval", study / "runs/sam-seed0", "--device", "cpu", "--save-logits", logits)
    for key, noise in [("Home", 0.01), ("End", 10)]:
        slide(page, "Noise", key)
        row = next(it for it in cells(page.locator(".probe table")) if it[0] == "SAM")
        found = flatlab("probe", logits, "--noise", noise)
        shares = [found["expected_flips"] / 60, min(found["flips"]) / 60]
        assert list(map(number, row[1:3])) == approx(shares, abs=6e-5)
        assert float(row[3]) == approx(found["r_flat"], rel=1e-3)
        drawn = table(page, "Each class\\'s correlation, and R_flat")
        each = drawn["correlation"][drawn["Method"].index("SAM")].split(", ")
        assert list(map(float, each)) == approx(found["correlations"], rel=1e-3)


def test_two_classes_flip_with_the_normal_tail(report, tmp_path):
    margins = np.linspace(0.01, 0.5, 40)
    np.save(tmp_path / "mine.npy", np.stack([margins, 0 * margins, np.full(40, -np.inf)], axis=1))
    page = report(tmp_path / "mine.npy")
    expected = stats.norm.sf(margins / (0.1 * np.sqrt(2))).mean()
    assert number(cells(page.locator(".probe table"))[1][1]) == approx(expected, abs=6e-5)
    assert sections(page) == ["seeds", "probe"]


def test_curves_have_their_bands_and_the_papers_table(report, read, study, tmp_path):
    folder = made_up_study.write(tmp_path / "paper", [0.5], seeds=3)
    page = report(folder)
    runs = [(it / "metrics.jsonl").read_text() for it in folder.glob("runs/sam-*")]
    nll = np.array([[json.loads(it)["test_nll"] for it in run.splitlines()] for run in runs])
    assert column(page, "Test NLL", "SAM") == approx(nll.mean(axis=0), rel=1e-3)
    drawn = table(page, "Test NLL")
    ends = [list(map(float, it.split(", "))) for it in drawn["SAM, range"]]
    assert np.array(ends) == approx(np.stack([nll.min(0), nll.max(0)], axis=1), rel=1e-3)
    assert "SAM (paper)" not in drawn

    page.get_by_role("checkbox", name="Table 9").check()
    drawn = table(page, "Test accuracy")
    rings = zip(drawn["epochs trained"], drawn["FSFP (paper)"], strict=True)
    published = {"20": "48.11%", "50": "49.73%", "100": "51.08%", "150": "58.53%", "200": "64.83%"}
    assert {epoch: it for epoch, it in rings if it} == published
    expect(read(study / "report.html").get_by_role("checkbox", name="Table 9")).to_have_count(0)


def test_names_stay_text_in_the_page_and_in_its_exports(report, read, tmp_path):
    with open(tmp_path / "names.csv", "w", newline="", encoding="utf-8") as file:
        rows = [
            [MARKUP, name, seed, 0.1 * place + 0.01 * seed * place]
            for place, name in enumerate(["sgd", MARKUP, FORMULA, "bell\a" + "long" * 60])
            for seed in range(3)
        ]
        csv.writer(file).writerows([["model", "method", "seed", "score"], *rows])
    page = report(tmp_path / "names.csv", **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    expect(page.locator("h1")).to_contain_text(MARKUP)
    assert MARKUP in page.title()

    drawing = ElementTree.fromstring(download(page, "Save as SVG: Score of each run"))
    tags = {it.tag.split("}")[1] for it in drawing.iter()}
    assert tags == {"svg", "title", "rect", "path", "text"}
    assert {MARKUP, FORMULA} <= set(drawing.itertext())
    for name in ["Every run, as CSV", "The statistics, as CSV"]:
        methods = {it["method"] for it in csv.DictReader(io.StringIO(download(page, name)))}
        assert {MARKUP, "'" + FORMULA} <= methods

    pick(page, "Baseline", MARKUP)
    page.get_by_role("checkbox", name=FORMULA).uncheck()
    expect(page).to_have_url(re.compile("hide=%3D1"))
    again = read(tmp_path / "page.html", page.url.split("#/")[1])
    expect(again.get_by_role("checkbox", name=FORMULA)).not_to_be_checked()
    expect(again.locator(".findings")).to_contain_text(f"higher than {MARKUP} in score")
    assert [it.locator("img").count() for it in (page, again)] == [0, 0]


def test_a_chart_saves_in_black_on_white_whatever_the_theme(read, study, browser):
    page = read(study / "report.html", color_scheme="dark")
    drawing = download(page, "Save as SVG: Test accuracy")
    assert "currentColor" not in drawing and "var(" not in drawing and "NaN" not in drawing
    alone = browser.new_page()
    alone.goto("data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode())
    expect(alone.locator("text")).to_contain_text(["Test accuracy", "SGD", "SAM", "epochs"])
    outside = """all => all.map(it => it.getBoundingClientRect())
        .filter(it => it.left < 0 || it.right > 600 || it.top < 0).length"""
    assert alone.locator("text").evaluate_all(outside) == 0
    alone.close()


def test_partial_results_give_a_sensible_page(report, study, tmp_path):
    page = report(study / "runs/sgd-seed0")
    expect(page.locator(".findings")).to_contain_text("with one method there is nothing to test")
    assert "curves" in sections(page) and "differences" not in sections(page)

    expect(page.locator("#missing")).not_to_contain_text(re.compile("stability|toy|linear"))

    page = report(FIXTURES / "run-format-1")
    expect(page.locator(".findings")).to_contain_text("0 of 1 run finished (1 unfinished)")
    assert sections(page) == ["curves", "diagnostics"]

    page = report(FIXTURES / "study-format-1", FIXTURES / "report-format-1.html")
    expect(page.locator("#missing")).to_contain_text("kept their predictions")
    pick(page, "Evidence for", "page report-format-1.html")
    assert "probe" in sections(page)

    (tmp_path / "planned").mkdir()
    shutil.copy(study / "study.json", tmp_path / "planned")
    page = report(tmp_path / "planned")
    expect(page.locator(".findings")).to_contain_text("no final figures to compare yet")
    assert sections(page) == []


def test_its_json_makes_the_same_page_and_a_newer_format_is_named(
    read, visit, study, flatlab, tmp_path
):
    (tmp_path / "saved.json").write_text(
        download(read(study / "report.html"), "Everything, as JSON")
    )
    flatlab("report", tmp_path / "saved.json", "--out", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert text == (study / "report.html").read_text()

    (tmp_path / "page.html").write_text(text.replace('{"format":1,', '{"format":2,'))
    page = visit("", base=(tmp_path / "page.html").as_uri())
    expect(page.get_by_role("alert")).to_contain_text("format 2, and this flatlab reads up to 1")
    expect(page.locator(".findings")).to_be_visible()


def test_a_served_page_follows_its_study_and_gives_out_no_file(browser, flatlab, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY.split("[arms")[0])
    command = ["study", tmp_path / "study.toml", "--out", tmp_path / "s", "--method", "sgd"]
    flatlab(*command, "--shard", "0/3")
    page = browser.new_page()
    with serve(BINARY, str(tmp_path / "s")) as url:
        page.goto(url)
        expect(page.get_by_role("status")).to_contain_text("Live: 1 done, 0 running, 2 waiting")
        controls = page.locator("#picks").bounding_box()
        expect(page.locator(".findings")).to_contain_text("1 of 3 runs finished")
        page.locator("#seeds .as-table summary").first.click()
        flatlab(*command, "--shard", "1/3")
        expect(page.locator(".findings")).to_contain_text("2 of 3 runs finished")
        expect(page.get_by_role("status")).to_contain_text("2 done")
        page.evaluate("scrollTo(0, 0)")
        assert page.locator("#picks").bounding_box() == controls
        expect(page.locator("#seeds td").last).to_have_text(re.compile("%, .*%"))

        def get(path):
            connection = http.client.HTTPConnection(urlsplit(url).netloc)
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")

        assert urlsplit(url).hostname == "127.0.0.1"
        assert "site_bg.wasm" in get("/lessons.html")[1]
        assert tmp_path.name not in get("/")[1] + get("/report.json")[1]
        for path in ["study.json", "runs/sgd-seed0/config.toml", "../study.toml", "s/study.json"]:
            assert get(f"/{path}")[0] == 404
    expect(page.get_by_role("status")).to_contain_text("Not live")
    page.close()


def test_a_race_saves_as_a_result_page(visit, read, tmp_path):
    race = visit("race?seeds=2&lambda=2")
    race.get_by_role("button", name="Play").click()
    expect(race.locator(".progress")).to_contain_text("Finished")
    (tmp_path / "race.html").write_text(download(race, "Save as a result page"), encoding="utf-8")
    page = read(tmp_path / "race.html")
    expect(page.locator("h1")).to_have_text("SGD, FSFP and SAM: MLP on spirals")
    assert {"differences", "reliability", "probe"} <= set(sections(page))
    assert column(page, "Test accuracy", "epochs trained") == list(range(5, 201, 5))
    assert column(page, "Test accuracy", "SAM") == approx(
        column(race, "Test accuracy", "SAM"), abs=2e-4
    )
    expect(page.locator("pre")).to_have_text(re.compile(r"#/race\?v=1&.*lambda=2"))


def test_the_gap_is_ranked_within_arms_in_the_answer_and_on_the_chart(report, tmp_path):
    rows = [
        f"{method},{seed},{10 * level + seed},{10 * level - seed}"
        for level, method in enumerate(["sam", "fsfp", "sgd"], 1)
        for seed in range(5)
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["method,seed,sharpness,gap", *rows]))
    page = report(tmp_path / "runs.csv")
    expect(page.locator(".findings")).to_contain_text("gap falls with sharpness")
    expect(page.locator("#gap figcaption")).to_contain_text("ρ -1.00 within arms")
