//! Convolution and both of its gradients, each as one matrix product whose factors are never built.
//! `operands.rs` says what the matrices are, and `mma.rs` or `fma.rs` multiplies them.

mod epilogue;
mod fma;
mod mma;
mod operands;
mod packing;
mod prefetch;
mod tiling;

use burn::backend::TensorMetadata;
use burn::tensor::DType;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use operands::{ExtentLaunch, Product, Role, Side};
pub(super) use packing::pack;
use tiling::Tiling;

use super::bands::{BandSums, Bands};
use super::rounding::{elem_type, empty_of};
use super::{buffer, empty, part, workgroups};
use crate::passes::{Operands, Placed};

/// The kernel's gradient is split until it has about this many values in all, which fill a large card.
const GRADIENT_VALUES: usize = 1 << 21;
/// One thread adds up a value's splits, so they are kept to this many where the next limit allows.
const GRADIENT_SPLITS: usize = 128;
/// The pixels in one of them. Mesa bounds the most, as it ends loops after 65,535 iterations.
const SPLIT_PIXELS: [usize; 2] = [256, 4096];
/// About the terms in a split of a feature map.
const SPLIT_TERMS: usize = 1024;
/// A multiple of every tile's depth.
const DEPTH: usize = 64;

pub(super) struct Convolution<'a> {
    pub(super) placed: Placed,
    pub(super) operands: &'a Operands<CubeBackend>,
}

/// What else is done with a feature map's sums.
#[derive(Clone, Copy, Default)]
struct Extras<'a> {
    accumulated: Option<&'a CubeTensor>,
    moments: Option<&'a BandSums>,
}

impl Extras<'_> {
    /// Both as tensors. If absent, an `input` of the launch stands in for the first, and a scrap for the second.
    fn tensors(&self, input: &CubeTensor) -> [CubeTensor; 2] {
        let sums = self.moments.map_or_else(|| empty(input, [1]), |sums| sums.values.clone());
        [self.accumulated.unwrap_or(input).clone(), sums]
    }
}

impl Convolution<'_> {
    /// The output, and in training each band's moments.
    pub(super) fn forward(&self) -> (CubeTensor, Option<BandSums>) {
        let (input, layer, tiling) =
            (&self.operands.input, self.placed.layer, self.tiling(Role::Output));
        let result = empty_of(input.dtype, input, layer.geometry.output_shape(input.shape()[0]));
        let height =
            if tiling.product.is_split() { Bands::of(&result).height } else { tiling.rows };
        let is_measured = layer.training && layer.stages.normalises();
        let moments = is_measured.then(|| BandSums::new(&result, height));
        self.fill_map(
            tiling,
            input,
            &result,
            Extras { moments: moments.as_ref(), accumulated: None },
        );
        (result, moments)
    }

    /// The input's gradient, plus `accumulated`.
    pub(super) fn grad_input(
        &self,
        grad_output: &CubeTensor,
        accumulated: Option<&CubeTensor>,
    ) -> CubeTensor {
        let result = empty_of(grad_output.dtype, grad_output, self.operands.input.shape());
        let extras = Extras { accumulated, moments: None };
        self.fill_map(self.tiling(Role::Input), grad_output, &result, extras);
        result
    }

    /// Fills the kernel's part of the flat `gradient`.
    pub(super) fn grad_kernel(&self, grad_output: &CubeTensor, gradient: &CubeTensor) {
        let (length, pixels) = (self.placed.layer.geometry.kernel_length(), self.pixels());
        let wanted = GRADIENT_VALUES.div_ceil(length).min(GRADIENT_SPLITS);
        let terms =
            pixels.div_ceil(wanted).next_multiple_of(DEPTH).clamp(SPLIT_PIXELS[0], SPLIT_PIXELS[1]);
        let count = pixels.div_ceil(terms);
        let splits = empty(grad_output, [count, length]);
        self.multiply(
            self.tiling(Role::Kernel),
            grad_output,
            &splits,
            [count, terms],
            Extras::default(),
        );
        packing::unpack(&splits, gradient, &self.placed.layer);
    }

    /// Output pixels in the batch.
    fn pixels(&self) -> usize {
        self.operands.input.shape()[0] * self.placed.layer.geometry.output_pixels()
    }

    fn tiling(&self, role: Role) -> Tiling {
        let product = Product { role, geometry: self.placed.layer.geometry };
        Tiling::new(self.placed.kernel, product, &self.operands.input.client)
    }

    /// Makes `result` the product of `map` and the kernel.
    fn fill_map(&self, tiling: Tiling, map: &CubeTensor, result: &CubeTensor, extras: Extras<'_>) {
        let terms = tiling.product.terms().expect("a feature map's sums have a fixed length");
        if !tiling.product.is_split() {
            return self.multiply(tiling, map, result, [1, terms], extras);
        }
        let each = terms.div_ceil(terms / SPLIT_TERMS).next_multiple_of(DEPTH);
        let count = terms.div_ceil(each);
        let splits = empty(result, [count, result.meta.num_elements()]);
        self.multiply(tiling, map, &splits, [count, each], Extras::default());
        let (bands, [accumulated, sums]) = (Bands::of(result), extras.tensors(&splits));
        let (grid, dim) = bands.grid(result);
        epilogue::join_splits::launch(
            &result.client,
            grid,
            dim,
            bands.vector_size(),
            buffer(&splits),
            buffer(&accumulated),
            buffer(result),
            buffer(&sums),
            bands.launch(),
            count,
            extras.accumulated.is_some().into(),
            extras.moments.is_some().into(),
            elem_type(result.dtype),
        );
    }

    /// One launch, over that many `splits` of that many `terms`. The right factor is the packed kernel,
    /// or for its gradient the layer's input.
    fn multiply(
        &self,
        tiling: Tiling,
        left: &CubeTensor,
        result: &CubeTensor,
        [splits, terms]: [usize; 2],
        extras: Extras<'_>,
    ) {
        let (product, pixels) = (tiling.product, self.pixels());
        let (rows, right) = match product.role {
            Role::Kernel => (product.geometry.outputs, buffer(&self.operands.input)),
            _ => (pixels, part(&self.operands.packed, product.geometry.kernel_length())),
        };
        let tiles = rows.div_ceil(tiling.rows) * product.columns().div_ceil(tiling.columns);
        let (count, dim) = workgroups(left, splits * product.phases() * tiles, tiling.threads);
        let [(left_type, left_size), (right_type, right_size)] =
            [Side::Left, Side::Right].map(|side| {
                let factor = tiling.factor(side);
                if factor.is_words() { (DType::U32, 4) } else { (left.dtype, factor.size) }
            });
        let has_extra = extras.accumulated.is_some() || extras.moments.is_some();
        let [accumulated, sums] = extras.tensors(left);
        let launch = if tiling.fragment.is_some() {
            mma::convolve_mma::launch
        } else {
            fma::convolve_fma::launch
        };
        launch(
            &left.client,
            count,
            dim,
            buffer(left),
            right,
            buffer(&accumulated),
            buffer(result),
            buffer(&sums),
            ExtentLaunch::new(pixels, rows, splits, terms, self.placed.packed, has_extra.into()),
            tiling,
            [left_type, right_type, result.dtype].map(elem_type),
            [left_size, right_size, tiling.vector_size()],
        );
    }
}
