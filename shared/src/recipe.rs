//! The settings of a training run that do not depend on files or devices.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::setting::{Declared, Limit, Value};
use crate::{Error, Result, setting_values, settings};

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
        /// The first epoch's learning rate
        lr: f64 = 0.1, limit(Limit::POSITIVE);
        /// Momentum, as in torch.optim.SGD
        momentum: f64 = 0.9, limit(BELOW_ONE);
        /// Weight decay on every parameter
        weight_decay: f64 = 5e-4, placeholder("DECAY"), limit(Limit::NOT_NEGATIVE);
        /// cosine, constant or step
        schedule: Schedule = Schedule::Cosine;
        /// FSFP: the weight of R_flat in the loss
        lambda: f64 = 0.5, limit(Limit::NOT_NEGATIVE);
        /// FSFP: the standard deviation of the noise on the logits
        noise: f64 = 0.1, limit(Limit::NOT_NEGATIVE);
        /// FSFP: noise draws per step
        trials: usize = 20, count(1, MAX_TRIALS);
        /// SAM and ASAM: the radius [default: 0.05 for sam; for asam 1, or 0.5 with up to 10 classes]
        rho: f64 = 0.05, limit(Limit::NOT_NEGATIVE);
        /// Crop at random, within 4 pixels, and mirror half the images
        augment: bool = false, under("Data");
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
}

pub(crate) const MAX_TRIALS: u64 = 10_000;
const BELOW_ONE: Limit =
    Limit::Rule(|it| (0.0..1.0).contains(&it), "must be at least 0 and below 1");
const FRACTION: Limit =
    Limit::Rule(|it| (0.0..=1.0).contains(&it), "is a fraction from 0 to 1 (0.1 is 10%)");

setting_values!(name: Schedule, Precision, FixedOrder);

impl Recipe {
    /// Whether it trains on other labels than the data set's, or on fewer examples.
    pub fn alters_training_split(&self) -> bool {
        self.label_noise > 0.0 || self.leave_out.is_some()
    }

    /// The learning rate throughout `epoch`, counted from 0.
    pub fn lr_at(&self, epoch: usize) -> f64 {
        let progress = epoch as f64 / self.epochs as f64;
        let factor = match self.schedule {
            Schedule::Cosine => (1.0 + libm::cos(std::f64::consts::PI * progress)) / 2.0,
            Schedule::Step if progress >= 0.75 => 0.01,
            Schedule::Step if progress >= 0.5 => 0.1,
            Schedule::Step | Schedule::Constant => 1.0,
        };
        self.lr * factor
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

/// How the learning rate falls, epoch by epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// Half a cosine wave, which would reach zero one epoch after the last.
    Cosine,
    /// It does not fall.
    Constant,
    /// Tenfold at half the epochs, and again at three quarters.
    Step,
}

impl Schedule {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cosine => "cosine",
            Self::Constant => "constant",
            Self::Step => "step",
        }
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("schedule", name, &[Self::Cosine, Self::Constant, Self::Step], Self::name)
    }
}

/// The order of the examples, where every epoch has the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FixedOrder {
    /// The data's own.
    Data,
    /// One shuffle, which the seed fixes.
    Shuffled,
}

impl FixedOrder {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Shuffled => "shuffled",
        }
    }
}

impl FromStr for FixedOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("order", name, &[Self::Data, Self::Shuffled], Self::name)
    }
}

/// The arithmetic of the training passes. Evaluation is always in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// f32 throughout.
    F32,
    /// Convolutions in f16; weights, statistics, norms and the classifier in f32.
    Mixed,
}

impl Precision {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::Mixed => "mixed",
        }
    }
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("precision", name, &[Self::F32, Self::Mixed], Self::name)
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
}
