//! A model's objective: its loss over some images, with the gradient and the Hessian's products.

use std::ops::Range;

use burn::tensor::activation::softmax;
use burn::tensor::{Int, Tensor, TensorData};
use flatlab_kernels::transfer::{download, upload};

use super::objective::{GRADIENT_COST, Objective, PRODUCT_COST, Pending};
use super::vector::{add_scaled, l2_norm};
use crate::Result;
use crate::data::{DeviceImages, order};
use crate::evaluation::Evaluation;
use crate::metrics::{Logits, Scores, score};
use crate::network::{
    ActivationMasks, BatchStatistics, Graph, Masking, Model, Norm, Slot, Statistics, Tracked,
};
use crate::recipe::Precision;
use crate::require;
use crate::step::one_hot;

/// A difference of gradients spans this share of the weights' norm each way: far above f32's
/// rounding, and far below where the product of several layers bends.
const DIFFERENCE: f64 = 1e-4;
/// Where layers differ widely in scale, that swamps the small ones. So the span shrinks until it
/// moves the logits of a few images by at most this share of their size.
const LOGIT_SHIFT: f64 = 1e-2;
const TRIAL_IMAGES: usize = 16;

/// A model's mean cross-entropy over some images, around its weights.
pub struct Landscape<'a> {
    pub(super) model: &'a Model,
    /// Where a path from it ends.
    end: Option<&'a Model>,
    graph: Graph,
    pub(super) images: &'a DeviceImages,
    statistics: Statistics,
    /// In training mode, the size of the batches that normalise themselves.
    training_batch: Option<usize>,
    queue: Tensor<2, Int>,
    labels: Tensor<2, Int>,
    progress: &'a dyn Fn(usize),
    logits: Logits,
    scores: Scores,
}

impl<'a> Landscape<'a> {
    /// Evaluates `model` once. From then on `progress` is told of work done, in images evaluated.
    pub async fn new(
        model: &'a Model,
        images: &'a DeviceImages,
        progress: &'a dyn Fn(usize),
    ) -> Result<Self> {
        let (classes, count) = (model.architecture.classes, images.labels().len());
        require!(
            classes == images.classes(),
            "the model has {classes} classes, but the data has {}",
            images.classes()
        );
        model.architecture.check_side(images.side())?;
        let logits = evaluate(Evaluation::new(model, images), progress).await?;
        require!(
            is_finite(&logits),
            "the model's logits overflow on these images: its weights have diverged"
        );
        let labels = images.labels().iter().map(|&label| label as i32).collect();
        Ok(Self {
            model,
            end: None,
            graph: model.architecture.graph_at(images.side()),
            images,
            statistics: Statistics::of(model, &images.device()),
            training_batch: None,
            queue: images.queue(&order::in_order(count)),
            labels: Tensor::from_data(TensorData::new(labels, [count, 1]), &images.device()),
            progress,
            scores: score(&logits, images.labels())?,
            logits,
        })
    }

    /// With a path to the model `end`, which must be the same network.
    pub fn towards(self, end: &'a Model) -> Result<Self> {
        let [own, other] = [self.model, end].map(Model::architecture);
        require!(
            own == other,
            "a path joins two models of one network, but these are a {own} with {} classes and a {other} with {}",
            own.classes,
            other.classes
        );
        Ok(Self { end: Some(end), ..self })
    }

    /// The landscape whose gradients and Hessian are those of training on batches of this size.
    pub(super) fn in_training(self, batch_size: usize) -> Self {
        Self { training_batch: Some(batch_size), ..self }
    }

    /// The model's own logits.
    pub fn logits(&self) -> &Logits {
        &self.logits
    }

    /// The model's own scores. Their NLL is the loss that every measure starts from.
    pub fn scores(&self) -> Scores {
        self.scores
    }

    pub(super) async fn logits_at(&self, weights: &[f32]) -> Result<Logits> {
        evaluate(Evaluation::at(weights, self.model, self.images), self.progress).await
    }

    /// `None` if it overflows.
    fn loss_of(&self, logits: &Logits) -> Result<Option<f64>> {
        Ok(is_finite(logits).then_some(score(logits, self.images.labels())?.nll))
    }

    /// The loss and its gradient.
    async fn gradient(&self, weights: &[f32]) -> Result<(Option<f64>, Vec<f32>)> {
        let weights = self.upload(weights);
        let (mut sum, mut logits) = (weights.zeros_like(), Vec::new());
        for rows in self.batches() {
            let pass = self.track(&weights, Masking::Free, rows.clone());
            logits.push(pass.logits());
            let grad_logits = softmax(pass.logits(), 1) - self.targets(rows.clone());
            sum = sum + pass.backward(grad_logits);
            (self.progress)(GRADIENT_COST * rows.len());
        }
        let logits = Logits::new(download(Tensor::cat(logits, 0)).await?, self.images.classes())?;
        Ok((self.loss_of(&logits)?, download(sum / self.scores.examples as f64).await?))
    }

