//! Submits a study to Slurm: an array with a task for each run, and a job that gathers the results.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use flatlab_results::refusal::refuse;
use flatlab_results::stored::layout::PAGE;
use serde_json::json;

use super::plan::{Plan, Planned};
use super::task;
use crate::console::{self, Report};

/// Seconds before the time limit at which a task is told to save. Slurm may be up to a minute early.
const NOTICE: u32 = 60;
/// Slurm's `MaxArraySize`, unless a cluster raises it, is 1,001.
const MAX_TASKS: usize = 1000;

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Slurm")]
pub struct SlurmFlags {
    /// Submit each run as a task of a Slurm array, and a job that gathers them
    #[arg(long, conflicts_with = "shard")]
    pub slurm: bool,
    /// The partition
    #[arg(long, requires = "slurm")]
    partition: Option<String>,
    /// The account to charge
    #[arg(long, requires = "slurm")]
    account: Option<String>,
    /// Each task's GPU, such as 1 or a100:1 [default: 1 with --device gpu, else none]
    #[arg(long, value_name = "[TYPE:]N", requires = "slurm")]
    gpus: Option<String>,
    /// Each task's time limit, such as 4:00:00; a task that meets it saves and queues again
    #[arg(long, requires = "slurm")]
    time: Option<String>,
    /// Each task's memory, such as 8G
    #[arg(long, value_name = "SIZE", requires = "slurm")]
    mem: Option<String>,
    /// Any other option for the tasks' sbatch, such as --sbatch=--qos=long; repeat it for more
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    Ok(shlex::try_join(words)?)
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}

fn array_script(plan: &Plan, runs: &[&Planned], program: &str, device: &str) -> Result<String> {
    let mut script = "#!/bin/bash\ncase $SLURM_ARRAY_TASK_ID in\n".to_owned();
    for (index, run) in runs.iter().enumerate() {
        let mut arguments = task::arguments(plan, run)?;
        arguments.push(format!("--device={device}"));
        let folder = quoted([text(&std::path::absolute(&run.folder)?)?])?;
        let line = quoted([program].into_iter().chain(arguments.iter().map(String::as_str)))?;
        script += &format!("{index})\n    run={folder}\n    set -- {line}\n    ;;\n");
    }
    Ok(script + "esac\n\n" + include_str!("task.sh"))
}

struct Job {
    number: String,
    /// Only if it went to another than the local one.
    cluster: Option<String>,
    script: PathBuf,
}

