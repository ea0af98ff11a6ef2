//! One logged run's folder, read for its figures and its status.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flatlab_shared::statistics::{MAX_VALUE, median};

use super::discovered::DiscoveredRun;
use super::measures::prefix;
use super::tables::{Spellings, is_whole_loss, thinned};
use crate::page::series::kept;
use crate::runs::{Log, MAX_NAME, Run, SECONDS, Seed, Status};
use crate::spelling::{is_among, plain_name};
use crate::stored::layout::LOGGED;
use crate::stored::logged::LoggedRun;

/// As in `runs/METHOD/SETTING/SEED`.
const MAX_DEPTH: usize = 3;

/// A figure's positions and values.
type History = Vec<(u64, f64)>;

/// `folder` if it holds a logged run. Else those in it or, if it has none, those further down.
pub(super) fn folders_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let is_run = |folder: &Path| folder.join(LOGGED).is_file();
    if is_run(folder) || depth == MAX_DEPTH {
        return Vec::from_iter(is_run(folder).then(|| folder.into()));
    }
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let mut inner: Vec<PathBuf> = shown.map(|it| it.path()).filter(|it| it.is_dir()).collect();
    inner.sort();
    match inner.iter().any(|it| is_run(it)) {
        true => inner.into_iter().filter(|it| is_run(it)).collect(),
        false => inner.iter().flat_map(|it| folders_in(it, depth + 1)).collect(),
    }
}

/// Reads runs, and spells their methods and metrics alike.
#[derive(Default)]
pub(super) struct Reader {
    methods: Spellings,
    names: Spellings,
    /// The metrics, in the order in which they were first logged.
    pub(super) metrics: Vec<String>,
    /// Those that some run did not log at its last epoch.
    pub(super) early: Vec<String>,
}

impl Reader {
    /// The run in `folder`. One that cannot be read has failed.
    pub(super) fn read(&mut self, folder: &Path) -> DiscoveredRun {
        let absolute = std::path::absolute(folder).unwrap_or_default();
        let label = absolute.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let run = Run { method: label.clone(), label: Some(label), ..Run::default() };
        let mut this = DiscoveredRun { run, folder: folder.into(), ..DiscoveredRun::default() };
        match LoggedRun::read(folder) {
            Ok(Some(logged)) => {
                self.fill(&mut this, &logged);
                this.logged = Some(logged);
            }
            Ok(None) => this.run.status = Status::Pending,
            Err(error) => {
                (this.run.status, this.run.problem) = (Status::Failed, Some(format!("{error:#}")));
            }
        }
        this.run.family.clone_from(&this.run.method);
        this
    }

    fn fill(&mut self, this: &mut DiscoveredRun, logged: &LoggedRun) {
        let (LoggedRun { about, journal }, run) = (logged, &mut this.run);
        let (unit, last) = (journal.unit(), journal.last());
        run.method = self.methods.of_method(about.identity.method.trim());
        (run.seed, run.status) = (about.identity.seed.map(Seed::Number), about.status);
        run.settings = about.identity.texts();
        run.settings.values_mut().for_each(shorten);

        let histories = self.histories(logged);
        let overflow = |(name, history): &(String, History)| {
            let is_loss = plain_name(name).split('_').any(|it| is_among(it, "loss nll"));
            // A term that only some batches have may be NaN throughout.
            let was_finite = history.iter().any(|it| it.1.is_finite()) || is_whole_loss(name);
            let lost = history.iter().rev().take_while(|it| it.1.is_nan()).last();
            lost.filter(|_| is_loss && was_finite).map(|it| it.0)
        };
        if let Some(at) = histories.iter().filter_map(overflow).min() {
            (run.status, run.problem) = (Status::Diverged, Some(format!("in {unit} {at}")));
        } else if run.status != Status::Finished {
            run.problem = about.error.clone().or(last.map(|at| format!("after {unit} {at}")));
        } else {
            for (name, history) in histories.iter().filter(|it| is_metric(&it.0, unit)) {
                self.add_final(this, name, history, last);
            }
        }
        let mut curves = BTreeMap::from_iter(histories);
        add_measures(this, logged, &mut curves);
        let drawn = |(name, history): (String, History)| {
            (name, thinned(history.into_iter().map(|it| (it.0 as f64, kept(it.1))).collect()))
        };
        let curves = curves.into_iter().filter(|it| it.0 != "step").map(drawn).collect();
        this.run.log = Some(Log { unit: unit.into(), curves }).filter(|it| !it.curves.is_empty());
    }

