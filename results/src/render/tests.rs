//! Tables of runs in; the verdict, the one table and its caption out. `tests/pytorch` compiles the LaTeX.

use super::*;
use crate::comparison::{Comparison, compare};
use crate::gather::table_tests::read;

/// Paired differences of (10, 11, 12) and (−1, 0, 2) points.
const THREE: [(&str, &[f64]); 3] =
    [("sgd", &[0.50, 0.52, 0.54]), ("sam", &[0.60, 0.63, 0.66]), ("fsfp", &[0.49, 0.52, 0.56])];

fn compared(table: &str) -> Comparison {
    compare(&read(table), None).unwrap()
}

/// Of each method's test accuracies, a seed for each.
fn accuracies(methods: &[(&str, &[f64])]) -> Comparison {
    let mut table = String::from("method,seed,test_accuracy\n");
    for (method, values) in methods {
        table.extend((0..).zip(*values).map(|(seed, value)| format!("{method},{seed},{value}\n")));
    }
    compared(&table)
}

/// With single spaces, and on one line.
fn flowing(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn printed(comparison: &Comparison) -> String {
    flowing(&Format::Table.text(comparison))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

#[test]
fn the_verdict_comes_first_and_tells_a_difference_from_none_and_from_no_test() {
    let [sgd, sam, _] = THREE;
    for (methods, verdict) in [
        (
            &THREE[..],
            "SAM is significantly higher than SGD in test accuracy, by 11.00 points; FSFP shows no \
             detectable difference. The least that these runs could detect is",
        ),
        (&[("sgd", sam.1), ("sam", sgd.1)], "SAM is significantly lower than SGD"),
        (&[("sgd", &[0.5]), ("sam", &[0.9])], "SAM cannot be tested against SGD"),
        (&[("sam", &[0.9])], "The test accuracy is 90.00% for SAM; with one method"),
    ] {
        let text = printed(&accuracies(methods));
        assert!(text.starts_with(verdict), "{text}");
    }
}

#[test]
fn the_one_table_has_each_mean_with_its_difference_and_interval() {
    // t(2) at 97.5% is 4.303, and at 98.75%, where FSFP leaves SAM only half the level, 6.205.
    let rows = [
        "3 seeds per method",
        "SGD 52.00 ± 2.00 – –",
        "SAM 63.00 ± 3.00* +11.00 (+7.42 to +14.58) 0.00549",
        "FSFP 52.33 ± 3.51 +0.33 (-3.46 to +4.13) 0.742",
    ];
    assert_has(&printed(&accuracies(&THREE)), &rows);
}

#[test]
fn many_methods_are_counted() {
    let [sgd, (_, up), (_, near)] = THREE;
    let mut methods = vec![sgd, ("up", up), ("down", &[0.20, 0.21, 0.22])];
    methods.extend(["a", "b", "c", "d", "e"].map(|name| (name, near)));
    let clauses = ["up is significantly higher", "; down is", "; 5 of 7 methods show no"];
    assert_has(&printed(&accuracies(&methods)), &clauses);
}

#[test]
fn lost_runs_and_the_best_of_several_measures_are_told_with_care() {
    // `lucky` has ρ = 1 − 6 × 4 / 210 = 0.886, so p = 0.019 alone and 0.057 among three.
    let mut table = String::from("method,status,gap,lucky,b,c\nsgd,diverged,,,,\n");
    for (gap, [lucky, b, c]) in
        [[1, 3, 4], [0, 0, 1], [2, 5, 5], [3, 1, 0], [5, 4, 3], [4, 2, 2]].iter().enumerate()
    {
        table += &format!("sgd,,{gap},{lucky},{b},{c}\n");
    }
    let lost = "6 of 7 runs finished (1 diverged). Only those count, which may flatter";
    let text = printed(&compared(&table));
    assert_has(&text, &[lost, "No measure detectably", "lucky (Spearman +0.89"]);
    let alone = printed(&compared(&table.replace(",b,c", ",notes,remarks")));
    assert_has(&alone, &["The generalisation gap rises with lucky."]);
}

#[test]
fn long_names_and_many_metrics_keep_within_a_terminal() {
    let metrics = Vec::from_iter((0..12).map(|it| format!("a_rather_long_metric_{it}"))).join(",");
    let mut table = format!("method,seed,{metrics}\n");
    for (place, method) in ["sgd".into(), "ours ".repeat(20), "x".repeat(90)].iter().enumerate() {
        for seed in 0..3 {
            let values = format!(",{}", 1000 * place + seed * (place + 1)).repeat(12);
            table += &format!("{method},{seed}{values}\n");
        }
    }
    let text = Format::Table.text(&compared(&table));
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    assert!(text.lines().count() <= 30, "{text}");
    assert_has(&Format::Table.full_text(&compared(&table)), &["A rather long metric 11"]);
}

#[test]
fn a_paper_gets_one_table_whose_caption_states_the_test() {
    let caption = "marks a significant difference from SGD";
    let test = "two-sided paired t-test, with Holm's correction";
    let latex = Format::Latex.text(&accuracies(&THREE));
    assert_eq!(latex.matches("\\begin{tabular}").count(), 1);
    let rows = [r"SAM & 63.00 $\pm$ 3.00\rlap{$^*$} \\", r"FSFP & 52.33 $\pm$ 3.51 \\"];
    assert_has(&latex, &[r"\toprule", r"Test accuracy (\%)", rows[0], rows[1], caption, test]);
    let rows = [r"| SAM | 63.00 ± 3.00\* |", "| FSFP | 52.33 ± 3.51 |"];
    assert_has(&Format::Markdown.text(&accuracies(&THREE)), &[rows[0], rows[1], caption, test]);
}

#[test]
fn each_group_can_have_a_baseline_of_its_own() {
    let mut table = String::from("model,method,seed,score\n");
    for arm in ["cnn,sgd", "cnn,sam", "vit,lion", "vit,adamw", "vit,sam"] {
        table.extend((0..2).map(|seed| format!("{arm},{seed},{}\n", (seed + 1) * arm.len())));
    }
    let against = |baseline| {
        let found = compare(&read(&table), baseline).unwrap();
        let names = Vec::from_iter(found.comparisons.iter().map(|it| it.baseline.as_str()));
        (names.join(" "), printed(&found).contains("is the baseline, for want of"))
    };
    assert_eq!(against(None), ("sgd adamw adamw".into(), true));
    assert_eq!(against(Some("sgd,lion")), ("sgd lion lion".into(), false));
    assert_eq!(against(Some("sam")), ("sam sam sam".into(), false));
    let unknown = compare(&read(&table), Some("sgd,adam")).unwrap_err().to_string();
    assert_has(&unknown, &["no baseline `adam`"]);

    let latex = Format::Latex.text(&compared(&table));
    assert_eq!(latex.matches("\\begin{tabular}").count(), 1);
    assert_has(&latex, &["model cnn (against SGD)", "model vit (against adamw)"]);
}

#[test]
fn leave_one_out_runs_are_not_called_seeds() {
    let rows = "sgd,0 without 3,1\nsgd,0 without 8,2\nsam,0 without 3,4\nsam,0 without 8,6";
    let found = compared(&format!("method,seed,score\n{rows}"));
    assert_has(&printed(&found), &["2 leave-one-out runs per method, from 1 seed"]);
    assert_has(&flowing(&Format::Table.full_text(&found)), &["Seed Example left out", "SAM 0 8 6"]);
    assert_eq!(found.runs[1].which(), "without example 8, from seed 0");
}
