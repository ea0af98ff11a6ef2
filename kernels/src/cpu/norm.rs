//! Batch norm with the shortcut and ReLU in the same pass, and its gradient.

use rayon::prelude::*;

use super::sums::{RUNS_PER_TASK, Sums, repeated};
use crate::layer::NORM_EPSILON;
use crate::simd::vectorised;

pub(super) struct Norm {
    /// 1 / √(variance + ε), for each channel.
    inverse_stds: Vec<f64>,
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
        let (inverse_stds, channels): (Vec<f64>, _) =
            (variances.iter().map(inverse).collect(), means.len());
        let scale = |channel: usize| f64::from(weights[channel]) * inverse_stds[channel];
        Self {
            means: repeated(channels, |c| f64::from(means[c])),
            scales: repeated(channels, scale),
            shifts: repeated(channels, |c| f64::from(biases[c]) - f64::from(means[c]) * scale(c)),
            inverse_stds,
        }
    }

    pub(super) fn run_length(&self) -> usize {
        self.scales.len()
    }

    /// Normalises whole pixels in place.
    pub(super) fn apply(&self, values: &mut [f32], shortcut: Option<&[f32]>, relu: bool) {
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
                    if relu {
                        // Not `max`, which would hide a NaN.
                        run.iter_mut().for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x });
                    }
                }
            },
        );
    }

    /// Sums the `grad_output`, and its products with the centred `input`.
    pub(super) fn backward<'a>(
        &'a self,
        input: &'a [f32],
        grad_output: &'a mut [f32],
        mask: ReluMask,
        training: bool,
    ) -> NormBackward<'a> {
        let (channels, length) = (self.inverse_stds.len(), self.run_length());
        let recomputes_mask = matches!(mask, ReluMask::Recomputed);
        let task = |(task, grad_output): (usize, &mut [f32])| {
            let mut sums = Sums::new(channels);
            let starts = (task * RUNS_PER_TASK * length..).step_by(length);
            vectorised(
                #[inline(always)]
                || {
                    for (start, run) in starts.zip(grad_output.chunks_mut(length)) {
                        if let ReluMask::Output(output) = mask {
                            for (grad_output, &output) in run.iter_mut().zip(&output[start..]) {
                                *grad_output = if output > 0.0 { *grad_output } else { 0.0 };
                            }
                        }
                        let terms = self.terms(&input[start..], run, recomputes_mask);
                        for ((sum, product), (grad_output, offset)) in sums.next_run().zip(terms) {
                            (*sum, *product) =
                                (*sum + grad_output, *product + grad_output * offset);
                        }
                    }
                },
            );
            sums
        };
        let tasks = grad_output.par_chunks_mut(RUNS_PER_TASK * length).enumerate();
        let sums = Sums::total(tasks.map(task).collect());
        // Running moments do not depend on the input, as if they were those of an infinite batch.
        let count = if training { (input.len() / channels) as f64 } else { f64::INFINITY };
        NormBackward {
            mean_gradients: repeated(channels, |c| sums[c][0] / count),
            variance_terms: repeated(channels, |c| {
                sums[c][1] / count * self.inverse_stds[c].powi(2)
            }),
            sums,
            norm: self,
            input,
            grad_output,
            recomputes_mask,
        }
    }

    /// For a run: the gradient before ReLU, and the centred input.
    #[inline(always)]
    fn terms(
        &self,
        input: &[f32],
        grad_output: &[f32],
        recomputes_mask: bool,
    ) -> impl Iterator<Item = (f32, f32)> {
        let constants = self.means.iter().zip(self.scales.iter().zip(&self.shifts));
        input.iter().zip(grad_output).zip(constants).map(
            #[inline(always)]
            move |((x, &grad_output), (mean, (scale, shift)))| {
                (
                    if !recomputes_mask | (x * scale + shift > 0.0) { grad_output } else { 0.0 },
                    x - mean,
                )
            },
        )
    }
}

/// Where ReLU let values through.
#[derive(Clone, Copy)]
pub(super) enum ReluMask<'a> {
    /// There is no ReLU.
    None,
    /// Where the norm's own result is positive, which is cheaper to work out again than to read.
    Recomputed,
    /// Where this output is. The gradient is then cleared elsewhere, ready for the shortcut.
    Output(&'a [f32]),
}

pub(super) struct NormBackward<'a> {
    norm: &'a Norm,
    input: &'a [f32],
    grad_output: &'a [f32],
    recomputes_mask: bool,
    sums: Vec<[f64; 2]>,
    mean_gradients: Vec<f32>,
    variance_terms: Vec<f32>,
}

impl NormBackward<'_> {
    pub(super) fn grad_weights(&self) -> Vec<f32> {
        let channels = self.sums.iter().zip(&self.norm.inverse_stds);
        channels.map(|(sums, inverse)| (sums[1] * inverse) as f32).collect()
    }

    pub(super) fn grad_biases(&self) -> Vec<f32> {
        self.sums.iter().map(|sums| sums[0] as f32).collect()
    }

    /// Writes the input's gradient for whole pixels, from index `start` on.
    pub(super) fn grad_input(&self, start: usize, values: &mut [f32]) {
        let (norm, length) = (self.norm, self.norm.run_length());
        vectorised(
            #[inline(always)]
            || {
                for (start, run) in (start..).step_by(length).zip(values.chunks_mut(length)) {
                    let terms = norm.terms(
                        &self.input[start..],
                        &self.grad_output[start..],
                        self.recomputes_mask,
                    );
                    let constants = norm
                        .scales
                        .iter()
                        .zip(self.mean_gradients.iter().zip(&self.variance_terms));
                    for (to, ((grad_output, offset), (scale, (mean_gradient, variance_term)))) in
                        run.iter_mut().zip(terms.zip(constants))
                    {
                        *to = scale * (grad_output - mean_gradient - offset * variance_term);
                    }
                }
            },
        );
    }
}