    /// Each figure under its name in tables, in the order in which they were logged.
    fn histories(&mut self, logged: &LoggedRun) -> Vec<(String, History)> {
        let (mut places, mut all) = (BTreeMap::new(), Vec::<(String, History)>::new());
        for (at, name, value) in logged.journal.figures() {
            let place = *places.entry(name).or_insert_with(|| {
                let is_time = name == "seconds" && logged.journal.unit() == "epoch";
                let usual = if is_time { SECONDS.into() } else { self.names.of_metric(name) };
                // Two names of one run are two figures, however alike they are spelt.
                let has = |name: &str| all.iter().any(|it| it.0 == name);
                let again = || format!("{name} ({})", all.len());
                let own =
                    [usual, name.into()].into_iter().find(|it| !has(it)).unwrap_or_else(again);
                all.push((own, Vec::new()));
                all.len() - 1
            });
            all[place].1.push((at, if value.abs() <= MAX_VALUE { value } else { f64::NAN }));
        }
        all
    }

    fn add_final(
        &mut self,
        this: &mut DiscoveredRun,
        name: &str,
        history: &History,
        end: Option<u64>,
    ) {
        let (at, mut value) = history[history.len() - 1];
        if name == SECONDS {
            value = median(history.iter().map(|it| it.1).filter(|it| it.is_finite()).collect());
        } else if Some(at) != end && !self.early.iter().any(|it| it == name) {
            self.early.push(name.into());
        }
        if !self.metrics.iter().any(|it| it == name) {
            self.metrics.push(name.into());
        }
        match value.is_finite() {
            true => drop(this.run.metrics.insert(name.into(), value)),
            false => this.add_problem(&format!("its {name} is not finite, and is left out")),
        }
    }
}

/// A learning rate and a count of steps are no results.
fn is_metric(name: &str, unit: &str) -> bool {
    let plain = plain_name(name);
    let is_rate = plain.split('_').any(|it| it == "lr") || plain.contains("learning_rate");
    !(is_rate || is_among(&plain, "step global_step") || plain == "seconds" && unit == "step")
}

/// Those of the final model become the run's measurements, and those along the way join its `curves`.
fn add_measures(
    this: &mut DiscoveredRun,
    logged: &LoggedRun,
    curves: &mut BTreeMap<String, History>,
) {
    let (last, mut along) = (logged.journal.last(), BTreeMap::<String, BTreeMap<u64, f64>>::new());
    let is_finished = this.run.status == Status::Finished;
    for taken in &logged.about.measures {
        let Some(measurement) = taken.measurement() else { continue };
        let variant = measurement.variant();
        if let Some(at) = taken.at.filter(|_| !taken.swept) {
            for (name, value) in measurement.outcome.figures(&variant.measure) {
                let curve = along.entry(format!("{}{name}", prefix(&variant))).or_default();
                curve.insert(at, value.unwrap_or(f64::NAN));
            }
        }
        if is_finished && logged.is_final(taken) {
            this.asked.extend((!taken.swept).then_some(variant));
            this.measurements.push(measurement);
        }
    }
    if is_finished
        && this.measurements.is_empty()
        && logged.about.measures.iter().any(|it| it.at < last)
    {
        let unit = logged.journal.unit();
        this.add_problem(&format!(
            "its measures were added before its last {unit} was logged, and are left out"
        ));
    }
    for (name, curve) in along.into_iter().filter(|it| it.1.keys().any(|&at| Some(at) < last)) {
        curves.entry(name).or_insert(curve.into_iter().collect());
    }
}

/// Makes a setting's value fit on a line, and keeps it apart from any other.
fn shorten(text: &mut String) {
    if text.len() > MAX_NAME || text.contains(char::is_control) {
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        *text = format!("{words:.60}… {:08x}", crc32fast::hash(text.as_bytes()));
    }
}
