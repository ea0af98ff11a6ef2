//! The cross-entropy of a batch, with all else that a step takes from its softmax.

use burn::tensor::activation::log_softmax;
use burn::tensor::{Int, Tensor};

#[cfg(feature = "gpu")]
use crate::gpu;

/// A batch's loss. Each matrix is rows × classes.
pub struct CrossEntropy {
    /// The softmax of the logits.
    pub probabilities: Tensor<2>,
    /// The labels, one-hot.
    pub targets: Tensor<2>,
    /// The gradient of the mean loss.
    pub grad_logits: Tensor<2>,
    /// The loss, summed over the rows.
    pub loss: Tensor<1>,
    /// The rows whose first highest logit is the label's.
    pub hits: Tensor<1>,
}

impl CrossEntropy {
    /// The `labels` are rows × 1.
    pub fn of(logits: Tensor<2>, labels: Tensor<2, Int>) -> Self {
        #[cfg(feature = "gpu")]
        if gpu::is_on_gpu(&logits) {
            let ([probabilities, targets, grad_logits], [loss, hits]) =
                gpu::loss::cross_entropy(logits, labels);
            return Self { probabilities, targets, grad_logits, loss, hits };
        }
        let [rows, classes] = logits.dims();
        let log_probabilities = log_softmax(logits.clone(), 1);
        let probabilities = log_probabilities.clone().exp();
        let targets = one_hot(labels.clone(), classes);
        Self {
            grad_logits: (probabilities.clone() - targets.clone()) / rows as f64,
            loss: (log_probabilities * targets.clone()).sum_dim(1).sum_dim(0).reshape([1]).neg(),
            hits: logits.argmax(1).equal(labels).float().sum(),
            probabilities,
            targets,
        }
    }
}

/// Rows × 1 `indices` as rows of zeros with a single one.
///
/// burn's own `one_hot` checks its indices by reading them back from the device.
pub fn one_hot(indices: Tensor<2, Int>, classes: usize) -> Tensor<2> {
    let all = Tensor::<1, Int>::arange(0..classes as i64, &indices.device());
    indices.equal(all.unsqueeze()).float()
}

#[cfg(test)]
mod tests {
    use burn::tensor::{Device, TensorData};

    use super::*;
    use crate::counter::Key;
    use crate::test_device::{device, values};
    use crate::transfer::upload;
    use crate::twin_tests::assert_close;

    fn parts(logits: &[f32], labels: &[i32], device: &Device) -> [Vec<f32>; 5] {
        let rows = labels.len();
        let found = CrossEntropy::of(
            upload(logits, device).reshape([rows, logits.len() / rows]),
            Tensor::from_data(TensorData::new(labels.to_vec(), [rows, 1]), device),
        );
        let [a, b, c] = [found.probabilities, found.targets, found.grad_logits].map(values);
        [a, b, c, values(found.loss), values(found.hits)]
    }

    #[test]
    fn odds_of_one_to_three_and_a_tie_give_the_loss_worked_by_hand() {
        let expected = [
            vec![0.25, 0.75, 0.5, 0.5],
            vec![0.0, 1.0, 0.0, 1.0],
            vec![0.125, -0.125, 0.25, -0.25],
            vec![(8.0f32 / 3.0).ln()],
            vec![1.0],
        ];
        let found = parts(&[0.0, 3f32.ln(), 500.0, 500.0], &[1, 1], &device());
        assert_close(&found, &expected, 1e-5, "by hand");
    }

    #[test]
    fn the_twin_agrees_with_the_plain_version_at_every_size() {
        for (rows, classes, spread) in
            [(1, 2, 1.0), (131, 100, 0.0), (70, 3, 300.0), (37, 1001, 3.0)]
        {
            let draws = Key::of_seed(1).normals(rows * classes);
            let logits: Vec<f32> = draws.iter().map(|draw| draw * spread).collect();
            let labels: Vec<i32> = (0..rows).map(|row| (row * 29 % classes) as i32).collect();
            let [twin, plain] = [device(), Device::flex()].map(|on| parts(&logits, &labels, &on));
            assert_close(&twin, &plain, 1e-5, (rows, classes));
        }
    }

    #[test]
    fn a_logit_that_overflowed_spoils_the_loss() {
        for logits in [[f32::NAN, 0.0], [0.0, f32::NAN], [0.0, f32::INFINITY]] {
            assert!(!parts(&logits, &[0], &device())[3][0].is_finite(), "{logits:?}");
        }
    }
}
