//! How much a GPU can hold.

use burn::tensor::Device;

/// A GPU's limits, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Its largest heap, if the driver tells. Other programs may hold some of it.
    pub memory: Option<u64>,
    /// The most that one tensor can take.
    pub buffer: u64,
}

impl Capacity {
    /// `None` for the CPU.
    pub fn of(device: &Device) -> Option<Self> {
        match device.as_dispatch() {
            #[cfg(feature = "gpu")]
            burn::backend::DispatchDevice::Cube(device) => {
                let client = device.client();
                let limits = &client.properties().memory;
                Some(Self { memory: limits.max_memory(), buffer: limits.max_page_size })
            }
            _ => None,
        }
    }
}
