//! The images that batches are gathered from.

/// The pixels along a side of CIFAR's images, and of others unless a size is chosen.
pub const SIDE: usize = 32;
/// Every image has a red, a green and a blue channel.
pub const CHANNELS: usize = 3;
/// The size of one of CIFAR's images.
pub const IMAGE_BYTES: usize = image_bytes(SIDE);

/// The size of one square image: its channels one after another, each row by row.
pub const fn image_bytes(side: usize) -> usize {
    CHANNELS * side * side
}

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
