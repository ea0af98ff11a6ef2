//! Trains the `boundary` lesson's network.

use burn::tensor::Device;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::metrics::{Logits, score};
use flatlab_shared::network::Model;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::training::Trainer;
use flatlab_shared::{Result, probe, require};

use super::mlp;
use super::training::{checked_model, train};
use crate::lessons::boundary::{EPOCHS, Picture, Scene};

const STRIDE: u32 = 3;

pub(super) struct Session {
    points: DeviceImages,
    trainer: Trainer,
    losses: Vec<[f64; 2]>,
}

impl Session {
    pub(super) async fn new(scene: &Scene, device: &Device) -> Result<Self> {
        let points = scene.points();
        require!(scene.has_two_classes(), "training needs points of two classes");
        let classes = points.iter().map(|it| it.class as usize + 1).max().unwrap_or(0);
        let points = mlp::on_device(&points, classes, device);
        let recipe = Recipe { lr: scene.lr, ..mlp::recipe(EPOCHS, scene.seed) };
        let trainer = mlp::trainer(&recipe, &points)?;
        let mut session = Self { points, trainer, losses: Vec::new() };
        session.record().await?;
        Ok(session)
    }

    fn epoch(&self) -> u32 {
        (self.trainer.steps() / self.trainer.steps_per_epoch()) as u32
    }

    async fn evaluate(&self) -> Result<(Model, Logits)> {
        let (model, _) = checked_model(&self.trainer).await?;
        let logits = Evaluation::new(&model, &self.points).finish().await?;
        Ok((model, logits))
    }

    async fn record(&mut self) -> Result<()> {
        let loss = score(&self.evaluate().await?.1, self.points.labels())?.nll;
        self.losses.push([self.epoch().into(), loss]);
        Ok(())
    }

    pub(super) async fn advance(&mut self) -> Result<()> {
        if self.epoch() < EPOCHS {
            train(&mut self.trainer, STRIDE);
            self.record().await?;
        }
        Ok(())
    }

    pub(super) async fn picture(&self, noise: f64) -> Result<Picture> {
        let (model, logits) = self.evaluate().await?;
        let settings = probe::Settings { noise, trials: 1, ..probe::Settings::default() };
        Ok(Picture {
            epoch: self.epoch(),
            decision_map: mlp::decision_map(&model, 72, noise, &self.points.device()).await?,
            accuracy: score(&logits, self.points.labels())?.accuracy,
            flip_rate: probe::survey(&(&logits).into(), &settings, None, &mut |_| {})?.flip_rate(),
            losses: self.losses.clone(),
        })
    }
}
