//! Optimisers. A method decides a step's gradient, and an optimiser the update.

mod adamw;
mod definition;
mod sgd;

pub use adamw::ADAMW;
pub use definition::{Optimiser, Update};
pub use sgd::{NESTEROV, SGD};

use crate::recipe::OptimiserName;

impl From<OptimiserName> for Optimiser {
    fn from(name: OptimiserName) -> Self {
        match name {
            OptimiserName::Sgd => SGD,
            OptimiserName::Nesterov => NESTEROV,
            OptimiserName::AdamW => ADAMW,
        }
    }
}
