//! Which arm each arm is held against. Like meets like.

use std::collections::{BTreeMap, BTreeSet};

use crate::runs::Run;

pub(super) const USUAL_BASELINE: &str = "sgd";
/// What people call the method that others are held against, the likeliest first.
const LIKELY_BASELINES: [&str; 6] = [USUAL_BASELINE, "baseline", "erm", "vanilla", "adam", "adamw"];

/// What a setting decides, from the narrowest to the widest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// Only some methods have it, as FSFP has λ.
    Method,
    Training,
    Network,
    /// What is learnt and scored. No method is tested against another across these.
    Task,
}

impl Scope {
    fn of(key: &str, is_shared: bool) -> Self {
        let letters = key.to_lowercase().replace(|it: char| !it.is_alphabetic(), "");
        match letters.as_str() {
            "data" | "dataset" | "trainlimit" | "testlimit" | "validation" => Self::Task,
            _ if letters.contains("labelnoise") => Self::Task,
            "model" | "width" => Self::Network,
            _ if is_shared => Self::Training,
            _ => Self::Method,
        }
    }
}

/// Whether a setting says what is learnt, or by which network. No such setting is a method's to tune.
pub(super) fn is_condition(key: &str) -> bool {
    Scope::of(key, true) >= Scope::Network || key == "image-size"
}

/// Whether `name`, in lower case, is that of the run's arm or of its family.
pub(super) fn answers_to(run: &Run, name: &str) -> bool {
    [&run.method, &run.family].iter().any(|it| it.to_lowercase() == name)
}

/// The baseline of a group of `arms` that lacks the one that was asked for: one with a likely name,
/// else its first method. One arm alone has none.
pub(super) fn stand_in<'a>(arms: &[&'a Run]) -> Option<&'a str> {
    let [first, _, ..] = arms else { return None };
    let mut likely = LIKELY_BASELINES.into_iter();
    let is_sweep = first.family.is_empty() || arms.iter().all(|it| it.family == first.family);
    let first = if is_sweep { &first.method } else { &first.family };
    Some(likely.find(|name| arms.iter().any(|run| answers_to(run, name))).unwrap_or(first))
}

/// The settings that both runs have, with other values. Their methods are told by their names.
pub(super) fn differing_settings(run: &Run, other: &Run) -> Vec<String> {
    let differs = |(key, value): &(&String, &String)| {
        *key != "method" && other.settings.get(*key).is_some_and(|it| it != *value)
    };
    run.settings.iter().filter(differs).map(|it| it.0.clone()).collect()
}

/// For each of a group's `arms`, the place of its baseline. `name` is in lower case.
pub(super) fn baselines(arms: &[&Run], name: &str) -> Vec<Option<usize>> {
    let grid = Grid::of(arms);
    let places = || 0..arms.len();
    let named = places().find(|&it| arms[it].method.to_lowercase() == name);
    let is_family = arms.iter().any(|it| it.family.to_lowercase() == name);
    let candidates: Vec<usize> = match named.filter(|_| !is_family) {
        Some(named) => {
            grid.counterparts(named, places().filter(|&it| arms[it].family == arms[named].family))
        }
        None => places().filter(|&it| answers_to(arms[it], name)).collect(),
    };
    let mut chosen: Vec<_> = places().map(|own| grid.nearest(own, &candidates, named)).collect();

    // Where nothing but the task sets an arm apart from the named one, the task is the question.
    let serving: BTreeSet<usize> = chosen.iter().flatten().copied().collect();
    let method = |place: usize| arms[place].settings.get("method").unwrap_or(&arms[place].family);
    for own in places().filter(|it| !serving.contains(it)) {
        let is_alike = |&named: &usize| {
            own != named
                && method(own) == method(named)
                && grid.differences(own, named).all(|it| it == Scope::Task)
        };
        chosen[own] = chosen[own].or(named.filter(is_alike));
    }
    chosen
}

/// The settings that vary among some arms.
struct Grid {
    scopes: Vec<Scope>,
    /// For each arm, numbers that are equal where the values are, and 0 where one is not set.
    values: Vec<Vec<u32>>,
}

impl Grid {
    fn of(arms: &[&Run]) -> Self {
        let mut keys: BTreeSet<&String> = arms.iter().flat_map(|it| it.settings.keys()).collect();
        keys.retain(|&key| arms.iter().any(|it| it.settings.get(key) != arms[0].settings.get(key)));
        let scope =
            |&key: &&String| Scope::of(key, arms.iter().all(|it| it.settings.contains_key(key)));
        let mut numbers = BTreeMap::new();
        let mut number = |value| {
            let next = numbers.len() as u32 + 1;
            *numbers.entry(value).or_insert(next)
        };
        let values = arms.iter().map(|arm| {
            keys.iter().map(|&key| arm.settings.get(key).map_or(0, &mut number)).collect()
        });
        Self { values: values.collect(), scopes: keys.iter().map(scope).collect() }
    }

    /// The scope of each setting in which two arms differ. One that either lacks parts nothing.
    fn differences(&self, one: usize, other: usize) -> impl Iterator<Item = Scope> {
        let pairs = self.values[one].iter().zip(&self.values[other]).zip(&self.scopes);
        pairs.filter(|&((&a, &b), _)| a != b && a != 0 && b != 0).map(|it| *it.1)
    }

    /// The arms of its `family` that stand in for the `named` one under other conditions. Naming an
    /// arm fixes the narrowest of the settings that are swept, and leaves the wider ones to be matched.
    fn counterparts(&self, named: usize, family: impl Iterator<Item = usize>) -> Vec<usize> {
        let narrowest = |place: usize| (place, self.differences(named, place).min());
        let family: Vec<_> = family.map(narrowest).collect();
        let fixed = family.iter().filter_map(|it| it.1).min().filter(|&it| it < Scope::Task);
        family.into_iter().filter(|it| it.1.is_none() || it.1 > fixed).map(|it| it.0).collect()
    }

    /// Of the `candidates` with an arm's own task, the one that differs from it in the fewest settings.
    /// Only the `named` one wins a tie.
    fn nearest(&self, own: usize, candidates: &[usize], named: Option<usize>) -> Option<usize> {
        let rank = |&place: &usize| {
            let count = |count: u32, scope| (scope != Scope::Task).then_some(count + 1);
            Some(((self.differences(own, place).try_fold(0, count)?, Some(place) != named), place))
        };
        let ranks: Vec<_> = candidates.iter().filter_map(rank).collect();
        let least = ranks.iter().min()?.0;
        let mut best = ranks.iter().filter(|it| it.0 == least).map(|it| it.1);
        best.next().filter(|&place| best.next().is_none() && place != own)
    }
}
