//! `flatlab study`.

use std::env::current_exe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use flatlab::console;
use flatlab::study::{self, Estimate, Plan, Shard, Slurm, StudyOverrides, Submission};
use flatlab_results::render::terminal;
use flatlab_results::stored::layout::PAGE;
use indicatif::{HumanBytes, HumanDuration};
use serde_json::json;

use super::compare;
use super::flags::FlagsOf;
use super::output::Output;

#[derive(clap::Args)]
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
    /// paper-resnet18, paper-resnet50, sam-paper, controls, laptop, demo, stability-resnet18,
    /// stability-vgg16 or stability-laptop, or a TOML file
    #[arg(value_name = "PRESET|FILE")]
    study: PathBuf,
    /// Print the preset, to edit it
    #[arg(long, conflicts_with_all = ["dry_run", "slurm"])]
    print: bool,
    /// List the runs, and estimate their time, memory and disk
    #[arg(long)]
    dry_run: bool,
    /// Runs at a time: they share out the cores, or the GPUs as their memory allows [default: 1; with --slurm, all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Do only part I of N, counted from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    overrides: FlagsOf<StudyOverrides>,
    /// Submit each run as a task of a Slurm array, and a job that gathers them
    #[arg(long, conflicts_with = "shard", help_heading = "Slurm")]
    slurm: bool,
    #[command(flatten)]
    resources: FlagsOf<Slurm>,
    /// Any other option for the tasks' sbatch, such as --sbatch=--qos=long; repeat it for more
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true,
        help_heading = "Slurm"
    )]
    sbatch: Vec<String>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    if flags.print {
        let text = study::text_of(&flags.study)?;
        if !flags.overrides.texts().is_empty() {
            console::note("warning: --print shows the study as it is written, without your flags");
        }
        return Ok(Output::new(json!({ "toml": text }), text.trim_end().into()));
    }
    let plan = Plan::new(&flags.study, &flags.overrides)?;
    let (remaining, jobs) = (plan.remaining(flags.shard), flags.jobs.map(usize::from));
    if flags.dry_run {
        let estimate = study::estimate(&plan, flags.shard, jobs.unwrap_or(1))?;
        Ok(Output::new(json!(estimate), describe_estimate(&estimate, remaining.len(), &plan.out)))
    } else if flags.slurm && !remaining.is_empty() {
        let slurm = Slurm { sbatch: flags.sbatch.clone(), ..flags.resources.0.clone() };
        let submission = slurm.submit(&plan, &remaining, jobs, &current_exe()?)?;
        let text = describe_submission(&submission, &plan.out)?;
        Ok(Output::new(json!(submission), text).passing_if(submission.refused.is_empty()))
    } else {
        carry_out(&plan, flags.shard, jobs.unwrap_or(1), &plan.out.join(PAGE))
    }
}

pub(super) fn carry_out(
    plan: &Plan,
    shard: Option<Shard>,
    jobs: usize,
    page: &Path,
) -> Result<Output> {
    let found = study::carry_out(plan, shard, jobs, &current_exe()?, page)?;
    console::note("");
    let stability = found.stability.map(|blocks| terminal::text(&blocks));
    let page = found.page.map(|page| format!("To see or share this, open {}", page.display()));
    let tables = compare::summary(&found.comparison)?.passing_if(found.is_settled);
    Ok(stability.into_iter().chain(page).fold(tables, Output::followed_by))
}

fn describe_estimate(estimate: &Estimate, remaining: usize, out: &Path) -> String {
    let time = |seconds: f64| {
        HumanDuration(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)).to_string()
    };
    let rows = estimate.runs.iter().map(|run| {
        let left = if run.seconds > 0.0 { time(run.seconds) } else { String::new() };
        vec![run.run.clone(), run.state.into(), run.epochs_left.to_string(), left]
    });
    let on_card = estimate.device_memory_bytes.map(HumanBytes);
    format!(
        "{}\n\nEstimates for {remaining} of {} runs, from a few steps on {}, {} at a time:\n  \
         time     {}\n  memory   {}{}\n  disk     {} in {}\nNo run was started.",
        terminal::table(&["run", "state", "epochs left", "time"], 2, rows),
        estimate.runs.len(),
        estimate.device,
        estimate.jobs,
        time(estimate.seconds),
        HumanBytes(estimate.memory_bytes),
        on_card.map(|it| format!(", and {it} on the device for each run")).unwrap_or_default(),
        HumanBytes(estimate.disk_bytes),
        out.display()
    )
}

fn describe_submission(submission: &Submission, out: &Path) -> Result<String> {
    let Submission { array_jobs, gather_job, tasks, queued, refused, script, .. } = submission;
    let mut lines = Vec::new();
    if !queued.is_empty() {
        lines.push(format!("Skipped {} that Slurm has already.", count_of_runs(queued)));
    }
    if let Some(script) = script {
        let then = gather_job.as_ref().map(|job| {
            format!(", and job {job} then writes the tables and the page to {}", out.display())
        });
        lines.push(format!(
            "Submitted {} as job{} {}{}.\nScripts and logs are in {}.",
            count_of_runs(tasks),
            if array_jobs.len() > 1 { "s" } else { "" },
            array_jobs.join(", "),
            then.unwrap_or_default(),
            script.parent().unwrap_or(script).display(),
        ));
    }
    if !refused.is_empty() {
        let refused = count_of_runs(refused);
        lines.push(format!(
            "Slurm refused {refused}. The same command submits only what is missing."
        ));
    }
    let command = shlex::try_join(["flatlab", "compare", &out.to_string_lossy()])?;
    lines.push(format!("To see how far they have got: {command}"));
    Ok(lines.join("\n"))
}

fn count_of_runs(runs: &[String]) -> String {
    format!("{} run{}", runs.len(), if runs.len() == 1 { "" } else { "s" })
}
