//! Tables in, verdicts out. Random tables are held against SciPy in `tests/pytorch`.

use approx::assert_relative_eq;

use super::*;
use crate::readers::*;
use crate::runs::*;

fn read(text: &str) -> Results {
    read_table(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn differences(text: &str) -> Vec<Difference> {
    compare(&read(text), None).unwrap().comparisons
}

const CLEAN: &str = "model,method,seed,test_accuracy\nsmall,sgd,0,0.5\nsmall,sgd,1,0.625\nsmall,fsfp,0,0.75\nsmall,fsfp,1,\n";

#[test]
fn a_table_as_people_save_it_reads_as_the_clean_one() {
    let semicolons = CLEAN.replace(',', ";").replace('.', ",");
    let lines: Vec<&str> = CLEAN.lines().collect();
    let numbered = |first: &str| {
        let rows =
            lines[1..].iter().enumerate().map(|(index, row)| format!("{},{row}\n", index + 1));
        format!("{first}{}\n{}", lines[0], rows.collect::<String>())
    };
    for text in [
        format!(
            "\u{feff}sep=;\r\nResults by method, 2026;;;\r\n;;;\r\n{}",
            semicolons.replace('\n', "\r\n")
        ),
        format!(
            "Accuracy by method and seed\n{}",
            CLEAN.replace(",\n", ",NA\n").replace(',', "  ")
        ),
        CLEAN
            .replace(',', "\t")
            .replace("method", "Method")
            .replace("test_accuracy", "Test Accuracy"),
        CLEAN.replace("sgd,1", "SGD,1.0").replace("small,fsfp", "Small, FSFP "),
        CLEAN.replace("0.5", "50%").replace("0.625", "62.5 %").replace("0.75", "75%"),
        CLEAN.replace("0.5", "\"0,5\"").replace("0.625", "\"0,625\"").replace("0.75", "\"0,75\""),
        CLEAN.replace(",\n", ",#DIV/0!\n").replace('\n', ",,\n\n"),
        CLEAN.replace("small,fsfp,0", &format!("{}\nsmall,fsfp,0", lines[0])),
        format!("{CLEAN}Total,,,1.875\nsmall,sgd,mean,0.56\nsmall,sgd,SD,0.08\nMeasured in May\n"),
        format!("{CLEAN}small,sgd,Std Dev,0.08\nsmall,sgd Average,,0.56\n,Grand Average,,0.6\n"),
        CLEAN.replace("accuracy\n", "accuracy\n,,,(fraction)\n#small,sgd,7,0.1\n"),
        format!("{CLEAN}Total,,2,1.875\n"),
        CLEAN.replace("small,sgd,1", "ｓｍａｌｌ,sgd,1"),
        numbered(","),
        numbered(""),
    ] {
        let (found, clean) = (read(&text), read(CLEAN));
        assert_eq!((found.runs, found.metrics), (clean.runs, clean.metrics), "{text}");
    }
    assert_eq!(
        read("method;nll\nsgd;1,5\nfsfp;2,5").runs,
        read("method,nll\nsgd,1.5\nfsfp,2.5").runs
    );
}

#[test]
fn names_that_differ_only_in_a_mark_draw_a_note() {
    let notes = read(&CLEAN.replace("small,sgd,1", "small.,sgd,1")).notes;
    assert_eq!(notes, ["`small` and `small.` are read as different names."]);
    assert!(read(CLEAN).notes.is_empty());
}

#[test]
fn an_ambiguous_table_is_refused_with_its_cause() {
    for (text, cause) in [
        ("arm,nll\nsgd,1", "`method` column"),
        ("method,nll\n", "no runs"),
        ("method,model\nsgd,small", "no column of numbers"),
        ("method,nll\nsgd,1,5\nsgd,2,5", "line 2 has 3 cells"),
        ("method,nll\nsgd,1.5\nsgd,l.6", "line 3 has `l.6`"),
        ("method,nll\nsgd,1.5 ± 0.1\nsam,1.2 ± 0.1", "a row for each run"),
        ("method,acc\nsgd,50%\nsgd,51", "percentages and plain"),
        ("method,seed,nll\nsgd,0,1\n,1,2", "line 3 has no `method`"),
        ("method,nll,NLL\nsgd,1,2", "two columns"),
        ("method,seed,nll\nsgd,0,1\nsgd,1,2\nsgd,,1.5", "line 4 has no number under `seed`"),
        ("A\nmethod,nll\nsgd,1\n\nB\nmethod,nll\nsgd,2", "line 5 has a lone text"),
        ("method,nll,notes\nsgd,1,\"again\nsgd,2,\nsgd,3,", "line 2 opens a quote"),
        ("method,nll,time\nsgd,1,4.5s\nsgd,2,4.6 s", "the unit"),
        ("method,nll\nsgd,1e300", "limit"),
    ] {
        let error = read_table(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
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
fn a_row_with_a_seed_is_a_run_whatever_it_is_called() {
    let runs = read("method,seed,x\nsgd,0,1\nstd,0,2\n#2,0,3\n#best,0,4\nTotal,,10").runs;
    assert!(runs.iter().map(|it| &it.method).eq(["sgd", "std", "#2", "#best"]));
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
