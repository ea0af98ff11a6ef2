//! Tables in, sentences and pages out. A real browser reads whole pages in `tests/browser`.

use approx::assert_abs_diff_eq;
use flatlab_shared::numbers::Numbers;

use super::html::Focus;
use super::*;
use crate::gather::table_tests::read;

const BARE: &str = "<title><!--title--></title><main><!--text--></main><!--data-->";

fn report(table: &str) -> Report {
    read(table).into()
}

/// A table of each method's test accuracies, a seed for each.
fn accuracies(methods: &[(&str, &[f64])]) -> Report {
    let mut table = String::from("method,seed,test_accuracy\n");
    for (method, values) in methods {
        table.extend((0..).zip(*values).map(|(seed, value)| format!("{method},{seed},{value}\n")));
    }
    report(&table)
}

fn findings(report: &Report) -> Vec<String> {
    let (comparison, focus) = (report.compare(None).unwrap(), Focus::default());
    let parts = focus.parts(&comparison);
    let findings = parts.values().flat_map(|part| answer::findings(part, focus.column(part)));
    findings.map(|it| format!("{} {}", it.verdict, it.grounds)).collect()
}

#[test]
fn the_answer_tells_a_difference_from_none_and_from_no_test() {
    // Paired differences of (10, 11, 12) and (−1, 0, 2) points; t(2) at 97.5% is 4.303, and
    // at 98.75%, where the second leaves the first only half the level, 6.205.
    let found = findings(&accuracies(&[
        ("sgd", &[0.50, 0.52, 0.54]),
        ("sam", &[0.60, 0.63, 0.66]),
        ("fsfp", &[0.49, 0.52, 0.56]),
    ]));
    let opening = "sam is higher than sgd in test accuracy. The difference is +11.00 points \
                   (95% interval +7.42 to +14.58; Holm p 0.00549; 3 paired seeds).";
    assert_eq!(found[0], opening);
    assert!(found[1].starts_with("fsfp shows no detectable difference from sgd"), "{found:?}");
    assert!(found[1].contains("-3.46 to +4.13") && found[1].contains("could have detected"));

    let lower =
        findings(&accuracies(&[("sgd", &[0.60, 0.63, 0.66]), ("sam", &[0.50, 0.52, 0.54])]));
    assert!(lower[0].starts_with("sam is lower than sgd"), "{lower:?}");
    let single = findings(&accuracies(&[("sgd", &[0.5]), ("sam", &[0.9])]));
    assert!(single[0].starts_with("sam cannot be tested against sgd"), "{single:?}");
    let alone = findings(&accuracies(&[("sam", &[0.9])]));
    assert!(alone[0].starts_with("The test accuracy is 90.00% for sam (1 run)."), "{alone:?}");
}

#[test]
fn a_difference_that_the_correction_removes_is_not_claimed_even_if_its_rival_is_hidden() {
    // Differences of (2, 3, 4) points give t = 5.2 and p = 0.035, which Holm doubles.
    let report = accuracies(&[
        ("sgd", &[0.50, 0.52, 0.54]),
        ("sam", &[0.52, 0.55, 0.58]),
        ("fsfp", &[0.49, 0.52, 0.56]),
    ]);
    let hidden = ["fsfp".to_owned()];
    let text = html::answer(&report.compare(None).unwrap(), &Focus { metric: "", hidden: &hidden });
    assert!(
        text.contains("sam shows no detectable difference") && text.contains("Holm p 0.0702"),
        "{text}"
    );
    // Its interval is as wide as that verdict needs: t(2) at 98.75% is 6.205.
    assert!(text.contains("-0.58 to +6.58") && !text.contains("fsfp"), "{text}");
}

#[test]
fn many_methods_are_counted_and_the_largest_differences_named() {
    let near: &[f64] = &[0.49, 0.52, 0.56];
    let found = findings(&accuracies(&[
        ("sgd", &[0.50, 0.52, 0.54]),
        ("a", near),
        ("up", &[0.60, 0.63, 0.66]),
        ("b", near),
        ("down", &[0.20, 0.21, 0.22]),
        ("c", near),
    ]));
    assert!(found[0].contains("higher in 1 of 5 methods and lower in 1; 3 show no"), "{found:?}");
    assert!(found[1].starts_with("down is lower") && found[2].starts_with("up is higher"));
    assert_eq!(found.len(), 3);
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
    let found = findings(&report(&table));
    assert!(
        found[0]
            .starts_with("6 of 7 runs finished (1 diverged). Only those count, which may flatter")
    );
    assert!(
        found[2].starts_with("No measure detectably") && found[2].contains("lucky (Spearman +0.89"),
        "{found:?}"
    );
    let alone = findings(&report(&table.replace(",b,c", ",notes,remarks")));
    assert!(alone[2].starts_with("The generalisation gap rises with lucky."), "{alone:?}");
}