    /// burn has no second derivatives, so this is a central difference of gradients, with two
    /// sources of error taken out: the activation masks are frozen, and the softmax is replaced by its tangent.
    async fn hessian_product(&self, weights: &[f32], direction: &[f32]) -> Result<Vec<f32>> {
        let step = self.step_along(weights, direction).await?;
        let ends = [step, -step].map(|step| self.upload(&add_scaled(weights, step, direction)));
        let centre = self.upload(weights);
        let mut sum = ends[0].zeros_like();
        for rows in self.batches() {
            let mut masks = ActivationMasks::default();
            let logits = self.forward(&centre, Masking::Record(&mut masks), rows.clone());
            let probabilities = softmax(logits.clone(), 1);
            let grad_logits = probabilities.clone() - self.targets(rows.clone());
            let [ahead, behind] = ends.each_ref().map(|weights| {
                let pass = self.track(weights, Masking::Frozen(&masks), rows.clone());
                let shift = pass.logits() - logits.clone();
                let mean = (probabilities.clone() * shift.clone()).sum_dim(1);
                pass.backward(probabilities.clone() * (shift - mean) + grad_logits.clone())
            });
            sum = sum + (ahead - behind);
            (self.progress)(PRODUCT_COST * rows.len());
        }
        let product = download(sum / (2.0 * step * self.scores.examples as f64)).await?;
        require!(product.iter().all(|it| it.is_finite()), "the model's Hessian overflows f32");
        Ok(product)
    }

    /// How far along `direction` a difference of gradients reaches.
    async fn step_along(&self, weights: &[f32], direction: &[f32]) -> Result<f64> {
        let rows = 0..self.scores.examples.min(TRIAL_IMAGES);
        let logits_at = async |weights: &[f32]| {
            download(self.forward(&self.upload(weights), Masking::Free, rows.clone())).await
        };
        let own = &if self.training_batch.is_none() && weights == self.weights() {
            self.logits.values()[..rows.len() * self.images.classes()].to_vec()
        } else {
            logits_at(weights).await?
        };
        let allowed = LOGIT_SHIFT * l2_norm(own).max((own.len() as f64).sqrt());
        let mut step = DIFFERENCE * l2_norm(weights).max(1.0) / l2_norm(direction);
        for _ in 0..20 {
            let logits = logits_at(&add_scaled(weights, step, direction)).await?;
            let shift = l2_norm(&add_scaled(&logits, -1.0, own));
            if shift <= allowed {
                break;
            }
            // The shift may grow far faster than the step, so one cut is at most thirtyfold.
            step *= (0.5 * allowed / shift).max(0.03);
        }
        Ok(step)
    }

    /// The norm of the gradient of one image's logit for `class`, at the model's weights.
    pub(super) async fn logit_sensitivity(&self, image: usize, class: usize) -> Result<f64> {
        let pass = self.track(&self.upload(self.weights()), Masking::Free, image..image + 1);
        let grad_logits: Vec<f32> =
            (0..self.images.classes()).map(|it| f32::from(it == class)).collect();
        Ok(l2_norm(&download(pass.backward(self.upload(&grad_logits).unsqueeze())).await?))
    }

    fn upload(&self, values: &[f32]) -> Tensor<1> {
        upload(values, &self.images.device())
    }

    fn batches(&self) -> Vec<Range<usize>> {
        order::batches(
            self.scores.examples,
            self.training_batch.unwrap_or(self.images.evaluation_batch()),
        )
    }

    /// `seen` takes the statistics of a batch in training mode.
    fn norm<'n>(&'n self, seen: &'n mut BatchStatistics) -> Norm<'n> {
        if self.training_batch.is_some() {
            Norm::Batch(seen)
        } else {
            Norm::Running(&self.statistics)
        }
    }

    fn targets(&self, rows: Range<usize>) -> Tensor<2> {
        one_hot(self.labels.clone().slice_dim(0, rows), self.images.classes())
    }

    fn forward(&self, weights: &Tensor<1>, masking: Masking<'_>, rows: Range<usize>) -> Tensor<2> {
        let (seen, images) = (&mut None, self.images.batch(&self.queue, rows));
        self.graph.forward(weights, self.norm(seen), masking, Precision::F32, images)
    }

    fn track(&self, weights: &Tensor<1>, masking: Masking<'_>, rows: Range<usize>) -> Tracked {
        let (seen, images) = (&mut None, self.images.batch(&self.queue, rows));
        self.graph.track(weights, self.norm(seen), masking, Precision::F32, images)
    }
}

impl Objective for Landscape<'_> {
    fn weights(&self) -> &[f32] {
        &self.model.weights
    }

    fn layout(&self) -> &[Slot] {
        &self.graph.parameters
    }

    fn loss(&self) -> f64 {
        self.scores.nll
    }

    fn predictions(&self) -> Option<&Logits> {
        Some(&self.logits)
    }

    fn loss_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, Option<f64>> {
        Box::pin(async { self.loss_of(&self.logits_at(weights).await?) })
    }

    fn loss_on_path(&self, share: f64) -> Option<Pending<'_, Option<f64>>> {
        let between = self.model.towards(self.end?, share);
        Some(Box::pin(async move {
            self.loss_of(&evaluate(Evaluation::new(&between, self.images), self.progress).await?)
        }))
    }

    fn gradient_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, (Option<f64>, Vec<f32>)> {
        Box::pin(self.gradient(weights))
    }

    fn hessian_product_at<'a>(
        &'a self,
        weights: &'a [f32],
        direction: &'a [f32],
    ) -> Pending<'a, Vec<f32>> {
        Box::pin(self.hessian_product(weights, direction))
    }
}

async fn evaluate(mut evaluation: Evaluation<'_>, progress: &dyn Fn(usize)) -> Result<Logits> {
    while let Some(size) = evaluation.step() {
        progress(size);
    }
    evaluation.finish().await
}

fn is_finite(logits: &Logits) -> bool {
    logits.values().iter().all(|logit| logit.is_finite())
}
