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
}