/// Keeps `script` in `folder` under a name of its own, and submits it.
fn sbatch(folder: &Path, name: &str, script: &str, options: &[String]) -> Result<Job> {
    let mut file = tempfile::Builder::new().prefix(name).suffix(".sh").tempfile_in(folder)?;
    file.write_all(script.as_bytes())?;
    let output = match Command::new("sbatch")
        .arg("--parsable")
        .args(options)
        .arg(file.path())
        .output()
    {
        Ok(output) => output,
        Err(cause) => bail!(
            "cannot run sbatch: {cause}\n  Use --slurm on a cluster's login node, or --shard with another scheduler."
        ),
    };
    if !output.status.success() {
        bail!("Slurm refused the job: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    // The answer is NUMBER, or NUMBER;CLUSTER.
    let answer = String::from_utf8_lossy(&output.stdout);
    let mut parts = answer.lines().last().unwrap_or_default().trim().split(';');
    let job = parts.next().and_then(|it| it.parse::<u64>().ok());
    let job = job.with_context(|| format!("sbatch gave no job number, but `{}`", answer.trim()))?;
    let path = folder.join(format!("{name}-{job}.sh"));
    file.persist(&path)?;
    Ok(Job { number: job.to_string(), cluster: parts.next().map(String::from), script: path })
}

impl SlurmFlags {
    pub fn submit(&self, plan: &Plan, runs: &[&Planned], jobs: Option<usize>) -> Result<Report> {
        let (runs, later) = runs.split_at(runs.len().min(MAX_TASKS));
        let (out, program) = (std::path::absolute(&plan.out)?, std::env::current_exe()?);
        let (folder, program) = (out.join("slurm"), text(&program)?);
        if text(&folder)?.contains('\\') {
            refuse!("Slurm cannot log to a path with a backslash\n  Choose another --out.");
        }
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        let option = |name: &str, value: Option<&str>| value.map(|it| format!("--{name}={it}"));
        let options = |name: &str, log: &str, own: Vec<Option<String>>| -> Result<Vec<String>> {
            let common = [
                option("job-name", Some(name)),
                // Slurm reads % as the start of a pattern.
                option("output", Some(&format!("{}/{log}", text(&folder)?.replace('%', "%%")))),
                option("open-mode", Some("append")),
                option("partition", self.partition.as_deref()),
                option("account", self.account.as_deref()),
            ];
            Ok(common.into_iter().chain(own).flatten().collect())
        };
        let gpus = self
            .gpus
            .as_deref()
            .or(plan.device.starts_with("gpu").then_some("1"))
            .filter(|it| *it != "0");
        if gpus.is_none() && plan.device == "auto" && self.sbatch.is_empty() {
            console::note("warning: the tasks ask for no GPU; --gpus 1 does");
        }
        let at_once = jobs.map(|it| format!("%{it}")).unwrap_or_default();
        let mut own = vec![
            Some(format!("--array=0-{}{at_once}", runs.len() - 1)),
            Some("--requeue".into()),
            Some(format!("--signal=B:USR1@{NOTICE}")),
            gpus.map(|it| format!("--gres=gpu:{it}")),
            option("time", self.time.as_deref()),
            option("mem", self.mem.as_deref()),
            plan.flags.device.threads.map(|it| format!("--cpus-per-task={it}")),
        ];
        own.extend(self.sbatch.iter().cloned().map(Some));
        // A task that holds a card should fail if it cannot use it, and not train on the CPU.
        let device = if gpus.is_some() && plan.device == "auto" { "gpu" } else { &plan.device };
        let script = array_script(plan, runs, program, device)?;
        let Job { number: array, cluster, script: array_path } =
            sbatch(&folder, "runs", &script, &options("flatlab", "runs-%A_%a.log", own)?)?;

        let words = [program, "compare", text(&out)?, "--save", text(&out)?];
        let page = out.join(PAGE);
        let then = [program, "report", text(&out)?, "--out", text(&page)?];
        let script = format!("#!/bin/bash\n{} && exec {}\n", quoted(words)?, quoted(then)?);
        let own = vec![
            Some(format!("--dependency=afterany:{array}")),
            option("clusters", cluster.as_deref()),
            option("time", self.time.as_deref()),
            option("mem", self.mem.as_deref()),
        ];
        let compare = quoted(["flatlab", "compare", text(&plan.out)?])?;
        let gather =
            sbatch(&folder, "gather", &script, &options("flatlab-gather", "gather-%j.log", own)?);
        // Some partitions take no job without a GPU. The runs are queued by now, and lose nothing.
        let gather = gather
            .map_err(|cause| {
                console::note(format!("warning: no job will gather the results: {cause:#}"))
            })
            .ok();
        let gather = gather.map(|it| it.number);
        let then = gather.as_ref().map(|job| {
            format!(", and job {job} then writes the tables and the page to {}", plan.out.display())
        });
        let text = format!(
            "Submitted {} runs as job {array}{}.\nScripts and logs are in {}.\nTo see how far they have got: {compare}",
            runs.len(),
            then.unwrap_or_default(),
            folder.display()
        );
        if !later.is_empty() {
            console::note(format!(
                "warning: an array holds {MAX_TASKS} runs, so {} wait; submit again when these have ended",
                later.len()
            ));
        }
        let names: Vec<&str> = runs.iter().map(|run| run.name.as_str()).collect();
        Ok(Report::new(
            json!({ "array_job": array, "gather_job": gather, "tasks": names, "script": array_path }),
            text,
        ))
    }
}
