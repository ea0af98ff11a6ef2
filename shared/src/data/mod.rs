//! Labelled images, and the order in which training meets them.

#[cfg(feature = "tensor")]
pub mod fashion;
mod images;
mod normalisation;
pub mod order;
#[cfg(feature = "tensor")]
mod resident;

pub use flatlab_kernels::image::SIDE;
pub use images::{Images, MAX_IMAGES, MAX_PIXEL_BYTES};
pub use normalisation::Normalisation;
#[cfg(feature = "tensor")]
pub use resident::{DeviceImages, evaluation_batch};

/// The Fashion-MNIST images that the lessons use: for training, and for testing.
pub const LESSON_IMAGES: [usize; 2] = [400, 200];
