//! Theorem 1 of the paper on training that does not converge, beside the gap that it bounds.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::require;

/// What the bound needs besides the test losses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Risk {
    /// The training loss's time average.
    pub train_loss: f64,
    /// The number n of training examples.
    pub examples: usize,
    /// The most L that a loss can be. Cross-entropy has no such limit, so only a user can give one.
    pub loss_cap: Option<f64>,
    /// The chance δ that the bound fails.
    pub delta: f64,
}

/// The gap, and its bound.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Generalisation {
    /// The distance between the time averages of the test and training losses.
    pub gap: f64,
    /// Theorem 1's bound on it, given a β, and a loss cap that no loss is seen to exceed.
    pub bound: Option<f64>,
    /// Whether that allows the test loss to be as large as a loss can be.
    pub vacuous: Option<bool>,
}

/// The bound on |R − R̂|, for `n` examples.
pub(crate) fn theorem_1(n: f64, beta: f64, loss_cap: f64, delta: f64) -> f64 {
    beta + (2.0 * beta + (2.0 * loss_cap - beta) / n) * (n / 2.0 * libm::log(2.0 / delta)).sqrt()
}

impl Risk {
    /// The usual `delta`.
    pub const DELTA: f64 = 0.05;

    pub(super) fn check(&self) -> Result<()> {
        let Self { train_loss, examples, loss_cap, delta } = *self;
        require!(examples >= 2, "examples must be 2 or more, not {examples}");
        if let Some(cap) = loss_cap {
            require!(
                cap > 0.0 && cap <= 1e100,
                "loss-cap must be above 0 and at most 1e100, not {cap:?}"
            );
        }
        require!(
            (0.0..=1e100).contains(&train_loss),
            "train-loss must be from 0 to 1e100, not {train_loss:?}"
        );
        require!(delta > 0.0 && delta < 1.0, "delta must be between 0 and 1, not {delta:?}");
        Ok(())
    }

    /// The loss cap or, given the `highest` test loss that was seen, why there is none to use.
    pub(super) fn cap_above(&self, highest: f64) -> std::result::Result<f64, String> {
        match (self.loss_cap, highest.max(self.train_loss)) {
            (None, _) => Err("it needs the most that one example's loss can be, which `dynamics stability` takes as --loss-cap".into()),
            (Some(cap), highest) if highest > cap => Err(format!("a mean loss of {highest:.4} exceeds the loss cap of {cap}")),
            (Some(cap), _) => Ok(cap),
        }
    }

    pub(super) fn against(
        &self,
        test_loss: f64,
        highest: f64,
        beta: Option<f64>,
    ) -> Generalisation {
        let (bound, vacuous) = beta
            .zip(self.cap_above(highest).ok())
            .map(|(beta, cap)| {
                let bound = theorem_1(self.examples as f64, beta, cap, self.delta);
                (bound, self.train_loss + bound >= cap)
            })
            .unzip();
        Generalisation { gap: (test_loss - self.train_loss).abs(), bound, vacuous }
    }
}
