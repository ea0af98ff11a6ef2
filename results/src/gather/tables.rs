//! From the rows of some tables to runs: each counts once, and has its last figures as its result.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::settings;
use crate::page::series::kept;
use crate::readers::names::{method_and_seed, name_key};
use crate::readers::{Hints, Row, RunTable, read_runs};
use crate::refusal::{OrRefuse, refuse};
use crate::runs::{GAP, Log, Results, Run, Status, group_by, is_accuracy};
use crate::spelling::{is_among, plain_name};

/// flatlab's own names for methods and metrics, which it spells in one way however they were typed.
const OWN_NAMES: &str = "sgd fsfp sam asam logit_noise smoothing \
                         train_accuracy test_accuracy test_nll test_ece gap seconds_per_epoch";
/// The words in the name of a loss that every method has.
const WHOLE_LOSS: &str = "loss nll train training test val valid validation eval \
                          final last best total mean avg epoch step ce";
/// A longer curve is thinned out.
const MAX_POINTS: usize = 1000;

/// The table that `path` holds, given its `bytes`.
pub(crate) fn table_in(path: &Path, bytes: &[u8], hints: &Hints) -> Result<RunTable> {
    let [run, metric] = run_name(path);
    read_runs(bytes, [&run, &metric], hints)
        .or_refuse(|| format!("cannot read {} as results", path.display()))
}

/// What the file at `path` calls its run, and that run's metric. Lightning writes
/// `NAME/version_0/metrics.csv`, and TensorBoard `run-NAME-tag-METRIC.csv`.
pub(super) fn run_name(path: &Path) -> [String; 2] {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.strip_prefix("run-").filter(|it| it.contains("-tag-")).unwrap_or(&stem);
    let (run, metric) = stem.split_once("-tag-").unwrap_or((stem, "value"));
    let mut folders = folders_of(path);
    let run = match folders.next().filter(|_| is_among(run, "metrics log history progress results"))
    {
        Some(version) if method_and_seed(&version).0.is_empty() => {
            folders.next().map_or(version.to_string(), |name| format!("{name}/{version}"))
        }
        Some(folder) => folder.into(),
        None => run.into(),
    };
    [run, metric.into()]
}

/// The names of the folders that `path` lies in, from the nearest. A page keeps nothing of a home folder.
pub(crate) fn folders_of(path: &Path) -> impl Iterator<Item = Cow<'_, str>> {
    let is_private = |it: &Path| {
        std::env::home_dir().is_some_and(|home| home == it)
            || it.parent().is_some_and(|it| it.ends_with("home") || it.ends_with("Users"))
    };
    let folders = path.ancestors().skip(1).take_while(move |it| !is_private(it));
    folders.map_while(|it| it.file_name()).map(|it| it.to_string_lossy())
}

/// The first spelling of each name. Letter case, the joints between words and a full stop make no
/// other name.
#[derive(Default)]
pub(super) struct Spellings(BTreeMap<String, String>);

impl Spellings {
    fn of(&mut self, name: &str) -> String {
        let key = name_key(name).trim_end_matches('.').replace([' ', '-'], "_");
        self.0.entry(key).or_insert_with(|| name.into()).clone()
    }

    pub(super) fn of_method(&mut self, name: &str) -> String {
        let key = name_key(name);
        let is_own = is_among(&plain_name(&key), OWN_NAMES) || key.starts_with("fsfp");
        self.of(if is_own { key.trim_end_matches('.') } else { name })
    }

    pub(super) fn of_metric(&mut self, name: &str) -> String {
        match plain_name(name) {
            plain if is_among(&plain, "generalisation_gap generalization_gap") => GAP.into(),
            plain if is_among(&plain, OWN_NAMES) && !name.ends_with('+') => plain,
            _ => self.of(name),
        }
    }
}

