//! The images that batches are gathered from.

/// Every image is this many pixels wide and high.
pub const SIDE: usize = 32;
/// Every image has a red, a green and a blue channel.
pub const CHANNELS: usize = 3;
/// The size of one image: its channels one after another, each row by row, as CIFAR stores them.
pub const IMAGE_BYTES: usize = CHANNELS * SIDE * SIDE;

/// One image as a step sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    /// Its place in the data set.
    pub index: usize,
    /// Where the crop's top left corner lies in the image: x, then y.
    pub corner: [i32; 2],
    /// Whether the crop is then mirrored left to right.
    pub mirrored: bool,
}
