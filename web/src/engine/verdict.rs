//! What a finished race does and does not show, by the tests of `flatlab compare`.

use flatlab_results::comparison::{Arm, Difference, compare};
use flatlab_results::digits::{percent, significant};
use flatlab_shared::Result;

use crate::lessons::race::{Picture, Verdict};

const METRIC: &str = "test_accuracy";

fn row(arm: &Arm) -> [String; 3] {
    let runs = arm.metrics.get(METRIC);
    let mean = runs.map_or("–".into(), |it| percent(it.sample.mean));
    let each = runs.iter().flat_map(|it| &it.values).map(|&it| percent(it)).collect::<Vec<_>>();
    [arm.method.to_uppercase(), mean, each.join(", ")]
}

fn sentence(it: &Difference) -> String {
    let method = it.method.to_uppercase();
    let Some((difference, p)) = it.difference.zip(it.holm_p) else {
        return format!("{method} is not tested against SGD: {}.", it.note.unwrap_or_default());
    };
    let finding = match (p < 0.05, difference > 0.0) {
        (false, _) => "shows no detectable difference from",
        (true, true) => "is better than",
        (true, false) => "is worse than",
    };
    format!("{method} {finding} SGD: {:+.2} points, p = {}.", 100.0 * difference, significant(p, 2))
}

pub(super) fn of(race: &Picture) -> Result<Verdict> {
    let all = compare(&race.results(), None)?;
    let tests = all.comparisons.iter().filter(|it| it.metric == METRIC);
    Ok(Verdict {
        sentences: tests.map(sentence).collect(),
        rows: all.arms.iter().map(row).collect(),
    })
}