/// The runs in `tables`, each of which comes after its name. If they are to stand `apart`, no test
/// crosses tables.
pub fn pool(tables: &[(String, RunTable)], apart: bool) -> Result<Results> {
    let (mut results, mut rows) = (Results::default(), Vec::new());
    let ([mut methods, mut names, mut values], mut units) =
        (<[Spellings; 3]>::default(), BTreeMap::new());
    for (file, (name, table)) in tables.iter().enumerate() {
        if let Some(column) =
            table.lacks.iter().find(|&it| tables.iter().all(|table| table.1.lacks.contains(it)))
        {
            refuse!("{name} has no column `{column}`");
        }
        let mut places = Vec::new();
        for metric in table.metrics.iter().map(|it| names.of_metric(it)) {
            let place = results
                .metrics
                .iter()
                .position(|it| *it == metric)
                .unwrap_or(results.metrics.len());
            if places.contains(&place) {
                refuse!(
                    "{name} has two columns that mean `{metric}`\n  Leave one out with --ignore."
                );
            }
            if is_accuracy(&metric) && !apart {
                let own =
                    table.rows.iter().flat_map(|it| &it.values).filter(|it| it.0 == places.len());
                let is_fraction = own.map(|it| it.1).reduce(f64::max).is_none_or(|it| it <= 1.0);
                let (first, was_fraction) = *units.entry(place).or_insert((name, is_fraction));
                if was_fraction != is_fraction {
                    refuse!(
                        "`{metric}` is a fraction in one of {first} and {name}, and a percentage in the other"
                    );
                }
            }
            results.metrics.extend((place == results.metrics.len()).then_some(metric));
            places.push(place);
        }
        for mut row in table.rows.iter().cloned() {
            let Run { method, family, settings, group, .. } = &mut row.run;
            *method = methods.of_method(method);
            family.clone_from(method);
            *settings =
                settings.iter().map(|(key, value)| (names.of(key), values.of(value))).collect();
            group.extend(apart.then(|| ("table".into(), name.clone())));
            row.values.iter_mut().for_each(|it| it.0 = places[it.0]);
            rows.push((file, row));
        }
    }
    for alike in group_by(tables, |it| &it.1.inferred) {
        let others =
            if alike.len() > 1 { format!(" and {} more", alike.len() - 1) } else { String::new() };
        results.inferred.push(format!(
            "{}{others}: {}.",
            alike[0].0,
            alike[0].1.inferred.join("; ")
        ));
    }

    let mut known = BTreeSet::new();
    for (_, Row { run, values, .. }) in &rows {
        known
            .extend(values.iter().filter(|it| !it.1.is_nan()).map(|it| (run.method.clone(), it.0)));
    }
    let varied = settings::varied(rows.iter().map(|it| &it.1.run));
    let arm = |run: &Run| {
        let own =
            run.settings.iter().filter(|it| varied.contains(&(run.method.clone(), it.0.clone())));
        (
            run.group.clone(),
            run.method.clone(),
            own.map(|(key, value)| [key.clone(), value.clone()]).collect::<Vec<_>>(),
        )
    };
    let identity = |(file, Row { run, serial, .. }): &(usize, Row)| {
        (arm(run), run.seed.clone(), run.label.clone(), serial.map(|it| (*file, it)))
    };
    let (mut seen, mut counts, mut ends, mut copies) =
        (BTreeSet::new(), BTreeMap::new(), Vec::new(), 0);
    for rows in group_by(rows, identity) {
        let (file, end) =
            (rows[0].0, rows.iter().filter_map(|it| it.1.at).map(|it| it[0]).reduce(f64::max));
        let (run, repeats) = merge(rows, tables, &results.metrics, &known, &mut results.notes)?;
        // Without a seed, equal figures within one file are chance.
        let figures: Vec<_> =
            results.metrics.iter().map(|it| run.metrics.get(it).map(|it| it.to_bits())).collect();
        let key = (
            arm(&run),
            run.seed.clone(),
            run.label.clone().filter(|_| run.seed.is_none() || run.metrics.is_empty()),
            figures,
        );
        let count: &mut usize = counts.entry((file, key.clone())).or_default();
        *count += usize::from(run.seed.is_none());
        let is_new = seen.insert((key, *count));
        copies += repeats + usize::from(!is_new);
        ends.extend(is_new.then_some(end));
        results.runs.extend(is_new.then_some(run));
    }
    results.notes.dedup();
    results.inferred.extend(
        (copies > 0).then(|| format!("Rows that repeat another count once: {copies} left out.")),
    );
    settings::arrange(&mut results)?;
    mark_short(&mut results.runs, &ends);
    derive_gap(&mut results);
    Ok(results)
}

