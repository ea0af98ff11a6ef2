"""The figures in findings/whole-runs/README.md are those of the runs beside it."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

FOLDER = Path(__file__).parents[2] / "findings/whole-runs"
PAGE = (FOLDER / "README.md").read_text(encoding="utf-8").replace("−", "-")


def runs(metric, method, part=""):
    """Each program's values by seed, with accuracy in points."""
    tables = [pd.read_csv(FOLDER / f"{it}{part}.csv") for it in ("flatlab", "pytorch")]
    scale = 100 if metric == "test_accuracy" else 1
    return [scale * it.set_index(["method", "seed"])[metric][method] for it in tables]


def changes(metric):
    return [sam - sgd for sam, sgd in zip(runs(metric, "sam"), runs(metric, "sgd"), strict=True)]


def welch(pair, digits):
    test = stats.ttest_ind(*pair, equal_var=False)
    low, high = test.confidence_interval()
    cells = [f"{it.mean():.{digits}f} ± {it.std():.{digits}f}" for it in pair]
    difference = pair[0].mean() - pair[1].mean()
    cells.append(f"{difference:+.{digits}f} ({low:+.{digits}f} to {high:+.{digits}f})")
    return " | ".join(cells), test.pvalue


def test_the_first_part():
    nll = changes("test_nll")
    assert [list(it.index) for it in nll] == 2 * [list(range(200, 210))]
    rows = [
        welch(runs("test_nll", "sgd"), 3),
        welch(runs("test_accuracy", "sgd"), 2),
        welch(nll, 3),
        welch(changes("test_accuracy"), 2),
        (f"{nll[0].std():.3f} | {nll[1].std():.3f} | –", stats.levene(*nll).pvalue),
    ]
    rows.sort(key=lambda row: row[1])
    holm = np.maximum.accumulate([min(1, (5 - rank) * p) for rank, (_, p) in enumerate(rows)])
    for (cells, _), p in zip(rows, holm, strict=True):
        assert f"| {cells} | {p:.3f} |" in PAGE


def test_the_second_part():
    pair = runs("test_accuracy", "sgd", "-second")
    assert [list(it.index) for it in pair] == 2 * [list(range(210, 222))]
    cells, p = welch(pair, 2)
    assert f"| {cells} | {p:.3f} |" in PAGE
