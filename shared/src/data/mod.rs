//! Labelled images, and the order in which training meets them.

#[cfg(feature = "tensor")]
#[doc(hidden)]
pub mod fashion;
mod images;
mod normalisation;
pub(crate) mod order;
#[cfg(feature = "tensor")]
mod resident;

pub use images::Images;
pub use normalisation::Normalisation;
#[cfg(feature = "tensor")]
pub use resident::DeviceImages;

/// Every image is this many pixels wide and high.
pub const SIDE: usize = 32;
/// Every image has a red, a green and a blue plane.
pub(crate) const CHANNELS: usize = 3;
/// The size of one image: its planes one after another, each row by row, as CIFAR stores them.
pub const IMAGE_BYTES: usize = CHANNELS * SIDE * SIDE;
/// The most images in one split. Kernels address its bytes with 32 bits.
pub const MAX_IMAGES: usize = 500_000;