/// One run's `rows`, each after its table's place, as that run; and how many of them say nothing new.
/// `known` has each method with each metric in which any of its runs has more than NaN.
fn merge(
    mut rows: Vec<(usize, Row)>,
    tables: &[(String, RunTable)],
    metrics: &[String],
    known: &BTreeSet<(String, usize)>,
    notes: &mut Vec<String>,
) -> Result<(Run, usize)> {
    // A run that has finished overrules what it said while under way.
    rows.sort_by(|(_, a), (_, b)| {
        a.at.partial_cmp(&b.at)
            .unwrap_or(std::cmp::Ordering::Equal)
            .then(b.run.status.cmp(&a.run.status))
    });
    let (mut lasts, mut repeats) = (BTreeMap::<usize, (f64, usize, &Row)>::new(), 0);
    let mut curves = BTreeMap::<usize, Vec<(f64, Option<f32>)>>::new();
    let mut histories = BTreeMap::<usize, Vec<f64>>::new();
    for (file, row) in &rows {
        let mut is_repeat = !row.values.is_empty();
        for &(metric, value) in &row.values {
            let last = lasts.insert(metric, (value, *file, row));
            let twin = last.filter(|it| it.2.at == row.at && it.2.run.status == row.run.status);
            if let Some((other, first, Row { line, .. })) =
                twin.filter(|it| it.0.to_bits() != value.to_bits())
            {
                let seed =
                    row.run.seed.as_ref().map(|it| format!(", seed {it}")).unwrap_or_default();
                refuse!(
                    "one run of {}{seed} has two values of `{}`: {other} in line {line} of {}, and {value} in line {} of {}\n  \
                     Delete one, or tell the runs apart by a seed, a column `run`, or a column that --settings or --step-column names.",
                    row.run.method,
                    metrics[metric],
                    tables[first].0,
                    row.line,
                    tables[*file].0
                );
            }
            is_repeat &= twin.is_some();
            histories.entry(metric).or_default().extend(twin.is_none().then_some(value));
            if let Some([at, _]) = row.at {
                let curve = curves.entry(metric).or_default();
                curve.pop_if(|it| it.0 == at);
                curve.push((at, kept(value)));
            }
        }
        repeats += usize::from(is_repeat);
    }
    let (file, Row { run, .. }) = &rows[rows.len() - 1];
    let mut run = run.clone();
    for (metric, history) in histories {
        let value = last_logged(&history);
        if value.is_finite() {
            run.metrics.insert(metrics[metric].clone(), value);
        } else {
            // A loss that overflows leaves the run's other figures no meaning.
            // But a method may lack another's own term, such as `kl_loss`.
            let name = plain_name(&metrics[metric]);
            let is_loss = name.split('_').any(|it| is_among(it, "loss nll"))
                && (is_whole_loss(&name) || known.contains(&(run.method.clone(), metric)));
            run.status = run.status.max(if is_loss { Status::Diverged } else { Status::Finished });
            notes
                .extend((!is_loss).then(|| "Figures that are not finite count as missing.".into()));
        }
    }
    let named = |(metric, curve): (usize, Vec<_>)| (metrics[metric].clone(), thinned(curve));
    let log =
        Log { unit: tables[*file].1.unit.clone(), curves: curves.into_iter().map(named).collect() };
    run.log = (!log.curves.is_empty()).then_some(log);
    Ok((run, repeats))
}

/// Whether a loss of that name is no method's own term.
pub(super) fn is_whole_loss(name: &str) -> bool {
    plain_name(name).split('_').all(|it| is_among(it, WHOLE_LOSS))
}

/// As many of a curve's points as a chart needs, with the last among them.
pub(super) fn thinned<T: Copy>(curve: Vec<T>) -> Vec<T> {
    let stride = curve.len().div_ceil(MAX_POINTS);
    curve.iter().copied().skip((curve.len() - 1) % stride).step_by(stride).collect()
}

/// A figure that is logged only now and then may have NaN between. So NaN is its last value only
/// where it has lasted longer than it ever did before a number.
fn last_logged(history: &[f64]) -> f64 {
    let mut gaps = history.rsplit(|it| !it.is_nan()).map(<[f64]>::len);
    let closing = gaps.next().unwrap_or(0);
    let skipped = if gaps.any(|it| it >= closing) { closing } else { 0 };
    history[history.len() - 1 - skipped]
}

/// A log that `ends` before most of its arm's do is that of a run which was stopped.
fn mark_short(runs: &mut [Run], ends: &[Option<f64>]) {
    let logged = runs.iter_mut().zip(ends).filter_map(|(run, end)| Some((run, (*end)?)));
    for mut arm in group_by(logged, |it| (it.0.group.clone(), it.0.method.clone())) {
        arm.sort_by(|a, b| a.1.total_cmp(&b.1));
        let usual = arm[arm.len() / 2].1;
        if 2 * arm.iter().filter(|it| it.1 == usual).count() > arm.len() {
            for (run, end) in
                arm.into_iter().filter(|it| it.1 < usual && it.0.status == Status::Finished)
            {
                let unit = run.log.as_ref().map_or("step", |it| &it.unit);
                (run.status, run.problem) =
                    (Status::Unfinished, Some(format!("at {unit} {end} of {usual}")));
            }
        }
    }
}

pub(super) fn derive_gap(results: &mut Results) {
    let has = |name: &str| results.metrics.iter().any(|it| it == name);
    if has(GAP) || !has("train_accuracy") || !has("test_accuracy") {
        return;
    }
    results.metrics.push(GAP.into());
    for Run { metrics, .. } in &mut results.runs {
        if let Some((train, test)) = metrics.get("train_accuracy").zip(metrics.get("test_accuracy"))
        {
            metrics.insert(GAP.into(), train - test);
        }
    }
}
