//! Cuts up the Fashion-MNIST sheets, which `trainer/assets/fashion/README.md` describes.

use image::{GrayImage, ImageFormat, imageops};

use super::{IMAGE_BYTES, Images, SIDE};
use crate::{Error, Result};

const TILE: u32 = 28;
const CLASSES: u32 = 10;

/// Each tile gets a black border and three equal planes, so that it has a CIFAR image's shape.
pub fn cut(png: &[u8]) -> Result<Images> {
    let sheet = image::load_from_memory_with_format(png, ImageFormat::Png);
    let sheet = sheet
        .map_err(|cause| Error::Invalid(format!("a sheet of images is damaged: {cause}")))?
        .into_luma8();
    let count = sheet.height() / TILE * CLASSES;
    let border = i64::from(SIDE as u32 - TILE) / 2;
    let mut pixels = Vec::with_capacity(count as usize * IMAGE_BYTES);
    for index in 0..count {
        let tile =
            imageops::crop_imm(&sheet, index % CLASSES * TILE, index / CLASSES * TILE, TILE, TILE);
        let mut plane = GrayImage::new(SIDE as u32, SIDE as u32);
        imageops::replace(&mut plane, &*tile, border, border);
        pixels.extend(plane.repeat(3));
    }
    Images::new(pixels, (0..count).map(|index| index % CLASSES).collect(), CLASSES as usize)
}
