//! `--plot`, and saving what it asks for.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::console;
use flatlab_results::atomic;

use crate::cli::paths::check_output;

#[derive(clap::Args)]
pub struct PlotFlag {
    /// Draw the result
    #[arg(long, value_name = "F.svg")]
    plot: Option<PathBuf>,
}

impl PlotFlag {
    pub fn check(&self) -> Result<()> {
        self.plot.iter().try_for_each(|it| check_output("--plot", it, "svg"))
    }

    pub fn draw(&self, svg: impl FnOnce() -> String) -> Result<()> {
        self.plot.as_deref().map_or(Ok(()), |path| save_picture(path, svg().as_bytes()))
    }
}

pub fn save_picture(path: &Path, bytes: &[u8]) -> Result<()> {
    atomic::write(path, bytes).map(|()| console::note(format!("drew {}", path.display())))
}
