//! Where a step's launches, bytes and time go, kernel by kernel.

use std::time::Instant;

use anyhow::Result;
use flatlab_kernels::device::Kind;
use flatlab_kernels::launches::{Clock, Launch, Watch, watch};
use flatlab_results::refusal::refuse;
use flatlab_shared::training::Trainer;
use serde::Serialize;

use super::plan::Plan;
use crate::device::Compute;
use crate::progress::Progress;

/// The most steps whose kernels are timed one by one.
const TIMED_STEPS: usize = 9;

/// One step of one method. Where the step was only counted, it has no times.
#[derive(Serialize)]
pub struct Profile {
    /// The method's name.
    pub method: &'static str,
    /// The kernels that it launches.
    pub launches: usize,
    /// What flatlab's own kernels must read and write.
    pub bytes: u64,
    /// The least time that the host took to hand a step to an idle device.
    pub host_seconds: Option<f64>,
    /// The sum of the kernels' times.
    pub device_seconds: Option<f64>,
    /// Where those come from.
    pub clock: Option<Clock>,
    /// The costliest first.
    pub kernels: Vec<KernelProfile>,
}

/// All of a step's launches of one kernel.
#[derive(Serialize)]
pub struct KernelProfile {
    /// Its function.
    pub name: String,
    /// How many there are.
    pub launches: usize,
    /// What they must read and write, unless the kernel is burn's.
    pub bytes: Option<u64>,
    /// Their time.
    pub seconds: Option<f64>,
    /// That, over the time of all kernels.
    pub share: Option<f64>,
    /// The time of each, in the step's order, which tells the layers apart.
    pub launch_seconds: Option<Vec<f64>>,
}

fn seconds<'a>(launches: impl IntoIterator<Item = &'a Launch>) -> Option<Vec<f64>> {
    launches.into_iter().map(|launch| Some(launch.time?.0)).collect()
}

impl Profile {
    fn of(method: &'static str, mut launches: Vec<Launch>) -> Self {
        let device_seconds = seconds(&launches).map(|each| each.iter().sum());
        launches.sort_by_cached_key(Launch::name);
        let kernel = |own: &[Launch]| {
            let launch_seconds = seconds(own);
            let seconds = launch_seconds.as_ref().map(|each| each.iter().sum());
            KernelProfile {
                name: own[0].name(),
                launches: own.len(),
                bytes: own.iter().map(|launch| launch.bytes).sum(),
                seconds,
                share: seconds.zip(device_seconds).map(|(own, all): (f64, f64)| own / all),
                launch_seconds,
            }
        };
        let mut kernels: Vec<_> =
            launches.chunk_by(|a, b| a.name() == b.name()).map(kernel).collect();
        let time = |kernel: &KernelProfile| kernel.seconds.unwrap_or(0.0);
        kernels.sort_by(|a, b| time(b).total_cmp(&time(a)).then(b.bytes.cmp(&a.bytes)));
        Self {
            method,
            launches: launches.len(),
            bytes: launches.iter().filter_map(|launch| launch.bytes).sum(),
            host_seconds: None,
            device_seconds,
            clock: launches.iter().find_map(|launch| Some(launch.time?.1)),
            kernels,
        }
    }
}

impl Plan {
    /// Each method's launches and bytes. The kernels are compiled but not run, so a software
    /// adapter can count a step of any size.
    pub fn count(&self, compute: &Compute) -> Result<Vec<Profile>> {
        compute.kernels.assume(self.precision)?;
        self.each_method("counting launches", compute, |method, trainer| {
            // The first step also sets up its epoch.
            let [_, launches] = [(); 2].map(|()| watch(Watch::DryRun, || trainer.step()).1);
            compute.device.sync()?;
            Ok(Profile::of(method, launches))
        })
    }

    /// The same with times, from the step whose kernels took the median time.
    pub fn profile(&self, compute: &Compute) -> Result<Vec<Profile>> {
        self.ready_kernel(compute)?;
        self.each_method("timing each kernel", compute, |method, trainer| {
            let mut host_seconds = f64::INFINITY;
            // The first step compiles, and the second settles the memory.
            for _ in 0..2 + self.steps {
                let start = Instant::now();
                trainer.step();
                compute.device.flush()?;
                host_seconds = host_seconds.min(start.elapsed().as_secs_f64());
                compute.device.sync()?;
            }
            let mut steps: Vec<Profile> = (0..self.steps.min(TIMED_STEPS))
                .map(|_| Profile::of(method, watch(Watch::Time, || trainer.step()).1))
                .collect();
            // Kernels that fail are skipped, which is quick, and only a read reports them.
            pollster::block_on(trainer.snapshot())?;
            let time = |step: &Profile| step.device_seconds.unwrap_or(f64::INFINITY);
            steps.sort_by(|a, b| time(a).total_cmp(&time(b)));
            Ok(Profile { host_seconds: Some(host_seconds), ..steps.swap_remove(steps.len() / 2) })
        })
    }

    fn each_method(
        &self,
        task: &'static str,
        compute: &Compute,
        profile: impl Fn(&'static str, &mut Trainer) -> Result<Profile>,
    ) -> Result<Vec<Profile>> {
        if compute.listing.kind == Kind::Cpu {
            refuse!(
                "the CPU launches no kernels to profile or count\n  Name a GPU with --device; `flatlab devices` lists them."
            );
        }
        let mut progress = Progress::new(task, 0, self.methods.len() as u64);
        let trainers = self.methods.iter().zip(self.trainers(compute)?);
        trainers
            .map(|(method, mut trainer)| {
                profile(method.name(), &mut trainer).inspect(|_| progress.advance(1))
            })
            .collect()
    }
}
