//! The MLP on points in the plane.

use burn::tensor::Device;
use flatlab_shared::Result;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::network::{Architecture, MLP, Model};
use flatlab_shared::recipe::Recipe;
use flatlab_shared::training::Trainer;

use crate::lessons::points::{DecisionMap, Point};

/// Gives points that fill the square about the spread of standardised inputs.
pub(super) const INPUT_SCALE: f32 = 2.5;
/// Where the visitor has no say, ε is this: large enough for the band to show.
pub(super) const BAND_NOISE: f64 = 1.0;

pub(super) fn on_device(points: &[Point], classes: usize, device: &Device) -> DeviceImages {
    let inputs = points.iter().map(|it| (it.at.map(|it| INPUT_SCALE * it), it.class));
    DeviceImages::of_points(inputs, classes, device)
}

/// The paper's optimiser, with batches that suit a few hundred points.
pub(super) fn recipe(epochs: u32, seed: u32) -> Recipe {
    Recipe { epochs: epochs as usize, seed: seed.into(), batch_size: 60, ..Recipe::default() }
}

pub(super) fn trainer(recipe: &Recipe, points: &DeviceImages) -> Result<Trainer> {
    let architecture = Architecture::new(MLP, MLP.usual_width(), points.classes())?;
    Trainer::new(recipe, &Model::initial(architecture, recipe.seed), points.clone())
}

/// What `model` makes of the whole square, under noise of this size.
pub(super) async fn decision_map(
    model: &Model,
    side: usize,
    noise: f64,
    device: &Device,
) -> Result<DecisionMap> {
    let place = |node: usize| 2.0 * node as f32 / (side - 1) as f32 - 1.0;
    let node =
        |number: usize| Point { at: [place(number % side), -place(number / side)], class: 0 };
    let classes = model.architecture().classes;
    let grid = on_device(&(0..side * side).map(node).collect::<Vec<_>>(), classes, device);
    Ok(DecisionMap::new(&Evaluation::new(model, &grid).finish().await?, side, noise))
}
