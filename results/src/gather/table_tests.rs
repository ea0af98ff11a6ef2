//! Tables of runs as people and their tools save them.

use std::path::Path;

use super::tables::{pool, table_in};
use crate::readers::Hints;
use crate::runs::{Results, Run, Status, label};

/// Of these files, each a path and its text.
fn pooled(files: &[(&str, &str)], hints: &Hints) -> anyhow::Result<Results> {
    let table = |&(path, text): &(&str, &str)| {
        Ok((path.into(), table_in(Path::new(path), text.as_bytes(), hints)?))
    };
    pool(&files.iter().map(table).collect::<anyhow::Result<Vec<_>>>()?, false)
}

pub(crate) fn read(text: &str) -> Results {
    pooled(&[("t.csv", text)], &Hints::default()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Each run as `group/method seed figures`, with its status unless it finished.
fn brief(results: &Results) -> String {
    let brief = |run: &Run| {
        let seed = run.seed.as_ref().map_or("-".into(), ToString::to_string);
        let figures =
            results.metrics.iter().filter_map(|it| run.metrics.get(it)).map(f64::to_string);
        let status = (run.status != Status::Finished).then(|| run.status.name().into());
        let words: Vec<_> = [seed].into_iter().chain(figures).chain(status).collect();
        format!("{}/{} {}", label(&run.group), run.method, words.join(" "))
            .trim_start_matches('/')
            .to_owned()
    };
    results.runs.iter().map(brief).collect::<Vec<_>>().join("; ")
}

/// Rows stand between bars.
fn check(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let results = read(&text.replace('|', "\n"));
        assert_eq!(brief(&results), *expected, "{text}: {:?}", results.inferred);
    }
}

const FOUR: &str = "sgd 0 0.5; sgd 1 0.6; sam 0 0.7; sam 1 0.9";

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
        CLEAN.replace("small,sgd,1", "small.,ＳＧＤ.,1"),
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
fn an_ambiguous_table_is_refused_with_its_cause() {
    for (text, cause) in [
        ("colour,shape,nll\na,x,1\na,y,2\nb,x,3\nb,y,5", "--method-column"),
        ("method,nll\n", "no rows"),
        ("method,model\nsgd,small", "no column of numbers"),
        ("method,nll\nsgd,1,5\nsgd,2,5", "line 2 has 3 cells"),
        ("method,nll\nsgd,1.5\nsgd,l.6", "line 3 has `l.6`"),
        ("method,nll\nsgd,1.5 ± 0.1\nsam,1.2 ± 0.1", "a row for each run"),
        ("method,acc\nsgd,50%\nsgd,51", "percentages and plain"),
        ("method,seed,nll\nsgd,0,1\n,1,2", "line 3 has no `method`"),
        ("method,nll,NLL\nsgd,1,2", "two columns"),
        ("method,seed,nll\nsgd,0,1\nsgd,1,2\nsgd,,1.5", "line 4 has no seed"),
        ("A\nmethod,nll\nsgd,1\n\nB\nmethod,nll\nsgd,2", "line 5 has text among"),
        ("method,nll,notes\nsgd,1,\"again\nsgd,2,\nsgd,3,", "line 2 opens a quote"),
        ("method,nll\nsgd,4.5 nats\nsgd,4.6 nats", "any unit"),
        ("method,seed,nll\nsgd,0,1\nsgd,0,2", "1 in line 2 of t.csv, and 2 in line 3"),
        ("model,method,nll\na,sgd,1\n,sam,2", "unmerge"),
        ("method,k,nll\nsgd,1,1\nsgd,1,2\nsgd,5,3\nsgd,5,4", "--settings"),
        ("method,lr,x\na,1,5\na,2,6\na,3,7\nb,4,8\nb,5,9\nb,6,1", "different in every run"),
        ("method,seed,rho,x\na,0,1,5\na,1,2,6\nb,0,3,7\nb,1,4,8", "different in every run"),
        ("method,nll\nsgd,1e300", "limit"),
    ] {
        let error = pooled(&[("t.csv", text)], &Hints::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

#[test]
fn a_row_with_a_seed_is_a_run_whatever_it_is_called() {
    let runs = read("method,seed,x\nsgd,0,1\nstd,0,2\n#2,0,3\n#best,0,4\nTotal,,10").runs;
    assert!(runs.iter().map(|it| &it.method).eq(["sgd", "std", "#2", "#best"]));
}

#[test]
fn exports_of_trackers_give_their_runs_and_nothing_else() {
    let table = |header: &str, row: &dyn Fn(usize, &str, usize, f64) -> String| {
        let runs = [("sgd", 0, 0.5), ("sgd", 1, 0.6), ("sam", 0, 0.7), ("sam", 1, 0.9)]
            .into_iter()
            .enumerate();
        runs.fold(header.to_owned(), |text, (n, (method, seed, score))| {
            text + "|" + &row(n, method, seed, score)
        })
    };
    for text in [
        table(
            "Name,State,Notes,User,Tags,Created,Runtime,Sweep,num_workers,optimizer,out_dir,seed,epoch,_step,val/acc",
            &|n, method, seed, score| {
                format!(
                    "wise-sun-{n},finished,-,,,2026-01-0{n}T10:00:00.000Z,9{n},,4,{method},out/{n},{seed},199,78{n},{score}"
                )
            },
        ),
        table(
            "Start Time,Duration,Run ID,Name,Source Type,Source Name,User,Status,method,seed,acc",
            &|n, method, seed, score| {
                format!(
                    "2026-01-01 10:00:0{n},1{n}.2min,a{n}f,,LOCAL,train.py,ann,FINISHED,{method},{seed},{score}"
                )
            },
        ),
        table(
            "run_id,experiment_id,status,artifact_uri,end_time,metrics.top,params.algo,params.random_state,tags.mlflow.user,tags.mlflow.runName",
            &|n, method, seed, score| {
                format!(
                    "a{n}f,1,FINISHED,s3://a{n}f,2026-01-01 10:00:0{n},{score},{method},{seed},ann,fox-{n}"
                )
            },
        ),
        table("Name,Runtime,acc", &|n, method, seed, score| {
            format!("{method}-seed{seed},9{n},{score}")
        }),
        table("experiment,acc", &|_, method, seed, score| format!("{method}_s{seed},{score}")),
        table("id,save_as,method,seed,chrF", &|n, method, seed, score| {
            format!("{n},x{n}y,{method},{seed},{score}")
        }),
    ] {
        check(&[(&text, FOUR)]);
    }
    check(&[(
        "State,method,seed,acc|crashed,sgd,0,0.1|running,sgd,1,0.2|KILLED,sgd,2,",
        "sgd 0 0.1 failed; sgd 1 0.2 unfinished; sgd 2 unfinished",
    )]);
}

#[test]
fn a_logs_last_row_is_its_result_and_the_others_its_curve() {
    check(&[
        (
            "method,seed,epoch,acc|sgd,0,0,0.9|sgd,0,1,0.5|sam,0,1,0.7|sam,0,0,0.1",
            "sgd 0 0.5; sam 0 0.7",
        ),
        // Without seeds, a run ends where the epochs start again.
        (
            "method,epoch,acc|sgd,1,0.1|sgd,2,0.5|sgd,1,0.2|sgd,2,0.6|sam,1,0.3|sam,2,0.7",
            "sgd - 0.5; sgd - 0.6; sam - 0.7",
        ),
        // A schedule is no sweep, a sweep is no schedule, and row numbers are no runs.
        ("method,seed,epoch,lr,acc|sgd,0,0,0.1,0.2|sgd,0,1,0.01,0.5", "sgd 0 0.5"),
        (
            "method,seed,step,wd,acc|sgd,0,5,0,0.2|sgd,0,5,1,0.3|sgd,0,9,0,0.5|sgd,0,9,1,0.6",
            "sgd-wd=0 0 0.5; sgd-wd=1 0 0.6",
        ),
        ("id,method,seed,epoch,acc|1,sgd,0,0,0.2|2,sgd,0,1,0.5", "sgd 0 0.5"),
        (
            "method,seed,T,acc|sgd,0,1,0.2|sgd,0,2,0.3|sgd,1,1,0.5|sgd,1,2,0.6",
            "sgd-T=1 0 0.2; sgd-T=2 0 0.3; sgd-T=1 1 0.5; sgd-T=2 1 0.6",
        ),
        // Here the epoch only says where each run stopped.
        (
            "method,epoch,acc|sgd,187,0.5|sgd,192,0.6|sam,150,0.7|sam,171,0.9",
            "sgd - 0.5; sgd - 0.6; sam - 0.7; sam - 0.9",
        ),
        (
            "method,seed,epoch,acc|sgd,0,0,0.1|sgd,0,1,0.5|sgd,1,0,0.2|sgd,1,1,0.6|sgd,2,0,0.3",
            "sgd 0 0.5; sgd 1 0.6; sgd 2 0.3 unfinished",
        ),
        ("method,seed,epoch,loss,acc|sgd,0,0,2.5,0.3|sgd,0,1,nan,0.1", "sgd 0 0.1 diverged"),
        (
            "Step,sgd-seed0 - acc,sgd-seed0 - acc__MIN,sam-seed0 - acc,sam-seed0 - _step|0,0.1,0.1,0.2,0|1,0.5,0.5,0.7,1",
            "sgd 0 0.5; sam 0 0.7",
        ),
    ]);
    let log = read("method,epoch,acc\nsgd,5,0.25\nsgd,10,0.5").runs.remove(0).log.unwrap();
    assert_eq!(
        (&*log.unit, &log.curves["acc"][..]),
        ("epoch", &[(5.0, Some(0.25)), (10.0, Some(0.5))][..])
    );
}

#[test]
fn a_log_by_any_other_name_is_not_taken_for_runs() {
    let log = |name: &str| {
        (0..24).fold(format!("method,{name},acc\n"), |text, n| {
            text + &format!("sgd,{},0.{n:02}1\n", 1 + n % 12)
        })
    };
    let expected = "sgd - 0.111; sgd - 0.231";
    assert_eq!([brief(&read(&log("Epochs"))), brief(&read(&log("round")))], [expected; 2]);
    for name in ["time", "tick"] {
        let refusal = pooled(&[("t.csv", &log(name))], &Hints::default()).unwrap_err();
        assert!(refusal.to_string().contains("--step-column"), "{refusal}");
        let hints = Hints { step: Some(name.into()), ..Hints::default() };
        assert_eq!(brief(&pooled(&[("t.csv", &log(name))], &hints).unwrap()), expected);
    }
}

#[test]
fn a_file_of_lightnings_or_tensorboards_is_a_run_named_after_its_path() {
    let lightning = |last: &str| {
        format!(
            "epoch,lr-SGD,step,train_loss,val_acc\n,0.1,4,,\n0,,4,2.5,\n0,,7,,0.25\n,0.01,9,,\n1,,9,1.5,\n1,,15,,{last}\n"
        )
    };
    let texts = ["0.5", "0.6", "0.7"].map(lightning);
    let paths = [
        "logs/sgd/version_0/metrics.csv",
        "logs/sgd/version_1/metrics.csv",
        "sam-seed3/metrics.csv",
    ];
    let files: Vec<_> = paths.into_iter().zip(texts.iter().map(String::as_str)).collect();
    assert_eq!(
        brief(&pooled(&files, &Hints::default()).unwrap()),
        "sgd - 1.5 0.5; sgd - 1.5 0.6; sam 3 1.5 0.7"
    );

    let curve = "Wall time,Step,Value\n1700000000.5,0,0.25\n1700000009.5,1,0.5\n";
    let found = pooled(
        &[("run-sam_seed1-tag-acc.csv", curve), ("run-sam_seed1-tag-nll.csv", curve)],
        &Hints::default(),
    )
    .unwrap();
    assert_eq!(
        (brief(&found), found.metrics),
        ("sam 1 0.5 0.5".into(), vec!["acc".into(), "nll".into()])
    );
}

#[test]
fn a_setting_parts_runs_only_where_the_methods_share_it() {
    check(&[
        (
            "method,learning_rate,acc|sgd,0.1,0.5|sgd,1e-3,0.6|sam,0.1,0.7|sam,0.001,0.9",
            "learning_rate 0.1/sgd - 0.5; learning_rate 0.001/sgd - 0.6; learning_rate 0.1/sam - 0.7; learning_rate 0.001/sam - 0.9",
        ),
        (
            "method,seed,rho,norm,acc|sgd,0,,,0.5|sgd,1,,,0.6|sam,0,0.05,l2,0.7|sam,1,0.05,l2,0.9",
            FOUR,
        ),
        ("method,seed,k,acc|sgd,0,0,0.5|sgd,1,0,0.6|sam,0,5,0.7|sam,1,5,0.9", FOUR),
        (
            "method,seed,rho,acc|sgd,0,0,0.5|sam,0,0.05,0.7|sam,0,0.1,0.9",
            "sgd 0 0.5; sam-rho=0.05 0 0.7; sam-rho=0.1 0 0.9",
        ),
        // Its name says nothing, but it tells apart the runs of one seed.
        (
            "method,seed,k,acc|sgd,0,1,0.5|sgd,0,2,0.6|sam,0,1,0.7|sam,0,2,0.9",
            "k 1/sgd 0 0.5; k 2/sgd 0 0.6; k 1/sam 0 0.7; k 2/sam 0 0.9",
        ),
        (
            "Group,method,seed,acc|try1-sgd,sgd,0,0.5|try1-sgd,sgd,1,0.6|try1-sam,sam,0,0.7|try1-sam,sam,1,0.9",
            FOUR,
        ),
        ("method,dataset,acc|sgd,a,0.5|sam,b,0.7", "dataset a/sgd - 0.5; dataset b/sam - 0.7"),
        (
            "method,seed,aggr,acc|sgd,0,mean,0.5|sgd,0,max,0.6",
            "sgd-aggr=mean 0 0.5; sgd-aggr=max 0 0.6",
        ),
    ]);
}

#[test]
fn the_seed_or_fold_that_varies_pairs_the_runs() {
    check(&[
        (
            "method,seed,fold,acc|sgd,42,0,0.5|sgd,42,1,0.6|sam,42,0,0.7|sam,42,1,0.9",
            "sgd fold 0 0.5; sgd fold 1 0.6; sam fold 0 0.7; sam fold 1 0.9",
        ),
        ("method,split,acc|sgd,0,0.5|sgd,1,0.6|sam,0,0.7|sam,1,0.9", FOUR),
        ("method,data_seed,init_seed,acc|sgd,7,0,0.5|sgd,7,1,0.6|sam,7,0,0.7|sam,7,1,0.9", FOUR),
        ("method,data_seed,seed,acc|sgd,7,0,0.5|sgd,8,1,0.6|sam,7,0,0.7|sam,8,1,0.9", FOUR),
    ]);
}

#[test]
fn what_a_user_measured_is_a_metric() {
    let text = "method,seed,lambda_max,train_time,start_time\nsgd,0,81.5,60,5\nsam,0,20.5,118,70";
    assert_eq!(read(text).metrics, ["lambda_max", "train_time"]);
}

#[test]
fn nan_is_no_divergence_where_it_only_fills_a_gap() {
    check(&[
        ("method,seed,acc,kl_loss|sgd,0,0.5,NaN|sam,0,0.7,2.5", "sgd 0 0.5; sam 0 0.7 2.5"),
        (
            "method,seed,acc,val_loss|sgd,0,0.1,NaN|sam,0,0.7,2.5",
            "sgd 0 0.1 diverged; sam 0 0.7 2.5",
        ),
        (
            "method,seed,acc,kl_loss|sam,0,0.1,NaN|sam,1,0.7,2.5",
            "sam 0 0.1 diverged; sam 1 0.7 2.5",
        ),
        ("method,epoch,val_loss|sgd,0,2.5|sgd,1,nan|sgd,2,1.5|sgd,3,nan", "sgd - 1.5"),
        ("method,epoch,kl_loss|sgd,0,nan|sgd,1,2.5|sgd,2,nan|sgd,3,nan", "sgd - diverged"),
    ]);
}

#[test]
fn a_methods_own_epochs_count_in_its_cost() {
    for text in [
        "method,epochs,seconds_per_epoch\nsgd,200,3\nsam,100,6",
        "method,max_epochs,seconds_per_epoch\nsgd,200,3\nsam,100,6",
        "method,epoch,seconds_per_epoch\nsgd,0,3\nsgd,1,3\nsgd,2,3\nsgd,3,3\nsam,0,6\nsam,1,6",
    ] {
        let arms = crate::comparison::compare(&read(text), None).unwrap().arms;
        assert_eq!(arms[1].cost_relative_to_baseline, Some(1.0), "{text}");
    }
}

#[test]
fn wide_tables_give_the_runs_of_long_ones() {
    check(&[
        (
            "seed,sgd,SAM|0,0.5,0.7|1,0.6,0.9|Mean,0.55,0.8",
            "sgd 0 0.5; sam 0 0.7; sgd 1 0.6; sam 1 0.9",
        ),
        ("seed,sgd_acc,sam_acc|0,0.5,0.7", "sgd 0 0.5; sam 0 0.7"),
        (
            "seed,ERM,Dropout,diff|0,0.5,0.7,0.2|1,0.6,0.9,0.3",
            "ERM 0 0.5; Dropout 0 0.7; ERM 1 0.6; Dropout 1 0.9",
        ),
        ("old,new|0.5,0.7|0.6,", "old row 1 0.5; new row 1 0.7; old row 2 0.6"),
        ("method,seed 0,seed 1,mean|sgd,0.5,0.6,0.55|sam,0.7,0.9,0.8", FOUR),
    ]);
    assert!(read("sgd,sam\n1,2\n2,4\n3,5\n4,7").runs.iter().all(|it| it.seed.is_none()));
}

#[test]
fn totals_and_means_are_no_method_but_a_method_may_be_called_mean() {
    check(&[
        ("method,acc|sgd,0.5|sgd,0.6|Mean Teacher,0.7", "sgd - 0.5; sgd - 0.6; Mean Teacher - 0.7"),
        (
            "method,seed,acc|sgd,0,0.5|sgd,1,0.6|sgd_avg,0,0.7",
            "sgd 0 0.5; sgd 1 0.6; sgd_avg 0 0.7",
        ),
        ("method,seed,acc|sgd,0,0.5|sgd,1,0.6|sam,0,0.7|sam,1,0.9|Summe,2,2.7", FOUR),
        (
            "method,seed,acc|sgd,0,0.5|sgd,1,0.6|sam,0,0.7|sam,1,0.9|Average (all),1,0.7|All runs,4,0.7",
            FOUR,
        ),
        (
            "method,seed,acc|sgd,0,0.5|sgd,1,0.6|sam,0,0.7|sam,1,0.9|Total,4,2.7|Mean,0.5,0.675",
            FOUR,
        ),
        (
            "method,acc|sgd,0.5|sgd,0.6|Mean,0.55|sam,0.7|Mean,0.7",
            "sgd - 0.5; sgd - 0.6; sam - 0.7",
        ),
        (
            "method,seed,acc|mean,0,0.5|mean,1,0.6|max,0,0.7|max,1,0.9",
            "mean 0 0.5; mean 1 0.6; max 0 0.7; max 1 0.9",
        ),
    ]);
}

#[test]
fn what_several_files_repeat_counts_once() {
    let both = |first: &str, second: &str| {
        let [first, second] = [first, second].map(|it| it.replace('|', "\n"));
        pooled(&[("a.csv", &first), ("b.csv", &second)], &Hints::default()).map(|it| brief(&it))
    };
    for (first, second, expected) in [
        (
            "method,seed,acc|sgd,0,0.5|sgd,1,0.6",
            "Method,Seed,lr,ACC|SGD,1,0.1,0.6|sam,0,0.1,0.7|sam,1,0.1,0.9",
            FOUR,
        ),
        (
            "method,acc|sgd,0.5|sgd,0.5",
            "method,acc|sgd,0.5|sgd,0.5|sgd,0.6",
            "sgd - 0.5; sgd - 0.5; sgd - 0.6",
        ),
        (
            "method,seed,state,acc|sgd,0,running,0.2",
            "method,seed,state,acc|sgd,0,finished,0.5",
            "sgd 0 0.5",
        ),
        (
            "method,seed,epoch,acc|sgd,0,0,0.1|sgd,0,1,0.2",
            "method,seed,epoch,acc|sgd,0,1,0.2|sgd,0,2,0.5",
            "sgd 0 0.5",
        ),
        (
            "method,seed,lr,acc|sgd,0,1,0.5",
            "method,seed,lr,acc|sgd,0,2,0.5",
            "sgd-lr=1 0 0.5; sgd-lr=2 0 0.5",
        ),
    ] {
        assert_eq!(both(first, second).unwrap(), expected);
    }
    let refusal = both("method,seed,acc|sgd,0,0.5", "method,seed,acc|sgd,0,0.6").unwrap_err();
    assert!(refusal.to_string().contains("0.5 in line 2 of a.csv, and 0.6 in line 2 of b.csv"));
}

#[test]
fn flags_overrule_what_is_inferred() {
    let text = "colour,shape,lr,Runtime,x\na,p,1,5,0.5\na,q,2,6,0.5\nb,p,3,7,0.25\n";
    let [values, settings, ignore] =
        ["lr,run*", "x", "shape"].map(|it| it.split(',').map(String::from).collect());
    let mut hints =
        Hints { method: Some("Colour".into()), values, settings, ignore, ..Hints::default() };
    let found = pooled(&[("t.csv", text)], &hints).unwrap();
    assert_eq!(brief(&found), "a - 1 5; a - 2 6; b - 3 7");
    assert_eq!(found.inferred[1], "The arms that are compared also differ in `x`.");
    hints.ignore.push("size".into());
    assert!(
        pooled(&[("t.csv", text)], &hints).unwrap_err().to_string().contains("no column `size`")
    );
}
