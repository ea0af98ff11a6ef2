//! `flatlab dynamics linear`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::console;
use flatlab_results::input;
use flatlab_results::readers::{MAX_COLUMN_BYTES, read_examples};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::render::{dynamics, terminal};
use flatlab_results::stored::dynamics::Kind;
use flatlab_shared::dynamics::{Examples, Linear, Regression};

use crate::cli::layout::LayoutFlags;
use crate::cli::output::Output;
use crate::cli::pictures::flag::PlotFlag;
use crate::cli::pictures::svg;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Model {
    /// One hidden layer of tanh units
    Mlp,
    /// w·x + b, for which the prediction is exact
    Linear,
}

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "The limits are 500 examples, 20,000 weights, and a billion for examples × weights × steps.

Examples:
  flatlab dynamics linear --width 512 --plot linear.svg
  flatlab dynamics linear --model linear --lr-share 1.01
  flatlab dynamics linear --data points.csv --lr 0.05"
)]
pub struct Flags {
    /// What is trained
    #[arg(long, value_enum, default_value_t = Model::Mlp, ignore_case = true)]
    model: Model,
    /// The network's hidden units [default: 128]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    width: Option<u32>,
    /// A row for each example: its inputs, and last its target [default: drawn examples]
    #[arg(long, value_name = "F.csv", conflicts_with_all = ["examples", "inputs"])]
    data: Option<PathBuf>,
    /// How many examples to draw
    #[arg(long, value_name = "N", default_value_t = 10)]
    examples: usize,
    /// How many inputs each has
    #[arg(long, value_name = "N", default_value_t = 16)]
    inputs: usize,
    /// The learning rate
    #[arg(long, conflicts_with = "lr_share")]
    lr: Option<f64>,
    /// The same, as a share of the predicted largest stable step
    #[arg(long, value_name = "SHARE", default_value_t = 0.5)]
    lr_share: f64,
    /// The most steps of gradient descent; it stops once it has converged
    #[arg(long, value_name = "N", default_value_t = 2000)]
    steps: usize,
    /// Fixes the drawn examples and the initial weights
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    plot: PlotFlag,
    #[command(flatten)]
    layout: LayoutFlags,
}

impl Flags {
    fn examples_in(&self, path: &Path) -> Result<Examples> {
        let cannot = || format!("cannot read {} as examples", path.display());
        let bytes = input::read_up_to(path, MAX_COLUMN_BYTES)?;
        let (examples, notes) = read_examples(&bytes, &self.layout.hints()).or_refuse(cannot)?;
        notes.iter().for_each(console::note);
        Ok(examples)
    }
}

pub fn run(flags: &Flags) -> Result<Output> {
    flags.plot.check()?;
    if !(flags.lr_share > 0.0 && flags.lr_share.is_finite()) {
        refuse!("--lr-share must be a finite number above 0, not {:?}", flags.lr_share);
    }
    let width = match (flags.model, flags.width) {
        (Model::Mlp, width) => width.unwrap_or(128) as usize,
        (Model::Linear, None) => 0,
        (Model::Linear, Some(_)) => refuse!("a linear model has no --width"),
    };
    let examples = match &flags.data {
        Some(path) => flags.examples_in(path)?,
        None => Examples::drawn(flags.examples, flags.inputs, flags.seed)?,
    };
    let model = Regression::new(examples, width, flags.seed)?;
    let lr = |largest: f64| flags.lr.unwrap_or(flags.lr_share * largest);
    let found = Linear::of(&model, lr, flags.steps)?;
    flags.plot.draw(|| svg::linear(&found))?;
    Ok(Output::new(Kind::Linear.json(&found), terminal::text(&dynamics::linear(&found))))
}
