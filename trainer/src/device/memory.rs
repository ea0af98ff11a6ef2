//! What a run needs of a device's memory, and whether it has that much.

use anyhow::Result;
use flatlab_kernels::capacity::Capacity;
use flatlab_kernels::device::Kind;
use flatlab_results::refusal::refuse;
use flatlab_shared::data::evaluation_batch;
use flatlab_shared::network::Architecture;
use flatlab_shared::recipe::Precision;
use indicatif::HumanBytes;

use super::compute::Compute;
use super::host;

/// The kernels index with 32 bits, and drivers with signed ones.
const MAX_GPU_VALUES: u64 = 1 << 31;
/// A guess at what a driver keeps on a card for each process.
const DRIVER_BYTES: u64 = 512 << 20;

/// What decides the memory that training takes.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The network.
    pub architecture: Architecture,
    /// The pixels along a side of its inputs.
    pub side: usize,
    /// Examples per step.
    pub batch_size: usize,
    /// The arithmetic.
    pub precision: Precision,
    /// The pixels of both splits.
    pub data_bytes: u64,
}

impl Workload {
    /// To set aside on a card for one process that trains and evaluates. It is an estimate: the
    /// allocator holds more than its tensors, and the driver has needs of its own.
    pub fn likely_bytes(&self) -> u64 {
        let in_f32 = Self { batch_size: self.batch_size.max(evaluation_batch(self.side)), ..*self };
        2 * in_f32.tensor_bytes(4) + self.data_bytes + DRIVER_BYTES
    }

    /// What a step cannot do without: each layer's output before and after its norm, at so many
    /// bytes a value; the weights, their momentum and their gradient.
    fn tensor_bytes(&self, value_bytes: u64) -> u64 {
        let activations = self.architecture.activations(self.side) as u64 * self.batch_size as u64;
        2 * activations * value_bytes + 3 * 4 * self.architecture.parameters() as u64
    }

    /// What it needs and the limit that this is past, if there is one. Only a GPU has a `buffer`.
    fn excess(&self, memory: Option<u64>, buffer: Option<u64>) -> Option<[String; 2]> {
        let is_half = buffer.is_some() && self.precision == Precision::Mixed;
        let value_bytes = if is_half { 2 } else { 4 };
        let least = self.tensor_bytes(value_bytes) + self.data_bytes;
        if let Some(memory) = memory.filter(|&memory| least > memory) {
            return Some([format!("over {}", HumanBytes(least)), HumanBytes(memory).to_string()]);
        }
        let map = self.architecture.largest_activation(self.side) as u64;
        let largest = (map * self.batch_size as u64 * value_bytes)
            .max(map * evaluation_batch(self.side) as u64 * 4)
            .max(self.architecture.parameters() as u64 * 4);
        let buffer = buffer?.min(MAX_GPU_VALUES * value_bytes);
        (largest > buffer).then(|| {
            let [largest, buffer] = [largest, buffer].map(HumanBytes);
            [format!("{largest} for one tensor"), format!("limit of {buffer}")]
        })
    }
}

impl Compute {
    /// A card's memory, or else the host's, where the system tells.
    pub fn memory_bytes(&self) -> Option<u64> {
        match self.listing.kind {
            Kind::Gpu => Capacity::of(&self.device)?.memory,
            Kind::Cpu | Kind::Software => host::memory_bytes(),
        }
    }

    /// Refuses a training step that cannot fit, which would otherwise end in a killed process.
    pub fn check_fits(&self, workload: &Workload) -> Result<()> {
        let buffer = Capacity::of(&self.device).map(|capacity| capacity.buffer);
        if let Some([needed, limit]) = workload.excess(self.memory_bytes(), buffer) {
            let Workload { architecture, batch_size, .. } = workload;
            let owner =
                if self.listing.kind == Kind::Gpu { "the card's" } else { "this machine's" };
            refuse!(
                "a {architecture} at batch size {batch_size} needs {needed}, which is past {owner} {limit}\n  \
                 Lower --batch-size, --width or --image-size."
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn resnet18(batch_size: usize, precision: Precision) -> Workload {
        let architecture = Architecture::new("resnet18".parse().unwrap(), 64, 100).unwrap();
        Workload { architecture, side: 32, batch_size, precision, data_bytes: 60_000 * 3072 }
    }

    #[test]
    fn a_step_is_refused_only_past_the_cards_memory() {
        // Five layers each put out 64, 32, 16 and 8 × 1,024 values an image: 600 MiB in f32, before and after
        // their norms. The data takes 176 MiB, and three copies of the weights 128.
        let excess = |precision, memory| {
            resnet18(128, precision).excess(Some(memory * MIB), Some(2048 * MIB))
        };
        assert_eq!([excess(Precision::F32, 905), excess(Precision::Mixed, 605)], [None, None]);
        assert!(excess(Precision::Mixed, 604).is_some());
        assert_eq!(excess(Precision::F32, 904).unwrap(), ["over 904.19 MiB", "904.00 MiB"]);
    }

    #[test]
    fn a_feature_map_past_the_adapters_limit_is_refused() {
        // The first stage's map is 256 KiB an image in f32.
        let excess = |batch, precision| resnet18(batch, precision).excess(None, Some(128 * MIB));
        assert_eq!([excess(512, Precision::F32), excess(1024, Precision::Mixed)], [None, None]);
        assert_eq!(excess(513, Precision::F32).unwrap()[0], "128.25 MiB for one tensor");
        assert_eq!(resnet18(513, Precision::F32).excess(None, None), None);
    }
}
