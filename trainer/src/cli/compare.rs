//! `flatlab compare`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::atomic;
use flatlab::console::{self, Report};
use flatlab::results::{self, Format};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  flatlab compare study
  flatlab compare study --baseline fsfp --format latex > tables.tex
  flatlab compare runs/sgd-seed0 runs/sgd-seed1 runs/sam-seed0 runs/sam-seed1
  flatlab compare mine.csv --json")]
pub struct Flags {
    /// Studies, runs, folders of runs, or tables with a `method` column and a row for each run
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The method or arm that the others are held against [default: the study's, else sgd]
    #[arg(long, value_name = "METHOD")]
    baseline: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,
    /// Also write every format into this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let _turn = flags.save.as_deref().map(atomic::take_turn).transpose()?;
    let comparison = results::compare(&flags.paths, flags.baseline.as_deref())?;
    if let Some(folder) = &flags.save {
        for (_, name) in results::FILES {
            flags
                .paths
                .iter()
                .try_for_each(|path| atomic::check_distinct("--save", &folder.join(name), path))?;
        }
        results::save(&comparison, folder)?;
        console::note(format!("saved the tables in {}", folder.display()));
    }
    flags.format.report(&comparison)
}
