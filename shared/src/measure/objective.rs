//! What a measure sees: a loss as a function of flat weights.

use std::pin::Pin;

use crate::Result;
use crate::metrics::Logits;
use crate::network::Slot;

/// About how many evaluations of the loss a gradient costs, and a product with the Hessian.
pub(super) const GRADIENT_COST: usize = 3;
pub(super) const PRODUCT_COST: usize = 1 + 2 * GRADIENT_COST;

/// A result to be awaited, since a browser's GPU cannot be read any other way.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// A loss, and the weights around which it is measured. A loss that overflows is `None`.
pub trait Objective {
    /// The weights to measure at.
    fn weights(&self) -> &[f32];

    /// The tensors that they are made of.
    fn layout(&self) -> &[Slot];

    /// The loss there.
    fn loss(&self) -> f64;

    /// The predictions there, if this is a classifier's loss.
    fn predictions(&self) -> Option<&Logits> {
        None
    }

    /// The loss at any `weights`.
    fn loss_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, Option<f64>>;

    /// The loss at a `share` of the way to a second model, if there is one.
    fn loss_on_path(&self, _share: f64) -> Option<Pending<'_, Option<f64>>> {
        None
    }

    /// The loss and its gradient.
    fn gradient_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, (Option<f64>, Vec<f32>)>;

    /// The Hessian, times `direction`.
    fn hessian_product_at<'a>(
        &'a self,
        weights: &'a [f32],
        direction: &'a [f32],
    ) -> Pending<'a, Vec<f32>>;
}
