//! An open device, and what it can hold.

use anyhow::{Context, Result};
use burn::tensor::{Device, FloatDType};
use flatlab_kernels::device::{self, Kind, Listing};
use flatlab_results::refusal::refuse;
use flatlab_shared::recipe::Precision;

use super::host;
use super::kernel_choice::KernelSettings;
use super::kernels::Kernels;

/// Real GPUs, best first, then a software adapter if there is one, then the CPU.
pub fn list() -> Vec<Listing> {
    let mut listings = device::adapters();
    listings.push(host::listing());
    listings
}

fn graphics_api() -> Result<String> {
    let Some(api) = device::graphics_api() else {
        refuse!("this flatlab was built without the `gpu` feature");
    };
    Ok(api)
}

/// An open device.
pub struct Compute {
    /// Where tensors go.
    pub device: Device,
    /// Which device that is.
    pub listing: Listing,
    /// How it convolves.
    pub kernels: Kernels,
}

impl Compute {
    /// The host's own cores.
    pub fn cpu() -> Self {
        Self::new(device::cpu(), host::listing())
    }

    fn new(device: Device, listing: Listing) -> Self {
        Self { kernels: Kernels::of(&device, &listing), device, listing }
    }

    /// The same, training with the kernel that `settings` ask for. One that it lacks is refused.
    pub fn with_kernel(mut self, settings: &KernelSettings) -> Result<Self> {
        self.kernels.want(settings.kernel.clone())?;
        Ok(self)
    }

    /// The GPU or software adapter with that `id`.
    pub(super) fn adapter(id: &str) -> Result<Self> {
        let api = graphics_api()?;
        let Some(listing) = device::adapters().into_iter().find(|it| it.id == id) else {
            let lack = if id == "gpu:0" { "GPU".into() } else { format!("device `{id}`") };
            refuse!(
                "there is no {lack}\n  `flatlab devices` lists those here. A GPU needs its {api} driver."
            );
        };
        Self::start(listing)
    }

    pub(super) fn start(listing: Listing) -> Result<Self> {
        let device =
            device::open(&listing.id).with_context(|| format!("{listing} does not start"))?;
        let compute = Self::new(device, listing);
        // Whatever it trains in, it evaluates and measures in f32.
        compute.kernels.check_sample(Precision::F32)?;
        Ok(compute)
    }

    /// Starts a [listed](list) device, and checks the kernel with which it would train.
    pub fn inspect(listing: &Listing) -> Result<Self> {
        let compute =
            if listing.kind == Kind::Cpu { Self::cpu() } else { Self::start(listing.clone())? };
        compute.kernels.check_sample(compute.fastest_precision())?;
        Ok(compute)
    }

    /// Mixed, if it has f16.
    pub fn fastest_precision(&self) -> Precision {
        if self.has_f16() { Precision::Mixed } else { Precision::F32 }
    }

    /// Whether it can train in mixed precision.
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
