//! What a study's jobs ask of Slurm. An option of the user's displaces any of flatlab's that it excludes.

use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

use crate::device::{Choice, DeviceSettings};

/// Seconds before the time limit at which a task is told to save. Slurm may be up to a minute early.
const NOTICE: u32 = 60;
/// Each asks for GPUs, as a `--gres` or `--tres-per-task` that names them does.
const GPU_OPTIONS: [&str; 5] =
    ["--gpus", "-G", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"];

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

pub(super) fn option(name: &str, value: Option<&str>) -> Option<String> {
    value.map(|value| format!("--{name}={value}"))
}

impl Slurm {
    /// The value that the user last gave to any of `names`, in any of the ways that sbatch takes.
    fn given(&self, names: &[&str]) -> Option<&str> {
        self.sbatch.iter().enumerate().rev().find_map(|(index, word)| {
            names.iter().find_map(|name| match word.strip_prefix(name)? {
                "" => self.sbatch.get(index + 1).map(String::as_str),
                value if name.starts_with("--") => value.strip_prefix('='),
                value => Some(value),
            })
        })
    }

    fn given_gpus(&self) -> Option<&str> {
        let lists = ["--gres", "--tres-per-task"].map(|name| self.given(&[name]));
        let mut resources = lists.into_iter().flatten().flat_map(|list| list.split(','));
        self.given(&GPU_OPTIONS)
            .or(resources.find(|it| it.split([':', '/', '=']).any(|word| word == "gpu")))
    }

    /// The GPUs of each task, such as `a100:1`, unless there are none.
    pub(super) fn task_gpus(&self, device: Choice) -> Option<&str> {
        let usual = matches!(device, Choice::Gpu(_)).then_some("1");
        let gpus = self.given_gpus().or(self.gpus.as_deref()).or(usual);
        gpus.filter(|it| it.rsplit([':', '=']).next() != Some("0"))
    }

    /// The other clusters that the jobs go to, if any.
    pub(super) fn clusters(&self) -> Option<&str> {
        self.given(&["--clusters", "--cluster", "-M"])
    }

    /// Those of every job: where it runs, who pays, and its limits.
    pub(super) fn common_options(&self) -> Vec<String> {
        let has_memory = self.given(&["--mem-per-cpu", "--mem-per-gpu"]).is_some();
        let options = [
            option("partition", self.given(&["--partition", "-p"]).or(self.partition.as_deref())),
            option("account", self.given(&["--account", "-A"]).or(self.account.as_deref())),
            option("qos", self.given(&["--qos", "-q"])),
            option("time", self.given(&["--time", "-t"]).or(self.time.as_deref())),
            option("mem", self.mem.as_deref().filter(|_| !has_memory)),
        ];
        options.into_iter().flatten().collect()
    }

    /// Those of the tasks alone. Of two options with one name, sbatch takes the later.
    pub(super) fn task_options(&self, device: &DeviceSettings) -> Vec<String> {
        let mut options = vec!["--requeue".into(), format!("--signal=B:USR1@{NOTICE}")];
        let threads = device.threads.filter(|_| self.given(&["--cpus-per-gpu"]).is_none());
        options.extend(threads.map(|threads| format!("--cpus-per-task={threads}")));
        options.extend(self.sbatch.iter().cloned());
        if let Some(gpus) = self.task_gpus(device.device).filter(|_| self.given_gpus().is_none()) {
            let others = self.given(&["--gres"]).map(|it| format!(",{it}")).unwrap_or_default();
            options.push(format!("--gres=gpu:{gpus}{others}"));
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The options of a task with `--gpus 1 --mem 8G --threads 2`, after the two that all have.
    fn options(sbatch: &str) -> String {
        let sbatch = sbatch.split_whitespace().map(String::from).collect();
        let slurm =
            Slurm { gpus: Some("1".into()), mem: Some("8G".into()), sbatch, ..Slurm::default() };
        let device = DeviceSettings { threads: Some(2), ..DeviceSettings::default() };
        [&slurm.common_options()[..], &slurm.task_options(&device)[2..]].concat().join(" ")
    }

    #[test]
    fn a_users_option_displaces_those_that_it_excludes() {
        assert_eq!(options(""), "--mem=8G --cpus-per-task=2 --gres=gpu:1");
        for given in [
            "--gpus-per-node=1",
            "--gpus-per-task 1",
            "--gpus=a100:1",
            "-G1",
            "--gres=scratch:5,gpu:a100:2",
            "--tres-per-task=gres/gpu=1",
        ] {
            assert_eq!(options(given), format!("--mem=8G --cpus-per-task=2 {given}"));
        }
        let given = "--mem-per-gpu=4G --cpus-per-gpu=4";
        assert_eq!(options(given), format!("{given} --gres=gpu:1"));
    }

    #[test]
    fn other_resources_are_asked_for_beside_the_gpu() {
        assert!(options("--gres=scratch:5").ends_with(" --gres=gpu:1,scratch:5"));
        assert!(options("--gres-flags=enforce-binding").ends_with(" --gres=gpu:1"));
    }
}
