//! Submits a study to Slurm: an array with a task for each run, and a job that gathers the results.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use flatlab_results::refusal::refuse;
use flatlab_results::stored::layout::PAGE;
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;
use serde::Serialize;

use super::plan::{Plan, Planned};
use super::record::write_manifest;
use super::task;
use crate::console;
use crate::device::Choice;

/// Seconds before the time limit at which a task is told to save. Slurm may be up to a minute early.
const NOTICE: u32 = 60;
/// Slurm's `MaxArraySize`, unless a cluster raises it, is 1,001.
const MAX_TASKS: usize = 1000;

settings! {
    /// What a study's tasks ask of Slurm.
    #[derive(Clone, Debug)]
    pub struct Slurm under "Slurm" {
        /// The partition
        partition: Option<String> = None, requires("slurm");
        /// The account to charge
        account: Option<String> = None, requires("slurm");
        /// Each task's GPU, such as 1 or a100:1 [default: 1 with --device gpu, else none]
        gpus: Option<String> = None, placeholder("[TYPE:]N"), requires("slurm");
        /// Each task's time limit, such as 4:00:00; a task that meets it saves and queues again
        time: Option<String> = None, requires("slurm");
        /// Each task's memory, such as 8G
        mem: Option<String> = None, placeholder("SIZE"), requires("slurm");
        /// Any other options for the tasks' sbatch, which may hold commas
        sbatch: Vec<String> = Vec::new(), without_flag();
    }
}

/// The jobs that Slurm took.
#[derive(Serialize)]
pub struct Submission {
    /// The array's number.
    pub array_job: String,
    /// That of the job which writes the tables and the page, unless Slurm refused it.
    pub gather_job: Option<String>,
    /// The run of each task.
    pub tasks: Vec<String>,
    /// The array's script. The logs lie beside it.
    pub script: PathBuf,
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    Ok(shlex::try_join(words)?)
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}

fn array_script(plan: &Plan, runs: &[&Planned], program: &str, device: Choice) -> Result<String> {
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

impl Slurm {
    /// Queues `runs`, at most `jobs` at a time. Each task starts `program`, which is `flatlab`.
    pub fn submit(
        &self,
        plan: &Plan,
        runs: &[&Planned],
        jobs: Option<usize>,
        program: &Path,
    ) -> Result<Submission> {
        flatlab_results::publish::PAGE_FILE.check(&plan.out.join(PAGE))?;
        write_manifest(plan)?;
        let (runs, later) = runs.split_at(runs.len().min(MAX_TASKS));
        let (out, device) = (std::path::absolute(&plan.out)?, plan.settings.device.device);
        let (folder, program) = (out.join("slurm"), text(program)?);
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
            .or(matches!(device, Choice::Gpu(_)).then_some("1"))
            .filter(|it| *it != "0");
        if gpus.is_none() && device == Choice::Auto && self.sbatch.is_empty() {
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
            plan.settings.device.threads.map(|it| format!("--cpus-per-task={it}")),
        ];
        own.extend(self.sbatch.iter().cloned().map(Some));
        // A task that holds a card should fail if it cannot use it, and not train on the CPU.
        let device =
            if gpus.is_some() && device == Choice::Auto { Choice::Gpu(None) } else { device };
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
        let gather =
            sbatch(&folder, "gather", &script, &options("flatlab-gather", "gather-%j.log", own)?);
        // Some partitions take no job without a GPU. The runs are queued by now, and lose nothing.
        let gather = gather
            .map_err(|cause| {
                console::note(format!("warning: no job will gather the results: {cause:#}"))
            })
            .ok();
        if !later.is_empty() {
            console::note(format!(
                "warning: an array holds {MAX_TASKS} runs, so {} wait; submit again when these have ended",
                later.len()
            ));
        }
        Ok(Submission {
            array_job: array,
            gather_job: gather.map(|job| job.number),
            tasks: runs.iter().map(|run| run.name.clone()).collect(),
            script: array_path,
        })
    }
}
