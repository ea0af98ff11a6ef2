"""Each claim of the teacher's guide, against the scene that its link opens."""

import re
from pathlib import Path

import numpy as np
import pytest
from browser import figure
from playwright.sync_api import expect
from pytest import approx
from reading import choose, column, go, number, press, shown, slide, table

GUIDE = " ".join((Path(__file__).parents[2] / "web/guide.md").read_text().split())


@pytest.fixture
def follow(visit):
    """Opens the guide's link of that `text`, once the guide is seen to make those `claims`."""

    def open_link(text, *claims):
        assert [it for it in claims if it not in GUIDE] == []
        return visit(re.search(rf"\[{text}\]\(#/(.*?)\)", GUIDE)[1])

    return open_link


def finish(page):
    press(page, "Play")
    expect(page.get_by_role("button", name="Replay")).to_be_visible()


def test_ties_flip_half_and_three_quarters_of_the_time(follow):
    page = follow("Try four", "A half, and three quarters")
    assert shown(page, "Exact flip rate") == 0.75
    go(page, "flips?cat=4&fox=4&dog=0&owl=0")
    press(page, "Step", 40)
    assert shown(page, "Exact flip rate") == 0.5


def test_nothing_flips_within_the_brackets_but_a_shake_can_leave_them(follow):
    page = follow("the first lesson", "a shake can always leave the brackets")
    press(page, "Step", 60)
    flips, within = map(int, figure(page, "Flips within the brackets").split(" of "))
    assert flips == 0 < within < 61


def test_two_clumps_in_a_corner_leave_most_places_steady(follow):
    page = follow("draw their own points", "in most places it never flips")
    go(page, page.url.split("#/")[1] + "&drawn=005050081001006120201251812226")
    finish(page)
    cells = sum(list(table(page, "Its answer at every place").values())[1:], [])
    assert sum(it.endswith("flips 0.00%") for it in cells) > len(cells) / 2


def test_ten_times_the_logits_is_a_tenth_of_the_noise(follow):
    page = follow("the first lesson", "just as if ε were ten times smaller")
    go(page, "flips?cat=4&fox=3&dog=1&owl=0&noise=1")
    larger = shown(page, "Exact flip rate")
    go(page, "flips?cat=0.4&fox=0.3&dog=0.1&owl=0&noise=0.1")
    assert shown(page, "Exact flip rate") == larger > 0.2


def minima(page):
    """Each one's mean loss over its surface, and its test accuracy."""
    for summary in page.locator(".relief + details:not([open]) summary").element_handles():
        summary.click()
    cells = page.locator(".relief + details td")
    expect(cells).to_have_count(50)
    walls = np.reshape(list(map(float, cells.all_inner_texts())), (2, 25)).mean(1)
    right = page.locator("dt:text-is('Test accuracy') + dd").all_inner_texts()
    return walls, list(map(number, right))


def test_sams_bowl_is_a_little_flatter_and_a_far_flatter_one_is_worse(follow):
    page = follow(
        "Turn the two bowls", "On seeds 0 to 4 its walls are lower", "within half a point"
    )
    for seed in range(5):
        go(page, f"surface?seed={seed}")
        walls, right = minima(page)
        assert 0.7 < walls[1] / walls[0] < 1 and abs(right[1] - right[0]) < 0.005
    go(page, "surface?seed=4&x=0.5")
    assert max(minima(page)[1]) < min(right) - 0.05
    walls, right = minima(
        follow("ten times the radius", "far flatter, and its test accuracy is lower")
    )
    assert walls[1] < walls[0] / 3 and right[1] < right[0]


def test_sharpness_rises_at_both_ends_unless_it_is_normalised(follow):
    page = follow("Slide α", "sharpness rise at both ends", "so it does not mind")
    absolute, normalised = (
        column(page, "Three measures, at every scale", f"{it} sharpness")
        for it in ["Absolute", "Normalised"]
    )
    assert min(absolute[0], absolute[-1]) > 5 * absolute[5]
    assert normalised == approx([normalised[5]] * 11, rel=0.05)


def test_r_flat_tends_to_grow_while_flips_vanish(follow, native):
    page = follow("train it first", "it tends to grow as the network grows confident")
    expect(page.locator(".narration")).to_contain_text("tie for the fewest flips")

    def mean(trained, key):
        scene = {"noise": 0.1, "lambda": 0.5, "trained": trained}
        return np.mean([np.sum(native("batch", **scene, seed=it)[key]) for it in range(8)])

    assert mean(1000, "r_flat") > 1.3 * mean(5, "r_flat")
    assert mean(1000, "flips") < mean(5, "flips") / 5


def test_the_papers_runs_are_as_the_guide_tells(follow):
    claims = ["Sharpness fell sixfold", "from 2.7 to 51, and two of them are as flat as FSFP’s"]
    page = follow("sharpness", *claims, "It gains in accuracy and in NLL", "FSFP shows none")
    runs = table(page, "The runs in the paper’s Table 10")
    sgd, fsfp = (np.array("".join(runs[it]).split(", "), float) for it in ("SGD", "FSFP"))
    assert [round(sgd.min(), 1), round(sgd.max()), round(sgd.mean() / fsfp.mean())] == [2.7, 51, 6]
    assert sum(sgd <= fsfp.max()) == 2
    for metric, better in [("Test accuracy", 1), ("Test NLL", -1)]:
        gains = table(page, f"{metric}: the paper’s gain and flatlab’s")
        assert next(iter(gains.values()))[1:] == ["FSFP", "SAM"]
        signs = [np.sign(np.array(it.split(", "), float)) for it in gains["95% interval"][1:]]
        assert np.array_equal(signs, [[-1, 1], [better, better]])


def test_the_rates_give_rest_cycles_and_chaos(follow):
    for text, verdict in [
        ("at rest", "a fixed point"),
        ("cycle of two", "a cycle of period 2"),
        ("of four", "a cycle of period 4"),
        ("chaos", "chaos"),
        ("look closer", "a cycle of period 16"),
    ]:
        assert figure(follow(text), "It ends in") == verdict


def test_the_outer_valleys_fork_first(follow):
    page = follow("at rest", "outer valleys fork first")
    choose(page, "Three")
    go(page, "steps?s=3&lr=0.02&start=0.08")
    assert figure(page, "It ends in") == "a cycle of period 2"
    go(page, "steps?s=3&lr=0.02&start=0.4")
    assert figure(page, "It ends in") == "a fixed point"


def test_a_smaller_gap_puts_off_the_parting_within_the_steps_that_are_played(follow):
    for text, claim, step in [("usual two", "0.1 apart at step 16", 16), ("Try it", "step 71", 71)]:
        page = follow(text, claim)
        apart = np.array(column(page, "How far apart they are", "Distance"))
        assert np.argmax(apart > 0.1) == step
        press(page, "Step", step)
        assert shown(page, "Distance between the two") >= 0.1


def test_starts_on_either_side_of_a_hilltop_have_other_averages(follow):
    page = follow("These two", "only for starts that end on the same attractor")
    first, second = (shown(page, f"{it}’s long-run loss") for it in ["First", "Second"])
    assert first != approx(second, rel=0.05)
    slide(page, "Gap to the second", "Home")
    assert shown(page, "Second’s long-run loss") == approx(first, rel=0.02)
