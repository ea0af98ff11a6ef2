//! `flatlab study`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::console::{self, Report};
use flatlab::lock;
use flatlab::progress::Stderr;
use flatlab::site::bundle::template;
use flatlab::study::record::write_manifest;
use flatlab::study::slurm::SlurmFlags;
use flatlab::study::{self, Overrides, Plan, Shard, estimate, pool};
use flatlab_results::render::{Format, dynamics, terminal};
use flatlab_results::stored::layout::PAGE;
use flatlab_results::{gather, publish};
use serde_json::json;

use super::compare;

#[derive(Default, clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Each flag under Study, Device, Data, Network, Training and \"Along the run\" is also a key of the file, and overrides it.

Examples:
  flatlab study laptop --out study
  flatlab study paper-resnet18 --dry-run
  flatlab study stability-laptop --out stability
  flatlab study controls --print > mine.toml
  flatlab study mine.toml --out study --slurm --partition gpu --gpus 1 --time 4:00:00"
)]
pub struct Flags {
    /// paper-resnet18, paper-resnet50, controls, laptop, demo, stability-resnet18, stability-vgg16 or
    /// stability-laptop, or a TOML file
    #[arg(value_name = "PRESET|FILE")]
    study: PathBuf,
    /// Print the preset, to edit it
    #[arg(long, conflicts_with_all = ["dry_run", "slurm"])]
    print: bool,
    /// List the runs, and estimate their time, memory and disk
    #[arg(long)]
    dry_run: bool,
    /// Runs at a time: they share out the cores, or take a GPU each [default: 1; with --slurm, all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Do only part I of N, counted from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    slurm: SlurmFlags,
    /// Where the page goes, if not into the study's folder.
    #[arg(skip)]
    page: Option<PathBuf>,
}

impl Flags {
    pub fn of_preset(name: &str, overrides: Overrides, page: Option<PathBuf>) -> Self {
        Self { study: name.into(), overrides, page, ..Self::default() }
    }
}

pub fn run(flags: &Flags) -> Result<Report> {
    if flags.print {
        let text = study::text_of(&flags.study)?;
        if !flags.overrides.0.is_empty() {
            console::note("warning: --print shows the study as it is written, without your flags");
        }
        return Ok(Report::new(json!({ "toml": text }), text.trim_end().into()));
    }
    let plan = Plan::new(&flags.study, &flags.overrides)?;
    let (all, remaining) = (plan.share(flags.shard), plan.remaining(flags.shard));
    let jobs = flags.jobs.map(usize::from);
    if flags.slurm.slurm && !flags.dry_run && !remaining.is_empty() {
        write_manifest(&plan)?;
        return flags.slurm.submit(&plan, &remaining, jobs);
    }
    let slots = if flags.dry_run || !remaining.is_empty() {
        let (compute, slots) = pool::prepare(&plan, &remaining, jobs.unwrap_or(1))?;
        if flags.dry_run {
            return estimate::report(&plan, &all, &remaining, &compute, &slots);
        }
        slots
    } else {
        Vec::new()
    };
    write_manifest(&plan)?;
    console::note(format!(
        "{} of {} runs to do, in {}",
        remaining.len(),
        all.len(),
        plan.out.display()
    ));
    pool::run(&plan, &remaining, &slots)?;

    let _turn = lock::take_turn(&plan.out)?;
    let comparison = gather::compare(std::slice::from_ref(&plan.out), None)?;
    if let Err(cause) = publish::save_tables(&comparison, &plan.out) {
        console::note(format!("warning: the tables are not saved: {cause:#}"));
    }
    let mut tables = compare::report(&comparison, Format::Table)?;
    if plan.runs.iter().any(|it| it.outline.config.recipe.leave_out.is_some()) {
        let series = gather::series_in(std::slice::from_ref(&plan.out), None, None)?;
        match dynamics::blocks(&series.into()) {
            Ok(blocks) => tables = tables.followed_by(terminal::text(&blocks)),
            Err(cause) => console::note(format!("warning: the stability is not shown: {cause}")),
        }
    }
    let page = flags.page.clone().unwrap_or_else(|| plan.out.join(PAGE));
    match save_page(&plan.out, &page) {
        Ok(()) => {
            console::note(format!("saved {}", page.display()));
            tables = tables.followed_by(format!("To see or share this, open {}", page.display()));
        }
        Err(cause) => console::note(format!("warning: the page is not saved: {cause:#}")),
    }
    console::note("");
    Ok(tables.passing_if(remaining.iter().all(|run| plan.is_settled(run))))
}

fn save_page(study: &Path, page: &Path) -> Result<()> {
    publish::check_ours(page)?;
    publish::save_page(&publish::collect(&[study.into()], None, &Stderr)?, &template()?, page)
        .map(drop)
}
