//! Drives an evaluation to its end.

use anyhow::Result;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::metrics::Logits;
use flatlab_shared::network::Model;

use crate::progress::Progress;

/// `model`'s logits for `images`. `each_batch` gets every batch's size, and stops it by failing.
pub fn logits_with(
    model: &Model,
    images: &DeviceImages,
    mut each_batch: impl FnMut(u64) -> Result<()>,
) -> Result<Logits> {
    let mut evaluation = Evaluation::new(model, images);
    while let Some(size) = evaluation.step() {
        each_batch(size as u64)?;
    }
    Ok(pollster::block_on(evaluation.finish())?)
}

/// `model`'s logits for `images`, with a progress bar.
pub fn logits(model: &Model, images: &DeviceImages) -> Result<Logits> {
    let mut progress = Progress::new("evaluating", 0, images.labels().len() as u64);
    logits_with(model, images, |size| {
        progress.advance(size);
        Ok(())
    })
}
