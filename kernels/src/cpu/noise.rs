//! The CPU twins of FSFP's logit noise.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::Shape;
use rayon::prelude::*;

use super::uninit::by_chunks;
use super::{Contiguous, tensor};
use crate::counter::Key;
use crate::noise::Noise;
use crate::simd::vectorised;

impl Noise for Flex {
    fn normals(_like: FlexTensor, shape: Shape, key: Key, scale: f32) -> FlexTensor {
        let draws = by_chunks(shape.num_elements(), 4096, |start, piece| {
            let draws = key.normals_at(start..start + piece.len());
            piece.iter_mut().zip(draws).for_each(|(to, draw)| *to = draw * scale);
        });
        tensor(draws, shape)
    }

    fn count_flips(logits: FlexTensor, noise: FlexTensor) -> FlexTensor {
        let [logits, noise] = [&logits, &noise].map(Contiguous::of);
        let [trials, _, classes] = noise.dims();
        let top =
            |row: &[f32]| (1..classes).fold(0, |top, at| if row[at] > row[top] { at } else { top });
        let tops: Vec<usize> = logits.chunks(classes).map(top).collect();
        let flips = |noise: &[f32]| {
            let mut flips = 0.0;
            vectorised(
                #[inline(always)]
                || {
                    for ((row, noise), &top) in
                        logits.chunks(classes).zip(noise.chunks(classes)).zip(&tops)
                    {
                        let (held, mut rivals) = (row[top] + noise[top], 0u32);
                        for (at, (logit, noise)) in (0u32..).zip(row.iter().zip(noise)) {
                            let perturbed = logit + noise;
                            rivals += u32::from(
                                (perturbed > held) | ((perturbed == held) & (at < top as u32)),
                            );
                        }
                        flips += f32::from(rivals > 0);
                    }
                },
            );
            flips
        };
        tensor(noise.par_chunks(logits.len()).map(flips).collect(), [trials])
    }
}
