//! The FSFP paper's Theorem 5: no prediction flips while the weights move less than γ / 2L, where
//! γ is its margin and L the logits' Lipschitz constant in the weights.

use serde::Serialize;

use crate::Result;
use crate::measure::landscape::Landscape;
use crate::metrics::argmax;
use crate::random::{Purpose, Stream};
use crate::statistics::median;

/// Each costs two backward passes of its own.
const EXAMPLES: usize = 32;

/// Theorem 5 on a sample of the training images. It is an estimate: L is taken as the longer of the
/// top two logits' gradients at the final weights, which the true constant can only exceed.
#[derive(Clone, Debug, Serialize)]
pub struct Certificate {
    /// The size of the sample.
    pub examples: usize,
    /// The middle value of γ / 2L.
    pub median_radius: f64,
    /// The length of a draw from the posterior.
    pub distance: f64,
    /// The share of the sample that cannot flip within that distance.
    pub certified: f64,
    /// The share of all training predictions that such draws did leave as they were.
    pub unchanged: f64,
    /// Whether it certifies none.
    pub vacuous: bool,
}

impl Certificate {
    pub(super) async fn of(
        landscape: &Landscape<'_>,
        distance: f64,
        unchanged: f64,
        seed: u64,
    ) -> Result<Self> {
        let [rows, classes] = landscape.logits().shape();
        let (mut rng, examples) =
            (Stream::new(seed, Purpose::RowSample, 0).rng(), rows.min(EXAMPLES));
        let mut radii = Vec::new();
        for image in rand::seq::index::sample(&mut rng, rows, examples) {
            let row = &landscape.logits().values()[image * classes..][..classes];
            let top = argmax(row);
            let second =
                argmax(row.iter().enumerate().map(|(class, it)| (class != top).then_some(it)));
            let lipschitz = landscape.logit_sensitivity(image, top).await?;
            let lipschitz = lipschitz.max(landscape.logit_sensitivity(image, second).await?);
            radii.push(f64::from(row[top] - row[second]) / (2.0 * lipschitz));
        }
        let certified =
            radii.iter().filter(|&&radius| radius > distance).count() as f64 / examples as f64;
        Ok(Self {
            examples,
            median_radius: median(radii),
            distance,
            certified,
            unchanged,
            vacuous: certified == 0.0,
        })
    }
}
