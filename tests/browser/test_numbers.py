"""Each lesson's numbers, against the native code's for the same seed."""

import itertools
import re
import tomllib
from pathlib import Path

import numpy as np
from browser import figure
from playwright.sync_api import expect
from pytest import approx
from reading import choose, close, column, number, press, shown, slide, table
from scipy import stats

STUDY = Path(__file__).parents[2] / "findings/cifar100-full"


def numbers(cell):
    return [number(it) for it in cell.split(", ")]


def test_flips_counts_what_the_probe_counts(visit, flatlab, tmp_path):
    page = visit("flips?v=1&cat=2&fox=1.9&dog=1.5&owl=0&noise=0.3&seed=7")
    slide(page, "Cat", "ArrowRight")
    press(page, "Step", 24)
    np.save(tmp_path / "row.npy", [[2.05, 1.9, 1.5, 0]])
    probe = flatlab("probe", tmp_path / "row.npy", "--noise", 0.3, "--trials", 25, "--seed", 7)
    tiles = page.locator(".recent i").evaluate_all("all => all.map(it => +it.matches('.flip'))")
    assert tiles == probe["flips"] and 0 < sum(tiles) < 25
    assert shown(page, "Counted flip rate") == close(sum(tiles) / 25)
    assert shown(page, "Exact flip rate") == close(probe["expected_flips"])
    assert shown(page, "Margin γ") == 0.15
    assert not any("worker" in address for address in page.requests)
    press(page, "Reset")
    assert shown(page, "Shakes") == 1


def test_boundary_trains_as_the_native_code_does_on_drawn_points_too(visit, native):
    page = visit("boundary?v=1&points=moons&seed=3&noise=0.5&drawn=21020")
    press(page, "Step", 4)
    scene = {"shape": "moons", "drawn": [{"at": [-0.79, 0.59], "class": 2}], "lr": 0.1, "seed": 3}
    expected = native("boundary", 4, 0.5, **scene)
    assert column(page, "Training loss", "Loss") == close([it[1] for it in expected["losses"]])
    assert shown(page, "Points right") == close(expected["accuracy"])
    assert shown(page, "Points’ flip rate") == close(expected["flip_rate"])
    slide(page, "Noise scale", "End")
    assert shown(page, "Epoch") == 12
    assert shown(page, "Points’ flip rate") == close(native("boundary", 4, 3, **scene)["flip_rate"])


def test_rescale_moves_the_surface_and_not_the_predictions(visit, native):
    page = visit("rescale?v=1&points=moons&seed=2")
    titles = ["What it predicts", "The loss around its weights"]
    before = [table(page, title) for title in titles]
    slide(page, "Scale α", "End", "ArrowLeft")
    after = [table(page, title) for title in titles]
    assert before[0] == after[0] and before[1] != after[1]
    expected = native("rescale", scale=20, shape="moons", seed=2)
    # These follow 300 steps of training, which magnify rounding.
    for name, key in [("Absolute sharpness", "absolute"), ("R_flat", "r_flat")]:
        assert shown(page, name) == approx(expected["measures"][key], rel=0.03)
        sweep = column(page, "Three measures, at every scale", name)
        assert sweep == approx([it[key] for it in expected["sweep"]], rel=0.03)
    assert [number(it) for it in after[1]["First 0"]] == approx(expected["surface"][10::105], 0.03)


def test_the_surfaces_and_the_networks_on_them_are_the_native_codes(visit, native):
    page = visit("surface?v=1&points=moons&rho=0.2&seed=2&x=0.25&y=-0.5")
    expected = native("surface", point=[0.25, -0.5], shape="moons", rho=0.2, seed=2)["minima"]
    for place, (name, minimum) in enumerate(zip(["SGD", "SAM"], expected, strict=True)):
        panel = page.locator(".twins figure").nth(place)
        loss, accuracy, _ = map(number, panel.locator("dd").all_inner_texts())
        # These follow 400 steps of training, which magnify rounding.
        assert [loss, accuracy] == approx([minimum["loss"], minimum["test_accuracy"]], rel=0.05)
        panel.locator("summary").first.click()
        cells = page.get_by_role("table", name=f"{name}’s loss").locator("td")
        expect(cells).to_have_count(25)
        grid = np.reshape(list(map(float, cells.all_inner_texts())), (5, 5))
        assert grid == approx(np.reshape(minimum["losses"], (21, 21))[::5, ::5], rel=0.05)
        assert grid[0, 3] == close(loss)


