//! Queues those of a study's runs that are not queued yet.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatlab_results::refusal::refuse;
use flatlab_results::stored::layout::PAGE;
use serde::Serialize;

use super::cluster::{self, ARRAY, Job};
use super::options::{Slurm, option};
use super::script::{self, text};
use crate::console;
use crate::device::Choice;
use crate::study::plan::{Plan, Planned};
use crate::study::record::Record;

/// The jobs that Slurm took.
#[derive(Default, Serialize)]
pub struct Submission {
    /// The first array's number, unless every run was queued already.
    pub array_job: Option<String>,
    /// Every array's. There are several if the site allows too few tasks in one.
    pub array_jobs: Vec<String>,
    /// That of the job which writes the tables and the page, if Slurm took one.
    pub gather_job: Option<String>,
    /// The run of each task, array by array.
    pub tasks: Vec<String>,
    /// The runs that were waiting or running already.
    pub queued: Vec<String>,
    /// The runs of the arrays that Slurm refused, after it had taken others.
    pub refused: Vec<String>,
    /// The first array's script. The logs lie beside it.
    pub script: Option<PathBuf>,
}

fn names(runs: &[&Planned]) -> Vec<String> {
    runs.iter().map(|run| run.name.clone()).collect()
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
        let (out, program) = (std::path::absolute(&plan.out)?, text(program)?);
        let folder = out.join("slurm");
        if text(&folder)?.contains('\\') {
            refuse!("Slurm cannot log to a path with a backslash\n  Choose another --out.");
        }
        // While this is held, a second submission waits, and then finds these runs queued.
        let record = Record::prepare(plan, runs, &plan.out.join(PAGE))?;
        let in_queue = cluster::queued_runs(&folder, self.clusters())?;
        let (queued, runs): (Vec<&Planned>, Vec<_>) =
            runs.iter().partition(|run| in_queue.contains(&run.name));
        let arrays = self.submit_arrays(plan, &runs, jobs, program, &folder);
        // Only an empty folder goes.
        let arrays = arrays.inspect_err(|_| drop(fs::remove_dir(&folder)))?;
        record.write()?;

        let (tasks, refused) = runs.split_at(arrays.iter().map(|(_, tasks)| tasks).sum());
        let mut submission = Submission {
            array_jobs: arrays.iter().map(|(job, _)| job.number.clone()).collect(),
            tasks: names(tasks),
            queued: names(&queued),
            refused: names(refused),
            ..Submission::default()
        };
        let Some((first, _)) = arrays.into_iter().next() else { return Ok(submission) };
        let mut options = self.job_options("flatlab-gather", &folder, "gather-%j.log")?;
        options.push(format!("--dependency=afterany:{}", submission.array_jobs.join(":")));
        options.extend(option("clusters", first.cluster.as_deref()));
        match cluster::sbatch(&folder, "gather", &script::gather(&out, program)?, &options) {
            Ok(job) => submission.gather_job = Some(job.number),
            // Some partitions take no job without a GPU. The runs are queued, and lose nothing.
            Err(cause) => console::note(format!(
                "warning: no job will gather the results: {cause:#}\n  \
                 Once the runs have ended, the same command writes the tables and the page."
            )),
        }
        Ok(Submission { array_job: Some(first.number), script: Some(first.script), ..submission })
    }

    /// Each array that Slurm took, with its count of tasks. It fails only if Slurm took none.
    fn submit_arrays(
        &self,
        plan: &Plan,
        runs: &[&Planned],
        jobs: Option<usize>,
        program: &str,
        folder: &Path,
    ) -> Result<Vec<(Job, usize)>> {
        let limit = cluster::array_limit(self.clusters());
        if limit == 0 {
            refuse!(
                "this cluster takes no arrays: its MaxArraySize is 0\n  \
                 Submit jobs of your own, each of which runs the study with one --shard."
            );
        }
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        let mut device = plan.settings.device.device;
        if device == Choice::Auto && self.task_gpus(device).is_some() {
            // A task that holds a card should fail if it cannot use it, and not train on the CPU.
            device = Choice::Gpu(None);
        } else if device == Choice::Auto && !runs.is_empty() {
            console::note("warning: the tasks ask for no GPU; --gpus 1 does");
        }
        let mut arrays: Vec<(Job, usize)> = Vec::new();
        for runs in runs.chunks(limit) {
            let mut options = self.job_options("flatlab", folder, "runs-%A_%a.log")?;
            let at_once = jobs.map(|jobs| format!("%{jobs}")).unwrap_or_default();
            options.push(format!("--array=0-{}{at_once}", runs.len() - 1));
            options.extend(self.task_options(&plan.settings.device));
            if let Some((earlier, _)) = arrays.last() {
                options.extend(option("clusters", earlier.cluster.as_deref()));
                // Slurm caps the tasks of each array apart, so under a cap the arrays take turns.
                options.extend(jobs.map(|_| format!("--dependency=afterany:{}", earlier.number)));
            }
            let script = script::array(plan, runs, program, device)?;
            match cluster::sbatch(folder, ARRAY, &script, &options) {
                Ok(job) => arrays.push((job, runs.len())),
                Err(cause) if arrays.is_empty() => return Err(cause),
                Err(cause) => {
                    console::note(format!("error: {cause:#}"));
                    break;
                }
            }
        }
        Ok(arrays)
    }

    /// Those of any job called `name`, whose `log` is in `folder`.
    fn job_options(&self, name: &str, folder: &Path, log: &str) -> Result<Vec<String>> {
        // Slurm reads % as the start of a pattern.
        let output = format!("--output={}/{log}", text(folder)?.replace('%', "%%"));
        let own = vec![format!("--job-name={name}"), output, "--open-mode=append".into()];
        Ok([own, self.common_options()].concat())
    }
}
