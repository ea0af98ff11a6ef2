//! Every command, by name.

use anyhow::Result;
use clap::{CommandFactory, Parser};
use flatlab::study::task;
use serde_json::json;

use super::flags::FlagsOf;
use super::output::Output;
use super::{
    bench, bounds, check, compare, completions, data, demo, devices, dynamics, eval, probe, report,
    rescale, serve, sharpness, study, train,
};

/// Do flat minima and stable predictions explain why a network generalises? Train, and find out.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "Start with: flatlab demo")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object on stdout; progress stays on stderr
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a small study of SGD, FSFP and SAM on embedded images
    Demo(demo::Flags),
    /// Train every method on every seed, measure the models, and compare them
    Study(Box<study::Flags>),
    /// Test the differences between methods, from studies, runs or a CSV of results
    Compare(compare::Flags),
    /// Write results as one interactive page that opens offline
    Report(report::Flags),
    /// One run of a study. Its flags are private to one build
    #[command(name = task::COMMAND, hide = true)]
    Task(Box<FlagsOf<task::Task>>),
    /// Train a network, or resume its run
    Train(Box<train::Flags>),
    /// Measure a model's accuracy, NLL and ECE
    Eval(eval::Flags),
    /// Shake a file of logits: flips, margins, R_flat and calibration
    Probe(probe::Flags),
    /// Measure a model's sharpness and curvature, and slice its loss
    Sharpness(sharpness::Flags),
    /// See which measures move when a model's weights are rescaled and its function is not
    Rescale(rescale::Flags),
    /// Hold the papers' generalisation bounds against a model's measured gap
    Bounds(bounds::Flags),
    /// Study training that does not converge: orbits, stability and the linear regime
    #[command(subcommand, after_help = "Example:\n  flatlab dynamics orbit --s 4 --lr 0.02")]
    Dynamics(dynamics::Command),
    /// Open the lessons in your browser, or export them for a web host
    Serve(serve::Flags),
    /// List, fetch or inspect data sets
    Data(data::Flags),
    /// List the devices that --device can name
    #[command(after_help = "Example:\n  flatlab devices --json")]
    Devices,
    /// Time training steps, if you wish beside PyTorch's
    Bench(bench::Flags),
    /// Check a GPU: agreement with the CPU, speed beside PyTorch, and a short CIFAR-100 run
    Check(check::Flags),
    /// Print a script that completes commands and flags in your shell
    Completions(completions::Flags),
}

impl Command {
    pub fn run(&self, as_json: bool) -> Result<Output> {
        match self {
            Self::Demo(flags) => demo::run(flags),
            Self::Study(flags) => study::run(flags),
            Self::Compare(flags) => compare::run(flags),
            Self::Report(flags) => report::run(flags),
            Self::Task(flags) => {
                task::run(flags)?;
                Ok(Output::new(json!({}), "trained and measured".into()))
            }
            Self::Train(flags) => train::run(flags),
            Self::Eval(flags) => eval::run(flags),
            Self::Probe(flags) => probe::run(flags, as_json),
            Self::Sharpness(flags) => sharpness::run(flags),
            Self::Rescale(flags) => rescale::run(flags),
            Self::Bounds(flags) => bounds::run(flags),
            Self::Dynamics(command) => command.run(),
            Self::Serve(flags) => serve::run(flags, as_json),
            Self::Data(flags) => data::run(flags),
            Self::Devices => Ok(devices::run()),
            Self::Bench(flags) => bench::run(flags),
            Self::Check(flags) => check::run(flags),
            Self::Completions(flags) => completions::run(flags, &Cli::command()),
        }
    }
}
