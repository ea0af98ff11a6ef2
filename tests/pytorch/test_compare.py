"""`compare` on random tables, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats


def random_table(seed):
    """Rows in any order; from seed 4 on, with runs and values missing."""
    rng = np.random.default_rng(seed)
    seeds = rng.integers(5, 12)
    table = pd.DataFrame(
        {
            "method": np.repeat(["sgd", "a", "b", "c"], seeds),
            "seed": np.tile(np.arange(seeds), 4),
            "gap": rng.integers(8, size=4 * seeds),
        }
    )
    spread = np.repeat(rng.uniform(0.2, 3, 4), seeds)
    table["x"] = (rng.normal(table.gap / 3, spread) + table.seed) * 10.0 ** rng.integers(-8, 8)
    if seed >= 4:
        table.loc[rng.choice(len(table), 2), "x"] = np.nan
        table = table.drop(rng.integers(len(table)))
    return table.sample(frac=1, random_state=seed)


@pytest.mark.parametrize("seed", range(12))
def test_every_statistic_equals_scipys(flatlab, seed):
    table = random_table(seed)
    table.to_csv("table.csv", **({"sep": ";", "decimal": ","} if seed % 2 else {}))
    found = flatlab("compare table.csv")
    table = table.dropna()
    wide = table.pivot(index="seed", columns="method", values="x")
    differences = [it for it in found["comparisons"] if it["metric"] == "x"]
    assert sorted(it["method"] for it in differences) == ["a", "b", "c"]

    chosen = []
    for it in differences:
        own, baseline = wide[it["method"]].dropna(), wide.sgd.dropna()
        pairs = wide[[it["method"], "sgd"]].dropna()
        tests = {
            "student": stats.ttest_ind(own, baseline),
            "welch": stats.ttest_ind(own, baseline, equal_var=False),
            "paired": stats.ttest_rel(pairs[it["method"]], pairs.sgd),
        }
        for name, test in tests.items():
            expected = [test.statistic, test.df, test.pvalue, *test.confidence_interval()]
            ours = [it[name][key] for key in ("t", "df", "p")] + it[name]["interval"]
            assert ours == pytest.approx(expected, rel=1e-6, abs=0), name
        assert it["difference"] == pytest.approx(own.mean() - baseline.mean(), rel=1e-9, abs=0)
        assert it["test"] == ("paired" if len(pairs) == len(own) == len(baseline) else "welch")
        test = tests[it["test"]]
        chosen.append(test.pvalue)

        # The exact power comes from the noncentral t distribution.
        critical = stats.t.ppf(0.975, test.df)
        shift = optimize.brentq(
            lambda x, c=critical, df=test.df: stats.nct.sf(c, df, x) - 0.8, 1, 9
        )
        error = it[it["test"]]["difference"] / test.statistic
        assert it["detectable"] == pytest.approx(shift * error, rel=1e-5, abs=0)

    order = np.argsort(chosen)
    holm = np.minimum(np.maximum.accumulate(np.sort(chosen) * [3, 2, 1]), 1)
    assert [differences[it]["holm_p"] for it in order] == pytest.approx(holm, rel=1e-6)
    (correlation,) = found["correlations"]
    expected = stats.spearmanr(table.x, table.gap)
    assert [correlation["rho"], correlation["p"]] == pytest.approx(list(expected), rel=1e-6)
