//! `flatlab train`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::console::Report;
use flatlab::device::DeviceFlags;
use flatlab::run::{self, TrainFlags};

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
    train: TrainFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let (method, seed) = (flags.train.method()?, flags.device.seed);
    let out = flags.out.clone().unwrap_or_else(|| run::usual_folder(method, seed));
    let last = run::train(&flags.train, seed, &flags.device.open()?, &out)?;
    let text = format!("last epoch: {last}\nsaved in {}", out.display());
    Ok(Report::new(serde_json::to_value(last)?, text))
}
