//! Orbits, loss series and linearised models as tables and notes, for the terminal and for pages.

use flatlab_shared::Result;
use flatlab_shared::dynamics::{Diagram, Dynamics, Linear, Orbit, Ratio, Series, Stability};

use super::block::{Block, or_none, table};
use super::words::p_value;
use crate::digits::{figure, significant};
use crate::titles;

/// A longer cycle is given by its range.
const MOST_LISTED: usize = 8;

fn number(value: Option<f64>) -> String {
    or_none(value.map(figure))
}

fn range(ends: Option<[f64; 2]>) -> String {
    or_none(ends.map(|it| it.map(|it| significant(it, 3)).join(" to ")))
}

/// All that `dynamics` holds.
pub fn blocks(dynamics: &Dynamics) -> Result<Vec<Block>> {
    let mut blocks = stability(&dynamics.series, &stabilities(&dynamics.series)?);
    blocks.extend(dynamics.orbits.iter().map(orbit));
    blocks.extend(dynamics.diagrams.iter().map(diagram));
    blocks.extend(dynamics.linear.iter().flat_map(linear));
    Ok(blocks)
}

/// The stability of each of `series`.
pub fn stabilities(series: &[Series]) -> Result<Vec<Stability>> {
    series.iter().map(Series::stability).collect()
}

/// For each of `series`, given their `stabilities`, its β over its baseline's.
pub fn ratios(series: &[Series], stabilities: &[Stability]) -> Vec<Option<Ratio>> {
    let pair = |(own, stability): (&Series, _)| {
        let place = series.iter().position(|it| Some(&it.name) == own.baseline.as_ref())?;
        Some([stability, &stabilities[place]])
    };
    Ratio::all(&series.iter().zip(stabilities).map(pair).collect::<Vec<_>>())
}

/// β and mixing, then the ratios to the baseline and Theorem 1 where there are any, then the notes.
pub fn stability(series: &[Series], stabilities: &[Stability]) -> Vec<Block> {
    let (mut rows, mut ratio_rows, mut bound_rows) = (Vec::new(), Vec::new(), Vec::new());
    for ((series, stability), ratio) in
        series.iter().zip(stabilities).zip(ratios(series, stabilities))
    {
        let name = || titles::series(series, &series.name);
        rows.push(vec![
            name(),
            stability.runs.to_string(),
            format!("{} + {}", series.run_up, stability.epochs),
            figure(stability.test_loss),
            number(stability.beta),
            range(stability.beta_interval),
            number(stability.autocorrelation.get(1).copied()),
            number(stability.mixing_rate),
            number(stability.mixing_time),
        ]);
        ratio_rows.extend(ratio.map(|Ratio { value, interval, holm_p }| {
            let verdict = match interval {
                Some([_, high]) if high < 1.0 => "more stable",
                Some([low, _]) if low > 1.0 => "less stable",
                Some(_) => "no detectable difference",
                None => "too few runs",
            };
            vec![
                name(),
                or_none(series.baseline.as_ref().map(|it| titles::series(series, it))),
                verdict.into(),
                figure(value),
                range(interval),
                p_value(holm_p),
            ]
        }));
        bound_rows.extend(series.risk.zip(stability.generalisation).map(|(risk, theorem)| {
            let vacuous = if theorem.vacuous == Some(true) { " (vacuous)" } else { "" };
            let ([train, gap], cap) =
                ([risk.train_loss, theorem.gap].map(figure), number(risk.loss_cap));
            let (examples, delta) = (risk.examples.to_string(), risk.delta.to_string());
            vec![name(), examples, cap, delta, train, gap, number(theorem.bound) + vacuous]
        }));
    }
    let mut blocks = Vec::new();
    let mut add = |title: &str, header: &[&str], texts: usize, rows: Vec<Vec<String>>| {
        blocks
            .extend((!rows.is_empty()).then(|| table(title, header.iter().copied(), texts, rows)));
    };
    let header = [
        "series",
        "runs",
        "run-up + epochs",
        "test loss",
        "β",
        "95% interval",
        "lag 1",
        "mixing rate λ",
        "1/(1 − λ)",
    ];
    add("Statistical stability", &header, 1, rows);
    let header = ["series", "against", "verdict", "ratio", "95% interval", "Holm p"];
    add(
        "β over the baseline's, with Holm's correction for the number of ratios",
        &header,
        3,
        ratio_rows,
    );
    let header = ["series", "examples", "loss cap", "δ", "training loss", "gap in loss", "bound"];
    add(
        "The gap between test and training loss, and Theorem 1's bound on it",
        &header,
        1,
        bound_rows,
    );
    blocks.extend((!series.is_empty()).then(|| stability_notes(series, stabilities)));
    blocks
}

