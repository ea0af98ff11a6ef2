"""`compare`'s LaTeX, compiled by pdfLaTeX and read back from the PDF."""

import csv
import re
import subprocess
from pathlib import Path

import pytest
from product import BINARY

FINDINGS = Path(__file__).parents[2] / "findings/cifar100"
PAPER = r"""\documentclass[%s]{article}
\usepackage{booktabs,graphicx}
\begin{document}\input{table}\end{document}
"""
NAMES = [r"\input{x} & 50% #1", "[a]*$b$ {c}", "ours (α=0.1, ρ≤1)", "--x <y> |z|"]


@pytest.fixture
def typeset(tmp_path):
    """The lines of the PDF, each with single spaces. Nothing may stick out of the page's text."""

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def lines(*arguments, options=""):
        (tmp_path / "table.tex").write_text(run(BINARY, "compare", *arguments, "--format", "latex"))
        (tmp_path / "paper.tex").write_text(PAPER % options)
        log = run("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
        assert not re.search("Overfull|too large", log), log
        text = run("pdftotext", "-layout", "paper.pdf", "-")
        return [" ".join(line.split()) for line in text.splitlines()]

    return lines


@pytest.mark.parametrize("options", ["", "twocolumn"])
def test_the_findings_are_one_table_with_the_figures_of_the_json(flatlab, typeset, options):
    lines, found = typeset(FINDINGS, options=options), flatlab(f"compare {FINDINGS}")
    stars = {(it["method"], it["metric"]) for it in found["comparisons"] if it["holm_p"] < 0.05}
    rows = [line for line in lines if line.count("±") == 3]
    for row, arm in zip(rows, found["arms"], strict=True):
        cells = re.findall(r"([\d.]+) ± ([\d.]+) ?(∗?)", row)
        scales = {"test_accuracy": 100, "test_nll": 1, "test_ece": 1}
        for (mean, sd, star), (metric, scale) in zip(cells, scales.items(), strict=True):
            expected = [scale * arm["metrics"][metric][it] for it in ("mean", "sd")]
            half = 0.5 * 10 ** -len(mean.split(".")[1])
            assert [float(mean), float(sd)] == pytest.approx(expected, abs=half)
            assert bool(star) == ((arm["method"], metric) in stars)
    text = " ".join(lines)
    assert rows[2].startswith("SAM (ρ = 0.05)") and text.count("Table") == 1
    assert "paired t-test" in text and "Holm" in text


def test_every_table_compiles_too(typeset):
    assert "Differences from SGD" in typeset(FINDINGS, "--all")


def test_names_stay_text_and_many_rows_go_on_to_another_page(typeset, tmp_path):
    methods = ["sgd", *NAMES, *(f"arm{it}" for it in range(60))]
    rows = [(name, seed, -seed * place) for place, name in enumerate(methods) for seed in range(3)]
    with open(tmp_path / "runs.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("method", "seed", "a_b%"), *rows])
    rows = [line.replace(" ", "") for line in typeset("runs.csv") if re.search(r"\d ?± ?\d", line)]
    for row, name in zip(rows, ["SGD", *methods[1:]], strict=True):
        assert row.startswith(name.replace(" ", ""))
