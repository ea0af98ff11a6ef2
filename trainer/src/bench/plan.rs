//! Times flatlab's training steps.

use std::time::Instant;

use anyhow::Result;
use flatlab_kernels::device::Kind;
use flatlab_kernels::image::{IMAGE_BYTES, SIDE};
use flatlab_kernels::launches::{Watch, watch};
use flatlab_shared::data::{DeviceImages, Images, Normalisation};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Model};
use flatlab_shared::recipe::{Precision, Recipe};
use flatlab_shared::statistics::median;
use flatlab_shared::training::Trainer;
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use crate::device::{Compute, Workload};
use crate::progress::Progress;

/// The synthetic data holds about this many images, so that few steps begin an epoch.
const IMAGES: usize = 4096;

/// What to time.
pub struct Plan {
    /// The network.
    pub architecture: Architecture,
    /// The pixels along a side of its inputs.
    pub side: usize,
    /// The methods, which take turns.
    pub methods: Vec<Method>,
    /// Examples per step.
    pub batch_size: usize,
    /// Timed steps for each method.
    pub steps: usize,
    /// The arithmetic.
    pub precision: Precision,
    /// Fixes the weights and the made-up images.
    pub seed: u64,
}

/// One method's speed.
#[derive(Serialize)]
pub struct Timing {
    /// Its name.
    pub method: &'static str,
    /// From the median step.
    pub images_per_second: f64,
    /// The median over the rounds of this method's time over SGD's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_relative_to_sgd: Option<f64>,
    /// The kernels that a step launches, except on the CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches_per_step: Option<f64>,
    /// PyTorch's speed, if it was timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pytorch_images_per_second: Option<f64>,
    /// flatlab's speed over that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speed_relative_to_pytorch: Option<f64>,
}

/// Random pixels and labels: a step's cost does not depend on them.
pub(crate) fn synthetic_images(count: usize, classes: usize, seed: u64) -> Result<Images> {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut pixels = vec![0u8; count * IMAGE_BYTES];
    rng.fill(&mut pixels[..]);
    Ok(Images::new(
        pixels,
        (0..count).map(|_| rng.random_range(0..classes as u32)).collect(),
        classes,
    )?)
}

impl Plan {
    /// Times the very step that `train` takes. Methods take turns, so that drift hits all alike.
    pub fn time(&self, compute: &Compute) -> Result<Vec<Timing>> {
        self.ready_kernel(compute)?;
        let mut trainers = self.trainers(compute)?;
        // A GPU is timed over several steps at once, to keep its queue as full as in training.
        let burst = if compute.listing.kind == Kind::Gpu { self.steps.min(10) } else { 1 };
        let rounds = self.steps.div_ceil(burst);
        let run = |trainer: &mut Trainer| -> Result<f64> {
            let start = Instant::now();
            (0..burst).for_each(|_| trainer.step());
            compute.device.sync()?;
            Ok(start.elapsed().as_secs_f64() / burst as f64)
        };
        // A GPU compiles its kernels in the first round, and settles its memory in the second.
        let warm_up = if compute.listing.kind == Kind::Cpu { 1 } else { 2 };
        let count = trainers.len();
        let mut progress = Progress::new("timing flatlab", 0, ((warm_up + rounds) * count) as u64);
        let (mut seconds, mut launches) = (vec![Vec::new(); count], vec![0; count]);
        for round in 0..warm_up + rounds {
            for index in (0..count).map(|turn| (turn + round) % count) {
                let (time, launched) = watch(Watch::Run, || run(&mut trainers[index]));
                let time = time?;
                if round >= warm_up {
                    seconds[index].push(time);
                    launches[index] += launched.len();
                }
                progress.advance(1);
            }
        }
        // Kernels that fail are skipped, which is quick, and only a read reports them.
        trainers.iter().try_for_each(|it| pollster::block_on(it.snapshot()).map(drop))?;
        let sgd = self.methods.iter().position(|method| method.name() == "sgd");
        let timing = |index: usize| Timing {
            method: self.methods[index].name(),
            images_per_second: self.batch_size as f64 / median(seconds[index].clone()),
            cost_relative_to_sgd: sgd.map(|sgd| {
                median(
                    seconds[index].iter().zip(&seconds[sgd]).map(|(own, sgd)| own / sgd).collect(),
                )
            }),
            launches_per_step: (compute.listing.kind != Kind::Cpu)
                .then(|| launches[index] as f64 / (rounds * burst) as f64),
            pytorch_images_per_second: None,
            speed_relative_to_pytorch: None,
        };
        Ok((0..count).map(timing).collect())
    }

    /// `method`'s usual recipe, at this plan's size.
    pub fn recipe(&self, method: Method) -> Result<Recipe> {
        let mut recipe = method.recipe(self.architecture.classes);
        (recipe.seed, recipe.batch_size, recipe.precision) =
            (self.seed, self.batch_size, self.precision);
        recipe.check()?;
        Ok(recipe)
    }

    /// Refuses a plan that makes no sense, or that the device cannot hold.
    pub fn check(&self, compute: &Compute) -> Result<()> {
        self.methods.iter().try_for_each(|&method| self.recipe(method).map(drop))?;
        let Self { architecture, side, batch_size, precision, .. } = *self;
        let data_bytes = (self.images() * IMAGE_BYTES) as u64;
        compute.check_fits(&Workload { architecture, side, batch_size, precision, data_bytes })
    }

    /// Chooses and checks the convolution kernel, as `train` would, and returns its name.
    pub fn ready_kernel(&self, compute: &Compute) -> Result<String> {
        compute.kernels.ready(&self.architecture, self.side, self.batch_size, self.precision, None)
    }

    /// Whole batches, and at least two, so that some step begins no epoch.
    fn images(&self) -> usize {
        IMAGES.div_ceil(self.batch_size).max(2) * self.batch_size
    }

    pub(super) fn trainers(&self, compute: &Compute) -> Result<Vec<Trainer>> {
        let classes = self.architecture.classes;
        let images = synthetic_images(self.images(), classes, self.seed)?;
        let normalisation = Normalisation::of(&images);
        let images = DeviceImages::new(images.at_size(self.side), &normalisation, &compute.device);
        let model = Model::initial(self.architecture, self.seed);
        let trainer = |&method: &Method| {
            let recipe = self.recipe(method)?;
            Ok(Trainer::with(method, recipe.optimizer.into(), &recipe, &model, images.clone())?)
        };
        self.methods.iter().map(trainer).collect()
    }
}

impl std::fmt::Display for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { architecture, side, batch_size, precision, .. } = self;
        write!(f, "{architecture}, batch {batch_size}, {}", precision.name())?;
        if *side != SIDE {
            write!(f, ", {side} × {side} pixels")?;
        }
        Ok(())
    }
}
