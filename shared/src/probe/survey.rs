//! The probe over a whole file: Algorithm 1 batch by batch, and the exact figures row by row.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::algorithm::{Noise, Probe};
use super::expectation::expected_largest;
use super::flip::{flip_probability, margin};
use super::settings::Settings;
use crate::Result;
use crate::metrics::argmax;
use crate::numbers::Numbers;
use crate::random::{Purpose, Stream};
use crate::require;

const SWEPT_NOISES: [f64; 7] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];
/// The sweep covers about this many logits; of a longer file it takes a random sample of the rows.
const SWEPT_LOGITS: usize = 2_000_000;
const MAX_BATCH_DRAWS: u64 = 1 << 31;
/// Batches are probed this many at a time, so that only those hold a value for every class.
const BATCHES_AT_ONCE: usize = 64;

/// Algorithm 1 on one batch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Batch {
    /// How many rows it has.
    pub rows: usize,
    /// For each trial, how many changed their top class.
    pub flips: Vec<usize>,
    /// The trial with the fewest flips.
    pub selected_trial: usize,
    /// The class with the largest correlation in that trial.
    pub worst_class: usize,
    /// That correlation.
    pub r_flat: f64,
    /// The mean of that correlation over all possible draws, without selection.
    pub expected_r_flat: f64,
}

/// What holds for one row, whatever is drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// The top class.
    pub prediction: usize,
    /// Its lead over the runner-up.
    pub margin: f64,
    /// The chance that one trial changes it.
    pub flip_probability: f64,
}

impl Row {
    /// For one row of `logits`, at ε = `noise`.
    pub fn of(logits: &[f64], noise: f64) -> Self {
        let (prediction, margin) = margin(logits);
        Self { prediction, margin, flip_probability: flip_probability(logits, noise) }
    }

    /// No perturbation flips the row unless it moves some logit at least this far (Lemma 4).
    pub fn certificate(&self) -> f64 {
        self.margin / 2.0
    }
}

/// The exact flip rate at one ε.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sweep {
    /// ε.
    pub noise: f64,
    /// The mean flip probability.
    pub flip_rate: f64,
    /// How many rows that mean covers.
    pub rows: usize,
}

/// A whole file's probe. R_flat depends on the batch size, so a short last batch is in no mean.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// Each batch's own working.
    pub batches: Vec<Batch>,
    /// Each row's exact figures.
    pub rows: Vec<Row>,
    /// For each trial, the flips of all batches together.
    pub flips: Vec<usize>,
    /// The trial with the fewest of those.
    pub selected_trial: usize,
    /// For each class, the mean over the batches of its correlation.
    pub correlations: Vec<f64>,
    /// The class with the largest of those.
    pub worst_class: usize,
    /// The mean over the batches of R_flat.
    pub r_flat: f64,
    /// The mean over the batches of R_flat's expectation.
    pub expected_r_flat: f64,
}