#[test]
fn a_page_gives_its_report_back_whatever_the_names_are() {
    let name = "</script><!--data--><img src=x onerror=alert(1)>";
    let mut report = accuracies(&[("sgd", &[0.1 + 0.2, 0.5]), (name, &[0.6, 0.8])]);
    let masked = Numbers::decoded(2, vec![1.5, f64::NEG_INFINITY]);
    report.runs[0].predictions = Predictions::of(&masked, Some(&[0])).unwrap();
    let page = report.to_page(BARE, None).unwrap();
    assert_eq!(Report::read(page.as_bytes()).unwrap(), report);
    assert_eq!((page.matches("</script").count(), page.matches("<img").count()), (1, 0));
}

#[test]
fn what_is_not_a_report_of_a_known_format_is_refused_by_name() {
    let mut report = accuracies(&[("sgd", &[0.5])]);
    report.runs[0].predictions = Predictions::of(&Numbers::decoded(2, vec![0.0; 2]), None).unwrap();
    let (json, page) = (report.to_json(), report.to_page(BARE, None).unwrap());
    let scan = r#""scans":[{"taken_on":"","offsets":[],"losses":[1]}]"#;
    for (text, expected) in [
        (r#"{"format": 2, "runs": "of another shape"}"#.into(), "format 2"),
        (r#"{"format": 1, "runs": []}"#.into(), "not the JSON of a result page"),
        ("<html></html>".into(), "not a page that flatlab wrote"),
        (page[..page.len() - 20].into(), "cut off"),
        (json.replace("0.5", "1e200"), "past the limit"),
        (json.replace("\"classes\":2", "\"classes\":0"), "not rows of 0 logits"),
        (json.replace("\"scans\":[]", scan), "1 losses for 0 offsets"),
    ] {
        let message = Report::read(String::as_bytes(&text)).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn a_sample_is_whole_batches_from_all_over_the_file() {
    for (classes, rows) in [(10, 512), (100, 256), (1000, 128), (4096, 32)] {
        let values = (0..1000).flat_map(|row| vec![f64::from(row); classes]).collect();
        let sample =
            Predictions::of(&Numbers::decoded(classes, values), None).unwrap().logits.unwrap();
        assert_eq!(sample.rows(), [rows, 1000]);
        let kept = sample.numbers().rows(0..rows);
        assert!(kept.is_sorted() && kept[0] < 200.0 && kept[kept.len() - 1] > 800.0);
    }
}

#[test]
fn an_overflow_leaves_a_gap_in_the_mean_and_its_band() {
    let points = [[2.0, 1.0], [1.0, 1.0], [1.0, 5.0], [2.0, f64::NAN], [1.0, 0.0]];
    let [first, second] = series::spreads(points)[..] else { panic!("there are two places") };
    assert_eq!((first.at, first.mean, first.range), (1.0, 2.0, [0.0, 5.0]));
    assert!(second.mean.is_nan() && second.range[0].is_nan());
}

#[test]
fn reliability_is_pooled_by_examples_not_by_runs() {
    // All have confidence 0.9: one example that is right, and three that are wrong.
    let run = |labels: &[u32]| {
        let logits = Numbers::decoded(2, [9f64.ln(), 0.0].repeat(labels.len()));
        Record { predictions: Predictions::of(&logits, Some(labels)).unwrap(), ..Record::default() }
    };
    let [bin] = series::reliability(&[&run(&[0]), &run(&[1; 3])])[..] else { panic!("one bin") };
    assert_abs_diff_eq!(
        [bin.confidence, bin.accuracy, bin.share][..],
        [0.9, 0.25, 1.0][..],
        epsilon = 1e-12
    );
}

#[test]
fn a_grid_of_settings_is_a_sweep_along_each_at_every_value_of_the_other() {
    let run = |[family, lr, lambda]: [&str; 3]| Record {
        family: family.into(),
        settings: [("lr", lr), ("lambda", lambda)].map(|(key, it)| (key.into(), it.into())).into(),
        ..Record::default()
    };
    let runs =
        [["sgd", "3", "0"], ["fsfp", "1", "5"], ["fsfp", "2", "5"], ["fsfp", "2", "6"]].map(run);
    let sweeps = series::sweeps(&runs.each_ref());
    let lines = |key: &str| -> Vec<(String, Vec<f64>)> {
        sweeps[key]
            .iter()
            .map(|it| (it.name.clone(), it.runs.iter().map(|it| it.0).collect()))
            .collect()
    };
    assert_eq!(lines("lr"), [("fsfp-lambda=5".into(), vec![1.0, 2.0])]);
    assert_eq!(lines("lambda"), [("fsfp-lr=2".into(), vec![5.0, 6.0])]);
}
