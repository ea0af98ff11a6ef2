//! `--plot`, and saving what it asks for.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::console;
use flatlab_results::output::FileKind;

use crate::cli::paths::check_output;

/// An editor that saves one again changes how it opens.
pub const SVG: FileKind = FileKind {
    extension: "svg",
    is_ours: |bytes| {
        let opening = r#"font-size="12" stroke-linecap="round" stroke-linejoin="round">"#;
        String::from_utf8_lossy(bytes).lines().nth(1).is_some_and(|it| it.ends_with(opening))
    },
};

#[derive(clap::Args)]
pub struct PlotFlag {
    /// Draw the result
    #[arg(long, value_name = "F.svg")]
    plot: Option<PathBuf>,
}

impl PlotFlag {
    pub fn check(&self) -> Result<()> {
        self.plot.iter().try_for_each(|it| check_output("--plot", it, SVG))
    }

    pub fn draw(&self, svg: impl FnOnce() -> String) -> Result<()> {
        self.try_draw(|| Ok(svg()))
    }

    pub fn try_draw(&self, svg: impl FnOnce() -> Result<String>) -> Result<()> {
        self.plot.as_deref().map_or(Ok(()), |path| save_picture(path, SVG, svg()?.as_bytes()))
    }
}

pub fn save_picture(path: &Path, kind: FileKind, bytes: &[u8]) -> Result<()> {
    kind.write(path, bytes).map(|()| console::note(format!("drew {}", path.display())))
}
