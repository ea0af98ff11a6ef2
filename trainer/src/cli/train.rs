//! `flatlab train`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::device::{DeviceSettings, KernelSettings};
use flatlab::reading::Reading;
use flatlab::run::{self, RunSettings};

use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab train --data cifar100 --model resnet18 --method fsfp --out runs/fsfp
  flatlab train --data fashion --model resnet8 --epochs 5 --method sam --out runs/small"
)]
pub struct Flags {
    /// The run's folder; the same command again resumes it [default: runs/METHOD-seedS]
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    #[command(flatten)]
    train: FlagsOf<RunSettings>,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
    #[command(flatten)]
    kernel: FlagsOf<KernelSettings>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let (method, seed) = (flags.train.method.method.name(), flags.device.seed);
    let out =
        flags.out.clone().unwrap_or_else(|| Path::new("runs").join(format!("{method}-seed{seed}")));
    let compute = flags.device.open()?.with_kernel(&flags.kernel)?;
    let last = run::train(&flags.train, seed, &compute, &out)?;
    let text = format!("last epoch: {last}\nsaved in {}", out.display());
    Ok(Output::new(serde_json::to_value(last)?, text).with_reading(Reading::of_run(&out).as_ref()))
}
