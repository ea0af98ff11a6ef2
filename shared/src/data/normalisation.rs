//! From bytes to a network's inputs.

use flatlab_kernels::image::CHANNELS;
use serde::{Deserialize, Serialize};

use super::images::Images;
use crate::Result;
use crate::require;

/// Per channel, what is subtracted from a pixel in [0, 1] and what it is then divided by.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Normalisation {
    /// Red, green and blue means.
    pub mean: [f64; CHANNELS],
    /// Red, green and blue standard deviations.
    pub std: [f64; CHANNELS],
}

impl Normalisation {
    /// The mean and population standard deviation of `images`. A constant channel is not scaled.
    pub fn of(images: &Images) -> Self {
        // Integer sums are exact, so the order of the images cannot matter.
        let mut sums = [(0u128, 0u128); CHANNELS];
        for (index, pixels) in images.pixels().chunks_exact(images.stored_side().pow(2)).enumerate()
        {
            let values = pixels.iter().map(|&pixel| u64::from(pixel));
            let (sum, squares) = &mut sums[index % CHANNELS];
            *sum += u128::from(values.clone().sum::<u64>());
            *squares += u128::from(values.map(|value| value * value).sum::<u64>());
        }
        let count = (images.pixels().len() / CHANNELS) as u128;
        let scale = 255.0 * count as f64;
        Self {
            mean: sums.map(|(sum, _)| sum as f64 / scale),
            std: sums.map(|(sum, squares)| match count * squares - sum * sum {
                0 => 1.0,
                spread => (spread as f64).sqrt() / scale,
            }),
        }
    }

    /// Refuses values that cannot describe pixels in [0, 1].
    pub fn check(&self) -> Result<()> {
        require!(
            self.mean.iter().all(|mean| (0.0..=1.0).contains(mean)),
            "mean must be from 0 to 1, since pixels are scaled to that range first, not {:?}",
            self.mean
        );
        require!(
            self.std.iter().all(|std| (1e-8..=1.0).contains(std)),
            "std must be above 0 and at most 1, since pixels are scaled to [0, 1] first, not {:?}",
            self.std
        );
        Ok(())
    }

    /// The input for each channel and byte. A table gives every device the very same inputs.
    pub(crate) fn table(&self) -> Vec<f32> {
        let channel = |(mean, std): (f64, f64)| {
            (0..=255u8).map(move |byte| ((f64::from(byte) / 255.0 - mean) / std) as f32)
        };
        self.mean.into_iter().zip(self.std).flat_map(channel).collect()
    }
}

#[cfg(test)]
mod tests {
    use flatlab_kernels::image::SIDE;

    use super::*;

    #[test]
    fn constants_come_from_the_data_channel_by_channel() {
        let channels = [0u8, 51, 102, 255, 51, 204].map(|byte| [byte; SIDE * SIDE]);
        let found = Normalisation::of(&Images::new(channels.concat(), vec![0, 1], 2).unwrap());
        assert_eq!(found.mean, [0.5, 0.2, 0.6]);
        assert_eq!(found.std, [0.5, 1.0, 0.2]);
    }
}
