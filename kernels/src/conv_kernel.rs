//! The convolution kernels that a GPU offers, and the one that it has been told to use.

use std::sync::{Mutex, PoisonError};

use burn::tensor::Device;

/// The m, n and k of a matrix unit's product, which is m × k by k × n.
pub(crate) type Fragment = [usize; 3];

/// One way to compute a convolution and both of its gradients. Its name is its `Display`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvKernel {
    /// `None` for ordinary arithmetic.
    pub(crate) fragment: Option<Fragment>,
    /// The pixels and channels that a workgroup makes, and the terms that it adds at a time.
    pub(crate) tile: [usize; 3],
}

/// These run on any card, in either precision.
const FMA: [ConvKernel; 2] = [
    ConvKernel { fragment: None, tile: [128, 64, 16] },
    ConvKernel { fragment: None, tile: [64, 64, 16] },
];

/// For each device and precision, its kernel.
static SELECTED: Mutex<Vec<(Device, bool, ConvKernel)>> = Mutex::new(Vec::new());

impl ConvKernel {
    /// What the device can run with f16 factors if `half`, or else with f32 ones, likeliest best
    /// first. The CPU has no choice, and offers none.
    pub fn offered(device: &Device, half: bool) -> Vec<Self> {
        let Some([own, emulated]) = fragments(device) else { return Vec::new() };
        let on_matrix_units = |fragments: Vec<Fragment>| {
            let tiles = |fragment @ [m, n, k]: Fragment| {
                [[8 * m, 4 * n, 2 * k], [8 * m, 8 * n, 2 * k], [4 * m, 4 * n, 4 * k]]
                    .map(|tile| Self { fragment: Some(fragment), tile })
            };
            fragments.into_iter().filter(move |_| half).flat_map(tiles)
        };
        on_matrix_units(own).chain(FMA).chain(on_matrix_units(emulated)).collect()
    }

    /// Makes this the kernel of every later pass on `device` in that precision.
    pub fn select(self, device: &Device, half: bool) {
        let mut selected = SELECTED.lock().unwrap_or_else(PoisonError::into_inner);
        selected.retain(|other| (&other.0, other.1) != (device, half));
        selected.push((device.clone(), half, self));
    }

    /// The last one to be [selected](Self::select). Until then, one in ordinary arithmetic.
    pub fn selected(device: &Device, half: bool) -> Self {
        let selected = SELECTED.lock().unwrap_or_else(PoisonError::into_inner);
        let found = selected.iter().find(|other| (&other.0, other.1) == (device, half));
        found.map_or(FMA[0], |found| found.2)
    }
}

impl std::fmt::Display for ConvKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [rows, columns, _] = self.tile;
        match self.fragment {
            Some([m, n, k]) => write!(f, "mma{m}x{n}x{k}-{rows}x{columns}"),
            None => write!(f, "fma-{rows}x{columns}"),
        }
    }
}

/// A product of f16 matrices with f32 sums, as the runtime lists it.
#[cfg(feature = "gpu")]
pub(crate) fn mma_config(fragment: Fragment) -> cubecl::ir::features::MmaConfig {
    use cubecl::ir::{ElemType, FloatKind};
    let ([m, n, k], factor) = (fragment.map(|side| side as u32), ElemType::Float(FloatKind::F16));
    let cd_type = ElemType::Float(FloatKind::F32);
    cubecl::ir::features::MmaConfig { a_type: factor, b_type: factor, cd_type, m, n, k }
}

/// A GPU's best fragment if it has one, and those of other cards that it can stand in for.
fn fragments(device: &Device) -> Option<[Vec<Fragment>; 2]> {
    match device.as_dispatch() {
        #[cfg(feature = "gpu")]
        burn::backend::DispatchDevice::Cube(device) => {
            /// NVIDIA's and AMD's, Intel's two, then Apple's and lavapipe's.
            const KNOWN: [Fragment; 4] = [[16, 16, 16], [8, 16, 16], [8, 8, 16], [8, 8, 8]];
            let client = device.client();
            let listed = &client.features().matmul.cmma;
            let Some(best) = KNOWN.iter().position(|&it| listed.contains(&mma_config(it))) else {
                return Some(Default::default());
            };
            // lavapipe takes any multiple of its own fragment, by VK_NV_cooperative_matrix2.
            let is_lavapipe = client.properties().identity.name.starts_with("llvmpipe");
            Some([vec![KNOWN[best]], if is_lavapipe { KNOWN[..best].into() } else { Vec::new() }])
        }
        _ => None,
    }
}
