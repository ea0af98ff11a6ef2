//! Checks a GPU: its agreement with the CPU, its speed beside PyTorch, and a short run.

mod parity;
mod short_run;

use std::path::Path;

use anyhow::Result;
use flatlab_kernels::device::{Kind, Listing};
use flatlab_shared::data::SIDE;
pub use parity::Agreement;
pub use short_run::ShortRun;

use crate::bench::{Plan, Timing};
use crate::data::DataSettings;
use crate::device::{Choice, DeviceSettings, KernelSettings};
use crate::run::{NetworkSettings, RunSettings};

/// FSFP's place among the plan's methods.
const FSFP: usize = 1;
/// The short run takes as many images as the measured speed gets through in this time.
const TRAINING_SECONDS: f64 = 120.0;

/// All that a check found.
pub struct Check {
    /// What was checked.
    pub device: Listing,
    /// With which convolution kernel.
    pub kernel: String,
    /// At what size.
    pub plan: Plan,
    /// Its results against the CPU's.
    pub parity: Vec<Agreement>,
    /// Its speed.
    pub timings: Vec<Timing>,
    /// The PyTorch that was timed beside it, or why none was.
    pub peer: Result<String, String>,
    /// FSFP on real data.
    pub run: ShortRun,
}

impl Check {
    /// Whether the device can be trusted. Speed has no say.
    pub fn passed(&self) -> bool {
        self.run.passed && self.parity.iter().all(|agreement| agreement.passed)
    }
}

/// Checks the chosen device, where `auto` means the best GPU. `python` runs PyTorch.
pub fn check(
    data: &DataSettings,
    network: &NetworkSettings,
    batch_size: usize,
    device: &DeviceSettings,
    kernel: &KernelSettings,
    python: &Path,
) -> Result<Check> {
    let choice = if device.device == Choice::Auto { Choice::Gpu(None) } else { device.device };
    let compute =
        DeviceSettings { device: choice, ..device.clone() }.open()?.with_kernel(kernel)?;
    let counts = data.load()?.train.class_counts();
    let plan = Plan {
        architecture: network.architecture(counts.len())?,
        side: data.image_size.unwrap_or(SIDE),
        methods: vec!["sgd".parse()?, "fsfp".parse()?, "sam".parse()?],
        batch_size,
        steps: if compute.listing.kind == Kind::Gpu { 30 } else { 2 },
        precision: compute.fastest_precision(),
        seed: device.seed,
    };
    plan.check(&compute)?;
    let kernel = plan.ready_kernel(&compute)?;
    let parity = parity::compare(&plan, &compute)?;
    let mut timings = plan.time(&compute)?;
    let peer = plan.time_pytorch(python, &compute, &mut timings).map_err(|it| format!("{it:#}"));

    let affordable =
        (timings[FSFP].images_per_second * TRAINING_SECONDS) as usize / ShortRun::EPOCHS;
    let balanced = counts.iter().min().map_or(0, |smallest| smallest * counts.len());
    let images = match data.train_limit {
        Some(given) => given,
        None if affordable >= counts.iter().sum() || balanced == 0 => counts.iter().sum(),
        None => affordable.max(batch_size).min(balanced),
    };
    let (data, network) = (data.clone(), network.clone());
    let settings = RunSettings { data, network, ..RunSettings::of(plan.methods[FSFP]) };
    let run = ShortRun::train(settings, images, &plan, &compute)?;
    Ok(Check { device: compute.listing, kernel, plan, parity, timings, peer, run })
}
