//! `flatlab dynamics`.

mod bifurcation;
mod linear;
mod orbit;
mod stability;

use anyhow::Result;

use crate::cli::output::Output;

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
