//! Convolution and both of its gradients, each as one matrix product whose factors are never built.
//! `operands.rs` says what the matrices are, and `tiles.rs` multiplies them.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::*;

use super::operands::{ExtentLaunch, Product, Role};
use super::tiles::{Tiling, by_fragments, by_threads};
use super::{blank, buffer, grid, output, teams};
use crate::layer::{Geometry, Layer};
use crate::passes::Operands;

/// The kernel's gradient is summed in enough parts to make about this many teams.
const TEAMS: usize = 512;
/// The pixels in one part. The most is also bounded by Mesa, which ends loops after 65,535 turns.
const SHARES: [usize; 2] = [256, 4096];

pub(super) struct Convolution<'a> {
    pub(super) layer: Layer,
    pub(super) operands: &'a Operands<CubeBackend>,
}

impl Convolution<'_> {
    pub(super) fn forward(&self) -> CubeTensor {
        let input = &self.operands.input;
        let result = blank(input, self.layer.geometry.output_shape(input.shape()[0]));
        self.multiply(Role::Output, [input, &self.packed(Role::Output)], None, &result, 0);
        result
    }

    /// The input's gradient, plus `more`.
    pub(super) fn to_input(&self, slope: &CubeTensor, more: Option<&CubeTensor>) -> CubeTensor {
        let result = blank(slope, self.operands.input.shape());
        self.multiply(Role::Input, [slope, &self.packed(Role::Input)], more, &result, 0);
        result
    }

    /// Fills the kernel's part of the flat `gradient`.
    pub(super) fn to_kernel(&self, slope: &CubeTensor, gradient: &CubeTensor) {
        let (geometry, tiling) = (self.layer.geometry, self.tiling(self.layer.geometry.outputs));
        let tiles = (geometry.taps() * geometry.inputs).div_ceil(tiling.rows)
            * geometry.outputs.div_ceil(tiling.columns);
        let share = (self.pixels() * tiles / TEAMS).clamp(SHARES[0], SHARES[1]);
        let share = share.next_multiple_of(tiling.depth);
        let parts = blank(slope, [self.pixels().div_ceil(share), geometry.kernel_length()]);
        self.multiply(Role::Kernel, [&self.operands.input, slope], None, &parts, share);
        let (count, dim) = grid(slope, geometry.kernel_length());
        let (Geometry { inputs, outputs, .. }, at) = (geometry, self.layer.kernel);
        let [parts, gradient] = [&parts, gradient].map(buffer);
        unpack::launch(
            &slope.client,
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
            buffer(weights),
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
        more: Option<&CubeTensor>,
        result: &CubeTensor,
        share: usize,
    ) {
        let (geometry, pixels) = (self.layer.geometry, self.pixels());
        let product = Product { role, geometry, adds: more.is_some() };
        let (rows, sheets) = match role {
            Role::Output => (pixels, 1),
            Role::Input => (pixels, geometry.stride * geometry.stride),
            Role::Kernel => (geometry.taps() * geometry.inputs, pixels.div_ceil(share)),
        };
        let tiling = self.tiling(product.columns());
        let tiles =
            sheets * rows.div_ceil(tiling.rows) * product.columns().div_ceil(tiling.columns);
        let (count, dim) = teams(left, tiles, tiling.threads);
        let launch = if tiling.fragment > 0 { by_fragments::launch } else { by_threads::launch };
        launch(
            &left.client,
            count,
            dim,
            product.vector_size(),
            buffer(left),
            buffer(right),
            buffer(more.unwrap_or(left)),
            buffer(result),
            ExtentLaunch::new(pixels, rows, sheets, share),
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
