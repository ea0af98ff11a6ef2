//! Tables in, verdicts out. Random tables are held against SciPy in `tests/pytorch`.

use approx::assert_relative_eq;

use super::*;
use crate::gather::table_tests::read;
use crate::runs::*;

fn differences(text: &str) -> Vec<Difference> {
    compare(&read(text), None).unwrap().comparisons
}

#[test]
fn the_design_chooses_the_test_and_a_missing_one_is_explained() {
    use TestKind::*;
    for (rows, test, note) in [
        ("sgd,0,1 sgd,1,2 a,1,5 a,0,3", Some(Paired), ""),
        ("sgd,0,1 sgd,1,2 a,2,5 a,3,3", Some(Welch), ""),
        ("sgd,0,1 sgd,1,2 sgd,2,4 a,1,5 a,0,3 a,2,diverged", Some(Welch), "only some seeds"),
        ("sgd,0,1 sgd,1,2 a,0,3", Some(Student), "a single run"),
        ("sgd,0,1 a,0,3", None, "one run each"),
        ("sgd,0,1 sgd,1,1 a,2,3 a,3,3", None, "do not vary"),
        ("sgd,0,1 sgd,1,2 a,0,3 a,1,4", None, "same difference"),
        ("sgd,0,1 sgd,1,2 a,0,nan a,1,", None, "method has no value"),
    ] {
        let found = &differences(&format!("method,seed,x\n{}", rows.replace(' ', "\n")))[0];
        assert_eq!((found.test, found.holm_p.is_some()), (test, test.is_some()), "{rows}");
        assert_eq!(found.note.is_some_and(|it| it.contains(note)), !note.is_empty(), "{rows}");
    }
}

#[test]
fn pairs_follow_the_seeds_and_not_the_rows() {
    // Differences 1 and 3: mean 2, standard error 1.
    let found = differences("method,seed,x\nsgd,0,10\nsgd,1,50\na,1,53\na,0,11");
    assert_relative_eq!(found[0].paired.unwrap().t, 2.0);
}

#[test]
fn a_swept_baseline_is_met_at_the_same_settings() {
    let run = |family: &str, lr: &str| Run {
        method: format!("{family}-lr={lr}"),
        family: family.into(),
        settings: [("lr".into(), lr.into()), ("method".into(), family.into())].into(),
        ..Run::default()
    };
    let runs =
        vec![run("sgd", "1"), run("sgd", "2"), run("sam", "2"), run("sam", "1"), run("sam", "3")];
    let results = Results { runs, ..Results::default() };
    let baselines = |name| -> Vec<String> {
        let arms = compare(&results, name).unwrap().arms.into_iter();
        arms.map(|arm| arm.baseline.unwrap_or_default()).collect()
    };
    assert_eq!(baselines(None), ["", "", "sgd-lr=2", "sgd-lr=1", ""]);
    assert_eq!(baselines(Some("SAM-lr=3")), ["sam-lr=3", "sam-lr=3", "sam-lr=3", "sam-lr=3", ""]);
    assert!(compare(&results, Some("adam")).unwrap_err().to_string().contains("sam-lr=1, "));
}
