//! What one group's statistics say of one metric, in a few sentences.

use std::collections::BTreeSet;

use crate::comparison::{Arm, Difference, TestKind};
use crate::render::tables::{p_value, shortfall};
use crate::render::words::{counted, listed};
use crate::render::{Column, Part};
use crate::runs::{SECONDS, Status};

/// More arms than this are counted, not named one by one.
const MOST_NAMED: usize = 4;

/// A verdict, and the figures behind it.
#[derive(Debug, PartialEq)]
pub(super) struct Finding {
    pub(super) verdict: String,
    pub(super) grounds: String,
}

pub(super) fn findings(part: &Part<'_>, column: Option<Column<'_>>) -> Vec<Finding> {
    let mut findings = Vec::from_iter(progress(part));
    if let Some(column) = column {
        let all = part.differences.iter().copied().filter(|it| it.metric == column.name);
        let all: Vec<&Difference> = all.filter(|it| it.difference.is_some()).collect();
        match all.len() {
            0 => findings.extend(untested(part, column)),
            1..=MOST_NAMED => findings.extend(all.iter().filter_map(|it| difference(it, column))),
            _ => findings.extend(many_differences(&all, column)),
        }
    }
    let measure = part.best_measure().map(|[verdict, grounds]| Finding { verdict, grounds });
    findings.extend(cost(part).into_iter().chain(measure));
    findings
}

fn progress(part: &Part<'_>) -> Option<Finding> {
    let statuses = || part.arms.iter().flat_map(|arm| &arm.runs);
    let count = |wanted: fn(Status) -> bool| -> usize {
        statuses().filter(|it| wanted(*it.0)).map(|it| it.1).sum()
    };
    let (finished, all) = (count(|it| it == Status::Finished), count(|_| true));
    let others = shortfall(part.arms.iter().map(|arm| &arm.runs));
    let grounds = match (finished, count(|it| it >= Status::Unfinished)) {
        (0, 0) => "There are no final figures to compare.",
        (0, _) => "There are no final figures to compare yet.",
        (_, 0) => "Only those count, which may flatter a method whose other runs were lost.",
        _ => "Only those count, so the figures may still change.",
    };
    let verdict = format!("{finished} of {} finished{others}.", counted(all, "run"));
    (finished < all).then(|| Finding { verdict, grounds: grounds.into() })
}

/// A difference with its unit.
fn amount(text: String, column: Column<'_>) -> String {
    text + if column.in_percent { " points" } else { "" }
}

fn difference(difference: &Difference, column: Column<'_>) -> Option<Finding> {
    let (Difference { method, baseline, counts, .. }, size) = (difference, difference.difference?);
    let (metric, signed) = (column.words(), amount(column.signed(size), column));
    let (Some(test), Some(interval), Some(detectable)) =
        (difference.test, difference.interval, difference.detectable)
    else {
        return Some(Finding {
            verdict: format!("{method} cannot be tested against {baseline} in {metric}."),
            grounds: format!("The difference is {signed}, but {}.", difference.note?),
        });
    };
    let design = match test {
        TestKind::Paired => format!("{} paired seeds", counts[0]),
        _ => format!("{}'s test of {} and {} runs", test.name(), counts[0], counts[1]),
    };
    let mut grounds = format!(
        "The difference is {signed} (95% interval {}; Holm p {}; {design}{}).",
        column.interval(interval),
        p_value(difference.holm_p),
        difference.note.map(|it| format!("; {it}")).unwrap_or_default()
    );
    if difference.is_significant() {
        let side = if size > 0.0 { "higher" } else { "lower" };
        let verdict = format!("{method} is {side} than {baseline} in {metric}.");
        return Some(Finding { verdict, grounds });
    }
    grounds += &format!(
        " These runs could have detected {}; a smaller effect may be real.",
        amount(column.rough(detectable), column)
    );
    let verdict = format!("{method} shows no detectable difference from {baseline} in {metric}.");
    Some(Finding { verdict, grounds })
}

