//! Gradient descent on the toy loss ℓ = g∘g∘g, where g(w) = 1 − s w(1 − w).

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::require;

/// Past this size an orbit has escaped: ℓ′ grows as w⁷, so it overflows within a few steps.
const ESCAPE: f64 = 1e12;

/// φ(w) = w − η ℓ′(w).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// The loss's shape: it has one minimum at 1, and four sharp ones at 4.
    pub s: f64,
    /// The learning rate η.
    pub lr: f64,
}

impl Map {
    /// Refuses a setting that makes no sense, by name.
    pub fn check(self) -> Result<()> {
        let Self { s, lr } = self;
        require!(s > 0.0 && s <= 1e3, "s must be above 0 and at most 1000, not {s:?}");
        require!((0.0..=1e6).contains(&lr), "lr must be from 0 to 1e6, not {lr:?}");
        Ok(())
    }

    /// ℓ, ℓ′ and ℓ″ at `w`, by the chain rule.
    #[inline(always)]
    pub fn loss(self, w: f64) -> [f64; 3] {
        let s = self.s;
        let [mut value, mut first, mut second] =
            [1.0 - s * w * (1.0 - w), s * (2.0 * w - 1.0), 2.0 * s];
        for _ in 0..2 {
            let outer = s * (2.0 * value - 1.0);
            second = 2.0 * s * first * first + outer * second;
            first *= outer;
            value = 1.0 - s * value * (1.0 - value);
        }
        [value, first, second]
    }

    /// φ(w).
    #[inline(always)]
    pub fn step(self, w: f64) -> f64 {
        w - self.lr * self.loss(w)[1]
    }

    /// φ′(w).
    #[inline(always)]
    pub(crate) fn derivative(self, w: f64) -> f64 {
        1.0 - self.lr * self.loss(w)[2]
    }

    /// |φ′(w)|, but no less than rounding can tell from 0, so that its logarithm is finite.
    #[inline(always)]
    pub(super) fn stretch(self, w: f64) -> f64 {
        self.derivative(w).abs().max(f64::EPSILON)
    }

    /// `start`, φ(`start`) and so on. It ends only if the orbit escapes.
    pub fn path(self, start: f64) -> impl Iterator<Item = f64> + Clone {
        std::iter::successors(Some(start), move |&w| Some(self.step(w)))
            .take_while(|&w| !has_escaped(w))
    }
}

#[inline(always)]
pub(super) fn has_escaped(w: f64) -> bool {
    w.is_nan() || w.abs() > ESCAPE
}
