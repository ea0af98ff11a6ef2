//! How large a study is, so that nobody takes a toy for the real thing. What is not known is not said.

use std::collections::BTreeSet;

use super::part::Part;
use super::words::{counted, listed, thousands};
use crate::runs::{Run, Seed, Status, VALIDATION, group_by};
use crate::spelling::{is_among, plain_name};
use crate::titles;

/// The training and test images of the data sets that flatlab knows by name.
const IMAGES: [(&str, [usize; 2]); 3] =
    [("cifar100", [50_000, 10_000]), ("cifar10", [50_000, 10_000]), ("fashion", [2_000, 500])];
/// More values than this are counted.
const MOST_LISTED: usize = 3;

/// One thing that is known of a study's size.
pub(crate) struct Fact {
    /// Such as `Epochs`.
    pub(crate) name: &'static str,
    /// Such as `25 epochs`.
    pub(crate) text: String,
}

/// A table's settings may have become its group.
fn setting<'a>(run: &'a Run, keys: &str) -> Option<&'a str> {
    let mut all = run.settings.iter().chain(&run.group);
    all.find(|it| is_among(&plain_name(it.0), keys)).map(|it| it.1.as_str())
}

fn data(run: &Run) -> Option<String> {
    setting(run, "data dataset").map(titles::data)
}

fn network(run: &Run) -> Option<String> {
    setting(run, "model arch architecture").map(titles::network)
}

/// Those of the training split, which is 0, or of the test split.
fn images(run: &Run, split: usize) -> Option<String> {
    let limit = run.settings.get(["train-limit", "test-limit"][split]);
    let stated = limit.and_then(|limit| {
        let known = IMAGES.iter().find(|it| Some(it.0) == setting(run, "data"));
        let held_out =
            run.settings.get(VALIDATION).and_then(|it| it.parse().ok()).filter(|_| split == 0);
        limit.parse().ok().or(known.map(|it| it.1[split].saturating_sub(held_out.unwrap_or(0))))
    });
    stated.or(run.images[split]).map(thousands)
}

/// The distinct `values`, as `a or b`. `plural` says what they are, where they are many.
fn any_of(values: impl Iterator<Item = String>, plural: &str) -> Option<String> {
    let mut seen = BTreeSet::new();
    let values: Vec<String> = values.filter(|it| seen.insert(it.clone())).collect();
    match values.len() {
        0 => None,
        1..=MOST_LISTED => Some(values.join(" or ")),
        count => Some(format!("{count} {plural}")),
    }
}

/// Such as `5 seeds`, or `3 to 5 seeds`.
fn range(counts: impl Iterator<Item = usize> + Clone, noun: &str) -> Option<String> {
    let (least, most) = (counts.clone().min()?, counts.max()?);
    Some(if least == most { counted(most, noun) } else { format!("{least} to {most} {noun}s") })
}

impl Part<'_> {
    /// Its data, images, network, epochs and seeds.
    pub(crate) fn size(&self) -> Vec<Fact> {
        let mut seen = BTreeSet::new();
        let kinds = self.runs.iter().filter(|run| seen.insert((&run.method, run.images)));
        let kinds: Vec<&Run> = kinds.copied().collect();
        let each = |value: &dyn Fn(&Run) -> Option<String>, plural| {
            any_of(kinds.iter().filter_map(|run| value(run)), plural)
        };
        let splits = [(0, "training"), (1, "test")].into_iter().filter_map(|(split, name)| {
            Some(format!("{} {name}", each(&|run| images(run, split), "numbers of")?))
        });
        let mut splits = Vec::from_iter(splits);
        let held_out = |run: &Run| {
            run.settings.get(VALIDATION)?.parse().ok().filter(|&it| it > 0).map(thousands)
        };
        splits.extend(each(&held_out, "numbers of").map(|count| count + " validation"));
        let splits = listed(&splits);
        let side = each(&|run| run.settings.get("image-size").cloned(), "sizes of");
        let side = side.map(|it| format!(" at {it} pixels")).unwrap_or_default();
        let width = each(&|run| setting(run, "width").map(String::from), "kinds");
        let with_width = |network| match &width {
            Some(width) => format!("{network} (width {width})"),
            None => network,
        };
        let epochs = self.arms.iter().filter_map(|arm| arm.epochs.map(|it| it.round() as usize));
        let noise = each(&|run| setting(run, "label_noise").map(String::from), "levels");
        let noise = noise.filter(|it| it.parse() != Ok(0.0));
        let facts = [
            ("Data", each(&data, "data sets")),
            ("Images", (!splits.is_empty()).then(|| format!("{splits} images{side}"))),
            ("Labels", noise.map(|it| format!("label noise {it}"))),
            ("Network", each(&network, "networks").map(with_width)),
            ("Training", range(epochs, "epoch")),
            ("Runs", self.repeats()),
        ];
        facts.into_iter().filter_map(|(name, text)| Some(Fact { name, text: text? })).collect()
    }

    /// The facts of its [size](Self::size), with commas between.
    pub fn size_in_words(&self) -> String {
        Vec::from_iter(self.size().into_iter().map(|it| it.text)).join(", ")
    }

    /// How often each arm has been run to its end.
    fn repeats(&self) -> Option<String> {
        let finished = self.runs.iter().filter(|run| run.status == Status::Finished);
        let arms = group_by(finished.clone(), |run| &run.method);
        let seeds = |arm: &Vec<&&Run>| {
            BTreeSet::from_iter(arm.iter().map(|run| run.seed_and_example().0)).len()
        };
        let is_fold = |run: &&Run| run.which().starts_with(Seed::FOLD);
        let noun = if finished.clone().all(is_fold) { "fold" } else { "seed" };
        let (seeds, runs) = (range(arms.iter().map(seeds), noun)?, arms.iter().map(Vec::len));
        let each = if arms.len() > 1 { " per method" } else { "" };
        Some(if finished.clone().any(|run| run.seed_and_example().1.is_some()) {
            format!("{}{each}, from {seeds}", range(runs, "leave-one-out run")?)
        } else if finished.clone().all(|run| run.seed.is_some()) {
            format!("{seeds}{each}")
        } else {
            format!("{}{each}", range(runs, "run")?)
        })
    }
}
