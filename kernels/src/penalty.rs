//! From trials of noise to a term in the logits' gradient. Every tie goes to the lowest index.
//!
//! `method/fsfp.rs` tests the whole against Algorithm 1.

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::loss::one_hot;
use crate::vector::norm;

/// The trial with the fewest flips.
pub struct Selection {
    /// Its noise: rows × classes.
    pub noise: Tensor<2>,
    /// The flips of all trials together.
    pub all_flips: Tensor<1>,
    /// 1 if another trial has as few, and else 0.
    pub tied: Tensor<1>,
}

impl Selection {
    /// Among the trials of `noise`, which have that many `flips`.
    pub fn of(noise: Tensor<3>, flips: Tensor<1>) -> Self {
        #[cfg(feature = "gpu")]
        if gpu::is_on_gpu(&noise) {
            let (noise, [all_flips, tied]) = gpu::penalty::select_trial(noise, flips);
            return Self { noise, all_flips, tied };
        }
        let equals = flips.clone().equal(flips.clone().min()).float().sum();
        Self {
            noise: noise.select(0, flips.clone().argmin(0)).squeeze_dim(0),
            all_flips: flips.sum(),
            tied: equals.greater_scalar(1).float(),
        }
    }
}

/// The largest size of a class's mean product of `probabilities` and `noise`, and its gradient in the
/// logits behind them. The noise is a constant, and may have one column for all classes.
pub fn largest_correlation(probabilities: Tensor<2>, noise: Tensor<2>) -> (Tensor<1>, Tensor<2>) {
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&noise) {
        return gpu::penalty::largest_correlation(probabilities, noise);
    }
    let [rows, classes] = probabilities.dims();
    let products = noise * probabilities.clone();
    let correlations = products.clone().mean_dim(0);
    let worst = one_hot(correlations.clone().abs().argmax(1), classes);
    let largest = (correlations * worst.clone()).sum_dim(1);

    let per_row = (products * worst.clone()).sum_dim(1) * largest.clone().sign() / rows as f64;
    (largest.abs().reshape([1]), per_row * (worst - probabilities))
}

/// `base` + `factor` × `extra`, and the norms of those two terms.
pub fn add_scaled(base: Tensor<2>, extra: Tensor<2>, factor: f64) -> (Tensor<2>, [Tensor<1>; 2]) {
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&base) {
        return gpu::penalty::add_scaled(base, extra, factor as f32);
    }
    let extra = extra * factor;
    let norms = [base.clone(), extra.clone()].map(norm);
    (base + extra, norms)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;
    use burn::tensor::activation::softmax;

    use super::*;
    use crate::test_device::{device, values};
    use crate::transfer::upload;
    use crate::twin_tests::{assert_close, random};

    const SHAPES: [[usize; 2]; 3] = [[1, 2], [131, 100], [37, 1001]];

    #[test]
    fn the_first_trial_with_the_fewest_flips_is_selected() {
        // In the longest, the earlier of the two falls to the later thread.
        for (trials, fewest) in [(1, &[0][..]), (20, &[19]), (20, &[0, 7]), (200, &[63, 130])] {
            let count = |trial| if fewest.contains(&trial) { 2.0 } else { 3.0 };
            let flips: Vec<f32> = (0..trials).map(count).collect();
            let noise = random(0, [trials, 7, 11], &device());
            let found = Selection::of(noise.clone(), upload(&flips, &device()));
            assert_eq!(values(found.noise), values(noise)[77 * fewest[0]..][..77]);
            assert_eq!(values(found.all_flips), [(3 * trials - fewest.len()) as f32]);
            assert_eq!(values(found.tied), [fewest.len() as f32 - 1.0]);
        }
    }

    #[test]
    fn the_largest_correlation_and_its_gradient_are_those_of_autodiff() {
        for shape @ [rows, classes] in SHAPES {
            for (seed, columns) in [(1, classes), (2, classes), (3, 1)] {
                let noise = |device: &Device| random(seed, [rows, columns], device);
                let logits = random(0, shape, &Device::flex()).autodiff().require_grad();
                let probabilities = softmax(logits.clone(), 1);
                let products = probabilities.clone() * noise(&Device::flex()).autodiff();
                let largest = products.mean_dim(0).abs().max();
                let gradient = logits.grad(&largest.backward()).unwrap();

                let probabilities = upload(&values(probabilities), &device()).reshape(shape);
                let found = largest_correlation(probabilities, noise(&device()));
                let expected = [values(largest), values(gradient)];
                assert_close(&[values(found.0), values(found.1)], &expected, 1e-5, (shape, seed));
            }
        }
    }

    #[test]
    fn a_scaled_sum_comes_with_the_norms_of_its_terms() {
        for shape in SHAPES {
            let [base, extra] = [0, 1].map(|seed| random(seed, shape, &device()));
            let [a, b] = [base.clone(), extra.clone()].map(values);
            let length =
                |of: &[f32]| of.iter().map(|&x| f64::from(x * x)).sum::<f64>().sqrt() as f32;
            let sum = a.iter().zip(&b).map(|(a, b)| a + 0.3 * b).collect();
            let (found, [first, second]) = add_scaled(base, extra, 0.3);
            let expected = [sum, vec![length(&a)], vec![0.3 * length(&b)]];
            assert_close(&[values(found), values(first), values(second)], &expected, 1e-5, shape);
        }
    }
}
