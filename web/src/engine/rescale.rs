//! Trains the `rescale` lesson's network, and measures rescaled copies of it.

use burn::tensor::Device;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::measure::vector::{l2_norm, set_norm};
use flatlab_shared::measure::{Landscape, Rescaling, Settings, slice};
use flatlab_shared::metrics::Logits;
use flatlab_shared::network::Model;
use flatlab_shared::random::{Purpose, Stream};
use flatlab_shared::{Result, probe};

use super::mlp;
use super::training::{checked_model, sharpness, train};
use crate::lessons::points::Point;
use crate::lessons::rescale::{Measures, Picture, Scene};

const EPOCHS: u32 = 150;
const SWEPT: [f64; 11] = [0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0];

pub(super) struct Session {
    points: Vec<Point>,
    inputs: DeviceImages,
    model: Model,
    logits: Logits,
    settings: Settings,
    sweep: Vec<Measures>,
}

impl Session {
    pub(super) async fn new(scene: &Scene, device: &Device) -> Result<Self> {
        let points = scene.shape.points(120, scene.seed, 0);
        let inputs = mlp::on_device(&points, scene.shape.classes(), device);
        let mut trainer = mlp::trainer(&mlp::recipe(EPOCHS, scene.seed), &inputs)?;
        train(&mut trainer, EPOCHS);
        let (model, _) = checked_model(&trainer).await?;
        let logits = Evaluation::new(&model, &inputs).finish().await?;
        let settings = Settings { seed: scene.seed.into(), ..Settings::default() };
        let mut session = Self { points, inputs, model, logits, settings, sweep: Vec::new() };
        for alpha in SWEPT {
            let model = session.rescaled(alpha)?;
            let landscape = Landscape::new(&model, &session.inputs, &|_| {}).await?;
            let measures = session.measure(&landscape, alpha).await?;
            session.sweep.push(measures);
        }
        Ok(session)
    }

    fn rescaled(&self, alpha: f64) -> Result<Model> {
        Rescaling::PerLayer(alpha).apply(&self.model, self.settings.seed)
    }

    async fn measure(&self, landscape: &Landscape<'_>, alpha: f64) -> Result<Measures> {
        let probing = probe::Settings { seed: self.settings.seed, ..probe::Settings::default() };
        let pairs = landscape.logits().values().iter().zip(self.logits.values());
        Ok(Measures {
            alpha,
            absolute: sharpness("absolute", landscape, &self.settings).await?,
            normalized: sharpness("normalized", landscape, &self.settings).await?,
            r_flat: probe::survey(&landscape.logits().into(), &probing, None, &mut |_| {})?.r_flat,
            largest_logit_change: pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f32::max).into(),
        })
    }

    /// A random direction within one hidden layer's weights. Unlike a filter-normalised one, it
    /// does not grow with α, which is the point of the lesson.
    fn direction(&self, layer: usize) -> Vec<f32> {
        let mut matrices =
            self.model.architecture().layout().into_iter().filter(|it| it.shape.len() == 2);
        let range = matrices.nth(layer).expect("the MLP has that layer").range;
        let stream = Stream::new(self.settings.seed, Purpose::SliceDirection, layer as u64);
        let mut direction = vec![0.0; self.model.weights().len()];
        direction[range.clone()].copy_from_slice(&stream.normals(range.len()));
        set_norm(&mut direction, l2_norm(&self.model.weights()[range]));
        direction
    }

    pub(super) async fn picture(&self, alpha: f64) -> Result<Picture> {
        let model = self.rescaled(alpha)?;
        let landscape = Landscape::new(&model, &self.inputs, &|_| {}).await?;
        let directions = [0, 1].map(|layer| self.direction(layer));
        let surface = slice::along(&landscape, &directions, &self.settings, true).await?;
        Ok(Picture {
            points: self.points.clone(),
            decision_map: mlp::decision_map(&model, 56, mlp::BAND_NOISE, &self.inputs.device())
                .await?,
            offsets: surface.offsets,
            surface: surface.losses.iter().map(|it| it.unwrap_or(f64::INFINITY)).collect(),
            measures: self.measure(&landscape, alpha).await?,
            sweep: self.sweep.clone(),
        })
    }
}
