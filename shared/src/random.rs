//! Named random streams, each a pure function of (seed, purpose, step).
//!
//! No generator state is carried from one use to the next. So two methods with one seed share their
//! initial weights and batches, and a resumed run draws what the unbroken run would have drawn.

use std::ops::Range;

use flatlab_kernels::counter::Key;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

/// What a stream is for. The numbers are part of every stored run: never change or reuse one.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each name says it")]
pub enum Purpose {
    InitialWeights = 1,
    BatchOrder = 2,
    Augmentation = 3,
    LabelNoise = 4,
    ProbeNoise = 5,
    RowSample = 6,
    WeightNoise = 7,
    LanczosStart = 8,
    TraceProbe = 9,
    SliceDirection = 10,
    Rescaling = 11,
    Control = 12,
    Cutout = 13,
    Mixup = 14,
    LessonPoints = 20,
    LessonShuffle = 21,
    Regression = 30,
    CurvatureSample = 31,
}

/// An endless sequence of random numbers, any of which can be computed without the others.
#[derive(Clone, Copy, Debug)]
pub struct Stream(Key);

impl Stream {
    /// The stream that a run with `seed` has for `purpose` at `step`.
    pub fn new(seed: u64, purpose: Purpose, step: u64) -> Self {
        Self(Key::of_seed(seed).derive(purpose as u64).derive(step))
    }

    /// For a kernel that makes the same draws on its device.
    pub fn key(self) -> Key {
        self.0
    }

    /// A generator for shuffles and other draws that are made on the host.
    pub fn rng(self) -> Pcg64Mcg {
        Pcg64Mcg::seed_from_u64(self.0.bits())
    }

    /// The stream's first `count` standard normal draws.
    pub fn normals(self, count: usize) -> Vec<f32> {
        self.0.normals(count)
    }

    /// The standard normal draws at these places in the stream.
    pub fn normals_at(self, places: Range<usize>) -> Vec<f32> {
        self.0.normals_at(places)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_seed_purpose_or_step_gives_uncorrelated_draws() {
        let base = Stream::new(1, Purpose::ProbeNoise, 1).normals(10_000);
        for other in [
            Stream::new(2, Purpose::ProbeNoise, 1),
            Stream::new(1 + (1 << 32), Purpose::ProbeNoise, 1),
            Stream::new(1, Purpose::InitialWeights, 1),
            Stream::new(1, Purpose::ProbeNoise, 2),
        ] {
            let dot: f32 = other.normals(10_000).iter().zip(&base).map(|(a, b)| a * b).sum();
            assert!(dot.abs() / 1e4 < 0.04, "{other:?}");
        }
    }
}
