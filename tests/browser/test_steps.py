"""The steps lesson, against orbits found by NumPy and SciPy in float64."""

import re

import numpy as np
import pytest
from browser import figure, settle
from numpy.polynomial import Polynomial
from playwright.sync_api import expect
from pytest import approx
from reading import PHONE, choose, column, go, painted, press, shown, slide, table

WHOLE = "Where it ends up, at every rate"


def settings(page, name):
    """The link's settings, once it has caught up with `name`, which must match."""
    expect(page).to_have_url(re.compile(name))
    pairs = (it.split("=") for it in page.url.split("?")[1].split("&"))
    return {key: float(value) for key, value in pairs}


def descent(s, lr, start, steps):
    """The weights and losses, from the loss as one polynomial."""
    g = Polynomial([1, -s, s])
    loss, weights = g(g(g)), [start]
    gradient = loss.deriv()
    for _ in range(steps):
        weights.append(weights[-1] - lr * gradient(weights[-1]))
    return np.array(weights), loss(np.array(weights))


def test_each_reference_orbit_has_its_attractor_and_exponent(visit):
    page = visit("steps")
    for s, lr, start, verdict, exponent in [
        (1, 1, 0.3, "a fixed point", -0.980829),
        (3, 0.01, 0.1, "a fixed point", -1.810708),
        (3, 0.02, 0.08, "a cycle of period 2", -0.552776),
        (4, 0.02, 0.3, "a cycle of period 4", -0.493590),
        (4, 0.015, 0.3, "a cycle of period 2", -0.738094),
    ]:
        go(page, f"steps?v=1&s={s}&lr={lr}&start={start}")
        assert figure(page, "It ends in") == verdict
        assert shown(page, "Lyapunov exponent") == approx(exponent, rel=5e-4)
    last = column(page, "Step by step, as a cobweb", "Weight now")[-2:]
    assert sorted(last) == approx([0.2641915, 0.3606100], abs=1e-7)
    go(page, "steps?lr=0.04")
    assert (figure(page, "It ends in"), figure(page, "Lyapunov exponent")) == ("divergence", "–")
    assert not any("worker" in address for address in page.requests)


def test_two_starts_part_ways_while_their_averages_agree(visit):
    page = visit("steps")
    assert figure(page, "It ends in") == "chaos"
    assert shown(page, "Lyapunov exponent") == approx(0.55, abs=0.04)
    (first, losses), (second, _) = (descent(4, 0.025, it, 20) for it in (0.3, 0.300001))
    press(page, "Step", 12)
    assert shown(page, "Distance between the two") == approx(abs(first - second)[12], rel=0.05)
    drawn = [column(page, "Two nearby starts", it) for it in ("First start", "Second start")]
    assert np.array(drawn)[:, :21] == approx(np.array([first, second]), abs=1e-4)
    apart = column(page, "How far apart they are", "Distance")
    assert apart[:21] == approx(abs(first - second), rel=2e-3) and max(apart) > 0.1

    title = "Their average losses so far"
    averages = [column(page, title, it) for it in ("First start", "Second start")]
    assert averages[0][:10] == approx(np.cumsum(losses)[:10] / np.arange(1, 11), rel=1e-3)
    assert table(page, title)["Steps averaged"][-1] == "10000"
    assert averages[0][-1] == approx(averages[1][-1], rel=0.02)
    assert shown(page, "Second’s long-run loss") == approx(averages[0][-1], rel=0.02)


def test_the_diagram_paints_the_attractors_and_a_zoom_magnifies_them(visit):
    page = visit("steps")
    columns = painted(page.locator(".diagram canvas"))
    at = {lr: columns[round(lr / 0.04 * (len(columns) - 1))] for lr in (0.01, 0.02, 0.025, 0.04)}
    assert [len(at[0.01]), len(at[0.02]), len(at[0.04])] == [2, 8, 0] and len(at[0.025]) > 100
    # The minima are the roots of g(g(w)) = ½.
    assert at[0.01] == approx([0.308658, 0.691342], abs=1 / 600)

    go(page, "steps?lr=0.015&zoom=16&across=0.015&up=0.25")
    columns = painted(page.locator(".diagram canvas"))
    [share] = columns[len(columns) // 2]
    assert 0.25 + (share - 0.5) / 16 == approx(0.2641915, abs=1 / 16 / 600)
    drawn = table(page, "Where it ends up, 16 times closer")
    assert float(drawn["Learning rate"][0]) == 0.015 - 0.04 / 32


@pytest.mark.parametrize("options", [{}, PHONE], ids=["mouse", "touch"])
def test_pointing_at_the_diagram_sets_the_rate_and_where_to_zoom(visit, options):
    page = visit("steps", **options)
    diagram = page.get_by_role("application")
    box = diagram.bounding_box()
    place = {"x": 0.4 * box["width"], "y": 0.64 * box["height"]}
    (diagram.tap if options else diagram.click)(position=place)
    press(page, "Zoom in", 2)
    assert figure(page, "It ends in") == "a cycle of period 2"
    link = settings(page, "zoom=4")
    assert [link["lr"], link["across"], link["up"]] == approx([0.016, 0.016, 0.36], rel=0.02)
    title = "Where it ends up, 4 times closer"
    assert table(visit(page.url.split("#/")[1]), title) == table(page, title)
    press(page, "Show all")
    expect(page.get_by_text(WHOLE)).to_be_visible()


def test_keys_move_zoom_and_pan_the_diagram_and_the_slider_grows_finer(visit):
    page = visit("steps?lr=0.02")
    slide(page, "Learning rate", "ArrowRight")
    assert settings(page, "lr=0.0201&")["zoom"] == 1
    diagram = page.get_by_role("application")
    for key in "++++++-":
        diagram.press(key)
    settle(page)
    slide(page, "Learning rate", "ArrowLeft")
    before = settings(page, "lr=0.02009&.*zoom=32")
    assert min(abs(descent(4, 0.0201, 0.3, 400)[0][-4:] - before["up"])) < 0.005
    slide(page, "Learning rate", "End")
    diagram.press("ArrowRight")
    after = settings(page, r"lr=(0.0207\d+)&.*across=\1&")
    assert after["lr"] > before["across"] + 0.04 / 64
    choose(page, "One valley")
    assert settings(page, "s=1&")["zoom"] == 1 and figure(page, "It ends in") == "a fixed point"


def test_links_at_the_limits_draw_and_those_past_them_are_refused(visit):
    page = visit("steps")
    for query in ["lr=0&start=0", "lr=0.04&start=1&zoom=3&up=1", "start=0.5&gap=1e-12"]:
        go(page, f"steps?{query}")
        expect(page.locator(".notice")).to_have_count(0)
        assert not re.search("NaN|inf", page.locator("main").inner_html())
    for query in ["s=2", "lr=1", "lr=NaN", "zoom=0", "zoom=100000", "start=-1", "up=inf", "gap=0"]:
        go(page, f"steps?{query}")
        expect(page.locator(".notice")).to_contain_text("damaged")
