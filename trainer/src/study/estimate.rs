//! `--dry-run`: what a study needs, from a few real steps of each kind of run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use flatlab_results::page::Predictions;
use flatlab_results::render::terminal::table;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::statistics::median;
use flatlab_shared::training::Trainer;
use indicatif::{HumanBytes, HumanDuration};
use serde_json::json;

use super::plan::{Plan, Planned, Stage};
use super::pool::Slot;
use super::settings::parse;
use crate::console::Report;
use crate::device::{Compute, Kind, host};
use crate::progress::Progress;
use crate::run::{self, TrainFlags};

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
        let (flags, start): (TrainFlags, _) = (parse(&run.settings)?, Instant::now());
        let (mut config, model, dataset) = run::resolve(&flags, run.seed, compute)?;
        config.recipe.precision = compute.precision(flags.training.precision)?;
        let count = EVALUATED_IMAGES.min(run.outline.test_images);
        let sample = crate::bench::synthetic_images(count, config.classes, 0)?;
        let [train, _test, sample] = [dataset.train, dataset.test, sample]
            .map(|it| DeviceImages::new(it, &config.normalisation, &compute.device));
        let loading = start.elapsed().as_secs_f64();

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

    fn seconds(&self, plan: &Plan, run: &Planned) -> Result<f64> {
        let (train, test) = (run.outline.train_images, run.outline.test_images);
        let (tracking, epochs) = (run.outline.config.tracking, run.outline.config.recipe.epochs);
        let tests = tracking.tests_in(epochs - run.epochs_left()..epochs, epochs);
        let tracked = tests * test + tracking.curvature_cost(run.epochs_left(), train);
        let measured = plan.flags.measuring.evaluations(train)? + tracked + train + test;
        Ok(2.0 * self.loading
            + self.training * (train * run.epochs_left()) as f64
            + self.evaluating * measured as f64)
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

/// The model, and a checkpoint of it and its momentum. Metrics are kept in both, and in the log.
fn disk_bytes(run: &Planned) -> u64 {
    let (outline, config) = (&run.outline, &run.outline.config);
    let predictions = Predictions::bytes(outline.test_images, config.classes);
    (12 * outline.architecture.parameters() + 1000 * config.recipe.epochs + predictions + 30_000)
        as u64
}

/// The settings on which a step's cost depends.
fn kind(run: &Planned) -> String {
    let (config, recipe) = (&run.outline.config, &run.outline.config.recipe);
    let precision = run.settings.get("precision");
    format!(
        "{:?}",
        (
            &config.data_digest,
            &config.model,
            config.width,
            &recipe.method,
            recipe.batch_size,
            recipe.trials,
            recipe.augment,
            precision
        )
    )
}

/// Lists `all` the runs, and prices those that are `remaining`. It writes nothing.
pub fn report(
    plan: &Plan,
    all: &[&Planned],
    remaining: &[&Planned],
    compute: &Compute,
    slots: &[Slot],
) -> Result<Report> {
    let threads = slots.iter().map(|it| it.threads).min().unwrap_or(1);
    let mut kinds: Vec<&Planned> = remaining
        .iter()
        .map(|&run| (kind(run), run))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect();
    // Memory that a large network has freed may stay with the process, so the small ones go first.
    kinds.sort_by_key(|run| run.outline.architecture.activations() * run.outline.batch_size());
    let mut progress = Progress::new("timing a few steps", 0, kinds.len() as u64);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let mut paces = BTreeMap::new();
    for run in kinds {
        paces.insert(kind(run), pool.install(|| Pace::of(run, compute))?);
        progress.advance(1);
    }
    drop(progress);

    let (mut loads, mut seconds) = (vec![0.0f64; slots.len()], BTreeMap::new());
    for run in remaining {
        let time = paces[&kind(run)].seconds(plan, run)?;
        seconds.insert(&run.name, time);
        loads.sort_by(f64::total_cmp);
        loads[0] += time;
    }
    let total = loads.into_iter().fold(0.0, f64::max);
    let memory = paces.values().map(|it| it.memory).max().unwrap_or(0) * slots.len() as u64;
    let device_memory = paces.values().filter_map(|it| it.device_memory).max();
    let disk: u64 = all.iter().map(|run| disk_bytes(run)).sum();

    let time = |seconds: f64| {
        HumanDuration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)).to_string()
    };
    let (mut rows, mut runs) = (Vec::new(), Vec::new());
    for run in all {
        let state = match run.stage {
            Stage::Trained(0) => "to do",
            Stage::Trained(_) => "to finish",
            Stage::Diverged => "diverged",
            Stage::Done => "done",
        };
        let left = seconds.get(&run.name).copied();
        let epochs = run.epochs_left();
        rows.push(vec![
            run.name.clone(),
            state.into(),
            epochs.to_string(),
            left.map(time).unwrap_or_default(),
        ]);
        runs.push(json!({
            "run": run.name, "method": run.arm, "seed": run.seed, "state": state,
            "epochs_left": epochs, "seconds": left.unwrap_or(0.0),
        }));
    }
    let on_card =
        device_memory.map(|it| format!(", and {} on the device for each run", HumanBytes(it)));
    let text = format!(
        "{}\n\nEstimates for {} of {} runs, from a few steps on {}, {} at a time:\n  \
         time     {}\n  memory   {}{}\n  disk     {} in {}\nNo run was started.",
        table(&["run", "state", "epochs left", "time"], 2, rows),
        remaining.len(),
        all.len(),
        compute.listing,
        slots.len(),
        time(total),
        HumanBytes(memory),
        on_card.unwrap_or_default(),
        HumanBytes(disk),
        plan.out.display()
    );
    let json = json!({
        "device": compute.listing, "jobs": slots.len(), "runs": runs, "seconds": total,
        "memory_bytes": memory, "device_memory_bytes": device_memory, "disk_bytes": disk,
    });
    Ok(Report::new(json, text))
}
