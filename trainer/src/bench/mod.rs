//! Times training steps: flatlab's, and PyTorch's beside them.

mod plan;
mod profile;
mod pytorch;

pub(crate) use plan::synthetic_images;
pub use plan::{Plan, Timing};
pub use profile::{KernelProfile, Profile};
