//! The settings of a training run that do not depend on files or devices.

mod choices;

use std::collections::BTreeMap;

pub use choices::{FixedOrder, OptimiserName, Precision, Schedule};
use serde::{Deserialize, Serialize};

use crate::setting::{Declared, Limit};
use crate::{Result, require, settings};

settings! {
    /// How a network is trained. The defaults are the FSFP paper's, where it states them.
    ///
    /// Each field is a flag of `train`, a key of a study and an entry in a run's `config.toml`.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case", default)]
    pub struct Recipe under "Training" {
        /// The training method's name
        method: String = "sgd".into(), without_flag();
        /// The values of the settings that the method declares for itself
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        hyperparameters: BTreeMap<String, f64> = BTreeMap::new(), without_flag();
        /// Fixes the batch order and every other draw
        seed: u64 = 0, without_flag();
        /// Passes over the data [default: 200; 100 for resnet50]
        epochs: usize = 200, count(1, 100_000);
        /// Examples per step
        batch_size: usize = 128, count(1, 65_536);
        /// sgd, nesterov or adamw
        #[serde(skip_serializing_if = "is_default")]
        optimizer: OptimiserName = OptimiserName::Sgd, placeholder("NAME");
        /// The highest learning rate [default: 0.1; 0.001 with adamw]
        lr: f64 = 0.1, limit(Limit::POSITIVE);
        /// Momentum, as in torch.optim.SGD; for adamw, β1
        momentum: f64 = 0.9, limit(BELOW_ONE);
        /// Weight decay on every parameter [default: 0.0005; 0.01 with adamw]
        weight_decay: f64 = 5e-4, placeholder("DECAY"), limit(Limit::NOT_NEGATIVE);
        /// cosine, constant or step
        schedule: Schedule = Schedule::Cosine;
        /// The first epochs, in which the learning rate rises step by step; the schedule covers the rest
        #[serde(skip_serializing_if = "is_default")]
        warmup: usize = 0, placeholder("EPOCHS");
        /// Shorten any gradient to this norm; 0 leaves it as it is
        #[serde(skip_serializing_if = "is_default")]
        clip_norm: f64 = 0.0, placeholder("NORM"), limit(Limit::NOT_NEGATIVE);
        /// The share of each target that is spread over all classes
        #[serde(skip_serializing_if = "is_default")]
        label_smoothing: f64 = 0.0, placeholder("S"), limit(BELOW_ONE);
        /// FSFP: the weight of R_flat in the loss
        lambda: f64 = 0.5, limit(Limit::NOT_NEGATIVE);
        /// FSFP: the standard deviation of the noise on the logits
        noise: f64 = 0.1, limit(Limit::NOT_NEGATIVE);
        /// FSFP: noise draws per step
        trials: usize = 20, count(1, MAX_TRIALS);
        /// SAM and ASAM: the radius [default: 0.05 for sam; for asam 1, or 0.5 with up to 10 classes]
        rho: f64 = 0.05, limit(Limit::NOT_NEGATIVE);
        /// SAM and ASAM: give every M examples a perturbation of their own (m-sharpness) [default: the whole batch]
        #[serde(skip_serializing_if = "is_default")]
        sam_batch: Option<usize> = None, count(1, 65_536), placeholder("M");
        /// Crop at random, within 4 pixels, and mirror half the images
        augment: bool = false, under("Data");
        /// Blank out a square of this side, at a random place in each image
        #[serde(skip_serializing_if = "is_default")]
        cutout: usize = 0, placeholder("PIXELS"), under("Data");
        /// Blend pairs of images and their labels, by a share from Beta(ALPHA, ALPHA); 0 blends none
        #[serde(skip_serializing_if = "is_default")]
        mixup: f64 = 0.0, placeholder("ALPHA"), limit(MIXUP), under("Data");
        /// The fraction of training labels to move to another class
        label_noise: f64 = 0.0, placeholder("P"), limit(FRACTION), under("Data");
        /// Whether each epoch has an order of its own
        shuffle: bool = true, help("Keep one order in every epoch"), under("Data");
        /// That one order: data or shuffled [default: data, unless it lies class by class]
        #[serde(skip_serializing_if = "Option::is_none")]
        fixed_order: Option<FixedOrder> = None, placeholder("ORDER"), under("Data");
        /// f32 or mixed [default: mixed on a GPU, else f32; a resumed run keeps its own]
        precision: Precision = Precision::F32;
        /// Train without this example, counted from 0; every other keeps its batch, crop and label
        #[serde(skip_serializing_if = "Option::is_none")]
        leave_out: Option<usize> = None, placeholder("I"), under("Data");
    }
    checked by Recipe::check_together;
}

