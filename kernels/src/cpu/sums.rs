//! Two sums for each channel, over many pixels.
//!
//! Values are walked in runs of several pixels, beside per-channel constants repeated to a run's
//! length, so that the loops vectorise however few the channels are.

use rayon::prelude::*;

/// The runs in one task of a sum.
pub(super) const RUNS_PER_TASK: usize = 256;
const MIN_RUN: usize = 256;
/// Sums of this many values are short enough for f32. They are then added in f64.
const SHORT: usize = 64;

pub(super) fn run_length(channels: usize) -> usize {
    MIN_RUN.next_multiple_of(channels)
}

/// Each channel's constant, for a whole run.
pub(super) fn repeated(channels: usize, constant: impl Fn(usize) -> f64) -> Vec<f32> {
    let constants: Vec<f32> = (0..channels).map(|channel| constant(channel) as f32).collect();
    constants.repeat(run_length(channels) / channels)
}

pub(super) struct Sums {
    short: [Vec<f32>; 2],
    runs: usize,
    totals: Vec<[f64; 2]>,
    /// For moments: the first pixel, from which the squares stay small even if the mean is large.
    centres: Vec<f32>,
    pixels: usize,
}

impl Sums {
    pub(super) fn new(channels: usize) -> Self {
        let short = [(); 2].map(|()| vec![0.0; run_length(channels)]);
        Self { short, runs: 0, totals: vec![[0.0; 2]; channels], centres: Vec::new(), pixels: 0 }
    }

    /// The [moments](Self::add_moments) of a whole feature map, in parts.
    pub(super) fn of_map(values: &[f32], channels: usize) -> Vec<Self> {
        let task = |values: &[f32]| {
            let mut sums = Self::new(channels);
            sums.add_moments(values);
            sums
        };
        values.par_chunks(RUNS_PER_TASK * run_length(channels)).map(task).collect()
    }

    /// The sums to which one more run is to be added.
    #[inline(always)]
    pub(super) fn next_run(&mut self) -> impl Iterator<Item = (&mut f32, &mut f32)> {
        if self.runs == SHORT {
            self.flush();
        }
        self.runs += 1;
        let [firsts, seconds] = &mut self.short;
        firsts.iter_mut().zip(seconds)
    }

    fn flush(&mut self) {
        let channels = self.totals.len();
        for (which, short) in self.short.iter_mut().enumerate() {
            for pixel in short.chunks(channels) {
                let totals = self.totals.iter_mut().zip(pixel);
                totals.for_each(|(totals, &sum)| totals[which] += f64::from(sum));
            }
            short.fill(0.0);
        }
        self.runs = 0;
    }

    /// Adds the values and their squares.
    pub(super) fn add_moments(&mut self, values: &[f32]) {
        let channels = self.totals.len();
        let mut centres = std::mem::take(&mut self.centres);
        if centres.is_empty() {
            centres = repeated(channels, |channel| f64::from(values[channel]));
        }
        crate::simd::vectorised(
            #[inline(always)]
            || {
                for run in values.chunks(centres.len()) {
                    for ((sum, squares), (x, centre)) in
                        self.next_run().zip(run.iter().zip(&centres))
                    {
                        let offset = x - centre;
                        (*sum, *squares) = (*sum + offset, *squares + offset * offset);
                    }
                }
            },
        );
        (self.centres, self.pixels) = (centres, self.pixels + values.len() / channels);
    }

    /// Each channel's two sums over all `parts`, added in their order.
    pub(super) fn total(parts: Vec<Self>) -> Vec<[f64; 2]> {
        let mut totals = vec![[0.0; 2]; parts[0].totals.len()];
        for mut part in parts {
            part.flush();
            for (channel, (total, [sum, squares])) in totals.iter_mut().zip(part.totals).enumerate()
            {
                *total = [total[0] + sum, total[1] + squares];
                if let Some(&centre) = part.centres.get(channel) {
                    let (centre, count) = (f64::from(centre), part.pixels as f64);
                    total[0] += count * centre;
                    total[1] += centre * (2.0 * sum + count * centre);
                }
            }
        }
        totals
    }
}
