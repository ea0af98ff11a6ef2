//! `flatlab dynamics orbit`.

use anyhow::Result;
use flatlab_results::render::{dynamics, terminal};
use flatlab_results::stored::dynamics::Kind;
use flatlab_shared::dynamics::{Map, Orbit};

use crate::cli::output::Output;
use crate::cli::pictures::flag::PlotFlag;
use crate::cli::pictures::svg;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "The loss is g(g(g(w))), with g(w) = 1 − s w (1 − w).

Examples:
  flatlab dynamics orbit --s 4 --lr 0.02 --start 0.3
  flatlab dynamics orbit --s 4 --lr 0.025 --plot chaos.svg"
)]
pub struct Flags {
    /// The loss's shape: one minimum at 1, four sharp ones at 4
    #[arg(long, default_value_t = 4.0)]
    s: f64,
    /// The learning rate
    #[arg(long, default_value_t = 0.02)]
    lr: f64,
    /// The first w
    #[arg(long, value_name = "W", default_value_t = 0.3)]
    start: f64,
    /// Steps that no figure counts; at most 10 million
    #[arg(long, value_name = "N", default_value_t = Orbit::BURN_IN)]
    burn_in: usize,
    /// Steps after those; at most 10 million
    #[arg(long, value_name = "N", default_value_t = Orbit::STEPS)]
    steps: usize,
    #[command(flatten)]
    plot: PlotFlag,
}

pub fn run(flags: &Flags) -> Result<Output> {
    flags.plot.check()?;
    let map = Map { s: flags.s, lr: flags.lr };
    let orbit = Orbit::of(map, flags.start, flags.burn_in, flags.steps)?;
    flags.plot.draw(|| svg::orbit(&orbit))?;
    Ok(Output::new(Kind::Orbit.json(&orbit), terminal::text(&[dynamics::orbit(&orbit)])))
}