/// A count, and then the largest differences that are significant.
fn many_differences(all: &[&Difference], column: Column<'_>) -> Vec<Finding> {
    let mut significant: Vec<&Difference> =
        all.iter().copied().filter(|it| it.is_significant()).collect();
    let size = |it: &Difference| it.difference.unwrap_or_default();
    significant.sort_by(|a, b| size(b).abs().total_cmp(&size(a).abs()));
    let higher = significant.iter().filter(|it| size(it) > 0.0).count();
    let sizes: Vec<f64> = all.iter().filter_map(|it| it.detectable).collect();
    let (tested, metric) = (counted(sizes.len(), "method"), column.words());
    let baselines: BTreeSet<&str> = all.iter().map(|it| it.baseline.as_str()).collect();
    let baseline = baselines.first().filter(|_| baselines.len() == 1).unwrap_or(&"the baseline");

    let verdict = match (sizes.len(), significant.len()) {
        (0, _) => format!("No method can be tested against {baseline} in {metric}."),
        (_, 0) => {
            format!("There is no detectable difference from {baseline} in {metric}, in {tested}.")
        }
        (count, differing) => format!(
            "Against {baseline}, {metric} is higher in {higher} of {tested} and lower in {}; {} show no detectable difference.",
            differing - higher,
            count - differing
        ),
    };
    let mut grounds = Vec::new();
    let [least, most] = [f64::min, f64::max].map(|end| sizes.iter().copied().reduce(end));
    grounds.extend(least.zip(most).map(|(least, most)| {
        let (least, most) = (column.rough(least), amount(column.rough(most), column));
        format!("These runs could have detected from {least} to {most}, by method.")
    }));
    grounds.extend(all.iter().find(|it| it.test.is_none()).and_then(|it| it.note).map(|note| {
        format!("There is no test for {}: {note}.", counted(all.len() - sizes.len(), "method"))
    }));
    let largest = significant.iter().take(2).filter_map(|it| difference(it, column));
    [Finding { verdict, grounds: grounds.join(" ") }].into_iter().chain(largest).collect()
}

/// Where no arm meets a baseline, the means are all there is.
fn untested(part: &Part<'_>, column: Column<'_>) -> Option<Finding> {
    let mean = |arm: &&Arm| {
        let sample = arm.metrics.get(column.name)?.sample;
        let unit = if column.in_percent { "%" } else { "" };
        let (spread, runs) = (column.spread(sample.mean, sample.sd), counted(sample.count, "run"));
        Some(format!("{spread}{unit} for {} ({runs})", arm.method))
    };
    let means: Vec<String> = part.arms.iter().filter_map(mean).collect();
    let verdict = match means.len() {
        0 => return None,
        1..=MOST_NAMED => format!("The {} is {}.", column.words(), listed(&means)),
        count => format!("The table gives the {} of {count} methods.", column.words()),
    };
    let grounds = match means.len() {
        1 => "With one method there is nothing to test.",
        _ => "Nothing is tested, for want of a baseline with this figure.",
    };
    Some(Finding { verdict, grounds: grounds.into() })
}

fn cost(part: &Part<'_>) -> Option<Finding> {
    let costs = part.arms.iter().filter_map(|it| Some((it.cost_relative_to_baseline?, &it.method)));
    let mut costs: Vec<(f64, &String)> = costs.collect();
    part.columns.iter().find(|it| it.name == SECONDS && !costs.is_empty())?;
    let each = |(cost, method): &(f64, &String)| format!("{cost:.2}× with {method}");
    let range = if costs.len() <= MOST_NAMED {
        listed(&costs.iter().map(each).collect::<Vec<_>>())
    } else {
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        format!("from {} to {}", each(&costs[0]), each(&costs[costs.len() - 1]))
    };
    let span =
        if part.arms.iter().any(|it| it.epochs.is_some()) { "a whole run" } else { "an epoch" };
    let grounds = format!("Against the baseline, the time of {span} is {range}.");
    Some(Finding { verdict: String::new(), grounds })
}
