//! Progress through measures.

use std::cell::RefCell;

use anyhow::Result;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::measure::{Landscape, Measure, Outcome, Settings};
use flatlab_shared::network::Model;
use pollster::block_on;

use crate::progress::Progress;

/// One progress bar over several measures of some images.
pub struct Meter<'a> {
    images: &'a DeviceImages,
    evaluations: usize,
    progress: RefCell<Progress>,
}

impl<'a> Meter<'a> {
    pub fn new(images: &'a DeviceImages, evaluations: usize) -> Self {
        let total = evaluations as u64 * images.labels().len() as u64;
        Self { images, evaluations, progress: Progress::new("evaluating", 0, total).into() }
    }

    /// Evaluates `model`, and hands its landscape, with any path to an `end`, to `work`.
    pub fn over<T>(
        &self,
        model: &Model,
        end: Option<&Model>,
        work: impl FnOnce(&Landscape<'_>) -> Result<T>,
    ) -> Result<T> {
        let advance = |images: usize| self.progress.borrow_mut().advance(images as u64);
        let landscape = block_on(Landscape::new(model, self.images, &advance))?;
        work(&end.into_iter().try_fold(landscape, Landscape::towards)?)
    }

    pub fn take(
        &self,
        landscape: &Landscape<'_>,
        measure: Measure,
        settings: &Settings,
    ) -> Result<Outcome> {
        let start = self.progress.borrow().done();
        self.progress.borrow_mut().set_label(measure.name());
        let outcome = block_on(measure.take(landscape, settings))?;
        let mut progress = self.progress.borrow_mut();
        let allowed = (measure.cost(settings) * self.images.labels().len()) as u64;
        let unused = allowed.saturating_sub(progress.done() - start);
        progress.shorten(unused);
        Ok(outcome)
    }
}

impl std::fmt::Display for Meter<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "this is the work of up to {} evaluations of {} images",
            self.evaluations,
            self.images.labels().len()
        )
    }
}
