//! Tries a convolution kernel on a network's layers: whether it is right, and how long it takes.

use std::time::Instant;

use burn::tensor::{DType, Device, Tensor};

use crate::conv_kernel::ConvKernel;
use crate::layer::{ConvBn, Geometry};
use crate::passes::{NeedsGrad, Weights};
use crate::reference::{Case, PARTS, relative_error};
use crate::transfer::{DeviceError, download};

/// More than one tile of any kernel, and not a whole number of them.
const PIXELS: usize = 136;
/// The timed passes, of which the quickest counts.
const ROUNDS: usize = 5;

/// Why a kernel cannot be trusted.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    /// The driver refused it, or failed while it ran.
    #[error("it does not run: {0}")]
    Fails(#[from] DeviceError),
    /// It ran, and gave other numbers than it should.
    #[error(
        "its {part} is off by {error:.1e} of the largest value, where {tolerance:.0e} is allowed"
    )]
    Differs {
        /// The first of its results to be wrong.
        part: &'static str,
        /// The largest difference from the plain version, over that version's largest value.
        error: f32,
        /// The most that this may be.
        tolerance: f32,
    },
}

/// Holds `kernel` against burn's own operations on the CPU: a convolution of each of those `sizes` on a
/// few images, with its batch norm and every gradient. These are the very shaders that a step runs.
pub fn verify(
    kernel: ConvKernel,
    sizes: impl IntoIterator<Item = Geometry>,
    half: bool,
    device: &Device,
) -> Result<(), Fault> {
    let (tolerance, mut seen) = (if half { 3e-3 } else { 1e-4 }, std::collections::HashSet::new());
    for geometry in sizes.into_iter().filter(|&geometry| seen.insert(geometry)) {
        let mut case = Case::new(PIXELS.div_ceil(geometry.output_pixels()), geometry);
        (case.layer.half, case.has_shortcut) = (half, true);
        let (twin, plain) = (case.twin(kernel, device)?, case.plain()?);
        for (part, (twin, plain)) in PARTS.into_iter().zip(twin.iter().zip(&plain)) {
            let error = relative_error(twin, plain);
            if error.is_nan() || error > tolerance {
                return Err(Fault::Differs { part, error, tolerance });
            }
        }
    }
    Ok(())
}

/// The seconds that `kernel` takes over the forward and backward passes of those `layers`, on a `batch`.
pub fn time(
    kernel: ConvKernel,
    layers: &[ConvBn],
    batch: usize,
    half: bool,
    device: &Device,
) -> Result<f64, DeviceError> {
    let layers = layers.iter().map(|&layer| ConvBn { training: true, half, ..layer });
    let end = |start: fn(&ConvBn) -> usize| {
        layers.clone().map(|layer| start(&layer) + layer.geometry.outputs).max().unwrap_or(1)
    };
    let length = end(|layer| layer.bias.max(layer.weight).max(layer.kernel_range().end));
    let flat = Tensor::full([length], 0.01, device);
    let options = (device, if half { DType::F16 } else { DType::F32 });
    let pass = || {
        let start = Instant::now();
        let weights = Weights::for_kernel(kernel, flat.clone(), layers.clone());
        let mut gradient = flat.zeros_like();
        let mut moments = [(); 2].map(|()| Tensor::empty([end(|layer| layer.channel)], device));
        for layer in layers.clone() {
            let Geometry { height, width, inputs, .. } = layer.geometry;
            let input = Tensor::ones([batch, height, width, inputs], options);
            let (output, saved, updated) = layer.forward(input, None, &weights, moments);
            let needs_grad = NeedsGrad { input: true, shortcut: false };
            (gradient, _) =
                saved.backward((&weights, &updated), (output, None), gradient, needs_grad);
            moments = updated;
        }
        // This waits for the device, and reports any launch that failed.
        pollster::block_on(download(gradient.slice(0..1)))?;
        Ok(start.elapsed().as_secs_f64())
    };
    // The first pass compiles.
    pass()?;
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| pass().map(|seconds: f64| seconds.min(best)))
}

#[cfg(all(test, feature = "gpu"))]
mod tests {
    use super::*;
    use crate::test_device::{device, wrong_kernel};

    const SIZE: Geometry =
        Geometry { height: 6, width: 6, inputs: 16, outputs: 16, size: 3, stride: 1 };

    #[test]
    fn a_kernel_that_drops_terms_or_cannot_start_is_found_out_and_harms_no_other() {
        let (device, wrong) = (device(), wrong_kernel());
        if !ConvKernel::offered(&device, true)
            .iter()
            .any(|kernel| kernel.fragment == wrong.fragment)
        {
            return;
        }
        let fault = verify(wrong, [SIZE], true, &device).unwrap_err();
        assert!(
            matches!(fault, Fault::Differs { part: "output", error, .. } if error > 0.1),
            "{fault}"
        );
        // Its tile is larger than any card's shared memory.
        let huge = ConvKernel { fragment: None, tile: [64, 64, 1024] };
        assert!(matches!(verify(huge, [SIZE], true, &device), Err(Fault::Fails(_))));
        let right = ConvKernel::offered(&device, true)[0];
        verify(right, [SIZE], true, &device).unwrap();
        let layers = [Case::new(1, SIZE).layer];
        assert!(time(right, &layers, 4, true, &device).unwrap().is_normal());
        assert!(time(huge, &layers, 4, true, &device).is_err());
    }
}
