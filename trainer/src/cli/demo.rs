//! `flatlab demo`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::device::DeviceSettings;
use flatlab::interrupt::Interrupted;
use flatlab::study::{Plan, StudyOverrides};
use flatlab_results::refusal::refuse;
use flatlab_results::stored::layout;
use flatlab_shared::setting::Declared;

use super::study;
use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;

const PAGE: &str = "demo-report.html";
const CAVEAT: &str = "These are short runs of a small network on a few images: they show how a study works, not which\n\
                      method is best. Next: flatlab study laptop";

#[derive(clap::Args)]
#[command(after_help = "Its five seeds start at --seed. To change more: flatlab study demo --help

Example:
  flatlab demo --out demo")]
pub struct Flags {
    /// Keep the study in DIR [default: keep only its page, as demo-report.html]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let scratch = tempfile::tempdir()?;
    let Some(out) = flags.out.as_deref().unwrap_or(scratch.path()).to_str() else {
        refuse!("--out must be a path in UTF-8");
    };
    flags.device.check()?;
    let DeviceSettings { device, threads, seed } = *flags.device;
    let seeds = [0, 1, 2, 3, 4].map(|step| (seed + step).to_string()).join(",");
    let overrides = StudyOverrides::default()
        .with([("out", out.into()), ("seeds", seeds), ("device", device.to_string())])?
        .with(threads.map(|it| ("threads", it.to_string())))?;
    let plan = Plan::new("demo".as_ref(), &overrides)?;
    let page = if flags.out.is_some() { plan.out.join(layout::PAGE) } else { PAGE.into() };
    match study::carry_out(&plan, None, 1, &page) {
        Err(error) if flags.out.is_none() => Err(Interrupted::unkept(error)),
        report => Ok(report?.followed_by(CAVEAT)),
    }
}
