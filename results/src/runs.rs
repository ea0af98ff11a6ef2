//! Runs as rows of figures, wherever they came from.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The metric against which the others are ranked: training accuracy less test accuracy.
pub const GAP: &str = "gap";
/// The metric that is a method's cost.
pub const SECONDS: &str = "seconds_per_epoch";

/// The setting that holds out some of the training images.
pub(crate) const VALIDATION: &str = "validation";
/// The scores on those images. Only these may choose among a method's arms.
pub const VALIDATION_SCORES: [&str; 3] =
    ["validation_accuracy", "validation_nll", "validation_ece"];

/// The most bytes in a name. A table pads every row to its longest.
pub(crate) const MAX_NAME: usize = 300;

/// What sets some runs apart from all others, such as their `model`. No test crosses groups.
pub type Group = BTreeMap<String, String>;

/// Some runs, and the names of their figures.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    /// In the order in which tables show them.
    pub metrics: Vec<String>,
    /// Every run, finished or not.
    pub runs: Vec<Run>,
    /// What a reader should know of how these were gathered.
    pub notes: Vec<String>,
    /// What was taken for granted of files that did not say it, in sentences.
    pub inferred: Vec<String>,
}

/// One run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Run {
    /// Its group.
    pub group: Group,
    /// Its arm's name: the method's, or one that also tells its settings.
    pub method: String,
    /// That name without the settings of any sweep.
    #[serde(skip)]
    pub family: String,
    /// What it was trained with, under the names of `train`'s flags, where that is known.
    #[serde(skip)]
    pub settings: BTreeMap<String, String>,
    /// Pairs it with runs of other arms.
    pub seed: Option<Seed>,
    /// Its folder's name, or its label in a table.
    #[serde(rename = "run")]
    pub label: Option<String>,
    /// Only finished runs count in statistics.
    pub status: Status,
    /// What went wrong, or how far it got.
    pub problem: Option<String>,
    /// Its figures, which are finite.
    pub metrics: BTreeMap<String, f64>,
    /// Its earlier figures, if it came as several rows of a table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<Log>,
    /// How many training and test images it had, where its measures tell.
    #[serde(skip)]
    pub images: [Option<usize>; 2],
    /// The score by which its study chooses among the arms of its family, if it does.
    #[serde(skip)]
    pub select: Option<String>,
}

/// A run's figures through training, as a table gave them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// The column that says how far the run had got, such as `epoch`.
    pub unit: String,
    /// Each metric's positions and values. A value that is not finite is `None`.
    pub curves: BTreeMap<String, Vec<(f64, Option<f32>)>>,
}

impl Run {
    pub(crate) fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).copied().filter(|_| self.status == Status::Finished)
    }

    /// Its seed, and the training example that it leaves out.
    pub(crate) fn seed_and_example(&self) -> (Option<String>, Option<String>) {
        let (seed, example) = self.seed.as_ref().map(Seed::and_example).unzip();
        (seed, example.flatten())
    }

    pub(crate) fn which(&self) -> String {
        which(self.seed.as_ref(), self.label.as_ref())
    }
}

/// What tells a run from the others of its arm, such as `seed 3`.
pub(crate) fn which(seed: Option<&Seed>, label: Option<&String>) -> String {
    match seed.map(Seed::and_example) {
        Some((seed, Some(example))) => format!("without example {example}, from seed {seed}"),
        Some((fold, None)) if fold.starts_with(Seed::FOLD) => fold,
        Some((seed, None)) => format!("seed {seed}"),
        None => label.cloned().unwrap_or_default(),
    }
}

/// Runs with equal seeds are a pair.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Seed {
    /// As flatlab's runs have.
    Number(u64),
    /// Anything else that a table calls a seed.
    Text(String),
}

impl Seed {
    /// Stands between the seed of a leave-one-out run and its example.
    pub(crate) const WITHOUT: &str = " without ";

    /// Opens what stands for the seed, where folds pair the runs.
    pub(crate) const FOLD: &str = "fold ";

    fn and_example(&self) -> (String, Option<String>) {
        let text = self.to_string();
        let parts = text.split_once(Self::WITHOUT);
        parts.map_or((text.clone(), None), |(seed, example)| (seed.into(), Some(example.into())))
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// How a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has trained all its epochs.
    #[default]
    Finished,
    /// Its numbers overflowed.
    Diverged,
    /// Its process ended on an error.
    Failed,
    /// It is under way, or was stopped.
    Unfinished,
    /// It has not started.
    Pending,
}

impl Status {
    /// In their order.
    pub const ALL: [Self; 5] =
        [Self::Finished, Self::Diverged, Self::Failed, Self::Unfinished, Self::Pending];

    /// The name used in files and tables.
    pub fn name(self) -> &'static str {
        ["finished", "diverged", "failed", "unfinished", "pending"][self as usize]
    }
}

/// `items` in sets with equal keys, each set and each item in the order in which it first comes.
pub(crate) fn group_by<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut sets) = (BTreeMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(sets.len());
        sets.resize_with(sets.len().max(place + 1), Vec::new);
        sets[place].push(item);
    }
    sets
}

/// A group in words, such as `model resnet18, width 64`.
pub fn label(group: &Group) -> String {
    let part = |(key, value): (&String, &String)| {
        if key == "group" { value.clone() } else { format!("{key} {value}") }
    };
    group.iter().map(part).collect::<Vec<_>>().join(", ")
}

/// Whether a column's name has that word in it, or its short form, as `valacc` has.
pub fn is_accuracy(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut words = name.split(|it: char| !it.is_alphabetic());
    words.any(|it| it.ends_with("acc") || it.contains("accuracy"))
}
