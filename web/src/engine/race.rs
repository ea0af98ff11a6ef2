//! Trains the `race` lesson's runs a leg at a time, and measures each as it goes.

use burn::tensor::Device;
use flatlab_kernels::image::{IMAGE_BYTES, SIDE};
use flatlab_results::page::Predictions;
use flatlab_shared::data::{DeviceImages, Images, LESSON_IMAGES, fashion, order};
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::measure::{self, Landscape};
use flatlab_shared::metrics::{argmax, calibration};
use flatlab_shared::network::{Architecture, MLP, Model};
use flatlab_shared::numbers::Numbers;
use flatlab_shared::probe::{self, Survey};
use flatlab_shared::recipe::Recipe;
use flatlab_shared::training::Trainer;
use flatlab_shared::{Error, Result};

use super::training::{checked_model, sharpness, train};
use super::{checkpoint, mlp};
use crate::lessons::points::Shape;
use crate::lessons::race::{
    Arrival, BATCH_SIZE, EpochMetrics, Fragile, Leg, METHODS, Picture, Run, Scene, Standing, WIDTH,
};

const SHARPNESS_DRAWS: usize = 10;
const FRAGILE_IMAGES: usize = 6;

/// The data, the network and the settings that all runs share.
struct Task {
    architecture: Architecture,
    recipe: Recipe,
    train: DeviceImages,
    test: DeviceImages,
    /// The training examples on which sharpness is measured.
    measured: DeviceImages,
    /// The test split, where it is images.
    images: Option<Images>,
    /// Epochs from one measurement to the next.
    stride: u32,
}

impl Task {
    fn of_points(shape: Shape, seed: u32, device: &Device) -> Result<Self> {
        let split = |count: usize, split: u64| {
            mlp::on_device(&shape.points(count, seed, split), shape.classes(), device)
        };
        Ok(Self {
            architecture: Architecture::new(MLP, MLP.usual_width(), shape.classes())?,
            recipe: mlp::recipe(200, seed),
            train: split(120, 0),
            test: split(768, 1),
            measured: split(120, 0),
            images: None,
            stride: 5,
        })
    }

    fn of_images(pngs: &[Vec<u8>], device: &Device) -> Result<Self> {
        let [train, test] = pngs else {
            return Err(Error::Invalid("a race on images needs their two PNG files".into()));
        };
        let [train, test] = [(train, LESSON_IMAGES[0]), (test, LESSON_IMAGES[1])]
            .map(|(png, count)| fashion::cut(png)?.balanced_subset(count));
        let (train, test) = (train?, test?);
        let place = |images: Images| DeviceImages::new(images, &fashion::NORMALISATION, device);
        Ok(Self {
            architecture: Architecture::new("resnet8".parse()?, WIDTH, train.classes())?,
            recipe: Recipe { epochs: 8, batch_size: BATCH_SIZE, ..Recipe::default() },
            measured: place(train.clone().balanced_subset(30)?),
            train: place(train),
            test: place(test.clone()),
            images: Some(test),
            stride: 1,
        })
    }

    /// Adds to the history of `run`. Only the first seed's runs are `shown` in pictures.
    async fn measure(&self, trainer: &Trainer, run: &mut Run, shown: bool) -> Result<()> {
        let (model, train_loss) = checked_model(trainer).await?;
        let recipe = Recipe { seed: run.seed, ..self.recipe.clone() };
        let [split, subset] = [&self.train, &self.measured].map(DeviceImages::labels);
        let labels = order::labels_as_trained(&recipe, split, subset, self.train.classes());
        let measured = self.measured.relabelled(labels.into_iter().flatten().collect());
        let landscape = Landscape::new(&model, &measured, &|_| {}).await?;
        let settings =
            measure::Settings { samples: SHARPNESS_DRAWS, seed: run.seed, ..Default::default() };
        let logits = Numbers::from(&Evaluation::new(&model, &self.test).finish().await?);
        let probing = probe::Settings { seed: run.seed, ..probe::Settings::default() };
        let survey = probe::survey(&logits, &probing, None, &mut |_| {})?;
        let calibration = calibration(&logits, self.test.labels(), 1.0)?;
        run.history.push(EpochMetrics {
            epoch: run.epoch() + self.stride,
            train_loss: train_loss.unwrap_or(f64::NAN),
            test_accuracy: calibration.scores.accuracy,
            test_nll: calibration.scores.nll,
            test_ece: calibration.scores.ece,
            flip_rate: survey.flip_rate(),
            r_flat: survey.r_flat,
            absolute_sharpness: sharpness("absolute", &landscape, &settings).await?,
        });
        run.reliability =
            calibration.reliability.iter().map(|it| [it.confidence, it.accuracy]).collect();
        if run.epoch() as usize >= self.recipe.epochs {
            run.predictions = Predictions::of(&logits, Some(self.test.labels()))?;
        }
        match &self.images {
            _ if !shown => {}
            Some(images) => run.fragile = fragile(images, &logits, &survey),
            None => {
                run.decision_map = Some(
                    mlp::decision_map(&model, 48, mlp::BAND_NOISE, &self.test.device()).await?,
                );
            }
        }
        run.correlations = survey.correlations;
        Ok(())
    }
}

