//! Choosing where to compute.

use std::sync::Once;

use anyhow::Result;
use flatlab_kernels::device::{Kind, Listing, adapters};
use flatlab_results::refusal::refuse;
use flatlab_shared::setting::{Declared, Limit};
use flatlab_shared::settings;

use super::auto;
use super::choice::Choice;
use super::compute::Compute;
use super::nvidia;
use crate::console;

settings! {
    /// Where to compute, and from which seed.
    #[derive(Clone, Debug)]
    pub struct DeviceSettings under "Device" {
        /// auto (the best real GPU, else the CPU), cpu, gpu, gpu:N or software
        device: Choice = Choice::Auto;
        /// CPU threads [default: all cores]
        threads: Option<usize> = None, count(1, 1024);
        /// Fixes the initial weights, the batch order and every other draw
        seed: u64 = 0, placeholder("S"), limit(Limit::SEED);
    }
}

/// Slurm names a job's cards in a variable that Vulkan ignores, and in another order than Vulkan's.
/// So unless the cluster hides the others, the best card may be another job's.
fn check_all_ours(listed: &[Listing], allotted: &str) -> Result<()> {
    let is_like_best = |it: &&Listing| it.kind == Kind::Gpu && it.name == listed[0].name;
    let (seen, ours) = (listed.iter().filter(is_like_best).count(), allotted.split(',').count());
    if seen > ours {
        refuse!(
            "Slurm gave this job {ours} of the {seen} GPUs here, and flatlab cannot tell which\n  \
             Take all of a node's GPUs, or name one with --device gpu:N."
        );
    }
    Ok(())
}

impl DeviceSettings {
    /// This must come before any work, which would start a thread for every core.
    pub fn start_threads(&self) -> Result<()> {
        static STARTED: Once = Once::new();
        self.check()?;
        let (threads, mut outcome) = (self.threads.unwrap_or(0), Ok(()));
        STARTED.call_once(|| {
            // From outside the pool, this thread would sleep and be woken for every kernel, which slows
            // a small network. In return, no other thread may use the pool: with one worker, it would
            // wait for ever.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
            outcome = pool.build_global()
        });
        Ok(outcome?)
    }

    /// In place of [`Self::open`], for `work` that has no GPU path.
    pub fn stay_on_host(&self, work: &str) -> Result<()> {
        if !matches!(self.device, Choice::Auto | Choice::Cpu) {
            console::note(format!(
                "{work} works in f64, so it runs on the CPU whatever --device says"
            ));
        }
        self.start_threads()
    }

    /// Opens the chosen device, and says which it is. Call it once.
    pub fn open(&self) -> Result<Compute> {
        self.start_threads()?;
        let allotted = std::env::var("SLURM_JOB_ID").and(std::env::var("CUDA_VISIBLE_DEVICES"));
        // A job that was given no card leaves them all alone.
        let allotted =
            allotted.ok().filter(|_| self.device != Choice::Auto || !nvidia::are_hidden());
        if let (Some(allotted), Choice::Auto | Choice::Gpu(None)) = (allotted, self.device) {
            check_all_ours(&adapters(), &allotted)?;
        }
        let compute = match self.device {
            Choice::Cpu => Compute::cpu(),
            Choice::Gpu(Some(index)) => Compute::adapter(&format!("gpu:{index}"))?,
            Choice::Gpu(None) => {
                auto::check_none_is_missed()?;
                Compute::adapter("gpu:0")?
            }
            Choice::Software => Compute::adapter("software")?,
            Choice::Auto => auto::open()?,
        };
        console::note(format!("device: {}; {}", compute.listing, compute.listing.details));
        Ok(compute)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_sees_more_cards_than_it_was_given_is_refused() {
        let card = |name: &str| Listing {
            id: String::new(),
            kind: Kind::Gpu,
            name: name.into(),
            details: String::new(),
            is_integrated: false,
        };
        let listed = ["H100", "H100", "integrated"].map(card);
        assert!(check_all_ours(&listed, "1").unwrap_err().to_string().contains("1 of the 2"));
        assert!(check_all_ours(&listed, "0,1").is_ok());
        assert!(check_all_ours(&listed[1..], "3").is_ok());
        assert!(check_all_ours(&[], "0").is_ok());
    }
}
