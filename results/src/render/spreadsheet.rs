//! A comparison as CSV, with every digit. Accuracies stay fractions.

use std::collections::{BTreeMap, BTreeSet};

use super::words::tally;
use crate::comparison::{Comparison, EPOCHS};
use crate::runs::label;

/// Text that a spreadsheet will not take for a formula.
fn text(text: &str) -> String {
    let is_risky =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("{}{text}", if is_risky { "'" } else { "" })
}

fn number(value: Option<f64>) -> String {
    value.map(|it| format!("{it:?}")).unwrap_or_default()
}

/// Rows of named cells. The first row names the columns.
fn csv<'a>(rows: impl Iterator<Item = Vec<(&'a str, String)>>) -> String {
    const SAFE: &str = "rows of one length, of text, are written to memory";
    let mut writer = csv::Writer::from_writer(Vec::new());
    for (index, row) in rows.enumerate() {
        if index == 0 {
            writer.write_record(row.iter().map(|it| text(it.0))).expect(SAFE);
        }
        writer.write_record(row.iter().map(|it| &it.1)).expect(SAFE);
    }
    String::from_utf8(writer.into_inner().expect(SAFE)).expect(SAFE)
}

/// A row for each run, which `compare` reads.
pub fn runs(comparison: &Comparison) -> String {
    let has_groups = comparison.runs.iter().any(|run| !run.group.is_empty());
    // Without them, runs of different lengths would be priced by the epoch.
    let epochs: BTreeSet<_> = comparison.runs.iter().map(|run| run.settings.get(EPOCHS)).collect();
    let has_epochs = epochs.len() > 1 && !comparison.metrics.iter().any(|it| it == EPOCHS);
    csv(comparison.runs.iter().map(|run| {
        let group = if run.group.is_empty() { "all".into() } else { text(&label(&run.group)) };
        let mut row = vec![
            ("method", text(&run.method)),
            ("seed", text(&run.seed.as_ref().map_or("NA".into(), ToString::to_string))),
            ("run", text(run.label.as_deref().unwrap_or_default())),
            ("status", run.status.name().into()),
        ];
        row.splice(..0, has_groups.then_some(("group", group)));
        row.extend(
            has_epochs.then(|| (EPOCHS, text(run.settings.get(EPOCHS).map_or("", String::as_str)))),
        );
        row.extend(
            comparison.metrics.iter().map(|it| (it.as_str(), number(run.metrics.get(it).copied()))),
        );
        row
    }))
}

/// A row for each arm and metric.
pub fn statistics(comparison: &Comparison) -> String {
    let differences: BTreeMap<_, _> =
        comparison.comparisons.iter().map(|it| ((&it.group, &it.method, &it.metric), it)).collect();
    let correlations: BTreeMap<_, _> =
        comparison.correlations.iter().map(|it| ((&it.group, &it.metric), it)).collect();
    let cells = comparison
        .metrics
        .iter()
        .flat_map(|metric| comparison.arms.iter().map(move |arm| (metric, arm)));
    csv(cells.map(|(metric, arm)| {
        let summary = arm.metrics.get(metric);
        let values: Vec<String> =
            summary.iter().flat_map(|it| &it.values).map(|&it| number(Some(it))).collect();
        let difference = differences.get(&(&arm.group, &arm.method, metric));
        let correlation = correlations.get(&(&arm.group, metric));
        let paper = arm.paper.as_ref();
        vec![
            ("group", text(&label(&arm.group))),
            ("metric", text(metric)),
            ("method", text(&arm.method)),
            ("runs", tally(&arm.runs)),
            ("count", values.len().to_string()),
            ("mean", number(summary.map(|it| it.sample.mean))),
            ("sd", number(summary.and_then(|it| it.sample.sd))),
            ("values", format!("[{}]", values.join(" "))),
            ("baseline", text(arm.baseline.as_deref().unwrap_or_default())),
            ("difference", number(difference.and_then(|it| it.difference))),
            (
                "test",
                difference
                    .and_then(|it| it.test)
                    .map(|it| it.name().to_lowercase())
                    .unwrap_or_default(),
            ),
            ("interval_low", number(difference.and_then(|it| Some(it.interval?[0])))),
            ("interval_high", number(difference.and_then(|it| Some(it.interval?[1])))),
            ("detectable", number(difference.and_then(|it| it.detectable))),
            ("student_p", number(difference.and_then(|it| Some(it.student?.p)))),
            ("welch_p", number(difference.and_then(|it| Some(it.welch?.p)))),
            ("paired_p", number(difference.and_then(|it| Some(it.paired?.p)))),
            ("holm_p", number(difference.and_then(|it| it.holm_p))),
            ("note", difference.and_then(|it| it.note).unwrap_or_default().into()),
            ("spearman_with_gap", number(correlation.and_then(|it| it.rho))),
            ("spearman_p", number(correlation.and_then(|it| it.p))),
            ("paper_mean", number(paper.and_then(|it| it.means.get(metric.as_str()).copied()))),
            ("paper_sd", number(paper.and_then(|it| it.sds.get(metric.as_str()).copied()))),
            ("level", number(difference.and_then(|it| it.level))),
            ("spearman_holm_p", number(correlation.and_then(|it| it.holm_p))),
            ("spearman_pooled", number(correlation.and_then(|it| it.pooled_rho))),
        ]
    }))
}
