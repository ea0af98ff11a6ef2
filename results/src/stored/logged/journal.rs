//! A logged run's `metrics.jsonl`. While the run is under way, an epoch may have several lines, which
//! add up, and a kill may have cut the last line short.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::about::{About, MAX_NAMES, check_name};
use crate::input::parse_if_present;
use crate::refusal::{OrRefuse, refuse};
use crate::stored::layout::METRICS;

/// What a run may count in. A line that has both counts in the first.
const UNITS: [&str; 2] = ["epoch", "step"];

/// Figures by name. One that is not finite is null.
pub(super) type Figures = Map<String, Value>;

/// The figures at each epoch, or at each step.
#[derive(Clone, Default)]
pub struct Journal {
    /// Which of the two it counts in, once it has a line.
    unit: Option<&'static str>,
    pub(super) rows: BTreeMap<u64, Figures>,
    names: BTreeSet<String>,
}

impl Journal {
    /// That of a finished run must reach its end, or an earlier epoch would pass for its result.
    pub(super) fn read(folder: &Path, about: &About) -> Result<Self> {
        let path = folder.join(METRICS);
        let this = parse_if_present(&path, Self::parse).map(Option::unwrap_or_default);
        let this = this.or_refuse(|| format!("cannot read {}", path.display()))?;
        if let Some(end) = about.finished_at.filter(|&it| Some(it) > this.last()) {
            refuse!("{} is cut short: the run finished at {} {end}", path.display(), this.unit());
        }
        Ok(this)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let (text, mut this) = (encoding_rs::UTF_8.decode(bytes).0, Self::default());
        let lines = (1..).zip(text.split_inclusive('\n'));
        for (number, text) in lines.filter(|it| !it.1.trim().is_empty()) {
            let line = match serde_json::from_str(text) {
                Err(cause) if !text.ends_with('\n') && (cause.is_eof() || text.contains('\0')) => {
                    break;
                }
                line => line.map_err(anyhow::Error::from),
            };
            let checked = line.and_then(|line| this.check(line));
            let (unit, at, figures) = checked.with_context(|| format!("in line {number}"))?;
            this.merge(unit, at, figures);
        }
        Ok(this)
    }

    /// The unit, position and figures of a `line` that may join these.
    pub(super) fn check(&self, mut line: Figures) -> Result<(&'static str, u64, Figures)> {
        let Some((unit, at)) = UNITS.iter().find_map(|&it| Some((it, line.shift_remove(it)?)))
        else {
            bail!("there is neither an epoch nor a step");
        };
        ensure!(self.unit.is_none_or(|it| it == unit), "this run counts in {}s", self.unit());
        let whole = at.as_f64().filter(|it| it.fract() == 0.0 && (0.0..=9e15).contains(it));
        let at = whole.with_context(|| format!("the {unit} is {at}, not a whole number from 0"))?;
        for (name, value) in &line {
            check_name("a figure's name", name)?;
            ensure!(value.is_number() || value.is_null(), "`{name}` is {value}, not a number");
        }
        let count = self.names.len() + line.keys().filter(|it| !self.names.contains(*it)).count();
        ensure!(count <= MAX_NAMES, "there are {count} names of figures; the limit is {MAX_NAMES}");
        Ok((unit, at as u64, line))
    }

    pub(super) fn merge(&mut self, unit: &'static str, at: u64, figures: Figures) {
        self.unit = Some(unit);
        self.names.extend(figures.keys().cloned());
        self.rows.entry(at).or_default().extend(figures);
    }

    /// `epoch` or `step`.
    pub(crate) fn unit(&self) -> &'static str {
        self.unit.unwrap_or(UNITS[0])
    }

    /// The furthest epoch or step.
    pub fn last(&self) -> Option<u64> {
        self.rows.keys().next_back().copied()
    }

    /// Each figure's position, name and value, in order. The value is NaN if it was not finite.
    pub(crate) fn figures(&self) -> impl Iterator<Item = (u64, &str, f64)> {
        self.rows.iter().flat_map(|(&at, row)| {
            row.iter().map(move |(name, it)| (at, name.as_str(), it.as_f64().unwrap_or(f64::NAN)))
        })
    }
}

/// A line for each of `rows`.
pub(super) fn encode(unit: &str, rows: &BTreeMap<u64, Figures>) -> String {
    let line = |(&at, figures): (&u64, &Figures)| {
        let line = [(unit.to_owned(), at.into())].into_iter().chain(figures.clone());
        format!("{}\n", Value::Object(line.collect()))
    };
    rows.iter().map(line).collect()
}
