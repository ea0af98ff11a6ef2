//! What a study needs, from a few real steps of each kind of run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use flatlab_kernels::device::{Kind, Listing};
use flatlab_results::page::Predictions;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::optimiser::Optimiser;
use flatlab_shared::statistics::median;
use flatlab_shared::training::Trainer;
use serde::Serialize;

use super::plan::{Plan, Planned, Shard, Stage};
use super::slots;
use crate::device::{Compute, host};
use crate::progress::Progress;
use crate::run;

/// Steps are timed until there are this many, and they have taken this long.
const LEAST_STEPS: usize = 2;
const LEAST_TIME: Duration = Duration::from_millis(500);
const EVALUATED_IMAGES: usize = 512;

/// What one kind of run was seen to need.
#[derive(Clone, Copy)]
struct Pace {
    /// Reading the data, which a run does again to be measured.
    loading: f64,
    /// Seconds for one image.
    training: f64,
    evaluating: f64,
    memory: u64,
    device_memory: Option<u64>,
}

impl Pace {
    fn of(run: &Planned, compute: &Compute) -> Result<Self> {
        let (pace, memory) = host::peak_memory(|| Self::time(run, compute));
        Ok(Self { memory, ..pace? })
    }

    fn time(run: &Planned, compute: &Compute) -> Result<Self> {
        let start = Instant::now();
        let (mut config, model, dataset) = run::resolve(&run.settings, run.seed, compute)?;
        config.recipe.precision = compute.precision(run.settings.precision())?;
        let count = EVALUATED_IMAGES.min(run.outline.test_images);
        let sample =
            crate::bench::synthetic_images(count, config.classes, 0)?.at_size(run.outline.side());
        let [train, _test, sample] = [dataset.train, dataset.test, sample]
            .map(|it| DeviceImages::new(it, &config.normalisation, &compute.device));
        let loading = start.elapsed().as_secs_f64();

        let (side, batch_size) = (run.outline.side(), run.outline.batch_size());
        compute.kernels.ready(
            &model.architecture(),
            side,
            batch_size,
            config.recipe.precision,
            None,
        )?;
        let mut trainer = Trainer::new(&config.recipe, &model, train)?;
        // A GPU is timed over several steps at once, to keep its queue as full as in training.
        let burst = if compute.listing.kind == Kind::Gpu { 10 } else { 1 };
        let step = timed(compute, || {
            (0..burst).for_each(|_| trainer.step());
            Ok(burst * run.outline.batch_size())
        })?;
        let _checkpoint = pollster::block_on(trainer.snapshot())?;
        let evaluating = timed(compute, || {
            let mut evaluation = Evaluation::new(&model, &sample);
            while evaluation.step().is_some() {}
            Ok(pollster::block_on(evaluation.finish()).map(|_| count)?)
        })?;
        let reserved = compute.memory_figures()?.into_iter().map(|it| it.1).max();
        let device_memory = reserved.filter(|_| compute.listing.kind != Kind::Cpu);
        Ok(Self { loading, training: step, evaluating, memory: 0, device_memory })
    }

    fn seconds(&self, plan: &Plan, run: &Planned) -> f64 {
        let (train, test) = (run.outline.train_images, run.outline.test_images);
        let (tracking, epochs) = (run.outline.config.tracking, run.outline.config.recipe.epochs);
        let tests = tracking.tests_in(epochs - run.epochs_left()..epochs, epochs);
        let tracked =
            tests * run.outline.scored_images() + tracking.curvature_cost(run.epochs_left(), train);
        let measured = plan.settings.measuring.evaluations(train) + tracked + train + test;
        2.0 * self.loading
            + self.training * (train * run.epochs_left()) as f64
            + self.evaluating * measured as f64
    }
}

/// The median seconds for each of the images that `work` says it did, once the device has warmed up.
fn timed(compute: &Compute, mut work: impl FnMut() -> Result<usize>) -> Result<f64> {
    let mut once = || -> Result<f64> {
        let start = Instant::now();
        let images = work()?;
        compute.device.sync()?;
        Ok(start.elapsed().as_secs_f64() / images as f64)
    };
    // A GPU needs a second round to fill its memory pool.
    for _ in 0..if compute.listing.kind == Kind::Cpu { 1 } else { 2 } {
        once()?;
    }
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_STEPS || start.elapsed() < LEAST_TIME {
        times.push(once()?);
    }
    Ok(median(times))
}

