//! The embedded Fashion-MNIST subset; `assets/fashion/README.md` describes its sheets.

use anyhow::Result;
use flatlab_shared::data::{IMAGE_BYTES, Images, SIDE};
use image::{GrayImage, ImageFormat, imageops};

use super::Splits;

const TILE: u32 = 28;
const CLASSES: u32 = 10;

pub(super) fn read() -> Result<Splits> {
    Ok(Splits {
        train: cut(include_bytes!("../../assets/fashion/train.png"))?,
        test: cut(include_bytes!("../../assets/fashion/test.png"))?,
    })
}

/// Each tile gets a black border and three equal planes, so that it has a CIFAR image's shape.
fn cut(png: &[u8]) -> Result<Images> {
    let sheet = image::load_from_memory_with_format(png, ImageFormat::Png)?.into_luma8();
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
    Ok(Images::new(pixels, (0..count).map(|index| index % CLASSES).collect(), CLASSES as usize)?)
}