pub(crate) const MAX_TRIALS: u64 = 10_000;
const BELOW_ONE: Limit =
    Limit::Rule(|it| (0.0..1.0).contains(&it), "must be at least 0 and below 1");
const FRACTION: Limit =
    Limit::Rule(|it| (0.0..=1.0).contains(&it), "is a fraction from 0 to 1 (0.1 is 10%)");
const MIXUP: Limit =
    Limit::Rule(|it| it == 0.0 || (1e-3..=100.0).contains(&it), "must be 0, or from 0.001 to 100");

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Recipe {
    /// The keys that a run's files leave out while they have these values.
    pub const OMITTED: [[&str; 2]; 6] = [
        ["optimizer", "sgd"],
        ["warmup", "0"],
        ["clip-norm", "0"],
        ["label-smoothing", "0"],
        ["cutout", "0"],
        ["mixup", "0"],
    ];

    fn check_together(&self) -> Result<()> {
        let Self { warmup, epochs, batch_size, .. } = *self;
        require!(warmup <= epochs, "warmup must be at most the {epochs} epochs, not {warmup}");
        let part = self.sam_batch.unwrap_or(batch_size);
        require!(
            part <= batch_size,
            "sam-batch must be at most the batch-size of {batch_size}, not {part}"
        );
        require!(
            self.optimizer != OptimiserName::Nesterov || self.momentum > 0.0,
            "the optimizer nesterov needs a momentum above 0"
        );
        require!(self.mixup == 0.0 || batch_size > 1, "mixup needs a batch-size of 2 or more");
        Ok(())
    }

    /// With that `optimizer`, and for AdamW with PyTorch's learning rate and weight decay.
    pub fn with_optimizer(self, optimizer: OptimiserName) -> Self {
        match optimizer {
            OptimiserName::AdamW => Self { optimizer, lr: 1e-3, weight_decay: 1e-2, ..self },
            _ => Self { optimizer, ..self },
        }
    }

    /// Whether it trains on other labels than the data set's, or on fewer examples.
    pub fn alters_training_split(&self) -> bool {
        self.label_noise > 0.0 || self.leave_out.is_some()
    }

    /// The learning rate at the end of `epoch`, counted from 0. After the warm-up, all its steps have it.
    pub fn lr_at(&self, epoch: usize) -> f64 {
        self.lr_within(epoch, 1.0)
    }

    /// That of the step which completes that `share` of `epoch`.
    pub(crate) fn lr_within(&self, epoch: usize, share: f64) -> f64 {
        if epoch < self.warmup {
            return self.lr * (epoch as f64 + share) / self.warmup as f64;
        }
        let progress = (epoch - self.warmup) as f64 / (self.epochs - self.warmup).max(1) as f64;
        let factor = match self.schedule {
            Schedule::Cosine => (1.0 + libm::cos(std::f64::consts::PI * progress)) / 2.0,
            Schedule::Step if progress >= 0.75 => 0.01,
            Schedule::Step if progress >= 0.5 => 0.1,
            Schedule::Step | Schedule::Constant => 1.0,
        };
        self.lr * factor
    }

    /// The curvature past which the optimiser's steps in `epoch` diverge on a quadratic. AdamW has no
    /// such limit on the Hessian itself, and gives NaN.
    pub fn edge_of_stability(&self, epoch: usize) -> f64 {
        let heavy_ball = 2.0 * (1.0 + self.momentum) / self.lr_at(epoch);
        match self.optimizer {
            OptimiserName::Sgd => heavy_ball,
            OptimiserName::Nesterov => heavy_ball / (1.0 + 2.0 * self.momentum),
            OptimiserName::AdamW => f64::NAN,
        }
    }

    /// Settles the order for a training split. One that `is_by_class` would fill each batch with a
    /// class or two, from which batch norm and SGD learn nothing.
    pub fn settle_order(&mut self, is_by_class: bool) {
        self.shuffle &= self.fixed_order.is_none();
        let usual = (!self.shuffle && is_by_class).then_some(FixedOrder::Shuffled);
        self.fixed_order = self.fixed_order.or(usual).filter(|&it| it != FixedOrder::Data);
    }

    /// The epoch whose shuffle `epoch` takes, unless it keeps the data's order.
    pub(crate) fn shuffle_of(&self, epoch: usize) -> Option<usize> {
        match self.fixed_order {
            Some(order) => (order == FixedOrder::Shuffled).then_some(0),
            None => self.shuffle.then_some(epoch),
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn rates(schedule: &str) -> Vec<f64> {
        let recipe = Recipe { epochs: 4, schedule: schedule.parse().unwrap(), ..Recipe::default() };
        (0..4).map(|epoch| recipe.lr_at(epoch)).collect()
    }

    #[test]
    fn schedules_follow_their_closed_forms() {
        let half_root = 0.5f64.sqrt();
        let cosine = [0.1, 0.05 * (1.0 + half_root), 0.05, 0.05 * (1.0 - half_root)];
        assert_abs_diff_eq!(rates("cosine")[..], cosine[..], epsilon = 1e-15);
        assert_abs_diff_eq!(rates("Step")[..], [0.1, 0.1, 0.01, 0.001][..], epsilon = 1e-15);
        assert_eq!(rates("constant"), [0.1; 4]);
    }

    #[test]
    fn the_rate_rises_in_a_line_and_the_schedule_covers_the_epochs_after() {
        let recipe = Recipe { epochs: 4, warmup: 2, ..Recipe::default() };
        let found = [(0, 0.5), (0, 1.0), (1, 1.0), (2, 0.1), (3, 0.1)];
        let found = found.map(|(epoch, share)| recipe.lr_within(epoch, share));
        assert_abs_diff_eq!(found[..], [0.025, 0.05, 0.1, 0.1, 0.05][..], epsilon = 1e-15);
    }

    #[test]
    fn steps_on_a_parabola_diverge_just_past_the_edge_of_stability() {
        for optimizer in [OptimiserName::Sgd, OptimiserName::Nesterov] {
            let recipe = Recipe::default().with_optimizer(optimizer);
            let diverges = |share: f64| {
                let (curvature, mut weight, mut velocity) =
                    (share * recipe.edge_of_stability(0), 1.0, 0.0);
                for _ in 0..1000 {
                    velocity = 0.9 * velocity + curvature * weight;
                    let ahead = curvature * weight + 0.9 * velocity;
                    weight -= 0.1 * if optimizer == OptimiserName::Sgd { velocity } else { ahead };
                }
                f64::abs(weight) > 1.0
            };
            assert_eq!([0.99, 1.01].map(diverges), [false, true], "{optimizer:?}");
        }
    }

    #[test]
    fn the_omitted_keys_have_their_defaults() {
        let pairs = Recipe::OMITTED.map(|[key, value]| (key, value));
        assert_eq!(Recipe::default().with(pairs).unwrap(), Recipe::default());
    }
}
