//! Convolution and both of its gradients, each as one matrix product whose factors are never built.
//! `operands.rs` says what the matrices are, and `tiles.rs` multiplies them.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::*;

use super::operands::{ExtentLaunch, Product, Role};
use super::tiles::{Tiling, matmul_by_threads, matmul_on_tensor_cores};
use super::{buffer, empty, grid, output, part, workgroups};
use crate::layer::{ConvBn, Geometry};
use crate::passes::Operands;

/// The kernel's gradient is summed in enough splits to make about this many workgroups.
const WORKGROUPS: usize = 512;
/// The pixels in one split. Mesa also bounds the most, as it ends loops after 65,535 iterations.
const SPLIT_PIXELS: [usize; 2] = [256, 4096];

pub(super) struct Convolution<'a> {
    pub(super) layer: ConvBn,
    pub(super) operands: &'a Operands<CubeBackend>,
}

impl Convolution<'_> {
    pub(super) fn forward(&self) -> CubeTensor {
        let input = &self.operands.input;
        let result = empty(input, self.layer.geometry.output_shape(input.shape()[0]));
        self.multiply(Role::Output, [input, &self.packed(Role::Output)], None, &result, 0);
        result
    }

    /// The input's gradient, plus `accumulated`.
    pub(super) fn grad_input(
        &self,
        grad_output: &CubeTensor,
        accumulated: Option<&CubeTensor>,
    ) -> CubeTensor {
        let result = empty(grad_output, self.operands.input.shape());
        self.multiply(
            Role::Input,
            [grad_output, &self.packed(Role::Input)],
            accumulated,
            &result,
            0,
        );
        result
    }

    /// Fills the kernel's part of the flat `gradient`.
    pub(super) fn grad_kernel(&self, grad_output: &CubeTensor, gradient: &CubeTensor) {
        let (geometry, tiling) = (self.layer.geometry, self.tiling(self.layer.geometry.outputs));
        let tiles = (geometry.taps() * geometry.inputs).div_ceil(tiling.rows)
            * geometry.outputs.div_ceil(tiling.columns);
        let split_pixels =
            (self.pixels() * tiles / WORKGROUPS).clamp(SPLIT_PIXELS[0], SPLIT_PIXELS[1]);
        let split_pixels = split_pixels.next_multiple_of(tiling.depth);
        let parts =
            empty(grad_output, [self.pixels().div_ceil(split_pixels), geometry.kernel_length()]);
        self.multiply(
            Role::Kernel,
            [&self.operands.input, grad_output],
            None,
            &parts,
            split_pixels,
        );
        let (count, dim) = grid(grad_output, geometry.kernel_length());
        let (Geometry { inputs, outputs, .. }, at) = (geometry, self.layer.kernel);
        let [parts, gradient] = [buffer(&parts), part(gradient, 2 * geometry.kernel_length())];
        unpack::launch(
            &grad_output.client,
            count,
            dim,
            parts,
            gradient,
            at,
            geometry.taps(),
            inputs,
            outputs,
        );
    }

    /// Output pixels in the batch.
    fn pixels(&self) -> usize {
        self.operands.input.shape()[0] * self.layer.geometry.output_pixels()
    }

    fn tiling(&self, columns: usize) -> Tiling {
        Tiling::new(&self.operands.input.client, columns, self.layer.half)
    }

    /// The kernel as taps × the channels that are summed over × those of the result.
    fn packed(&self, role: Role) -> CubeTensor {
        let (geometry, weights) = (self.layer.geometry, &self.operands.weights);
        let channels = [
            [geometry.inputs, geometry.taps()],
            [geometry.outputs, geometry.inputs * geometry.taps()],
        ];
        let [[depth, depth_stride], [columns, column_stride]] =
            if role == Role::Output { channels } else { [channels[1], channels[0]] };
        let (packed, count, dim) = output(weights, [geometry.kernel_length()].into());
        pack::launch(
            &weights.client,
            count,
            dim,
            part(weights, geometry.kernel_length()),
            buffer(&packed),
            self.layer.kernel,
            depth,
            depth_stride,
            columns,
            column_stride,
        );
        packed
    }

    fn multiply(
        &self,
        role: Role,
        [left, right]: [&CubeTensor; 2],
        accumulated: Option<&CubeTensor>,
        result: &CubeTensor,
        split_pixels: usize,
    ) {
        let (geometry, pixels) = (self.layer.geometry, self.pixels());
        let product = Product { role, geometry, adds: accumulated.is_some() };
        let (rows, splits) = match role {
            Role::Output => (pixels, 1),
            Role::Input => (pixels, geometry.stride * geometry.stride),
            Role::Kernel => (geometry.taps() * geometry.inputs, pixels.div_ceil(split_pixels)),
        };
        let tiling = self.tiling(product.columns());
        let tiles =
            splits * rows.div_ceil(tiling.rows) * product.columns().div_ceil(tiling.columns);
        let (count, dim) = workgroups(left, tiles, tiling.threads);
        let launch = if tiling.fragment > 0 {
            matmul_on_tensor_cores::launch
        } else {
            matmul_by_threads::launch
        };
        launch(
            &left.client,
            count,
            dim,
            product.vector_size(),
            buffer(left),
            buffer(right),
            buffer(accumulated.unwrap_or(left)),
            buffer(result),
            ExtentLaunch::new(pixels, rows, splits, split_pixels),
            product,
            tiling,
            ElemType::Float(if self.layer.half { FloatKind::F16 } else { FloatKind::F32 }),
        );
    }
}

#[cube(launch)]
fn pack(
    weights: &[f32],
    packed: &mut [f32],
    start: usize,
    depth: usize,
    depth_stride: usize,
    columns: usize,
    column_stride: usize,
) {
    if ABSOLUTE_POS < packed.len() {
        let (row, column) = (ABSOLUTE_POS / columns, ABSOLUTE_POS % columns);
        packed[ABSOLUTE_POS] =
            weights[start + column * column_stride + row % depth * depth_stride + row / depth];
    }
}

/// Adds up the `parts`, each taps × inputs × outputs, into PyTorch's layout.
#[cube(launch)]
fn unpack(
    parts: &[f32],
    gradient: &mut [f32],
    start: usize,
    taps: usize,
    inputs: usize,
    outputs: usize,
) {
    let length = taps * inputs * outputs;
    if ABSOLUTE_POS < length {
        let mut sum = 0.0f32;
        for at in range_stepped(ABSOLUTE_POS, parts.len(), length) {
            sum += parts[at];
        }
        let (row, filter) = (ABSOLUTE_POS / outputs, ABSOLUTE_POS % outputs);
        gradient[start + (filter * inputs + row % inputs) * taps + row / inputs] += sum;
    }
}
