//! The CPU twins of the norm and the optimiser's update.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use rayon::prelude::*;

use super::{Contiguous, tensor, values_mut};
use crate::maybe::Maybe;
use crate::simd::vectorised;
use crate::vector::{SgdOptions, Vectors};

/// The values in one task.
const CHUNK: usize = 1 << 16;

fn sum_of_squares(values: &[f32]) -> f64 {
    let mut sums = [0.0; 32];
    vectorised(
        #[inline(always)]
        || {
            for run in values.chunks(sums.len()) {
                sums.iter_mut().zip(run).for_each(|(sum, &x)| *sum += f64::from(x) * f64::from(x));
            }
        },
    );
    sums.iter().sum()
}

impl Vectors for Flex {
    fn euclidean_norm(values: FlexTensor) -> FlexTensor {
        let sums: Vec<f64> =
            Contiguous::of(&values).par_chunks(CHUNK).map(sum_of_squares).collect();
        tensor(vec![sums.iter().sum::<f64>().sqrt() as f32], [1])
    }

    fn sgd_step(
        mut weights: FlexTensor,
        mut velocity: FlexTensor,
        gradient: FlexTensor,
        skip: Maybe<Self>,
        options: SgdOptions,
    ) -> (FlexTensor, FlexTensor) {
        if skip.into_option().is_some_and(|skip| Contiguous::of(&skip)[0] == 1.0) {
            return (weights, velocity);
        }
        let [a, b] = [&mut weights, &mut velocity].map(|it| values_mut(it).par_chunks_mut(CHUNK));
        a.zip(b).zip(Contiguous::of(&gradient).par_chunks(CHUNK)).for_each(|((a, b), gradient)| {
            for ((weight, velocity), gradient) in a.iter_mut().zip(b).zip(gradient) {
                let decayed = gradient + *weight * options.weight_decay;
                *velocity = decayed + *velocity * options.momentum;
                let ahead = decayed + *velocity * options.momentum;
                *weight -= if options.nesterov { ahead } else { *velocity } * options.lr;
            }
        });
        (weights, velocity)
    }
}
