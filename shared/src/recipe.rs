//! The settings of a training run that do not depend on files or devices.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::find_by_name;
use crate::require;
use crate::{Error, Result};

/// How a network is trained. The defaults are the FSFP paper's, where it states them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub struct Recipe {
    /// The training method's name.
    pub method: String,
    /// Fixes the batch order and every other draw.
    pub seed: u64,
    /// Passes over the training split.
    pub epochs: usize,
    /// Examples per step.
    pub batch_size: usize,
    /// The first epoch's learning rate.
    pub lr: f64,
    /// Heavy-ball momentum, without dampening.
    pub momentum: f64,
    /// L2 penalty on every parameter, added to the gradient.
    pub weight_decay: f64,
    /// How the learning rate falls.
    pub schedule: Schedule,
    /// FSFP: the weight λ of R_flat in the loss.
    pub lambda: f64,
    /// FSFP: the standard deviation ε of the noise on the logits.
    pub noise: f64,
    /// FSFP: noise draws per step, T.
    pub trials: usize,
    /// SAM and ASAM: the radius ρ of the ascent step.
    pub rho: f64,
    /// Whether images are randomly cropped and mirrored.
    pub augment: bool,
    /// The fraction of training labels moved to another class.
    pub label_noise: f64,
    /// Whether each epoch has an order of its own, rather than the data's.
    pub shuffle: bool,
    /// The arithmetic of the training passes.
    pub precision: Precision,
    /// The training example that its batch goes without. All else is as if it were there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leave_out: Option<usize>,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            method: "sgd".into(),
            seed: 0,
            epochs: 200,
            batch_size: 128,
            lr: 0.1,
            momentum: 0.9,
            weight_decay: 5e-4,
            schedule: Schedule::Cosine,
            lambda: 0.5,
            noise: 0.1,
            trials: 20,
            rho: 0.05,
            augment: false,
            label_noise: 0.0,
            shuffle: true,
            precision: Precision::F32,
            leave_out: None,
        }
    }
}

impl Recipe {
    /// Refuses a setting that makes no sense, by name.
    pub fn check(&self) -> Result<()> {
        for (name, value, most) in [
            ("epochs", self.epochs, 100_000),
            ("batch-size", self.batch_size, 65_536),
            ("trials", self.trials, 10_000),
        ] {
            require!((1..=most).contains(&value), "{name} must be from 1 to {most}, not {value}");
        }
        // The arithmetic is in f32, so that is where a setting has to be finite.
        let finite = |value: f64| (value as f32).is_finite();
        require!(
            self.lr > 0.0 && finite(self.lr),
            "lr must be a finite number above 0, not {:?}",
            self.lr
        );
        for (name, value) in [
            ("weight-decay", self.weight_decay),
            ("lambda", self.lambda),
            ("noise", self.noise),
            ("rho", self.rho),
        ] {
            require!(
                value >= 0.0 && finite(value),
                "{name} must be a finite number, 0 or more, not {value:?}"
            );
        }
        require!(
            (0.0..1.0).contains(&self.momentum),
            "momentum must be at least 0 and below 1, not {}",
            self.momentum
        );
        require!(
            (0.0..=1.0).contains(&self.label_noise),
            "label-noise is a fraction from 0 to 1 (0.1 is 10%), not {}",
            self.label_noise
        );
        Ok(())
    }

    /// Refuses to leave out an example that a split of `count` lacks, or that a batch cannot spare.
    #[doc(hidden)]
    pub fn check_leave_out(&self, count: usize) -> Result<()> {
        let Some(example) = self.leave_out else { return Ok(()) };
        require!(
            example < count,
            "example {example} cannot be left out: the training split has {count}, counted from 0"
        );
        let batches = crate::data::order::batches(count, self.batch_size);
        let mut reached = batches.iter().filter(|it| self.shuffle || it.contains(&example));
        require!(
            reached.all(|it| it.len() > 2),
            "leaving an example out could leave a batch with fewer than two\n  Choose another batch-size."
        );
        Ok(())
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

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [("cosine", Self::Cosine), ("constant", Self::Constant), ("step", Self::Step)];
        Ok(find_by_name("schedule", name, &known, |it| it.0)?.1)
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
