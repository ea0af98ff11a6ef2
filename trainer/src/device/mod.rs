//! Choosing where to compute.

#[cfg(feature = "gpu")]
mod gpu;
#[cfg(not(feature = "gpu"))]
#[path = "no_gpu.rs"]
mod gpu;
pub mod host;

use std::str::FromStr;
use std::sync::Once;

use anyhow::Result;
use burn::tensor::{Device, FloatDType};
use flatlab_results::refusal::refuse;
use flatlab_shared::network::Architecture;
use flatlab_shared::recipe::Precision;
use indicatif::HumanBytes;
use serde::Serialize;

use crate::console;

pub use gpu::count_launches;

/// GPUs commonly stop at 2 GiB a buffer; no one layer's output is a quarter of a step's.
const MAX_GPU_ACTIVATIONS: u64 = 1 << 31;

/// The flags of every command that computes.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceFlags {
    /// auto (the best real GPU, else the CPU), cpu, gpu, gpu:N or software
    #[arg(long, default_value = "auto")]
    pub device: Choice,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Fixes the initial weights, the batch order and every other draw
    #[arg(long, value_name = "S", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Cpu,
    /// With a number, if the user gave one.
    Gpu(Option<usize>),
    Software,
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu(None)),
            "software" => Ok(Self::Software),
            other => other
                .strip_prefix("gpu:")
                .and_then(|index| index.parse().ok())
                .map(|index| Self::Gpu(Some(index)))
                .ok_or("choose auto, cpu, gpu, gpu:N or software; `flatlab devices` lists them"),
        }
    }
}

impl std::fmt::Display for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu(None) => f.write_str("gpu"),
            Self::Gpu(Some(index)) => write!(f, "gpu:{index}"),
            Self::Software => f.write_str("software"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cpu,
    Gpu,
    /// A Vulkan adapter that runs on the CPU: good for tests, useless for timing.
    Software,
}

/// A device as `flatlab devices` lists it.
#[derive(Clone, Serialize)]
pub struct Listing {
    /// What `--device` calls it.
    pub id: String,
    pub kind: Kind,
    pub name: String,
    pub details: String,
}

impl std::fmt::Display for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// Real GPUs, best first, then a software adapter if there is one, then the CPU.
pub fn list() -> Vec<Listing> {
    let mut listings = gpu::list();
    listings.push(host::listing());
    listings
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

/// An open device.
pub struct Compute {
    pub device: Device,
    pub listing: Listing,
}

impl DeviceFlags {
    /// This must come before any work, which would start a thread for every core.
    pub fn start_threads(&self) -> Result<()> {
        static STARTED: Once = Once::new();
        let (threads, mut outcome) = (self.threads.map_or(0, usize::from), Ok(()));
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
        if let (Ok(allotted), Choice::Auto | Choice::Gpu(None)) = (allotted, self.device) {
            check_all_ours(&gpu::list(), &allotted)?;
        }
        let compute = match self.device {
            Choice::Cpu => Compute::cpu(),
            Choice::Gpu(index) => gpu::open(&format!("gpu:{}", index.unwrap_or(0)))?,
            Choice::Software => gpu::open("software")?,
            Choice::Auto => gpu::open_best().unwrap_or_else(|reason| {
                console::note(format!("no usable GPU ({reason:#}), so this runs on the CPU"));
                Compute::cpu()
            }),
        };
        console::note(format!("device: {}; {}", compute.listing, compute.listing.details));
        Ok(compute)
    }
}

impl Compute {
    pub fn cpu() -> Self {
        Self { device: flatlab_kernels::device::cpu(), listing: host::listing() }
    }

    pub fn has_f16(&self) -> bool {
        self.device.supports_dtype(FloatDType::F16)
    }

    /// `wanted` if the device can do it; by default mixed on a real GPU, whose tensor cores take
    /// nothing else, and f32 elsewhere.
    pub fn precision(&self, wanted: Option<Precision>) -> Result<Precision> {
        match wanted {
            Some(Precision::Mixed) if !self.has_f16() => {
                refuse!("{} has no f16 arithmetic\n  Use --precision f32.", self.listing)
            }
            Some(precision) => Ok(precision),
            None if self.listing.kind == Kind::Gpu && self.has_f16() => Ok(Precision::Mixed),
            None => Ok(Precision::F32),
        }
    }

    /// Refuses a training step that cannot fit, which would otherwise end in a killed process.
    pub fn check_fits(&self, architecture: &Architecture, batch_size: usize) -> Result<()> {
        let activations = architecture.activations() as u64 * batch_size as u64;
        // At the least: each unit's output before and after its norm; weights, momentum, gradient.
        let bytes = 4 * (2 * activations + 3 * architecture.parameters() as u64);
        let (needed, limit) = match (self.listing.kind, host::memory_bytes()) {
            (Kind::Gpu, _) if activations > MAX_GPU_ACTIVATIONS => (
                format!("{activations} activations"),
                format!("a GPU's limit of {MAX_GPU_ACTIVATIONS}"),
            ),
            (Kind::Cpu | Kind::Software, Some(memory)) if bytes > memory => (
                format!("over {}", HumanBytes(bytes)),
                format!("this machine's {}", HumanBytes(memory)),
            ),
            _ => return Ok(()),
        };
        refuse!(
            "a {architecture} at batch size {batch_size} needs {needed}, which is past {limit}\n  \
             Lower --batch-size or --width."
        )
    }

    /// On a GPU, the bytes in live tensors, and those that the allocator holds on the card.
    pub fn memory_figures(&self) -> Result<Vec<(&'static str, u64)>> {
        self.device.sync()?;
        let usage = self.device.memory_pool_usage().into_iter();
        Ok(usage
            .flat_map(|it| {
                [("device_bytes", it.bytes_in_use), ("device_reserved_bytes", it.bytes_reserved)]
            })
            .collect())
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
        };
        let listed = ["H100", "H100", "integrated"].map(card);
        assert!(check_all_ours(&listed, "1").unwrap_err().to_string().contains("1 of the 2"));
        assert!(check_all_ours(&listed, "0,1").is_ok());
        assert!(check_all_ours(&listed[1..], "3").is_ok());
        assert!(check_all_ours(&[], "0").is_ok());
    }
}
