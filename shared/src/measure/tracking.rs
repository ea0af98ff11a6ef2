//! The top Hessian eigenvalue along a run, of the loss that its steps descend.

use burn::tensor::Device;
use rand::seq::SliceRandom;

use super::lanczos::{Extremes, lanczos};
use super::landscape::Landscape;
use super::objective::{Objective, PRODUCT_COST};
use super::outcome::{EDGE, RESIDUAL, TOP_EIGENVALUE};
use crate::Result;
use crate::data::{DeviceImages, Images, Normalisation, order};
use crate::network::Model;
use crate::random::{Purpose, Stream};
use crate::recipe::Recipe;
use crate::require;

const MAX_ITERATIONS: usize = 30;
/// The residual at which the estimate will do, as a share of it.
const TOLERANCE: f64 = 0.01;

/// A fixed sample of a run's training examples, with the labels that the run gives them.
///
/// It reads copies of the weights and keeps nothing between epochs. So it cannot change a run, and
/// a resumed run finds what the unbroken one would.
pub struct Tracker {
    recipe: Recipe,
    images: DeviceImages,
}

impl Tracker {
    /// Draws at most `count` of the `train` split.
    pub fn new(
        recipe: &Recipe,
        train: &Images,
        count: usize,
        normalisation: &Normalisation,
        device: &Device,
    ) -> Result<Self> {
        let labels = order::noisy_labels(recipe, train.labels(), train.classes());
        let mut sample: Vec<usize> = (0..labels.len()).collect();
        sample.shuffle(&mut Stream::new(recipe.seed, Purpose::CurvatureSample, 0).rng());
        sample.retain(|&it| Some(it) != recipe.leave_out);
        sample.truncate(count);
        require!(sample.len() >= 2, "tracking the curvature needs two training examples or more");
        let labels = sample.iter().map(|&it| labels[it]).collect();
        let images = train.select(&sample).relabelled(labels, train.classes())?;
        Ok(Self {
            recipe: recipe.clone(),
            images: DeviceImages::new(images, normalisation, device),
        })
    }

    /// How many examples it has.
    pub fn examples(&self) -> usize {
        self.images.labels().len()
    }

    /// The most work in one [`take`](Self::take) on so many `examples`, in images evaluated.
    pub fn cost(examples: usize) -> usize {
        (1 + MAX_ITERATIONS * PRODUCT_COST) * examples
    }

    /// The figures of `model` at the end of `epoch`, by name. Once `is_stopped`, they come early
    /// and are rough.
    pub async fn take(
        &self,
        model: &Model,
        epoch: usize,
        is_stopped: &dyn Fn() -> bool,
    ) -> Result<[(&'static str, f64); 3]> {
        let landscape = Landscape::new(model, &self.images, &|_| {}).await?;
        let landscape = landscape.in_training(self.recipe.batch_size);
        let start =
            Stream::new(self.recipe.seed, Purpose::LanczosStart, 0).normals(model.weights.len());
        let should_stop = |Extremes { top, iterations, .. }: &Extremes| {
            top.residual <= TOLERANCE * top.value || *iterations == MAX_ITERATIONS || is_stopped()
        };
        let product =
            async |vector: &[f32]| landscape.hessian_product_at(&model.weights, vector).await;
        let top = lanczos(start, product, should_stop).await?.top;
        let edge = self.recipe.edge_of_stability(epoch);
        Ok([(TOP_EIGENVALUE, top.value), (RESIDUAL, top.residual), (EDGE, edge)])
    }
}