/// The model, and a checkpoint of it and its buffers. Metrics are kept in both, and in the log.
fn disk_bytes(run: &Planned) -> u64 {
    let (outline, config) = (&run.outline, &run.outline.config);
    let predictions = Predictions::bytes(outline.test_images, config.classes);
    let copies = 2
        + Optimiser::from(config.recipe.optimizer).copies()
        + run.settings.method.method.state().len();
    (4 * copies * outline.architecture.parameters()
        + 1000 * config.recipe.epochs
        + predictions
        + 30_000) as u64
}

/// The settings on which a step's cost depends.
fn kind(run: &Planned) -> String {
    let (config, recipe) = (&run.outline.config, &run.outline.config.recipe);
    let network = (&config.data_digest, &config.model, config.width);
    let step = (
        &recipe.method,
        recipe.batch_size,
        recipe.trials,
        recipe.augment,
        recipe.optimizer,
        recipe.sam_batch,
    );
    format!("{:?}", (network, step, run.settings.precision()))
}

/// What a study still needs.
#[derive(Serialize)]
pub struct Estimate {
    /// What it was timed on.
    pub device: Listing,
    /// Runs at a time.
    pub jobs: usize,
    /// Every run, with or without work left.
    pub runs: Vec<RunEstimate>,
    /// Until the last has ended.
    pub seconds: f64,
    /// The host's, for all jobs together.
    pub memory_bytes: u64,
    /// A GPU's, for one run.
    pub device_memory_bytes: Option<u64>,
    /// For all runs, once they have ended.
    pub disk_bytes: u64,
}

/// What one run still needs.
#[derive(Serialize)]
pub struct RunEstimate {
    /// Its folder's name.
    pub run: String,
    /// Its arm.
    pub method: String,
    /// Its seed.
    pub seed: u64,
    /// `to do`, `to finish`, `diverged` or `done`.
    pub state: &'static str,
    /// The epochs that it has still to train.
    pub epochs_left: usize,
    /// For those, and for its measures; 0 if it has no work left.
    pub seconds: f64,
}

/// Lists the runs of `shard`, and prices those that remain at so many `jobs`. It writes nothing.
pub fn estimate(plan: &Plan, shard: Option<Shard>, jobs: usize) -> Result<Estimate> {
    let (all, remaining) = (plan.share(shard), plan.remaining(shard));
    let (compute, slots) = &slots::prepare(plan, &remaining, jobs)?;
    let threads = slots.iter().map(|it| it.threads).min().unwrap_or(1);
    let mut kinds: Vec<&Planned> = remaining
        .iter()
        .map(|&run| (kind(run), run))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect();
    // Memory that a large network has freed may stay with the process, so the small ones go first.
    kinds.sort_by_key(|run| run.outline.activations() * run.outline.batch_size());
    let mut progress = Progress::new("timing a few steps", 0, kinds.len() as u64);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let mut paces = BTreeMap::new();
    for run in kinds {
        paces.insert(kind(run), pool.install(|| Pace::of(run, compute))?);
        progress.advance(1);
    }
    drop(progress);

    let mut loads = vec![0.0f64; slots::side_by_side(slots, compute.listing.kind)];
    let mut seconds = BTreeMap::new();
    for run in remaining {
        let time = paces[&kind(run)].seconds(plan, run);
        seconds.insert(&run.name, time);
        loads.sort_by(f64::total_cmp);
        loads[0] += time;
    }
    let total = loads.into_iter().fold(0.0, f64::max);
    let memory = paces.values().map(|it| it.memory).max().unwrap_or(0) * slots.len() as u64;
    let device_memory = paces.values().filter_map(|it| it.device_memory).max();
    let disk: u64 = all.iter().map(|run| disk_bytes(run)).sum();

    let price = |run: &&Planned| RunEstimate {
        run: run.name.clone(),
        method: run.arm.clone(),
        seed: run.seed,
        state: match run.stage {
            Stage::Trained(0) => "to do",
            Stage::Trained(_) => "to finish",
            Stage::Diverged => "diverged",
            Stage::Done => "done",
        },
        epochs_left: run.epochs_left(),
        seconds: seconds.get(&run.name).copied().unwrap_or(0.0),
    };
    Ok(Estimate {
        device: compute.listing.clone(),
        jobs: slots.len(),
        runs: all.iter().map(price).collect(),
        seconds: total,
        memory_bytes: memory,
        device_memory_bytes: device_memory,
        disk_bytes: disk,
    })
}
