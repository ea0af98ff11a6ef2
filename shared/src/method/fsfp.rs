//! FSFP: add λ R_flat to the cross-entropy. `probe/algorithm.rs` defines R_flat; this is its tensor twin.

use burn::tensor::Tensor;

use super::Method;
use crate::kernels::noise::normals;
use crate::random::Purpose;
use crate::training::{Step, norm, one_hot};

pub(super) const FSFP: Method = Method::new("fsfp", &["lambda", "noise", "trials"], gradient);

fn gradient(step: &mut Step<'_>) -> Tensor<1> {
    let mut pass = step.forward();
    let (recipe, [rows, classes]) = (step.recipe, pass.logits.dims());
    let stream = step.stream(Purpose::ProbeNoise);
    let noise = normals(stream, [recipe.trials, rows, classes], &pass.logits) * recipe.noise;
    let probe = probe(pass.logits.clone(), pass.probabilities.clone(), noise);
    let penalty = probe.gradient * recipe.lambda;

    let calmest = probe.flips.clone().equal(probe.flips.clone().min()).float().sum();
    step.tally.add_mean("flip_rate", probe.flips.sum(), recipe.trials * rows);
    step.tally.add_mean("r_flat", probe.r_flat, 1);
    step.tally.add_mean("tie_share", calmest.greater_scalar(1).float(), 1);
    step.tally.add_ratio("gradient_ratio", norm(penalty.clone()), norm(pass.slope.clone()));

    pass.slope = pass.slope + penalty;
    step.backward(pass)
}

struct Probe {
    flips: Tensor<1>,
    r_flat: Tensor<1>,
    /// ∂R_flat/∂logits.
    gradient: Tensor<2>,
}

/// Algorithm 1 with all trials at once; `noise` is trials × rows × classes.
fn probe(logits: Tensor<2>, probabilities: Tensor<2>, noise: Tensor<3>) -> Probe {
    let [trials, rows, classes] = noise.dims();
    let logits = logits.unsqueeze::<3>();
    let shaken = (logits.clone() + noise.clone()).argmax(2);
    let flips = shaken.not_equal(logits.argmax(2)).float().sum_dim(1).reshape([trials]);

    let sigma = noise.select(0, flips.clone().argmin(0)).squeeze_dim::<2>(0);
    let products = sigma * probabilities.clone();
    let correlations = products.clone().mean_dim(0);
    let worst = one_hot(correlations.clone().abs().argmax(1), classes);
    let largest = (correlations * worst.clone()).sum_dim(1);

    let per_row = (products * worst.clone()).sum_dim(1) * largest.clone().sign() / rows as f64;
    Probe { flips, r_flat: largest.abs().reshape([1]), gradient: per_row * (worst - probabilities) }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use burn::tensor::activation::softmax;

    use super::*;
    use crate::files::Numbers;
    use crate::probe::algorithm::{self, Noise};
    use crate::random::Stream;
    use crate::test_device::{device, values};
    use crate::transfer::upload;

    fn assert_twins_agree(logits: Vec<f32>, noise: Vec<f32>, [trials, rows, classes]: [usize; 3]) {
        let z = upload(&logits, &device()).reshape([rows, classes]);
        let sigma = upload(&noise, &device()).reshape([trials, rows, classes]);
        let twin = probe(z.clone(), softmax(z, 1), sigma);
        let [logits, noise] =
            [logits, noise].map(|it| it.into_iter().map(f64::from).collect::<Vec<_>>());
        let noise = Numbers::decoded(classes, noise);
        let plain = algorithm::Probe::of(&logits, classes, Noise::Given(&noise));
        let flips: Vec<usize> = values(twin.flips).iter().map(|&it| it as usize).collect();
        assert_eq!(flips, plain.flips);
        assert_abs_diff_eq!(f64::from(values(twin.r_flat)[0]), plain.r_flat(), epsilon = 1e-6);
        let gradient: Vec<f64> = values(twin.gradient).into_iter().map(f64::from).collect();
        let expected = plain.gradient(&logits, Noise::Given(&noise));
        assert_abs_diff_eq!(gradient[..], expected[..], epsilon = 1e-7);
    }

    fn draws(step: u64, count: usize, scale: f32) -> Vec<f32> {
        Stream::new(3, Purpose::ProbeNoise, step)
            .normals(count)
            .iter()
            .map(|it| it * scale)
            .collect()
    }

    #[test]
    fn the_tensor_probe_agrees_with_the_plain_one() {
        // Wide logits flip in no trial, so there every trial ties.
        for (step, spread) in [(0, 0.1), (2, 1.0), (4, 3.0), (6, 300.0)] {
            let logits = draws(step, 37 * 100, spread);
            assert_twins_agree(logits, draws(step + 1, 20 * 37 * 100, 0.1), [20, 37, 100]);
        }
        assert_twins_agree(draws(8, 2, 1.0), draws(9, 2, 0.1), [1, 1, 2]);
    }

    #[test]
    fn ties_between_logits_and_between_classes_go_to_the_lowest_index() {
        assert_twins_agree(vec![0.0; 37 * 100], draws(0, 20 * 37 * 100, 0.1), [20, 37, 100]);
        assert_twins_agree(vec![0.0; 37 * 100], vec![0.125; 20 * 37 * 100], [20, 37, 100]);
    }
}