def test_fsfp_steps_through_the_algorithm_and_on_to_the_next_batch(visit, native):
    page = visit("fsfp?v=1&noise=0.3&trained=10&seed=1")
    press(page, "Step", 5)
    expected = native("batch", 1, noise=0.3, trained=10, seed=1, **{"lambda": 0.5})
    assert shown(page, "Training step") == 11

    def grid(title):
        return np.array(list(table(page, title).values())[1:]).T

    chances = np.vectorize(number)(grid("Probability of each class"))
    assert chances == approx(np.array(expected["probabilities"]), abs=0.0051)
    press(page, "Step")
    assert (grid("Which predictions flip, trial by trial").T == "×").tolist() == expected["flipped"]
    press(page, "Step")
    chosen = table(page, "Flips in each trial")["Chosen"]
    assert [place for place, it in enumerate(chosen) if it] == [np.argmin(expected["flips"])]
    press(page, "Step")
    bars = table(page, "Correlation of each class")
    cells = zip(bars["Other classes"], bars["Largest in size"], strict=True)
    assert [number(a + b) for a, b in cells] == close(expected["correlations"])
    press(page, "Step")
    push = grid("Push on each logit, in millionths").astype(float)
    assert push == approx(1e6 * np.array(expected["push"]), abs=0.6)


CURVES = {
    "Test accuracy": "test_accuracy",
    "Training loss": "train_loss",
    "Calibration error": "test_ece",
    "Flip rate at ε = 0.1": "flip_rate",
    "R_flat": "r_flat",
    "Absolute sharpness": "absolute_sharpness",
}


def test_a_race_on_points_matches_and_its_verdict_is_scipys(visit, native):
    page = visit("race?v=1&data=clusters&lambda=5&rho=0.2&label-noise=0.1&seeds=2&seed=5")
    press(page, "Step", 2)
    scene = {"shape": "clusters", "lr": 0.1, "lambda": 5, "rho": 0.2, "label_noise": 0.1}
    scene |= {"seed": 5, "seeds": 2}
    runs = [native("race", 2, race=scene, place=it)["standing"]["run"] for it in range(6)]
    for title, key in CURVES.items():
        columns = table(page, title)
        for run in runs:
            cells = columns[f"{run['method'].upper()}, seed {run['seed']}"]
            assert [number(it) for it in cells] == close([it[key] for it in run["history"]]), key

    for summary in page.locator("details[open] summary").element_handles():
        summary.click()
    press(page, "Play")
    expect(page.get_by_role("button", name="Replay")).to_be_visible()
    result = table(page, "The result")
    # Each accuracy is a count out of 768.
    seeds = np.array([[round(768 * it) for it in numbers(row)] for row in result["Each seed"]])
    tests = [stats.ttest_rel(arm, seeds[0]).pvalue for arm in seeds[1:]]
    for verdict, p in zip(page.locator(".result p").all_inner_texts(), tests, strict=True):
        holm = min(1, max(p, 2 * min(tests)))
        assert float(verdict.split("p = ")[1][:-1]) == approx(holm, rel=0.06)
        assert ("no detectable difference" in verdict) == (holm >= 0.05)


def test_a_race_on_images_is_what_flatlab_train_does(visit, flatlab, tmp_path):
    page = visit("race?v=1&data=fashion&lr=0.003&label-noise=0.1&seeds=1&seed=1")
    press(page, "Step", 3)
    expect(page.locator(".fragile li")).to_have_count(18)
    flags = "--data fashion --model resnet8 --width 8 --train-limit 400 --test-limit 200 --lr 0.003"
    flags += " --batch-size 25 --epochs 1 --seed 1 --label-noise 0.1 --device cpu"
    for method in ["sgd", "fsfp", "sam"]:
        trained = flatlab("train", *flags.split(), "--method", method, "--out", tmp_path / method)
        assert column(page, "Training loss", method.upper()) == close([trained["train_loss"]])
        accuracy = column(page, "Test accuracy", method.upper())
        assert accuracy == approx([trained["test_accuracy"]], abs=0.011)


def test_evidence_tests_the_papers_runs_as_scipy_does(visit):
    page = visit("evidence")
    for claim, number_in_paper, omission in [
        ("Accuracy, ResNet-50", 2, "No run"),
        ("Absolute sharpness", 10, "SGD’s highest"),
    ]:
        choose(page, claim)
        choose(page, omission)
        runs = table(page, f"The runs in the paper’s Table {number_in_paper}")
        sgd, fsfp = (
            [float(it) for it in "".join(runs[name]).split(", ")] for name in ("SGD", "FSFP")
        )
        assert len(sgd) == (5 if omission == "No run" else 4)
        p = stats.ttest_ind(fsfp, sgd, equal_var=False).pvalue
        assert shown(page, "Welch’s p") == approx(p, rel=0.01)
        expect(page.locator(".narration")).to_contain_text(
            "support" if p < 0.05 else "do not establish"
        )
        total, real = sum(sgd + fsfp), abs(np.mean(fsfp) - np.mean(sgd))
        deals = [
            sum(it) / 5 - (total - sum(it)) / len(sgd)
            for it in itertools.combinations(sgd + fsfp, 5)
        ]
        matched = sum(abs(it) > real - 1e-9 for it in deals)
        assert figure(page, "Deals as large as the real one") == f"{matched} of {len(deals)}"


