//! Cuts up the Fashion-MNIST sprite sheets, which `trainer/assets/fashion/README.md` describes.

use flatlab_kernels::image::{IMAGE_BYTES, SIDE};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{GrayImage, ImageError, ImageFormat, imageops};

use super::images::Images;
use super::normalisation::Normalisation;
use crate::{Error, Result};

const TILE: u32 = 28;
const CLASSES: u32 = 10;

/// That of the whole training sheet, of which the site has only the top.
pub const NORMALISATION: Normalisation =
    Normalisation { mean: [0.2193122683057598; 3], std: [0.3330234647092593; 3] };

fn decode(png: &[u8]) -> Result<GrayImage> {
    Ok(image::load_from_memory_with_format(png, ImageFormat::Png).map_err(damaged)?.into_luma8())
}

fn damaged(cause: ImageError) -> Error {
    Error::Invalid(format!("a sheet of images is damaged: {cause}"))
}

/// A sheet of just enough rows for the first `count` images.
pub fn top(png: &[u8], count: usize) -> Result<Vec<u8>> {
    let (sheet, rows) = (decode(png)?, (count as u32).div_ceil(CLASSES));
    let (top, mut bytes) = (imageops::crop_imm(&sheet, 0, 0, sheet.width(), rows * TILE), vec![]);
    let encoder =
        PngEncoder::new_with_quality(&mut bytes, CompressionType::Best, FilterType::Adaptive);
    top.to_image().write_with_encoder(encoder).map_err(damaged)?;
    Ok(bytes)
}

/// Each tile gets a black border and three equal channels, so that it has a CIFAR image's shape.
pub fn cut(png: &[u8]) -> Result<Images> {
    let sheet = decode(png)?;
    let count = sheet.height() / TILE * CLASSES;
    let border = i64::from(SIDE as u32 - TILE) / 2;
    let mut pixels = Vec::with_capacity(count as usize * IMAGE_BYTES);
    for index in 0..count {
        let tile =
            imageops::crop_imm(&sheet, index % CLASSES * TILE, index / CLASSES * TILE, TILE, TILE);
        let mut channel = GrayImage::new(SIDE as u32, SIDE as u32);
        imageops::replace(&mut channel, &*tile, border, border);
        pixels.extend(channel.repeat(3));
    }
    Images::new(pixels, (0..count).map(|index| index % CLASSES).collect(), CLASSES as usize)
}
