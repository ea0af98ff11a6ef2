//! Trains with FSFP, and works each step's probe out again in full, for the `fsfp` lesson.

use burn::tensor::Device;
use flatlab_shared::Result;
use flatlab_shared::data::order;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::metrics::{argmax, softmax};
use flatlab_shared::numbers::Numbers;
use flatlab_shared::probe::algorithm::{Noise, Probe, is_flipped};
use flatlab_shared::random::{Purpose, Stream};
use flatlab_shared::recipe::{Recipe, Schedule};
use flatlab_shared::training::Trainer;

use super::mlp;
use super::training::checked_model;
use crate::lessons::batch::{Picture, STEPS, Scene};
use crate::lessons::points::{Point, Shape};

const SHAPE: Shape = Shape::Clusters;
const ROWS: usize = 16;
const BATCHES: u32 = 12;

pub(super) struct Session {
    device: Device,
    points: Vec<Point>,
    recipe: Recipe,
    pub(super) trainer: Trainer,
}

impl Session {
    pub(super) fn new(scene: &Scene, device: &Device) -> Result<Self> {
        let points = SHAPE.points(ROWS * BATCHES as usize, scene.seed, 0);
        let recipe = Recipe {
            method: "fsfp".into(),
            batch_size: ROWS,
            lr: 0.02,
            schedule: Schedule::Constant,
            noise: scene.noise,
            lambda: scene.lambda,
            ..mlp::recipe(STEPS.div_ceil(BATCHES), scene.seed)
        };
        let trainer = mlp::trainer(&recipe, &mlp::on_device(&points, SHAPE.classes(), device))?;
        let mut session = Self { device: device.clone(), points, recipe, trainer };
        (0..scene.trained.min(STEPS)).for_each(|_| session.advance());
        Ok(session)
    }

    pub(super) fn advance(&mut self) {
        self.trainer.step();
    }

    pub(super) async fn picture(&self) -> Result<Picture> {
        let (Recipe { seed, noise, trials, lambda, .. }, classes) =
            (self.recipe.clone(), SHAPE.classes());
        let step = self.trainer.steps() as u32;
        let picks = order::epoch_picks(&self.recipe, (step / BATCHES) as usize, self.points.len());
        let picks = &picks[(step % BATCHES) as usize * ROWS..][..ROWS];
        let batch: Vec<Point> = picks.iter().map(|it| self.points[it.index]).collect();
        let (model, _) = checked_model(&self.trainer).await?;
        let inputs = mlp::on_device(&batch, classes, &self.device);
        let logits = Numbers::from(&Evaluation::new(&model, &inputs).finish().await?).rows(0..ROWS);

        let stream = Stream::new(seed, Purpose::ProbeNoise, step.into());
        let noise = Noise::Drawn { stream, scale: noise, trials };
        let probe = Probe::of(&logits, classes, noise);
        let push = Vec::from_iter(probe.gradient(&logits, noise).iter().map(|it| -lambda * it));
        let flipped = |sigma: &[f64]| {
            let rows = logits.chunks(classes).zip(sigma.chunks(classes));
            rows.map(|(row, sigma)| is_flipped(row, sigma, argmax(row))).collect()
        };
        let table = |values: &[f64]| values.chunks(classes).map(Vec::from).collect();
        let probabilities: Vec<_> = logits.chunks(classes).map(|it| softmax(it, 1.0)).collect();
        let errors = probabilities.iter().zip(&batch).flat_map(|(row, point)| {
            (0..).zip(row).map(|(class, p)| (p - f64::from(class == point.class)) / ROWS as f64)
        });
        let [penalty, cross_entropy] = [push.clone(), errors.collect()]
            .map(|values| values.iter().map(|it| it * it).sum::<f64>().sqrt());
        Ok(Picture {
            step,
            labels: inputs.labels().into(),
            logits: table(&logits),
            probabilities,
            flipped: noise
                .rows(0..trials * ROWS, classes)
                .chunks(logits.len())
                .map(flipped)
                .collect(),
            selected_trial: probe.selected_trial,
            worst_class: probe.worst_class,
            r_flat: probe.r_flat(),
            flips: probe.flips,
            correlations: probe.signed,
            push: table(&push),
            gradient_ratio: penalty / cross_entropy,
        })
    }
}
