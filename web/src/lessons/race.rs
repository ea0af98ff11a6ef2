//! SGD, FSFP and SAM from the same seeds.

use flatlab_results::page::Predictions;
use flatlab_results::runs::{self, Results, Seed, Status};
use serde::{Deserialize, Serialize};

use super::points::{DecisionMap, Point, Shape};

/// Who races.
pub const METHODS: [&str; 3] = ["sgd", "fsfp", "sam"];
/// The ResNet's width, on images.
pub const WIDTH: usize = 8;
/// Its batch size.
pub const BATCH_SIZE: usize = 25;

/// The settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// Points for an MLP or, if `None`, Fashion-MNIST images for a ResNet-8.
    pub shape: Option<Shape>,
    /// The first epoch's learning rate.
    pub lr: f64,
    /// FSFP's λ.
    pub lambda: f64,
    /// SAM's ρ.
    pub rho: f64,
    /// The fraction of training labels that are wrong.
    pub label_noise: f64,
    /// The first seed, which also fixes the points.
    pub seed: u32,
    /// How many seeds each method gets.
    pub seeds: u32,
}

/// One run's next stretch of training: as many strides as the request's frame. It holds all that the
/// run needs, so any worker can take it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    /// The race.
    pub race: Scene,
    /// The run's place among [`Picture::runs`].
    pub place: usize,
    /// Where it stands, unless it has yet to start.
    #[serde(default)]
    pub from: Option<Standing>,
}

/// How far a run has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// What it has shown.
    pub run: Run,
    /// Its trainer's state, which only the engine reads. A run that is over has none.
    pub checkpoint: Vec<u8>,
}

/// The end of a [`Leg`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arrival {
    /// Where the run now stands.
    pub standing: Standing,
    /// The race before any training.
    pub start: Picture,
}

/// One run's figures after an epoch. All but the training loss are of the test split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "these are named as in a run folder")]
pub struct EpochMetrics {
    pub epoch: u32,
    pub train_loss: f64,
    pub test_accuracy: f64,
    pub test_nll: f64,
    pub test_ece: f64,
    pub flip_rate: f64,
    pub r_flat: f64,
    /// On training examples.
    pub absolute_sharpness: f64,
}

/// A test image whose prediction is likely to flip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragile {
    /// Its grey values, row by row.
    pub pixels: Vec<u8>,
    /// The top class and the runner-up.
    pub classes: [usize; 2],
    /// Its exact flip probability.
    pub flip_probability: f64,
}

/// One method on one seed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// One of [`METHODS`].
    pub method: String,
    /// Its seed.
    pub seed: u64,
    /// Its figures so far.
    pub history: Vec<EpochMetrics>,
    /// Whether it has blown up, and stopped.
    pub has_diverged: bool,
    /// The latest correlation of each class.
    pub correlations: Vec<f64>,
    /// The latest confidence and accuracy of each calibration bin.
    pub reliability: Vec<[f64; 2]>,
    /// Once it has finished: what a result page keeps of its test logits.
    pub predictions: Predictions,
    /// On points, and for the first seed alone: the latest predictions everywhere.
    pub decision_map: Option<DecisionMap>,
    /// On images, and for the first seed alone: the most fragile of them.
    pub fragile: Vec<Fragile>,
}

/// The race so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// How long each run trains.
    pub epochs: u32,
    /// Seed by seed, and within a seed in the order of [`METHODS`].
    pub runs: Vec<Run>,
    /// The training points, with the labels that the first seed sees.
    pub points: Vec<Point>,
}

/// The result of a race that is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// One for each method that is held against SGD.
    pub sentences: Vec<String>,
    /// Each method's name, its mean test accuracy, and that of each seed.
    pub rows: Vec<[String; 3]>,
}

impl Run {
    /// The epochs behind it.
    pub fn epoch(&self) -> u32 {
        self.history.last().map_or(0, |it| it.epoch)
    }

    /// Whether it has diverged, or trained for all those `epochs`.
    pub fn is_over(&self, epochs: u32) -> bool {
        self.has_diverged || self.epoch() >= epochs
    }
}

impl Picture {
    /// Whether every run has finished or diverged.
    pub fn is_over(&self) -> bool {
        self.runs.iter().all(|run| run.is_over(self.epochs))
    }

    /// Each run's last epoch, as a study would report it.
    pub fn results(&self) -> Results {
        let named = |metrics: EpochMetrics| {
            [
                ("test_accuracy", metrics.test_accuracy),
                ("test_nll", metrics.test_nll),
                ("test_ece", metrics.test_ece),
                ("test_flip_rate", metrics.flip_rate),
                ("test_r_flat", metrics.r_flat),
                ("absolute_sharpness", metrics.absolute_sharpness),
            ]
            .map(|(name, value)| (name.to_owned(), value))
        };
        let run = |run: &Run| runs::Run {
            method: run.method.clone(),
            family: run.method.clone(),
            seed: Some(Seed::Number(run.seed)),
            status: match run.has_diverged {
                true => Status::Diverged,
                false if run.epoch() < self.epochs => Status::Unfinished,
                false => Status::Finished,
            },
            metrics: run
                .history
                .last()
                .into_iter()
                .flat_map(|&it| named(it))
                .filter(|it| it.1.is_finite())
                .collect(),
            ..runs::Run::default()
        };
        Results {
            metrics: named(EpochMetrics::default()).map(|it| it.0).into(),
            runs: self.runs.iter().map(run).collect(),
            ..Results::default()
        }
    }
}
