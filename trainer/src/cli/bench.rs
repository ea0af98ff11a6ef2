//! `flatlab bench`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::bench::Plan;
use flatlab::device::{DeviceSettings, KernelSettings};
use flatlab::run::NetworkSettings;
use flatlab_kernels::device::Kind;
use flatlab_shared::data::SIDE;
use flatlab_shared::method::Method;
use flatlab_shared::recipe::Precision;
use serde_json::json;

use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;
use crate::cli::timings::{profile_text, timing_table};

/// As in CIFAR-100.
const CLASSES: usize = 100;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab bench --model resnet8 --steps 20
  flatlab bench --model resnet18 --pytorch python3
  flatlab bench --method fsfp --profile"
)]
pub struct Flags {
    /// The methods to time, with commas between them
    #[arg(long, value_delimiter = ',', default_value = "sgd,fsfp,sam")]
    method: Vec<Method>,
    /// Examples per step
    #[arg(long, value_name = "N", default_value_t = 128)]
    batch_size: usize,
    /// Timed steps for each method, after a warm-up [default: 100 on a GPU, else 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    steps: Option<u32>,
    /// f32 or mixed [default: mixed on a GPU, else f32]
    #[arg(long)]
    precision: Option<Precision>,
    /// Time PyTorch too, with this Python, which needs torch and torchvision
    #[arg(long, value_name = "PYTHON", num_args = 0..=1, default_missing_value = "python3")]
    pytorch: Option<PathBuf>,
    /// On a GPU, also give each kernel's time and share of a step, and the host's time to issue one
    #[arg(long)]
    profile: bool,
    /// Only count each kernel's launches and bytes. Nothing is run, so a software adapter can do it at any size
    #[arg(long, conflicts_with_all = ["profile", "pytorch", "steps"])]
    count: bool,
    #[command(flatten)]
    network: FlagsOf<NetworkSettings>,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
    #[command(flatten)]
    kernel: FlagsOf<KernelSettings>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let architecture = flags.network.architecture(CLASSES)?;
    let compute = flags.device.open()?.with_kernel(&flags.kernel)?;
    let usual_steps = if compute.listing.kind == Kind::Gpu { 100 } else { 5 };
    let plan = Plan {
        architecture,
        side: SIDE,
        methods: flags.method.clone(),
        batch_size: flags.batch_size,
        steps: flags.steps.unwrap_or(usual_steps) as usize,
        precision: compute.precision(flags.precision)?,
        seed: flags.device.seed,
    };
    plan.check(&compute)?;
    let profiles = match (flags.count, flags.profile) {
        (true, _) => plan.count(&compute)?,
        (_, true) => plan.profile(&compute)?,
        _ => Vec::new(),
    };
    let mut timings = if flags.count { Vec::new() } else { plan.time(&compute)? };
    let peer = flags
        .pytorch
        .as_ref()
        .map(|python| plan.time_pytorch(python, &compute, &mut timings))
        .transpose()?;

    let kernel = compute.kernels.name(plan.precision);
    let mut text = format!("{plan} on {}\n", compute.listing);
    if compute.listing.kind != Kind::Cpu {
        text += &format!("with the kernel {kernel}\n");
    }
    if let Some(peer) = &peer {
        text += &format!("beside {peer}\n");
    }
    if compute.listing.kind == Kind::Software && !flags.count {
        text += "This adapter runs on the CPU: its speed says nothing about a GPU's.\n";
    }
    let json = json!({
        "device": compute.listing,
        "kernel": kernel,
        "model": architecture.family.name(),
        "width": architecture.width,
        "batch_size": plan.batch_size,
        "precision": plan.precision,
        "pytorch": peer,
        "results": timings,
        "profiles": profiles,
    });
    let speeds = (!flags.count).then(|| timing_table(&timings));
    let tables: Vec<String> = speeds.into_iter().chain(profiles.iter().map(profile_text)).collect();
    Ok(Output::new(json, format!("{text}\n{}", tables.join("\n\n"))))
}
