//! Loss series, from a file's columns or from the runs of leave-one-out studies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::dynamics::{Losses, Risk, Series};
use flatlab_shared::recipe::Schedule;

use super::anonymous::forget_paths;
use super::discovered::DiscoveredRun;
use super::sources::Sources;
use crate::comparison::Comparison;
use crate::readers::{Hints, read_columns};
use crate::refusal::OrRefuse;
use crate::runs::{Group, Status, group_by, label};
use crate::stored::run::StoredRun;

/// In a column's name, these suggest that the file is one run's log.
const OTHER_FIGURES: [&str; 2] = ["train", "acc"];

/// The series of the file at `path`, given its `bytes`.
pub fn series_of_file(
    path: &Path,
    bytes: &[u8],
    hints: &Hints,
    run_up: Option<usize>,
) -> Result<Series> {
    let cannot = || format!("cannot read {} as loss series", path.display());
    let mut series = read_columns(bytes, hints).or_refuse(cannot)?;
    series.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let (runs, longest) = (series.runs.len(), series.runs.iter().map(|it| it.losses.len()).max());
    if Some(runs) > longest {
        series.notes.push(format!(
            "warning: its {runs} columns are read as runs, though it has fewer rows; if each row is a run, transpose it"
        ));
    }
    let is_other =
        |it: &&Losses| OTHER_FIGURES.iter().any(|word| it.name.to_lowercase().contains(word));
    if let Some(Losses { name, .. }) = series.runs.iter().find(is_other).filter(|_| runs > 1) {
        series
            .notes
            .push(format!("warning: `{name}` is read as a run's test loss, like every column"));
    }
    series.even_out();
    series.run_up = run_up.unwrap_or(Series::usual_run_up(series.epochs()));
    series.check().or_refuse(|| path.display().to_string())?;
    Ok(series)
}

/// The loss series of the leave-one-out runs in `folders`, under the names that a page gives them.
pub fn series_in(
    folders: &[PathBuf],
    baseline: Option<&str>,
    run_up: Option<usize>,
) -> Result<Vec<Series>> {
    let mut sources = Sources::of(folders)?;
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
