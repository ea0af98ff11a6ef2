//! A model's logits over a whole split, in f32 and with the running statistics.

use std::ops::Range;

use burn::tensor::{Int, Tensor};
use flatlab_kernels::transfer::{download, upload};

use crate::Result;
use crate::data::{DeviceImages, order};
use crate::metrics::Logits;
use crate::network::{Graph, Masking, Model, Norm, Statistics};
use crate::recipe::Precision;

/// An evaluation under way. The caller drives it, and so can show progress or stop.
pub struct Evaluation<'a> {
    graph: Graph,
    weights: Tensor<1>,
    statistics: Statistics,
    images: &'a DeviceImages,
    queue: Tensor<2, Int>,
    batches: std::vec::IntoIter<Range<usize>>,
    logits: Vec<Tensor<2>>,
}

impl<'a> Evaluation<'a> {
    /// Copies `model` to the device that holds `images`.
    pub fn new(model: &Model, images: &'a DeviceImages) -> Self {
        Self::at(&model.weights, model, images)
    }

    /// With other `weights` in place of the model's own.
    pub(crate) fn at(weights: &[f32], model: &Model, images: &'a DeviceImages) -> Self {
        let (device, count) = (images.device(), images.labels().len());
        Self {
            weights: upload(weights, &device),
            graph: model.architecture.graph_at(images.side()),
            statistics: Statistics::of(model, &device),
            images,
            queue: images.queue(&order::in_order(count)),
            batches: order::batches(count, images.evaluation_batch()).into_iter(),
            logits: Vec::new(),
        }
    }

    /// Evaluates the next batch and returns its size, or `None` when all are done.
    pub fn step(&mut self) -> Option<usize> {
        let range = self.batches.next()?;
        let images = self.images.batch(&self.queue, range.clone());
        let norm = Norm::Running(&self.statistics);
        self.logits.push(self.graph.forward(
            &self.weights,
            norm,
            Masking::Free,
            Precision::F32,
            images,
        ));
        Some(range.len())
    }

    /// Evaluates any batches that remain, and reads all the logits back at once.
    pub async fn finish(mut self) -> Result<Logits> {
        while self.step().is_some() {}
        let logits = Tensor::cat(self.logits, 0);
        let [_, classes] = logits.dims();
        Logits::new(download(logits).await?, classes)
    }
}
