//! The loss as a function of the weights: its value, its gradient and its Hessian's products.

use std::ops::Range;

use burn::tensor::activation::softmax;
use burn::tensor::{Int, Tensor, TensorData};
use flatlab_kernels::transfer::{download, upload};

use super::vector::{length, moved};
use crate::Result;
use crate::data::{DeviceImages, order};
use crate::evaluation::{BATCH_SIZE, Evaluation};
use crate::metrics::{Logits, Scores, score};
use crate::network::{
    BatchStatistics, Blueprint, Gates, Model, Norm, Pattern, Statistics, Tracked,
};
use crate::recipe::Precision;
use crate::require;
use crate::step::one_hot;

/// About how many evaluations a gradient costs, and a product with the Hessian.
pub(super) const GRADIENT_COST: usize = 3;
pub(super) const PRODUCT_COST: usize = 1 + 2 * GRADIENT_COST;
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
    pub(super) blueprint: Blueprint,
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
        let logits = evaluate(Evaluation::new(model, images), progress).await?;
        require!(
            is_finite(&logits),
            "the model's logits overflow on these images: its weights have diverged"
        );
        let labels = images.labels().iter().map(|&label| label as i32).collect();
        Ok(Self {
            model,
            blueprint: Blueprint::of(&model.architecture),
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

    pub(super) fn weights(&self) -> &'a [f32] {
        &self.model.weights
    }

    pub(super) async fn logits_at(&self, weights: &[f32]) -> Result<Logits> {
        evaluate(Evaluation::at(weights, self.model, self.images), self.progress).await
    }

    /// `None` if it overflows.
    pub(super) async fn loss_at(&self, weights: &[f32]) -> Result<Option<f64>> {
        self.loss_of(&self.logits_at(weights).await?)
    }

    fn loss_of(&self, logits: &Logits) -> Result<Option<f64>> {
        Ok(is_finite(logits).then_some(score(logits, self.images.labels())?.nll))
    }

    /// The loss and its gradient.
    pub(super) async fn gradient_at(&self, weights: &[f32]) -> Result<(Option<f64>, Vec<f32>)> {
        let weights = self.upload(weights);
        let (mut sum, mut logits) = (weights.zeros_like(), Vec::new());
        for rows in self.batches() {
            let pass = self.track(&weights, Gates::Free, rows.clone());
            logits.push(pass.logits());
            let slope = softmax(pass.logits(), 1) - self.targets(rows.clone());
            sum = sum + pass.backward(slope);
            (self.progress)(GRADIENT_COST * rows.len());
        }
        let logits = Logits::new(download(Tensor::cat(logits, 0)).await?, self.images.classes())?;
        Ok((self.loss_of(&logits)?, download(sum / self.scores.examples as f64).await?))
    }

    /// The Hessian at the model's weights, times `direction`.
    ///
    /// burn has no second derivatives, so this is a central difference of gradients, with two
    /// sources of error taken out: the gates are frozen, and the softmax is replaced by its tangent.
    pub(super) async fn hessian_times(&self, direction: &[f32]) -> Result<Vec<f32>> {
        let step = self.step_along(direction).await?;
        let ends = [step, -step].map(|step| self.upload(&moved(self.weights(), step, direction)));
        let centre = self.upload(self.weights());
        let mut sum = ends[0].zeros_like();
        for rows in self.batches() {
            let mut pattern = Pattern::default();
            let logits = self.blueprint.forward(
                &centre,
                self.norm(&mut None),
                Gates::Recorded(&mut pattern),
                Precision::F32,
                self.images.batch(&self.queue, rows.clone()),
            );
            let chances = softmax(logits.clone(), 1);
            let slope = chances.clone() - self.targets(rows.clone());
            let [ahead, behind] = ends.each_ref().map(|weights| {
                let pass = self.track(weights, Gates::Frozen(&pattern, 0), rows.clone());
                let shift = pass.logits() - logits.clone();
                let mean = (chances.clone() * shift.clone()).sum_dim(1);
                pass.backward(chances.clone() * (shift - mean) + slope.clone())
            });
            sum = sum + (ahead - behind);
            (self.progress)(PRODUCT_COST * rows.len());
        }
        let product = download(sum / (2.0 * step * self.scores.examples as f64)).await?;
        require!(product.iter().all(|it| it.is_finite()), "the model's Hessian overflows f32");
        Ok(product)
    }

    /// How far along `direction` a difference of gradients reaches.
    async fn step_along(&self, direction: &[f32]) -> Result<f64> {
        let rows = 0..self.scores.examples.min(TRIAL_IMAGES);
        let logits_at = async |weights: &[f32]| {
            download(self.track(&self.upload(weights), Gates::Free, rows.clone()).logits()).await
        };
        let own = &match self.training_batch {
            Some(_) => logits_at(self.weights()).await?,
            None => self.logits.values()[..rows.len() * self.images.classes()].to_vec(),
        };
        let allowed = LOGIT_SHIFT * length(own).max((own.len() as f64).sqrt());
        let mut step = DIFFERENCE * length(self.weights()).max(1.0) / length(direction);
        for _ in 0..20 {
            let logits = logits_at(&moved(self.weights(), step, direction)).await?;
            let shift = length(&moved(&logits, -1.0, own));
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
        let pass = self.track(&self.upload(self.weights()), Gates::Free, image..image + 1);
        let slope: Vec<f32> = (0..self.images.classes()).map(|it| f32::from(it == class)).collect();
        Ok(length(&download(pass.backward(self.upload(&slope).unsqueeze())).await?))
    }

    fn upload(&self, values: &[f32]) -> Tensor<1> {
        upload(values, &self.images.device())
    }

    fn batches(&self) -> Vec<Range<usize>> {
        order::batches(self.scores.examples, self.training_batch.unwrap_or(BATCH_SIZE))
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

    fn track(&self, weights: &Tensor<1>, gates: Gates<'_>, rows: Range<usize>) -> Tracked {
        let (seen, images) = (&mut None, self.images.batch(&self.queue, rows));
        self.blueprint.track(weights, self.norm(seen), gates, Precision::F32, images)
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
