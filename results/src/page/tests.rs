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

#[test]
fn a_difference_that_the_correction_removes_is_not_claimed_even_if_its_rival_is_hidden() {
    // Differences of (2, 3, 4) points give t = 5.2 and p = 0.035, which Holm doubles.
    let report = accuracies(&[
        ("sgd", &[0.50, 0.52, 0.54]),
        ("sam", &[0.52, 0.55, 0.58]),
        ("fsfp", &[0.49, 0.52, 0.56]),
    ]);
    let hidden = ["fsfp".to_owned()];
    let (comparison, focus) =
        (report.compare(None).unwrap(), Focus { metric: "", hidden: &hidden });
    let text = html::answer(&comparison, &focus) + &html::means(&comparison, &focus);
    assert!(
        text.contains("SAM shows no detectable difference") && text.contains("0.0702"),
        "{text}"
    );
    // Its interval is as wide as that verdict needs: t(2) at 98.75% is 6.205.
    assert!(text.contains("-0.58 to +6.58") && !text.contains("FSFP"), "{text}");
}

#[test]
fn the_answer_spells_out_the_terms_that_it_uses_and_no_others() {
    let answer = |table| html::answer(&report(table).compare(None).unwrap(), &Focus::default());
    let text = answer("method,test_nll,piece\nsgd,1,1\nsgd,2,2\nfsfp-sign,3,3\nfsfp-sign,5,4");
    for (words, is_there) in [
        ("Function-Space Flatness Proxy", true),
        ("negative log-likelihood", true),
        ("Holm p is", true),
        ("sharpness-aware", false),
        ("calibration", false),
    ] {
        assert_eq!(text.contains(words), is_there, "{words}: {text}");
    }
    assert!(!answer("method,score\nmine,1").contains("Holm p is"));
}

#[test]
fn a_note_on_how_a_file_was_read_stands_by_the_group_that_it_names() {
    let mut report = report("group,method,score\na.csv,sgd,1\nb.csv,sgd,2");
    report.inferred = vec!["a.csv: the first.".into(), "b.csv: the second.".into()];
    let text = html::answer(&report.compare(None).unwrap(), &Focus::default());
    let groups = text.split("<h3>").skip(1);
    let notes = groups.map(|group| ["the first", "the second"].map(|it| group.contains(it)));
    assert_eq!(Vec::from_iter(notes), [[true, false], [false, true]]);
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
