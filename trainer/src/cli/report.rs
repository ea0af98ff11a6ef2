//! `flatlab report`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::progress::Stderr;
use flatlab::site::bundle::template;
use flatlab_results::publish;
use flatlab_results::stored::layout::PAGE;
use indicatif::HumanBytes;
use serde_json::json;

use crate::cli::compare::baselines;
use crate::cli::layout::RunTableFlags;
use crate::cli::output::Output;
use crate::cli::paths::{check_distinct, check_output};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  flatlab report study --out results.html
  flatlab report runs/sgd-seed0 runs/sam-seed0 mine.csv
  flatlab report sgd.npz fsfp.npz --out logits.html
  flatlab report stability-study losses.csv diagram.json")]
pub struct Flags {
    /// Any mix of studies, runs, tables of results, files of logits or of loss series, what `dynamics
    /// --json` printed, and earlier pages or their JSON
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The page to write [default: report.html]
    #[arg(long, value_name = "FILE.html")]
    out: Option<PathBuf>,
    /// The method or arm that the page first holds the others against; several give each group its own [default: the study's, else sgd]
    #[arg(long, value_name = "METHOD,…")]
    baseline: Vec<String>,
    #[command(flatten)]
    table: RunTableFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let out = flags.out.clone().unwrap_or(PAGE.into());
    check_output("--out", &out, publish::PAGE_FILE)?;
    flags.paths.iter().try_for_each(|path| check_distinct("--out", &out, path))?;
    let results = publish::collect_with(
        &flags.paths,
        baselines(&flags.baseline).as_deref(),
        &flags.table.hints(),
        &Stderr,
    )?;
    let (bytes, path) = (publish::save_page(&results, &template()?, &out)?, out.to_string_lossy());
    Ok(Output::new(
        json!({ "path": path, "bytes": bytes, "runs": results.runs.len() }),
        format!("Wrote {path} ({}). It opens in a browser, offline.", HumanBytes(bytes as u64)),
    ))
}
