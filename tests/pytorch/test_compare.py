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


def shift(df, level):
    """The exact power comes from the noncentral t distribution."""
    critical = stats.t.isf(level / 2, df)
    return optimize.brentq(lambda x: stats.nct.sf(critical, df, x) - 0.8, critical, 2 * critical)


def within_arms(table):
    """The weighted mean of the arms' own correlations, and its p under Moulton's factor."""
    arms = [arm for _, arm in table.groupby("method")]
    weights = [len(arm) - 1 for arm in arms]
    rho = np.average([stats.spearmanr(it.x, it.gap).statistic for it in arms], weights=weights)
    ranks = pd.concat([arm[["x", "gap"]].rank().apply(stats.zscore, ddof=1) for arm in arms])
    seeds = table.seed[ranks.index].to_numpy()
    partners = (seeds[:, None] == seeds) & ~np.eye(len(seeds), dtype=bool)
    alike = [np.outer(it, it)[partners].mean() / np.mean(it**2) for it in ranks.to_numpy().T]
    df = sum(weights) / (1 + partners.sum(1).mean() * np.prod(np.clip(alike, 0, 1))) - 1
    return rho, 2 * stats.t.sf(abs(rho) * np.sqrt(df / (1 - rho**2)), df)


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
        chosen.append(tests[it["test"]])

    ps = [test.pvalue for test in chosen]
    holm = np.empty(3)
    holm[np.argsort(ps)] = np.minimum(np.maximum.accumulate(np.sort(ps) * [3, 2, 1]), 1)
    assert [it["holm_p"] for it in differences] == pytest.approx(holm, rel=1e-6)
    for place, (it, test) in enumerate(zip(differences, chosen, strict=True)):
        level = 0.05 / (1 + (np.delete(holm, place) >= 0.05).sum())
        error = it[it["test"]]["difference"] / test.statistic
        expected = [level, *test.confidence_interval(1 - level), shift(test.df, level) * error]
        ours = [it["level"], *it["interval"], it["detectable"]]
        assert ours == pytest.approx(expected, rel=1e-5, abs=0)

    (correlation,) = found["correlations"]
    expected = [*within_arms(table), stats.spearmanr(table.x, table.gap).statistic]
    assert [correlation[it] for it in ("rho", "p", "pooled_rho")] == pytest.approx(expected)


@pytest.mark.parametrize("seeds", [2, 3, 4, 6, 20])
@pytest.mark.parametrize("arms", [1, 3, 8, 60])
def test_the_detectable_size_holds_however_strict_the_correction(flatlab, seeds, arms):
    # Each arm differs from sgd by values of mean 0 and standard error 1.
    values = stats.zscore(np.arange(seeds), ddof=1) * np.sqrt(seeds)
    columns = {"sgd": 0 * values} | {f"arm{it}": values for it in range(arms)}
    rows = [(name, *it) for name, column in columns.items() for it in enumerate(column)]
    pd.DataFrame(rows, columns=["method", "seed", "score"]).to_csv("table.csv", index=False)
    it = flatlab("compare table.csv")["comparisons"][0]
    expected = [stats.t.isf(0.025 / arms, seeds - 1), shift(seeds - 1, 0.05 / arms)]
    assert [it["interval"][1], it["detectable"]] == pytest.approx(expected, rel=1e-5)
