//! What every reader of images returns.

use flatlab_shared::data::Images;

/// Both splits, as a reader found them.
#[derive(PartialEq)]
pub struct Splits {
    /// The training images.
    pub train: Images,
    /// The test images.
    pub test: Images,
}
