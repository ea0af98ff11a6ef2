//! `flatlab check`.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use flatlab::bench::{Plan, timing_table};
use flatlab::console::{Report, percent};
use flatlab::data::{DataFlags, class_counts};
use flatlab::device::{Choice, Compute, DeviceFlags, Kind};
use flatlab::failure::Interrupted;
use flatlab::parity;
use flatlab::run::{self, NetworkFlags, TrainFlags};
use flatlab_results::render::terminal::table;
use flatlab_results::stored::metrics::EpochMetrics;
use flatlab_shared::recipe::Precision;
use serde::Serialize;
use serde_json::json;

/// FSFP's place among the plan's methods.
const FSFP: usize = 1;
const EPOCHS: usize = 3;
/// The short run takes as many images as the measured speed gets through in this time.
const TRAINING_SECONDS: f64 = 120.0;

#[derive(clap::Args)]
#[command(
    after_help = "Here --device auto means the best GPU, and never the CPU. The exit status is 1 if a part fails.

Example:
  flatlab check --json > check.json"
)]
pub struct Flags {
    /// The Python that times PyTorch; without torch and torchvision there, that column is left out
    #[arg(long, value_name = "PYTHON", default_value = "python3")]
    pytorch: PathBuf,
    /// Examples per step
    #[arg(long, value_name = "N", default_value_t = 128)]
    batch_size: usize,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let mut device = flags.device.clone();
    if device.device == Choice::Auto {
        device.device = Choice::Gpu(None);
    }
    let compute = device.open()?;
    let counts = class_counts(&flags.data.load()?.train);
    let plan = Plan {
        architecture: flags.network.architecture(counts.len())?,
        methods: vec!["sgd".parse()?, "fsfp".parse()?, "sam".parse()?],
        batch_size: flags.batch_size,
        steps: if compute.listing.kind == Kind::Gpu { 30 } else { 2 },
        precision: if compute.has_f16() { Precision::Mixed } else { Precision::F32 },
        seed: device.seed,
    };
    plan.check(&compute)?;

    let agreements = parity::compare(&plan, &compute)?;
    let mut timings = plan.time(&compute)?;
    let peer =
        plan.time_pytorch(&flags.pytorch, &compute, &mut timings).map_err(|it| format!("{it:#}"));
    let affordable = (timings[FSFP].images_per_second * TRAINING_SECONDS) as usize / EPOCHS;
    let balanced = counts.iter().min().map_or(0, |smallest| smallest * counts.len());
    let images = match flags.data.train_limit {
        Some(given) => given,
        None if affordable >= counts.iter().sum() || balanced == 0 => counts.iter().sum(),
        None => affordable.max(plan.batch_size).min(balanced),
    };
    let run = ShortRun::train(flags, &plan, &compute, images)?;

    let passed = run.passed && agreements.iter().all(|it| it.passed);
    let rows = agreements.iter().map(|it| {
        let [error, tolerance] = [it.relative_error, it.tolerance].map(|it| format!("{it:.1e}"));
        vec![it.what.clone(), verdict(it.passed).into(), error, tolerance]
    });
    let text = [
        format!("{plan} on {}; {}", compute.listing, compute.listing.details),
        table(&["against the CPU", "", "relative error", "tolerance"], 2, rows),
        timing_table(&timings),
        peer.as_ref().map_or_else(
            |reason| format!("PyTorch was not timed: {reason}"),
            |peer| format!("The peer is {peer}."),
        ),
        run.to_string(),
        format!("check: {}", verdict(passed)),
    ];
    let json = json!({
        "passed": passed,
        "device": compute.listing,
        "precision": plan.precision,
        "parity": agreements,
        "pytorch": peer.as_ref().ok(),
        "pytorch_error": peer.as_ref().err(),
        "results": timings,
        "run": run,
    });
    Ok(Report::new(json, text.join("\n\n")).passing_if(passed))
}

fn verdict(passed: bool) -> &'static str {
    if passed { "ok" } else { "FAILED" }
}

#[derive(Serialize)]
struct ShortRun {
    images: usize,
    accuracy_needed: f64,
    passed: bool,
    last_epoch: Option<EpochMetrics>,
    /// A run that fails is a finding, which must not cost the rest of the report.
    error: Option<String>,
}

impl ShortRun {
    fn train(flags: &Flags, plan: &Plan, compute: &Compute, images: usize) -> Result<Self> {
        let mut train = TrainFlags {
            data: flags.data.clone(),
            network: flags.network.clone(),
            ..TrainFlags::default()
        };
        train.data.train_limit = Some(images);
        train.training.method = Some(plan.methods[FSFP]);
        train.training.epochs = Some(EPOCHS);
        train.training.batch_size = Some(plan.batch_size);
        train.training.precision = Some(plan.precision);
        let (last_epoch, error) = match run::train_unkept(&train, plan.seed, compute) {
            Ok(last) => (Some(last), None),
            Err(error) if error.is::<Interrupted>() => {
                return Err(error);
            }
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let accuracy_needed = (3.0 / plan.architecture.classes as f64).min(0.75);
        let passed =
            last_epoch.as_ref().is_some_and(|last| last.test_accuracy > Some(accuracy_needed));
        Ok(Self { images, accuracy_needed, passed, last_epoch, error })
    }
}

impl fmt::Display for ShortRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self.last_epoch.as_ref().map(ToString::to_string).or(self.error.clone());
        write!(
            f,
            "FSFP for {EPOCHS} epochs on {} images must pass {} test accuracy: {}\n{}",
            self.images,
            percent(self.accuracy_needed),
            verdict(self.passed),
            outcome.unwrap_or_default()
        )
    }
}