/// Probes `logits`, as `read_logits` checks them. `given` noise, from
/// `read_noise`, replaces the draws and makes all rows one batch.
/// `progress` is told of the rows as they are done.
pub fn survey(
    logits: &Numbers<'_>,
    settings: &Settings,
    given: Option<&Numbers<'_>>,
    progress: &mut dyn FnMut(usize),
) -> Result<Survey> {
    settings.check()?;
    let (count, classes) = (logits.row_count(), logits.columns());
    let size = if given.is_some() { count } else { settings.batch_size.min(count) };
    let draws = settings.trials as u64 * (size * classes) as u64;
    require!(
        draws <= MAX_BATCH_DRAWS || given.is_some(),
        "trials × batch-size × classes is {draws}; the limit is {MAX_BATCH_DRAWS}"
    );
    require!(
        given.is_none_or(|it| it.shape().ends_with(&[count, classes])),
        "the noise does not have the shape of the logits"
    );
    let probe = |rows: &Range<usize>| {
        let stream = Stream::new(settings.seed, Purpose::ProbeNoise, (rows.start / size) as u64);
        let drawn = Noise::Drawn { stream, scale: settings.noise, trials: settings.trials };
        probe_batch(
            &logits.rows(rows.clone()),
            classes,
            given.map_or(drawn, Noise::Given),
            settings,
        )
    };

    let (mut batches, mut rows) = (Vec::new(), Vec::with_capacity(count));
    let (mut correlations, full) = (vec![0.0; classes], count / size);
    for group in logits.stretches(size).chunks(BATCHES_AT_ONCE) {
        for (batch, signed, exact) in group.par_iter().map(probe).collect::<Vec<_>>() {
            if batch.rows == size {
                correlations
                    .iter_mut()
                    .zip(signed)
                    .for_each(|(mean, it)| *mean += it.abs() / full as f64);
            }
            progress(batch.rows);
            batches.push(batch);
            rows.extend(exact);
        }
    }
    let trials = 0..batches[0].flips.len();
    let flips: Vec<usize> =
        trials.map(|trial| batches.iter().map(|it| it.flips[trial]).sum()).collect();
    let mean =
        |figure: fn(&Batch) -> f64| batches[..full].iter().map(figure).sum::<f64>() / full as f64;
    Ok(Survey {
        selected_trial: argmax(flips.iter().map(Reverse)),
        worst_class: argmax(&correlations),
        r_flat: mean(|it| it.r_flat),
        expected_r_flat: mean(|it| it.expected_r_flat),
        flips,
        correlations,
        batches,
        rows,
    })
}

fn probe_batch(
    logits: &[f64],
    classes: usize,
    noise: Noise<'_>,
    settings: &Settings,
) -> (Batch, Vec<f64>, Vec<Row>) {
    let exact = |row: &[f64]| Row::of(row, settings.noise);
    let rows: Vec<Row> = logits.chunks_exact(classes).map(exact).collect();
    let probe = Probe::of(logits, classes, noise);
    let batch = Batch {
        rows: rows.len(),
        r_flat: probe.r_flat(),
        expected_r_flat: settings.noise * expected_largest(&probe.spreads),
        flips: probe.flips,
        selected_trial: probe.selected_trial,
        worst_class: probe.worst_class,
    };
    (batch, probe.signed, rows)
}

impl Survey {
    /// The flips that one trial has on average: the sum of the rows' probabilities.
    pub fn expected_flips(&self) -> f64 {
        self.rows.iter().map(|row| row.flip_probability).sum()
    }

    /// The mean of the rows' flip probabilities.
    pub fn flip_rate(&self) -> f64 {
        self.expected_flips() / self.rows.len() as f64
    }

    /// The middle margin.
    pub fn median_margin(&self) -> f64 {
        crate::statistics::median(self.rows.iter().map(|row| row.margin).collect())
    }

    /// The rows that are likeliest to flip, likeliest first.
    pub fn most_fragile(&self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_by(|&a, &b| {
            let (a, b) = (self.rows[a], self.rows[b]);
            b.flip_probability.total_cmp(&a.flip_probability).then(a.margin.total_cmp(&b.margin))
        });
        order.truncate(count);
        order
    }
}

impl Sweep {
    /// The flip rate of `logits` from ε = 0.01 to 10.
    pub fn of(logits: &Numbers<'_>, seed: u64) -> Vec<Self> {
        let count = logits.row_count();
        let rows = count.min((SWEPT_LOGITS / logits.columns().max(100)).max(100));
        let mut rng = Stream::new(seed, Purpose::RowSample, 0).rng();
        let mut sample = rand::seq::index::sample(&mut rng, count, rows).into_vec();
        sample.sort_unstable();
        let of_row = |&row: &usize| {
            let row = logits.rows(row..row + 1);
            SWEPT_NOISES.map(|noise| flip_probability(&row, noise))
        };
        let probabilities: Vec<_> = sample.par_iter().map(of_row).collect();
        let point = |(index, noise): (usize, f64)| {
            let total: f64 = probabilities.iter().map(|it| it[index]).sum();
            Self { noise, flip_rate: total / rows as f64, rows }
        };
        SWEPT_NOISES.into_iter().enumerate().map(point).collect()
    }
}
