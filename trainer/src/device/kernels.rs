//! Chooses a GPU's convolution kernel, and trusts none that has not passed a check on that GPU.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use burn::tensor::Device;
use flatlab_kernels::conv_kernel::ConvKernel;
use flatlab_kernels::device::{Kind, Listing};
use flatlab_kernels::layer::Geometry;
use flatlab_kernels::trial;
use flatlab_results::refusal::refuse;
use flatlab_shared::network::Architecture;
use flatlab_shared::recipe::Precision;

use super::kernel_choice::KernelChoice;
use super::kernel_times::KernelTimes;
use crate::{cache, console};

/// What is checked where no network is at hand.
const SAMPLE: Geometry =
    Geometry { height: 6, width: 6, inputs: 64, outputs: 64, size: 3, stride: 1 };

/// A device's convolution kernels. The CPU has no choice of them.
pub struct Kernels {
    device: Device,
    listing: Listing,
    wanted: KernelChoice,
    /// The shape of the work for which one was last readied.
    readied: Mutex<String>,
}

impl Kernels {
    pub(super) fn of(device: &Device, listing: &Listing) -> Self {
        let (device, listing) = (device.clone(), listing.clone());
        Self { device, listing, wanted: KernelChoice::Auto, readied: Mutex::default() }
    }

    /// Those that can work in that `precision`, likeliest best first.
    pub fn offered(&self, precision: Precision) -> Vec<ConvKernel> {
        ConvKernel::offered(&self.device, precision == Precision::Mixed)
    }

    /// The name of the one that is in use for that `precision`. On the CPU it is `cpu`.
    pub fn name(&self, precision: Precision) -> String {
        match self.listing.kind {
            Kind::Cpu => "cpu".into(),
            _ => ConvKernel::selected(&self.device, precision == Precision::Mixed).to_string(),
        }
    }

    /// Decides how later work gets its kernel. A name that the device does not know is refused.
    pub(super) fn want(&mut self, choice: KernelChoice) -> Result<()> {
        (self.wanted, self.readied) = (choice, Mutex::default());
        self.named(Precision::Mixed).map(drop)
    }

    /// Selects the first kernel that is right on a sample layer.
    pub(super) fn check_sample(&self, precision: Precision) -> Result<()> {
        self.first_right(self.offered(precision), &[SAMPLE], precision, console::note)
    }

    /// Selects the kernel for training that network, checks it on each of its layers, and returns its
    /// name. A run that resumes has `kept` the name of its own.
    pub fn ready(
        &self,
        architecture: &Architecture,
        side: usize,
        batch_size: usize,
        precision: Precision,
        kept: Option<&str>,
    ) -> Result<String> {
        let (layers, half) = (architecture.convolutions(side), precision == Precision::Mixed);
        let sizes: Vec<Geometry> = layers.iter().map(|layer| layer.geometry).collect();
        let shape = format!("{sizes:?} {batch_size} {half}");
        let mut readied = self.readied.lock().unwrap_or_else(PoisonError::into_inner);
        if self.listing.kind == Kind::Cpu || (*readied == shape && kept.is_none()) {
            return Ok(self.name(precision));
        }
        let (mut kernels, afresh) = (self.offered(precision), self.wanted == KernelChoice::Retime);
        let own = kernels.iter().position(|kernel| Some(&*kernel.to_string()) == kept);
        if let Some(named) = self.named(precision)? {
            kernels = vec![named];
        } else if let Some(own) = own.filter(|_| !afresh) {
            kernels[..=own].rotate_right(1);
        } else if afresh || self.listing.kind == Kind::Gpu {
            let time = |kernel| trial::time(kernel, &layers, batch_size, half, &self.device).ok();
            let times = KernelTimes::of(&self.listing, &shape, cache::folder().ok());
            kernels = times.rank(kernels, afresh, time);
        }
        self.first_right(kernels, &sizes, precision, console::note)?;
        self.device.memory_cleanup();
        let name = self.name(precision);
        match kept.filter(|&kept| kept != name) {
            Some(kept) => console::note(format!("kernel: {name}, where this run had {kept}")),
            None => console::note(format!("kernel: {name}")),
        }
        *readied = shape;
        Ok(name)
    }

