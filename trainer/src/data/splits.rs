//! What every reader of images returns.

use flatlab_shared::data::Images;

use super::files::ImageFiles;

/// Both splits, as a reader found them.
#[derive(PartialEq)]
pub struct Splits {
    /// The training images.
    pub train: Images,
    /// The test images.
    pub test: Images,
    /// In the order of their labels.
    pub class_names: Vec<String>,
    /// Where the images came from, if each has a file.
    pub files: Option<ImageFiles>,
    /// Present if they came from NumPy's arrays.
    pub arrays: Option<Arrays>,
}

/// What was made of some arrays.
#[derive(PartialEq)]
pub struct Arrays {
    /// Which hold the images and which the labels.
    pub account: String,
    /// If not, some of the test images stand in for the training split.
    pub has_train: bool,
}
