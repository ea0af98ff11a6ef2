//! Batch norm with the shortcut and ReLU in the same pass.
//!
//! Values are walked in lines of several pixels, beside per-channel constants repeated to a line's
//! length, so that the loops vectorise however few the channels are.

use rayon::prelude::*;

use crate::kernels::norm::NORM_EPSILON;

const MIN_LINE: usize = 256;
/// A task's share. Its sums are short enough for f32; those of the tasks are added in f64.
const LINES_PER_BLOCK: usize = 64;

fn line_length(channels: usize) -> usize {
    MIN_LINE.next_multiple_of(channels)
}

fn repeated(channels: usize, constant: impl Fn(usize) -> f64) -> Vec<f32> {
    (0..channels)
        .map(|channel| constant(channel) as f32)
        .cycle()
        .take(line_length(channels))
        .collect()
}

/// Calls `visit` with each line of `values`, and the index at which it starts.
fn for_each_line(values: &mut [f32], line: usize, visit: impl Fn(usize, &mut [f32]) + Sync) {
    values.par_chunks_mut(line * LINES_PER_BLOCK).enumerate().for_each(|(block, values)| {
        let starts = (block * LINES_PER_BLOCK * line..).step_by(line);
        crate::simd::vectorised(
            #[inline(always)]
            || starts.zip(values.chunks_mut(line)).for_each(|(start, values)| visit(start, values)),
        );
    });
}

/// For each channel, the sums of both `terms(a, b − centre)` over the pairs of values.
fn channel_sums(
    [a, b]: [&[f32]; 2],
    centres: &[f32],
    terms: impl Fn(f32, f32) -> [f32; 2] + Sync,
) -> Vec<[f64; 2]> {
    let (channels, line) = (centres.len(), line_length(centres.len()));
    let centres = repeated(channels, |channel| f64::from(centres[channel]));
    let block_sums = |(a, b): (&[f32], &[f32])| {
        let (mut firsts, mut seconds) = (vec![0f32; line], vec![0f32; line]);
        for (a, b) in a.chunks(line).zip(b.chunks(line)) {
            let sums = firsts.iter_mut().zip(&mut seconds);
            for ((first, second), ((&a, b), centre)) in sums.zip(a.iter().zip(b).zip(&centres)) {
                let terms = terms(a, b - centre);
                (*first, *second) = (*first + terms[0], *second + terms[1]);
            }
        }
        [firsts, seconds]
    };
    let block = line * LINES_PER_BLOCK;
    let blocks: Vec<[Vec<f32>; 2]> =
        a.par_chunks(block).zip(b.par_chunks(block)).map(block_sums).collect();
    let mut sums = vec![[0.0; 2]; channels];
    for [firsts, seconds] in &blocks {
        for (firsts, seconds) in firsts.chunks(channels).zip(seconds.chunks(channels)) {
            for (sum, (&first, &second)) in sums.iter_mut().zip(firsts.iter().zip(seconds)) {
                *sum = [sum[0] + f64::from(first), sum[1] + f64::from(second)];
            }
        }
    }
    sums
}

/// Each channel's mean and biased variance.
pub(super) fn moments(input: &[f32], channels: usize) -> [Vec<f32>; 2] {
    // Measured from the first pixel, the squares stay small even where the mean is large.
    let (centres, count) = (&input[..channels], (input.len() / channels) as f64);
    let sums = channel_sums([input, input], centres, |_, offset| [offset, offset * offset]);
    let moments = sums.iter().zip(centres).map(|([sum, squares], &centre)| {
        let offset = sum / count;
        // `abs` undoes a rounding below zero and, unlike `max`, lets NaN through.
        ((f64::from(centre) + offset) as f32, (squares / count - offset * offset).abs() as f32)
    });
    <(Vec<f32>, Vec<f32>)>::into(moments.unzip())
}

/// ReLU's gradient: zeroes `slope` wherever `output` is not positive.
pub(super) fn mask(slope: &mut [f32], output: &[f32]) {
    for_each_line(slope, MIN_LINE, |start, slope| {
        for (slope, &output) in slope.iter_mut().zip(&output[start..]) {
            *slope = if output > 0.0 { *slope } else { 0.0 };
        }
    });
}

#[derive(Clone, Debug)]
pub(super) struct Norm {
    means: Vec<f32>,
    /// 1 / √(variance + ε).
    inverses: Vec<f64>,
    /// The weights times those.
    scales: Vec<f64>,
}

impl Norm {
    pub(super) fn new(weights: &[f32], means: &[f32], variances: &[f32]) -> Self {
        let inverse = |&variance: &f32| (f64::from(variance) + NORM_EPSILON).sqrt().recip();
        let inverses: Vec<f64> = variances.iter().map(inverse).collect();
        let scales =
            weights.iter().zip(&inverses).map(|(&weight, inverse)| f64::from(weight) * inverse);
        Self { means: means.to_vec(), scales: scales.collect(), inverses }
    }

    pub(super) fn forward(
        &self,
        input: &[f32],
        biases: &[f32],
        shortcut: Option<&[f32]>,
        rectify: bool,
    ) -> Vec<f32> {
        let channels = self.means.len();
        let scales = repeated(channels, |c| self.scales[c]);
        let shifts = repeated(channels, |c| {
            f64::from(biases[c]) - f64::from(self.means[c]) * self.scales[c]
        });
        let mut output = vec![0.0; input.len()];
        for_each_line(&mut output, scales.len(), |start, line| {
            for ((y, x), (scale, shift)) in
                line.iter_mut().zip(&input[start..]).zip(scales.iter().zip(&shifts))
            {
                *y = x * scale + shift;
            }
            if let Some(shortcut) = shortcut {
                line.iter_mut().zip(&shortcut[start..]).for_each(|(y, skipped)| *y += skipped);
            }
            if rectify {
                // Not `max`, which would hide a NaN.
                line.iter_mut().for_each(|y| *y = if *y < 0.0 { 0.0 } else { *y });
            }
        });
        output
    }

    /// The gradients of the input, the weights and the biases.
    pub(super) fn backward(
        &self,
        input: &[f32],
        slope: &[f32],
        own_moments: bool,
    ) -> [Vec<f32>; 3] {
        let channels = self.means.len();
        // Constant moments are those of endless values, which no one input can move.
        let count = if own_moments { (input.len() / channels) as f64 } else { f64::INFINITY };
        let sums =
            channel_sums([slope, input], &self.means, |slope, offset| [slope, slope * offset]);
        let means = repeated(channels, |c| f64::from(self.means[c]));
        let scales = repeated(channels, |c| self.scales[c]);
        let drifts = repeated(channels, |c| sums[c][0] / count);
        let spreads =
            repeated(channels, |c| sums[c][1] / count * self.inverses[c] * self.inverses[c]);
        let mut gradient = vec![0.0; input.len()];
        for_each_line(&mut gradient, scales.len(), |start, line| {
            let values = line.iter_mut().zip(&slope[start..]).zip(&input[start..]);
            let constants = scales.iter().zip(&drifts).zip(means.iter().zip(&spreads));
            for (((to, slope), x), ((scale, drift), (mean, spread))) in values.zip(constants) {
                *to = scale * (slope - drift - (x - mean) * spread);
            }
        });
        let of_weights =
            sums.iter().zip(&self.inverses).map(|(sums, inverse)| (sums[1] * inverse) as f32);
        [gradient, of_weights.collect(), sums.iter().map(|sums| sums[0] as f32).collect()]
    }
}