def test_evidence_shows_what_compare_finds_in_flatlabs_own_study(visit, flatlab):
    page, found = visit("evidence"), flatlab("compare", STUDY)
    arms = [arm["metrics"] for arm in found["arms"]]
    means = {name: [arm[name]["mean"] for arm in arms] for name in found["metrics"]}
    # The paper's gains are those of its Table 6.
    for place, (title, metric, scale, decimals, paper) in enumerate(
        [("Test accuracy", "test_accuracy", 100, 2, 1.77), ("Test NLL", "test_nll", 1, 3, -0.167)]
    ):
        runs = table(page, f"{title}: flatlab’s runs")
        assert [it.lower() for it in runs["Method"]] == [it["method"] for it in found["arms"]]
        for cell, mean, arm in zip(runs["Runs"], runs["Mean"], arms, strict=True):
            assert numbers(cell) == close([scale * it for it in arm[metric]["values"]])
            assert number(mean) == close(scale * arm[metric]["mean"])
        tests = [it for it in found["comparisons"] if it["metric"] == metric]
        gains = table(page, f"{title}: the paper’s gain and flatlab’s")
        sizes = [paper] + [scale * it["difference"] for it in tests]
        assert list(map(number, gains["Difference"])) == close(sizes)
        for cell, test in zip(gains["95% interval"][1:], tests, strict=True):
            assert numbers(cell) == close([scale * it for it in test["interval"]])
        fsfp, sam = tests
        text = page.locator(".verdict").nth(place).inner_text().replace("−", "-")
        figures = [fsfp["difference"], *fsfp["interval"], paper / scale]
        figures += [sam["difference"], *sam["interval"], fsfp["detectable"]]
        assert re.findall(r"-?\d+\.\d+", text) == [f"{scale * it:.{decimals}f}" for it in figures]
        assert text.startswith("No detectable") == (fsfp["holm_p"] >= 0.05)

    def rows(title):
        cells = zip(*table(page, title).values(), strict=True)
        return {name: [*map(number, figures)] for name, *figures in cells}

    sharpness = {
        "Absolute": "absolute_sharpness",
        "Normalised": "normalized_sharpness",
        "Worst-case": "worst_case_sharpness",
        "Top eigenvalue": "top_eigenvalue",
    }
    # Sharpness is shown to three digits.
    expected = {name: [float(f"{x:.3g}") for x in means[it]] for name, it in sharpness.items()}
    expected["Flip rate"] = close(means["test_flip_rate"])
    assert rows("Mean sharpness and flip rate in flatlab’s runs") == expected
    plan = tomllib.loads(STUDY.with_suffix(".toml").read_text())
    assert rows("The two studies of ResNet-18, and their test accuracy") == {
        "Width": [64, plan["width"]],
        "Epochs": [200, plan["epochs"]],
        "Weight decay": [0.0005, plan["weight-decay"]],
        "SGD’s accuracy": close([0.6269, means["test_accuracy"][0]]),
        "FSFP’s accuracy": close([0.6446, means["test_accuracy"][1]]),
        "SAM’s accuracy": close([0.6773, means["test_accuracy"][2]]),
    }


def test_evidence_probes_a_file_as_the_command_does(visit, flatlab, tmp_path):
    rng = np.random.default_rng(0)
    np.savez(
        tmp_path / "own.npz", logits=rng.normal(size=(300, 7)), labels=rng.integers(7, size=300)
    )
    page = visit("evidence?v=1&noise=0.2&seed=9")
    assert not any("worker" in address for address in page.requests)
    page.locator("input[type=file]").set_input_files(tmp_path / "own.npz")
    probe = flatlab("probe", tmp_path / "own.npz", "--noise", 0.2, "--seed", 9)
    assert shown(page, "Counted flip rate") == close(np.mean(probe["flips"]) / 300)
    assert shown(page, "Exact flip rate") == close(probe["expected_flips"] / 300)
    for name, key in [("R_flat", "r_flat"), ("Accuracy", "accuracy"), ("ECE", "ece")]:
        assert shown(page, name) == close(probe[key])