fn fragile(images: &Images, logits: &Numbers<'_>, survey: &Survey) -> Vec<Fragile> {
    let image = |number: usize| {
        let (row, mut others) = (survey.rows[number], logits.rows(number..number + 1));
        others[row.prediction] = f64::NEG_INFINITY;
        Fragile {
            pixels: images.pixels()[number * IMAGE_BYTES..][..SIDE * SIDE].into(),
            classes: [row.prediction, argmax(others)],
            flip_probability: row.flip_probability,
        }
    };
    survey.most_fragile(FRAGILE_IMAGES).into_iter().map(image).collect()
}

/// What the runs of one race share.
pub(super) struct Course {
    task: Task,
    start: Picture,
}

impl Course {
    pub(super) fn new(scene: &Scene, pngs: &[Vec<u8>], device: &Device) -> Result<Self> {
        let Scene { shape, lr, lambda, rho, label_noise, seed, seeds } = *scene;
        let task = match shape {
            Some(shape) => Task::of_points(shape, seed, device)?,
            None => Task::of_images(pngs, device)?,
        };
        let first =
            Recipe { lr, lambda, rho, label_noise, seed: seed.into(), ..task.recipe.clone() };
        let of_seed = |seed| METHODS.map(|it| Run { method: it.into(), seed, ..Run::default() });
        let runs = (first.seed..first.seed + u64::from(seeds)).flat_map(of_seed).collect();
        let labels = order::noisy_labels(&first, task.train.labels(), task.train.classes());
        let mut points = shape.map(|it| it.points(labels.len(), seed, 0)).unwrap_or_default();
        points.iter_mut().zip(labels).for_each(|(point, label)| point.class = label);
        let start = Picture { epochs: first.epochs as u32, runs, points };
        Ok(Self { task: Task { recipe: first, ..task }, start })
    }

    /// Trains and measures one run for that many `strides`.
    pub(super) async fn run(&self, leg: &Leg, strides: u32) -> Result<Arrival> {
        let (task, epochs) = (&self.task, self.start.epochs);
        let mut run = leg.from.as_ref().map_or(&self.start.runs[leg.place], |it| &it.run).clone();
        let recipe = Recipe { method: run.method.clone(), seed: run.seed, ..task.recipe.clone() };
        let (architecture, images) = (task.architecture, task.train.clone());
        let mut trainer = match &leg.from {
            Some(from) => {
                let snapshot = checkpoint::decode(&from.checkpoint)?;
                Trainer::resume_as(architecture, &recipe, snapshot, images)?
            }
            None => Trainer::new(&recipe, &Model::initial(architecture, run.seed), images)?,
        };
        for _ in 0..strides {
            if run.is_over(epochs) {
                break;
            }
            train(&mut trainer, task.stride);
            match task.measure(&trainer, &mut run, leg.place < METHODS.len()).await {
                // The settings have been checked, so all that can be refused is numbers that blew up.
                Err(Error::Invalid(_)) => run.has_diverged = true,
                measured => measured?,
            }
        }
        let checkpoint = match run.is_over(epochs) {
            true => Vec::new(),
            false => checkpoint::encode(trainer.snapshot().await?)?,
        };
        Ok(Arrival { standing: Standing { run, checkpoint }, start: self.start.clone() })
    }
}
