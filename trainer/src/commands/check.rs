//! `flatlab check`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::bench::{Plan, timing_table};
use crate::console::{Report, percent, table};
use crate::data::DataFlags;
use crate::device::{Choice, DeviceFlags, Kind};
use crate::parity;
use crate::run::{self, NetworkFlags, TrainFlags};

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
        device.device = Choice::Gpu(0);
    }
    let compute = device.open()?;
    let dataset = flags.data.load()?;
    let (classes, available) = (dataset.train.classes(), dataset.train.labels().len());
    drop(dataset);
    let plan = Plan {
        architecture: flags.network.architecture(classes)?,
        methods: vec!["sgd".parse()?, "fsfp".parse()?, "sam".parse()?],
        batch_size: flags.batch_size,
        steps: if compute.listing.kind == Kind::Gpu { 30 } else { 2 },
        precision: compute.precision(
            compute
                .has_f16()
                .then_some(flatlab_shared::recipe::Precision::Mixed)
                .filter(|_| compute.listing.kind != Kind::Cpu),
        )?,
        seed: device.seed,
    };

    let agreements = parity::compare(&compute, device.seed)?;
    let mut timings = plan.time(&compute)?;
    let peer = plan.time_pytorch(&flags.pytorch, &compute, &mut timings);

    let affordable = (timings[1].images_per_second * TRAINING_SECONDS) as usize / EPOCHS;
    // Whole batches, so that no new shape has to be tuned.
    let images = (affordable.min(available) / plan.batch_size * plan.batch_size)
        .max(plan.batch_size)
        .min(available);
    let mut train = TrainFlags {
        data: flags.data.clone(),
        network: flags.network.clone(),
        ..TrainFlags::default()
    };
    train.data.train_limit = flags.data.train_limit.or(Some(images));
    train.training.method = Some(plan.methods[1]);
    train.training.epochs = Some(EPOCHS);
    train.training.batch_size = Some(plan.batch_size);
    train.training.precision = Some(plan.precision);
    let last = run::train(&train, device.seed, &compute, tempfile::tempdir()?.path())?;
    let needed = (3.0 / classes as f64).min(0.75);
    let learned = last.test_accuracy > needed;

    let passed = learned && agreements.iter().all(|it| it.passed);
    let verdict = |passed: bool| if passed { "ok" } else { "FAILED" };
    let rows = agreements.iter().map(|it| {
        vec![
            it.what.clone(),
            verdict(it.passed).into(),
            format!("{:.1e}", it.relative_error),
            format!("{:.0e}", it.tolerance),
        ]
    });
    let images = train.data.train_limit;
    let text = [
        format!("{}; {}", compute.listing, compute.listing.details),
        table(&["against the CPU", "", "relative error", "tolerance"], 2, rows),
        match &peer {
            Ok(peer) => format!("{plan}, beside {peer}"),
            Err(reason) => format!("{plan}; PyTorch was not timed: {reason:#}"),
        },
        timing_table(&timings),
        format!(
            "FSFP for {EPOCHS} epochs on {} images: test accuracy {}, where {} is needed: {}",
            images.unwrap_or(available),
            percent(last.test_accuracy),
            percent(needed),
            verdict(learned)
        ),
        format!("check: {}", verdict(passed)),
    ];
    let json = json!({
        "passed": passed,
        "device": compute.listing,
        "parity": agreements,
        "precision": plan.precision,
        "pytorch": peer.as_ref().ok(),
        "pytorch_error": peer.as_ref().err().map(|reason| format!("{reason:#}")),
        "results": timings,
        "run": { "images": images, "accuracy_needed": needed, "passed": learned, "last_epoch": last },
    });
    Ok(Report::new(json, text.join("\n\n")).passing_if(passed))
}
