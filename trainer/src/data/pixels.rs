//! From an array of images and one of labels, in any of their common layouts, to a split.

use anyhow::{Result, bail, ensure};
use flatlab_kernels::image::{CHANNELS, image_bytes};
use flatlab_shared::data::{MAX_IMAGES, MAX_PIXEL_BYTES};
use flatlab_shared::numbers::Numbers;
use rayon::prelude::*;

const SIDES: std::ops::RangeInclusive<u64> = 8..=1024;
const MAX_CLASSES: f64 = 100_000.0;
const ROWS_AT_ONCE: usize = 64;

/// Where an image's values lie.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub(super) side: usize,
    /// The steps to the next channel, and to the next pixel. Grey has no next channel.
    strides: [usize; 2],
}

impl Frame {
    /// That of an array of this `shape`. Sizes past the limits are refused before any is read.
    pub(super) fn of(shape: &[u64]) -> Result<Self> {
        let (count, height, width, strides) = match *shape {
            [count, height, width] | [count, height, width, 1] | [count, 1, height, width] => {
                (count, height, width, [0, 1])
            }
            [count, height, width, channels @ (3 | 4)] => (count, height, width, [1, channels]),
            [count, 3 | 4, height, width] => {
                (count, height, width, [height.saturating_mul(width), 1])
            }
            _ => bail!(
                "its shape is {shape:?}, but images are count × height × width × 3, count × 3 × height × width, or grey"
            ),
        };
        ensure!(
            height == width && SIDES.contains(&height),
            "its images have {height} × {width} pixels, but must be square, with {} to {} along a side",
            SIDES.start(),
            SIDES.end()
        );
        let most = MAX_IMAGES.min(MAX_PIXEL_BYTES / image_bytes(height as usize));
        ensure!(
            count <= most as u64,
            "its {count} images are past the limit of {most} in a split at that size"
        );
        Ok(Self { side: height as usize, strides: strides.map(|it| it as usize) })
    }
}

/// Each image's channels one after another, and whether its values ran from 0 to 1.
pub(super) fn bytes(array: &Numbers<'_>, frame: Frame) -> Result<(Vec<u8>, bool)> {
    let (count, area) = (array.shape()[0], frame.side.pow(2));
    let rows = array.row_count() / count;
    let image = |index: usize| array.rows(index * rows..(index + 1) * rows);
    let extremes = |index: usize| {
        // NaN counts as out of range.
        let values =
            image(index).into_iter().map(|it| if it.is_nan() { f64::NEG_INFINITY } else { it });
        values.fold([0.0; 2], |[least, most], value| [value.min(least), value.max(most)])
    };
    let wider = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let [least, most] = (0..count).into_par_iter().map(extremes).reduce(|| [0.0; 2], wider);
    ensure!(
        least >= 0.0 && most <= 255.0 && !(1.0 < most && most < 16.0),
        "its values run from {least} to {most}, but pixels run from 0 to 255, or from 0 to 1\n  \
         Save the images as they were before any normalisation."
    );
    let (scale, mut pixels) =
        (if most <= 1.0 { 255.0 } else { 1.0 }, vec![0; count * CHANNELS * area]);
    pixels.par_chunks_mut(CHANNELS * area).enumerate().for_each(|(index, planes)| {
        let values = image(index);
        for (channel, plane) in planes.chunks_mut(area).enumerate() {
            let own = values[channel * frame.strides[0]..].iter().step_by(frame.strides[1]);
            plane.iter_mut().zip(own).for_each(|(byte, value)| *byte = (value * scale + 0.5) as u8);
        }
    });
    Ok((pixels, most <= 1.0))
}

/// A class for each image, from whole numbers or from one-hot rows.
pub(super) fn classes(array: &Numbers<'_>) -> Result<Vec<u32>> {
    let columns = array.count() / array.shape()[0];
    ensure!(
        columns as f64 <= MAX_CLASSES,
        "it has {columns} labels for each image; the limit is {MAX_CLASSES} classes"
    );
    let class = |image: usize, row: &[f64]| {
        let is_one_hot = row.iter().filter(|&&it| it != 0.0).eq([&1.0]);
        match *row {
            [label] if label.fract() == 0.0 && (0.0..MAX_CLASSES).contains(&label) => {
                Ok(label as u32)
            }
            [label] => bail!(
                "image {image} has label {label}, but a class is a whole number from 0 to {}",
                MAX_CLASSES - 1.0
            ),
            _ if is_one_hot => Ok(row.iter().take_while(|&&it| it == 0.0).count() as u32),
            _ => bail!(
                "the {columns} labels of image {image} are not one-hot, and an image has one class"
            ),
        }
    };
    let mut found = Vec::new();
    for rows in array.stretches(ROWS_AT_ONCE) {
        for row in array.rows(rows).chunks(columns) {
            found.push(class(found.len(), row)?);
        }
    }
    Ok(found)
}
