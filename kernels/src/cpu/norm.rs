//! Batch norm with the shortcut and ReLU in the same pass, and its gradient.

use rayon::prelude::*;

use super::sums::{Sums, repeated};
use crate::layer::NORM_EPSILON;
use crate::simd::vectorised;

/// The runs in one task of a sum.
const RUNS_PER_TASK: usize = 256;

pub(super) struct Norm {
    /// 1 / √(variance + ε), for each channel.
    inverses: Vec<f64>,
    // These three are repeated for a whole run.
    means: Vec<f32>,
    scales: Vec<f32>,
    shifts: Vec<f32>,
}

impl Norm {
    /// The variances count `factor` times.
    pub(super) fn new([weights, biases, means, variances]: [&[f32]; 4], factor: f64) -> Self {
        let inverse =
            |&variance: &f32| (f64::from(variance) * factor + NORM_EPSILON).sqrt().recip();
        let (inverses, channels): (Vec<f64>, _) =
            (variances.iter().map(inverse).collect(), means.len());
        let scale = |channel: usize| f64::from(weights[channel]) * inverses[channel];
        Self {
            means: repeated(channels, |c| f64::from(means[c])),
            scales: repeated(channels, scale),
            shifts: repeated(channels, |c| f64::from(biases[c]) - f64::from(means[c]) * scale(c)),
            inverses,
        }
    }

    pub(super) fn run_length(&self) -> usize {
        self.scales.len()
    }

    /// Normalises whole pixels in place.
    pub(super) fn apply(&self, values: &mut [f32], shortcut: Option<&[f32]>, rectify: bool) {
        vectorised(
            #[inline(always)]
            || {
                for (index, run) in values.chunks_mut(self.run_length()).enumerate() {
                    for (x, (scale, shift)) in
                        run.iter_mut().zip(self.scales.iter().zip(&self.shifts))
                    {
                        *x = *x * scale + shift;
                    }
                    if let Some(shortcut) = shortcut {
                        let skipped = &shortcut[index * self.run_length()..];
                        run.iter_mut().zip(skipped).for_each(|(x, skipped)| *x += skipped);
                    }
                    if rectify {
                        // Not `max`, which would hide a NaN.
                        run.iter_mut().for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x });
                    }
                }
            },
        );
    }

    /// Sums the `slope` at the output, and its products with the centred `input`.
    pub(super) fn gradient<'a>(
        &'a self,
        input: &'a [f32],
        slope: &'a mut [f32],
        gate: Gate,
        own_moments: bool,
    ) -> Gradient<'a> {
        let (channels, length) = (self.inverses.len(), self.run_length());
        let regates = matches!(gate, Gate::Own);
        let task = |(task, slope): (usize, &mut [f32])| {
            let mut sums = Sums::new(channels);
            let starts = (task * RUNS_PER_TASK * length..).step_by(length);
            vectorised(
                #[inline(always)]
                || {
                    for (start, run) in starts.zip(slope.chunks_mut(length)) {
                        if let Gate::Of(output) = gate {
                            for (slope, &output) in run.iter_mut().zip(&output[start..]) {
                                *slope = if output > 0.0 { *slope } else { 0.0 };
                            }
                        }
                        let terms = self.terms(&input[start..], run, regates);
                        for ((sum, product), (slope, offset)) in sums.next_run().zip(terms) {
                            (*sum, *product) = (*sum + slope, *product + slope * offset);
                        }
                    }
                },
            );
            sums
        };
        let tasks = slope.par_chunks_mut(RUNS_PER_TASK * length).enumerate();
        let sums = Sums::total(tasks.map(task).collect());
        // Constant moments are those of endless values, which no one input can move.
        let count = if own_moments { (input.len() / channels) as f64 } else { f64::INFINITY };
        Gradient {
            drifts: repeated(channels, |c| sums[c][0] / count),
            spreads: repeated(channels, |c| sums[c][1] / count * self.inverses[c].powi(2)),
            sums,
            norm: self,
            input,
            slope,
            regates,
        }
    }

    /// For a run: the slope before ReLU, and the centred input.
    #[inline(always)]
    fn terms(
        &self,
        input: &[f32],
        slope: &[f32],
        regates: bool,
    ) -> impl Iterator<Item = (f32, f32)> {
        let constants = self.means.iter().zip(self.scales.iter().zip(&self.shifts));
        input.iter().zip(slope).zip(constants).map(
            #[inline(always)]
            move |((x, &slope), (mean, (scale, shift)))| {
                (if !regates | (x * scale + shift > 0.0) { slope } else { 0.0 }, x - mean)
            },
        )
    }
}

/// Where ReLU let values through.
#[derive(Clone, Copy)]
pub(super) enum Gate<'a> {
    Everywhere,
    /// Where the norm's own result is positive, which is cheaper to work out again than to read.
    Own,
    /// Where this output is. The slope is then cleared elsewhere, ready for the shortcut.
    Of(&'a [f32]),
}

pub(super) struct Gradient<'a> {
    norm: &'a Norm,
    input: &'a [f32],
    slope: &'a [f32],
    regates: bool,
    sums: Vec<[f64; 2]>,
    drifts: Vec<f32>,
    spreads: Vec<f32>,
}

impl Gradient<'_> {
    pub(super) fn of_weights(&self) -> Vec<f32> {
        let channels = self.sums.iter().zip(&self.norm.inverses);
        channels.map(|(sums, inverse)| (sums[1] * inverse) as f32).collect()
    }

    pub(super) fn of_biases(&self) -> Vec<f32> {
        self.sums.iter().map(|sums| sums[0] as f32).collect()
    }

    /// Writes the input's gradient for whole pixels, from index `start` on.
    pub(super) fn of_input(&self, start: usize, values: &mut [f32]) {
        let (norm, length) = (self.norm, self.norm.run_length());
        vectorised(
            #[inline(always)]
            || {
                for (start, run) in (start..).step_by(length).zip(values.chunks_mut(length)) {
                    let terms =
                        norm.terms(&self.input[start..], &self.slope[start..], self.regates);
                    let constants = norm.scales.iter().zip(self.drifts.iter().zip(&self.spreads));
                    for (to, ((slope, offset), (scale, (drift, spread)))) in
                        run.iter_mut().zip(terms.zip(constants))
                    {
                        *to = scale * (slope - drift - offset * spread);
                    }
                }
            },
        );
    }
}
