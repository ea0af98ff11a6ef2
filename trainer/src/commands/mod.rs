//! One file for each command: its flags, and the report that it makes.

mod bench;
mod check;
mod data;
mod demo;
mod devices;
mod eval;
mod train;

use anyhow::Result;

use crate::console::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a small ResNet with SGD, FSFP and SAM on embedded images, and compare them
    Demo(demo::Flags),
    /// Train a ResNet, or resume its run
    Train(Box<train::Flags>),
    /// Measure a model's accuracy, NLL and ECE
    Eval(eval::Flags),
    /// List, fetch or inspect data sets
    Data(data::Flags),
    /// List the devices that --device can name
    #[command(after_help = "Example:\n  flatlab devices --json")]
    Devices,
    /// Time training steps, if you wish beside PyTorch's
    Bench(bench::Flags),
    /// Check a GPU: agreement with the CPU, speed beside PyTorch, and a short CIFAR-100 run
    Check(check::Flags),
}

impl Command {
    pub fn run(&self) -> Result<Report> {
        match self {
            Self::Demo(flags) => demo::run(flags),
            Self::Train(flags) => train::run(flags),
            Self::Eval(flags) => eval::run(flags),
            Self::Data(flags) => data::run(flags),
            Self::Devices => Ok(devices::run()),
            Self::Bench(flags) => bench::run(flags),
            Self::Check(flags) => check::run(flags),
        }
    }
}
