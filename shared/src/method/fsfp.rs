//! FSFP: add λ R_flat to the cross-entropy. `probe/algorithm.rs` defines R_flat; this is its tensor twin.

use burn::tensor::{Int, Tensor};
use flatlab_kernels::noise::{count_flips, normals};
use flatlab_kernels::penalty::{Selection, add_scaled, largest_correlation};

use super::definition::Method;
use crate::random::{Purpose, Stream};
use crate::step::{Pass, Step};

pub(super) const SETTINGS: &[&str] = &["lambda", "noise", "trials"];

pub(super) const FSFP: Method = Method::new("fsfp", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    Penalty::of(probe, probe.fewest_flips())
}

/// Algorithm 1's first two steps, with all trials at once.
pub(super) struct Probe {
    pub(super) probabilities: Tensor<2>,
    pub(super) epsilon: f64,
    /// Trials × rows × classes.
    pub(super) noise: Tensor<3>,
    /// For each trial.
    pub(super) flips: Tensor<1>,
    selection: Selection,
    /// For what a control leaves to chance.
    pub(super) stream: Stream,
}

impl Probe {
    pub(super) fn new(
        logits: Tensor<2>,
        probabilities: Tensor<2>,
        noise: Tensor<3>,
        epsilon: f64,
        stream: Stream,
    ) -> Self {
        let flips = count_flips(logits, noise.clone());
        let selection = Selection::of(noise.clone(), flips.clone());
        Self { probabilities, epsilon, noise, flips, selection, stream }
    }

    /// The noise of the trial at `index`.
    pub(super) fn trial(&self, index: Tensor<1, Int>) -> Tensor<2> {
        self.noise.clone().select(0, index).squeeze_dim(0)
    }

    /// The noise of the trial with the fewest flips.
    pub(super) fn fewest_flips(&self) -> Tensor<2> {
        self.selection.noise.clone()
    }
}

pub(super) struct Penalty {
    pub(super) r_flat: Tensor<1>,
    /// ∂R_flat/∂logits.
    pub(super) gradient: Tensor<2>,
}

impl Penalty {
    /// The largest correlation between a class's probabilities and `sigma`, which is a constant.
    pub(super) fn of(probe: &Probe, sigma: Tensor<2>) -> Self {
        let (r_flat, gradient) = largest_correlation(probe.probabilities.clone(), sigma);
        Self { r_flat, gradient }
    }
}

/// The gradient of the cross-entropy plus λ times `penalty`.
pub(super) fn penalised(step: &mut Step<'_>, penalty: fn(&Probe) -> Penalty) -> Tensor<1> {
    weighted(step, penalty, |step, _, gradient| (gradient, step.recipe.lambda))
}

/// The same, where `weigh` turns the penalty's gradient into a term and its factor.
pub(super) fn weighted(
    step: &mut Step<'_>,
    penalty: fn(&Probe) -> Penalty,
    weigh: fn(&mut Step<'_>, &Pass, Tensor<2>) -> (Tensor<2>, f64),
) -> Tensor<1> {
    let mut pass = step.forward();
    let (recipe, [rows, classes]) = (step.recipe, pass.logits.dims());
    let stream = step.stream(Purpose::ProbeNoise);
    let noise = normals(stream.key(), recipe.noise, [recipe.trials, rows, classes], &pass.logits);
    let (logits, probabilities) = (pass.logits.clone(), pass.probabilities.clone());
    let probe =
        Probe::new(logits, probabilities, noise, recipe.noise, step.stream(Purpose::Control));
    let penalty = penalty(&probe);
    let (term, factor) = weigh(step, &pass, penalty.gradient);
    let (sum, [loss_norm, term_norm]) = add_scaled(pass.grad_logits, term, factor);
    pass.grad_logits = sum;

    step.tally.add_mean("flip_rate", probe.selection.all_flips, recipe.trials * rows);
    step.tally.add_mean("r_flat", penalty.r_flat, 1);
    step.tally.add_mean("tie_share", probe.selection.tied, 1);
    step.tally.add_ratio("gradient_ratio", term_norm, loss_norm);
    step.backward(pass)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use burn::tensor::activation::softmax;
    use flatlab_kernels::test_device::{device, values};
    use flatlab_kernels::transfer::upload;

    use super::*;
    use crate::numbers::Numbers;
    use crate::probe::algorithm::{self, Noise};

    fn assert_twins_agree(logits: Vec<f32>, noise: Vec<f32>, [trials, rows, classes]: [usize; 3]) {
        let z = upload(&logits, &device()).reshape([rows, classes]);
        let sigma = upload(&noise, &device()).reshape([trials, rows, classes]);
        let probe =
            Probe::new(z.clone(), softmax(z, 1), sigma, 0.1, Stream::new(0, Purpose::Control, 0));
        let twin = penalty(&probe);
        let [logits, noise] =
            [logits, noise].map(|it| it.into_iter().map(f64::from).collect::<Vec<_>>());
        let noise = Numbers::decoded(classes, noise);
        let plain = algorithm::Probe::of(&logits, classes, Noise::Given(&noise));
        let flips: Vec<usize> = values(probe.flips).iter().map(|&it| it as usize).collect();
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
