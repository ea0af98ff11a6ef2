//! Finding and opening GPUs through wgpu.

use burn::tensor::wgpu::{WgpuBackend, wgpu};
use burn::tensor::{Device, DeviceKind, Tensor};

use super::listing::{Kind, Listing};
use crate::transfer::{DeviceError, download};

const API: (WgpuBackend, wgpu::Backends) = if cfg!(target_os = "macos") {
    (WgpuBackend::Metal, wgpu::Backends::METAL)
} else {
    (WgpuBackend::Vulkan, wgpu::Backends::VULKAN)
};

struct Adapter {
    listing: Listing,
    selector: DeviceKind,
}

fn enumerate() -> Vec<Adapter> {
    let descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends: API.1, ..descriptor });
    let found = pollster::block_on(instance.enumerate_adapters(API.1));
    rank(found.iter().map(wgpu::Adapter::get_info).map(|info| {
        let details = format!("{:?}, {} {}", info.backend, info.driver, info.driver_info);
        (info.device_type, info.name, details.trim_end_matches([' ', ',']).to_owned())
    }))
}

/// Numbers real GPUs best first. burn selects an adapter by its place among those of its own type.
fn rank(found: impl Iterator<Item = (wgpu::DeviceType, String, String)> + Clone) -> Vec<Adapter> {
    use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu, VirtualGpu};
    let mut adapters = Vec::new();
    for wanted in [DiscreteGpu, VirtualGpu, IntegratedGpu, Cpu] {
        for (place, (_, name, details)) in found.clone().filter(|it| it.0 == wanted).enumerate() {
            let gpu =
                |selector: DeviceKind| (format!("gpu:{}", adapters.len()), Kind::Gpu, selector);
            let (id, kind, selector) = match wanted {
                DiscreteGpu => gpu(DeviceKind::DiscreteGpu(place)),
                VirtualGpu => gpu(DeviceKind::VirtualGpu(place)),
                IntegratedGpu => gpu(DeviceKind::IntegratedGpu(place)),
                _ if place == 0 => ("software".into(), Kind::Software, DeviceKind::Cpu),
                _ => continue,
            };
            let listing =
                Listing { id, kind, name, details, is_integrated: wanted == IntegratedGpu };
            adapters.push(Adapter { listing, selector });
        }
    }
    adapters
}

/// What reaches GPUs on this system, such as Vulkan.
pub fn graphics_api() -> Option<String> {
    Some(format!("{:?}", API.0))
}

/// Real GPUs, best first, then a software adapter if there is one.
pub fn adapters() -> Vec<Listing> {
    enumerate().into_iter().map(|adapter| adapter.listing).collect()
}

/// Starts the adapter with that [`Listing::id`].
pub fn open(id: &str) -> Result<Device, DeviceError> {
    let adapter = enumerate().into_iter().find(|adapter| adapter.listing.id == id);
    let adapter = adapter.ok_or_else(|| DeviceError(format!("there is no device `{id}`")))?;
    let options = Device::wgpu_options().device_kind(adapter.selector).graphics_api(API.0);
    let device = options.init().map_err(|cause| DeviceError(cause.to_string()))?;
    // A driver can hand out a device and then fail at its first kernel, which only a read reports.
    pollster::block_on(download(Tensor::<1>::ones([1], &device) + 1.0))?;
    Ok(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discrete_cards_come_first_and_software_is_never_a_gpu() {
        use wgpu::DeviceType::{Cpu, DiscreteGpu, IntegratedGpu};
        let found =
            [(Cpu, "llvmpipe"), (IntegratedGpu, "igpu"), (DiscreteGpu, "a"), (DiscreteGpu, "b")];
        let ranked = rank(found.iter().map(|&(kind, name)| (kind, name.into(), String::new())));
        let ranked: Vec<_> =
            ranked.into_iter().map(|it| (it.listing.to_string(), it.selector)).collect();
        let expected = [
            ("gpu:0 (a)", DeviceKind::DiscreteGpu(0)),
            ("gpu:1 (b)", DeviceKind::DiscreteGpu(1)),
            ("gpu:2 (igpu)", DeviceKind::IntegratedGpu(0)),
            ("software (llvmpipe)", DeviceKind::Cpu),
        ];
        assert_eq!(ranked, expected.map(|(id, selector)| (id.to_owned(), selector)));
    }
}
