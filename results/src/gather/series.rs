//! Loss series, from a file's columns or from the runs of leave-one-out studies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::dynamics::{Losses, Risk, Series};
use flatlab_shared::recipe::Schedule;

use super::anonymous::forget_paths;
use super::discovered::DiscoveredRun;
use super::sources::Sources;
use super::tables::run_name;
use crate::comparison::Comparison;
use crate::readers::names::method_and_seed;
use crate::readers::{Hints, read_series};
use crate::refusal::OrRefuse;
use crate::runs::{Group, Status, group_by, label};
use crate::stored::run::StoredRun;

/// The series of the file at `path`, given its `bytes`.
pub fn series_of_file(
    path: &Path,
    bytes: &[u8],
    hints: &Hints,
    run_up: Option<usize>,
) -> Result<Series> {
    let cannot = || format!("cannot read {} as loss series", path.display());
    let mut series = read_series(bytes, hints).or_refuse(cannot)?;
    [series.name, _] = run_name(path);
    series.even_out();
    series.run_up = run_up.unwrap_or(Series::usual_run_up(series.epochs()));
    series.check().or_refuse(|| path.display().to_string())?;
    Ok(series)
}

/// Makes one set of the files that hold a run each and differ in a run's number alone, as
/// `sgd/version_0` and `sgd/version_1` do.
pub fn join_lone_runs(files: Vec<Series>, run_up: Option<usize>) -> Vec<Series> {
    let key = |(place, it): &(usize, Series)| {
        let method = method_and_seed(&it.name).0;
        let own = (it.runs.len() > 1 || method == it.name).then_some(*place);
        (own, method.to_owned(), it.label_noise.map(f64::to_bits))
    };
    let join = |mut files: Vec<(usize, Series)>| {
        if files.len() == 1 {
            return files.remove(0).1;
        }
        let run =
            |(_, it): &(usize, Series)| Losses { name: it.name.clone(), ..it.runs[0].clone() };
        let mut set = Series { runs: files.iter().map(run).collect(), ..files.remove(0).1 };
        set.name =
            Some(method_and_seed(&set.name).0).filter(|it| !it.is_empty()).unwrap_or("runs").into();
        set.notes.push(format!("each of {} files is a run", set.runs.len()));
        set.even_out();
        set.run_up = run_up.unwrap_or(Series::usual_run_up(set.epochs()));
        set
    };
    group_by(files.into_iter().enumerate(), key).into_iter().map(join).collect()
}

/// The loss series of the leave-one-out runs in `folders`, under the names that a page gives them.
pub fn series_in(
    folders: &[PathBuf],
    baseline: Option<&str>,
    run_up: Option<usize>,
) -> Result<Vec<Series>> {
    let mut sources = Sources::of(folders, &Hints::default())?;
    forget_paths(&mut sources);
    let comparison = sources.compare(baseline)?;
    Ok(of_runs(&sources.discovered, &comparison, run_up))
}

/// One set for each arm and seed of leave-one-out runs, of which any has finished. `comparison` is that of
/// the runs that were discovered, and tells their baselines.
pub(crate) fn of_runs(
    discovered: &[DiscoveredRun],
    comparison: &Comparison,
    run_up: Option<usize>,
) -> Vec<Series> {
    let mut arms = BTreeMap::<(&Group, &str), Vec<&DiscoveredRun>>::new();
    let runs = discovered.iter().filter(|it| it.left_out.is_some());
    for it in runs.clone() {
        arms.entry((&it.run.group, &it.run.method)).or_default().push(it);
    }
    let has_groups = arms.keys().next().map(|it| it.0) != arms.keys().last().map(|it| it.0);
    let has_seeds = group_by(runs, |it| &it.seed).len() > 1;
    let mut all = Vec::new();
    for arm in &comparison.arms {
        let runs = arms.remove(&(&arm.group, arm.method.as_str())).unwrap_or_default();
        for runs in group_by(runs, |it| &it.seed) {
            let group = has_groups.then(|| format!(" ({})", label(&arm.group)));
            let seed = runs[0].seed.as_ref().filter(|_| has_seeds).map(|it| format!(", seed {it}"));
            let suffix = group.unwrap_or_default() + &seed.unwrap_or_default();
            let name = |name: &String| format!("{name}{suffix}");
            let (name, baseline) = (name(&arm.method), arm.baseline.as_ref().map(name));
            all.extend(of_arm(&runs, run_up).map(|series| Series { name, baseline, ..series }));
        }
    }
    all
}

fn of_arm(runs: &[&DiscoveredRun], run_up: Option<usize>) -> Option<Series> {
    let finished = runs.iter().filter(|it| it.run.status == Status::Finished);
    let mut finished: Vec<(usize, &StoredRun)> =
        finished.filter_map(|it| it.left_out.zip(it.stored.as_ref())).collect();
    finished.sort_by_key(|it| it.0);
    let config = &finished.first()?.1.config;
    let (recipe, mut notes) = (&config.recipe, Vec::new());
    if finished.len() < runs.len() {
        let diverged = runs.iter().filter(|it| it.run.status == Status::Diverged).count();
        notes.push(format!(
            "warning: only the {} finished runs of {} count; {diverged} diverged",
            finished.len(),
            runs.len()
        ));
    }
    if recipe.schedule != Schedule::Constant {
        notes.push(
            "warning: the learning rate falls, so the loss has no steady state to average over"
                .into(),
        );
    }
    let run_up = run_up.unwrap_or_else(|| match runs.iter().find_map(|it| it.run_up) {
        Some(planned) if planned < recipe.epochs => planned,
        planned => {
            notes.extend(planned.map(|it| {
                format!("the study's run-up of {it} leaves no epochs, so a sixth of them stands in")
            }));
            Series::usual_run_up(recipe.epochs)
        }
    });
    let losses = |(example, stored): &(usize, &StoredRun)| Losses {
        name: format!("without {example}"),
        losses: stored.epochs.iter().map_while(|it| it.test_nll).collect(),
    };
    let settled = finished.iter().flat_map(|it| it.1.epochs.iter().skip(run_up));
    let (count, sum) = (settled.clone().count(), settled.map(|it| it.train_loss).sum::<f64>());
    let risk = config.train_images.filter(|&it| it > 2 && count > 0).map(|all| Risk {
        train_loss: sum / count as f64,
        examples: all - 1,
        loss_cap: None,
        delta: Risk::DELTA,
    });
    let mut series = Series {
        arm: Some(runs[0].run.method.clone()),
        method: Some(recipe.method.clone()),
        label_noise: Some(recipe.label_noise),
        run_up,
        risk,
        notes,
        runs: finished.iter().map(losses).collect(),
        ..Series::default()
    };
    series.even_out();
    Some(series)
}
