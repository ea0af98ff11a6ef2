//! `flatlab demo`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::console::Report;
use flatlab::device::DeviceFlags;
use flatlab::failure::Interrupted;
use flatlab::study::Overrides;
use flatlab_results::refusal::refuse;

use super::study;

const PAGE: &str = "demo-report.html";
const CAVEAT: &str = "These are short runs of a small network on a few images: they show how a study works, not which\n\
                      method is best. Next: flatlab study laptop";

#[derive(clap::Args)]
#[command(after_help = "Its three seeds start at --seed. To change more: flatlab study demo --help

Example:
  flatlab demo --out demo")]
pub struct Flags {
    /// Keep the study in DIR [default: keep only its page, as demo-report.html]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let scratch = tempfile::tempdir()?;
    let Some(out) = flags.out.as_deref().unwrap_or(scratch.path()).to_str() else {
        refuse!("--out must be a path in UTF-8");
    };
    let DeviceFlags { device, threads, seed } = flags.device;
    let settings = [
        ("out", out.into()),
        ("seeds", format!("{seed},{},{}", seed + 1, seed + 2)),
        ("device", device.to_string()),
    ];
    let settings = settings.into_iter().chain(threads.map(|it| ("threads", it.to_string())));
    let overrides = Overrides(settings.map(|(key, value)| (key.into(), value)).collect());
    let page = flags.out.is_none().then(|| PAGE.into());
    match study::run(&study::Flags::of_preset("demo", overrides, page)) {
        Err(error) if flags.out.is_none() => Err(Interrupted::unkept(error)),
        report => Ok(report?.followed_by(CAVEAT)),
    }
}
