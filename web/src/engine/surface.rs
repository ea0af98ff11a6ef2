//! Trains the `surface` lesson's two networks, and moves their weights over a plane.

use burn::tensor::Device;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::measure::{Landscape, Settings, slice};
use flatlab_shared::metrics::score;
use flatlab_shared::network::Model;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::{Result, probe};

use super::mlp;
use super::training::{checked_model, train};
use crate::lessons::points::Point;
use crate::lessons::surface::{METHODS, Minimum, NODES, Picture, REACH, Scene};

const EPOCHS: u32 = 200;

/// A trained network, with the plane through its weights.
struct Plane {
    model: Model,
    directions: [Vec<f32>; 2],
    losses: Vec<f32>,
}

pub(super) struct Session {
    points: Vec<Point>,
    train: DeviceImages,
    test: DeviceImages,
    planes: Vec<Plane>,
}

impl Session {
    pub(super) async fn new(scene: &Scene, device: &Device) -> Result<Self> {
        let [points, tested] =
            [(120, 0), (768, 1)].map(|(count, split)| scene.shape.points(count, scene.seed, split));
        let [inputs, test] =
            [&points, &tested].map(|it| mlp::on_device(it, scene.shape.classes(), device));
        let settings = Settings { points: NODES, span: REACH, ..Settings::default() };
        let mut planes = Vec::new();
        for method in METHODS.map(String::from) {
            let recipe = Recipe { method, rho: scene.rho, ..mlp::recipe(EPOCHS, scene.seed) };
            let mut trainer = mlp::trainer(&recipe, &inputs)?;
            train(&mut trainer, EPOCHS);
            let (model, _) = checked_model(&trainer).await?;
            let landscape = Landscape::new(&model, &inputs, &|_| {}).await?;
            let directions = [0, 1].map(|number| slice::direction(&landscape, recipe.seed, number));
            let found = slice::along(&landscape, &directions, &settings, true).await?;
            let losses =
                found.losses.iter().map(|it| it.map_or(f32::MAX, |it| it as f32)).collect();
            planes.push(Plane { model, directions, losses });
        }
        Ok(Self { points, train: inputs, test, planes })
    }

    pub(super) async fn picture(&self, [x, y]: [f64; 2]) -> Result<Picture> {
        let noise = mlp::BAND_NOISE;
        let probing = probe::Settings { noise, trials: 1, ..probe::Settings::default() };
        let mut minima = Vec::new();
        for Plane { model, directions: [across, up], losses } in &self.planes {
            let model = model.clone().moved(x as f32, across).moved(y as f32, up);
            let on_train = Evaluation::new(&model, &self.train).finish().await?;
            let on_test = Evaluation::new(&model, &self.test).finish().await?;
            minima.push(Minimum {
                losses: losses.clone(),
                decision_map: mlp::decision_map(&model, 48, noise, &self.test.device()).await?,
                loss: score(&on_train, self.train.labels())?.nll,
                test_accuracy: score(&on_test, self.test.labels())?.accuracy,
                flip_rate: probe::survey(&(&on_test).into(), &probing, None, &mut |_| {})?
                    .flip_rate(),
            });
        }
        Ok(Picture { points: self.points.clone(), minima })
    }
}