    /// Selects the named kernel or else the first, unchecked, for work that is counted and not run.
    pub fn assume(&self, precision: Precision) -> Result<()> {
        if let Some(kernel) = self.named(precision)?.or(self.offered(precision).first().copied()) {
            kernel.select(&self.device, precision == Precision::Mixed);
        }
        self.readied.lock().unwrap_or_else(PoisonError::into_inner).clear();
        Ok(())
    }

    /// The one that the user named, if any.
    fn named(&self, precision: Precision) -> Result<Option<ConvKernel>> {
        let KernelChoice::Named(name) = &self.wanted else { return Ok(None) };
        let (offered, listing) = (self.offered(precision), &self.listing);
        let names: Vec<String> = offered.iter().map(ToString::to_string).collect();
        match names.iter().position(|other| other == name) {
            Some(place) => Ok(Some(offered[place])),
            None if offered.is_empty() => {
                refuse!("--kernel {name} is for a GPU, and this runs on the CPU\n  Leave it out.")
            }
            None => refuse!(
                "{listing} has no kernel `{name}`{}\n  Choose auto, retime, {}.",
                if precision == Precision::F32 { " for f32" } else { "" },
                names.join(", ")
            ),
        }
    }

    /// Selects the first of the `kernels` to pass on layers of those `sizes`, and has `say` tell of
    /// each that fails before it.
    fn first_right(
        &self,
        kernels: Vec<ConvKernel>,
        sizes: &[Geometry],
        precision: Precision,
        mut say: impl FnMut(String),
    ) -> Result<()> {
        let (half, mut kernels) = (precision == Precision::Mixed, kernels.into_iter().peekable());
        while let Some(kernel) = kernels.next() {
            let Err(fault) = trial::verify(kernel, sizes.iter().copied(), half, &self.device)
            else {
                kernel.select(&self.device, half);
                break;
            };
            let failure =
                format!("the kernel {kernel} fails its check on {}: {fault}", self.listing);
            match kernels.peek() {
                Some(next) => say(format!("warning: {failure}\n  Falling back to {next}.")),
                None if matches!(self.wanted, KernelChoice::Named(_)) => {
                    bail!("{failure}\n  Without --kernel, flatlab takes one that passes.")
                }
                None => {
                    bail!("{failure}\n  No other is left. Update the driver, or use --device cpu.")
                }
            }
        }
        Ok(())
    }
}

#[cfg(all(test, feature = "gpu"))]
mod tests {
    use flatlab_kernels::test_device::{device, wrong_kernel};

    use super::*;
    use crate::device::host;

    #[test]
    #[ignore = "needs FLATLAB_TEST_DEVICE=software"]
    fn a_planted_wrong_kernel_gives_way_to_the_next_with_a_warning() {
        let listing = Listing { kind: Kind::Software, ..host::listing() };
        let (kernels, mixed) = (Kernels::of(&device(), &listing), Precision::Mixed);
        let (wrong, next) = (wrong_kernel(), kernels.offered(mixed)[0]);
        let (sizes, mut said) = ([Geometry { inputs: 16, outputs: 16, ..SAMPLE }], Vec::new());
        kernels.first_right(vec![wrong, next], &sizes, mixed, |line| said.push(line)).unwrap();
        assert_eq!(kernels.name(mixed), next.to_string());
        let [warning] = &said[..] else { panic!("{said:?}") };
        assert!(warning.starts_with(&format!("warning: the kernel {wrong} fails its check")));
        assert!(warning.contains("its output is off") && warning.ends_with(&format!("to {next}.")));

        let error = kernels.first_right(vec![wrong], &sizes, mixed, drop).unwrap_err();
        assert!(error.to_string().contains("--device cpu"), "{error}");
        assert_eq!(kernels.name(mixed), next.to_string());
    }
}
