//! A trainer's whole state on the host: what a checkpoint stores.

use std::collections::BTreeMap;

use crate::Result;
use crate::network::{Model, StateDict, Structure};
use crate::step::tally::TRAIN_LOSS;

/// The names below are stored in checkpoints.
pub(super) const TALLY_PREFIX: &str = "tally.";
pub(super) const LOSS_SCALE: &str = "loss_scale";

/// Twenty halvings below where the loss scale starts.
const HOPELESS_SCALE: f64 = 1.0 / 1024.0;

/// With the recipe and the data, all that is needed to carry on exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The steps taken since training began.
    pub steps: u64,
    /// The model, under torchvision's names.
    pub model: StateDict,
    /// Where its structure departs from the usual one for those tensors.
    pub structure: Structure,
    /// Everything else: the optimiser's and the method's buffers, the loss scale, and the sums of the epoch under way.
    pub state: StateDict,
}

impl Snapshot {
    /// The network as it stands.
    pub fn to_model(&self) -> Result<Model> {
        Model::from_state_dict(self.model.clone())?.with(self.structure)
    }

    /// Whether some value is not finite. Mixed precision skips the steps that would make it so, and
    /// has diverged when no step of the epoch had a finite loss, or shrinking the scale did not help.
    pub fn has_diverged(&self) -> bool {
        let mut values = self.model.values().chain(self.state.values()).flat_map(|it| &it.values);
        let figures = self.figures();
        values.any(|value| !value.is_finite())
            || (self.steps > 0 && !figures.contains_key(TRAIN_LOSS))
            || figures.get(LOSS_SCALE).is_some_and(|&scale| scale < HOPELESS_SCALE)
    }

    /// The figures of the latest epoch, as far as it has got: `train_loss`, `train_accuracy`, the
    /// method's diagnostics and, in mixed precision, `loss_scale` and `skipped_steps`.
    ///
    /// A figure with nothing to average is left out.
    pub fn figures(&self) -> BTreeMap<String, f64> {
        let mut figures = BTreeMap::new();
        for (name, array) in &self.state {
            match (name.strip_prefix(TALLY_PREFIX), array.values.as_slice()) {
                (Some(name), &[numerator, denominator]) if denominator > 0.0 => {
                    figures.insert(name.into(), f64::from(numerator) / f64::from(denominator));
                }
                (None, &[scale, _, skipped]) if name == LOSS_SCALE => {
                    figures.insert(LOSS_SCALE.into(), f64::from(scale));
                    figures.insert("skipped_steps".into(), f64::from(skipped));
                }
                _ => {}
            }
        }
        figures
    }
}
