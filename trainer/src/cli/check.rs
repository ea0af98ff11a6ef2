//! `flatlab check`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::check::{ShortRun, check};
use flatlab::data::DataSettings;
use flatlab::device::{DeviceSettings, KernelSettings};
use flatlab::run::NetworkSettings;
use flatlab_results::digits::percent;
use flatlab_results::render::terminal::table;
use serde_json::json;

use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;
use crate::cli::timings::timing_table;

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
    data: FlagsOf<DataSettings>,
    #[command(flatten)]
    network: FlagsOf<NetworkSettings>,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
    #[command(flatten)]
    kernel: FlagsOf<KernelSettings>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let Flags { pytorch, batch_size, data, network, device, kernel } = flags;
    let found = check(data, network, *batch_size, device, kernel, pytorch)?;
    let rows = found.parity.iter().map(|it| {
        let [error, tolerance] = [it.relative_error, it.tolerance].map(|it| format!("{it:.1e}"));
        vec![it.what.clone(), verdict(it.passed).into(), it.worst.clone(), error, tolerance]
    });
    let text = [
        format!(
            "{} on {}; {}; kernel {}",
            found.plan, found.device, found.device.details, found.kernel
        ),
        table(&["against the CPU", "", "worst in", "relative error", "tolerance"], 3, rows),
        timing_table(&found.timings),
        found.peer.as_ref().map_or_else(
            |reason| format!("PyTorch was not timed: {reason}"),
            |peer| format!("The peer is {peer}."),
        ),
        describe(&found.run),
        format!("check: {}", verdict(found.passed())),
    ];
    let json = json!({
        "passed": found.passed(),
        "device": found.device,
        "kernel": found.kernel,
        "precision": found.plan.precision,
        "parity": found.parity,
        "pytorch": found.peer.as_ref().ok(),
        "pytorch_error": found.peer.as_ref().err(),
        "results": found.timings,
        "run": found.run,
    });
    Ok(Output::new(json, text.join("\n\n")).passing_if(found.passed()))
}

fn verdict(passed: bool) -> &'static str {
    if passed { "ok" } else { "FAILED" }
}

fn describe(run: &ShortRun) -> String {
    let outcome = run.last_epoch.as_ref().map(ToString::to_string).or(run.error.clone());
    format!(
        "FSFP for {} epochs on {} images must pass {} test accuracy: {}\n{}",
        ShortRun::EPOCHS,
        run.images,
        percent(run.accuracy_needed),
        verdict(run.passed),
        outcome.unwrap_or_default()
    )
}
