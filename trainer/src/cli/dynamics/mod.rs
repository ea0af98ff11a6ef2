//! `flatlab dynamics`.

mod bifurcation;
mod linear;
mod orbit;
mod stability;

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::console;
use flatlab_results::atomic;

use crate::cli::output::Output;
use crate::cli::paths::check_output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Follow gradient descent on a toy loss: its attractor, period and Lyapunov exponent
    Orbit(orbit::Flags),
    /// Draw that loss's attractors over a range of learning rates
    Bifurcation(bifurcation::Flags),
    /// Find the stability β and the mixing rate, from a leave-one-out study or a file of losses
    Stability(stability::Flags),
    /// Hold what a small network's linearisation predicts against real gradient descent
    Linear(linear::Flags),
}

impl Command {
    pub fn run(&self) -> Result<Output> {
        match self {
            Self::Orbit(flags) => orbit::run(flags),
            Self::Bifurcation(flags) => bifurcation::run(flags),
            Self::Stability(flags) => stability::run(flags),
            Self::Linear(flags) => linear::run(flags),
        }
    }
}

#[derive(clap::Args)]
struct PlotFlag {
    /// Draw the result
    #[arg(long, value_name = "F.svg")]
    plot: Option<PathBuf>,
}

impl PlotFlag {
    fn check(&self) -> Result<()> {
        self.plot.iter().try_for_each(|it| check_output("--plot", it, "svg"))
    }

    fn draw(&self, svg: impl FnOnce() -> String) -> Result<()> {
        self.plot.as_deref().map_or(Ok(()), |path| save_picture(path, svg().as_bytes()))
    }
}

fn save_picture(path: &Path, bytes: &[u8]) -> Result<()> {
    atomic::write(path, bytes).map(|()| console::note(format!("drew {}", path.display())))
}
