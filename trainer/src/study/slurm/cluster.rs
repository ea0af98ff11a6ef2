//! Slurm's own commands: submitting a job, and asking after the queue and the site's limits.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::options::option;
use super::script;

/// What an array's script is called, before its job's number.
pub(super) const ARRAY: &str = "runs";
/// Slurm limits the size of a script too, and its usual `MaxArraySize` allows this many.
const MAX_TASKS: usize = 1000;

pub(super) struct Job {
    pub(super) number: String,
    /// Only if it went to another than the local one.
    pub(super) cluster: Option<String>,
    pub(super) script: PathBuf,
}

/// What `command` prints. If it fails, that is the `failure`.
fn answer(command: &mut Command, failure: &str) -> Result<String> {
    let output = match command.output() {
        Ok(output) => output,
        Err(cause) => bail!(
            "cannot run {}: {cause}\n  Use --slurm on a cluster's login node, or --shard with another scheduler.",
            command.get_program().display()
        ),
    };
    ensure!(
        output.status.success(),
        "{failure}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn script_path(folder: &Path, name: &str, job: u64) -> PathBuf {
    folder.join(format!("{name}-{job}.sh"))
}

/// Keeps `script` in `folder` under `name` and its job's number, and submits it.
pub(super) fn sbatch(folder: &Path, name: &str, script: &str, options: &[String]) -> Result<Job> {
    let mut file = tempfile::Builder::new().prefix(name).suffix(".sh").tempfile_in(folder)?;
    file.write_all(script.as_bytes())?;
    let mut command = Command::new("sbatch");
    let answer =
        answer(command.arg("--parsable").args(options).arg(file.path()), "Slurm refused the job")?;
    // The answer is NUMBER, or NUMBER;CLUSTER.
    let mut parts = answer.lines().last().unwrap_or_default().trim().split(';');
    let job = parts.next().and_then(|it| it.parse::<u64>().ok());
    let job = job.with_context(|| format!("sbatch gave no job number, but `{}`", answer.trim()))?;
    let path = script_path(folder, name, job);
    file.persist(&path)?;
    Ok(Job { number: job.to_string(), cluster: parts.next().map(String::from), script: path })
}

/// The most tasks in one array. If the site does not tell, sbatch has the last word.
pub(super) fn array_limit(clusters: Option<&str>) -> usize {
    let mut command = Command::new("scontrol");
    command.args(option("clusters", clusters)).args(["show", "config"]);
    let config = answer(&mut command, "").unwrap_or_default().to_lowercase();
    let words: Vec<&str> =
        config.split([' ', '\n', ',', '=']).filter(|it| !it.is_empty()).collect();
    let limits = words
        .array_windows()
        .filter(|[name, _]| ["maxarraysize", "max_array_tasks"].contains(name));
    limits.filter_map(|[_, value]| value.parse().ok()).fold(MAX_TASKS, usize::min)
}

/// The runs whose tasks wait or run, of the arrays that the user has submitted from `folder`.
pub(super) fn queued_runs(folder: &Path, clusters: Option<&str>) -> Result<BTreeSet<String>> {
    let Ok(folder) = fs::canonicalize(folder) else { return Ok(BTreeSet::new()) };
    let mut command = Command::new("squeue");
    command.args(["--me", "--all", "--array", "--noheader", "--format=%F %K %T %o"]);
    command.args(option("clusters", clusters));
    // These hold a user's usual filters.
    let filters = std::env::vars_os().filter(|it| it.0.to_string_lossy().starts_with("SQUEUE_"));
    for (name, _) in filters {
        command.env_remove(name);
    }
    let queue = answer(&mut command, "cannot tell which runs are queued already")?;
    let mut arrays = BTreeMap::new();
    let run = |line: &str| {
        let [job, task, state, submitted] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (job, task): (u64, usize) = (job.parse().ok()?, task.parse().ok()?);
        let runs = arrays.entry(job).or_insert_with(|| {
            // A job's number is used again in time, perhaps for another study.
            let place = fs::canonicalize(Path::new(submitted).parent()?).ok();
            let path = script_path(&place.filter(|it| *it == folder)?, ARRAY, job);
            Some(script::runs_of(&fs::read_to_string(path).ok()?))
        });
        // A task that was just cancelled lingers in this state.
        runs.as_ref().filter(|_| state != "COMPLETING")?.get(&task).cloned()
    };
    Ok(queue.lines().filter_map(run).collect())
}