/// A note that holds for all the series is given once.
fn stability_notes(series: &[Series], stabilities: &[Stability]) -> Block {
    const KEY: &str = "β is the mean distance between two runs' time-averaged losses. The theorem's β is the largest, so this one is a lower estimate.";
    let is_common = |note: &&String| stabilities.iter().all(|it| it.notes.contains(note));
    let mut notes = vec![KEY.to_owned()];
    notes.extend(stabilities[0].notes.iter().filter(is_common).map(|it| match series {
        [only] => format!("{}: {it}.", titles::series(only, &only.name)),
        _ => format!("All series: {it}."),
    }));
    for (series, stability) in series.iter().zip(stabilities) {
        let own = stability.notes.iter().filter(|it| !is_common(it));
        notes.extend(own.map(|it| format!("{}: {it}.", titles::series(series, &series.name))));
    }
    Block::Notes(notes)
}

fn facts<const N: usize>(title: &str, facts: [(&str, String); N]) -> Block {
    let rows = facts.into_iter().map(|(name, value)| vec![name.into(), value]).collect();
    table(title, ["figure", "value"], 2, rows)
}

/// Where it ends, and its time averages.
pub fn orbit(orbit: &Orbit) -> Block {
    let digits = |value: &f64| significant(*value, 7);
    let attractor = match &orbit.attractor[..] {
        [first, .., last] if orbit.period.is_none_or(|it| it > MOST_LISTED) => {
            format!("between {} and {}", digits(first), digits(last))
        }
        [] => or_none(None),
        points => points.iter().map(digits).collect::<Vec<_>>().join(", "),
    };
    let escape = orbit.diverged_at.map(|step| format!(", at step {step}")).unwrap_or_default();
    facts(
        &format!(
            "The orbit from {:?}, with s = {} and a learning rate of {:?}",
            orbit.start, orbit.map.s, orbit.map.lr
        ),
        [
            ("ends in", orbit.verdict() + &escape),
            ("attractor", attractor),
            ("Lyapunov exponent", or_none(orbit.lyapunov.map(|it| format!("{it:.6}")))),
            ("time average of w", or_none(orbit.mean.as_ref().map(digits))),
            ("time average of the loss", or_none(orbit.mean_loss.as_ref().map(digits))),
        ],
    )
}

/// The first rates at which its orbits change in kind.
pub fn diagram(Diagram { window, columns }: &Diagram) -> Block {
    let first = |test: &dyn Fn(&flatlab_shared::dynamics::Column) -> bool| {
        number(columns.iter().find(|it| test(it)).map(|it| it.lr))
    };
    facts(
        &format!("The bifurcation diagram for s = {}", window.s),
        [
            (
                "learning rates",
                format!("{}, from {}", window.rates, window.lr.map(figure).join(" to ")),
            ),
            ("orbits at each", format!("{}, of {} steps", window.starts, window.steps)),
            ("first with chaos", first(&|it| it.lyapunov.is_some_and(|it| it[1] > Orbit::CHAOS))),
            ("first with an escape", first(&|it| it.diverged > 0)),
            ("first at which all escape", first(&|it| it.diverged == window.starts)),
        ],
    )
}

/// The prediction beside the measurement.
pub fn linear(linear: &Linear) -> [Block; 2] {
    let row = |name: &str, cell: &dyn Fn(&flatlab_shared::dynamics::Course) -> String| {
        vec![name.into(), cell(&linear.predicted), cell(&linear.measured)]
    };
    let digits = |value: Option<f64>| or_none(value.map(|it| significant(it, 6)));
    let last = format!("loss at step {}", linear.at.last().unwrap_or(&0));
    let rows = vec![
        row("diverges", &|it| if it.diverged { "yes" } else { "no" }.into()),
        row("rate", &|it| digits(it.rate)),
        row("largest stable step", &|it| number(it.largest_step)),
        row(&last, &|it| number(it.losses.last().copied().flatten())),
    ];
    let title = format!(
        "Gradient descent on {}: {} weights, {} examples, learning rate {}",
        linear.model(),
        linear.parameters,
        linear.examples,
        figure(linear.lr)
    );
    let [top, least] = [0, linear.rank - 1].map(|place| figure(linear.spectrum[place]));
    let mut notes = vec![format!(
        "The kernel has rank {}, and its eigenvalues fall from {top} to {least}.",
        linear.rank
    )];
    notes.extend(linear.limit_error.map(|it| {
        format!("Gradient descent ends {} from the predicted limit, in units of that limit's distance from the start.", significant(it, 3))
    }));
    if linear
        .predicted
        .rate
        .is_some_and(|rate| rate <= 1.0 && libm::pow(rate, linear.steps as f64) > 1e-3)
    {
        notes.push(format!("At this rate, {} steps are too few to reach the limit.", linear.steps));
    }
    [table(&title, ["figure", "predicted", "measured"], 1, rows), Block::Notes(notes)]
}
