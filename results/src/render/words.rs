//! Small parts of sentences.

use std::collections::BTreeMap;

use super::block::or_none;
use crate::digits::significant;
use crate::runs::Status;

/// Such as `a, b and c`.
pub(crate) fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// Such as `1 run`, or `2 runs`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `50,000`.
pub(crate) fn thousands(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}

/// Such as `2 of 3 (1 diverged)`.
pub(crate) fn tally(runs: &BTreeMap<Status, usize>) -> String {
    let (finished, all) = (runs.get(&Status::Finished).unwrap_or(&0), runs.values().sum::<usize>());
    if *finished == all {
        all.to_string()
    } else {
        format!("{finished} of {all}{}", shortfall([runs]))
    }
}

/// Such as ` (1 diverged)`, or nothing if all finished.
pub(crate) fn shortfall<'a>(arms: impl IntoIterator<Item = &'a BTreeMap<Status, usize>>) -> String {
    let mut counts = BTreeMap::<Status, usize>::new();
    let others = arms.into_iter().flatten().filter(|it| *it.0 != Status::Finished);
    others.for_each(|(status, count)| *counts.entry(*status).or_default() += count);
    let parts: Vec<String> =
        counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

pub(crate) fn p_value(p: Option<f64>) -> String {
    or_none(p.map(|it| significant(it, 3)))
}
